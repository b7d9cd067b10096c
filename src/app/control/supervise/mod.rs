//! What only the passing of time brings about: limits on runtime, expiry, silence, and a turn that nobody answers.

mod last_words;

pub use self::last_words::{last_words, whole_words};
use std::collections::HashMap;
use std::time::{Duration, Instant};

use super::case::{SessionView, act};
use super::{apply_policy, courier, settle};
use crate::app::alerts::{self, Alert};
use crate::app::context::Context;
use crate::error::{Error, Result};
use crate::model::event::payload::SessionInfo;
use crate::model::event::{Control, Kind, Status};
use crate::model::health::{FlagCode, flags};
use crate::model::health::{Need, Snapshot, Standing};
use crate::model::text::markdown;
use crate::model::verify::outcome::VerificationStatus;
use crate::store::{SessionKey, Write};

/// Flags that call for a person, though they breach no limit.
const ALARMING: &[FlagCode] = &[
    flags::failed::FLAG.code,
    flags::abandoned::FLAG.code,
    flags::stalled::FLAG.code,
    flags::stale_heartbeat::FLAG.code,
    flags::awaiting_approval::FLAG.code,
    flags::limit_blind::FLAG.code,
];
/// A session that cannot be held is looked at for this long after its last event.
const WATCHED_MS: u64 = 65 * 60_000;
/// A session that has not changed is left for this long, unless the time alone can stop it.
const REST: Duration = Duration::from_secs(10);

/// A person who answers within this time was there, and is not told.
pub const GRACE_MS: u64 = 20_000;
/// What ended longer ago than this, while nothing watched, is no longer news.
const NEWS_MS: u64 = 10 * 60_000;

#[derive(Default)]
pub struct Supervisor {
    /// The `family_seq` and policy revision at which each resting session was looked at, and when.
    resting: HashMap<SessionKey, ((i64, i64), Instant)>,
    is_at_rest: bool,
}

impl Supervisor {
    /// Whether the last round found nothing that the time alone can stop or settle.
    pub fn is_at_rest(&self) -> bool {
        self.is_at_rest
    }

    /// Looks at the live sessions once. Returns what went wrong with any, which stops no other.
    pub fn round(&mut self, context: &Context) -> Result<Vec<Error>> {
        if !context.may_enforce() {
            return Ok(Vec::new());
        }
        let mut faults = Vec::from_iter(settle(context).err());
        let revision = context.store.policy_revision()?;
        faults.extend(courier::summon(context).err());
        self.resting.retain(|_, (_, since)| since.elapsed() < REST);
        self.is_at_rest = context.store.pending_requests()?.is_empty();
        for row in context.store.live_sessions(Some(context.now().minus_millis(WATCHED_MS)))? {
            let version = (row.family_seq, revision);
            if self.resting.get(&row.key).is_some_and(|(seen, _)| *seen == version) {
                continue;
            }
            match SessionView::read(context, row.key)
                .and_then(|case| look_at(context, &case).map(|()| may_rest(&case)))
            {
                Ok(true) => _ = self.resting.insert(row.key, (version, Instant::now())),
                Ok(false) => self.is_at_rest = false,
                Err(fault) => faults.push(Error::Invalid(format!("session {}: {fault}", row.id))),
            }
        }
        Ok(faults)
    }
}

/// A hook checks the time for itself, and a session that is only observed gets no more than alerts.
fn may_rest(case: &SessionView) -> bool {
    let state = case.state();
    matches!(state.hold_state.control, Control::Observed | Control::Gated)
        && state.about.expires_at.is_none()
}

