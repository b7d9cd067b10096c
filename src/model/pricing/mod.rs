//! List prices and context windows. Pure: the table is built in, and overrides are passed in.

mod table;

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use self::table::listed_on;
use crate::model::event::payload::Usage;
use crate::model::event::{Timestamp, stable_hash};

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
    fn cost(&self, usage: &Usage) -> Money {
        let tokens = |count: u64, per_million: f64| Money::from_usd(per_million / 1e6).times(count);
        let cache_write = self.cache_write.unwrap_or(self.input);
        let kept_an_hour = usage.cache_creation_1h_tokens.unwrap_or(0).min(usage.cache_creation());
        tokens(usage.input_tokens.unwrap_or(0), self.input)
            + tokens(usage.output_tokens.unwrap_or(0), self.output)
            + tokens(usage.cache_read(), self.cache_read.unwrap_or(self.input))
            + tokens(usage.cache_creation() - kept_an_hour, cache_write)
            + tokens(kept_an_hour, self.cache_write_1h.unwrap_or(cache_write))
            + Money::from_usd(self.web_search.unwrap_or(0.0) / 1e3).times(usage.web_searches.unwrap_or(0))
    }
}

/// Rates that apply from a date, to prompts above a size.
#[derive(Debug, Default)]
struct Tier {
    from: Timestamp,
    above: u64,
    rates: Rates,
}

#[derive(Debug, Default)]
pub struct Prices {
    overrides: BTreeMap<String, Rates>,
    /// The table is searched once per model, so a short-lived hook never parses all of it.
    looked_up: RefCell<HashMap<String, Arc<[Tier]>>>,
}

impl Prices {
    pub fn new(overrides: &BTreeMap<String, Rates>) -> Self {
        let by_plain_name = overrides.iter().map(|(name, rates)| (plain_name(name), rates.clone()));
        Self { overrides: by_plain_name.collect(), ..Self::default() }
    }

    /// Changes when any price does, so that costs worked out earlier can be worked out again.
    pub fn revision(&self) -> u64 {
        stable_hash(&[table::TEXT, &serde_json::to_string(&self.overrides).unwrap_or_default()])
    }

    /// None for a model with no known price.
    pub fn cost(&self, model: &str, at: Timestamp, usage: &Usage) -> Option<Money> {
        let tiers = self.tiers(model);
        let prompt = usage.prompt_tokens().max(1);
        let applying = tiers.iter().filter(|tier| tier.from <= at.max(Timestamp::default()) && tier.above < prompt);
        applying.max_by_key(|tier| (tier.from, tier.above)).map(|tier| tier.rates.cost(usage))
    }

    /// The largest window that the model is sold with.
    pub fn context_window(&self, model: &str) -> Option<u64> {
        self.tiers(model).first()?.rates.context_window
    }

    fn tiers(&self, model: &str) -> Arc<[Tier]> {
        if let Some(tiers) = self.looked_up.borrow().get(model) {
            return Arc::clone(tiers);
        }
        let tiers: Arc<[Tier]> = self.look_up(&plain_name(model)).into();
        self.looked_up.borrow_mut().insert(model.to_owned(), Arc::clone(&tiers));
        tiers
    }

    /// Only a whole name matches, with or without its date: a similar name may cost far more.
    fn look_up(&self, name: &str) -> Vec<Tier> {
        let names = [name, without_date(name)];
        let listed = names.iter().map(|name| table::tiers(name)).find(|tiers| !tiers.is_empty());
        let listed = listed.unwrap_or_default();
        let Some(mut rates) = names.iter().find_map(|name| self.overrides.get(*name)).cloned() else {
            return listed;
        };
        rates.context_window = rates.context_window.or_else(|| listed.first()?.rates.context_window);
        vec![Tier { rates, ..Tier::default() }]
    }
}

/// A model's name without what gateways and clouds put around it.
fn plain_name(model: &str) -> String {
    let name = crate::model::text::head(model, 200).trim().to_lowercase();
    let name = name.rsplit('/').next().unwrap_or_default();
    let name = name.rsplit("anthropic.").next().unwrap_or_default();
    let name = name.split(['[', '@']).next().unwrap_or_default();
    let name = ["-v1:0", "-v2:0", "-v1", "-latest", "-customtools"]
        .iter()
        .fold(name, |name, ending| name.strip_suffix(ending).filter(|rest| rest.contains('-')).unwrap_or(name));
    name.replace('.', "-")
}

fn without_date(name: &str) -> &str {
    let strip = |shape: &str| {
        let (stem, date) = name.split_at_checked(name.len().checked_sub(shape.len())?)?;
        let fits = |(byte, wanted): (u8, u8)| byte == wanted || wanted == b'#' && byte.is_ascii_digit();
        date.bytes().zip(shape.bytes()).all(fits).then_some(stem)
    };
    strip("-20######").or_else(|| strip("-20##-##-##")).unwrap_or(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cost(prices: &Prices, model: &str, day: &str, usage: &Usage) -> Option<f64> {
        prices.cost(model, format!("{day}T00:00:00Z").parse().unwrap(), usage).map(Money::usd)
    }

    fn input(tokens: u64) -> Usage {
        Usage { input_tokens: Some(tokens), ..Usage::default() }
    }

    #[test]
    fn hour_long_cache_writes_cost_more() {
        let prices = Prices::default();
        let mut usage = Usage { cache_creation_tokens: Some(1_000_000), ..Usage::default() };
        assert_eq!(cost(&prices, "claude-sonnet-4-6", "2026-06-01", &usage), Some(3.75));
        usage.cache_creation_1h_tokens = Some(1_000_000);
        assert_eq!(cost(&prices, "claude-sonnet-4-6", "2026-06-01", &usage), Some(6.0));
    }

    #[test]
    fn the_rate_follows_the_prompt_size_and_the_date() {
        let prices = Prices::default();
        assert_eq!(cost(&prices, "claude-sonnet-4-6", "2026-03-01", &input(200_000)), Some(0.6));
        assert_eq!(cost(&prices, "claude-sonnet-4-6", "2026-03-01", &input(300_000)), Some(1.8));
        assert_eq!(cost(&prices, "claude-sonnet-4-6", "2026-04-01", &input(300_000)), Some(0.9));
    }

    #[test]
    fn gateway_spellings_match_and_lookalikes_do_not() {
        let price = |model| cost(&Prices::default(), model, "2026-06-01", &input(100_000));
        for model in [
            "claude-haiku-4-5-20251001",
            "us.anthropic.claude-haiku-4-5-20251001-v1:0",
            "anthropic/Claude-Haiku-4.5",
            "claude-haiku-4-5@20251001",
            "claude-haiku-4-5[1m]",
        ] {
            assert_eq!(price(model), Some(0.1), "{model}");
        }
        assert_eq!(price("gemini-3.1-pro-preview-customtools"), Some(0.2));
        assert_eq!(price("claude-haiku-4-5-turbo"), None);
        assert_eq!(price("claude-opus-4-99"), None);
        assert_eq!(price(""), None);
    }

    #[test]
    fn an_override_wins_and_changes_the_revision() {
        let own = Rates { input: 2.0, ..Rates::default() };
        let prices = Prices::new(&[("claude-haiku-4.5".to_owned(), own)].into());
        assert_eq!(cost(&prices, "claude-haiku-4-5-20251001", "2026-06-01", &input(100_000)), Some(0.2));
        assert_eq!(prices.context_window("claude-haiku-4-5"), Some(200_000));
        assert_ne!(prices.revision(), Prices::default().revision());
    }
}
