//! The signs of trouble seen over some stretch of a session.

use serde::{Deserialize, Serialize};

use super::loops::{Repeats, Repetition};
use super::tally::{Tallies, Tally};
use super::waste::Waste;
use super::{Rule, push_bounded};

const MOST_TOOLS: usize = 12;
const MOST_PLANS: usize = 16;
const PROVIDER_SIGNS: usize = 8;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Latency {
    pub millis: u64,
    pub seq: i64,
    pub tool: String,
}

/// How full the context was at one event.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ContextReading {
    pub tokens: Option<u64>,
    pub window: Option<u64>,
    pub percent: Option<f64>,
    pub is_guessed: bool,
    pub seq: i64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Symptoms {
    pub cycle: Repetition,
    pub spread: Repetition,
    pub poll: Repetition,
    /// Of answers or compactions.
    pub idling: Repetition,
    pub reported_loops: Tally,
    pub is_loop_blocked: bool,
    /// The most of each kind of waste.
    pub waste: [Tally; Waste::ALL.len()],
    pub failures: Tally,
    pub failures_by_tool: Tallies,
    /// Failures since the agent last changed a file or made two good calls in a row, and the most that there have been.
    pub failures_unmended: u64,
    pub most_failures_unmended: u64,
    pub slowest: Option<Latency>,
    /// The last four latencies.
    pub latencies: Vec<Latency>,
    pub plans: Tallies,
    pub lost_calls: Tally,
    /// The latest provider diagnostics: each one's event and, if it was bad, its words.
    pub provider: Vec<(i64, Option<String>)>,
    pub context_warnings: Tally,
    pub context: ContextReading,
}

impl Symptoms {
    pub fn add_repeats(&mut self, repeats: &Repeats) {
        self.cycle.keep_stronger(&repeats.cycle);
        self.spread.keep_stronger(&repeats.spread);
        self.poll.keep_stronger(&repeats.poll);
    }

    pub fn add_failure(&mut self, tool: &str, label: &str, seq: i64) {
        self.failures.add(seq, label);
        self.failures_unmended += 1;
        self.most_failures_unmended = self.most_failures_unmended.max(self.failures_unmended);
        self.failures_by_tool.add(crate::model::event::stable_hash(&[tool]), seq, tool, MOST_TOOLS);
    }

    pub fn forget_failures_of(&mut self, tool: &str) {
        self.failures_by_tool.0.retain(|(_, tally)| tally.about != tool);
    }

    /// A later figure for the same call replaces the earlier one.
    pub fn add_latency(&mut self, latency: &Latency) {
        self.latencies.retain(|earlier| earlier.seq != latency.seq);
        push_bounded(&mut self.latencies, latency.clone(), 4);
        if self
            .slowest
            .as_ref()
            .is_none_or(|it| it.millis < latency.millis || it.seq == latency.seq)
        {
            self.slowest = Some(latency.clone());
        }
    }

    pub fn add_plan(&mut self, text: &str, seq: i64) {
        let shown = crate::model::text::one_line(text, 60);
        self.plans.add(crate::model::event::stable_hash(&[text]), seq, &shown, MOST_PLANS);
    }

    pub fn add_provider_sign(&mut self, seq: i64, trouble: Option<String>) {
        push_bounded(&mut self.provider, (seq, trouble), PROVIDER_SIGNS);
    }

    /// Forgets everything about behaviour. Context stays until a compaction.
    pub fn clear_behaviour(&mut self) {
        *self = Self {
            context_warnings: std::mem::take(&mut self.context_warnings),
            context: self.context,
            ..Self::default()
        };
    }

    /// Forgets what `rule` measures, which arms it again.
    pub fn forgive(&mut self, rule: Rule) {
        match rule {
            Rule::Loop => {
                (self.cycle, self.spread, self.poll, self.idling, self.reported_loops) =
                    Default::default();
                self.is_loop_blocked = false;
            }
            Rule::FailedTools => {
                (
                    self.failures,
                    self.failures_by_tool,
                    self.failures_unmended,
                    self.most_failures_unmended,
                ) = Default::default();
            }
            Rule::ToolLatency => (self.slowest, self.latencies) = Default::default(),
            Rule::RepeatedPlan => self.plans = Tallies::default(),
            _ => {
                if let Some(waste) = rule.waste() {
                    self.waste[waste as usize] = Tally::default();
                }
            }
        }
    }

    /// Keeps the worse of each sign, so that a flag which clears can still be audited.
    pub fn keep_worst(&mut self, other: &Self) {
        self.cycle.keep_stronger(&other.cycle);
        self.spread.keep_stronger(&other.spread);
        self.poll.keep_stronger(&other.poll);
        self.idling.keep_stronger(&other.idling);
        self.reported_loops.keep_larger(&other.reported_loops);
        self.is_loop_blocked |= other.is_loop_blocked;
        self.failures.keep_larger(&other.failures);
        for (own, other) in self.waste.iter_mut().zip(&other.waste) {
            own.keep_larger(other);
        }
        self.keep_worst_failures(other);
        self.plans.keep_larger(&other.plans);
        self.lost_calls.keep_larger(&other.lost_calls);
        let millis = |latency: Option<&Latency>| latency.map(|latency| latency.millis);
        if millis(other.slowest.as_ref()) > millis(self.slowest.as_ref()) {
            self.slowest.clone_from(&other.slowest);
        }
        if millis(other.rising_latency()) > millis(self.rising_latency()) {
            self.latencies.clone_from(&other.latencies);
        }
        if other.provider.iter().any(|(_, trouble)| trouble.is_some()) {
            self.provider.clone_from(&other.provider);
        }
    }

    pub fn keep_worst_failures(&mut self, other: &Self) {
        self.failures_by_tool.keep_larger(&other.failures_by_tool);
        self.most_failures_unmended = self.most_failures_unmended.max(other.most_failures_unmended);
    }

    pub fn keep_worst_context(&mut self, other: &Self) {
        self.context_warnings.keep_larger(&other.context_warnings);
        if other.context.percent > self.context.percent {
            self.context = other.context;
        }
    }

    /// The latest latency, when each of the last four was longer than the one before.
    pub fn rising_latency(&self) -> Option<&Latency> {
        let rises =
            self.latencies.len() == 4 && self.latencies.is_sorted_by(|a, b| a.millis < b.millis);
        if rises { self.latencies.last() } else { None }
    }
}
