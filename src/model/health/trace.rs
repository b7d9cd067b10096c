//! The running summary of one turn, kept so that listing traces reads no events.

use serde::{Deserialize, Serialize};

use super::spend::Share;
use super::state::State;
use crate::model::event::payload::TurnEnd;
use crate::model::event::{
    Envelope, Kind, Origin, Outcome, SUMMARY_BYTES, Status, Timestamp, words,
};
use crate::model::pricing::Prices;
use crate::model::text::one_line;

words! {
    #[derive(Default)]
    TraceStatus {
        #[default]
        Running = "running",
        Completed = "completed",
        Failed = "failed",
        /// A policy or an operator stopped it.
        Blocked = "blocked",
        Interrupted = "interrupted",
        /// The record stops, or the next turn starts, with no end to this one.
        Unfinished = "unfinished",
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TraceSummary {
    pub status: TraceStatus,
    pub request: Option<String>,
    pub has_start: bool,
    pub model: Option<String>,
    pub started_at: Timestamp,
    pub last_at: Timestamp,
    pub first_seq: i64,
    pub last_seq: i64,
    pub end_reason: Option<String>,
    pub tool_calls: u64,
    pub failed_tool_calls: u64,
    pub policy_decisions: u64,
    pub usage: Share,
    pub has_replied: bool,
    has_error: bool,
}

/// Gives one event to its session's state and, if it belongs to a turn, to that turn's summary.
/// The caller is to [`State::describe`] it, unless another follows.
pub fn fold_with_trace(
    state: &mut State,
    summary: Option<&mut TraceSummary>,
    envelope: &Envelope,
    prices: &Prices,
) {
    let failed_before = state.calls.failed;
    state.fold_undescribed(envelope, prices);
    if let Some(summary) = summary {
        summary.fold(envelope, state, state.calls.failed - failed_before, prices);
    }
}

impl TraceSummary {
    fn fold(&mut self, envelope: &Envelope, state: &State, failures: u64, prices: &Prices) {
        if self.first_seq == 0 {
            self.first_seq = envelope.seq;
            self.started_at = envelope.ts;
        }
        self.last_seq = envelope.seq;
        self.failed_tool_calls += failures;
        self.has_replied = state.life.has_replied;
        if self.status == TraceStatus::Running {
            self.last_at = self.last_at.max(envelope.ts);
        }
        let line = |text: &str| one_line(text, SUMMARY_BYTES);
        match &envelope.event.kind {
            Kind::TurnStart(note) => {
                self.request = self.request.take().or(note.words().map(line));
                self.started_at = self.started_at.min(envelope.ts);
                self.has_start = true;
            }
            Kind::ToolCall(_) => self.tool_calls += 1,
            Kind::Usage(usage) => {
                self.model.clone_from(&state.about.model);
                self.usage.add(&Share::of(usage, self.model.as_deref(), envelope.ts, prices));
                self.has_error = false;
            }
            Kind::Error(_) => self.has_error = true,
            Kind::Completed(done) => {
                if self.usage.responses == 0 && done.has_tokens() {
                    self.model.clone_from(&state.about.model);
                    self.usage = Share::of(done, self.model.as_deref(), envelope.ts, prices);
                }
                self.end(TraceStatus::Completed, Some("completed"));
            }
            Kind::TurnEnd(end) => {
                let status = match end.reason.as_deref() {
                    Some(TurnEnd::INTERRUPTED) => TraceStatus::Interrupted,
                    Some(TurnEnd::STOPPED_BY_HOOK | TurnEnd::BLOCKED) => TraceStatus::Blocked,
                    _ if self.has_error => TraceStatus::Failed,
                    _ => TraceStatus::Completed,
                };
                self.end(status, end.reason.as_deref().or(Some("the agent ended its turn")));
            }
            Kind::PolicyDecision(decision) => {
                self.policy_decisions += 1;
                let is_own_ruling =
                    envelope.origin == Origin::Control && !decision.is_for_another();
                let outcome = if is_own_ruling {
                    decision.outcome.as_deref().and_then(Outcome::from_word)
                } else {
                    None
                };
                match outcome {
                    Some(Outcome::Denied | Outcome::Expired | Outcome::Paused) => {
                        self.end(TraceStatus::Blocked, decision.reason.as_deref());
                    }
                    Some(Outcome::Cancelled) => {
                        self.end(TraceStatus::Interrupted, decision.reason.as_deref())
                    }
                    Some(Outcome::Resumed) if state.life.phase == Status::Running => {
                        self.status = TraceStatus::Running;
                        self.end_reason = None;
                    }
                    _ => {}
                }
            }
            Kind::SessionState(info) => match info.new_status() {
                Ok(Some(Status::Failed)) => {
                    self.end(TraceStatus::Failed, info.reason.as_deref().or(Some("failed")))
                }
                Ok(Some(Status::Cancelled)) => {
                    self.end(TraceStatus::Interrupted, info.reason.as_deref().or(Some("cancelled")))
                }
                Ok(Some(Status::Completed | Status::Idle)) => {
                    self.end(TraceStatus::Completed, info.reason.as_deref().or(Some("completed")))
                }
                _ => {}
            },
            _ => {}
        }
    }

    /// It has calls but, so far, no request.
    pub fn awaits_start(&self) -> bool {
        !self.has_start && self.status == TraceStatus::Running
    }

    /// The first ending stands.
    fn end(&mut self, status: TraceStatus, reason: Option<&str>) {
        if self.status == TraceStatus::Running {
            self.status = status;
            self.end_reason = reason.map(|text| one_line(text, 2 * SUMMARY_BYTES));
        }
    }
}
