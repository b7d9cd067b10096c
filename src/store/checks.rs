//! The results of projects' checks, the checks that a person has trusted, and the verdicts that still hold.

use rusqlite::{Row, params};
use serde::{Deserialize, Serialize};

use super::database::{json_column, to_json};
use super::{SessionKey, Store};
use crate::error::Result;
use crate::model::event::Timestamp;
use crate::model::verify::outcome::CheckRun;

/// What is checked: a command, in one folder of a project.
pub struct CheckKey<'a> {
    pub project: &'a str,
    /// From the top of the working tree, so that all worktrees share their results.
    pub folder: &'a str,
    pub command: &'a str,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct StoredCheck {
    pub run: CheckRun,
    /// The working tree that it ran in.
    pub top: String,
    /// The snapshot of the files that it ran on. Empty if there is none.
    pub tree: String,
    /// The same with what the check itself wrote.
    pub tree_after: String,
    /// The listings before and after, which tell whether ignored files have changed.
    pub notes: [String; 2],
    /// The files that this check or an earlier one has created.
    pub outputs: Vec<String>,
    /// `sb run` took it before its command began.
    pub is_baseline: bool,
    /// A hash of the variables that it ran with.
    pub environment: u64,
    /// Its session's latest snapshot row then. While that is the same, the session has done nothing.
    pub snapshot_row: i64,
    /// The store's latest event when it ended.
    pub last_seq: i64,
}

impl StoredCheck {
    /// Whether it ran beside the ignored files that `notes` lists, and with these variables.
    pub fn ran_with(&self, top: &str, notes: &str, environment: u64) -> bool {
        self.top == top
            && self.environment == environment
            && self.notes.iter().any(|it| it == notes)
    }
}

macro_rules! select_checks {
    ($rest:literal) => {
        concat!(
            "SELECT result FROM check_results WHERE project = ?1 AND folder = ?2 AND command = ?3 ",
            $rest
        )
    };
}

fn read_row(row: &Row) -> rusqlite::Result<StoredCheck> {
    json_column(row, 0)
}

impl Store {
    pub fn save_check(
        &self,
        session: SessionKey,
        key: &CheckKey<'_>,
        check: &StoredCheck,
    ) -> Result<()> {
        let sql = "INSERT INTO check_results (session, project, folder, command, tree, tree_after, after_seq, result) \
                   VALUES (?, ?, ?, ?, ?, ?, ?, ?)";
        let values = params![
            session.0,
            key.project,
            key.folder,
            key.command,
            check.tree,
            check.tree_after,
            self.last_seq()?,
            to_json(check)?
        ];
        self.db.run(sql, values)?;
        Ok(())
    }

    /// The results on these files, the latest first.
    pub fn checks_on(&self, key: &CheckKey<'_>, tree: &str) -> Result<Vec<StoredCheck>> {
        let sql =
            select_checks!("AND ?4 != '' AND ?4 IN (tree, tree_after) ORDER BY id DESC LIMIT 20");
        self.db.all(sql, [key.project, key.folder, key.command, tree], read_row)
    }

    /// The latest result that was there before event `seq`.
    pub fn check_before(&self, key: &CheckKey<'_>, seq: i64) -> Result<Option<StoredCheck>> {
        let sql = select_checks!("AND after_seq < ?4 ORDER BY id DESC LIMIT 1");
        self.db.one(sql, params![key.project, key.folder, key.command, seq], read_row)
    }

    pub fn first_check_of(
        &self,
        key: &CheckKey<'_>,
        session: SessionKey,
    ) -> Result<Option<StoredCheck>> {
        let sql = select_checks!("AND session = ?4 ORDER BY id LIMIT 1");
        self.db.one(sql, params![key.project, key.folder, key.command, session.0], read_row)
    }

    /// The one that the session's latest `sb run` took before its command.
    pub fn baseline_of(
        &self,
        key: &CheckKey<'_>,
        session: SessionKey,
    ) -> Result<Option<StoredCheck>> {
        let sql = select_checks!(
            "AND session = ?4 AND result ->> 'is_baseline' ORDER BY id DESC LIMIT 1"
        );
        self.db.one(sql, params![key.project, key.folder, key.command, session.0], read_row)
    }

    /// The one check of a project's own file that a person has trusted.
    pub fn trusted_check(&self, project: &str) -> Result<Option<String>> {
        self.db.one("SELECT command FROM trusted_checks WHERE project = ?", [project], |row| {
            row.get(0)
        })
    }

    pub fn trust_check(&self, project: &str, command: &str, by: &str, at: Timestamp) -> Result<()> {
        let sql = "INSERT OR REPLACE INTO trusted_checks VALUES (?, ?, ?, ?)";
        self.db.run(sql, params![project, command, by, at])?;
        Ok(())
    }

    /// Notes the files for which a session's verdict holds, until [`Self::forget_verdict`].
    pub fn watch_verdict(
        &self,
        session: SessionKey,
        top: &str,
        trees: [&str; 2],
        at: Timestamp,
    ) -> Result<()> {
        let sql = "INSERT OR REPLACE INTO current_verdicts VALUES (?, ?, ?, ?, ?)";
        self.db.run(sql, params![session.0, top, trees[0], trees[1], at])?;
        Ok(())
    }

    pub fn forget_verdict(&self, session: SessionKey) -> Result<()> {
        self.db.run("DELETE FROM current_verdicts WHERE session = ?", [session.0])?;
        Ok(())
    }

    /// The sessions whose verdict on this working tree is for other files than `tree`, or was given
    /// before `changed_since`.
    pub fn verdicts_outdated_by(
        &self,
        top: &str,
        tree: &str,
        changed_since: Option<Timestamp>,
    ) -> Result<Vec<SessionKey>> {
        let sql = "SELECT session FROM current_verdicts \
                   WHERE top = ?1 AND (?2 NOT IN (tree, tree_after) OR given_at <= ?3)";
        self.db.all(sql, params![top, tree, changed_since], |row| row.get(0).map(SessionKey))
    }

    /// The working trees with a verdict that was given since then or is this session's, the latest first.
    pub fn trees_with_verdicts(
        &self,
        since: Timestamp,
        session: Option<SessionKey>,
        most: usize,
    ) -> Result<Vec<String>> {
        let sql = "SELECT top FROM current_verdicts WHERE iif(?2 IS NULL, given_at >= ?1, session = ?2) \
                   GROUP BY top ORDER BY max(given_at) DESC LIMIT ?3";
        self.db.all(sql, params![since, session.map(|it| it.0), most as i64], |row| row.get(0))
    }
}
