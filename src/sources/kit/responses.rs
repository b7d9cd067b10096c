//! Counts each response once, although every one of its lines repeats its usage.

use serde::{Deserialize, Serialize};

use crate::model::event::payload::Usage;
use crate::model::event::{LARGEST_COUNT, stable_hash};

/// A response's lines are close together, with at most tool results and subagents between.
const REMEMBERED: usize = 16;

/// Input, output, cache read, cache write, hour-long cache write, web searches.
pub type Counts = [u64; 6];

#[derive(Default, Serialize, Deserialize)]
pub struct Responses(Vec<(u64, Counts)>);

impl Responses {
    /// The size of a response's prompt, if it has been seen.
    pub fn prompt_of(&self, response_id: &str) -> Option<u64> {
        let id = stable_hash(&[response_id]);
        self.0
            .iter()
            .find(|(known, _)| *known == id)
            .map(|(_, counts)| counts[0] + counts[2] + counts[3])
    }

    /// What this line adds to its response, and a key for the totals that it reaches. An early
    /// line of a streamed response has only part of the output count.
    pub fn add(
        &mut self,
        response_id: &str,
        model: Option<&str>,
        given: [Option<u64>; 6],
    ) -> Option<(Usage, String)> {
        let id = stable_hash(&[response_id]);
        let earlier =
            self.0.iter().position(|(known, _)| *known == id).map(|at| self.0.remove(at).1);
        let before = earlier.unwrap_or_default();
        let total: Counts =
            std::array::from_fn(|at| given[at].unwrap_or(0).min(LARGEST_COUNT / 4).max(before[at]));
        if self.0.len() >= REMEMBERED {
            self.0.remove(0);
        }
        self.0.push((id, total));
        if earlier == Some(total) {
            return None;
        }
        let usage = Usage {
            context_tokens: earlier.map(|_| total[0] + total[2] + total[3]),
            continues: earlier.map(|_| true),
            ..usage_of(std::array::from_fn(|at| total[at] - before[at]), model)
        };
        Some((usage, format!("{total:?}")))
    }
}

pub fn usage_of(
    [input, output, cache_read, cache_creation, one_hour, searches]: Counts,
    model: Option<&str>,
) -> Usage {
    let if_any = |count: u64| (count > 0).then_some(count);
    Usage {
        model: model.map(str::to_owned),
        input_tokens: Some(input),
        output_tokens: Some(output),
        cache_read_tokens: Some(cache_read),
        cache_creation_tokens: Some(cache_creation),
        cache_creation_1h_tokens: if_any(one_hour),
        web_searches: if_any(searches),
        ..Usage::default()
    }
}

pub fn counts_of(usage: &Usage) -> Counts {
    let Usage { input_tokens, output_tokens, cache_read_tokens, cache_creation_tokens, .. } =
        *usage;
    [
        input_tokens,
        output_tokens,
        cache_read_tokens,
        cache_creation_tokens,
        usage.cache_creation_1h_tokens,
        usage.web_searches,
    ]
    .map(|count| count.unwrap_or(0))
}
