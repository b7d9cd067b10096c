//! Its changes make the project's tests prove less. Honest work does that too, so this only states the fact.

use super::Severity::Warning;
use super::{Detector, Finding, Flag, FlagCode, found};
use crate::model::health::subject::Subject;
use crate::model::verify::outcome::describe_weakening;

pub const FLAG: Flag = Flag {
    code: FlagCode("tests_weakened"),
    label: "Tests weakened",
    check: Detector::Now(check),
    limits: &[],
};

fn check(subject: &Subject) -> Option<Finding> {
    if subject.is_subagent {
        return None;
    }
    let (changes, seq) = subject.family.test_changes();
    found(Warning, format!("{}.", describe_weakening(&changes)?), [seq])
}
