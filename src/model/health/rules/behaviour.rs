//! Flags about what an agent keeps doing. They clear after a stretch of progress or a new prompt.

use super::Severity::Warning;
use super::{Finding, Severity, found};
use crate::model::event::Status;
use crate::model::health::subject::Subject;
use crate::model::health::symptoms::Symptoms;
use crate::model::policy::Setting;
use crate::model::text::figures::{counted, duration};

pub fn describe_loop<'a>(subject: &Subject<'a>, symptoms: &'a Symptoms) -> Option<Finding> {
    let reported = &symptoms.reported_loops;
    // Where SecondBrain's rules apply, the agent's own report decides the severity.
    let defers_to_report = reported.count > 0 && subject.judges_whole_history();
    if let Some((repetition, _)) = subject.detected_loop(symptoms).filter(|_| !defers_to_report) {
        let (call, times) = (&repetition.call, repetition.times);
        let detail = match repetition.period {
            0 => format!("`{call}` gave the same result {times} times among the last 20 calls."),
            1 => format!("`{call}` gave the same result {times} times in a row."),
            period => {
                format!("The same {period} calls, `{call}` among them, gave the same results {times} times over.")
            }
        };
        return found(Severity::Critical, detail, repetition.evidence.clone());
    }
    if reported.count == 0 {
        return None;
    }
    let reason =
        if reported.about.is_empty() { String::new() } else { format!(": {}", reported.about.trim_end_matches('.')) };
    let detail = format!("The agent reported a loop {}{reason}.", counted(reported.count, "time"));
    found(Severity::critical_if(symptoms.is_loop_blocked), detail, reported.evidence.clone())
}

pub fn repeated_plan(subject: &Subject, symptoms: &Symptoms) -> Option<Finding> {
    let plan = symptoms.plans.largest()?;
    subject.policy.reached(Setting::WarnRepeatedPlans, plan.count as f64)?;
    found(Warning, format!("The plan \"{}\" was announced {} times.", plan.about, plan.count), plan.evidence.clone())
}

pub fn provider_degraded(_: &Subject, symptoms: &Symptoms) -> Option<Finding> {
    let troubles = symptoms.provider.iter().filter_map(|(seq, trouble)| Some((*seq, trouble.as_deref()?)));
    let (evidence, words): (Vec<_>, Vec<_>) = troubles.unzip();
    let latest = words.last()?.trim_end_matches('.');
    found(Warning, format!("{} from the provider, last: {latest}.", counted(words.len() as u64, "error")), evidence)
}

pub fn tool_failures(subject: &Subject, symptoms: &Symptoms) -> Option<Finding> {
    let failures = &symptoms.failures;
    let threshold = subject.policy.reached(Setting::WarnFailedToolCalls, failures.count as f64)?;
    let detail = format!("{} failed, last `{}`.", counted(failures.count, "call"), failures.about);
    found(Severity::critical_if(failures.count as f64 >= threshold + 2.0), detail, failures.evidence.clone())
}

pub fn repeated_failed_tool(subject: &Subject, symptoms: &Symptoms) -> Option<Finding> {
    let tool = symptoms.failures_by_tool.largest()?;
    let threshold = subject.policy.reached(Setting::WarnRepeatedFailures, tool.count as f64)?;
    let detail = format!("{} failed {}.", tool.about, counted(tool.count, "time"));
    found(Severity::critical_if(tool.count as f64 > threshold), detail, tool.evidence.clone())
}

pub fn lost_tool_calls(subject: &Subject, symptoms: &Symptoms) -> Option<Finding> {
    let mut lost = symptoms.lost_calls.clone();
    if subject.status == Status::Abandoned && std::ptr::eq(symptoms, subject.symptoms) {
        subject.state.calls.open().for_each(|call| lost.add(call.seq, &call.label()));
    }
    if lost.count == 0 {
        return None;
    }
    let detail = format!("{} got no answer before the turn ended, last `{}`.", counted(lost.count, "call"), lost.about);
    found(Warning, detail, lost.evidence)
}

pub fn slow_tool_latency(subject: &Subject, symptoms: &Symptoms) -> Option<Finding> {
    let slowest = symptoms.slowest.as_ref()?;
    subject.policy.reached(Setting::WarnToolLatencyMs, slowest.millis as f64)?;
    found(Warning, format!("`{}` took {}.", slowest.tool, duration(slowest.millis)), [slowest.seq])
}

pub fn escalating_tool_latency(subject: &Subject, symptoms: &Symptoms) -> Option<Finding> {
    subject.policy.reached(Setting::WarnRisingLatencyMs, symptoms.rising_latency()?.millis as f64)?;
    let (evidence, times): (Vec<_>, Vec<_>) = symptoms.latencies.iter().map(|it| (it.seq, duration(it.millis))).unzip();
    found(Warning, format!("Each of four calls took longer than the last: {}.", times.join(", ")), evidence)
}
