//! A call took `warn_tool_latency_ms`.

use super::Severity::Warning;
use super::{Detector, Finding, Flag, FlagCode, found};
use crate::model::health::rule::Rule;
use crate::model::health::subject::Subject;
use crate::model::health::symptoms::Symptoms;
use crate::model::policy::Setting;
use crate::model::text::figures::duration;

pub const FLAG: Flag = Flag {
    code: FlagCode("slow_tool_latency"),
    label: "Slow tool latency",
    check: Detector::Over(check),
    limits: &[Rule::ToolLatency],
};

fn check(subject: &Subject, symptoms: &Symptoms) -> Option<Finding> {
    let slowest = symptoms.slowest.as_ref()?;
    subject.policy.reached(Setting::WarnToolLatencyMs, slowest.millis as f64)?;
    if subject.state.slow_calls.is_usual(slowest) && !subject.judges_whole_history() {
        return None;
    }
    found(Warning, format!("`{}` took {}.", slowest.tool, duration(slowest.millis)), [slowest.seq])
}
