//! The latest prompt fills `warn_context_usage_pct` of the window.

use super::{Detector, Finding, Flag, FlagCode, Severity, found};
use crate::model::health::rule::Rule;
use crate::model::health::subject::Subject;
use crate::model::health::symptoms::Symptoms;
use crate::model::policy::Setting;
use crate::model::text::figures::grouped;

const CRITICAL_CONTEXT_PCT: f64 = 97.0;

pub const FLAG: Flag = Flag {
    code: FlagCode("context_budget_pressure"),
    label: "Context budget pressure",
    check: Detector::Over(check),
    limits: &[Rule::Context, Rule::CompactionDue, Rule::ContextNear],
};

fn check(subject: &Subject, symptoms: &Symptoms) -> Option<Finding> {
    let context = symptoms.context;
    let percent = context.percent?;
    subject.policy.reached(Setting::WarnContextUsagePct, percent)?;
    let can_overflow = !context.is_guessed && !subject.state.about.compacts;
    let guessed_window = if context.is_guessed { context.window } else { None };
    let detail = match guessed_window {
        Some(window) => format!(
            "The context is {percent:.0}% full, if its window is {} tokens.",
            grouped(window)
        ),
        None => format!("The context is {percent:.0}% full."),
    };
    found(
        Severity::critical_if(can_overflow && percent >= CRITICAL_CONTEXT_PCT),
        detail,
        [context.seq],
    )
}
