//! Its deadline has passed.

use super::Severity::Warning;
use super::{Detector, Finding, Flag, FlagCode, found};
use crate::model::health::subject::Subject;
use crate::model::text::figures::duration;

pub const FLAG: Flag =
    Flag { code: FlagCode("expired"), label: "Expired", check: Detector::Now(check), limits: &[] };

fn check(subject: &Subject) -> Option<Finding> {
    let about = &subject.state.about;
    let at =
        subject.state.deadline().filter(|at| subject.status.is_active() && *at <= subject.now)?;
    found(
        Warning,
        format!("It expired {} ago.", duration(subject.now.millis_since(at))),
        [about.seq],
    )
}
