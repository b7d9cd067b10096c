//! The figures of a glance as words. None of them comes from an agent.

use super::{UNKNOWN, amount, period};
use crate::app::inspect::Glance;
use crate::model::policy::Cap;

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

/// `~$4.20 today`, with each cap that is set, then `~$1.50/h` while something is being spent.
pub fn spending(glance: &Glance) -> Vec<String> {
    let sum = |usd: Option<f64>| match usd {
        None => format!("${UNKNOWN}"),
        Some(_) => amount(usd, glance.cost_is_estimate, glance.cost_is_lower_bound),
    };
    let mut parts = vec![format!("{} today", sum(glance.today_cost_usd))];
    for it in &glance.caps {
        let is_todays_total = glance.today_cost_usd.is_none_or(|usd| usd == it.known_cost_usd);
        match it.cap {
            Cap::Daily if is_todays_total => parts[0] = period::cap(it),
            // The total has other machines in it, and the cap has not.
            Cap::Daily => parts.push(format!("{} here", period::cap(it))),
            Cap::Weekly => parts.push(period::cap(it)),
        }
    }
    if let Some(usd) = glance.burn_usd_per_hour.filter(|usd| *usd > 0.0) {
        parts.push(format!("{}/h", sum(Some(usd))));
    }
    parts
}
