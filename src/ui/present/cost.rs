//! Words for what was spent, and why.

use crate::app::inspect::{Allowance, Cause, Cost, Figures, Miss, Warmth};
use crate::model::event::Timestamp;
use crate::model::health::Budget;
use crate::model::text::figures::{age, dollars};

/// `~` marks an estimate at list prices, and `>` a sum that is known to be too low, whether estimated or not.
pub fn amount(usd: Option<f64>, is_estimate: bool, is_lower_bound: bool) -> String {
    match usd {
        Some(usd) if is_lower_bound => format!(">{}", dollars(usd)),
        _ => super::cost(usd, is_estimate),
    }
}

fn marked(
    whole: Option<f64>,
    known: Option<f64>,
    is_estimate: bool,
    is_lower_bound: bool,
) -> String {
    amount(whole.or(known), is_estimate, is_lower_bound || whole.is_none())
}

pub fn session_cost(it: &Budget) -> String {
    marked(it.cost_usd, it.known_cost_usd, it.cost_is_estimate, it.cost_is_lower_bound)
}

pub fn figures_cost(it: &Figures) -> String {
    marked(it.cost_usd, it.known_cost_usd, it.cost_is_estimate, it.cost_is_lower_bound)
}

pub fn whole_cost(it: &Cost) -> String {
    marked(it.cost_usd, it.known_cost_usd, it.cost_is_estimate, it.cost_is_lower_bound)
}

/// The dearest first.
pub fn kinds(cost: &Cost) -> Vec<(String, f64)> {
    let mut kinds: Vec<_> =
        cost.by_kind.iter().map(|(kind, usd)| (kind.replace('_', " "), *usd)).collect();
    kinds.sort_by(|a, b| b.1.total_cmp(&a.1));
    kinds
}

pub fn cause(miss: &Miss) -> String {
    match miss.cause {
        Cause::Pause => format!("after a pause of {}", age(miss.pause_ms)),
        Cause::ModelChange => "after a change of model".into(),
        Cause::Unknown => "for no known cause".into(),
    }
}

pub fn warmth(cache: &Warmth, now: Timestamp) -> String {
    let costs = cache
        .warm_cost_usd
        .zip(cache.late_cost_usd)
        .map(|(warm, late)| (dollars(warm), dollars(late)));
    let left = age(cache.warm_until.millis_since(now));
    match (now < cache.warm_until, costs) {
        (true, Some((warm, late))) => {
            format!("warm for {left}: a reply costs ~{warm} now, ~{late} later")
        }
        (true, None) => format!("warm for {left}"),
        (false, Some((_, late))) => format!("cold: a reply costs ~{late} to write it again"),
        (false, None) => "cold".into(),
    }
}

/// `5h`, or its name where its window is not known.
pub fn window(allowance: &Allowance) -> String {
    let quota = &allowance.quota;
    quota.window_minutes.map_or(quota.name.clone(), |minutes| age(u64::from(minutes) * 60_000))
}

/// `5h 62%, resets in 2h`, with when it runs out if that is sooner.
pub fn allowance(it: &Allowance, now: Timestamp) -> String {
    let until = |at: Timestamp| age(at.millis_since(now));
    let end = match (it.runs_out_at.filter(|at| *at > now), it.quota.resets_at) {
        (Some(out), Some(reset)) => format!(", out in ~{}, resets in {}", until(out), until(reset)),
        (_, Some(reset)) => format!(", resets in {}", until(reset)),
        _ => String::new(),
    };
    let account = it.quota.account_name().map(|name| format!("({name}) ")).unwrap_or_default();
    format!("{account}{} {:.0}%{end}", window(it), it.quota.used_percent)
}
