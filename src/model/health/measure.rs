//! What each limit measures. The figure allocates nothing, since it is taken at every event.

use super::flags;
use super::rule::Rule;
use super::subject::Subject;
use crate::model::policy::Cap;
use crate::model::text::figures::{counted, dollars, duration, grouped};

/// A figure in words, with the events that show it.
pub struct Account {
    pub what: String,
    pub evidence: Vec<i64>,
}

/// None when it is unknown.
#[inline]
pub fn figure(subject: &Subject, rule: Rule) -> Option<f64> {
    let symptoms = subject.symptoms;
    let count = match rule {
        Rule::Runtime => return Some(subject.runtime_ms as f64 / 60_000.0),
        Rule::Cost | Rule::CostNear => return subject.counted_cost_usd(),
        // What was over before the cap's period is not held to it.
        Rule::DailyCost | Rule::WeeklyCost => {
            let spend = subject.policy.shared_spend(Cap::of(rule.setting())?)?;
            let applies =
                subject.own_status.is_active() || subject.family.last_active_at() >= spend.since;
            return applies.then_some(spend.cost_usd);
        }
        Rule::Context | Rule::CompactionDue | Rule::ContextNear => {
            let context = subject.speaker().symptoms.context;
            return if context.is_guessed { None } else { context.percent };
        }
        Rule::Quota => {
            if !subject.own_status.is_active() {
                return None;
            }
            return subject.quota().map(|it| it.used_percent);
        }
        Rule::Subagents => subject.family.subagents(),
        Rule::Steps => subject.total.responses,
        Rule::Tokens | Rule::TokensNear => subject.total.tokens?.total(),
        Rule::ProcessedTokens => subject.total.tokens?.processed(),
        Rule::Loop => subject
            .detected_loop(symptoms)
            .map_or(0, |(_, warnings)| warnings)
            .max(symptoms.reported_loops.count),
        Rule::FailedTools => symptoms.failures.count,
        Rule::ToolLatency => symptoms.slowest.as_ref()?.millis,
        Rule::RepeatedPlan => symptoms.plans.largest()?.count,
        Rule::NoEvidence => subject.events_without_evidence(),
        _ => symptoms.waste[rule.waste()? as usize].count,
    };
    Some(count as f64)
}

pub fn account(subject: &Subject, rule: Rule, figure: f64) -> Option<Account> {
    let symptoms = subject.symptoms;
    let count = figure as u64;
    let spent = vec![subject.spend_seq];
    let latest = vec![subject.state.signs.last_event_seq];
    let (what, evidence) = match rule {
        Rule::Runtime => (format!("Worked for {}", duration(subject.runtime_ms)), latest),
        Rule::Steps => (format!("Took {}", counted(count, "step")), spent),
        Rule::Subagents => (format!("Started {}", counted(count, "subagent")), latest),
        Rule::Quota => {
            let quota = subject.quota()?;
            let left = duration(quota.resets_at?.millis_since(subject.now));
            (
                format!(
                    "{figure:.0}% of the plan's {} allowance is used, which resets in {left}",
                    quota.name
                ),
                latest,
            )
        }
        Rule::Tokens | Rule::TokensNear => (format!("Used {} tokens", grouped(count)), spent),
        Rule::ProcessedTokens => (format!("Processed {} tokens", grouped(count)), spent),
        Rule::Cost | Rule::CostNear => (format!("Spent {}", subject.describe_cost(figure)), spent),
        Rule::DailyCost | Rule::WeeklyCost => {
            let period = Cap::of(rule.setting())?.period();
            let what = format!("All sessions have spent about {} {period}", dollars(figure));
            (what, vec![subject.state.last_seq()])
        }
        Rule::Context | Rule::CompactionDue | Rule::ContextNear => (
            format!("The context is {figure:.0}% full"),
            vec![subject.speaker().symptoms.context.seq],
        ),
        Rule::Loop => {
            let finding = flags::loop_warning::check(subject, symptoms)?;
            (finding.detail.trim_end_matches('.').to_owned(), finding.evidence)
        }
        Rule::FailedTools => {
            let failures = &symptoms.failures;
            (
                format!("{} failed, last `{}`", counted(count, "call"), failures.about),
                failures.evidence.clone(),
            )
        }
        Rule::ToolLatency => {
            let slowest = symptoms.slowest.as_ref()?;
            (format!("`{}` took {} ms", slowest.tool, grouped(count)), vec![slowest.seq])
        }
        Rule::RepeatedPlan => {
            let plan = symptoms.plans.largest()?;
            (
                format!("The plan \"{}\" was announced {count} times", plan.about),
                plan.evidence.clone(),
            )
        }
        Rule::NoEvidence => {
            (format!("{} passed with no progress", counted(count, "event")), latest)
        }
        _ => {
            let waste = rule.waste()?;
            let tally = &symptoms.waste[waste as usize];
            (waste.describe(tally), tally.evidence.clone())
        }
    };
    Some(Account { what, evidence })
}
