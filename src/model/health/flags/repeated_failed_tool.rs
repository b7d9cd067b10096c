//! One tool failed `warn_repeated_failures` times.

use super::{Detector, Finding, Flag, FlagCode, Severity, found};
use crate::model::health::subject::Subject;
use crate::model::health::symptoms::Symptoms;
use crate::model::policy::Setting;
use crate::model::text::figures::counted;

pub const FLAG: Flag = Flag {
    code: FlagCode("repeated_failed_tool"),
    label: "Repeated failed tool",
    check: Detector::Over(check),
    limits: &[],
};

fn check(subject: &Subject, symptoms: &Symptoms) -> Option<Finding> {
    let tool = symptoms.failures_by_tool.largest()?;
    let threshold = subject.policy.reached(Setting::WarnRepeatedFailures, tool.count as f64)?;
    let is_mending = (symptoms.most_failures_unmended as f64) < threshold
        && (tool.count as f64) < 2.0 * threshold;
    if is_mending && !subject.judges_whole_history() {
        return None;
    }
    let detail = format!("{} failed {}.", tool.about, counted(tool.count, "time"));
    found(Severity::critical_if(tool.count as f64 > threshold), detail, tool.evidence.clone())
}
