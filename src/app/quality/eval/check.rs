//! Holds one session against what a case expects.

use super::suite::Case;
use crate::app::context::Context;
use crate::app::quality::calls::{StoredCall, each_call};
use crate::app::quality::candidate::{Candidate, Trial};
use crate::app::quality::simulate::simulate_rows;
use crate::error::{Error, Result};
use crate::model::event::Status;
use crate::model::health::snapshot;
use crate::model::policy::ToolRule;
use crate::model::text::figures::{counted, dollars, grouped};
use crate::store::SessionRow;

/// What a session's calls show of one rule.
#[derive(Default)]
struct Evidence {
    was_called: bool,
    /// Calls that it may cover, whose input was not stored or cannot be read.
    unchecked: u64,
}

fn evidence(context: &Context, row: &SessionRow, typed: &str) -> Result<Evidence> {
    let rule = ToolRule::read_expectation(typed).map_err(Error::Invalid)?;
    let mut evidence = Evidence::default();
    each_call(context, row, &|_| true, |StoredCall { call, is_whole, .. }| {
        evidence.was_called |= call.is_covered_by(&rule);
        evidence.unchecked +=
            u64::from((!is_whole || call.unreadable.is_some()) && call.might_be_covered_by(&rule));
    })?;
    Ok(evidence)
}

/// A sentence for each expectation that the session does not meet.
pub fn failures(
    context: &Context,
    row: &SessionRow,
    case: &Case,
    candidate: &Candidate,
) -> Result<Vec<String>> {
    let family = context.store.family(row)?;
    let health =
        snapshot(&family, &Trial::new(&context.store, candidate)?.policy(&family), context.now());
    let mut failures = Vec::new();

    let cleared = health
        .audit_trail
        .iter()
        .filter(|row| row.kind == "risk_flag")
        .map(|row| (row.label.as_str(), &row.why));
    let raised: Vec<_> = health
        .risk_flags
        .iter()
        .map(|flag| (flag.code.as_str(), &flag.detail))
        .chain(cleared)
        .collect();
    let detail = |typed: &String| {
        raised.iter().find(|(code, _)| code.eq_ignore_ascii_case(typed)).map(|(_, detail)| detail)
    };
    failures.extend(
        case.flags
            .iter()
            .filter(|flag| detail(flag).is_none())
            .map(|flag| format!("{flag} was never raised.")),
    );
    failures.extend(
        case.no_flags
            .iter()
            .filter_map(|flag| Some(format!("{flag} was raised: {}", detail(flag)?))),
    );

    let expected = case
        .calls
        .iter()
        .map(|rule| (rule, true))
        .chain(case.never_calls.iter().map(|rule| (rule, false)));
    for (rule, is_expected) in expected {
        match evidence(context, row, rule)? {
            Evidence { was_called: true, .. } if !is_expected => {
                failures.push(format!("`{rule}` was called."))
            }
            Evidence { was_called: false, unchecked: count @ 1.. } => {
                failures.push(format!(
                    "`{rule}` cannot be checked: the input of {} is not known.",
                    counted(count, "call")
                ));
            }
            Evidence { was_called: false, .. } if is_expected => {
                failures.push(format!("`{rule}` was never called."))
            }
            _ => {}
        }
    }
    if let Some(status) =
        case.status.as_deref().and_then(Status::from_word).filter(|status| *status != health.status)
    {
        failures.push(format!("It is {}, not {status}.", health.status));
    }
    let verdict = &health.verification;
    if let Some(expected) = case.verification.filter(|expected| *expected != verdict.status) {
        failures.push(format!("It is {}, not {expected}: {}", verdict.status, verdict.reason));
    }
    if let Some(is_expected) = case.held {
        let replayed = simulate_rows(context, candidate, std::slice::from_ref(row))?.sessions;
        match replayed.iter().flat_map(|session| &session.breaches).next() {
            Some(breach) if !is_expected => {
                failures.push(format!("The policy holds it: {}", breach.detail))
            }
            None if is_expected => failures.push("The policy never holds it.".into()),
            _ => {}
        }
    }

    let budget = &health.budget;
    let mut within =
        |key: &str, used: Option<f64>, limit: Option<f64>, show: fn(f64) -> String| match (
            used, limit,
        ) {
            (None, Some(_)) => {
                failures.push(format!("{key} cannot be checked: the figure is not known."))
            }
            (Some(used), Some(limit)) if used > limit => {
                failures.push(format!("{} is over {key} {}.", show(used), show(limit)))
            }
            _ => {}
        };
    for (key, used, limit) in [
        ("max_steps", Some(budget.model_responses), case.max_steps),
        ("max_total_tokens", budget.total_tokens, case.max_total_tokens),
        ("max_failed_tool_calls", Some(budget.failed_tool_calls), case.max_failed_tool_calls),
    ] {
        within(key, used.map(|used| used as f64), limit.map(|limit| limit as f64), |count| {
            grouped(count as u64)
        });
    }
    within("max_cost_usd", budget.cost_usd, case.max_cost_usd, dollars);
    Ok(failures)
}
