//! Which flags the user has been told of, and the alerts that have yet to get through.

use rusqlite::params;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::database::{json_column, to_json};
use super::{SessionKey, Store};
use crate::error::Result;

impl Store {
    pub fn was_alerted(&self, session: SessionKey, flag: &str, seq: i64) -> Result<bool> {
        let sql = "SELECT 1 FROM alerts WHERE session = ? AND flag = ? AND seq = ?";
        Ok(self.db.one(sql, params![session.0, flag, seq], |_| Ok(()))?.is_some())
    }

    /// Returns false if another process has noted it first.
    pub fn note_alert(&self, session: SessionKey, flag: &str, seq: i64) -> Result<bool> {
        Ok(self
            .db
            .run("INSERT OR IGNORE INTO alerts VALUES (?, ?, ?)", params![session.0, flag, seq])?
            > 0)
    }

    /// Keeps an alert that could not be sent.
    pub fn post_later(&self, channel: &str, alert: &impl Serialize) -> Result<()> {
        self.db.run(
            "INSERT INTO outbox (channel, alert) VALUES (?, ?)",
            [channel, &to_json(alert)?],
        )?;
        Ok(())
    }

    pub fn has_unsent_alerts(&self) -> Result<bool> {
        Ok(self.db.one("SELECT 1 FROM outbox LIMIT 1", [], |_| Ok(()))?.is_some())
    }

    /// The oldest first, each with its id and its channel.
    pub fn unsent_alerts<T: DeserializeOwned>(&self) -> Result<Vec<(i64, String, T)>> {
        let sql = "SELECT id, channel, alert FROM outbox ORDER BY id";
        self.db.all(sql, [], |row| Ok((row.get(0)?, row.get(1)?, json_column(row, 2)?)))
    }

    pub fn forget_unsent(&self, id: i64) -> Result<()> {
        self.db.one("PRAGMA secure_delete = ON", [], |_| Ok(()))?;
        self.db.run("DELETE FROM outbox WHERE id = ?", [id])?;
        Ok(())
    }
}
