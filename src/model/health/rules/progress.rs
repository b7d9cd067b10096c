//! Flags about effort with nothing to show for it.

use super::Severity::{Critical, Info, Warning};
use super::{Finding, found};
use crate::model::event::Status;
use crate::model::health::subject::Subject;
use crate::model::policy::Setting;
use crate::model::text::figures::counted;

const GROWN_CONTEXT_PCT: f64 = 75.0;
const EVENTS_WHILE_CONTEXT_GROWS: u64 = 15;
const EVENTS_BEFORE_MEMORY_IS_DUE: u64 = 8;

fn is_unfinished(subject: &Subject) -> bool {
    !matches!(subject.status, Status::Completed | Status::Cancelled)
}

pub fn no_evidence_progress(subject: &Subject) -> Option<Finding> {
    let events = Some(subject.events_without_evidence()).filter(|_| subject.status.is_active())?;
    subject.policy.reached(Setting::WarnEventsWithoutEvidence, events as f64)?;
    let detail = format!("{} passed with no successful call, artifact or checkpoint.", counted(events, "event"));
    found(Warning, detail, [subject.state.signs.last_event_seq])
}

pub fn no_progress_retry(subject: &Subject) -> Option<Finding> {
    let about = &subject.state.about;
    if !is_unfinished(subject) || about.attempt_count <= 1 || subject.has_evidence() {
        return None;
    }
    let detail = format!(
        "This is attempt {}, and none has made a successful call, artifact or checkpoint.",
        about.attempt_count
    );
    found(Warning, detail, [about.seq])
}

pub fn context_growth(subject: &Subject) -> Option<Finding> {
    let context = subject.symptoms.context;
    let percent = context.percent.filter(|percent| *percent >= GROWN_CONTEXT_PCT && subject.status.is_active())?;
    let events = Some(subject.events_without_evidence()).filter(|events| *events >= EVENTS_WHILE_CONTEXT_GROWS)?;
    found(
        Warning,
        format!("The context is {percent:.0}% full, and {events} events passed with no progress."),
        [context.seq],
    )
}

pub fn missing_memory_context(subject: &Subject) -> Option<Finding> {
    let state = subject.state;
    let is_due = state.about.top_k > 0 && !state.about.no_context && state.signs.events >= EVENTS_BEFORE_MEMORY_IS_DUE;
    if !(is_due && subject.status.is_active() && state.trail.memory.recent.is_empty()) {
        return None;
    }
    found(
        Info,
        format!("It is set to use memory, and has used none in {} events.", state.signs.events),
        [state.about.seq],
    )
}

/// A first attempt that is still going has used no retry.
pub fn retry_budget(subject: &Subject) -> Option<Finding> {
    let about = &subject.state.about;
    let has_failed_once = about.attempt_count > 1 || matches!(subject.status, Status::Failed | Status::Recovering);
    if !(is_unfinished(subject) && has_failed_once && (1..=about.attempt_count).contains(&about.max_retries)) {
        return None;
    }
    found(
        Critical,
        format!("It is on attempt {} with max_retries {}.", about.attempt_count, about.max_retries),
        [about.seq],
    )
}
