//! Pausing, resuming and cancelling by the operator.

use serde::Serialize;

use super::case::{ControlTx, Ruling, SessionView, act, act_at_checkpoint};
use super::decide::{forgive, sentence};
use super::{Actor, Approval, Grant, approve, attached, checkpoint, grants, settle};
use crate::app::context::Context;
use crate::app::install;
use crate::error::{Error, Result};
use crate::model::event::payload::SessionInfo;
use crate::model::event::{Control, Event, Kind, Outcome, Presence, Status};
use crate::model::health::gate::summarise;
use crate::model::policy::{Action, Layer, Source};
use crate::model::text::shell_word;
use crate::os::process::{ProcessId, Signal};
use crate::sources::Order;
use crate::store::SessionKey;

/// What an unattended agent is told when it is started again.
pub(super) const DEFAULT_PROMPT: &str = "Continue.";

/// Closes the session's gate. It stops when it next comes there.
pub fn pause(
    context: &Context,
    session: SessionKey,
    actor: &Actor,
    reason: Option<&str>,
) -> Result<()> {
    let case = SessionView::read(context, session)?;
    let reason = sentence("Paused", actor, reason);
    if !case.state().is_ours() {
        return attached::order(
            context,
            &case,
            Order::Pause,
            &Ruling::new(Outcome::Paused, actor, reason),
        );
    }
    check_reach(context, &case, "pause")?;
    act_at_checkpoint(context, &case, |case, ledger| {
        if case.state().hold_state.pause.is_some() {
            return Ok(());
        }
        ledger.withdraw(actor, "The session was paused.")?;
        ledger.rule(&Ruling::new(Outcome::Paused, actor, &reason))?;
        ledger.checkpoint("paused", &reason)?;
        Ok(())
    })
}

fn check_reach(context: &Context, case: &SessionView, verb: &str) -> Result<()> {
    let state = case.state();
    let id = &case.row.id;
    if state.hold_state.control == Control::Observed && state.life.is_logged {
        let agent = state.about.agent.as_deref().unwrap_or("AGENT");
        let fix = if install::has_hooks(&context.setup, agent) {
            "it has not called its hooks, which it takes up when it is started again".to_owned()
        } else {
            format!("run `sb hooks install {agent}`")
        };
        return Err(Error::Invalid(format!(
            "{id} is only watched, so nothing can {verb} it; {fix}"
        )));
    }
    if state.life.phase.has_ended() || state.hold_state.is_cancelled {
        return Err(Error::Invalid(format!("{id} has already ended")));
    }
    Ok(())
}

/// Pauses every session that is working and can be paused, and returns their ids.
pub fn pause_all(context: &Context, actor: &Actor, reason: Option<&str>) -> Result<Vec<String>> {
    each_live(
        context,
        |health| health.recovery.can_pause && health.status.is_active(),
        |key| pause(context, key, actor, reason),
    )
}

/// Resumes every paused session, starts no agent, and returns their ids.
pub fn resume_all(context: &Context, actor: &Actor, reason: Option<&str>) -> Result<Vec<String>> {
    let wish = Resumption { reason, stays_down: true, ..Resumption::default() };
    each_live(
        context,
        |health| health.status == Status::Paused,
        |key| {
            resume(context, key, actor, &wish)?;
            Ok(())
        },
    )
}

/// One that fails does not keep the rest from their turn.
fn each_live(
    context: &Context,
    applies: impl Fn(&crate::Snapshot) -> bool,
    change: impl Fn(SessionKey) -> Result<()>,
) -> Result<Vec<String>> {
    let each = |row: crate::store::SessionRow| {
        let case = SessionView::read(context, row.key)?;
        applies(&case.snapshot()).then(|| change(row.key).map(|()| row.id)).transpose()
    };
    let outcomes: Vec<_> = context.store.live_sessions(None)?.into_iter().map(each).collect();
    outcomes.into_iter().filter_map(Result::transpose).collect()
}

/// Ends the run: under `sb run` at once, else at its next gate.
pub fn cancel(
    context: &Context,
    session: SessionKey,
    actor: &Actor,
    reason: Option<&str>,
) -> Result<()> {
    let case = SessionView::read(context, session)?;
    let reason = sentence("Cancelled", actor, reason);
    let state = case.state();
    let ruling = Ruling::new(Outcome::Cancelled, actor, &reason);
    if !state.is_ours() {
        return attached::order(context, &case, Order::Cancel, &ruling);
    }
    check_reach(context, &case, "cancel")?;
    act_at_checkpoint(context, &case, |_, ledger| {
        ledger.withdraw(actor, "The session was cancelled.")?;
        ledger.rule(&ruling)?;
        ledger.checkpoint("cancelled", &reason)?;
        Ok(())
    })?;
    end_processes(context, &case)
}

/// For a session that has just been cancelled.
pub(super) fn end_processes(context: &Context, case: &SessionView) -> Result<()> {
    let state = case.state();
    // A person's terminal is not ours to close.
    let process =
        state.life.sighting.as_ref().and_then(|seen| ProcessId::parse(seen.process.as_deref()?));
    match (state.hold_state.control, process) {
        (Control::Supervised, _) => super::freeze::end_run(context, &case.row)?,
        (Control::Gated, Some(process)) if !state.is_interactive() => {
            process.signal(Signal::TERM);
        }
        _ => {}
    }
    settle(context)
}

