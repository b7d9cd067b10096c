//! Token counts under the names that the providers' own APIs give them.

use serde_json::Value;

use super::LARGEST_COUNT;
use super::field::Field;
use super::payload::Usage;

/// Counts of the whole prompt, with its cached part.
const PROMPT: &[&str] = &[
    "/prompt_tokens",
    "/promptTokens",
    "/promptTokenCount",
    "/prompt_token_count",
    "/prompt_eval_count",
];
/// With the reads and writes below, these hold the cached part too. Alone, they do not.
const INPUT: &[&str] = &["/input_tokens", "/inputTokens"];
const READS_IN_PROMPT: &[&str] = &[
    "/prompt_tokens_details/cached_tokens",
    "/input_tokens_details/cached_tokens",
    "/input_token_details/cache_read",
    "/inputTokenDetails/cacheReadTokens",
    "/cachedContentTokenCount",
    "/cached_content_token_count",
    "/prompt_cache_hit_tokens",
    "/cached_input_tokens",
    "/cachedInputTokens",
    "/cached_tokens",
];
const WRITES_IN_PROMPT: &[&str] = &[
    "/prompt_tokens_details/cache_write_tokens",
    "/input_tokens_details/cache_write_tokens",
    "/input_token_details/cache_creation",
    "/inputTokenDetails/cacheWriteTokens",
    "/cache_write_input_tokens",
];
const READS: &[&str] = &["/cache_read_tokens", "/cache_read_input_tokens", "/cacheReadInputTokens"];
const WRITES: &[&str] = &[
    "/cache_creation_tokens",
    "/cache_creation_input_tokens",
    "/cache_write_tokens",
    "/cacheWriteInputTokens",
];
const OUTPUT: &[&str] = &[
    "/output_tokens",
    "/outputTokens",
    "/completion_tokens",
    "/completionTokens",
    "/candidatesTokenCount",
    "/candidates_token_count",
    "/eval_count",
];
/// Gemini counts these beside the prompt and beside the output.
const TOOL_PROMPT: &[&str] = &["/toolUsePromptTokenCount", "/tool_use_prompt_token_count"];
const THOUGHTS: &[&str] = &["/thoughtsTokenCount", "/thoughts_token_count"];

impl Usage {
    /// Fills in the counts that were given under other names, beside the payload's own or in a `usage` object.
    pub(super) fn adopt_provider_names(&mut self) -> Result<(), String> {
        if self.extra.is_empty() {
            return Ok(());
        }
        let payload = serde_json::to_value(&*self).unwrap_or_default();
        let nested =
            ["usage", "usageMetadata", "usage_metadata"].iter().find_map(|key| payload.get(key));
        let count = |paths: &[&str]| {
            for holder in [&payload].into_iter().chain(nested) {
                for path in paths {
                    if let Some(value) = holder.pointer(path).filter(|value| !value.is_null()) {
                        return u64::read(value.clone())
                            .map(Some)
                            .map_err(|cause| format!("`{}`: {cause}", &path[1..]));
                    }
                }
            }
            Ok(None)
        };
        let sum = |count: Option<u64>, more: Option<u64>| {
            count.or(more).map(|_| (count.unwrap_or(0) + more.unwrap_or(0)).min(LARGEST_COUNT))
        };
        let reads_beside = count(READS)?;
        let writes_beside = count(WRITES)?;
        let reads = reads_beside.or(count(READS_IN_PROMPT)?);
        let writes = writes_beside.or(count(WRITES_IN_PROMPT)?);
        let cached = reads.unwrap_or(0) + writes.unwrap_or(0);
        self.input_tokens = match count(INPUT)? {
            Some(input) if reads_beside.or(writes_beside).is_some() => Some(input),
            input => input
                .or(sum(count(PROMPT)?, count(TOOL_PROMPT)?))
                .map(|prompt| prompt.saturating_sub(cached)),
        };
        if self.output_tokens.is_none() {
            self.output_tokens = sum(count(OUTPUT)?, count(THOUGHTS)?);
        }
        if self.cache_read_input_tokens.is_none() {
            self.cache_read_tokens = reads;
        }
        if self.cache_creation_input_tokens.is_none() {
            self.cache_creation_tokens = writes;
        }
        self.cache_creation_1h_tokens =
            count(&["/cache_creation_1h_tokens", "/cache_creation/ephemeral_1h_input_tokens"])?;
        self.web_searches = count(&["/web_searches", "/server_tool_use/web_search_requests"])?;
        let word = |key: &str| {
            nested.and_then(|usage| usage.get(key)).or(payload.get(key)).and_then(Value::as_str)
        };
        if let Some(tier) = word("speed").filter(|speed| *speed == "fast").or(word("service_tier"))
        {
            self.service_tier = Some(tier.to_owned());
        }
        Ok(())
    }
}
