//! Its deadline is within 15 minutes.

use super::Severity::Info;
use super::{Detector, Finding, Flag, FlagCode, found};
use crate::model::health::subject::Subject;
use crate::model::text::figures::duration;

const NEAR_EXPIRY_MS: u64 = 15 * 60_000;

pub const FLAG: Flag = Flag {
    code: FlagCode("near_expiry"),
    label: "Near expiry",
    check: Detector::Now(check),
    limits: &[],
};

fn check(subject: &Subject) -> Option<Finding> {
    let about = &subject.state.about;
    let at =
        subject.state.deadline().filter(|at| subject.status.is_active() && *at > subject.now)?;
    let left = Some(at.millis_since(subject.now)).filter(|left| *left < NEAR_EXPIRY_MS)?;
    found(Info, format!("It expires in {}.", duration(left)), [about.seq])
}
