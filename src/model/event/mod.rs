//! Events: what happened in a session, in one vocabulary for every agent. Pure.

mod field;
pub mod fingerprint;
mod kind;
mod native;
mod open_enum;
pub mod payload;
pub mod prompt;
mod prose;
mod provider_usage;
mod response_usage;
mod schema;
mod seal;
mod time;
mod withhold;
mod words;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use xxhash_rust::xxh3::xxh3_64_with_seed;

pub use crate::model::call::Effect;
pub(crate) use crate::model::words::words;
pub use field::LARGEST_COUNT;
pub use kind::{Kind, SUMMARY_BYTES};
pub use open_enum::{DecisionSubject, MessageState, OpenEnum};
pub use prose::add_strings;
pub use response_usage::ResponseUsage;
pub use seal::{Body, BodyHash, INLINE_BYTES};
pub use time::Timestamp;
pub use words::{Control, Origin, Outcome, Presence, Status};

/// Something that happened in a session, not yet stored.
///
/// ```
/// # use sb_cockpit::Event;
/// let call = Event::tool_call("nightly", "c1", "bash", serde_json::json!({"command": "make"}));
/// assert_eq!(call.type_name(), "tool_call");
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Event {
    pub(crate) session_id: String,
    pub(crate) kind: Kind,
    /// The time at the source; the time of receipt when the source gave none.
    pub(crate) ts: Option<Timestamp>,
    pub(crate) id: Option<String>,
    pub(crate) turn_id: Option<String>,
    pub(crate) trace_id: Option<String>,
    pub(crate) parent_trace_id: Option<String>,
    pub(crate) digest: Digest,
}

/// What is worked out from a payload while it is still whole, before it is redacted and cut.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Digest {
    /// Equal for the same call, or the same result with its timings and addresses masked.
    pub fingerprint: Option<u64>,
    pub kind: Option<crate::model::call::CallKind>,
    pub effect: Option<Effect>,
    /// The command, file or address that a call works on.
    pub target: Option<String>,
    pub clues: Vec<crate::model::clues::Clue>,
    /// The payload fields that were cut to a preview, each with the hash of its whole.
    pub bodies: Vec<(String, BodyHash)>,
}

/// A tool call with its whole input.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct ToolInput {
    pub name: String,
    pub tool_call_id: Option<String>,
    pub arguments: Value,
}

/// How much of one of its plan's allowances an agent has used, by its own account.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Quota {
    pub agent: String,
    /// The agent's config folder, of which people keep one for each account.
    pub account: Option<String>,
    pub name: String,
    pub window_minutes: Option<u32>,
    pub used_percent: f64,
    pub resets_at: Option<Timestamp>,
    pub seen_at: Timestamp,
}

impl Quota {
    /// What a reading says of a window that it lacks: that window no longer applies.
    pub fn gone(agent: &str, name: String, seen_at: Timestamp) -> Self {
        Self {
            agent: agent.to_owned(),
            account: None,
            name,
            window_minutes: None,
            used_percent: 0.0,
            resets_at: Some(seen_at),
            seen_at,
        }
    }

    /// An account that is not known may be any.
    pub fn is_of(&self, agent: &str, account: Option<&str>) -> bool {
        self.agent == agent
            && self.account.as_deref().zip(account).is_none_or(|(own, asked)| own == asked)
    }

    /// The name of its account's folder, unless that is the agent's usual one.
    pub fn account_name(&self) -> Option<&str> {
        let name = crate::model::text::paths::file_name(self.account.as_deref()?);
        (name.strip_prefix('.') != Some(&self.agent)).then_some(name)
    }
}

/// What makes an event the same one when it arrives again.
///
/// The scope keeps neighbours close together in the index; a hash alone would scatter every write.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Identity {
    pub scope: i64,
    pub hash: i64,
}

impl Identity {
    /// For ids that mean something only within one session.
    pub fn in_session(session_id: &str, parts: &[&str]) -> Self {
        Self { scope: stable_hash(&[session_id]) as i64, hash: stable_hash(parts) as i64 }
    }

    /// For an agent's globally unique ids, which a fork's copy carries with their original time.
    pub fn global(ts: Timestamp, parts: &[&str]) -> Self {
        Self { scope: ts.day(), hash: stable_hash(parts) as i64 }
    }
}

/// A hash that is the same in every process and release, because it is stored.
pub fn stable_hash(parts: &[&str]) -> u64 {
    parts.iter().fold(0, |seed, part| xxh3_64_with_seed(part.as_bytes(), seed))
}

