//! A limit or a rule cannot act here: a model has no price, no usage is reported, no hook is called, or the policy cannot be read.

use super::Severity::Warning;
use super::{Detector, Finding, Flag, FlagCode, found};
use crate::model::health::blindness;
use crate::model::health::subject::Subject;
use crate::model::text::figures::counted;

pub const FLAG: Flag = Flag {
    code: FlagCode("limit_blind"),
    label: "Limit cannot act",
    check: Detector::Now(check),
    limits: &[],
};

fn check(subject: &Subject) -> Option<Finding> {
    let state = subject.state;
    if let Some(fault) = subject.policy.fault.as_ref()
        && subject.status.is_active()
        && !subject.is_subagent
    {
        return found(Warning, format!("Its policy cannot be read: {fault}."), [state.about.seq]);
    }
    if let Some(unmeasured) = blindness::unmeasured(subject) {
        return found(Warning, unmeasured.sentence, [state.about.seq]);
    }
    let (steps, first) = blindness::unhooked(subject)?;
    let agent = subject.family.conversation().about.agent.as_deref().unwrap_or("AGENT");
    let steps = counted(steps, "step");
    let detail = format!(
        "No hook saw its last {steps}, so nothing can hold it; `sb hooks status {agent}` says why."
    );
    found(Warning, detail, [first])
}
