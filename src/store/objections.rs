//! What the rules said of the calls that a cooperative agent announced, until it comes to the gate.

use rusqlite::params;
use serde::{Deserialize, Serialize};

use super::database::{json_column, to_json};
use super::{RequestKind, SessionKey, Store};
use crate::error::Result;
use crate::model::event::ToolInput;

/// A call that may not simply run.
#[derive(Clone, Serialize, Deserialize)]
pub struct Objection {
    pub call: ToolInput,
    /// Tells this call from any other, so that an approval of it covers nothing else.
    pub key: String,
    /// None if it is refused without asking.
    pub asks: Option<RequestKind>,
    pub reason: String,
    /// The rule that it comes from, if one does.
    pub rule: Option<String>,
}

impl Store {
    pub fn save_objection(&self, root: SessionKey, seq: i64, objection: &Objection) -> Result<()> {
        self.db.run(
            "INSERT OR REPLACE INTO objections VALUES (?, ?, ?)",
            params![seq, root.0, to_json(objection)?],
        )?;
        Ok(())
    }

    /// Each with its call's `seq`, and whether that call has been answered or its turn has ended.
    pub fn objections(&self, root: SessionKey) -> Result<Vec<(i64, Objection, bool)>> {
        let sql = "SELECT o.seq, objection, EXISTS (SELECT 1 FROM session_events call JOIN session_events later \
                   ON later.session = call.session AND later.seq > call.seq WHERE call.seq = o.seq AND \
                   (later.type IN ('turn_start', 'turn_end', 'completed') OR later.type IN ('tool_result', 'tool_outcome') \
                   AND later.payload ->> 'tool_call_id' IS call.payload ->> 'tool_call_id')) \
                   FROM objections o WHERE session = ? ORDER BY o.seq";
        self.db.all(sql, [root.0], |row| Ok((row.get(0)?, json_column(row, 1)?, row.get(2)?)))
    }

    pub fn drop_objection(&self, seq: i64) -> Result<()> {
        self.db.one("PRAGMA secure_delete = ON", [], |_| Ok(()))?;
        self.db.run("DELETE FROM objections WHERE seq = ?", [seq])?;
        Ok(())
    }

    /// Uses up one approval that was given after its call had stopped waiting. False if there is none.
    pub fn spend_late_approval(&self, root: SessionKey, memory: &str) -> Result<bool> {
        let sql = "UPDATE approvals SET is_spent = 1 WHERE id = (SELECT id FROM approvals WHERE session = ?1 AND NOT is_spent \
                   AND status = 'approved' AND question ->> 'outlives_call' AND question ->> 'call_key' LIKE ?2 || '-%')";
        Ok(self.db.run(sql, params![root.0, memory])? > 0)
    }
}
