//! What sessions are known and found by, without reading their folds.

use std::collections::HashMap;

use rusqlite::{Row, params};

use super::{SessionKey, Store};
use crate::error::Result;
use crate::model::event::Timestamp;
use crate::model::health::State;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ListedSession {
    pub key: SessionKey,
    pub id: String,
    pub active_at: Timestamp,
    /// Its name, if it has one.
    pub title: Option<String>,
    pub agent: Option<String>,
    pub model: Option<String>,
    pub cwd: Option<String>,
    pub branch: Option<String>,
    /// Its log has placeholders for some counts of output.
    pub is_undercounted: bool,
}

macro_rules! select_listings {
    ($rest:literal) => {
        concat!(
            "SELECT id, session_id, active_at, coalesce(name, title), coalesce(agent, 'native'), model, cwd, branch, ",
            "is_undercounted IS 1 ",
            "FROM sessions LEFT JOIN listings ON session = id ",
            $rest
        )
    };
}

fn read_row(row: &Row) -> rusqlite::Result<ListedSession> {
    Ok(ListedSession {
        key: SessionKey(row.get(0)?),
        id: row.get(1)?,
        active_at: row.get(2)?,
        title: row.get(3)?,
        agent: row.get(4)?,
        model: row.get(5)?,
        cwd: row.get(6)?,
        branch: row.get(7)?,
        is_undercounted: row.get(8)?,
    })
}

impl Store {
    /// It writes no page unless something has changed.
    pub(super) fn save_listing(&self, key: SessionKey, state: &State) -> Result<()> {
        let sql = "INSERT INTO listings VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8) ON CONFLICT DO UPDATE \
                   SET (name, title, agent, model, cwd, branch, is_undercounted) = (?2, ?3, ?4, ?5, ?6, ?7, ?8) \
                   WHERE (name COLLATE BINARY, title, agent, model, cwd, branch, is_undercounted) IS NOT (?2, ?3, ?4, ?5, ?6, ?7, ?8)";
        let about = &state.about;
        let title = about.task();
        let row = params![
            key.0,
            about.name(),
            title,
            about.agent,
            about.model,
            about.cwd,
            about.git_branch,
            state.written.is_undercounted()
        ];
        self.db.run(sql, row)?;
        Ok(())
    }

    pub fn listing(&self, key: SessionKey) -> Result<ListedSession> {
        Ok(self.db.one(select_listings!("WHERE id = ?"), [key.0], read_row)?.unwrap_or_default())
    }

    /// Every top-level session, the latest active first.
    pub fn listings(&self) -> Result<Vec<ListedSession>> {
        self.db.all(
            select_listings!("WHERE parent IS NULL ORDER BY active_at DESC, family_seq DESC"),
            [],
            read_row,
        )
    }

    /// Subagents too.
    pub fn all_listings(&self) -> Result<Vec<ListedSession>> {
        self.db.all(select_listings!(""), [], read_row)
    }

    /// The agents that ran under each `sb run`, or as a session's subagents.
    pub fn agents_of_children(&self) -> Result<Vec<(SessionKey, String)>> {
        let sql = "SELECT DISTINCT parent, agent FROM sessions JOIN listings ON session = id \
                   WHERE parent IS NOT NULL AND agent IS NOT NULL";
        self.db.all(sql, [], |row| Ok((SessionKey(row.get(0)?), row.get(1)?)))
    }

    /// What each top-level session is known to have cost with its subagents, in dollars.
    pub fn family_costs(&self) -> Result<HashMap<SessionKey, f64>> {
        let sql = "WITH RECURSIVE family (root, member) AS (SELECT id, id FROM sessions WHERE parent IS NULL \
                       UNION ALL SELECT root, id FROM family JOIN sessions ON parent = member) \
                   SELECT root, total(picodollars) / 1e12 FROM family \
                   CROSS JOIN usage_accounts a ON a.session = member CROSS JOIN usage_minutes u ON u.account = a.id \
                   WHERE picodollars IS NOT NULL AND (NOT is_summary \
                       OR NOT EXISTS (SELECT 1 FROM usage_minutes WHERE account = a.id AND is_summary = 0)) \
                   GROUP BY root";
        self.db
            .all(sql, [], |row| Ok((SessionKey(row.get(0)?), row.get(1)?)))
            .map(HashMap::from_iter)
    }
}
