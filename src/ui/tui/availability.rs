//! Why a command would do nothing now. The footer and the help leave it out, and its key says why.

use super::bindings::Action;
use super::model::Model;
use super::page::Page;
use super::panel::Target;
use super::task::{ReadTask, Task, Whole};
use crate::app::door::RequestKind;
use crate::model::event::{Control, Status};
use crate::model::health::Snapshot;

impl Model {
    pub fn unavailable(&self, action: Action) -> Option<&'static str> {
        let is_true = |why, applies: bool| applies.then_some(why);
        let target = self.row().map(|row| &row.target);
        let panels = self.panels().len();
        let edits =
            matches!(action, Action::Reset | Action::Dismiss | Action::Rename | Action::Reopen)
                || action == Action::Open
                    && matches!(
                        target,
                        Some(Target::Setting(..) | Target::Rule(..) | Target::Choice(_))
                    );
        match action {
            _ if self.is_read_only
                && (action.decides() || action.steers() || action == Action::Switch || edits) =>
            {
                Some("This cockpit is read-only.")
            }
            _ if action.takes_marks() && !self.marked_sessions().is_empty() => is_true(
                "That fits none of the marked sessions.",
                self.marked_for(action).is_empty(),
            ),
            // The cursor has moved on from the row that was marked, so this would decide another's.
            _ if action.decides() && !self.marked_sessions().is_empty() => {
                Some("Requests are decided one at a time. Esc clears the marks.")
            }
            Action::Mark => is_true(
                "Sessions are marked in the overview's list.",
                self.page != Page::Overview || self.focus != 0 || self.root().is_none(),
            ),
            Action::NextPrompt | Action::PreviousPrompt if self.page == Page::Spending => {
                let span = self.sheet().and_then(|sheet| sheet.span);
                let is_latest = span.is_none_or(|span| span.until > self.now);
                is_true("This is the latest period.", action == Action::NextPrompt && is_latest)
            }
            _ if action.decides() => self.cannot_decide(action),
            Action::Message if self.has_comments_to_send() => None,
            Action::NextReview => {
                is_true("No other run waits for a review.", self.next_to_review().is_none())
            }
            Action::Check | Action::Tools | Action::HandOver => self.cannot_review(action),
            _ if action.own_pages().is_some() => self.cannot_review(action),
            _ if action.steers() || action == Action::Dismiss => match self.root() {
                Some(health) => self.cannot_steer(health, action),
                None => Some("No session is selected."),
            },
            Action::NextWaiting => {
                let shows_selected = matches!(self.page, Page::Overview | Page::Approvals);
                let is_another = |it: &Snapshot| !(shows_selected && self.is_selected(it));
                let has_another =
                    self.sessions().iter().any(|it| it.needs.is_some() && is_another(it));
                is_true("No other session needs you.", !has_another)
            }
            Action::Reopen => {
                is_true("No conversation is selected.", self.conversation().is_none())
            }
            Action::NextMatch | Action::PreviousMatch => {
                is_true("Nothing is being looked for in this conversation.", self.find.is_empty())
            }
            Action::Fold => is_true(
                "There is nothing here to fold.",
                self.row().is_none_or(|row| row.group.is_none()),
            ),
            Action::Period => {
                is_true("Only the spending page has a period.", self.page != Page::Spending)
            }
            Action::Open => is_true(
                "There is nothing here to open.",
                target.is_none_or(|it| *it == Target::Nothing),
            ),
            Action::Pager => is_true("There is nothing here to page.", self.whole().is_none()),
            Action::CopyResume => is_true(
                "This agent gave no command that resumes it.",
                self.root().is_none_or(|it| it.recovery.resume_command.is_none()),
            ),
            Action::Rename
            | Action::NextPrompt
            | Action::PreviousPrompt
            | Action::CopyId
            | Action::GoToPane
            | Action::Follow
            | Action::NextFailure
            | Action::PreviousFailure => {
                is_true("No session is selected.", self.session().is_none())
            }
            Action::NextPane | Action::PreviousPane | Action::Zoom => {
                is_true("This page has one pane.", panels < 2)
            }
            Action::Last => is_true(
                "This is the latest.",
                self.page.is_stream() && self.focus == 0 && self.at.is_none(),
            ),
            Action::Sort => is_true("Only the overview is sorted.", self.page != Page::Overview),
            Action::Scope | Action::Reset => {
                is_true("Only the policy page has a scope.", self.page != Page::Policy)
            }
            Action::More => is_true(
                "This page hides nothing.",
                ![Page::Overview, Page::Chat, Page::Policy, Page::Run].contains(&self.page),
            ),
            _ => None,
        }
    }

    pub fn has_comments_to_send(&self) -> bool {
        self.page == Page::Review && self.sheet().is_some_and(|sheet| sheet.comments > 0)
    }

    fn cannot_review(&self, action: Action) -> Option<&'static str> {
        let Some(health) = self.root() else { return Some("No session is selected.") };
        let tree = self.sheet().and_then(|sheet| sheet.worktree.as_ref());
        match action {
            _ if self.is_read_only => Some("This cockpit is read-only."),
            Action::Tools if health.host.is_some() => Some("Its folder is on another machine."),
            Action::Check if health.verification.command.is_none() => {
                Some("No check is set. To set one: sb policy set --project . --verify COMMAND")
            }
            Action::HandOver if health.handed_over_to.is_some() => Some("It has been handed over."),
            Action::HandOver if !health.is_in_trouble() => {
                Some("Only a session that is held, stuck, paused or failed is handed over here.")
            }
            Action::Tools | Action::Check | Action::HandOver => None,
            _ if self.page != Page::Review => Some("This works on the review page."),
            Action::Comment if self.line_in_review().is_none() => Some("Go to a line first."),
            Action::Tick | Action::UndoFile | Action::UndoTurn
                if self.file_in_review().is_none() =>
            {
                Some("No change to a file is on record.")
            }
            Action::Merge | Action::Discard if tree.is_none_or(|tree| !tree.is_removable()) => {
                Some("It has no worktree that sb made. `sb run --worktree` makes one.")
            }
            Action::Merge | Action::Discard if health.status.is_working() => {
                Some("It is still at work.")
            }
            Action::Merge if tree.is_some_and(|tree| !tree.has_work_to_merge()) => {
                Some("There is nothing to merge.")
            }
            _ => None,
        }
    }

    fn cannot_decide(&self, action: Action) -> Option<&'static str> {
        let Some(question) = self.request().map(|asked| &asked.view.request.question) else {
            return Some(if self.pending().next().is_some() {
                "Select a request that waits first."
            } else {
                "Nothing waits for approval."
            });
        };
        match action {
            Action::ApproveWithLimit | Action::FalseAlarm if question.breaches.is_empty() => {
                Some("This request is about a call, not a limit.")
            }
            Action::DenyAndContinue if !question.kind.holds() => {
                Some("A plain denial lets this agent go on already.")
            }
            Action::ApproveAlways if question.kind != RequestKind::ToolRule => {
                Some("Only a call that a tool rule asks about can be remembered.")
            }
            _ => None,
        }
    }

    /// The marked sessions that a command fits. Only a paused one is resumed that way.
    pub fn marked_for(&self, action: Action) -> Vec<&Snapshot> {
        let mut marked = self.marked_sessions();
        marked.retain(|it| self.cannot_steer(it, action).is_none());
        marked.retain(|it| action != Action::Resume || it.status == Status::Paused);
        marked
    }

    fn cannot_steer(&self, health: &Snapshot, action: Action) -> Option<&'static str> {
        let only_watched = if self.lacks_hooks() {
            "This session is only watched. To let sb reach it: sb hooks install"
        } else {
            "This session is only watched: it has called no hook. `sb hooks status` says how they stand."
        };
        let is_out_of_reach = health.control == Control::Observed && !health.recovery.can_pause;
        match action {
            Action::Dismiss if health.approvals.pending_request_id.is_some() => {
                Some("It waits on a request. Approve or deny that instead.")
            }
            Action::Dismiss if health.waiting.is_none() => {
                Some("This session wants nothing of you.")
            }
            Action::Resume if health.status.is_active() => Some("This session is not paused."),
            Action::Resume
                if !health.recovery.can_resume && health.recovery.resume_command.is_none() =>
            {
                Some("This session is not paused, and its agent gave no way to reopen it.")
            }
            Action::Pause | Action::Cancel if health.status.has_ended() => {
                Some("This session has ended.")
            }
            Action::Message if health.control == Control::Observed => Some(only_watched),
            Action::Pause | Action::Cancel if is_out_of_reach => Some(only_watched),
            Action::Pause if !health.status.is_working() && health.status != Status::Idle => {
                Some("This session is not running.")
            }
            _ => None,
        }
    }

    /// Whether resuming the selected session means opening its conversation for a person.
    pub fn resumes_by_reopening(&self) -> bool {
        self.root().is_some_and(|it| {
            it.status != Status::Paused && (it.interactive || !it.recovery.can_resume)
        })
    }

    /// The task that finds what the pager would show.
    pub fn whole(&self) -> Option<Task> {
        let of_request = |request| Task::read(request, |id| ReadTask::Pager(Whole::Request(id)));
        if self.page == Page::Approvals {
            return self.listed_request.clone().map(of_request);
        }
        let row = self.row()?;
        let whole = match &row.target {
            Target::File(path, _) => Whole::File(path.clone()),
            Target::Event(seq) | Target::Turn(seq) | Target::Hit(_, seq) => {
                Whole::Events([&[*seq], &row.covers[..]].concat())
            }
            _ if self.page.is_stream() && self.focus == 0 => {
                Whole::Events([&[row.id], &row.covers[..]].concat())
            }
            _ => return self.panels()[self.focus].request.clone().map(of_request),
        };
        Some(Task::Read(self.host_in_view().map(str::to_owned), ReadTask::Pager(whole)))
    }
}
