//! The risk flags. Each is one file, and explains itself in a sentence.

pub mod abandoned;
pub mod awaiting_approval;
pub mod calls_refused;
pub mod context_budget_pressure;
pub mod context_growth_without_evidence;
pub mod context_pressure;
pub mod cost_burn;
pub mod escalating_tool_latency;
pub mod expired;
pub mod failed;
pub mod limit_blind;
pub mod loop_warning;
pub mod lost_tool_calls;
pub mod missing_heartbeat;
pub mod missing_memory_context;
pub mod near_expiry;
pub mod no_evidence_progress;
pub mod no_progress_retry;
pub mod paused;
pub mod provider_degraded;
pub mod recovering;
pub mod repeated_failed_tool;
pub mod repeated_plan;
pub mod retry_budget;
pub mod runtime_burn;
pub mod shared_files;
pub mod slow_tool_latency;
pub mod stale_heartbeat;
pub mod stalled;
pub mod subagent_burst;
pub mod tests_weakened;
pub mod token_burn;
pub mod tool_failures;
pub mod unsupported_claim;
pub mod verification_failed;

use serde::{Deserialize, Serialize};

use super::breach::Breach;
use super::rule::Rule;
pub use super::severity::Severity;
use super::subject::Subject;
use super::symptoms::Symptoms;
use crate::model::event::Status;
use crate::model::policy::{Action, Setting, Value};

/// The stable name of a flag, such as `loop_warning`. It reads and compares as that text.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, schemars::JsonSchema,
)]
#[serde(transparent)]
pub struct FlagCode(&'static str);

impl FlagCode {
    /// The word used in JSON and on screen.
    pub const fn as_str(self) -> &'static str {
        self.0
    }
}

impl std::ops::Deref for FlagCode {
    type Target = str;

    fn deref(&self) -> &str {
        self.0
    }
}

impl PartialEq<&str> for FlagCode {
    fn eq(&self, word: &&str) -> bool {
        self.0 == *word
    }
}

impl std::fmt::Display for FlagCode {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(self.0)
    }
}

impl<'de> Deserialize<'de> for FlagCode {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let word = String::deserialize(deserializer)?;
        let known = FLAGS.iter().map(|flag| flag.code).find(|code| code.0 == word);
        known.ok_or_else(|| serde::de::Error::custom(format!("`{word}` is not a flag")))
    }
}

