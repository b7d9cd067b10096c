//! When a check runs by itself, and when its result goes back to the agent.

use std::time::{Duration, Instant};

use super::run::{Job, record, verify};
use crate::app::context::Context;
use crate::app::review::verdicts;
use crate::error::Result;
use crate::model::event::payload::VerificationReport;
use crate::model::health::{Family, State};
use crate::model::policy::Policy;
use crate::model::verify::outcome::{Verification, VerificationStatus, message_for_agent};
use crate::store::{LockName, SessionRow, Write};

const LOOK_FOR_NEXT_TURN: Duration = Duration::from_millis(20);
/// A process in the background has taken its lock by then.
const TIME_TO_START_MS: u64 = 10_000;

/// Whether the turn that has just ended leaves changes with no verdict.
pub fn wants_check(
    context: &Context,
    root: &SessionRow,
    family: &Family,
    policy: &Policy,
) -> Result<bool> {
    if policy.check.command.is_none() || !context.may_enforce() || !family.state.is_ours() {
        return Ok(false);
    }
    let verdict = &family.state.verdict;
    let latest = family.verification(policy);
    if verdict.latest.is_some() && latest.command != policy.check.command {
        return Ok(true);
    }
    let rows = context.store.snapshots_of(root.key, 0)?;
    let mut changes =
        rows.iter().filter(|row| row.after_seq > verdict.seq).filter_map(|row| row.change.as_ref());
    let has_snapshots = rows.iter().any(|row| !row.snapshot.id.is_empty());
    let has_changed = if has_snapshots {
        changes.any(verdicts::may_affect_check)
    } else {
        family.members().iter().any(|member| member.work.changed_seq > verdict.seq)
    };
    Ok(has_changed
        || matches!(latest.status, VerificationStatus::Stale | VerificationStatus::Running))
}

/// Starts `command`, which is to call [`run_in_background`]. The session shows as being checked at once.
pub fn start_in_background(
    context: &Context,
    root: &SessionRow,
    policy: &Policy,
    command: &[String],
) -> Result<()> {
    record(
        context,
        root,
        Verification::running(policy.check.command.as_deref().unwrap_or_default()),
    )?;
    crate::os::process::start_detached(command, &[])
}

/// Verifies, unless the session's next turn begins first.
pub fn run_in_background(context: &Context, root: &SessionRow) -> Result<Verification> {
    let store = &context.store;
    // A check that is giving way must have had its last word first.
    let _after_others = store.own(LockName::BackgroundCheck(root.key))?;
    let mut changes = crate::store::ChangeWatch::default();
    let mut looked_at = None::<Instant>;
    let mut has_moved_on = move || -> Result<bool> {
        if looked_at.is_some_and(|at| at.elapsed() < LOOK_FOR_NEXT_TURN) {
            return Ok(false);
        }
        looked_at = Some(Instant::now());
        if !changes.has_changed(store)? {
            return Ok(false);
        }
        let is_in_turn = store.latest_snapshot(root.key)?.map(|row| !row.activity.tops.is_empty());
        Ok(is_in_turn == Some(true) || store.family(root)?.conversation().life.is_working())
    };
    let mut interruption = || {
        let why = "The check gave way to the next turn, and runs again after that.";
        has_moved_on().unwrap_or(true).then_some((VerificationStatus::Stale, why))
    };
    verify(
        context,
        root,
        Job { runs_again: false, patience: None, interruption: &mut interruption },
    )
}

/// The message that gives failing or weakened work back to its agent, if that may still be done.
/// It is recorded as sent. With `is_first`, no earlier one of this turn or run counts.
pub fn send_back(context: &Context, root: &SessionRow, is_first: bool) -> Result<Option<String>> {
    let store = &context.store;
    let family = store.family(root)?;
    let policy = context.policy(&family)?;
    let verdict = family.verification(&policy);
    let Some(mut latest) = family.state.verdict.latest.clone() else { return Ok(None) };
    let times = if is_first { 0 } else { latest.times_sent_back };
    let falls_short =
        matches!(verdict.status, VerificationStatus::Failing | VerificationStatus::Weakened);
    let is_sent = falls_short && times < policy.verify_retries(family.state.is_interactive());
    if latest.times_sent_back != times + u32::from(is_sent) {
        latest.times_sent_back = times + u32::from(is_sent);
        let report = VerificationReport {
            times_sent_back: Some(latest.times_sent_back.into()),
            ..Default::default()
        };
        store.write(Write::Prompt, || verdicts::append(context, &root.id, report))?;
    }
    Ok(is_sent.then(|| message_for_agent(&verdict, &family.test_changes().0)))
}

/// A check whose process was killed must not be shown as running for ever.
pub fn settle_running(context: &Context, root: &SessionRow, state: &State) -> Result<()> {
    let verdict = &state.verdict;
    let Some(latest) =
        verdict.latest.as_ref().filter(|it| it.status == VerificationStatus::Running)
    else {
        return Ok(());
    };
    let store = &context.store;
    let is_old = store
        .event(verdict.seq)?
        .is_some_and(|it| context.now().millis_since(it.ts) > TIME_TO_START_MS);
    let Some(_nobody_runs_it) = store.try_own(LockName::Verifying(root.key))? else {
        return Ok(());
    };
    if !is_old || !context.may_enforce() || store.state(root)?.verdict.seq != verdict.seq {
        return Ok(());
    }
    let why = "The check was cut short; `sb sessions verify` runs it again.";
    record(
        context,
        root,
        Verification::without_result(
            VerificationStatus::Unverified,
            latest.command.as_deref(),
            why,
        ),
    )
}
