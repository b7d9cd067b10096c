//! The calls of a session that took long, and how long the same calls took before.

use serde::{Deserialize, Serialize};

use super::push_bounded;
use super::symptoms::Latency;
use crate::model::event::stable_hash;

const SLOW_MS: u64 = 20_000;
const REMEMBERED: usize = 12;
/// A call may take this much longer than it has before and be no news.
const USUAL_RATIO: f64 = 1.5;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SlowCall {
    /// Equal for the same command.
    pub key: i64,
    pub millis: u64,
    /// The longest that it took before: in this session, or in an earlier one of the project.
    pub before: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SlowCalls(pub Vec<SlowCall>);

fn key(latency: &Latency) -> i64 {
    stable_hash(&[&latency.tool]) as i64
}

impl SlowCalls {
    pub fn add(&mut self, latency: &Latency) {
        if latency.millis < SLOW_MS {
            return;
        }
        let known =
            self.0.iter().position(|call| call.key == key(latency)).map(|at| self.0.remove(at));
        let before = known.map_or(0, |known| known.before.max(known.millis));
        push_bounded(
            &mut self.0,
            SlowCall { key: key(latency), millis: latency.millis, before },
            REMEMBERED,
        );
    }

    pub fn is_usual(&self, latency: &Latency) -> bool {
        self.0.iter().any(|call| {
            call.key == key(latency) && latency.millis as f64 <= call.before as f64 * USUAL_RATIO
        })
    }
}
