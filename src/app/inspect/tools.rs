//! Tool calls paired with their answers, exactly as the evaluator pairs them.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::app::context::Context;
use crate::error::Result;
use crate::model::call::CallKind;
use crate::model::event::{Effect, Envelope, Kind, Timestamp};
use crate::model::health::State;
use crate::model::pricing::Prices;
use crate::store::{EventFilter, SessionKey};

/// A live view looks this many events back for each call that it shows.
const EVENTS_PER_CALL: usize = 8;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct ToolUse {
    pub seq: i64,
    pub session_id: String,
    pub trace_id: Option<String>,
    pub id: Option<String>,
    pub name: String,
    pub target: Option<String>,
    pub effect: Option<Effect>,
    pub kind: Option<CallKind>,
    /// `requested`, `ok`, `error`, `timeout`, `denied` or `lost`.
    #[serde(deserialize_with = "known_status")]
    pub status: CallStatus,
    pub latency_ms: Option<u64>,
    /// It had had this very result before.
    pub is_repeat: bool,
    pub created_at: Timestamp,
    pub arguments: Option<Value>,
    pub result: Option<String>,
    /// The events that answered it.
    pub answer_seqs: Vec<i64>,
}

impl ToolUse {
    /// Its tool and its target, in at most so many bytes.
    pub fn label(&self, bytes: usize) -> String {
        crate::model::text::one_line(
            &format!("{} {}", self.name, self.target.as_deref().unwrap_or_default()),
            bytes,
        )
    }
}

type CallStatus = &'static str;

fn known_status<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<CallStatus, D::Error> {
    const KNOWN: &[&str] = &["requested", "ok", "error", "timeout", "denied", "lost"];
    let word = String::deserialize(deserializer)?;
    KNOWN
        .iter()
        .copied()
        .find(|known| *known == word)
        .ok_or_else(|| serde::de::Error::unknown_variant(&word, KNOWN))
}

/// Folds one session's events again, and notes each call as the fold last saw it.
pub struct Pairing<'a> {
    prices: &'a Prices,
    state: State,
    pub calls: Vec<ToolUse>,
    by_seq: HashMap<i64, usize>,
}

impl<'a> Pairing<'a> {
    pub fn new(prices: &'a Prices) -> Self {
        Self { prices, state: State::default(), calls: Vec::new(), by_seq: HashMap::new() }
    }

    pub fn take(&mut self, envelope: &Envelope) {
        let event = &envelope.event;
        let made_before = self.state.calls.made;
        self.state.fold(envelope, self.prices);
        if self.state.calls.made > made_before
            && let Some(call) = self.state.calls.recent.last()
        {
            self.by_seq.insert(call.seq, self.calls.len());
            self.calls.push(ToolUse {
                seq: call.seq,
                session_id: event.session_id.clone(),
                trace_id: event.trace_id.clone(),
                id: call.id.clone(),
                name: call.name.clone(),
                target: call.target.clone(),
                effect: call.effect,
                kind: call.kind,
                status: call.status(),
                latency_ms: None,
                is_repeat: false,
                created_at: call.at,
                arguments: if let Kind::ToolCall(call) = &event.kind {
                    call.arguments.clone()
                } else {
                    None
                },
                result: None,
                answer_seqs: Vec::new(),
            });
        }
        for call in &self.state.calls.recent {
            let Some(listed) = self.by_seq.get(&call.seq).map(|at| &mut self.calls[*at]) else {
                continue;
            };
            listed.status = call.status();
            listed.latency_ms = call.latency_ms;
            listed.is_repeat = call.is_repeat;
            if let Kind::ToolResult(answer) | Kind::ToolOutcome(answer) = &event.kind
                && call.answer_seq == envelope.seq
            {
                listed.answer_seqs.push(envelope.seq);
                listed.result =
                    Some(answer.words()).filter(|words| !words.is_empty()).or(listed.result.take());
            }
        }
    }
}

/// The calls among one session's `events`, oldest first.
pub fn pair(prices: &Prices, events: &[Envelope]) -> Vec<ToolUse> {
    let mut pairing = Pairing::new(prices);
    for envelope in events {
        pairing.take(envelope);
    }
    pairing.calls
}

/// Every call of a session and its subagents, oldest first, with its input and result whole.
pub fn tool_calls(context: &Context, session: SessionKey) -> Result<Vec<ToolUse>> {
    let store = &context.store;
    let mut calls = Vec::new();
    for row in store.family_rows(store.session_by_key(session)?)? {
        let mut events = Vec::new();
        store.each_event(row.key, &EventFilter::default(), |envelope, _| events.push(envelope))?;
        context.restore(&mut events)?;
        calls.extend(pair(&store.prices, &events));
    }
    calls.sort_by_key(|call| (call.created_at, call.seq));
    Ok(calls)
}

/// About the last `count` of them, at a cost that does not grow with the session.
pub fn recent_tool_calls(
    context: &Context,
    session: SessionKey,
    count: usize,
) -> Result<Vec<ToolUse>> {
    let store = &context.store;
    let subagents = store.subagents(session)?;
    let filter = EventFilter { limit: Some(count * EVENTS_PER_CALL), ..EventFilter::default() };
    let mut calls = pair(&store.prices, &store.latest_events(session, &filter)?);
    let oldest_listed =
        calls.len().checked_sub(count).and_then(|at| calls.get(at)).map(|call| call.created_at);
    for row in subagents.iter().rev().take(4).filter(|row| Some(row.active_at) >= oldest_listed) {
        calls.extend(pair(&store.prices, &store.latest_events(row.key, &filter)?));
    }
    calls.sort_by_key(|call| (call.created_at, call.seq));
    Ok(calls.split_off(calls.len().saturating_sub(count)))
}
