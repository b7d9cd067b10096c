//! An agent's own permission prompt, while it can be answered in `sb` too.

use std::time::{Duration, Instant};

use serde_json::Value;

use super::{Visit, catch_up};
use crate::app::control;
use crate::app::ingest::{self, Log};
use crate::error::Result;
use crate::model::event::{Presence, ToolInput};
use crate::model::health::State;
use crate::model::text::escape;
use crate::sources::hooks::Reply;
use crate::store::{LockName, RequestStatus};

/// While the hook waits, an agent that shows its dialog only afterwards shows nothing.
const LONGEST_HIDDEN_PROMPT: Duration = Duration::from_secs(20);

impl Visit<'_> {
    /// Offers the agent's own prompt in the queue, for as long as its terminal has no answer.
    pub(super) fn relay(&self, call: &ToolInput, is_dialog_shown: bool) -> Result<Option<Value>> {
        let context = &self.context;
        let has_cockpit = || context.store.is_locked(LockName::Cockpit);
        self.pass_by()?;
        // With nobody at its terminal the agent refuses by itself, and must not be kept waiting.
        if !self.state()?.is_interactive() && self.row.parent.is_none()
            || !context.may_enforce()
            || !is_dialog_shown && !has_cockpit()?
        {
            return Ok(None);
        }
        self.start_waiting();
        let timeout = self.time_left().min(if is_dialog_shown { Duration::MAX } else { LONGEST_HIDDEN_PROMPT });
        let folders: Vec<_> = self
            .logs
            .iter()
            .filter_map(|log| Some(Log::new(log.source.log_folder_of(&log.path)?, log.source)))
            .take(1)
            .collect();
        ingest::probe_processes(context, &folders)?;
        let (since, asked) = (Instant::now(), self.state()?);
        let is_open = |state: &State| state.calls.open().any(|open| open.name == call.name);
        let request = control::relay(context, self.row.key, call, || {
            catch_up(context, &self.logs)?;
            ingest::probe_processes(context, &folders)?;
            let state = self.state()?;
            let sighting = state.life.sighting.as_ref().filter(|seen| seen.seq > asked.last_seq());
            let has_moved_on = sighting.is_some_and(|seen| seen.presence != Presence::Waiting)
                || is_open(&asked) && !is_open(&state)
                || state.life.turn_ended_at > asked.life.turn_ended_at;
            Ok(match () {
                () if self.is_cancelled() || has_moved_on => Some("It was answered in the agent's own terminal."),
                () if since.elapsed() >= timeout => Some("It was left to the agent's own terminal."),
                () => None,
            })
        })?;
        let refusal = format!(
            "sb: denied{}",
            request.resolution.reason.map(|it| format!(": {}", escape(&it))).unwrap_or_default()
        );
        Ok(match request.status {
            RequestStatus::Approved => Some(self.hooks.reply(self.call, Reply::Permit)),
            RequestStatus::Denied => Some(self.hooks.reply(self.call, Reply::Refuse(&refusal))),
            _ => None,
        })
    }
}
