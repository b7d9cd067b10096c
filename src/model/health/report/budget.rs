//! The snapshot's account of what a session and its subagents have used.

use crate::model::health::snapshot::{Budget, ModelUse, TokenCounts};
use crate::model::health::spend::Tokens;
use crate::model::health::state::State;
use crate::model::health::subject::Subject;

fn counts(tokens: Option<Tokens>) -> TokenCounts {
    TokenCounts {
        input_tokens: tokens.map(|tokens| tokens.input),
        output_tokens: tokens.map(|tokens| tokens.output),
        cache_read_tokens: tokens.map(|tokens| tokens.cache_read),
        cache_creation_tokens: tokens.map(|tokens| tokens.cache_creation),
    }
}

pub fn budget(subject: &Subject) -> Budget {
    let members = subject.family.members();
    let sum = |count: fn(&State) -> u64| members.iter().map(|member| count(member)).sum::<u64>();
    let total = &subject.total;
    let mut models = subject.family.spend().models;
    models.sort_by(|a, b| a.0.cmp(&b.0));
    let context = subject.speaker().symptoms.context;
    let detected_loops = subject
        .detected_loop(&subject.speaker().state.signs.history)
        .map_or(0, |(_, warnings)| warnings);
    Budget {
        events: sum(|state| state.trail.events.count),
        model_responses: total.responses,
        tool_calls: sum(|state| state.calls.made),
        failed_tool_calls: sum(|state| state.calls.failed),
        max_tool_latency_ms: members.iter().filter_map(|member| member.calls.slowest_ms).max(),
        loop_warnings: Some(sum(|state| state.trail.loop_warnings))
            .filter(|reported| *reported > 0)
            .unwrap_or(detected_loops),
        context_warnings: sum(|state| state.trail.context_warnings),
        compactions: sum(|state| state.trail.compactions),
        transport_diagnostics: sum(|state| state.trail.transport_diagnostics),
        tokens: counts(total.tokens),
        total_tokens: total.tokens.map(Tokens::total),
        processed_tokens: total.tokens.map(Tokens::processed),
        cost_usd: total.cost_usd(),
        known_cost_usd: subject.total.known_cost.map(|money| money.usd()),
        cost_is_estimate: total.is_estimated,
        own_cost_usd: subject.speaker().state.about.own_cost_usd,
        cost_is_lower_bound: subject.family.is_cost_lower_bound(),
        unpriced_models: models
            .iter()
            .filter(|(_, share)| share.has_unpriced)
            .map(|(model, _)| model.clone())
            .collect(),
        models: models
            .into_iter()
            .map(|(model, share)| ModelUse {
                model,
                model_responses: share.responses,
                tokens: counts(share.tokens),
                cost_usd: share.cost_usd(),
            })
            .collect(),
        runtime_minutes: (subject.runtime_ms as f64 / 60.0).round() / 1000.0,
        context_usage_pct: context.percent,
        context_tokens_used: context.tokens,
        context_budget_tokens: context.window,
        context_window_is_estimate: context.is_guessed && context.window.is_some(),
    }
}
