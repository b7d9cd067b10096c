//! Pairs tool calls with their answers, keeping only those that can still be answered.

use serde::{Deserialize, Serialize};

use super::push_bounded;
use crate::model::call::CallKind;
use crate::model::event::payload::{CallEnd, ToolAnswer};
use crate::model::event::{Effect, Envelope, Origin, Timestamp};

/// More calls than any agent runs at once. Older ones are dropped, and their answers still count.
const MOST_OPEN: usize = 128;
/// A `tool_outcome` may follow a `tool_result`, or the reverse, a few calls later.
const RECENTLY_CLOSED: usize = 8;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Call {
    pub id: Option<String>,
    pub name: String,
    pub target: Option<String>,
    pub effect: Option<Effect>,
    pub kind: Option<CallKind>,
    pub fingerprint: Option<u64>,
    pub seq: i64,
    pub at: Timestamp,
    /// The session's working time when the call was made, so that holds are not latency.
    pub worked_ms: u64,
    pub is_from_hook: bool,
    /// The first call of the reply that made it.
    pub reply_seq: i64,
    /// The latest event that answered it, or 0.
    pub answer_seq: i64,
    pub has_result: bool,
    pub has_outcome: bool,
    /// Its result was compared with earlier ones.
    pub is_compared: bool,
    pub is_repeat: bool,
    pub is_lost: bool,
    pub end: Option<CallEnd>,
    pub latency_ms: Option<u64>,
}

impl Call {
    pub fn new(envelope: &Envelope, id: Option<&str>, name: &str, worked_ms: u64) -> Self {
        let digest = &envelope.event.digest;
        Self {
            id: id.map(str::to_owned),
            name: crate::model::text::head(name, 80).to_owned(),
            target: digest.target.clone(),
            effect: digest.effect,
            kind: digest.kind,
            fingerprint: digest.fingerprint,
            seq: envelope.seq,
            at: envelope.ts,
            worked_ms,
            is_from_hook: envelope.origin == Origin::Hook,
            reply_seq: envelope.seq,
            answer_seq: 0,
            has_result: false,
            has_outcome: false,
            is_compared: false,
            is_repeat: false,
            is_lost: false,
            end: None,
            latency_ms: None,
        }
    }

    pub fn is_answered(&self) -> bool {
        self.has_result || self.has_outcome
    }

    pub fn is_open(&self) -> bool {
        !self.is_answered() && !self.is_lost && self.end.is_none()
    }

    pub fn may_change_things(&self) -> bool {
        let only_looks = matches!(
            self.effect,
            Some(Effect::Context | Effect::MemoryRead | Effect::Delegation | Effect::Sleep)
        );
        !only_looks && self.kind != Some(CallKind::Todo)
    }

    /// `Bash cargo test`.
    pub fn label(&self) -> String {
        match &self.target {
            Some(target) => format!("{} {}", self.name, crate::model::text::one_line(target, 80)),
            None => self.name.clone(),
        }
    }

    pub fn status(&self) -> &'static str {
        match self.end {
            Some(end) => end.as_str(),
            None if self.is_answered() => CallEnd::Succeeded.as_str(),
            None if self.is_lost => "lost",
            None => "requested",
        }
    }

    /// Whether `answer` can belong to this call. Without an id, a name or the order decides.
    pub fn awaits(&self, answer: &ToolAnswer, is_outcome: bool) -> bool {
        let is_missing = if is_outcome { !self.has_outcome } else { !self.has_result };
        is_missing
            && match &answer.tool_call_id {
                Some(id) => self.id.as_ref() == Some(id),
                None => answer.tool().is_none_or(|name| name == self.name) && !self.is_lost,
            }
    }
}

/// Finds the call that `answer` belongs to: the oldest unanswered one, else the newest that has
/// had only the other half of its answer.
pub fn match_answer<'a>(
    mut calls: impl DoubleEndedIterator<Item = &'a Call> + ExactSizeIterator + Clone,
    answer: &ToolAnswer,
    is_outcome: bool,
) -> Option<usize> {
    let unanswered =
        calls.clone().position(|call| call.is_open() && call.awaits(answer, is_outcome));
    unanswered.or_else(|| calls.rposition(|call| call.awaits(answer, is_outcome)))
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Calls {
    pub recent: Vec<Call>,
    pub made: u64,
    pub failed: u64,
    /// Those that were not allowed to run, and the latest of them.
    pub refused: u64,
    pub last_refused_seq: i64,
    /// A call that does more than look has run.
    pub has_acted: bool,
    pub slowest_ms: Option<u64>,
    /// The latest failure: its call, that call's reply, and how many responses there had been.
    pub last_failure: Option<(i64, i64, u64)>,
}

impl Calls {
    pub fn add(&mut self, call: Call) {
        let is_closed = |call: &Call| call.end.is_some() || call.is_lost;
        let mut surplus = self
            .recent
            .iter()
            .filter(|call| is_closed(call))
            .count()
            .saturating_sub(RECENTLY_CLOSED);
        self.recent.retain(|call| {
            let is_dropped = surplus > 0 && is_closed(call);
            surplus -= usize::from(is_dropped);
            !is_dropped
        });
        push_bounded(&mut self.recent, call, MOST_OPEN + RECENTLY_CLOSED);
    }

    pub fn open(&self) -> impl DoubleEndedIterator<Item = &Call> {
        self.recent.iter().filter(|call| call.is_open())
    }
}
