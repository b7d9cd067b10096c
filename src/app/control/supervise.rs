//! What only the passing of time brings about: limits on runtime, expiry, and silence.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use super::case::{SessionView, act};
use super::{Alert, apply_policy, settle};
use crate::app::context::Context;
use crate::error::{Error, Result};
use crate::model::event::payload::SessionInfo;
use crate::model::event::{Control, Kind, Status};
use crate::store::{SessionKey, Write};

/// Flags that call for a person, though they breach no limit.
const ALARMING: &[&str] = &["failed", "abandoned", "stalled", "stale_heartbeat", "awaiting_approval", "limit_blind"];
/// A session that cannot be held is looked at for this long after its last event.
const WATCHED_MS: u64 = 65 * 60_000;
/// A session that has not changed is left for this long, unless the time alone can stop it.
const REST: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Supervisor {
    /// The `family_seq` and policy revision at which each resting session was looked at, and when.
    resting: HashMap<SessionKey, ((i64, i64), Instant)>,
}

impl Supervisor {
    /// Looks at the live sessions once. Returns what went wrong with any, which stops no other.
    pub fn round(&mut self, context: &Context) -> Result<Vec<Error>> {
        if !context.may_enforce() {
            return Ok(Vec::new());
        }
        let (mut faults, revision) = (Vec::from_iter(settle(context).err()), context.store.policy_revision()?);
        self.resting.retain(|_, (_, since)| since.elapsed() < REST);
        for row in context.store.live_sessions(Some(context.now().minus_millis(WATCHED_MS)))? {
            let version = (row.family_seq, revision);
            if self.resting.get(&row.key).is_some_and(|(seen, _)| *seen == version) {
                continue;
            }
            match SessionView::read(context, row.key).and_then(|case| look_at(context, &case).map(|()| may_rest(&case)))
            {
                Ok(may_rest) => self.resting.extend(may_rest.then(|| (row.key, (version, Instant::now())))),
                Err(fault) => faults.push(Error::Invalid(format!("session {}: {fault}", row.id))),
            }
        }
        Ok(faults)
    }
}

/// A hook checks the time for itself, and a session that is only observed gets no more than alerts.
fn may_rest(case: &SessionView) -> bool {
    let state = case.state();
    matches!(state.hold_state.control, Control::Observed | Control::Gated) && state.about.expires_at.is_none()
}

fn look_at(context: &Context, case: &SessionView) -> Result<()> {
    let (row, state, health) = (&case.row, case.state(), case.snapshot());
    if !state.life.is_live {
        return Ok(());
    }
    // A runner and another supervisor each expire their own.
    let is_ours = state.about.attachment.is_none() && state.hold_state.control != Control::Supervised;
    if is_ours && !context.is_switched_off() && health.risk_flags.iter().any(|flag| flag.code == "expired") {
        let (status, reason) = (Some(Status::Failed.to_string()), Some("It expired.".to_owned()));
        let failed = Kind::SessionState(Box::new(SessionInfo { status, reason, ..SessionInfo::default() }));
        act(context, row.key, |_, ledger| ledger.observe(failed))?;
    }
    if !case.breaches.is_empty() && health.status.is_working() {
        apply_policy(context, row.key)?;
    }
    // A request of ours was announced when it was made.
    let alarming = health.risk_flags.iter().filter(|flag| ALARMING.contains(&flag.code) && case.pending.is_none());
    for flag in alarming {
        let (store, seq) = (&context.store, flag.evidence.first().copied().unwrap_or_default());
        let is_relayed =
            flag.code == "awaiting_approval" && store.is_locked(crate::store::LockName::Waiting(row.key))?;
        if !is_relayed
            && !store.was_alerted(row.key, flag.code, seq)?
            && store.write(Write::Prompt, || store.note_alert(row.key, flag.code, seq))?
        {
            Alert::new(flag.code, &flag.detail).send(context, state, None);
        }
    }
    Ok(())
}
