//! What the library's users say of one response.

use super::payload::Usage;

/// What one model response used. Leave unset what you do not know, since unknown is not zero.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct ResponseUsage {
    /// As its provider names it. It decides the price.
    pub model: String,
    /// Input that was neither read from the cache nor written to it.
    pub input_tokens: Option<u32>,
    /// Output, with any reasoning.
    pub output_tokens: Option<u32>,
    /// Input that was read from the cache.
    pub cache_read_tokens: Option<u32>,
    /// Input that was written to the cache.
    pub cache_write_tokens: Option<u32>,
    /// The part of `cache_write_tokens` that is kept for an hour, at a higher price.
    pub cache_write_1h_tokens: Option<u32>,
    /// Searches that the provider ran and charges for.
    pub web_searches: Option<u32>,
    /// What it cost, in place of the list price. One that is negative or no number is left out.
    pub cost_usd: Option<f64>,
}

impl ResponseUsage {
    /// A response with these uncached tokens. Set the other fields as you know them.
    pub fn new(model: &str, input_tokens: u32, output_tokens: u32) -> Self {
        Self {
            model: model.into(),
            input_tokens: Some(input_tokens),
            output_tokens: Some(output_tokens),
            ..Self::default()
        }
    }
}

impl From<ResponseUsage> for Usage {
    fn from(usage: ResponseUsage) -> Self {
        Self {
            model: Some(usage.model),
            input_tokens: usage.input_tokens.map(u64::from),
            output_tokens: usage.output_tokens.map(u64::from),
            cache_read_tokens: usage.cache_read_tokens.map(u64::from),
            cache_creation_tokens: usage.cache_write_tokens.map(u64::from),
            cache_creation_1h_tokens: usage.cache_write_1h_tokens.map(u64::from),
            web_searches: usage.web_searches.map(u64::from),
            cost_usd: usage.cost_usd.filter(|cost| cost.is_finite() && *cost >= 0.0),
            ..Self::default()
        }
    }
}
