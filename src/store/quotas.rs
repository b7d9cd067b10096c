//! What the agents report of their plans' allowances.

use rusqlite::params;

use super::Store;
use crate::error::Result;
use crate::model::event::Quota;

impl Store {
    pub fn quotas(&self) -> Result<Vec<Quota>> {
        self.db.all("SELECT * FROM quotas ORDER BY agent, account, name", [], |row| {
            Ok(Quota {
                agent: row.get(0)?,
                name: row.get(1)?,
                window_minutes: row.get(2)?,
                used_percent: row.get(3)?,
                resets_at: row.get(4)?,
                seen_at: row.get(5)?,
                account: Some(row.get::<_, String>(6)?).filter(|account| !account.is_empty()),
            })
        })
    }

    /// Keeps the later of this reading and the stored one. It also replaces an older one of no known account.
    pub fn save_quota(&self, quota: &Quota) -> Result<()> {
        let Quota { agent, account, name, window_minutes, used_percent, resets_at, seen_at } =
            quota;
        let sql =
            "DELETE FROM quotas WHERE agent = ? AND name = ? AND account = '' AND seen_at <= ?";
        self.db.run(sql, params![agent, name, seen_at])?;
        let sql = "INSERT INTO quotas VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7) ON CONFLICT DO UPDATE \
                   SET window_minutes = ?3, used_percent = ?4, resets_at = ?5, seen_at = ?6 WHERE seen_at <= ?6";
        let account = account.as_deref().unwrap_or_default();
        self.db.run(
            sql,
            params![agent, name, window_minutes, used_percent, resets_at, seen_at, account],
        )?;
        Ok(())
    }
}
