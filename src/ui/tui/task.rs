//! What a key asks to have done, away from the screen's thread.

use std::path::PathBuf;

use crate::app::quality::improve::Stance;
use crate::model::policy::Layer;
use crate::store::Scope;

#[derive(Clone, Debug, PartialEq)]
pub enum Task {
    Change(Change),
    Look(Look),
}

/// It writes, and so may wait for the store.
#[derive(Clone, Debug, PartialEq)]
pub enum Change {
    Approve { request_id: String, reason: Option<&'static str>, limits: Layer, remembers: bool },
    Deny { request_id: String, reason: String },
    Pause(String),
    Resume(String),
    Cancel(String),
    Checkpoint(String),
    Branch { session_id: String, from: Option<i64> },
    Switch { is_off: bool },
    SetPolicy { scope: Scope, layer: Layer },
    ResetPolicy(Scope),
    DecideFault { fault_id: String, stance: Stance },
    ApplyTuning(i64),
    RevertTuning,
}

/// It only reads, and never waits behind a change.
#[derive(Clone, Debug, PartialEq)]
pub enum Look {
    /// Find the session that an event belongs to, and go there.
    Land {
        seq: i64,
        page: super::model::Page,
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
