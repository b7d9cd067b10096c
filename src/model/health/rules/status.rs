//! Flags about where a session stands and whether it is alive.

use super::Severity::{Critical, Info, Warning};
use super::{Finding, found};
use crate::model::event::{Presence, Status};
use crate::model::health::subject::Subject;
use crate::model::policy::Setting;
use crate::model::text::figures::duration;

const NEAR_EXPIRY_MS: u64 = 15 * 60_000;

fn when(subject: &Subject, status: Status) -> Option<i64> {
    (subject.status == status).then_some(subject.state.life.phase_seq)
}

pub fn failed(subject: &Subject) -> Option<Finding> {
    let seq = when(subject, Status::Failed)?;
    let last_error = subject.state.trail.error.as_ref().map(|error| error.text.as_str());
    found(Critical, subject.end_reason.or(last_error).unwrap_or("The session failed and gave no reason."), [seq])
}

pub fn recovering(subject: &Subject) -> Option<Finding> {
    let seq = when(subject, Status::Recovering)?;
    found(Warning, "It is retrying after an interruption or a failure.", [seq])
}

pub fn awaiting_approval(subject: &Subject) -> Option<Finding> {
    let seq = when(subject, Status::AwaitingApproval)?;
    let state = subject.state;
    let waited = |since| duration(subject.now.millis_since(since).max(1000) / 1000 * 1000).replace(".0", "");
    if let Some(hold) = &state.hold_state.hold {
        let stands = if hold.is_reached { "Held for" } else { "It stops at its next gate; asked" };
        let ago = if hold.is_reached { "" } else { " ago" };
        return found(Warning, format!("{stands} {}{ago}: {}", waited(hold.since), hold.reason), [hold.seq]);
    }
    match (&state.life.sighting, &state.trail.own_request) {
        (Some(seen), _) if seen.presence == Presence::Waiting => {
            let what = seen.waiting_for.as_deref().unwrap_or("prompt");
            found(Warning, format!("Waiting in its own terminal for {}: {what}.", waited(seen.at)), [seen.seq])
        }
        (_, Some(request)) => {
            found(Warning, format!("It asked for approval itself. {}", request.text).trim_end(), [request.seq])
        }
        _ => found(Warning, "It says that it is waiting for approval.", [seq]),
    }
}

pub fn paused(subject: &Subject) -> Option<Finding> {
    match &subject.state.hold_state.pause {
        Some(pause) if subject.status == Status::Paused => found(Info, &pause.reason, [pause.seq]),
        Some(_) if subject.status.has_ended() => None,
        Some(pause) => found(Info, "A pause waits for its first call of the gate.", [pause.seq]),
        None => found(Info, subject.end_reason.unwrap_or("It paused itself."), [when(subject, Status::Paused)?]),
    }
}

pub fn abandoned(subject: &Subject) -> Option<Finding> {
    when(subject, Status::Abandoned)?;
    let why = subject.end_reason.unwrap_or("it vanished in the middle of a turn");
    found(Warning, format!("The turn never finished: {why}."), [subject.state.signs.last_event_seq])
}

pub fn missing_heartbeat(subject: &Subject) -> Option<Finding> {
    let state = subject.state;
    if !(subject.status.is_working() && state.about.promises_heartbeat && state.life.heartbeat.is_none()) {
        return None;
    }
    found(Warning, "It should send heartbeats, and none has come.", [state.about.seq])
}

pub fn stale_heartbeat(subject: &Subject) -> Option<Finding> {
    let life = &subject.state.life;
    let (at, seq) = life.heartbeat.filter(|_| subject.status.is_working())?;
    let limit = subject.policy.number(Setting::StaleAfter)? * 1000.0;
    if subject.now.millis_since(at.max(life.working_since)) as f64 <= limit {
        return None;
    }
    let age = duration(subject.now.millis_since(at));
    found(Warning, format!("The last heartbeat was {age} ago (limit {}).", duration(limit as u64)), [seq])
}

/// Only a process known to be busy can be stalled, and never while a tool is running.
pub fn stalled(subject: &Subject) -> Option<Finding> {
    let state = subject.state;
    let is_busy = subject.status == Status::Running && state.life.presence() == Some(Presence::Busy);
    let silence = subject.now.millis_since(subject.family.last_active_at().max(state.life.working_since));
    subject.policy.reached(Setting::StaleAfter, silence as f64 / 1000.0)?;
    if !is_busy || state.about.promises_heartbeat || state.calls.open().next().is_some() {
        return None;
    }
    found(
        Warning,
        format!("It has waited {} for the model, with no tool running.", duration(silence)),
        [state.signs.last_event_seq],
    )
}

pub fn expired(subject: &Subject) -> Option<Finding> {
    let about = &subject.state.about;
    let at = about.expires_at.filter(|at| subject.status.is_active() && *at <= subject.now)?;
    found(Warning, format!("It expired {} ago.", duration(subject.now.millis_since(at))), [about.seq])
}

pub fn near_expiry(subject: &Subject) -> Option<Finding> {
    let about = &subject.state.about;
    let at = about.expires_at.filter(|at| subject.status.is_active() && *at > subject.now)?;
    let left = Some(at.millis_since(subject.now)).filter(|left| *left < NEAR_EXPIRY_MS)?;
    found(Info, format!("It expires in {}.", duration(left)), [about.seq])
}

pub fn limit_blind(subject: &Subject) -> Option<Finding> {
    let state = subject.state;
    if let Some(fault) = subject.policy.fault.as_ref().filter(|_| subject.status.is_active() && !subject.is_subagent) {
        return found(Warning, format!("Its policy cannot be read: {fault}."), [state.about.seq]);
    }
    if let Some(unmeasured) = crate::model::health::sight::unmeasured(subject) {
        return found(Warning, unmeasured.sentence, [state.about.seq]);
    }
    let (steps, first) = crate::model::health::sight::unhooked(subject)?;
    let agent = subject.family.conversation().about.agent.as_deref().unwrap_or("AGENT");
    let steps = crate::model::text::figures::counted(steps, "step");
    let detail = format!("No hook saw its last {steps}, so nothing can hold it; `sb hooks status {agent}` says why.");
    found(Warning, detail, [first])
}
