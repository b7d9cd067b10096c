//! The context is 75% full, and 15 events passed with no progress.

use super::Severity::Warning;
use super::{Detector, Finding, Flag, FlagCode, found};
use crate::model::health::subject::Subject;

const GROWN_CONTEXT_PCT: f64 = 75.0;
const EVENTS_WHILE_CONTEXT_GROWS: u64 = 15;

pub const FLAG: Flag = Flag {
    code: FlagCode("context_growth_without_evidence"),
    label: "Context growth without evidence",
    check: Detector::Now(check),
    limits: &[],
};

fn check(subject: &Subject) -> Option<Finding> {
    let context = subject.symptoms.context;
    let percent = context
        .percent
        .filter(|percent| *percent >= GROWN_CONTEXT_PCT && subject.status.is_active())?;
    let events = Some(subject.events_without_evidence())
        .filter(|events| *events >= EVENTS_WHILE_CONTEXT_GROWS)?;
    found(
        Warning,
        format!("The context is {percent:.0}% full, and {events} events passed with no progress."),
        [context.seq],
    )
}
