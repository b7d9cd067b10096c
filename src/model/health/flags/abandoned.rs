//! Its turn never finished.

use super::Severity::Warning;
use super::{Detector, Finding, Flag, FlagCode, found, when};
use crate::model::event::Status;
use crate::model::health::subject::Subject;

pub const FLAG: Flag = Flag {
    code: FlagCode("abandoned"),
    label: "Abandoned",
    check: Detector::Now(check),
    limits: &[],
};

fn check(subject: &Subject) -> Option<Finding> {
    when(subject, Status::Abandoned)?;
    let why = subject.end_reason.unwrap_or("it vanished in the middle of a turn");
    found(Warning, format!("The turn never finished: {why}."), [subject.state.signs.last_event_seq])
}
