//! The total that Grok states as each turn ends. It includes the subagents that ran within that turn.

use std::ops::ControlFlow;
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::sources::kit::files::scan;
use crate::sources::kit::json::{self, Loose};
use crate::sources::kit::spent::Spent;

pub const COUNTS: [&str; 4] =
    ["inputTokens", "cachedReadTokens", "cacheCreationTokens", "outputTokens"];
const TICKS_PER_USD: f64 = 1e10;
const MOST_SUBAGENTS: usize = 1000;

#[derive(Default, Serialize, Deserialize)]
pub struct Totals {
    /// Of the session's finished turns, without its subagents.
    pub own: Spent,
    /// The subagents that this turn has started, each with whether it has finished.
    subagents: Vec<(String, bool)>,
}

fn spent(usage: &Value) -> Spent {
    let is_whole = usage["usageIsIncomplete"] != true && usage["costIsPartial"] != true;
    let ticks = if is_whole { usage["costUsdTicks"].as_f64() } else { None };
    Spent::of(
        COUNTS.map(|key| usage[key].count().unwrap_or(0)),
        ticks.map(|ticks| ticks / TICKS_PER_USD),
    )
}

fn calls(usage: &Value) -> u64 {
    usage["modelCalls"].count().unwrap_or(0)
}

impl Totals {
    pub fn see_start(&mut self, subagent: &str) {
        if self.subagents.len() < MOST_SUBAGENTS {
            self.subagents.push((subagent.to_owned(), false));
        }
    }

    pub fn see_finish(&mut self, subagent: &str) {
        if let Some((_, has_finished)) = self.subagents.iter_mut().find(|(id, _)| id == subagent) {
            *has_finished = true;
        }
    }

    /// Adds the turn's own share, unless that cannot be told from its subagents'.
    pub fn see_turn_end(&mut self, usage: &Value, session_folder: &Path) {
        let mut share = spent(usage);
        let mut calls_left = calls(usage);
        let mut lacks_a_log = false;
        for (id, _) in
            std::mem::take(&mut self.subagents).iter().filter(|(_, has_finished)| *has_finished)
        {
            let Some(folder) = super::subagents::child(session_folder, id) else {
                // Its usage is then counted nowhere else.
                lacks_a_log = true;
                continue;
            };
            for turn in stated_turns(&folder, id) {
                share.subtract(spent(&turn));
                calls_left = calls_left.saturating_sub(calls(&turn));
            }
        }
        if lacks_a_log || usage["numTurns"].count().is_none_or(|own_calls| calls_left <= own_calls)
        {
            self.own.add(share);
        }
    }
}

fn stated_turns(folder: &Path, session_id: &str) -> Vec<Value> {
    let mut turns = Vec::new();
    scan(&folder.join(super::UPDATES), &["\"turn_completed\""], |line| {
        if let Ok(mut record) = json::object(line)
            && !super::is_copy(&record["params"], session_id)
        {
            turns.push(record.remove("params").remove("update").remove("usage"));
        }
        ControlFlow::Continue(())
    });
    turns
}
