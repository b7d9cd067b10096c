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
    "tools" ["!"], Tools, "tools" [Review], "Open a shell, your editor or a command of your own in the session's folder";
    "undo_turn" ["U"], UndoTurn, "undo turn" [Review], "In Review, take back the turn on screen and all later ones, or else the last";
    "take_back" ["u"], TakeBack, "" [], "Take back the latest message that is still queued";
    "dismiss" ["X"], Dismiss, "dismiss" [Overview, Run, Chat], "Take the session off the list of those that need you";
    "open" ["Enter"], Open, "open" Page::ALL, "Open, unfold or edit what is under the cursor";
    "resume" ["r"], Resume, "resume" [Overview, Run], "Resume the session, or reopen a conversation that has ended";
    "handover" ["H"], HandOver, "hand over" [Overview, Run, Approvals], "Start a fresh session on its job, with a brief that you can edit";
    "reopen" ["o"], Reopen, "reopen" [Run, Chat, Search], "Reopen the conversation in its agent";
    "rename" ["N"], Rename, "" [], "Give the session a name";
    "pause" ["p"], Pause, "pause" [Overview, Run], "Pause the session at its next gate";
    "checkpoint" ["c"], Checkpoint, "checkpoint" [Run], "Make a checkpoint";
    "branch" ["b"], Branch, "branch" [Run, Time], "Branch from now, or in Time from the checkpoint before";
    "cancel" ["x"], Cancel, "cancel" [Run], "Cancel the session, after a confirmation";
    "switch" ["O"], Switch, "" [], "Switch all enforcement off or on, after a confirmation";
    "previous_match" [","], PreviousMatch, "match before" [Chat], "Go to the match before, in the conversation";
    "next_match" [";"], NextMatch, "next match" [Chat], "Go to the next match";
    "previous_prompt" ["["], PreviousPrompt, "prompt before" [Chat, Review], "Go to the prompt before, or in Review the turn before";
    "next_prompt" ["]"], NextPrompt, "" [], "Go to the next prompt or turn";
    "fold" ["t"], Fold, "fold" [Traces, Search], "Fold or unfold the turn, or the conversation's matches";
    "period" ["P"], Period, "period" [Quality], "Chart another period";
    "diff" ["D"], Go(Review), "review" [Run, Chat, Digest], "Review: what the session changed, and whether to keep it";
    "digest" ["i"], Go(Digest), "" [], "Digest: what happened while you were away";
    "cost" ["$"], Go(Cost), "cost" [Run, Traces], "Cost: where the session's money went";
    "next_failure" ["e"], NextFailure, "next failure" [Chat, Traces, Time], "Go to the session's next failure";
    "previous_failure" ["E"], PreviousFailure, "" [], "Go to the failure before";
    "pager" ["v"], Pager, "pager" [Run, Chat, Traces, Search], "Show the whole output, or the file, in the pager";
    "copy_id" ["y"], CopyId, "" [], "Copy the id of the session, or in Approvals the request";
    "copy_resume" ["Y"], CopyResume, "copy resume" [Run], "Copy the command that resumes the agent";
    "tmux_pane" ["w"], GoToPane, "" [], "Go to the agent's tmux pane";
    "filter" ["/"], Filter, "search" [Overview, Chat, Search], "Filter the sessions; in Chat, find; elsewhere, search history";
    "scope" ["S"], Scope, "scope" [Policy], "Edit the session's, the project's or the default policy";
    "reset" ["U"], Reset, "reset" [Policy], "Drop what that policy sets, after a confirmation";
    "more" ["m"], More, "more" [Chat, Policy], "Show more: old sessions and subagents, bookkeeping, all settings";
    "next_pane" ["Tab", "Right", "l"], NextPane, "pane" [Overview, Run, Time, Approvals, Quality, Review], "Focus the next pane";
    "previous_pane" ["Shift-Tab", "Left", "h"], PreviousPane, "" [], "Focus the pane before";
    "zoom" ["z"], Zoom, "zoom" [Overview, Run, Approvals, Quality], "Fill the screen with the pane, and back";
    "sort" ["s"], Sort, "sort" [Overview], "Sort by need, activity, cost or score";
    "follow" ["f"], Follow, "" [], "Pin the session to the top, or unpin it";
    "down" ["j", "Down"], Down, "" [], "Move down";
    "up" ["k", "Up"], Up, "" [], "Move up";
    "page_down" ["PageDown", "Space", "Ctrl-d"], PageDown, "" [], "Move a page down";
    "page_up" ["PageUp", "Ctrl-u"], PageUp, "" [], "Move a page up";
    "first" ["g", "Home"], First, "" [], "Go to the top";
    "last" ["G", "End"], Last, "latest" [Chat, Traces, Time], "Go to the bottom, and follow what comes";
    "overview" ["1"], Go(Overview), "" [], "Overview: every session, and which needs you";
    "run" ["2"], Go(Run), "" [], "Run: the session's eight questions";
    "chat" ["3"], Go(Chat), "" [], "Chat: its conversation as it streams";
    "traces" ["4"], Go(Traces), "" [], "Traces: where each turn's time and money went";
    "time" ["5"], Go(Time), "" [], "Time: its health as it was at any event";
    "approvals" ["6"], Go(Approvals), "" [], "Approvals: the queue and the ledger";
    "policy" ["7"], Go(Policy), "" [], "Policy: edit limits, and try them on history";
    "quality" ["8"], Go(Quality), "" [], "Quality: spending, gates, evals, faults and tunings";
    "search" ["9"], Go(Search), "" [], "Search: find a conversation in all history";
    "back" ["Esc"], Back, "" [], "Close, unzoom, clear the filter or go back";
    "palette" [":", "Ctrl-p"], Palette, "commands" Page::ALL, "Find a command by name";
    "help" ["?"], Help, "help" Page::ALL, "Show the keys";
    "quit" ["q"], Quit, "quit" Page::ALL, "Quit; a held agent stays held";
}
