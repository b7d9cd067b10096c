//! Rates, intervals and sums, as these commands read and print them.

use crate::app::quality::simulate::Spending;
use crate::app::quality::{Estimate, Scorecard};
use crate::ui::present::{self, UNKNOWN};

pub const SCORE_HEADINGS: [&str; 3] = ["SOLVED RUNS HELD>", "UNSOLVED HELD>", "THEIR STEPS SAVED>"];

pub fn read_percent(typed: &str) -> Result<f64, String> {
    let number = typed.trim().trim_end_matches('%').trim_end().parse().ok();
    number
        .filter(|pct| (0.0..=100.0).contains(pct))
        .ok_or_else(|| "expected a percentage from 0 to 100".into())
}

pub fn percent(pct: Option<f64>) -> String {
    pct.map_or(UNKNOWN.into(), |pct| format!("{pct:.1}%"))
}

/// `1.4% (0.6 to 2.7)`.
pub fn estimate(estimate: Option<Estimate>) -> String {
    estimate.map_or(UNKNOWN.into(), |Estimate { pct, low, high }| {
        format!("{pct:.1}% ({low:.1} to {high:.1})")
    })
}

pub fn gain(gain: Option<Estimate>) -> String {
    gain.map_or(UNKNOWN.into(), |Estimate { pct, low, high }| {
        let doubt = if low <= 0.0 && high >= 0.0 { ", which may be chance" } else { "" };
        format!("{pct:+.1} points ({low:+.1} to {high:+.1}){doubt}")
    })
}

pub fn scores(card: &Scorecard) -> [String; 3] {
    [card.false_alarms, card.caught, card.steps_saved].map(estimate)
}

/// `>` marks a sum that leaves out what has no price.
pub fn cost(spending: &Spending, has_unpriced: bool) -> String {
    let mark = if has_unpriced && spending.cost_usd.is_some() { ">" } else { "" };
    format!("{mark}{}", present::cost(spending.cost_usd, spending.cost_is_estimate))
}

pub fn outcome(solved: Option<bool>) -> String {
    solved.map_or(UNKNOWN, |solved| if solved { "solved" } else { "unsolved" }).into()
}
