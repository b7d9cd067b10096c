//! The project's check around a run: before it, after it, and sending work back to an agent whose hooks cannot.

use super::watch::{End, Watch, say};
use crate::app::context::Setup;
use crate::app::control::run::RunCheck;
use crate::error::Result;
use crate::model::event::Status;
use crate::model::verify::outcome::VerificationStatus;

/// Runs `work` while the runner goes on with its heartbeat, its signals and its deadline.
fn beside<T>(
    watch: &mut Watch,
    work: impl FnOnce(&mut dyn FnMut() -> Option<(VerificationStatus, &'static str)>) -> Result<T>,
) -> Result<T> {
    work(&mut || {
        let why = "The run was ended before its check had finished.";
        watch.is_told_to_end().then_some((VerificationStatus::Unverified, why))
    })
}

/// None if no check is expected of the run.
pub fn begin(setup: &Setup, id: &str, folder: &str, watch: &mut Watch) -> Result<Option<RunCheck>> {
    let Some(check) = RunCheck::of(setup, id, folder)? else { return Ok(None) };
    let taken = beside(watch, |interruption| check.take_baseline(interruption));
    watch.tolerate(taken);
    Ok(Some(check))
}

/// Checks the work. Returns the agent's command that takes it back, if it is to have another try.
pub fn check(check: &RunCheck, end: &End, watch: &mut Watch) -> Option<Vec<String>> {
    if end.never_started
        || end.is_by_policy
        || end.status == Status::Cancelled
        || watch.run.has_expired()
    {
        return None;
    }
    let outcome = beside(watch, |interruption| check.verify(interruption));
    let is_sent_back =
        outcome.is_ok() && end.status == Status::Completed && !watch.is_told_to_end();
    watch.tolerate(outcome);
    let words = if is_sent_back { check.command_for_retry() } else { Ok(None) };
    words.unwrap_or_else(|fault| {
        watch.tolerate(Err(fault));
        None
    })
}

/// Says the verdict, and returns whether it is `verified`.
pub fn announce(check: &RunCheck) -> bool {
    match check.verdict() {
        Ok(verdict) => {
            say(&format!("{}: {}", verdict.status, verdict.reason));
            verdict.status == VerificationStatus::Verified
        }
        Err(fault) => {
            say(&format!("unverified: {fault}"));
            false
        }
    }
}
