//! The figures of a glance as words. None of them comes from an agent.

use super::{UNKNOWN, cost};
use crate::app::inspect::Glance;

/// Each count with its glyph and its word.
pub fn counts(glance: &Glance) -> [(&'static str, usize, &'static str); 5] {
    [
        ("◆", glance.need_you, if glance.need_you == 1 { "needs you" } else { "need you" }),
        ("✗", glance.stuck, "stuck"),
        ("●", glance.running, "working"),
        ("‖", glance.paused, "paused"),
        ("★", glance.finished, "finished"),
    ]
}

/// `~$4.20 today`, then `~$1.50/h` while something is being spent.
pub fn spending(glance: &Glance) -> Vec<String> {
    let sum = |usd: Option<f64>| match usd {
        None => format!("${UNKNOWN}"),
        Some(_) if glance.has_unpriced => format!(">{}", cost(usd, false)),
        Some(_) => cost(usd, glance.cost_is_estimate),
    };
    let burn = glance
        .burn_usd_per_hour
        .filter(|usd| *usd > 0.0)
        .map(|usd| format!("{}/h", sum(Some(usd))));
    [format!("{} today", sum(glance.today_cost_usd))].into_iter().chain(burn).collect()
}
