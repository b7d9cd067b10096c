//! An agent's own permission prompt, question or plan, while it can be answered in `sb` too.

use std::time::{Duration, Instant};

use serde_json::Value;

use super::{Visit, catch_up};
use crate::app::control;
use crate::app::ingest::{self, Log};
use crate::app::review::Moment;
use crate::error::{Error, Result};
use crate::model::call::CallKind;
use crate::model::call::questions::{self, Answers};
use crate::model::event::{Presence, ToolInput};
use crate::model::health::State;
use crate::model::text::escape;
use crate::sources::hooks::{Dialog, Reply};
use crate::store::{LockName, Request, RequestKind, RequestStatus};

/// While the hook waits, an agent that shows its dialog only afterwards shows nothing.
const LONGEST_HIDDEN_PROMPT: Duration = Duration::from_secs(20);
/// An agent may start its call this long before it says that its dialog has closed.
const PRESENCE_LAG_MS: u64 = 500;

impl Visit<'_> {
    /// The reply that gives the agent what was decided in `sb`, if anything was.
    pub(super) fn relay(&self, call: &ToolInput, dialog: Dialog) -> Result<Option<Value>> {
        let Some(request) = self.offer(call, dialog)? else { return Ok(None) };
        let reply = match (request.status, &request.resolution.answers) {
            (RequestStatus::Approved, Some(answers)) => {
                self.hooks.answer(self.call, answers).unwrap_or_else(|| {
                    self.hooks.reply(self.call, Reply::Refuse(&answers_in_words(call, answers)))
                })
            }
            (RequestStatus::Approved, None) => self.hooks.reply(self.call, Reply::Permit),
            (RequestStatus::Denied, _) => {
                self.hooks.reply(self.call, Reply::Refuse(&denial(&request)))
            }
            _ => return Ok(None),
        };
        Ok(Some(reply))
    }

    /// For a call that the gate has let pass, of an agent that calls no hook while it shows a question.
    pub(super) fn offer_question(&self, call: &ToolInput) -> Result<Option<Value>> {
        if crate::sources::vocabulary().kind_of(&call.name) != CallKind::Question {
            return Ok(None);
        }
        match self.hooks.question_dialog(self.call) {
            Some(Dialog::Hidden) => self.relay(call, Dialog::Hidden),
            Some(Dialog::Shown) => self.call_again_in_background().map(|()| None),
            None => Ok(None),
        }
    }

    /// What that background call does.
    pub fn relay_in_background(&self, call: &ToolInput) -> Result<()> {
        let Some(request) = self.offer(call, Dialog::Shown)? else { return Ok(()) };
        let answers = match (request.status, &request.resolution.answers) {
            (RequestStatus::Approved, Some(answers)) => answers.clone(),
            (RequestStatus::Denied, _) => {
                vec![vec![denial(&request)]; questions::read(&call.arguments).len()]
            }
            _ => return Ok(()),
        };
        self.hooks
            .close_dialog(self.call, &answers, &self.context.setup.environment)
            .map_err(Error::Invalid)
    }

    /// A subagent's prompts are shown in its parent's terminal.
    fn is_attended(&self) -> Result<bool> {
        let own = self.state()?;
        if self.row.parent.is_none() || own.about.resume_command.is_some() {
            return Ok(own.is_interactive());
        }
        Ok(self.view()?.family.conversation().is_interactive())
    }

    /// Offers it in the queue, for as long as the agent's terminal has no answer.
    fn offer(&self, call: &ToolInput, dialog: Dialog) -> Result<Option<Request>> {
        let is_dialog_shown = dialog == Dialog::Shown;
        let context = &self.context;
        let has_cockpit = || context.store.is_locked(LockName::Cockpit);
        self.observe()?;
        // With nobody at its terminal the agent refuses by itself, and must not be kept waiting.
        if !self.is_attended()? || !context.may_enforce() || !is_dialog_shown && !has_cockpit()? {
            return Ok(None);
        }
        self.start_waiting();
        let timeout = self.time_left().min(if is_dialog_shown {
            Duration::MAX
        } else {
            LONGEST_HIDDEN_PROMPT
        });
        let folders: Vec<_> = self
            .logs
            .iter()
            .filter_map(|log| Some(Log::new(log.source.log_folder_of(&log.path)?, log.source)))
            .take(1)
            .collect();
        ingest::probe_processes(context, &folders)?;
        let since = Instant::now();
        let asked = self.state()?;
        let is_open = |state: &State| state.calls.open().any(|open| open.name == call.name);
        let mut was_open = is_open(&asked);
        let mut seen_waiting_at = None;
        let request = control::relay(context, self.row.key, call, || {
            catch_up(context, &self.logs)?;
            ingest::probe_processes(context, &folders)?;
            let state = self.state()?;
            was_open |= is_open(&state);
            let sighting = state.life.sighting.as_ref().filter(|seen| seen.seq > asked.last_seq());
            let has_moved_on = sighting.is_some_and(|seen| seen.presence != Presence::Waiting)
                || was_open && !is_open(&state)
                || state.life.turn_ended_at > asked.life.turn_ended_at;
            if !has_moved_on && state.life.presence() == Some(Presence::Waiting) {
                seen_waiting_at = Some(context.now().minus_millis(PRESENCE_LAG_MS));
            }
            Ok(match () {
                () if self.is_cancelled() || has_moved_on => {
                    Some("It was answered in the agent's own terminal.")
                }
                () if since.elapsed() >= timeout => {
                    Some("It was left to the agent's own terminal.")
                }
                () => None,
            })
        })?;
        let is_decided_here =
            matches!(request.status, RequestStatus::Approved | RequestStatus::Denied);
        if let Some(open_until) =
            if is_decided_here { Some(context.now()) } else { seen_waiting_at }
        {
            self.follow(Moment::DialogClosed(open_until));
        }
        Ok(Some(request))
    }
}

fn denial(request: &Request) -> String {
    let reason = request
        .resolution
        .reason
        .as_deref()
        .map(|it| format!(": {}", escape(it)))
        .unwrap_or_default();
    let verb = if request.question.kind == RequestKind::Plan {
        "the user sent the plan back"
    } else {
        "denied"
    };
    format!("sb: {verb}{reason}")
}

/// For an agent that takes an answer only in place of the call.
fn answers_in_words(call: &ToolInput, answers: &Answers) -> String {
    let mut words = "sb: this is no error. The user has answered, so do not ask again.".to_owned();
    for (asked, answer) in questions::read(&call.arguments).iter().zip(answers) {
        words += &format!("\nQuestion: {}\nAnswer: {}", asked.text, answer.join(", "));
    }
    words
}
