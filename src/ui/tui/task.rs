//! What a key asks to have done, away from the screen's thread.

use std::path::PathBuf;

use crate::app::door::{
    Approve, Cancel, DecideFault, Deny, Dismiss, MakeBranch, MakeCheckpoint, Pause, Rename, Resume, Scope, UseTuning,
};
use crate::app::inspect::Landmark;
use crate::model::policy::Layer;

#[derive(Clone, Debug, PartialEq)]
pub enum Task {
    Change(Change),
    Read(ReadTask),
}

/// It writes, and so may wait for the store.
#[derive(Clone, Debug, PartialEq)]
pub enum Change {
    Approve(Approve),
    Deny(Deny),
    Pause(Pause),
    Resume(Resume),
    Cancel(Cancel),
    Checkpoint(MakeCheckpoint),
    Branch(MakeBranch),
    Rename(Rename),
    Dismiss(Dismiss),
    /// A dismissal that nobody asked for by a key, and that is not announced.
    Seen(Dismiss),
    SwitchOff,
    SwitchOn,
    SetPolicy {
        scope: Scope,
        layer: Layer,
    },
    ResetPolicy(Scope),
    RemoveRule(Scope, String),
    DecideFault(DecideFault),
    UseTuning(UseTuning),
}

/// It only reads, and never waits behind a change.
#[derive(Clone, Debug, PartialEq)]
pub enum ReadTask {
    /// Find the session that an event belongs to, and go there.
    Land {
        seq: i64,
        page: super::page::Page,
    },
    /// Go to the next of its kind, or to the one before.
    Jump {
        session_id: String,
        landmark: Landmark,
        from: Option<i64>,
        is_backwards: bool,
    },
    Pager(Whole),
    TmuxPane(String),
    Reopen(String),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Whole {
    Events(Vec<i64>),
    Request(String),
    File(PathBuf),
}
