//! Tokens and money, by model.

use serde::{Deserialize, Serialize};

use crate::model::event::Timestamp;
use crate::model::event::payload::Usage;
use crate::model::pricing::{Money, Prices};

/// Models past this many in one session are counted together.
const MOST_MODELS: usize = 24;
const OTHER_MODELS: &str = "(other models)";
const UNNAMED_MODEL: &str = "(unnamed model)";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tokens {
    pub input: u64,
    pub output: u64,
    pub cache_read: u64,
    pub cache_creation: u64,
}

impl Tokens {
    pub fn total(self) -> u64 {
        self.input.saturating_add(self.output)
    }

    pub fn processed(self) -> u64 {
        self.total().saturating_add(self.cache_read).saturating_add(self.cache_creation)
    }

    fn plus(self, other: Self) -> Self {
        Self {
            input: self.input.saturating_add(other.input),
            output: self.output.saturating_add(other.output),
            cache_read: self.cache_read.saturating_add(other.cache_read),
            cache_creation: self.cache_creation.saturating_add(other.cache_creation),
        }
    }
}

/// What some responses used. A figure that none of them gave is None.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Share {
    pub responses: u64,
    pub tokens: Option<Tokens>,
    /// The cost of the responses that have one.
    pub known_cost: Option<Money>,
    pub has_unpriced: bool,
    /// Some of the cost comes from list prices, not from the source.
    pub is_estimated: bool,
}

impl Share {
    pub fn of(usage: &Usage, model: Option<&str>, at: Timestamp, prices: &Prices) -> Self {
        let tokens = usage.has_tokens().then(|| Tokens {
            input: usage.input_tokens.unwrap_or(0),
            output: usage.output_tokens.unwrap_or(0),
            cache_read: usage.cache_read(),
            cache_creation: usage.cache_creation(),
        });
        let listed = || prices.cost(model?, at, usage).filter(|_| tokens.is_some());
        let known_cost = usage.cost_usd.or(usage.estimated_cost_usd).map(Money::from_usd).or_else(listed);
        Self {
            responses: (usage.continues != Some(true)).into(),
            tokens,
            known_cost,
            has_unpriced: known_cost.is_none() && tokens.is_some_and(|tokens| tokens.processed() > 0),
            is_estimated: known_cost.is_some() && usage.cost_usd.is_none(),
        }
    }

    pub fn add(&mut self, other: &Self) {
        self.responses += other.responses;
        if let Some(tokens) = other.tokens {
            self.tokens = Some(self.tokens.map_or(tokens, |own| own.plus(tokens)));
        }
        if let Some(cost) = other.known_cost {
            self.known_cost = Some(self.known_cost.map_or(cost, |own| own + cost));
        }
        self.has_unpriced |= other.has_unpriced;
        self.is_estimated |= other.is_estimated;
    }

    /// The whole cost, which is unknown if any part is.
    pub fn cost_usd(&self) -> Option<f64> {
        self.known_cost.filter(|_| !self.has_unpriced).map(Money::usd)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Spend {
    pub models: Vec<(String, Share)>,
    /// The latest event that added to it.
    pub seq: i64,
}

impl Spend {
    pub fn add(&mut self, model: Option<&str>, share: &Share, seq: i64) {
        let position = |name| self.models.iter().position(|(known, _)| known == name);
        let model = model.unwrap_or(UNNAMED_MODEL);
        let model = if self.models.len() < MOST_MODELS || position(model).is_some() { model } else { OTHER_MODELS };
        match position(model) {
            Some(at) => self.models[at].1.add(share),
            None => self.models.push((model.to_owned(), *share)),
        }
        self.seq = self.seq.max(seq);
    }

    pub fn merge(&mut self, other: &Self) {
        for (model, share) in &other.models {
            self.add(Some(model), share, other.seq);
        }
    }

    pub fn total(&self) -> Share {
        let Some(((_, first), rest)) = self.models.split_first() else { return Share::default() };
        let mut total = *first;
        rest.iter().for_each(|(_, share)| total.add(share));
        total
    }
}
