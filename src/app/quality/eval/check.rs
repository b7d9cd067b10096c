//! Holds one session against what a case expects.

use std::ops::ControlFlow;

use super::suite::Case;
use crate::app::context::Context;
use crate::app::quality::candidate::{Candidate, Trial};
use crate::app::quality::replay::play;
use crate::app::quality::simulate::simulate_rows;
use crate::error::Result;
use crate::model::event::{Kind, Status};
use crate::model::health::snapshot;
use crate::model::text::figures::{dollars, grouped};
use crate::store::SessionRow;

/// Whether a call is of the tool that `pattern` starts with, and has the rest of it in its input.
fn is_meant(pattern: &str, tool: &str, input: &str) -> bool {
    let (name, words) = pattern.trim().split_once(' ').unwrap_or((pattern.trim(), ""));
    (name == "*" || name.eq_ignore_ascii_case(tool)) && input.contains(words.trim())
}

/// Every call of the family: its tool and the text of its whole input.
fn calls(context: &Context, row: &SessionRow) -> Result<Vec<(String, String)>> {
    fn text(value: &serde_json::Value) -> String {
        match value {
            serde_json::Value::String(text) => text.clone(),
            serde_json::Value::Array(items) => items.iter().map(text).collect::<Vec<_>>().join(" "),
            serde_json::Value::Object(fields) => fields.values().map(text).collect::<Vec<_>>().join("\n"),
            other => other.to_string(),
        }
    }
    let (mut seqs, mut calls) = (Vec::new(), Vec::new());
    play(&context.store, row, |moment| {
        seqs.extend(matches!(moment.envelope.event.kind, Kind::ToolCall(_)).then_some(moment.envelope.seq));
        ControlFlow::Continue(())
    })?;
    for seq in seqs {
        let mut whole = Vec::from_iter(context.store.event(seq)?);
        context.restore(&mut whole)?;
        if let Some(Kind::ToolCall(call)) = whole.pop().map(|envelope| envelope.event.kind) {
            calls.push((call.tool().to_owned(), call.arguments.as_ref().map(text).unwrap_or_default()));
        }
    }
    Ok(calls)
}

/// A sentence for each expectation that the session does not meet.
pub fn failures(context: &Context, row: &SessionRow, case: &Case, candidate: &Candidate) -> Result<Vec<String>> {
    let family = context.store.family(row)?;
    let health = snapshot(&family, &Trial::new(&context.store, candidate)?.policy(&family.state), context.now());
    let mut failures = Vec::new();

    let cleared =
        health.audit_trail.iter().filter(|row| row.kind == "risk_flag").map(|row| (row.label.as_str(), &row.why));
    let raised: Vec<_> = health.risk_flags.iter().map(|flag| (flag.code, &flag.detail)).chain(cleared).collect();
    let detail =
        |typed: &String| raised.iter().find(|(code, _)| code.eq_ignore_ascii_case(typed)).map(|(_, detail)| detail);
    failures.extend(
        case.flags.iter().filter(|flag| detail(flag).is_none()).map(|flag| format!("{flag} was never raised.")),
    );
    failures.extend(case.no_flags.iter().filter_map(|flag| Some(format!("{flag} was raised: {}", detail(flag)?))));

    if !case.calls.is_empty() || !case.never_calls.is_empty() {
        let calls = calls(context, row)?;
        let was_called = |pattern: &&String| calls.iter().any(|(tool, input)| is_meant(pattern, tool, input));
        failures.extend(case.calls.iter().filter(|it| !was_called(it)).map(|it| format!("`{it}` was never called.")));
        failures.extend(case.never_calls.iter().filter(was_called).map(|it| format!("`{it}` was called.")));
    }
    if let Some(status) = case.status.as_deref().and_then(Status::from_word).filter(|status| *status != health.status) {
        failures.push(format!("It is {}, not {status}.", health.status));
    }
    if let Some(is_expected) = case.held {
        let replayed = simulate_rows(context, candidate, std::slice::from_ref(row))?.sessions;
        match replayed.iter().flat_map(|session| &session.breaches).next() {
            Some(breach) if !is_expected => failures.push(format!("The policy holds it: {}", breach.detail)),
            None if is_expected => failures.push("The policy never holds it.".into()),
            _ => {}
        }
    }

    let budget = &health.budget;
    let mut within = |key: &str, used: Option<f64>, limit: Option<f64>, show: fn(f64) -> String| match (used, limit) {
        (None, Some(_)) => failures.push(format!("{key} cannot be checked: the figure is not known.")),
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
        within(key, used.map(|used| used as f64), limit.map(|limit| limit as f64), |count| grouped(count as u64));
    }
    within("max_cost_usd", budget.cost_usd, case.max_cost_usd, dollars);
    Ok(failures)
}
