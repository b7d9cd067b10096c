//! Follows a session's prompt cache: its misses, and how long it stays warm.

use serde::{Deserialize, Serialize};

use crate::model::event::payload::{SessionInfo, Usage};
use crate::model::event::{Envelope, Kind, Timestamp, words};
use crate::model::pricing::{Money, Prices};

const LEAST_MISS_TOKENS: u64 = 10_000;
const SHORT_LIFE_MS: u64 = 5 * 60_000;
const LONG_LIFE_MS: u64 = 60 * 60_000;

words! { Cause { Pause = "pause", ModelChange = "model_change", Unknown = "unknown" } }

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Miss {
    pub seq: i64,
    pub ts: Timestamp,
    /// What was written again.
    pub tokens: u64,
    /// What that cost beyond reading it.
    pub cost_usd: Option<f64>,
    pub cause: Cause,
    /// Since the response before.
    pub pause_ms: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Warmth {
    pub warm_until: Timestamp,
    pub tokens: u64,
    /// What sending the context costs until then, and after.
    pub warm_cost_usd: Option<f64>,
    pub late_cost_usd: Option<f64>,
}

struct Response {
    at: Timestamp,
    model: Option<String>,
    usage: Usage,
}

#[derive(Default)]
pub struct CacheWatch {
    /// None at the start, and after a compaction.
    last: Option<Response>,
    /// How long what was last written lives. None for a provider that bills no writes, whose cache has no stated life.
    life_ms: Option<u64>,
    pub misses: Vec<Miss>,
}

impl CacheWatch {
    /// `model` is the session's, once it has taken the event.
    pub fn take(&mut self, envelope: &Envelope, model: Option<&str>, prices: &Prices) {
        let usage = match &envelope.event.kind {
            Kind::ContextCompacted(_) => return self.last = None,
            Kind::Session(info) if info.reason.as_deref() == Some(SessionInfo::RESULTS_CLEARED) => {
                return self.last = None;
            }
            Kind::Usage(usage) if is_step(usage) => usage,
            _ => return,
        };
        let response =
            Response { at: envelope.ts, model: model.map(str::to_owned), usage: usage.clone() };
        let life_before = self.life_ms;
        if usage.cache_creation() > 0 {
            let is_long = usage.cache_creation_1h_tokens.is_some_and(|tokens| tokens > 0);
            self.life_ms = Some(if is_long { LONG_LIFE_MS } else { SHORT_LIFE_MS });
        }
        if let Some(before) = &self.last {
            let context = before.usage.prompt_tokens();
            let tokens = usage.cache_creation().min(context.saturating_sub(usage.cache_read()));
            if tokens >= LEAST_MISS_TOKENS && 2 * tokens >= context {
                let pause_ms = response.at.millis_since(before.at);
                let cause = if pause_ms > life_before.unwrap_or(SHORT_LIFE_MS) {
                    Cause::Pause
                } else if before.model != response.model {
                    Cause::ModelChange
                } else {
                    Cause::Unknown
                };
                let cost_usd = self
                    .read_and_write(&response, tokens, prices)
                    .map(|(read, write)| write - read);
                self.misses.push(Miss {
                    seq: envelope.seq,
                    ts: envelope.ts,
                    tokens,
                    cost_usd,
                    cause,
                    pause_ms,
                });
            }
        }
        self.last = Some(response);
    }

    pub fn warmth(&self, prices: &Prices) -> Option<Warmth> {
        let last = self.last.as_ref()?;
        let tokens = last.usage.prompt_tokens();
        let (warm_cost_usd, late_cost_usd) = self.read_and_write(last, tokens, prices).unzip();
        Some(Warmth {
            warm_until: last.at.plus_millis(self.life_ms?),
            tokens,
            warm_cost_usd,
            late_cost_usd,
        })
    }

    /// What `tokens` cost from the cache and into it, at the rates of that response.
    fn read_and_write(
        &self,
        response: &Response,
        tokens: u64,
        prices: &Prices,
    ) -> Option<(f64, f64)> {
        let price =
            |usage| prices.cost(response.model.as_deref()?, response.at, &usage).map(Money::usd);
        let long_lived = (self.life_ms == Some(LONG_LIFE_MS)).then_some(tokens);
        let read = Usage { cache_read_tokens: Some(tokens), ..emptied(&response.usage) };
        let write = Usage {
            cache_creation_tokens: Some(tokens),
            cache_creation_1h_tokens: long_lived,
            ..emptied(&response.usage)
        };
        price(read).zip(price(write))
    }
}

/// It is a new response of the conversation itself, and says how long its prompt was.
pub fn is_step(usage: &Usage) -> bool {
    usage.continues != Some(true) && usage.aside != Some(true) && usage.prompt_tokens() > 0
}

/// No tokens, at the same rates.
pub fn emptied(usage: &Usage) -> Usage {
    Usage {
        context_tokens: Some(usage.billed_prompt_tokens()),
        provider: usage.provider.clone(),
        service_tier: usage.service_tier.clone(),
        region: usage.region.clone(),
        ..Usage::default()
    }
}
