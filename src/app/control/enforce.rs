//! Turns a verdict into action: a warning, a request or a pause, once for each episode.

use super::case::{ControlTx, Ruling, SessionView, act, act_at_checkpoint};
use super::screening::open_calls;
use super::{Actor, courier};
use crate::app::alerts::Alert;
use crate::app::context::Context;
use crate::app::review::{self, Moment};
use crate::app::verify;
use crate::error::Result;
use crate::model::event::{Control, Outcome, ToolInput};
use crate::model::health::Breach;
use crate::model::health::gate::{Due, Waiter, summarise};
use crate::model::policy::Action;
use crate::store::{Question, RequestKind, SessionKey};

/// Returns what to tell the user, once the transaction has committed.
pub fn act_on(
    due: Due,
    ledger: &mut ControlTx<'_>,
    call: Option<ToolInput>,
    waiter: Waiter,
) -> Result<Option<Alert>> {
    let actor = Actor::policy();
    let mut news = None;
    if !due.warnings.is_empty() {
        let summary = summarise(&due.warnings);
        ledger.rule(&Ruling::new(Outcome::Warned, &actor, &summary).about(&due.warnings))?;
        news = Some(Alert::of_breaches("warned", &summary, &due.warnings));
    }
    let summary = summarise(&due.stops);
    match due.stops.iter().map(|breach| breach.action).max() {
        Some(Action::Approval) => {
            let question = Question {
                breaches: due.stops,
                tool_call: call,
                ..Question::new(RequestKind::Limit, &summary)
            };
            Ok(Some(Alert::asking(&ledger.ask(asked_by(waiter, question))?)))
        }
        Some(Action::Pause) => {
            let reason = format!("Paused by its policy. {summary}");
            ledger.rule(&Ruling::new(Outcome::Paused, &actor, &reason).about(&due.stops))?;
            ledger.checkpoint("policy_pause", &summary)?;
            Ok(Some(Alert::of_breaches("paused", &reason, &due.stops)))
        }
        Some(Action::Stop) => end_run(ledger, &summary, &due.stops).map(Some),
        _ => Ok(news),
    }
}

pub fn end_run(ledger: &mut ControlTx<'_>, why: &str, breaches: &[Breach]) -> Result<Alert> {
    let reason = format!("Stopped by its policy. {why}");
    ledger.rule(&Ruling::new(Outcome::Stopped, &Actor::policy(), &reason).about(breaches))?;
    ledger.checkpoint("policy_stop", why)?;
    Ok(Alert::of_breaches("stopped", &reason, breaches))
}

pub(super) fn asked_by(waiter: Waiter, question: Question) -> Question {
    Question {
        is_held_by_hook: waiter == Waiter::Hook,
        outlives_call: waiter == Waiter::BriefHook,
        ..question
    }
}

/// Applies the policy to a session that has new live events and is not at the gate. A hook
/// makes its own requests, because only a hook call that is blocked holds anything.
pub fn apply_policy(context: &Context, session: SessionKey) -> Result<()> {
    let due = |case: &SessionView| {
        let state = case.state();
        match state.hold_state.control {
            _ if !state.is_ours() || context.is_switched_off() => Due::default(),
            Control::Gated => {
                let warnings = case.breaches.iter().filter(|breach| breach.action == Action::Warn);
                Due::of(warnings, &state.hold_state, false)
            }
            control => {
                let can_hold = control != Control::Observed && !state.life.phase.has_ended();
                Due::of(&case.breaches, &state.hold_state, can_hold)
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
        act_on(
            due(case),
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
        courier::alert(
            context,
            &alert,
            &case.family,
            if is_run_ending { None } else { Some(std::path::Path::new("/dev/tty")) },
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
    let mut command = crate::app::install::own_command(&context.setup, &[])?;
    command.extend(["sessions", "verify", "--after-turn", "--", &case.row.id].map(str::to_owned));
    verify::start_in_background(context, &case.row, &case.policy, &command)
}
