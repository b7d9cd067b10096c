//! Deleting, compacting and copying.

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

impl Store {
    /// Of one session, or of all.
    pub fn count_events(&self, session: Option<SessionKey>) -> Result<u64> {
        let count = |row: &rusqlite::Row| row.get::<_, i64>(0).map(i64::unsigned_abs);
        match session {
            Some(session) => self.db.one(
                "SELECT count(*) FROM session_events WHERE session = ?",
                [session.0],
                count,
            ),
            None => self.db.one("SELECT count(*) FROM session_events", [], count),
        }
        .map(Option::unwrap_or_default)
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
        ] {
            self.db.run(&format!("DELETE FROM {table} WHERE session = ?"), [row.key.0])?;
        }
        self.db.run("DELETE FROM policies WHERE scope = 'session' AND key = ?", [&row.id])?;
        self.db.run("UPDATE usage_accounts SET title = NULL WHERE session = ?", [row.key.0])?;
        self.db.run("DELETE FROM sessions WHERE id = ?", [row.key.0])?;
        self.db
            .run(
                "INSERT OR REPLACE INTO pruned VALUES (?, ?)",
                params![row.id, now.max(row.active_at)],
            )
            .map(drop)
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
        self.db.one("PRAGMA wal_checkpoint(TRUNCATE)", [], |_| Ok(())).map(drop)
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
        self.db.run("UPDATE sessions SET fold_tag = NULL", []).map(drop)
    }

    /// The clocks' difference when it was last looked at.
    pub fn clock_offset(&self) -> Result<Option<i64>> {
        self.db.one("SELECT offset_ms FROM clock", [], |row| row.get(0))
    }

    /// Notes a new difference, and gives the pending requests back the time that was slept.
    pub fn save_clock_offset(&self, offset_ms: i64, slept_ms: u64, now: Timestamp) -> Result<()> {
        self.db.run("INSERT OR REPLACE INTO clock VALUES (1, ?)", [offset_ms])?;
        let sql = "UPDATE approvals SET expires_at = expires_at + min(?1 * 1000, max(0, ?2 - created_at)) WHERE status = 'pending'";
        self.db.run(sql, params![slept_ms as i64, now]).map(drop)
    }
}
