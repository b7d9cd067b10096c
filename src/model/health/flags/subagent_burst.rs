//! It has started 80% of `max_subagents`, and at least ten.

use super::Severity::Warning;
use super::{Detector, Finding, Flag, FlagCode, burning, found};
use crate::model::health::rule::Rule;
use crate::model::health::subject::Subject;
use crate::model::policy::Setting;
use crate::model::text::figures::counted;

const FEWEST_IN_A_BURST: u64 = 10;

pub const FLAG: Flag = Flag {
    code: FlagCode("subagent_burst"),
    label: "Many subagents",
    check: Detector::Now(check),
    limits: &[Rule::Subagents],
};

fn check(subject: &Subject) -> Option<Finding> {
    let count = subject.family.subagents();
    let end = burning(subject, count as f64, Setting::MaxSubagents, None)?;
    if count < FEWEST_IN_A_BURST {
        return None;
    }
    found(
        Warning,
        format!("Started {}{end}", counted(count, "subagent")),
        [subject.state.signs.last_event_seq],
    )
}
