//! Flags about what a session uses up.

use super::Severity::{Info, Warning};
use super::{Finding, Severity, found};
use crate::model::health::subject::Subject;
use crate::model::health::symptoms::Symptoms;
use crate::model::policy::{Setting, Value};
use crate::model::text::figures::{counted, duration, grouped};

const NEAR_LIMIT: f64 = 0.8;
const CRITICAL_CONTEXT_PCT: f64 = 97.0;

/// The end of a sentence, if `used` is near its limit or has reached the warning threshold.
fn burning(subject: &Subject, used: f64, limit: Setting, warning: Option<Setting>) -> Option<String> {
    let show = |number| limit.unit().show(Value::Number(number));
    let near = subject.policy.limit(limit).filter(|limit| used >= limit * NEAR_LIMIT && *limit > 0.0);
    match near.filter(|_| !subject.judges_whole_history() && !subject.is_subagent) {
        Some(limit) => Some(format!(", {:.0}% of the limit of {}.", (used / limit * 100.0).floor(), show(limit))),
        None => Some(format!(" (warning at {}).", show(subject.policy.reached(warning?, used)?))),
    }
}

pub fn token_burn(subject: &Subject) -> Option<Finding> {
    let tokens = subject.total.tokens?;
    let against = |verb, count: u64, limit, warning| {
        burning(subject, count as f64, limit, warning).map(|end| format!("{verb} {} tokens{end}", grouped(count)))
    };
    let detail = against("Used", tokens.total(), Setting::MaxTotalTokens, Some(Setting::WarnTotalTokens))
        .or_else(|| against("Processed", tokens.processed(), Setting::MaxProcessedTokens, None))?;
    found(Warning, detail, [subject.spend_seq])
}

pub fn cost_burn(subject: &Subject) -> Option<Finding> {
    let usd = subject.counted_cost_usd()?;
    let end = burning(subject, usd, Setting::MaxCostUsd, Some(Setting::WarnCostUsd))?;
    found(Warning, format!("Spent {}{end}", subject.describe_cost(usd)), [subject.spend_seq])
}

pub fn runtime_burn(subject: &Subject) -> Option<Finding> {
    let end = burning(subject, subject.runtime_ms as f64 / 60_000.0, Setting::MaxRuntimeMinutes, None)?;
    found(Warning, format!("Worked for {}{end}", duration(subject.runtime_ms)), [subject.state.signs.last_event_seq])
}

pub fn context_pressure(subject: &Subject, symptoms: &Symptoms) -> Option<Finding> {
    let warnings = Some(&symptoms.context_warnings).filter(|warnings| warnings.count > 0)?;
    let included = if subject.judges_whole_history() { ", compactions included" } else { "" };
    let detail = format!("The agent gave {}{included}.", counted(warnings.count, "context warning"));
    found(if warnings.count >= 3 { Warning } else { Info }, detail, warnings.evidence.clone())
}

pub fn context_budget_pressure(subject: &Subject, symptoms: &Symptoms) -> Option<Finding> {
    let context = symptoms.context;
    let percent = context.percent?;
    subject.policy.reached(Setting::WarnContextUsagePct, percent)?;
    let can_overflow = !context.is_guessed && !subject.state.about.compacts;
    let detail = match context.window.filter(|_| context.is_guessed) {
        Some(window) => format!("The context is {percent:.0}% full, if its window is {} tokens.", grouped(window)),
        None => format!("The context is {percent:.0}% full."),
    };
    found(Severity::critical_if(can_overflow && percent >= CRITICAL_CONTEXT_PCT), detail, [context.seq])
}
