//! Versions that write no usage into the log keep a row for each response in `session-store.db`.
//! Earlier ones still have only the total that they write as they exit.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::model::event::payload::Usage;
use crate::model::event::{Kind, Timestamp};
use crate::sources::Record;
use crate::sources::kit::database::{connect, rows};
use crate::sources::kit::json::Loose;
use crate::sources::kit::thread::{Thread, Writer};

/// A response's row is written within this long of its line.
const LAG_MS: u64 = 5000;
/// The prompt with its cached parts, those parts, and the output.
pub const USAGE_KEYS: [&str; 4] =
    ["inputTokens", "cacheReadTokens", "cacheWriteTokens", "outputTokens"];

#[derive(Default, Serialize, Deserialize)]
pub struct OlderUsage {
    /// The responses that are counted, from the log or from rows, and those that wait for their row.
    counted: u32,
    owed: u32,
    /// This run writes usage into the log.
    has_records: bool,
    /// By model, what exit totals have given.
    from_totals: BTreeMap<String, [u64; 4]>,
}

/// Tells exit totals that cover one run from those that cover the session. Versions differ in this.
#[derive(Default, Serialize, Deserialize)]
pub struct Runs {
    /// In the log, since this run started.
    responses: u64,
    /// What the last exit stated.
    requests: u64,
}

impl Runs {
    pub fn see_start(&mut self) {
        self.responses = 0;
    }

    pub fn see_response(&mut self) {
        self.responses += 1;
    }

    /// Whether its count of requests is nearer to this run's responses than to those and the earlier ones.
    pub fn counts_from_zero(&mut self, by_model: &Value) -> bool {
        let responses = std::mem::take(&mut self.responses);
        let models = by_model.as_object().into_iter().flatten();
        let counts = models.filter_map(|(_, metrics)| metrics["requests"]["count"].count());
        let Some(stated) = counts.reduce(u64::saturating_add) else { return false };
        let earlier = std::mem::replace(&mut self.requests, stated);
        stated.abs_diff(responses) < stated.abs_diff(earlier.saturating_add(responses))
    }
}

impl OlderUsage {
    /// No usage has been counted from any place.
    pub fn is_empty(&self) -> bool {
        self.counted == 0 && self.from_totals.is_empty()
    }

    pub fn forget_totals(&mut self) {
        self.from_totals.clear();
    }

    pub fn see_record(&mut self, is_own: bool) {
        self.has_records = true;
        self.counted += u32::from(is_own);
    }

    pub fn see_response(&mut self, log: &Path, session: &str, records: &mut Vec<Record>) {
        if !self.has_records {
            self.owed += 1;
            self.take_rows(log, session, records);
        }
    }

    pub fn settle(
        &mut self,
        now: Timestamp,
        log: &Path,
        session: &str,
        records: &mut Vec<Record>,
    ) -> bool {
        self.take_rows(log, session, records);
        let written = log.metadata().and_then(|it| it.modified());
        self.owed == 0 || !written.is_ok_and(|at| now.millis_since(at.into()) < LAG_MS)
    }

    fn take_rows(&mut self, log: &Path, session: &str, records: &mut Vec<Record>) {
        let store = log.ancestors().nth(3).map(|home| home.join("session-store.db"));
        let Some(store) = store.filter(|store| self.owed > 0 && store.exists()) else { return };
        let sql = "SELECT * FROM assistant_usage_events WHERE session_id = ? ORDER BY id LIMIT ? OFFSET ?";
        for row in connect(&store)
            .and_then(|store| rows(&store, sql, (session, self.owed, self.counted)))
            .unwrap_or_default()
        {
            self.counted += 1;
            self.owed -= 1;
            let Ok(thread) = Thread::new(row["agent_id"].text().unwrap_or(session), Some(session))
            else {
                continue;
            };
            let [prompt, read, write, output] =
                ["input_tokens", "cache_read_tokens", "cache_write_tokens", "output_tokens"]
                    .map(|key| row[key].count().unwrap_or(0));
            let ts = row["created_at"].time().unwrap_or_default();
            let key = &format!("row {}", row["id"]);
            Writer { records, thread: &thread, ts, key }.spend(Usage {
                model: row["model"].owned(),
                aside: (row["initiator"] == "compaction").then_some(true),
                ..Usage::from_prompt(prompt, read, write, output)
            });
        }
    }

    pub fn see_exit(&mut self, by_model: &Value, log: &Path, out: &mut Writer<'_>) {
        self.take_rows(log, &out.thread.id, out.records);
        self.has_records = false;
        if self.counted > 0 {
            return;
        }
        self.owed = 0;
        for (model, metrics) in by_model.as_object().into_iter().flatten().take(24) {
            let total = USAGE_KEYS.map(|key| metrics["usage"][key].count().unwrap_or(0));
            let before = self.from_totals.insert(model.clone(), total).unwrap_or_default();
            // A total that has fallen started again with its run.
            let has_restarted = total.iter().zip(before).any(|(now, before)| *now < before);
            let [prompt, read, write, output] =
                std::array::from_fn(|at| total[at] - if has_restarted { 0 } else { before[at] });
            let usage = Usage {
                model: Some(model.clone()),
                context_tokens: Some(0),
                ..Usage::from_prompt(prompt, read, write, output)
            };
            out.add(Kind::Usage(usage), model);
        }
    }
}
