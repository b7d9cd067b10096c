//! What a key asks to have done, away from the screen's thread.

use std::path::PathBuf;

use crate::app::door::{
    AnswerQuestion, Approve, Cancel, DecideFault, Deny, DenyAndContinue, DiscardWorktree, Dismiss,
    HandOver, MakeBranch, MakeCheckpoint, MarkReview, MergeWorktree, Pause, PlanUndo, PrepareTool,
    Rename, Resume, Scope, SendComments, SendMessage, TakeBackMessage, Undo, UseTuning, Verify,
};
use crate::app::inspect::Landmark;
use crate::app::remote::{Address, Host};
use crate::model::policy::Layer;

#[derive(Clone, Debug, PartialEq)]
pub enum Task {
    /// Each is for one machine, and holds ids as that machine knows them.
    Change(Host, Change),
    Read(Host, ReadTask),
    Each(Vec<Task>),
}

impl Task {
    /// A change to the session or request at `address`, made from its id.
    pub fn change(address: Address, make: impl FnOnce(String) -> Change) -> Self {
        Self::Change(address.host, make(address.id))
    }

    pub fn read(address: Address, make: impl FnOnce(String) -> ReadTask) -> Self {
        Self::Read(address.host, make(address.id))
    }
}

/// It writes, and so may wait for the store.
#[derive(Clone, Debug, PartialEq)]
pub enum Change {
    Approve(Approve),
    Deny(Deny),
    DenyAndContinue(DenyAndContinue),
    Answer(AnswerQuestion),
    Send(SendMessage),
    TakeBack(TakeBackMessage),
    Pause(Pause),
    Resume(Resume),
    Cancel(Cancel),
    Checkpoint(MakeCheckpoint),
    Branch(MakeBranch),
    Rename(Rename),
    Mark(MarkReview),
    HandOver(HandOver),
    SendComments(SendComments),
    Undo(Undo),
    Verify(Verify),
    Merge(MergeWorktree),
    Discard(DiscardWorktree),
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

impl Change {
    /// It may run the project's tests or git hooks, and no approval must wait behind that.
    pub fn is_long(&self) -> bool {
        matches!(
            self,
            Self::Verify(_) | Self::Merge(_) | Self::Discard(_) | Self::Undo(_) | Self::HandOver(_)
        )
    }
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
    AskToUndo(PlanUndo),
    AskToMerge {
        session: String,
        unsent_comments: usize,
    },
    AskToDiscard(String),
    Tool(PrepareTool),
    ChooseSuccessor(String),
    EditBrief(HandOver),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Whole {
    Events(Vec<i64>),
    Request(String),
    File(PathBuf),
}
