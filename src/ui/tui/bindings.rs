//! The one table of keys. It drives dispatch, the footer, the help, the palette and the docs.

use super::page::Page;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Approve,
    ApproveWithLimit,
    ApproveAlways,
    Deny,
    DenyAndContinue,
    Message,
    TakeBack,
    FalseAlarm,
    NextWaiting,
    Dismiss,
    Mark,
    Reopen,
    Rename,
    NextPrompt,
    PreviousPrompt,
    NextMatch,
    PreviousMatch,
    Fold,
    Tick,
    Comment,
    UndoFile,
    UndoTurn,
    Check,
    Merge,
    Discard,
    NextReview,
    Tools,
    HandOver,
    Period,
    Pause,
    Resume,
    Cancel,
    Checkpoint,
    Branch,
    Switch,
    Open,
    Pager,
    NextFailure,
    PreviousFailure,
    CopyId,
    CopyResume,
    GoToPane,
    Down,
    Up,
    PageDown,
    PageUp,
    First,
    Last,
    NextPane,
    PreviousPane,
    Go(Page),
    Zoom,
    More,
    Scope,
    Reset,
    Sort,
    Follow,
    Filter,
    Palette,
    Back,
    Help,
    Quit,
}

impl Action {
    /// It answers the request on screen.
    pub fn decides(self) -> bool {
        matches!(
            self,
            Self::Approve | Self::ApproveWithLimit | Self::ApproveAlways | Self::FalseAlarm
        ) || matches!(self, Self::Deny | Self::DenyAndContinue)
    }

    /// The pages on which it has its key, ahead of any other command. None if that is every page.
    pub fn own_pages(self) -> Option<&'static [Page]> {
        match self {
            Self::Tick
            | Self::Comment
            | Self::UndoFile
            | Self::UndoTurn
            | Self::Merge
            | Self::Discard => Some(&[Page::Review]),
            Self::NextReview => Some(&[Page::Review, Page::Digest]),
            _ => None,
        }
    }

    /// It acts on the marked sessions, if there are any.
    pub fn takes_marks(self) -> bool {
        matches!(self, Self::Dismiss | Self::Pause | Self::Resume | Self::Cancel)
    }

    /// It changes something, perhaps with no confirmation.
    pub fn changes(self) -> bool {
        self.decides()
            || self.steers()
            || matches!(self, Self::Dismiss | Self::Check | Self::Tick | Self::Reopen)
    }

    /// It acts on the selected session.
    pub fn steers(self) -> bool {
        matches!(self, Self::Pause | Self::Resume | Self::Cancel | Self::Checkpoint | Self::Branch)
            || matches!(self, Self::Message | Self::TakeBack)
    }
}

pub struct Binding {
    /// Its name in `keys.toml`.
    pub name: &'static str,
    pub keys: &'static [&'static str],
    pub action: Action,
    /// For the footer, which shows it on these pages whenever it can be used.
    pub label: &'static str,
    pub pages: &'static [Page],
    pub help: &'static str,
}

/// Names that `keys.toml` may still use, each with the present one.
pub const FORMER_NAMES: &[(&str, &str)] = &[("diff", "review")];

macro_rules! bindings {
    ($($name:literal $keys:expr, $action:expr, $label:literal $pages:expr, $help:literal;)*) => {
        pub const BINDINGS: &[Binding] = {
            use Action::*;
            use Page::*;
            &[$(Binding { name: $name, keys: &$keys, action: $action, label: $label, pages: &$pages, help: $help }),*]
        };
    };
}

