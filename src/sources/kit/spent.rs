//! Adds up usage as agents state it, with the cached parts inside the prompt.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::json::Loose;
use crate::model::event::LARGEST_COUNT;
use crate::model::event::payload::Usage;

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Spent {
    /// The prompt, its cache reads, its cache writes, and the output.
    counts: [u64; 4],
    usd: f64,
    /// Some of the tokens came with no cost, so `usd` is not the whole.
    lacks_cost: bool,
}

impl Spent {
    pub fn of(counts: [u64; 4], usd: Option<f64>) -> Self {
        // Agents write 0 for a model that they have no price for.
        let usd = usd.filter(|usd| *usd > 0.0);
        Self { counts, usd: usd.unwrap_or(0.0), lacks_cost: usd.is_none() && counts != [0; 4] }
    }

    /// `keys` name the counts in `given`, in the order of [`Self::counts`].
    pub fn named(given: &Value, keys: [&str; 4], cost_key: &str) -> Self {
        Self::of(keys.map(|key| given[key].count().unwrap_or(0)), given[cost_key].as_f64())
    }

    pub fn add(&mut self, other: Self) {
        self.counts =
            std::array::from_fn(|at| (self.counts[at] + other.counts[at]).min(LARGEST_COUNT / 4));
        self.usd += other.usd;
        self.lacks_cost |= other.lacks_cost;
    }

    pub fn subtract(&mut self, other: Self) {
        self.counts = std::array::from_fn(|at| self.counts[at].saturating_sub(other.counts[at]));
        self.usd -= other.usd;
        self.lacks_cost |= other.lacks_cost;
    }

    pub fn cost(self) -> Option<f64> {
        (self.usd > 0.0 && !self.lacks_cost).then_some(self.usd)
    }

    pub fn usage(self) -> Usage {
        let [prompt, read, write, output] = self.counts;
        Usage { estimated_cost_usd: self.cost(), ..Usage::from_prompt(prompt, read, write, output) }
    }
}
