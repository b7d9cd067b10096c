//! Deleting, compacting and copying.

use std::collections::HashMap;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use rusqlite::{Connection, params};

use super::database::{explain, json_column};
use super::{SessionKey, SessionRow, Store};
use crate::error::{Error, Result};
use crate::model::event::{BodyHash, Timestamp};
use crate::os::platform::is_on_network;

/// Writes a consistent, private copy of a database that may be in use.
pub fn copy_database(original: &Path, copy: &Path) -> Result<()> {
    std::fs::File::options()
        .write(true)
        .create_new(true)
        .mode(0o600)
        .open(copy)
        .map_err(Error::file("create", copy))?;
    let copied = Connection::open(original)
        .and_then(|connection| connection.execute("VACUUM INTO ?", [copy.to_string_lossy()]))
        .and_then(|_| {
            Connection::open(copy)?.execute_batch(if is_on_network(copy) {
                ""
            } else {
                "PRAGMA journal_mode = WAL"
            })
        });
    copied.map_err(|error| explain(copy, &error)).inspect_err(|_| _ = std::fs::remove_file(copy))
}

/// Takes from a copy of `sessions.db` the calls' inputs that are kept only until they are decided.
pub fn forget_inputs_in(copy: &Path) -> Result<()> {
    let sql = "PRAGMA secure_delete = ON; \
               UPDATE approvals SET question = json_replace(question, '$.tool_call.arguments', NULL); \
               UPDATE objections SET objection = json_replace(objection, '$.call.arguments', NULL); \
               DELETE FROM outbox; VACUUM";
    let forgotten = Connection::open(copy).and_then(|connection| connection.execute_batch(sql));
    forgotten.map_err(|error| explain(copy, &error))
}

impl Store {
    /// Each session's number of events, and a measure of the room that they and their bodies take.
    pub fn weigh_sessions(
        &self,
        body_sizes: &HashMap<BodyHash, u64>,
    ) -> Result<HashMap<SessionKey, (u64, u64)>> {
        /// About what a row's other columns and its indexes take.
        const ROW_BYTES: u64 = 150;
        let mut sessions = HashMap::<_, (u64, u64)>::new();
        self.db.each(
            "SELECT session, octet_length(payload), bodies FROM session_events",
            [],
            |row| {
                let (count, weight) = sessions.entry(SessionKey(row.get(0)?)).or_default();
                let bodies: Option<Vec<(String, String)>> = json_column(row, 2)?;
                let hashes = bodies
                    .iter()
                    .flatten()
                    .filter_map(|(_, hash)| BodyHash::from_str_radix(hash, 16).ok());
                *count += 1;
                *weight += ROW_BYTES + row.get::<_, i64>(1)?.unsigned_abs();
                *weight += hashes.filter_map(|hash| body_sizes.get(&hash)).sum::<u64>();
                Ok(())
            },
        )?;
        Ok(sessions)
    }

    /// Deletes all of a session but its usage, and notes that its history up to `now` is not wanted.
    pub fn delete_session(&self, row: &SessionRow, now: Timestamp) -> Result<()> {
        let sql = "INSERT OR IGNORE INTO chores SELECT ?, body.value ->> 1 FROM session_events, json_each(bodies) body \
                   WHERE session = ? AND bodies IS NOT NULL";
        self.db.run(sql, params![super::Chore::DeleteBody.as_str(), row.key.0])?;
        self.guards().forget(&row.id);
        self.has_changed_policies.set(true);
        for table in [
            "session_events",
            "traces",
            "approvals",
            "alerts",
            "objections",
            "slow_calls",
            "snapshots",
            "change_tallies",
            "check_results",
            "current_verdicts",
            "own_worktrees",
            "git_states",
            "review_marks",
        ] {
            self.db.run(&format!("DELETE FROM {table} WHERE session = ?"), [row.key.0])?;
        }
        self.db.run("DELETE FROM policies WHERE scope = 'session' AND key = ?", [&row.id])?;
        self.db.run("UPDATE usage_accounts SET title = NULL WHERE session = ?", [row.key.0])?;
        self.db.run("DELETE FROM sessions WHERE id = ?", [row.key.0])?;
        self.db.run(
            "INSERT OR REPLACE INTO pruned VALUES (?, ?)",
            params![row.id, now.max(row.active_at)],
        )?;
        Ok(())
    }

    pub fn has_pruned(&self) -> Result<bool> {
        Ok(self.db.one("SELECT 1 FROM pruned LIMIT 1", [], |_| Ok(()))?.is_some())
    }

    /// Whether a session whose id starts this way was deleted on purpose.
    pub fn was_pruned_under(&self, typed: &str) -> Result<bool> {
        let sql = "SELECT 1 FROM pruned WHERE session_id >= ?1 AND session_id < ?1 || char(1114111) AND ?1 != ''";
        Ok(self.db.one(sql, [typed], |_| Ok(()))?.is_some())
    }

    pub fn empty_log(&self) -> Result<()> {
        self.db.one("PRAGMA wal_checkpoint(TRUNCATE)", [], |_| Ok(()))?;
        Ok(())
    }

    /// Whether what this session did at `ts` was deleted on purpose.
    pub fn was_pruned(&self, session_id: &str, ts: Option<Timestamp>) -> Result<bool> {
        let sql = "SELECT 1 FROM pruned WHERE session_id = ? AND through >= coalesce(?, 0)";
        Ok(self.db.one(sql, params![session_id, ts], |_| Ok(()))?.is_some())
    }

    pub fn each_body_in_use(&self, mut visit: impl FnMut(BodyHash)) -> Result<()> {
        self.db.each("SELECT bodies FROM session_events WHERE bodies IS NOT NULL", [], |row| {
            let bodies: Vec<(String, String)> = json_column(row, 0)?;
            bodies
                .iter()
                .filter_map(|(_, hash)| BodyHash::from_str_radix(hash, 16).ok())
                .for_each(&mut visit);
            Ok(())
        })
    }

    pub fn compact(&self) -> Result<()> {
        self.db.compact()
    }

    /// Marks every fold as stale, and builds the indexes again.
    pub fn forget_derived(&self) -> Result<()> {
        self.db.run("REINDEX", [])?;
        self.db.run("UPDATE sessions SET fold_tag = NULL", [])?;
        Ok(())
    }

    /// The clocks' difference when it was last looked at.
    pub fn clock_offset(&self) -> Result<Option<i64>> {
        self.db.one("SELECT offset_ms FROM clock", [], |row| row.get(0))
    }

    /// Notes a new difference, and gives the pending requests back the time that was slept.
    pub fn save_clock_offset(&self, offset_ms: i64, slept_ms: u64, now: Timestamp) -> Result<()> {
        self.db.run("INSERT OR REPLACE INTO clock VALUES (1, ?)", [offset_ms])?;
        let sql = "UPDATE approvals SET expires_at = expires_at + min(?1 * 1000, max(0, ?2 - created_at)) WHERE status = 'pending'";
        self.db.run(sql, params![slept_ms as i64, now])?;
        Ok(())
    }
}
