//! Money, and what a response costs at given rates.

use serde::{Deserialize, Serialize};

use crate::model::event::payload::Usage;

/// Picodollars. Whole numbers add up the same in any order, which floats do not.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Money(u128);

impl Money {
    pub fn from_usd(usd: f64) -> Self {
        Self((usd * 1e12).round() as u128)
    }

    pub fn from_picodollars(count: u64) -> Self {
        Self(count.into())
    }

    pub fn picodollars(self) -> u64 {
        self.0.try_into().unwrap_or(u64::MAX)
    }

    pub fn usd(self) -> f64 {
        self.0 as f64 / 1e12
    }

    fn times(self, count: u64) -> Self {
        Self(self.0.saturating_mul(count.into()))
    }
}

impl std::ops::Add for Money {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

/// Dollars per million tokens. A cache price that is not given falls back to the one before it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Rates {
    pub input: f64,
    pub output: f64,
    pub cache_read: Option<f64>,
    pub cache_write: Option<f64>,
    pub cache_write_1h: Option<f64>,
    /// Dollars per thousand searches.
    pub web_search: Option<f64>,
    pub context_window: Option<u64>,
}

impl Rates {
    /// `premium` multiplies the price of tokens, and not of searches.
    pub(super) fn cost(&self, usage: &Usage, premium: f64) -> Money {
        let tokens = |count: u64, per_million: f64| {
            Money::from_usd(per_million * premium / 1e6).times(count)
        };
        let cache_write = self.cache_write.unwrap_or(self.input);
        let kept_an_hour = usage.cache_creation_1h_tokens.unwrap_or(0).min(usage.cache_creation());
        tokens(usage.input_tokens.unwrap_or(0), self.input)
            + tokens(usage.output_tokens.unwrap_or(0), self.output)
            + tokens(usage.cache_read(), self.cache_read.unwrap_or(self.input))
            + tokens(usage.cache_creation() - kept_an_hour, cache_write)
            + tokens(kept_an_hour, self.cache_write_1h.unwrap_or(cache_write))
            + Money::from_usd(self.web_search.unwrap_or(0.0) / 1e3)
                .times(usage.web_searches.unwrap_or(0))
    }
}
