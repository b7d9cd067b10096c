//! It is set to use memory, and has used none in 8 events.

use super::Severity::Info;
use super::{Detector, Finding, Flag, FlagCode, found};
use crate::model::health::subject::Subject;

const EVENTS_BEFORE_MEMORY_IS_DUE: u64 = 8;

pub const FLAG: Flag = Flag {
    code: FlagCode("missing_memory_context"),
    label: "Missing memory context",
    check: Detector::Now(check),
    limits: &[],
};

fn check(subject: &Subject) -> Option<Finding> {
    let state = subject.state;
    let is_due = state.about.top_k > 0
        && !state.about.no_context
        && state.signs.events >= EVENTS_BEFORE_MEMORY_IS_DUE;
    if !(is_due && subject.status.is_active() && state.trail.memory.recent.is_empty()) {
        return None;
    }
    found(
        Info,
        format!("It is set to use memory, and has used none in {} events.", state.signs.events),
        [state.about.seq],
    )
}