impl Event {
    pub(crate) fn of(session_id: impl Into<String>, kind: Kind) -> Self {
        Self {
            session_id: session_id.into(),
            kind,
            ts: None,
            id: None,
            turn_id: None,
            trace_id: None,
            parent_trace_id: None,
            digest: Digest::default(),
        }
    }

    /// A turn begins, with the request that started it.
    pub fn turn_start(session_id: &str, request: &str) -> Self {
        Self::of(session_id, Kind::TurnStart(payload::Note::of(request)))
    }

    /// The turn is over, with the agent's answer.
    pub fn turn_end(session_id: &str, answer: &str) -> Self {
        let end = payload::TurnEnd { text: Some(answer.into()), ..Default::default() };
        Self::of(session_id, Kind::TurnEnd(end))
    }

    /// The agent calls a tool.
    pub fn tool_call(session_id: &str, call_id: &str, tool: &str, arguments: Value) -> Self {
        let call = payload::ToolCall {
            name: Some(tool.into()),
            tool_call_id: Some(call_id.into()),
            arguments: Some(arguments),
            ..Default::default()
        };
        Self::of(session_id, Kind::ToolCall(call))
    }

    /// A tool answers with its output, or with its error.
    pub fn tool_result(session_id: &str, call_id: &str, result: Result<&str, &str>) -> Self {
        let (Ok(text) | Err(text)) = result;
        let answer = payload::ToolAnswer {
            tool_call_id: Some(call_id.into()),
            status: Some(if result.is_ok() { "ok" } else { "error" }.into()),
            result: Some(text.into()),
            ..Default::default()
        };
        Self::of(session_id, Kind::ToolResult(answer))
    }

    /// One model response and its uncached tokens.
    pub fn usage(session_id: &str, model: &str, input_tokens: u32, output_tokens: u32) -> Self {
        Self::response_usage(session_id, ResponseUsage::new(model, input_tokens, output_tokens))
    }

    /// One model response, with its cached tokens and its cost.
    pub fn response_usage(session_id: &str, usage: ResponseUsage) -> Self {
        Self::of(session_id, Kind::Usage(usage.into()))
    }

    /// Names the event, so that sending it again stores it once.
    #[must_use]
    pub fn with_id(mut self, id: impl Into<String>) -> Self {
        self.id = Some(id.into());
        self
    }

    /// Sets when it happened. The default is the moment that it is appended.
    #[must_use]
    pub fn at(mut self, ts: Timestamp) -> Self {
        self.ts = Some(ts);
        self
    }

    /// The session that it belongs to.
    pub fn session_id(&self) -> &str {
        &self.session_id
    }

    /// Its `type`, such as `tool_call`.
    pub fn type_name(&self) -> &str {
        self.kind.name()
    }

    /// Its `payload`.
    pub fn payload(&self) -> Value {
        serde_json::to_value(&self.kind).unwrap_or_default()
    }

    /// One line about it. This is the agent's text: escape it before it reaches a terminal.
    pub fn summary(&self) -> String {
        match &self.digest.target {
            Some(target) => format!("{} {target}", self.kind.summary()),
            None => self.kind.summary(),
        }
    }
}

/// A stored event with its place in the record. It serializes as a native event plus
/// `seq`, `received_at` and `origin`.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Envelope {
    /// Rises with every event stored, across all sessions.
    pub seq: i64,
    /// When it happened, by the source's clock.
    pub ts: Timestamp,
    /// When it was stored.
    pub received_at: Timestamp,
    /// How it arrived.
    pub origin: Origin,
    /// What happened.
    pub event: Event,
}

impl Serialize for Envelope {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        use serde::ser::SerializeMap;
        let event = &self.event;
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("seq", &self.seq)?;
        map.serialize_entry("session_id", &event.session_id)?;
        map.serialize_entry("type", event.type_name())?;
        map.serialize_entry("ts", &self.ts)?;
        map.serialize_entry("received_at", &self.received_at)?;
        map.serialize_entry("origin", &self.origin)?;
        map.serialize_entry("id", &event.id)?;
        map.serialize_entry("turn_id", &event.turn_id)?;
        map.serialize_entry("trace_id", &event.trace_id)?;
        map.serialize_entry("parent_trace_id", &event.parent_trace_id)?;
        map.serialize_entry("payload", &event.kind)?;
        if !event.digest.bodies.is_empty() {
            let cut: Vec<_> = event.digest.bodies.iter().map(|(field, _)| field).collect();
            map.serialize_entry("truncated", &cut)?;
        }
        map.end()
    }
}
