//! The session failed.

use super::Severity::Critical;
use super::{Detector, Finding, Flag, FlagCode, found, when};
use crate::model::event::Status;
use crate::model::health::subject::Subject;

pub const FLAG: Flag =
    Flag { code: FlagCode("failed"), label: "Failed", check: Detector::Now(check), limits: &[] };

fn check(subject: &Subject) -> Option<Finding> {
    let seq = when(subject, Status::Failed)?;
    let last_error = subject.state.trail.error.as_ref().map(|error| error.text.as_str());
    found(
        Critical,
        subject.end_reason.or(last_error).unwrap_or("The session failed and gave no reason."),
        [seq],
    )
}