bindings! {
    "approve" ["a"], Approve, "approve" [Overview, Approvals], "Approve the request on screen, or answer its question";
    "deny" ["d"], Deny, "deny" [Overview, Approvals], "Deny it, with a reason for the agent";
    "deny_and_continue" ["C"], DenyAndContinue, "skip call" [Approvals], "Refuse only its call, and let the agent go on";
    "approve_with_limit" ["A"], ApproveWithLimit, "other limit" [Approvals], "Approve it with a limit of your own";
    "approve_always" ["R"], ApproveAlways, "always" [Approvals], "Approve this call for the rest of the session";
    "false_alarm" ["F"], FalseAlarm, "false alarm" [Approvals], "Approve it, and record a false alarm";
    "comment" ["c"], Comment, "comment" [Review], "In Review, comment on the line";
    "tick" ["Space"], Tick, "tick" [Review], "In Review, tick the file off until it changes";
    "merge" ["m"], Merge, "merge" [Review], "In Review, merge the run's worktree, after a confirmation";
    "discard" ["x"], Discard, "discard" [Review], "In Review, remove that worktree, after a confirmation";
    "undo_file" ["u"], UndoFile, "undo file" [Review], "In Review, take back the changes to the file, after a confirmation";
    "next_review" ["n"], NextReview, "next to review" [Review, Digest], "In Review and Digest, go to the next run to review";
    "next_waiting" ["n"], NextWaiting, "next" Page::ALL, "Go to the next session that needs you";
    "message" ["M"], Message, "message" [Overview, Run, Chat, Approvals, Review], "Send the agent a message, or in Review your comments";
    "check" ["V"], Check, "check" [Review], "Run the project's check on the session's work";
    "undo_turn" ["U"], UndoTurn, "undo turn" [Review], "In Review, take back the turn on screen and all later ones, or else the last";
    "tools" ["!"], Tools, "tools" [Review, Run], "Open a shell, your editor or a command of your own in the session's folder";
    "take_back" ["u"], TakeBack, "" [], "Take back the latest message that is still queued";
    "dismiss" ["X"], Dismiss, "dismiss" [Overview, Run, Chat], "Take the session off the list of those that need you";
    "open" ["Enter"], Open, "open" Page::ALL, "Open, unfold or edit what is under the cursor";
    "resume" ["r"], Resume, "resume" [Overview, Run], "Resume the session, or reopen a conversation that has ended";
    "handover" ["H"], HandOver, "hand over" [Overview, Run, Approvals], "Start a fresh session on its job, with a brief that you can edit";
    "reopen" ["o"], Reopen, "reopen" [Run, Chat, Search], "Reopen the conversation in its agent";
    "rename" ["N"], Rename, "" [], "Give the session a name";
    "pause" ["p"], Pause, "pause" [Overview, Run], "Pause the session at its next gate";
    "mark" ["Space"], Mark, "mark" [Overview], "Mark the session, to dismiss, pause, resume or cancel several together";
    "checkpoint" ["c"], Checkpoint, "" [], "Make a checkpoint";
    "branch" ["b"], Branch, "branch" [Time], "Branch from now, or in Time from the checkpoint before";
    "cancel" ["x"], Cancel, "cancel" [Run], "Cancel the session, after a confirmation";
    "switch" ["O"], Switch, "" [], "Switch all enforcement off or on, after a confirmation";
    "previous_match" [","], PreviousMatch, "match before" [Chat], "Go to the match before, in the conversation";
    "next_match" [";"], NextMatch, "next match" [Chat], "Go to the next match";
    "previous_prompt" ["["], PreviousPrompt, "prompt before" [Chat, Review, Spending], "Go to the prompt, turn or period before";
    "next_prompt" ["]"], NextPrompt, "later" [Spending], "Go to the next prompt, turn or period";
    "fold" ["t"], Fold, "fold" [Traces, Search, Run], "Fold or unfold the turn, the question, or the conversation's matches";
    "period" ["P"], Period, "period" [Spending], "Show a day, a week, a month or a year";
    "time" ["T"], Go(Time), "time" [Traces, Time], "Time: every event of the traces, with the health at each; and back";
    "next_failure" ["e"], NextFailure, "next failure" [Chat, Traces, Time], "Go to the session's next failure";
    "previous_failure" ["E"], PreviousFailure, "" [], "Go to the failure before";
    "pager" ["v"], Pager, "pager" [Run, Chat, Traces, Search], "Show the whole output, or the file, in the pager";
    "copy_id" ["y"], CopyId, "" [], "Copy the id of the session, or in Approvals the request";
    "copy_resume" ["Y"], CopyResume, "" [], "Copy the command that resumes the agent";
    "tmux_pane" ["w"], GoToPane, "" [], "Go to the agent's tmux pane";
    "filter" ["/"], Filter, "search" [Overview, Chat, Search], "Filter the sessions; in Chat, find; elsewhere, search history";
    "scope" ["S"], Scope, "scope" [Policy], "Edit the session's, the project's or the default policy";
    "reset" ["U"], Reset, "reset" [Policy], "Drop what that policy sets, after a confirmation";
    "more" ["m"], More, "more" [Chat, Policy, Run], "Show more: old sessions and subagents, bookkeeping, the audit trail, all settings";
    "next_pane" ["Tab", "Right", "l"], NextPane, "pane" [Overview, Time, Approvals, Policy, Spending, Quality, Review, Cost], "Focus the next pane";
    "previous_pane" ["Shift-Tab", "Left", "h"], PreviousPane, "" [], "Focus the pane before";
    "zoom" ["z"], Zoom, "zoom" [Overview, Approvals, Policy, Spending, Quality, Cost], "Fill the screen with the pane, and back";
    "sort" ["s"], Sort, "sort" [Overview], "Sort by need, activity, cost or score";
    "follow" ["f"], Follow, "" [], "Pin the session to the top, or unpin it";
    "down" ["j", "Down"], Down, "" [], "Move down";
    "up" ["k", "Up"], Up, "" [], "Move up";
    "page_down" ["PageDown", "Ctrl-d"], PageDown, "" [], "Move a page down";
    "page_up" ["PageUp", "Ctrl-u"], PageUp, "" [], "Move a page up";
    "first" ["g", "Home"], First, "" [], "Go to the top";
    "last" ["G", "End"], Last, "latest" [Chat, Traces, Time], "Go to the bottom, and follow what comes";
    "overview" ["1"], Go(Overview), "" [], "Overview: every session, and which needs you";
    "review" ["2", "D"], Go(Review), "" [], "Review: what the session changed, and whether to keep it";
    "chat" ["3"], Go(Chat), "" [], "Chat: its conversation as it streams";
    "traces" ["4"], Go(Traces), "" [], "Traces: where each turn's time and money went";
    "run" ["5"], Go(Run), "" [], "Run: the session's eight questions";
    "approvals" ["6"], Go(Approvals), "" [], "Approvals: the queue and the ledger";
    "policy" ["7"], Go(Policy), "" [], "Policy: edit limits, and try them on history";
    "spending" ["8"], Go(Spending), "" [], "Spending: where the money went, and what could have been saved";
    "quality" ["9"], Go(Quality), "" [], "Quality: faults, tunings, gates and evals";
    "search" ["0", "Ctrl-f"], Go(Search), "" [], "Search: find a conversation in all history";
    "digest" ["i"], Go(Digest), "" [], "Digest: what happened while you were away";
    "cost" ["$"], Go(Cost), "" [], "Cost: where the session's money went";
    "back" ["Esc"], Back, "" [], "Close, unzoom, clear the filter or go back";
    "palette" [":", "Ctrl-p"], Palette, "commands" Page::ALL, "Find a command by name";
    "help" ["?"], Help, "help" Page::ALL, "Show the keys";
    "quit" ["q"], Quit, "quit" Page::ALL, "Quit; a held agent stays held";
}
