//! Tells from a session's latest fold that a limit was never reached, which spares replaying it.

use super::family::Family;
use super::lifecycle::{LONGEST_SILENCE_MS, Lifecycle};
use super::rule::Rule;
use super::state::State;
use super::subject::Subject;

/// No figure that `rule` ever measured of this family was higher. None when the fold cannot say.
pub fn ceiling(subject: &Subject, rule: Rule) -> Option<f64> {
    let State { signs, calls, .. } = subject.state;
    let history = &signs.history;
    // An approval wipes out part of the history.
    if signs.was_forgiven || !subject.state.has_only_spent_more() {
        return None;
    }
    let own = match rule {
        Rule::Runtime => return Some(longest_runtime_ms(subject.family) as f64 / 60_000.0),
        Rule::Subagents
        | Rule::Steps
        | Rule::Tokens
        | Rule::TokensNear
        | Rule::ProcessedTokens
        | Rule::Cost
        | Rule::CostNear => super::measure::figure(subject, rule).unwrap_or(f64::NEG_INFINITY),
        Rule::Context | Rule::CompactionDue | Rule::ContextNear => {
            signs.fullest_context.unwrap_or(f64::NEG_INFINITY)
        }
        Rule::Loop => {
            let warnings = [history, &signs.present, &signs.cleared]
                .map(|it| subject.detected_loop(it).map_or(0, |(_, it)| it));
            warnings.into_iter().fold(history.reported_loops.count, u64::max) as f64
        }
        Rule::FailedTools => {
            subject.symptoms.failures.count.max(signs.cleared.failures.count) as f64
        }
        Rule::ToolLatency => calls.slowest_ms.unwrap_or(0) as f64,
        // Only so many plans are remembered.
        Rule::RepeatedPlan => history.plans.largest().is_none().then_some(0.0)?,
        Rule::NoEvidence => signs.most_events_without_evidence as f64,
        _ => history.waste[rule.waste()? as usize].count as f64,
    };
    subject.children.iter().try_fold(own, |highest, child| Some(highest.max(ceiling(child, rule)?)))
}

/// A silence counts while it lasts, and may be dropped afterwards, so it is allowed for once.
fn longest_runtime_ms(family: &Family) -> u64 {
    let lives = Vec::from_iter(family.members().iter().map(|member| &member.life));
    let end =
        lives.iter().filter_map(|life| life.span).map(|(_, last)| last).max().unwrap_or_default();
    let longest = |life: &&Lifecycle| {
        let span = end.millis_since(life.span?.0);
        Some(if life.is_logged {
            span.min(life.worked_ms(end, false).saturating_add(LONGEST_SILENCE_MS))
        } else {
            span
        })
    };
    lives.iter().filter_map(longest).max().unwrap_or(0)
}
