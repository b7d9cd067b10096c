//! Measures repetition: the same action with the same result, in a cycle or spread among others.
//!
//! Only counts are kept here. Whether a count is a loop is the policy's to say.

use serde::{Deserialize, Serialize};

use super::calls::Call;
use super::push_bounded;
use crate::model::event::Effect;

const LONGEST_CYCLE: usize = 8;
const SPREAD_WINDOW: usize = 20;
const REMEMBERED: usize = 3 * LONGEST_CYCLE;
const SHORTEST_WAIT_MS: u64 = 1000;
const MOST_EVIDENCE: usize = 12;

/// An action and its result.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Pair {
    hash: u64,
    seq: i64,
    /// The agent waited before or during the call.
    is_patient: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Repeated {
    #[default]
    Calls,
    Answer,
    Compaction,
}

/// The strongest repetition of one kind.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Repetition {
    pub of: Repeated,
    pub times: u64,
    /// Calls in one round of a cycle; 0 when the repeats are spread among other calls.
    pub period: usize,
    pub call: String,
    pub evidence: Vec<i64>,
}

impl Repetition {
    pub fn keep_stronger(&mut self, other: &Self) {
        if other.times > self.times {
            self.clone_from(other);
        }
    }
}

/// What one more result showed.
#[derive(Debug, Default)]
pub struct Repeats {
    pub cycle: Repetition,
    pub spread: Repetition,
    /// Either kind, when the agent waits between tries.
    pub poll: Repetition,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LoopWatch {
    pairs: Vec<Pair>,
    /// For each period, how many calls in a row have matched the one a period earlier.
    matched: [u64; LONGEST_CYCLE],
    /// Calls before this one came before the latest new edit, so running them again is progress.
    edited_at: i64,
    has_slept: bool,
    /// What has come again since the last new result of a call, and its hash.
    idling: (Repetition, u64),
}

impl LoopWatch {
    /// Takes one result. None when this action has not had this result lately.
    pub fn observe(
        &mut self,
        call: &Call,
        action: u64,
        result: u64,
        has_failed: bool,
    ) -> Option<Repeats> {
        // A wait that lasts has something alive to wait for.
        let has_waited =
            call.effect == Some(Effect::Wait) && call.latency_ms >= Some(SHORTEST_WAIT_MS);
        if (has_waited || call.effect == Some(Effect::Sleep)) && !has_failed {
            self.has_slept = true;
            return None;
        }
        let is_patient = std::mem::take(&mut self.has_slept)
            || matches!(call.effect, Some(Effect::Poll | Effect::Wait));
        let pair = Pair { hash: action ^ result.rotate_left(17), seq: call.seq, is_patient };
        let mut earlier = self.pairs.iter().rev();
        for matched in &mut self.matched {
            *matched = if earlier.next().is_some_and(|it| it.hash == pair.hash) {
                *matched + 1
            } else {
                0
            };
        }
        let is_new = self.pairs.iter().all(|earlier| earlier.hash != pair.hash);
        push_bounded(&mut self.pairs, pair, REMEMBERED);
        if !is_new {
            return Some(self.repeats(call, pair));
        }
        self.end_idling();
        if matches!(call.effect, Some(Effect::Artifact | Effect::MemoryWrite)) && !has_failed {
            self.edited_at = call.seq;
        }
        None
    }

    pub fn end_idling(&mut self) {
        self.idling = Default::default();
    }

    /// Takes something other than a call that may come again and again.
    pub fn observe_idling(&mut self, of: Repeated, hash: u64, seq: i64) -> Repetition {
        if (self.idling.0.of, self.idling.1) != (of, hash) || self.has_slept {
            self.idling = (Repetition { of, ..Repetition::default() }, hash);
        }
        self.has_slept = false;
        self.idling.0.times += 1;
        push_bounded(&mut self.idling.0.evidence, seq, MOST_EVIDENCE);
        self.idling.0.clone()
    }

    fn repeats(&self, call: &Call, latest: Pair) -> Repeats {
        let newest = |count: usize| &self.pairs[self.pairs.len().saturating_sub(count)..];
        let rounds = |period: usize| 1 + self.matched[period - 1] / period as u64;
        let period = (1..=LONGEST_CYCLE).rev().max_by_key(|period| rounds(*period)).unwrap_or(1);
        let in_cycle = newest((rounds(period) as usize).saturating_mul(period));
        let is_same = |pair: &&Pair| pair.hash == latest.hash && pair.seq >= self.edited_at;
        let spread: Vec<Pair> = newest(SPREAD_WINDOW).iter().filter(is_same).copied().collect();

        let mut repeats = Repeats::default();
        let mut file = |times: u64, period: usize, pairs: &[Pair], is_patient: bool| {
            let evidence = pairs[pairs.len().saturating_sub(MOST_EVIDENCE)..]
                .iter()
                .map(|pair| pair.seq)
                .collect();
            let slot = match period {
                _ if is_patient => &mut repeats.poll,
                0 => &mut repeats.spread,
                _ => &mut repeats.cycle,
            };
            slot.keep_stronger(&Repetition {
                of: Repeated::Calls,
                times,
                period,
                call: call.label(),
                evidence,
            });
        };
        file(rounds(period), period, in_cycle, newest(period).iter().any(|pair| pair.is_patient));
        // A wait anywhere since the last try makes this try a patient one.
        let last_try = spread.iter().rev().nth(1).map_or(latest.seq, |pair| pair.seq);
        let has_waited = latest.is_patient
            || self.pairs.iter().any(|pair| pair.seq > last_try && pair.is_patient);
        file(spread.len() as u64, 0, &spread, has_waited);
        repeats
    }
}
