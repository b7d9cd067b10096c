//! The agent warned about its context.

use super::Severity::{Info, Warning};
use super::{Detector, Finding, Flag, FlagCode, found};
use crate::model::health::subject::Subject;
use crate::model::health::symptoms::Symptoms;
use crate::model::text::figures::counted;

pub const FLAG: Flag = Flag {
    code: FlagCode("context_pressure"),
    label: "Context pressure",
    check: Detector::Over(check),
    limits: &[],
};

fn check(subject: &Subject, symptoms: &Symptoms) -> Option<Finding> {
    let warnings = Some(&symptoms.context_warnings).filter(|warnings| warnings.count > 0)?;
    let included = if subject.judges_whole_history() { ", compactions included" } else { "" };
    let detail =
        format!("The agent gave {}{included}.", counted(warnings.count, "context warning"));
    found(if warnings.count >= 3 { Warning } else { Info }, detail, warnings.evidence.clone())
}
