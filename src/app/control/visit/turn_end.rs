//! The project's check at the end of an agent's turn.

use std::time::{Duration, Instant};

use serde_json::Value;

use super::Visit;
use crate::app::control::{self, SessionView};
use crate::app::verify::{self, Job};
use crate::error::Result;
use crate::model::policy::Action;
use crate::model::verify::outcome::VerificationStatus;

/// A hook that the agent gives up on sooner leaves the check to the background.
const LEAST_TIME: Duration = Duration::from_secs(120);
const LOOK_FOR_A_STOP: Duration = Duration::from_millis(250);

fn may_go_on(case: &SessionView) -> bool {
    let is_breached = case.breaches.iter().any(|breach| breach.action > Action::Warn);
    !is_breached && !case.state().hold_state.is_stopped()
}

impl Visit<'_> {
    /// The reply that sends the work back, if the check fails and the agent may try again.
    pub(super) fn check_work(&self) -> Result<Option<Value>> {
        let context = &self.context;
        let case = self.view()?;
        let is_conversation = case.family.conversation().id == self.row.id;
        if case.policy.check.command.is_none() || !is_conversation {
            return Ok(None);
        }
        let has_message = !context.store.queued_messages(case.row.key)?.is_empty();
        let can_carry = self.hooks.message(self.call, "").is_some();
        if has_message && can_carry {
            // The turn goes on with that.
            return Ok(None);
        }
        let is_interactive = case.state().is_interactive();
        let is_under_run = self.is_under_run();
        let is_awaited = !is_interactive || case.policy.verify_retries(true) > 0;
        if !is_awaited || !can_carry || self.time_left() < LEAST_TIME {
            // A runner checks when its command has ended.
            if is_interactive || !is_under_run {
                control::check_in_background(context, &case)?;
            }
            return Ok(None);
        }
        let is_first = !is_under_run && !self.call.is_forced_on();
        if verify::wants_check(context, &case.row, &case.family, &case.policy)? {
            self.wait_for_check(&case)?;
        } else if is_first {
            return Ok(None);
        }
        if !may_go_on(&self.view()?) || context.is_switched_off() {
            return Ok(None);
        }
        let words = verify::send_back(context, &case.row, is_first)?;
        Ok(words.and_then(|words| self.hooks.message(self.call, &words)))
    }

    fn wait_for_check(&self, case: &SessionView) -> Result<()> {
        self.start_waiting();
        let mut looked_at = Instant::now();
        let mut interruption = || {
            let mut is_over = self.is_cancelled();
            if looked_at.elapsed() > LOOK_FOR_A_STOP {
                looked_at = Instant::now();
                is_over |= self.view().is_ok_and(|case| case.state().hold_state.is_cancelled);
            }
            is_over.then_some((VerificationStatus::Unverified, "The check was interrupted."))
        };
        let job = Job {
            runs_again: false,
            patience: Some(self.time_left()),
            interruption: &mut interruption,
        };
        verify::verify(&self.context, &case.row, job)?;
        Ok(())
    }
}
