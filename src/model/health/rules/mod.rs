//! The risk flags. Each is one small function that explains itself in a sentence.

pub mod behaviour;
mod budget;
mod progress;
mod status;

use serde::Serialize;

use super::subject::Subject;
use super::symptoms::Symptoms;
use super::verdict::{Breach, Rule};
use crate::model::event::words;

words! {
    /// How much a flag matters.
    Severity {
        /// Worth knowing.
        Info = "info",
        /// Worth a look.
        Warning = "warning",
        /// It needs a person.
        Critical = "critical",
    }
}

impl Severity {
    fn penalty(self) -> u8 {
        match self {
            Self::Info => 5,
            Self::Warning => 15,
            Self::Critical => 35,
        }
    }

    fn critical_if(condition: bool) -> Self {
        if condition { Self::Critical } else { Self::Warning }
    }
}

/// One reason why a session is less than healthy.
#[derive(Clone, Debug, PartialEq, Serialize, schemars::JsonSchema)]
#[non_exhaustive]
pub struct RiskFlag {
    /// A stable name, such as `loop_warning`.
    pub code: &'static str,
    /// Its name for people.
    pub label: &'static str,
    /// How much it matters.
    pub severity: Severity,
    /// One sentence with the numbers.
    pub detail: String,
    /// The `seq` of the events that show it.
    pub evidence: Vec<i64>,
    /// The points that it takes off the score.
    pub penalty: u8,
}

pub struct Finding {
    pub severity: Severity,
    pub detail: String,
    pub evidence: Vec<i64>,
}

fn found(severity: Severity, detail: impl Into<String>, evidence: impl Into<Vec<i64>>) -> Option<Finding> {
    Some(Finding { severity, detail: detail.into(), evidence: evidence.into() })
}

enum Check {
    /// About the session as it stands.
    Now(fn(&Subject) -> Option<Finding>),
    /// About symptoms, which can clear and then belong to the audit trail.
    Over(for<'a> fn(&Subject<'a>, &'a Symptoms) -> Option<Finding>),
}

pub struct Flag {
    pub code: &'static str,
    label: &'static str,
    check: Check,
    /// Limits whose breach raises this flag too, so that no session in breach looks healthy.
    limits: &'static [Rule],
}

const fn flag(code: &'static str, label: &'static str, check: Check, limits: &'static [Rule]) -> Flag {
    Flag { code, label, check, limits }
}

use Check::{Now, Over};

/// In the order in which they are listed.
#[rustfmt::skip]
pub const FLAGS: &[Flag] = &[
    flag("failed", "Failed", Now(status::failed), &[]),
    flag("recovering", "Recovering", Now(status::recovering), &[]),
    flag("awaiting_approval", "Waiting on approval", Now(status::awaiting_approval), &[]),
    flag("paused", "Paused", Now(status::paused), &[]),
    flag("abandoned", "Abandoned", Now(status::abandoned), &[]),
    flag("limit_blind", "Limit cannot act", Now(status::limit_blind), &[]),
    flag("missing_heartbeat", "Missing heartbeat", Now(status::missing_heartbeat), &[]),
    flag("stale_heartbeat", "Stale heartbeat", Now(status::stale_heartbeat), &[]),
    flag("stalled", "Stalled", Now(status::stalled), &[]),
    flag("loop_warning", "Loop risk", Over(behaviour::describe_loop), &[Rule::Loop, Rule::UndoneEdits, Rule::Pages]),
    flag("repeated_plan", "Repeated plan", Over(behaviour::repeated_plan), &[Rule::RepeatedPlan]),
    flag("provider_degraded", "Provider degraded", Over(behaviour::provider_degraded), &[]),
    flag("context_pressure", "Context pressure", Over(budget::context_pressure), &[]),
    flag("context_budget_pressure", "Context budget pressure", Over(budget::context_budget_pressure),
        &[Rule::Context, Rule::CompactionDue, Rule::ContextNear]),
    flag("token_burn", "Token burn", Now(budget::token_burn), &[Rule::Tokens, Rule::ProcessedTokens, Rule::TokensNear]),
    flag("cost_burn", "Cost burn", Now(budget::cost_burn), &[Rule::Cost, Rule::DailyCost, Rule::CostNear]),
    flag("runtime_burn", "Runtime burn", Now(budget::runtime_burn), &[Rule::Runtime, Rule::Steps]),
    flag("tool_failures", "Tool failures", Over(behaviour::tool_failures),
        &[Rule::FailedTools, Rule::FailedEdits, Rule::Unparsable]),
    flag("repeated_failed_tool", "Repeated failed tool", Over(behaviour::repeated_failed_tool), &[]),
    flag("lost_tool_calls", "Lost tool calls", Over(behaviour::lost_tool_calls), &[]),
    flag("slow_tool_latency", "Slow tool latency", Over(behaviour::slow_tool_latency), &[Rule::ToolLatency]),
    flag("escalating_tool_latency", "Escalating tool latency", Over(behaviour::escalating_tool_latency), &[]),
    flag("no_evidence_progress", "No evidence progress", Now(progress::no_evidence_progress),
        &[Rule::NoEvidence, Rule::Fruitless]),
    flag("no_progress_retry", "Retry without progress", Now(progress::no_progress_retry), &[]),
    flag("context_growth_without_evidence", "Context growth without evidence", Now(progress::context_growth), &[]),
    flag("missing_memory_context", "Missing memory context", Now(progress::missing_memory_context), &[]),
    flag("retry_budget", "Retry budget exhausted", Now(progress::retry_budget), &[]),
    flag("expired", "Expired", Now(status::expired), &[]),
    flag("near_expiry", "Near expiry", Now(status::near_expiry), &[]),
];

pub fn flag_codes() -> impl Iterator<Item = &'static str> {
    FLAGS.iter().map(|flag| flag.code)
}

