//! What a key asks to have done, away from the screen's thread.

use std::path::PathBuf;

use crate::app::door::{
    Approve, Cancel, DecideFault, Deny, MakeBranch, MakeCheckpoint, Pause, Resume, Scope, UseTuning,
};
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
    SwitchOff,
    SwitchOn,
    SetPolicy { scope: Scope, layer: Layer },
    ResetPolicy(Scope),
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
    Failure {
        session_id: String,
        from: Option<i64>,
        is_backwards: bool,
    },
    Pager(Whole),
    TmuxPane(String),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Whole {
    Events(Vec<i64>),
    Request(String),
    File(PathBuf),
}
