//! It goes round in circles, or says that it does.

use super::{Detector, Finding, Flag, FlagCode, Severity, found};
use crate::model::health::loops::Repeated;
use crate::model::health::rule::Rule;
use crate::model::health::subject::Subject;
use crate::model::health::symptoms::Symptoms;
use crate::model::text::figures::counted;

pub const FLAG: Flag = Flag {
    code: FlagCode("loop_warning"),
    label: "Loop risk",
    check: Detector::Over(check),
    limits: &[Rule::Loop, Rule::UndoneEdits, Rule::Pages],
};

pub fn check<'a>(subject: &Subject<'a>, symptoms: &'a Symptoms) -> Option<Finding> {
    let reported = &symptoms.reported_loops;
    // Where SecondBrain's rules apply, the agent's own report decides the severity.
    let defers_to_report = reported.count > 0 && subject.judges_whole_history();
    if let Some((repetition, _)) = subject.detected_loop(symptoms)
        && !defers_to_report
    {
        let call = &repetition.call;
        let times = repetition.times;
        let detail = match repetition.period {
            _ if repetition.of == Repeated::Answer => {
                format!("It gave the same answer {times} times, in turns that no person started.")
            }
            _ if repetition.of == Repeated::Compaction => {
                format!("It compacted its context {times} times with nothing new done between.")
            }
            0 => format!("`{call}` gave the same result {times} times among the last 20 calls."),
            1 => format!("`{call}` gave the same result {times} times in a row."),
            period => {
                format!(
                    "The same {period} calls, `{call}` among them, gave the same results {times} times over."
                )
            }
        };
        return found(Severity::Critical, detail, repetition.evidence.clone());
    }
    if reported.count == 0 {
        return None;
    }
    let reason = if reported.about.is_empty() {
        String::new()
    } else {
        format!(": {}", reported.about.trim_end_matches('.'))
    };
    let detail = format!("The agent reported a loop {}{reason}.", counted(reported.count, "time"));
    found(Severity::critical_if(symptoms.is_loop_blocked), detail, reported.evidence.clone())
}
