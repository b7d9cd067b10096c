//! Turns a verdict into action: a warning, a request or a pause, once for each episode.

use super::case::{ControlTx, Ruling, SessionView, act, act_at_checkpoint, summarise};
use super::screening::open_calls;
use super::{Actor, Alert};
use crate::app::context::Context;
use crate::app::review::{self, Moment};
use crate::app::verify;
use crate::error::Result;
use crate::model::event::{Control, Outcome, ToolInput};
use crate::model::health::Breach;
use crate::model::policy::Action;
use crate::store::{Question, RequestKind, SessionKey};

/// What is to be done about a session's breaches.
#[derive(Default)]
pub struct Due {
    warnings: Vec<Breach>,
    stops: Vec<Breach>,
}

impl Due {
    /// A session that cannot be held is only ever warned about.
    pub fn of(case: &SessionView, can_hold: bool, applies: impl Fn(&Breach) -> bool) -> Self {
        let hold_state = &case.state().hold_state;
        let mut due = Self::default();
        for breach in case.breaches.iter().filter(|breach| applies(breach)) {
            if can_hold && breach.action > Action::Warn {
                due.stops.push(breach.clone());
            } else if !hold_state.warned.contains(&breach.episode()) {
                due.warnings.push(breach.clone());
            }
        }
        // The score only follows from other breaches.
        for breaches in [&mut due.warnings, &mut due.stops] {
            if summarise(breaches).is_empty() {
                breaches.clear();
            }
        }
        if hold_state.hold.is_some() || hold_state.pause.is_some() { Self::default() } else { due }
    }

    pub fn is_nothing(&self) -> bool {
        self.warnings.is_empty() && self.stops.is_empty()
    }

    pub fn stops(&self) -> bool {
        !self.stops.is_empty()
    }

    /// Returns what to tell the user, once the transaction has committed.
    pub fn carry_out(
        self,
        ledger: &mut ControlTx<'_>,
        call: Option<ToolInput>,
        waiter: Waiter,
    ) -> Result<Option<Alert>> {
        let actor = Actor::policy();
        let mut news = None;
        if !self.warnings.is_empty() {
            let summary = summarise(&self.warnings);
            ledger.rule(&Ruling::new(Outcome::Warned, &actor, &summary).about(&self.warnings))?;
            news = Some(Alert::new("warned", &summary));
        }
        let summary = summarise(&self.stops);
        match self.stops.iter().map(|breach| breach.action).max() {
            Some(Action::Approval) => {
                let question = Question {
                    breaches: self.stops,
                    tool_call: call,
                    ..Question::new(RequestKind::Limit, &summary)
                };
                Ok(Some(Alert::asking(&ledger.ask(waiter.asks(question))?)))
            }
            Some(Action::Pause) => {
                let reason = format!("Paused by its policy. {summary}");
                ledger.rule(&Ruling::new(Outcome::Paused, &actor, &reason).about(&self.stops))?;
                ledger.checkpoint("policy_pause", &summary)?;
                Ok(Some(Alert::new("paused", &reason)))
            }
            Some(Action::Stop) => end_run(ledger, &summary, &self.stops).map(Some),
            _ => Ok(news),
        }
    }
}

pub fn end_run(ledger: &mut ControlTx<'_>, why: &str, breaches: &[Breach]) -> Result<Alert> {
    let reason = format!("Stopped by its policy. {why}");
    ledger.rule(&Ruling::new(Outcome::Stopped, &Actor::policy(), &reason).about(breaches))?;
    ledger.checkpoint("policy_stop", why)?;
    Ok(Alert::new("stopped", &reason))
}

/// Who waits for a decision.
#[derive(Clone, Copy, PartialEq)]
pub enum Waiter {
    /// An agent that asks for itself, or one under `sb run`.
    Agent,
    Hook,
    /// A hook that its agent gives up on long before a request expires.
    BriefHook,
}

impl Waiter {
    pub(super) fn asks(self, question: Question) -> Question {
        Question {
            is_held_by_hook: self == Self::Hook,
            outlives_call: self == Self::BriefHook,
            ..question
        }
    }
}

/// Applies the policy to a session that has new live events and is not at the gate. A hook
/// makes its own requests, because only a hook call that is blocked holds anything.
pub fn apply_policy(context: &Context, session: SessionKey) -> Result<()> {
    let due = |case: &SessionView| {
        let state = case.state();
        match state.hold_state.control {
            _ if !state.is_ours() || context.is_switched_off() => Due::default(),
            Control::Gated => Due::of(case, false, |breach| breach.action == Action::Warn),
            control => {
                Due::of(case, control != Control::Observed && !state.life.phase.has_ended(), |_| {
                    true
                })
            }
        }
    };
    crate::app::ingest::notice_sleep(context)?;
    let case = SessionView::read(context, session)?;
    if !context.may_enforce() {
        return Ok(());
    }
    super::decide::settle_case(context, &case)?;
    if case.state().hold_state.control == Control::Cooperative
        && (case.state().life.phase == crate::model::event::Status::Idle
            || case.state().life.phase.has_ended())
    {
        review::follow(context, case.row.key, None, Moment::TurnEnd);
        if case.state().verdict.seq < case.state().life.phase_seq {
            check_in_background(context, &case)?;
        }
    }
    if due(&case).is_nothing() {
        return Ok(());
    }
    let carry_out = |case: &SessionView, ledger: &mut ControlTx<'_>| {
        due(case).carry_out(
            ledger,
            open_calls(context, case)?.pop().map(|(_, call)| call),
            Waiter::Agent,
        )
    };
    let alert = if due(&case).stops() {
        act_at_checkpoint(context, &case, carry_out)
    } else {
        act(context, session, carry_out)
    }?;
    if let Some(alert) = alert {
        // A runner says why itself, as its last line.
        let is_run_ending =
            case.state().hold_state.control == Control::Supervised && alert.is_about("stopped");
        alert.send(
            context,
            case.state(),
            Some(std::path::Path::new("/dev/tty")).filter(|_| !is_run_ending),
        );
    }
    Ok(())
}

/// Starts the project's check on what the turn has changed, if there is either. Nothing waits for it.
pub fn check_in_background(context: &Context, case: &SessionView) -> Result<()> {
    if case.policy.check.command.is_none() || !crate::os::process::is_sb_command() {
        return Ok(());
    }
    // The turn's last snapshot may have made the verdict stale.
    let family = context.store.family(&case.row)?;
    if !verify::wants_check(context, &case.row, &family, &case.policy)? {
        return Ok(());
    }
    let mut command = super::install::own_command(&context.setup, &[])?;
    command.extend(["sessions", "verify", "--after-turn", "--", &case.row.id].map(str::to_owned));
    verify::start_in_background(context, &case.row, &case.policy, &command)
}
