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
    /// What the responses with no price come to at the dearest current price of their family. It is for limits alone.
    pub assumed_cost: Money,
    /// Some response with tokens has neither a price nor a family.
    pub is_unmeasured: bool,
    /// Some of the cost comes from list prices, not from the source.
    pub is_estimated: bool,
}

impl Share {
    pub fn of(usage: &Usage, model: Option<&str>, at: Timestamp, prices: &Prices) -> Self {
        let responses = (usage.continues != Some(true) && usage.aside != Some(true)).into();
        if usage.is_blank() {
            return Self { responses, ..Self::default() };
        }
        let tokens = usage.has_tokens().then(|| Tokens {
            input: usage.input_tokens.unwrap_or(0),
            output: usage.output_tokens.unwrap_or(0),
            cache_read: usage.cache_read(),
            cache_creation: usage.cache_creation(),
        });
        let model = usage.billed_model(model);
        let listed = || tokens.and(prices.cost(model?, at, usage));
        let known_cost =
            usage.cost_usd.or(usage.estimated_cost_usd).map(Money::from_usd).or_else(listed);
        let has_unpriced =
            known_cost.is_none() && tokens.is_some_and(|tokens| tokens.processed() > 0);
        let assumed_cost = match model {
            Some(model) if has_unpriced => prices.assumed_cost(model, at, usage),
            _ => None,
        };
        Self {
            responses,
            tokens,
            known_cost,
            has_unpriced,
            assumed_cost: assumed_cost.unwrap_or_default(),
            is_unmeasured: has_unpriced && assumed_cost.is_none(),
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
        self.assumed_cost = self.assumed_cost + other.assumed_cost;
        self.is_unmeasured |= other.is_unmeasured;
        self.is_estimated |= other.is_estimated;
    }

    /// Some response has told what it used.
    pub fn is_counted(&self) -> bool {
        self.tokens.is_some() || self.known_cost.is_some()
    }

    /// What counts against a limit on cost.
    pub fn cost_for_limits(&self) -> Money {
        self.known_cost.unwrap_or_default() + self.assumed_cost
    }

    /// The whole cost, which is unknown if any part is.
    pub fn cost_usd(&self) -> Option<f64> {
        if self.has_unpriced { None } else { self.known_cost.map(Money::usd) }
    }
}

impl Usage {
    /// What this total of the agent's own has that `counted` lacks. None if that is no token.
    pub fn beyond(self, counted: &Share) -> Option<Self> {
        let known = counted.tokens.unwrap_or_default();
        // A total may split the prompt in another way than the records do, so the whole prompt is compared first.
        let stated = self.input_tokens.unwrap_or(0) + self.cache_read() + self.cache_creation();
        let prompt = stated.saturating_sub(known.processed().saturating_sub(known.output));
        let read = self.cache_read().saturating_sub(known.cache_read).min(prompt);
        let write = self.cache_creation().saturating_sub(known.cache_creation).min(prompt - read);
        let output = self.output_tokens.unwrap_or(0).saturating_sub(known.output);
        if prompt == 0 && output == 0 {
            return None;
        }
        let known_usd = counted.known_cost.unwrap_or_default().usd();
        let cost = self.estimated_cost_usd.map(|usd| usd - known_usd);
        Some(Self {
            input_tokens: Some(prompt - read - write),
            output_tokens: Some(output),
            cache_read_tokens: Some(read),
            cache_creation_tokens: Some(write),
            estimated_cost_usd: cost.filter(|usd| *usd > 0.0),
            ..self
        })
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
        let model = if self.models.len() < MOST_MODELS || position(model).is_some() {
            model
        } else {
            OTHER_MODELS
        };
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
        for (_, share) in rest {
            total.add(share);
        }
        total
    }
}