#[derive(Default)]
pub struct Resumption<'a> {
    pub reason: Option<&'a str>,
    pub limits: Layer,
    /// For an agent that has exited and is to be started again.
    pub prompt: Option<&'a str>,
    /// Open the gate, and start nothing.
    pub stays_down: bool,
}

#[derive(Debug, Default, Serialize)]
pub struct Restart {
    /// The agent's own resume command, if it had exited and was started again.
    pub started: Option<String>,
}

/// Opens the gate again and forgives like an approval, so that it does not stop at once. An
/// unattended agent that has exited is started again.
pub fn resume(
    context: &Context,
    session: SessionKey,
    actor: &Actor,
    wish: &Resumption<'_>,
) -> Result<Restart> {
    let case = SessionView::read(context, session)?;
    let state = case.state();
    if let Some(successor) = &state.trail.handed_over_to {
        return Err(Error::Invalid(format!(
            "{} has been handed over to {successor}, with its budget; resume that",
            state.id
        )));
    }
    let reason = sentence("Resumed", actor, wish.reason);
    if let Some(request) = case.pending.clone().or(attached::pending(context, &case)?) {
        let approval =
            Approval { reason: wish.reason, limits: wish.limits.clone(), ..Approval::default() };
        return approve(context, &request.request_id, actor, &approval).map(|_| Restart::default());
    }
    if !state.is_ours() {
        let order = Order::Resume(attached::raised_limits(&case, &wish.limits)?);
        return attached::order(
            context,
            &case,
            order,
            &Ruling::new(Outcome::Resumed, actor, reason),
        )
        .map(|()| Restart::default());
    }
    let has_paused_itself = matches!(state.life.phase, Status::Paused | Status::AwaitingApproval);
    let is_stopped = state.hold_state.pause.is_some()
        || has_paused_itself
        || case.breaches.iter().any(|it| it.action > Action::Warn);
    let has_exited = state.life.presence() == Some(Presence::Gone) || state.life.phase.has_ended();
    let was_cut_short = is_stopped || case.snapshot().status != Status::Completed;
    let starts = has_exited
        && !wish.stays_down
        && (wish.prompt.is_some() || was_cut_short && !state.is_interactive());
    if is_stopped {
        act(context, session, |case, ledger| release(case, ledger, actor, &reason, &wish.limits))?;
    }
    if has_paused_itself {
        let running = SessionInfo {
            status: Some(Status::Running.to_string()),
            reason: Some(reason),
            ..SessionInfo::default()
        };
        super::emit(context, vec![Event::of(&case.row.id, Kind::SessionState(Box::new(running)))])?;
    }
    settle(context)?;
    let started = starts
        .then(|| checkpoint::relaunch(context, &case, wish.prompt.unwrap_or(DEFAULT_PROMPT)))
        .transpose()?
        .flatten();
    if !is_stopped && started.is_none() {
        let by_hand = state
            .about
            .resume_command
            .as_ref()
            .map(|command| format!("; to go on: {command}"))
            .unwrap_or_default();
        return Err(Error::Invalid(format!(
            "{} is not paused or held, so there is nothing to resume{by_hand}",
            state.id
        )));
    }
    Ok(Restart { started })
}

fn release(
    case: &SessionView,
    ledger: &mut ControlTx<'_>,
    actor: &Actor,
    reason: &str,
    limits: &Layer,
) -> Result<()> {
    let mut stopping: Vec<_> =
        case.breaches.iter().filter(|breach| breach.action > Action::Warn).cloned().collect();
    // To go on without a limit takes an answer to that very question.
    stopping.retain(|breach| breach.code != crate::Rule::Unmeasured);
    let (changed, forgiven) = forgive(case, ledger, &stopping, limits, actor)?;
    ledger.withdraw(actor, "The session was resumed.")?;
    ledger
        .rule(&Ruling { changed, ..Ruling::new(Outcome::Resumed, actor, reason).about(&forgiven) })
}

/// A person's prompt lifts a pause. If a budget is still spent, returns why it is refused.
pub fn resume_by_prompt(case: &SessionView, ledger: &mut ControlTx<'_>) -> Result<Option<String>> {
    if let Some(successor) = &case.state().trail.handed_over_to {
        return Ok(Some(format!("This session has been handed over to {successor}.")));
    }
    let spent: Vec<_> = case
        .breaches
        .iter()
        .filter(|it| it.code.is_budget() && it.action > Action::Warn)
        .cloned()
        .collect();
    if spent.is_empty() {
        let actor = Actor::operator(ledger.context, "prompt");
        let reason = format!("Resumed by {} with a new prompt.", actor.name);
        return release(case, ledger, &actor, &reason, &Layer::default()).map(|()| None);
    }
    let flag =
        |grant: &Grant| format!(" --{} {}", grant.setting.flag(), serde_json::json!(grant.to));
    let flags: String = grants(&case.policy, &spent, &spent).iter().map(flag).collect();
    let summary = summarise(&spent);
    let id = shell_word(&case.row.id);
    let is_committed =
        spent.iter().any(|breach| case.policy.source(breach.code.setting()) == Source::Repository);
    let command = if is_committed { "sessions resume" } else { "policy set" };
    Ok(Some(format!(
        "{summary} To raise the limit, run `sb {command} {id}{flags}`, then send the prompt again."
    )))
}