impl Flag {
    fn raise(&self, finding: Finding) -> RiskFlag {
        let Finding { severity, detail, evidence } = finding;
        RiskFlag { code: self.code, label: self.label, severity, detail, evidence, penalty: severity.penalty() }
    }
}

pub fn raised(subject: &Subject, breaches: &[Breach]) -> Vec<RiskFlag> {
    let each = |flag: &Flag| {
        let own = match flag.check {
            Now(check) => check(subject),
            Over(check) => check(subject, subject.symptoms),
        };
        let breach = breaches.iter().find(|breach| flag.limits.contains(&breach.code));
        let finding = match (own, breach) {
            (own, None) => own,
            (own, _) if subject.state.about.attachment.is_some() => own,
            // SecondBrain's rules rate a flag by its own threshold, whatever the limits are.
            (Some(own), Some(_)) if subject.judges_whole_history() => Some(own),
            (own, Some(breach)) => {
                let acts = breach.action > crate::model::policy::Action::Warn && !subject.judges_whole_history();
                let severity = if acts { breach.severity } else { Severity::Warning };
                let severity = own.map_or(severity, |own| own.severity.max(severity));
                found(severity, breach.detail.clone(), breach.evidence.clone())
            }
        };
        finding.map(|finding| flag.raise(finding))
    };
    FLAGS.iter().filter_map(each).collect()
}

/// The worst episode of each flag that was raised and has since cleared.
pub fn cleared(subject: &Subject) -> Vec<RiskFlag> {
    let cleared = &subject.state.signs.cleared;
    let waste = |rule: &Rule| {
        let (waste, tally) = rule.waste().map(|waste| (waste, &cleared.waste[waste as usize]))?;
        subject.policy.reached(rule.setting(), tally.count as f64)?;
        found(Severity::Warning, format!("{}.", waste.describe(tally)), tally.evidence.clone())
    };
    let each = |flag: &Flag| {
        let own = match flag.check {
            Over(check) => check(subject, cleared),
            Now(_) => None,
        };
        own.or_else(|| flag.limits.iter().find_map(waste)).map(|finding| flag.raise(finding))
    };
    FLAGS.iter().filter_map(each).collect()
}
