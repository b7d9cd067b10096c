//! Four calls each took longer than the last, up to `warn_rising_latency_ms`.

use super::Severity::Warning;
use super::{Detector, Finding, Flag, FlagCode, found};
use crate::model::health::subject::Subject;
use crate::model::health::symptoms::Latency;
use crate::model::health::symptoms::Symptoms;
use crate::model::policy::Setting;
use crate::model::text::figures::duration;

pub const FLAG: Flag = Flag {
    code: FlagCode("escalating_tool_latency"),
    label: "Escalating tool latency",
    check: Detector::Over(check),
    limits: &[],
};

fn check(subject: &Subject, symptoms: &Symptoms) -> Option<Finding> {
    subject
        .policy
        .reached(Setting::WarnRisingLatencyMs, symptoms.rising_latency()?.millis as f64)?;
    // Any four calls rise by chance one time in 24. It is a trend only among calls of one tool that all take time.
    let tool = |latency: &Latency| latency.tool.split(' ').next().map(str::to_owned);
    let first = symptoms.latencies.first()?;
    let is_trend =
        first.millis >= 1000 && symptoms.latencies.iter().all(|it| tool(it) == tool(first));
    if !is_trend && !subject.judges_whole_history() {
        return None;
    }
    let (evidence, times): (Vec<_>, Vec<_>) =
        symptoms.latencies.iter().map(|it| (it.seq, duration(it.millis))).unzip();
    found(
        Warning,
        format!("Each of four calls took longer than the last: {}.", times.join(", ")),
        evidence,
    )
}
