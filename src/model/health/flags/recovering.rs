//! It is trying again.

use super::Severity::Warning;
use super::{Detector, Finding, Flag, FlagCode, found, when};
use crate::model::event::Status;
use crate::model::health::subject::Subject;

pub const FLAG: Flag = Flag {
    code: FlagCode("recovering"),
    label: "Recovering",
    check: Detector::Now(check),
    limits: &[],
};

fn check(subject: &Subject) -> Option<Finding> {
    let seq = when(subject, Status::Recovering)?;
    found(Warning, "It is retrying after an interruption or a failure.", [seq])
}
