//! Gathers the evidence of who sent a prompt. `model` judges it.

use std::time::Duration;

use super::Visit;
use crate::error::Result;
use crate::model::event::Kind;
use crate::model::event::prompt::{
    KEY_WINDOW_MS, Keyboard, PromptEvidence, PromptOrigin, is_among,
};
use crate::os::keyboard;
use crate::sources::hooks::{Caller, Point, WAKING_WORDS};

impl Visit<'_> {
    pub(super) fn prompt_origin(&self) -> Result<PromptOrigin> {
        let case = self.view()?;
        // Looking takes time, and only a stop or a breach turns on the answer.
        if !case.state().hold_state.is_stopped() && case.breaches.is_empty() {
            return Ok(PromptOrigin::Unknown);
        }
        let environment = &self.context.setup.environment;
        let text = self.hooks.prompt_text(self.call).unwrap_or_default();
        let is_subagent = self.row.parent.is_some() && self.state()?.about.resume_command.is_none();
        let front_ends = self.hooks.front_ends(self.call);
        let evidence = PromptEvidence {
            stated: if text.contains(WAKING_WORDS) {
                PromptOrigin::Automatic
            } else {
                self.hooks.stated_origin(self.call, environment)
            },
            is_unattended: is_subagent || self.call.info.interactive == Some(false),
            is_argument: front_ends.iter().any(|process| is_among(&text, &process.words)),
            keyboard: latest_use(&front_ends),
        };
        Ok(evidence.origin())
    }

    /// A key is evidence for one prompt. It must not vouch for one that the agent sends itself a moment later.
    pub(super) fn use_up_keys(&self) {
        let ends_turn = self.call.events.iter().any(|event| matches!(event.kind, Kind::TurnEnd(_)));
        if (ends_turn || matches!(self.call.point, Point::Prompt | Point::TurnEnd { .. }))
            && let Some(terminal) = self.call.agent.as_ref().and_then(|agent| agent.id.terminal())
        {
            keyboard::set_idle(&terminal, Duration::from_millis(KEY_WINDOW_MS + 1000));
        }
    }
}

fn latest_use(front_ends: &[Caller]) -> Keyboard {
    let idle_times = front_ends.iter().filter_map(|it| keyboard::idle_time(&it.id.keyboard()?));
    idle_times
        .min()
        .map_or(Keyboard::Absent, |idle| Keyboard::Used { ago_ms: idle.as_millis() as u64 })
}
