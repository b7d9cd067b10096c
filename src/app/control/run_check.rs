//! The project's check as `sb run` uses it. It has a connection of its own, since the runner goes on beside it.

use super::case::SessionView;
use super::checkpoint::continuation;
use crate::app::context::{Context, Setup};
use crate::app::verify::{self, Job};
use crate::error::Result;
use crate::model::policy::{Action, Policy, Site};
use crate::model::verify::outcome::{Verification, VerificationStatus};
use crate::sources::Continuation;
use crate::store::{SessionRow, Whose};

type Interruption<'a> = &'a mut dyn FnMut() -> Option<(VerificationStatus, &'static str)>;

pub struct RunCheck {
    context: Context,
    row: SessionRow,
    site: Site,
    policy: Policy,
}

impl RunCheck {
    /// None if no check is expected of a run in `folder`.
    pub fn of(setup: &Setup, id: &str, folder: &str) -> Result<Option<Self>> {
        let context = setup.open()?;
        let site = context.store.site(folder)?;
        let policy = context.store.policy_for(&Whose::folder(Some(&site), Some(id)))?;
        let row = context.store.find_session(id)?;
        Ok(policy.expects_check().then_some(Self { context, row, site, policy }))
    }

    pub fn take_baseline(&self, interruption: Interruption<'_>) -> Result<()> {
        let job = Job { runs_again: true, patience: None, interruption };
        verify::take_baseline(&self.context, &self.row, &self.site, &self.policy, job)
    }

    /// It always runs, since a command can break a check through more than any snapshot shows.
    pub fn verify(&self, interruption: Interruption<'_>) -> Result<()> {
        verify::verify(
            &self.context,
            &self.row,
            Job { runs_again: true, patience: None, interruption },
        )?;
        Ok(())
    }

    pub fn verdict(&self) -> Result<Verification> {
        let case = SessionView::read(&self.context, self.row.key)?;
        Ok(case.family.verification(&case.policy))
    }

    /// The agent's own command that goes on with its conversation, with the check's result as the prompt.
    pub fn command_for_retry(&self) -> Result<Option<Vec<String>>> {
        let context = &self.context;
        let case = SessionView::read(context, self.row.key)?;
        let resume =
            |prompt: &str| continuation(context, &case.family, Continuation::Resume, Some(prompt));
        let may_go_on = !case.state().is_interactive()
            && !case.state().hold_state.is_stopped()
            && case.breaches.iter().all(|breach| breach.action == Action::Warn)
            && !context.is_switched_off();
        if !may_go_on || resume("").is_none() {
            return Ok(None);
        }
        Ok(verify::send_back(context, &self.row, false)?.and_then(|words| resume(&words)))
    }
}
