//! The worktrees that `sb` has made, each session's git state, and what a reviewer has marked.

use std::collections::BTreeMap;

use rusqlite::params;
use serde::{Deserialize, Serialize};

use super::database::{json_column, to_json};
use super::{SessionKey, Store};
use crate::error::Result;
use crate::model::changes::TreePath;
use crate::model::changes::git_state::{GitState, WorktreeFate};

/// The only evidence on which `sb` merges or removes a worktree.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct OwnWorktree {
    pub path: String,
    /// The working tree that the run was started from, and its repository's main one.
    pub origin: String,
    pub project: String,
    pub branch: String,
    /// None if no branch was checked out there.
    pub base: Option<String>,
    /// The ignored files that were copied into it.
    pub copied: Vec<TreePath>,
    pub fate: WorktreeFate,
    /// All its work had been merged when it was discarded.
    pub was_merged: bool,
    /// The commit that it had checked out when it was discarded.
    pub last_head: Option<String>,
    /// That commit, or one on top of it with the uncommitted work.
    pub last_work: Option<String>,
}

/// A reviewer's words on one line.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Comment {
    pub path: String,
    /// None where only a part of the file is known.
    pub line: Option<u32>,
    /// The line was removed, and has the number that it had before.
    pub is_on_removed_line: bool,
    pub quote: String,
    pub text: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ReviewMarks {
    /// The version of each file that was ticked off, by whole path.
    pub ticks: BTreeMap<String, String>,
    /// Those that have not been sent.
    pub comments: Vec<Comment>,
}

impl Store {
    pub fn own_worktree(&self, session: SessionKey) -> Result<Option<OwnWorktree>> {
        let sql = "SELECT worktree FROM own_worktrees WHERE session = ?";
        self.db.one(sql, [session.0], |row| json_column(row, 0))
    }

    pub fn save_own_worktree(&self, session: SessionKey, worktree: &OwnWorktree) -> Result<()> {
        let sql = "INSERT OR REPLACE INTO own_worktrees VALUES (?, ?)";
        self.db.run(sql, params![session.0, to_json(worktree)?])?;
        Ok(())
    }

    pub fn pass_on_worktree(&self, from: SessionKey, heir: SessionKey) -> Result<()> {
        self.db.run("UPDATE own_worktrees SET session = ? WHERE session = ?", [heir.0, from.0])?;
        self.db.run("DELETE FROM git_states WHERE session = ?", [from.0])?;
        Ok(())
    }

    /// The latest first.
    pub fn sessions_with_worktrees(&self) -> Result<Vec<SessionKey>> {
        let sql = "SELECT session FROM own_worktrees WHERE worktree ->> 'fate' != 'discarded' \
                   ORDER BY session DESC";
        self.db.all(sql, [], |row| row.get(0).map(SessionKey))
    }

    pub fn git_state(&self, session: SessionKey) -> Result<Option<GitState>> {
        let sql = "SELECT state FROM git_states WHERE session = ?";
        self.db.one(sql, [session.0], |row| json_column(row, 0))
    }

    pub fn save_git_state(&self, session: SessionKey, state: &GitState) -> Result<()> {
        let sql = "INSERT OR REPLACE INTO git_states VALUES (?, ?)";
        self.db.run(sql, params![session.0, to_json(state)?])?;
        Ok(())
    }

    pub fn review_marks(&self, session: SessionKey) -> Result<ReviewMarks> {
        let sql = "SELECT marks FROM review_marks WHERE session = ?";
        Ok(self.db.one(sql, [session.0], |row| json_column(row, 0))?.unwrap_or_default())
    }

    pub fn save_review_marks(&self, session: SessionKey, marks: &ReviewMarks) -> Result<()> {
        let sql = "INSERT OR REPLACE INTO review_marks VALUES (?, ?)";
        self.db.run(sql, params![session.0, to_json(marks)?])?;
        Ok(())
    }
}
