//! A call had no answer when its turn ended.

use super::Severity::Warning;
use super::{Detector, Finding, Flag, FlagCode, found};
use crate::model::event::Status;
use crate::model::health::subject::Subject;
use crate::model::health::symptoms::Symptoms;
use crate::model::text::figures::counted;

pub const FLAG: Flag = Flag {
    code: FlagCode("lost_tool_calls"),
    label: "Lost tool calls",
    check: Detector::Over(check),
    limits: &[],
};

fn check(subject: &Subject, symptoms: &Symptoms) -> Option<Finding> {
    let mut lost = symptoms.lost_calls.clone();
    if subject.status == Status::Abandoned && std::ptr::eq(symptoms, subject.symptoms) {
        for call in subject.state.calls.open() {
            lost.add(call.seq, &call.label());
        }
    }
    if lost.count == 0 {
        return None;
    }
    let detail = format!(
        "{} got no answer before the turn ended, last `{}`.",
        counted(lost.count, "call"),
        lost.about
    );
    found(Warning, detail, lost.evidence)
}
