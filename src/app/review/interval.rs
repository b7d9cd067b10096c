//! One stretch of a session's record, as diffs and undos read it.

use std::collections::BTreeSet;

use crate::model::changes::{Owner, TreeChange};
use crate::model::event::Timestamp;
use crate::store::{Occasion, SnapshotRow};

/// What happened to one working tree between two snapshots, or in one undo.
#[derive(Clone)]
pub struct Interval {
    pub row: i64,
    /// For an undo, the latest turn before it.
    pub turn: usize,
    pub occasion: Occasion,
    pub top: String,
    pub since: Timestamp,
    pub until: Timestamp,
    pub change: TreeChange,
    /// The other sessions that may have written meanwhile.
    pub rivals: BTreeSet<String>,
    pub is_unfinished: bool,
}

impl Interval {
    /// None for a row that ends no stretch.
    pub fn of(row: SnapshotRow, turn: usize, previous_at: Timestamp) -> Option<Self> {
        let mut change = row.change?;
        let is_shared = change.shared_with.is_some();
        for file in change.files.iter_mut().filter(|file| is_shared || file.may_be_only_copy) {
            if file.owner == Owner::Agent {
                file.owner = Owner::Unsure;
            }
        }
        Some(Self {
            row: row.id,
            turn,
            occasion: row.occasion,
            top: row.top,
            since: change.since.unwrap_or(previous_at),
            until: row.taken_at,
            rivals: change.shared_with.iter().cloned().collect(),
            change,
            is_unfinished: row.is_unfinished,
        })
    }

    /// It was recorded in format 2, which knew only git's two modes, and no folders.
    pub fn has_git_modes(&self) -> bool {
        self.change.since.is_none()
    }
}
