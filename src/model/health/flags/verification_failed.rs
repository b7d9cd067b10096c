//! The project's check, run by `sb`, fails on the files as they are.

use super::Severity::{Critical, Warning};
use super::{Detector, Finding, Flag, FlagCode, found};
use crate::model::health::subject::Subject;
use crate::model::verify::outcome::VerificationStatus;

pub const FLAG: Flag = Flag {
    code: FlagCode("verification_failed"),
    label: "Check failed",
    check: Detector::Now(check),
    limits: &[],
};

fn check(subject: &Subject) -> Option<Finding> {
    let seq = subject.state.verdict.latest.as_ref().map(|_| subject.state.verdict.seq)?;
    let verdict = subject.family.verification(subject.policy);
    if verdict.status != VerificationStatus::Failing {
        return None;
    }
    // An agent that is mending it is not stuck.
    found(if subject.status.is_working() { Warning } else { Critical }, verdict.reason, [seq])
}
