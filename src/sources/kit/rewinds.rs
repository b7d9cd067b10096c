//! Finds the time to which a rewind goes back. Agents name a count of prompts, a prompt or any earlier record.

use std::ops::ControlFlow;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::files::scan;
use super::json::{self, Loose};
use crate::model::event::Timestamp;

/// These are saved with the reader's position. A rewind past them marks only those that are left.
const MOST_PROMPTS: usize = 200;

/// The prompts that are still in the conversation, each with the number by which a rewind would name it.
#[derive(Default, Serialize, Deserialize)]
pub struct LivePrompts(Vec<(u64, Timestamp)>);

impl LivePrompts {
    pub fn add(&mut self, anchor: u64, ts: Timestamp) {
        if self.0.len() >= MOST_PROMPTS {
            self.0.remove(0);
        }
        self.0.push((anchor, ts));
    }

    /// Removes the last `count`, and returns the time of the first of those.
    pub fn take_back_last(&mut self, count: u64) -> Option<Timestamp> {
        let kept = self.0.len().saturating_sub(count.try_into().unwrap_or(usize::MAX));
        self.0.drain(kept..).next().map(|(_, ts)| ts)
    }

    /// The same from the first whose anchor is wanted.
    pub fn take_back_from(&mut self, is_wanted: impl Fn(u64) -> bool) -> Option<Timestamp> {
        let first = self.0.iter().position(|(anchor, _)| is_wanted(*anchor))?;
        self.0.drain(first..).next().map(|(_, ts)| ts)
    }
}

/// The time of the first record in `log` that has `id` under `key`. A rewind is rare enough to read the log for.
pub fn time_of(log: &Path, key: &str, id: &str) -> Option<Timestamp> {
    let mut found = None;
    scan(log, &[id], |line| match json::object(line) {
        Ok(record) if record[key] == id => {
            found = record["timestamp"].time();
            ControlFlow::Break(())
        }
        _ => ControlFlow::Continue(()),
    });
    found
}
