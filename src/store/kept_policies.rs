//! The texts of repositories' policy files that each session has been under.

use rusqlite::params;

use super::{SessionKey, Store};
use crate::config::repository_policy::Version;
use crate::error::Result;

impl Store {
    /// Those that a session had before event `seq` was stored.
    pub(super) fn kept_policies_at(&self, session_id: &str, seq: i64) -> Result<Vec<Version>> {
        let sql = "SELECT file, project, text FROM sessions s CROSS JOIN kept_policies k ON k.session = s.id \
                   WHERE session_id = ? AND after_seq < ? ORDER BY k.id";
        self.db.all(sql, params![session_id, seq], |row| {
            let file = row.get::<_, String>(0)?.into();
            Ok(Version { file, project: row.get(1)?, text: row.get(2)? })
        })
    }

    pub fn kept_policies(&self, session_id: &str) -> Result<Vec<Version>> {
        self.kept_policies_at(session_id, i64::MAX)
    }

    pub fn keep_policy(&self, session: SessionKey, version: &Version) -> Result<()> {
        let sql = "INSERT INTO kept_policies (session, after_seq, file, project, text) VALUES (?, ?, ?, ?, ?)";
        let Version { file, project, text } = version;
        self.db.run(
            sql,
            params![session.0, self.last_seq()?, file.to_string_lossy(), project, text],
        )?;
        Ok(())
    }

    pub fn forget_kept_policies(&self, session: SessionKey) -> Result<()> {
        self.db.run("DELETE FROM kept_policies WHERE session = ?", [session.0])?;
        Ok(())
    }
}
