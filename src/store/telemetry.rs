//! Events that came by telemetry. Unlike others they are taken out again: to be put in order, or
//! because a better witness has told the same run.

use rusqlite::params;

use super::database::{json_column, to_json, unreadable};
use super::{SessionKey, Store};
use crate::error::Result;
use crate::model::event::{Envelope, Event, Identity, Timestamp};

/// The claim of an event that only the agent's own log replaces. No log's claim is negative.
pub const SHARED_CLAIM: i64 = -1;
/// The claim of one that any better witness replaces.
pub const WITNESS_CLAIM: i64 = -2;

const MOST_EARLY: i64 = 3000;

impl Store {
    /// The rank of the best witness that the session has had, or 0.
    pub fn witness(&self, session: SessionKey) -> Result<u8> {
        Ok(self
            .db
            .one("SELECT witness FROM sessions WHERE id = ?", [session.0], |row| row.get(0))?
            .unwrap_or(0))
    }

    pub fn set_witness(&self, session: SessionKey, rank: u8) -> Result<()> {
        self.db.run("UPDATE sessions SET witness = ? WHERE id = ?", params![rank, session.0])?;
        Ok(())
    }

    /// Returns whether it had any events with this claim or a lower one.
    pub fn remove_telemetry(&self, session: SessionKey, claim: i64) -> Result<bool> {
        Ok(self.db.run(
            "DELETE FROM session_events WHERE session = ? AND claim <= ?",
            [session.0, claim],
        )? > 0)
    }

    /// Removes and returns what happened from `since` on and is past `after_seq`, each with its identity and claim.
    pub fn take_telemetry(
        &self,
        session: SessionKey,
        since: Timestamp,
        after_seq: i64,
    ) -> Result<Vec<(Envelope, Identity, i64)>> {
        let sql = "SELECT seq, id_scope, id_hash, claim FROM session_events \
                   WHERE session = ? AND claim < 0 AND ts >= ? AND seq > ?";
        let rows: Vec<(i64, _, _)> =
            self.db.all(sql, params![session.0, since, after_seq], |row| {
                Ok((row.get(0)?, Identity { scope: row.get(1)?, hash: row.get(2)? }, row.get(3)?))
            })?;
        let mut taken = Vec::new();
        for (seq, identity, claim) in rows {
            taken.extend(self.event(seq)?.map(|envelope| (envelope, identity, claim)));
            self.remove_copy(seq)?;
        }
        Ok(taken)
    }

    /// Keeps an event until its trace proves to be an agent's, or newer ones push it out.
    pub fn keep_early(
        &self,
        trace_id: &str,
        envelope: &Envelope,
        identity: Identity,
        claim: i64,
    ) -> Result<()> {
        let sql = "INSERT INTO early_frames (trace_id, id_scope, id_hash, claim, event) VALUES (?, ?, ?, ?, ?)";
        let id = self.db.insert(
            sql,
            params![trace_id, identity.scope, identity.hash, claim, to_json(envelope)?],
        )?;
        self.db.run("DELETE FROM early_frames WHERE id <= ?", [id - MOST_EARLY])?;
        Ok(())
    }

    pub fn take_early(&self, trace_id: &str) -> Result<Vec<(Event, Identity, i64)>> {
        let sql =
            "DELETE FROM early_frames WHERE trace_id = ? RETURNING event, id_scope, id_hash, claim";
        self.db.all(sql, [trace_id], |row| {
            let event =
                Event::from_json(json_column(row, 0)?).map_err(|cause| unreadable(0, cause))?;
            Ok((event, Identity { scope: row.get(1)?, hash: row.get(2)? }, row.get(3)?))
        })
    }

    /// The first session that has a turn with this trace id.
    pub fn session_with_trace(&self, trace_id: &str) -> Result<Option<String>> {
        let sql = "SELECT session_id FROM traces t JOIN sessions s ON s.id = t.session WHERE trace_id = ? ORDER BY t.id";
        self.db.one(sql, [trace_id], |row| row.get(0))
    }

    /// Removes a session that only stood in for another, and its spending with it.
    pub fn remove_stand_in(&self, session: SessionKey) -> Result<()> {
        self.clear_usage(session)?;
        let statements = [
            "DELETE FROM usage_accounts WHERE session = ?",
            "DELETE FROM session_events WHERE session = ?",
            "DELETE FROM traces WHERE session = ?",
            "DELETE FROM approvals WHERE session = ?",
            "DELETE FROM sessions WHERE id = ?",
        ];
        for sql in statements {
            self.db.run(sql, [session.0])?;
        }
        Ok(())
    }
}
