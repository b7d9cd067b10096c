//! `warn_events_without_evidence` events passed with no successful call, artifact or checkpoint.

use super::Severity::Warning;
use super::{Detector, Finding, Flag, FlagCode, found};
use crate::model::health::rule::Rule;
use crate::model::health::subject::Subject;
use crate::model::policy::Setting;
use crate::model::text::figures::counted;

pub const FLAG: Flag = Flag {
    code: FlagCode("no_evidence_progress"),
    label: "No evidence progress",
    check: Detector::Now(check),
    limits: &[Rule::NoEvidence, Rule::Fruitless],
};

fn check(subject: &Subject) -> Option<Finding> {
    if !subject.status.is_active() {
        return None;
    }
    let events = subject.events_without_evidence();
    subject.policy.reached(Setting::WarnEventsWithoutEvidence, events as f64)?;
    let detail = format!(
        "{} passed with no successful call, artifact or checkpoint.",
        counted(events, "event")
    );
    found(Warning, detail, [subject.state.signs.last_event_seq])
}
