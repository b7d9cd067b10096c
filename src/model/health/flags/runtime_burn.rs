//! It has worked for 80% of its limit.

use super::Severity::Warning;
use super::{Detector, Finding, Flag, FlagCode, burning, found};
use crate::model::health::rule::Rule;
use crate::model::health::subject::Subject;
use crate::model::policy::Setting;
use crate::model::text::figures::duration;

pub const FLAG: Flag = Flag {
    code: FlagCode("runtime_burn"),
    label: "Runtime burn",
    check: Detector::Now(check),
    limits: &[Rule::Runtime, Rule::Steps],
};

fn check(subject: &Subject) -> Option<Finding> {
    let end =
        burning(subject, subject.runtime_ms as f64 / 60_000.0, Setting::MaxRuntimeMinutes, None)?;
    found(
        Warning,
        format!("Worked for {}{end}", duration(subject.runtime_ms)),
        [subject.state.signs.last_event_seq],
    )
}
