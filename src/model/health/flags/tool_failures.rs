//! `warn_failed_tool_calls` calls failed.

use super::{Detector, Finding, Flag, FlagCode, Severity, found};
use crate::model::health::rule::Rule;
use crate::model::health::subject::Subject;
use crate::model::health::symptoms::Symptoms;
use crate::model::policy::Setting;
use crate::model::text::figures::counted;

pub const FLAG: Flag = Flag {
    code: FlagCode("tool_failures"),
    label: "Tool failures",
    check: Detector::Over(check),
    limits: &[Rule::FailedTools, Rule::FailedEdits, Rule::Unparsable],
};

fn check(subject: &Subject, symptoms: &Symptoms) -> Option<Finding> {
    let failures = &symptoms.failures;
    let threshold = subject.policy.reached(Setting::WarnFailedToolCalls, failures.count as f64)?;
    // Edits between failing checks are how work gets done, until there are many.
    let is_mending = (symptoms.most_failures_unmended as f64) < threshold
        && (failures.count as f64) < 2.0 * threshold;
    if is_mending && !subject.judges_whole_history() {
        return None;
    }
    let detail = format!("{} failed, last `{}`.", counted(failures.count, "call"), failures.about);
    found(
        Severity::critical_if(failures.count as f64 >= threshold + 2.0),
        detail,
        failures.evidence.clone(),
    )
}
