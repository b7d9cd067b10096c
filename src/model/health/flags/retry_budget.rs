//! Its attempts are used up.

use super::Severity::Critical;
use super::{Detector, Finding, Flag, FlagCode, found, is_unfinished};
use crate::model::event::Status;
use crate::model::health::subject::Subject;

pub const FLAG: Flag = Flag {
    code: FlagCode("retry_budget"),
    label: "Retry budget exhausted",
    check: Detector::Now(check),
    limits: &[],
};

/// A first attempt that is still going has used no retry.
fn check(subject: &Subject) -> Option<Finding> {
    let about = &subject.state.about;
    let has_failed_once =
        about.attempt_count > 1 || matches!(subject.status, Status::Failed | Status::Recovering);
    if !(is_unfinished(subject)
        && has_failed_once
        && (1..=about.attempt_count).contains(&about.max_retries))
    {
        return None;
    }
    found(
        Critical,
        format!("It is on attempt {} with max_retries {}.", about.attempt_count, about.max_retries),
        [about.seq],
    )
}
