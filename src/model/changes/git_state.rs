//! How a session's working tree stands in git, and the worktree that `sb` made for a run.

use serde::{Deserialize, Serialize};

use super::Commit;
use crate::model::words::words;

words! {
    /// What has become of a worktree that `sb` made.
    #[derive(Default)]
    WorktreeFate { #[default] Open = "open", Merged = "merged", Discarded = "discarded" }
}

/// As it was when `sb` last looked. What is not known is None.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default)]
pub struct WorktreeState {
    pub path: String,
    /// None if no branch is checked out.
    pub branch: Option<String>,
    /// The branch that it would be merged into.
    pub base: Option<String>,
    /// Commits that it has and the base lacks.
    pub ahead: Option<u64>,
    pub behind: Option<u64>,
    /// It has uncommitted work.
    pub is_dirty: bool,
    /// The files in which its work, committed or not, conflicts with the base.
    pub conflicts: Option<Vec<String>>,
    /// Its folder has been removed, so the rest is as it was before.
    pub is_gone: bool,
    /// None unless `sb run --worktree` made it.
    pub fate: Option<WorktreeFate>,
    /// All its work had been merged when it was discarded.
    pub was_merged: bool,
}

impl WorktreeState {
    /// Whether `sb sessions merge` has something to do.
    pub fn has_work_to_merge(&self) -> bool {
        self.is_removable() && !self.is_gone && (self.is_dirty || self.ahead != Some(0))
    }

    pub fn is_removable(&self) -> bool {
        matches!(self.fate, Some(WorktreeFate::Open | WorktreeFate::Merged))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct GitState {
    pub worktree: WorktreeState,
    /// Those that the session made and that a branch still has, the oldest first.
    pub commits: Vec<Commit>,
    /// Of all that it was worked out from.
    pub fingerprint: String,
}

/// Files that another live session has changed too.
#[derive(Clone, Debug, PartialEq)]
pub struct SharedFiles {
    pub session_id: String,
    pub paths: Vec<String>,
}
