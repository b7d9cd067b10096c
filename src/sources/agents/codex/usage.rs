//! Counts each response once, from its own record or else from the running counter.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::model::event::{Quota, Timestamp};
use crate::sources::kit::json::Loose;

/// Input with all cached input, cache reads, cache writes, output with reasoning.
pub type InclusiveCounts = [u64; 4];

pub fn counts(usage: &Value) -> Option<InclusiveCounts> {
    let keys = ["input_tokens", "cached_input_tokens", "cache_write_input_tokens", "output_tokens"];
    usage.is_object().then(|| keys.map(|key| usage[key].count().unwrap_or(0)))
}

#[derive(Default, Serialize, Deserialize)]
pub struct Counter {
    /// Once a file has a record for each response, the counter only repeats them.
    pub has_records: bool,
    pub total: Option<InclusiveCounts>,
}

impl Counter {
    /// What a `token_count` adds. It is also written when only the quota has changed.
    pub fn advance(&mut self, info: &Value) -> Option<InclusiveCounts> {
        let total = counts(&info["total_token_usage"]);
        let before = self.total;
        self.total = total.or(before);
        if self.has_records || total.is_some() && total == before {
            return None;
        }
        let rise = || {
            let total = total?;
            let before = before.unwrap_or_default();
            let has_restarted = total[0] < before[0];
            Some(if has_restarted {
                total
            } else {
                std::array::from_fn(|at| total[at].saturating_sub(before[at]))
            })
        };
        counts(&info["last_token_usage"])
            .or_else(rise)
            .filter(|added| *added != InclusiveCounts::default())
    }
}

/// Compares the running counter with the responses that have been counted.
#[derive(Default, Serialize, Deserialize)]
pub struct Ledger {
    counted: InclusiveCounts,
    /// The first reading is taken as it is, since a log may go on from one that is gone.
    has_reading: bool,
}

impl Ledger {
    pub fn enter(&mut self, counts: InclusiveCounts) {
        self.counted = std::array::from_fn(|at| self.counted[at].saturating_add(counts[at]));
    }

    /// What the counter has risen by that no record shows.
    pub fn unlogged(&mut self, total: InclusiveCounts) -> Option<InclusiveCounts> {
        let rest: InclusiveCounts =
            std::array::from_fn(|at| total[at].saturating_sub(self.counted[at]));
        self.enter(rest);
        let [prompt, read, write, output] = rest;
        let is_later_reading = std::mem::replace(&mut self.has_reading, true);
        (is_later_reading && prompt + output > 0 && read + write <= prompt).then_some(rest)
    }
}

/// A reading with any window has all that apply.
pub fn quotas(limits: &Value, seen_at: Timestamp) -> impl Iterator<Item = Quota> {
    const RANKS: [&str; 2] = ["primary", "secondary"];
    let is_reading = RANKS.iter().any(|rank| limits[rank]["used_percent"].is_number());
    let ranks: &[&str] = if is_reading { &RANKS } else { &[] };
    ranks.iter().map(move |rank| {
        let window = &limits[rank];
        let name = match limits["limit_id"].text().filter(|id| *id != super::NAME) {
            Some(id) => format!("{} {rank}", crate::model::text::head(id, 60)),
            None => (*rank).into(),
        };
        let gone = Quota::gone(super::NAME, name, seen_at);
        let Some(used_percent) = window["used_percent"].as_f64() else { return gone };
        let after =
            || Some(seen_at.plus_millis(window["resets_in_seconds"].count()?.saturating_mul(1000)));
        Quota {
            used_percent,
            window_minutes: window["window_minutes"]
                .count()
                .and_then(|minutes| minutes.try_into().ok()),
            resets_at: window["resets_at"].time().or_else(after),
            ..gone
        }
    })
}