fn look_at(context: &Context, case: &SessionView) -> Result<()> {
    let row = &case.row;
    let state = case.state();
    let health = case.snapshot();
    if !state.life.is_live {
        return Ok(());
    }
    // A runner and another supervisor each expire their own.
    let is_ours = state.is_ours() && state.hold_state.control != Control::Supervised;
    if is_ours
        && !context.is_switched_off()
        && health.risk_flags.iter().any(|flag| flag.code == flags::expired::FLAG.code)
    {
        let status = Some(Status::Failed.to_string());
        let reason = Some("It expired.".to_owned());
        let failed =
            Kind::SessionState(Box::new(SessionInfo { status, reason, ..SessionInfo::default() }));
        act(context, row.key, |_, ledger| ledger.observe(failed))?;
    }
    if !case.breaches.is_empty() && health.status.is_working() {
        apply_policy(context, row.key)?;
    }
    crate::app::verify::settle_running(context, row, state)?;
    tell_of_wait(context, case, &health, GRACE_MS)?;
    tell_of_flags(context, case, &health)
}

/// For a run that has just ended. Whoever has set up a phone or a webhook is told, though nothing may be watching.
pub fn tell_of_end(context: &Context, session: SessionKey) -> Result<()> {
    if !alerts::has_channel(&context.setup) {
        return Ok(());
    }
    let case = SessionView::read(context, session)?;
    let health = case.snapshot();
    tell_of_wait(context, &case, &health, 0)?;
    tell_of_flags(context, &case, &health)
}

fn tell_of_flags(context: &Context, case: &SessionView, health: &Snapshot) -> Result<()> {
    let row = &case.row;
    // A request of ours was announced when it was made.
    let alarming = health
        .risk_flags
        .iter()
        .filter(|flag| ALARMING.contains(&flag.code) && case.pending.is_none());
    for flag in alarming {
        let store = &context.store;
        let seq = flag.evidence.first().copied().unwrap_or_default();
        let is_relayed = flag.code == flags::awaiting_approval::FLAG.code
            && store.is_locked(crate::store::LockName::Waiting(row.key))?;
        if !is_relayed
            && !store.was_alerted(row.key, &flag.code, seq)?
            && store.write(Write::Prompt, || store.note_alert(row.key, &flag.code, seq))?
        {
            courier::alert(
                context,
                &Alert::new(flag.code.as_str(), &flag.detail),
                &case.family,
                None,
            );
        }
    }
    Ok(())
}

/// Alerts once for a finished turn, a question or a plan. Flags tell of a failure and of a permission prompt.
fn tell_of_wait(
    context: &Context,
    case: &SessionView,
    health: &Snapshot,
    grace_ms: u64,
) -> Result<()> {
    let Some(wait) = health.waiting else { return Ok(()) };
    let turn = case.state().trail.turn_start_seq;
    let tells_of_turns = context.setup.config.alerts.finished_turns;
    let verdict = &health.verification;
    let (event, seq, opening) = match health.needs {
        // An agent that shows these as permission prompts has been told of already.
        _ if health.status == Status::AwaitingApproval => return Ok(()),
        Some(Need::Question) => ("question", wait.event_id, "It asks"),
        Some(Need::Plan) => ("plan", wait.event_id, "It has a plan for you"),
        // The verdict is worth waiting for.
        _ if verdict.status == VerificationStatus::Running => return Ok(()),
        _ if tells_of_turns && matches!(health.state, Standing::Replied | Standing::Done) => {
            ("finished", turn, "It has finished")
        }
        _ => return Ok(()),
    };
    let store = &context.store;
    let key = case.row.key;
    let news_ms = NEWS_MS + verdict.duration_ms.unwrap_or(0);
    if !(grace_ms..news_ms).contains(&case.now.millis_since(wait.since))
        || store.was_alerted(key, event, seq)?
    {
        return Ok(());
    }
    if store.write(Write::Prompt, || store.note_alert(key, event, seq))? {
        let preview = || {
            if event == "finished" {
                health.evidence.last_output.as_deref().map(markdown::plain)
            } else {
                None
            }
        };
        let words = last_words(context, health)?.or_else(preview);
        let mut message =
            words.map_or(format!("{opening}."), |words| format!("{opening}: {words}"));
        let is_judged = verdict.command.is_some() || !case.state().is_interactive();
        if event == "finished" && is_judged {
            let reason = crate::model::text::one_line(&verdict.reason, 220);
            message = format!("{}: {reason} {message}", verdict.status);
        }
        courier::alert(context, &Alert::new(event, &message), &case.family, None);
    }
    Ok(())
}
