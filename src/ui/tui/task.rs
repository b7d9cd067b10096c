//! What a key asks to have done, away from the screen's thread.

use std::path::PathBuf;

use crate::app::door::{
    AnswerQuestion, Approve, Cancel, DecideFault, Deny, DenyAndContinue, DiscardWorktree, Dismiss,
    HandOver, MakeBranch, MakeCheckpoint, MarkReview, MergeWorktree, Pause, PlanUndo, PrepareTool,
    Rename, Resume, Scope, SendComments, SendMessage, TakeBackMessage, Undo, UseTuning, Verify,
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
    AskToMerge(String),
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

impl Task {
    /// The other machine that it is for. Its id is left as that machine knows it.
    pub fn take_host(&mut self, in_view: Option<&str>) -> Option<String> {
        use {Change::*, ReadTask::*};
        let id = match self {
            Self::Change(change) => match change {
                Approve(it) => &mut it.request,
                Deny(it) => &mut it.request,
                DenyAndContinue(it) => &mut it.request,
                Answer(it) => &mut it.request,
                Send(it) => &mut it.session,
                TakeBack(it) => &mut it.0,
                Pause(it) => &mut it.session,
                Resume(it) => &mut it.session,
                Cancel(it) => &mut it.session,
                Checkpoint(it) => &mut it.session,
                Branch(it) => &mut it.session,
                Rename(it) => &mut it.session,
                Mark(it) => &mut it.session,
                HandOver(it) => &mut it.session,
                SendComments(it) => &mut it.0,
                Undo(it) => &mut it.plan.session,
                Verify(it) => &mut it.session,
                Merge(it) => &mut it.session,
                Discard(it) => &mut it.session,
                Dismiss(it) | Seen(it) => &mut it.0,
                SetPolicy { .. } | ResetPolicy(_) | RemoveRule(..) => {
                    return in_view.map(str::to_owned);
                }
                SwitchOff | SwitchOn | DecideFault(_) | UseTuning(_) => return None,
            },
            Self::Read(
                Jump { session_id: id, .. } | TmuxPane(id) | Reopen(id) | Pager(Whole::Request(id)),
            ) => id,
            Self::Read(AskToMerge(id) | AskToDiscard(id) | ChooseSuccessor(id)) => id,
            Self::Read(EditBrief(it)) => &mut it.session,
            Self::Read(AskToUndo(it)) => &mut it.session,
            Self::Read(Tool(it)) => &mut it.session,
            Self::Read(Land { .. } | Pager(_)) => return in_view.map(str::to_owned),
        };
        let (host, own) = crate::app::remote::split(id);
        let host = host.map(str::to_owned);
        *id = own.to_owned();
        host
    }
}
