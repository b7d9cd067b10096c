//! The latest event of each kind that a snapshot links to, and how many there were.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::push_bounded;
use crate::model::event::payload::MemoryProposal;
use crate::model::event::{Envelope, SUMMARY_BYTES, Timestamp};
use crate::model::text::one_line;

/// A pointer to an event, with enough of it to show.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Mark {
    pub seq: i64,
    pub ts: Timestamp,
    pub label: String,
    pub status: String,
    pub text: String,
    pub reference: Option<String>,
}

impl Mark {
    pub fn new(envelope: &Envelope, label: &str, status: &str, text: &str) -> Self {
        Self {
            seq: envelope.seq,
            ts: envelope.ts,
            label: one_line(label, SUMMARY_BYTES),
            status: one_line(status, 40),
            text: one_line(text, 2 * SUMMARY_BYTES),
            reference: None,
        }
    }

    pub fn referring_to(self, reference: Option<&str>) -> Self {
        Self { reference: reference.map(str::to_owned), ..self }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Series {
    pub count: u64,
    pub latest: Option<Mark>,
}

impl Series {
    pub fn add(&mut self, mark: Mark) {
        self.count += 1;
        self.latest = Some(mark);
    }
}

pub const MEMORY_SPACES: [&str; 4] = ["per_session", "per_agent", "shared", "promoted_durable"];

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct MemoryUse {
    pub proposals: Series,
    /// Items in each of [`MEMORY_SPACES`].
    pub items: [u64; 4],
    pub confidence_sum: f64,
    pub confidence_count: u64,
    /// The latest reads and writes.
    pub recent: Vec<Mark>,
}

impl MemoryUse {
    pub fn touch(&mut self, mark: Mark) {
        push_bounded(&mut self.recent, mark, 3);
    }

    pub fn propose(&mut self, proposal: &MemoryProposal, mark: Mark) {
        match proposal.items.as_ref().and_then(Value::as_array) {
            Some(items) => {
                for item in items {
                    self.add_item(item["scope"].as_str(), item["confidence"].as_f64());
                }
            }
            None => self.add_item(proposal.scope.as_deref(), proposal.confidence),
        }
        self.proposals.add(mark.clone());
        self.touch(mark);
    }

    /// A write to one of the agent's memory files, which takes effect with no review.
    pub fn write_file(&mut self, mark: Mark) {
        self.add_item(Some("long_term"), None);
        self.proposals.add(mark.clone());
        self.touch(mark);
    }

    fn add_item(&mut self, scope: Option<&str>, confidence: Option<f64>) {
        let space = match scope.unwrap_or_default() {
            "agent" | "per_agent" => 1,
            "shared" | "team" => 2,
            "long_term" => 3,
            _ => 0,
        };
        self.items[space] += 1;
        self.confidence_sum += confidence.unwrap_or(0.0);
        self.confidence_count += u64::from(confidence.is_some());
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Trail {
    pub events: Series,
    pub decisions: Series,
    /// The policy and the change that the latest decision names.
    pub decision_terms: (String, String),
    pub checkpoints: Series,
    pub artifacts: Series,
    pub artifact_role: Option<String>,
    pub outbound: Series,
    pub outcome: Option<Mark>,
    pub output: Option<Mark>,
    pub error: Option<Mark>,
    pub turn_start_seq: i64,
    /// The limits that the agent has been told it is near.
    pub told: Vec<String>,
    pub handed_over_to: Option<String>,
    pub turn_end: Option<Mark>,
    /// When a person last said that it wants nothing of them.
    pub dismissed_seq: i64,
    /// A request that the agent made in its own system.
    pub own_request: Option<Mark>,
    pub memory: MemoryUse,
    pub unknown_types: Series,
    pub loop_warnings: u64,
    pub context_warnings: u64,
    pub compactions: u64,
    pub transport_diagnostics: u64,
    pub rewinds: u64,
    /// What still ran when a turn ended, and will start the next.
    pub background_work: Option<Mark>,
}

impl Trail {
    /// What the latest turn left running.
    pub fn awaited_work(&self) -> Option<&str> {
        let work = self.background_work.as_ref()?;
        (work.seq > self.turn_start_seq).then_some(&work.text)
    }
}
