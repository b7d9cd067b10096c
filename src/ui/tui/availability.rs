//! Why a command would do nothing now. The footer and the help leave it out, and its key says why.

use super::bindings::Action;
use super::model::Model;
use super::page::Page;
use super::panel::Target;
use crate::app::door::RequestKind;
use crate::model::event::{Control, Status};

impl Model {
    pub fn unavailable(&self, action: Action) -> Option<&'static str> {
        let is_true = |why, applies: bool| applies.then_some(why);
        let (target, panels) = (self.row().map(|row| &row.target), self.panels().len());
        let edits = action == Action::Reset
            || action == Action::Open && matches!(target, Some(Target::Setting(..) | Target::Choice(_)));
        match action {
            _ if self.is_read_only && (action.decides() || action.steers() || action == Action::Switch || edits) => {
                Some("This cockpit is read-only.")
            }
            _ if action.decides() => self.cannot_decide(action),
            _ if action.steers() => self.cannot_steer(action),
            Action::NextWaiting => {
                is_true("No other request waits.", self.pending().count() <= usize::from(self.request_on_page()))
            }
            Action::Open => is_true("There is nothing here to open.", target.is_none_or(|it| *it == Target::Nothing)),
            Action::Pager => is_true("There is nothing here to page.", self.whole().is_none()),
            Action::CopyResume => is_true(
                "This agent gave no command that resumes it.",
                self.root().is_none_or(|it| it.recovery.resume_command.is_none()),
            ),
            Action::CopyId | Action::GoToPane | Action::Follow | Action::NextFailure | Action::PreviousFailure => {
                is_true("No session is selected.", self.session().is_none())
            }
            Action::NextPane | Action::PreviousPane | Action::Zoom => is_true("This page has one pane.", panels < 2),
            Action::Last => {
                is_true("This is the latest.", self.page.is_stream() && self.focus == 0 && self.at.is_none())
            }
            Action::Sort => is_true("Only the overview is sorted.", self.page != Page::Overview),
            Action::Scope | Action::Reset => is_true("Only the policy page has a scope.", self.page != Page::Policy),
            Action::More => {
                is_true("This page hides nothing.", ![Page::Overview, Page::Chat, Page::Policy].contains(&self.page))
            }
            _ => None,
        }
    }

    fn request_on_page(&self) -> bool {
        matches!(self.page, Page::Overview | Page::Approvals) && self.request().is_some()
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
            Action::ApproveAlways if question.kind != RequestKind::ToolRule => {
                Some("Only a call that a tool rule asks about can be remembered.")
            }
            _ => None,
        }
    }

    fn cannot_steer(&self, action: Action) -> Option<&'static str> {
        let Some(health) = self.root() else { return Some("No session is selected.") };
        let is_out_of_reach = health.control == Control::Observed && !health.recovery.can_pause;
        match action {
            Action::Resume
                if health.status != Status::Paused && (health.status.is_active() || !health.recovery.can_resume) =>
            {
                Some("This session is not paused.")
            }
            Action::Pause | Action::Cancel if health.status.has_ended() => Some("This session has ended."),
            Action::Pause | Action::Cancel if is_out_of_reach => {
                Some("This session is only watched. To let sb stop it: sb hooks install")
            }
            Action::Pause if !health.status.is_working() && health.status != Status::Idle => {
                Some("This session is not running.")
            }
            _ => None,
        }
    }

    /// What the pager would show.
    pub fn whole(&self) -> Option<super::task::Whole> {
        use super::task::Whole;
        if let Some(request_id) = self.request_id.clone().filter(|_| self.page == Page::Approvals) {
            return Some(Whole::Request(request_id));
        }
        let row = self.row()?;
        match &row.target {
            Target::File(path, _) => Some(Whole::File(path.clone())),
            Target::Event(seq) | Target::Turn(seq) => Some(Whole::Events([&[*seq], &row.covers[..]].concat())),
            _ if self.page.is_stream() && self.focus == 0 => Some(Whole::Events([&[row.id], &row.covers[..]].concat())),
            _ => self.panels()[self.focus].request_id.clone().map(Whole::Request),
        }
    }
}