/// One reason why a session is less than healthy.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[non_exhaustive]
pub struct RiskFlag {
    /// A stable name, such as `loop_warning`.
    pub code: FlagCode,
    /// Its name for people.
    pub label: String,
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

fn found(
    severity: Severity,
    detail: impl Into<String>,
    evidence: impl Into<Vec<i64>>,
) -> Option<Finding> {
    Some(Finding { severity, detail: detail.into(), evidence: evidence.into() })
}

enum Detector {
    /// About the session as it stands.
    Now(fn(&Subject) -> Option<Finding>),
    /// About symptoms, which can clear and then belong to the audit trail.
    Over(for<'a> fn(&Subject<'a>, &'a Symptoms) -> Option<Finding>),
}

pub struct Flag {
    pub code: FlagCode,
    label: &'static str,
    check: Detector,
    /// Limits whose breach raises this flag too, so that no session in breach looks healthy.
    limits: &'static [Rule],
}

/// In the order in which they are listed.
pub const FLAGS: &[Flag] = &[
    failed::FLAG,
    recovering::FLAG,
    awaiting_approval::FLAG,
    paused::FLAG,
    abandoned::FLAG,
    limit_blind::FLAG,
    calls_refused::FLAG,
    verification_failed::FLAG,
    tests_weakened::FLAG,
    unsupported_claim::FLAG,
    shared_files::FLAG,
    missing_heartbeat::FLAG,
    stale_heartbeat::FLAG,
    stalled::FLAG,
    loop_warning::FLAG,
    repeated_plan::FLAG,
    provider_degraded::FLAG,
    context_pressure::FLAG,
    context_budget_pressure::FLAG,
    token_burn::FLAG,
    cost_burn::FLAG,
    runtime_burn::FLAG,
    subagent_burst::FLAG,
    tool_failures::FLAG,
    repeated_failed_tool::FLAG,
    lost_tool_calls::FLAG,
    slow_tool_latency::FLAG,
    escalating_tool_latency::FLAG,
    no_evidence_progress::FLAG,
    no_progress_retry::FLAG,
    context_growth_without_evidence::FLAG,
    missing_memory_context::FLAG,
    retry_budget::FLAG,
    expired::FLAG,
    near_expiry::FLAG,
];

pub fn flag_codes() -> impl Iterator<Item = &'static str> {
    FLAGS.iter().map(|flag| flag.code.0)
}

impl Flag {
    fn raise(&self, finding: Finding) -> RiskFlag {
        let Finding { severity, detail, evidence } = finding;
        RiskFlag {
            code: self.code,
            label: self.label.to_owned(),
            severity,
            detail,
            evidence,
            penalty: severity.penalty(),
        }
    }
}

pub fn raised(subject: &Subject, breaches: &[Breach]) -> Vec<RiskFlag> {
    let each = |flag: &Flag| {
        let own = match flag.check {
            Detector::Now(check) => check(subject),
            Detector::Over(check) => check(subject, subject.symptoms)
                .or_else(|| check(subject.agent()?, subject.agent()?.symptoms)),
        };
        let breach = breaches.iter().find(|breach| flag.limits.contains(&breach.code));
        let finding = match (own, breach) {
            (own, None) => own,
            (own, _) if !subject.state.is_ours() => own,
            // SecondBrain's rules rate a flag by its own threshold, whatever the limits are.
            (Some(own), Some(_)) if subject.judges_whole_history() => Some(own),
            (own, Some(breach)) => {
                let acts = breach.action > Action::Warn && !subject.judges_whole_history();
                let severity = if acts { breach.severity } else { Severity::Warning };
                let severity = own.map_or(severity, |own| own.severity.max(severity));
                found(severity, breach.detail.clone(), breach.evidence.clone())
            }
        };
        let mut raised = flag.raise(finding?);
        // A session that asks is no less healthy for it, except under SecondBrain's rules.
        let is_under_our_rules = subject.state.is_ours() && !subject.judges_whole_history();
        if flag.code == awaiting_approval::FLAG.code && is_under_our_rules {
            raised.penalty = 0;
        }
        Some(raised)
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
            Detector::Over(check) => check(subject, cleared),
            Detector::Now(_) => None,
        };
        own.or_else(|| flag.limits.iter().find_map(waste)).map(|finding| flag.raise(finding))
    };
    FLAGS.iter().filter_map(each).collect()
}

fn when(subject: &Subject, status: Status) -> Option<i64> {
    (subject.status == status).then_some(subject.state.life.phase_seq)
}

fn is_unfinished(subject: &Subject) -> bool {
    !matches!(subject.status, Status::Completed | Status::Cancelled)
}

const NEAR_LIMIT: f64 = 0.8;

/// The end of a sentence, if `used` is near its limit or has reached the warning threshold.
fn burning(
    subject: &Subject,
    used: f64,
    limit: Setting,
    warning: Option<Setting>,
) -> Option<String> {
    let show = |number| limit.unit().show(Value::Number(number));
    let near =
        subject.policy.limit(limit).filter(|limit| used >= limit * NEAR_LIMIT && *limit > 0.0);
    match near {
        Some(limit) if !subject.judges_whole_history() && !subject.is_subagent => Some(format!(
            ", {:.0}% of the limit of {}.",
            (used / limit * 100.0).floor(),
            show(limit)
        )),
        _ => Some(format!(" (warning at {}).", show(subject.policy.reached(warning?, used)?))),
    }
}
