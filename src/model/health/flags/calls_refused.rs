//! A run that nobody attends has ended with its work undone, because its calls were refused.

use super::Severity::Warning;
use super::{Detector, Finding, Flag, FlagCode, found};
use crate::model::health::subject::Subject;

pub const FLAG: Flag = Flag {
    code: FlagCode("calls_refused"),
    label: "Calls refused",
    check: Detector::Now(check),
    limits: &[],
};

fn check(subject: &Subject) -> Option<Finding> {
    let is_attended = subject.family.conversation().is_interactive();
    if is_attended || subject.is_subagent || !subject.status.has_ended() || !subject.state.is_ours()
    {
        return None;
    }
    let refusals = subject.family.refusals()?;
    found(Warning, refusals.sentence(), [refusals.last_seq])
}
