//! Makes an event fit to store: digested, redacted, and with long fields moved out as bodies.

use std::borrow::Cow;

use serde_json::Value;
use xxhash_rust::xxh3::xxh3_128;

use super::field::Slot;
use super::payload::{TurnEnd, Usage};
use super::{Event, Kind, SUMMARY_BYTES, fingerprint};
use crate::model::call::{Effect, Vocabulary};
use crate::model::clues;
use crate::model::text::secrets::{redact, redact_in_place, redact_start, redact_value};
use crate::model::text::{head, one_line};

/// A field up to this size stays whole in its event.
pub const INLINE_BYTES: usize = 512;
const PREVIEW_BYTES: usize = 200;
/// Redaction looks this far past a cut, so that a secret across the cut is still recognised.
const LOOK_AHEAD_BYTES: usize = 160;

pub type BodyHash = u128;

/// The whole of a long field. It is not redacted until [`Body::into_redacted`].
#[derive(Debug)]
pub struct Body {
    pub hash: BodyHash,
    value: Value,
}

impl Body {
    pub fn new(hash: BodyHash, value: Value) -> Self {
        Self { hash, value }
    }

    pub fn into_redacted(mut self) -> Value {
        redact_value("", &mut self.value);
        self.value
    }
}

impl Event {
    /// Seals the event and returns the long fields that were cut to previews.
    pub(crate) fn seal(&mut self, vocabulary: &Vocabulary) -> Vec<Body> {
        self.work_out_digest(vocabulary);
        let mut bodies = Vec::new();
        let references = &mut self.digest.bodies;
        self.kind.each_slot(&mut |name, slot| {
            if let Some(body) = cut(name, slot) {
                references.push((name.to_owned(), body.hash));
                bodies.push(body);
            }
        });
        bodies
    }

    /// The same for an event that is only counted. It gets no digest but a call's target, and keeps
    /// no text that a count does not go by.
    pub(crate) fn seal_for_counting(&mut self, vocabulary: &Vocabulary) {
        match &mut self.kind {
            Kind::Usage(usage) => usage.text = None,
            Kind::ToolCall(call) => {
                let arguments = call.arguments.take().unwrap_or_default();
                self.digest.target = target_of(vocabulary.describe(call.tool(), &arguments).target);
            }
            kind => kind.each_slot(&mut |name, slot| drop(cut(name, slot))),
        }
    }

    /// Redacts without cutting, for the events that `sb` writes and must read back whole.
    pub(crate) fn redact(&mut self) {
        self.kind.each_slot(&mut |name, slot| match slot {
            Slot::Text(text) => redact_in_place(text),
            Slot::Json(value) => redact_value(name, value),
        });
    }

    /// The value of one field of its payload.
    pub(crate) fn field(&self, name: &str) -> Value {
        self.payload().get_mut(name).map(Value::take).unwrap_or_default()
    }

    /// Gives each field that `stored` has cut the preview of its whole, which `self` holds.
    pub(crate) fn cut_like(&mut self, stored: &Self) {
        let is_cut = |name: &str| stored.digest.bodies.iter().any(|(field, _)| field == name);
        let is_whole = |name: &str| self.digest.bodies.iter().all(|(field, _)| field != name);
        let whole: Vec<_> = stored
            .digest
            .bodies
            .iter()
            .map(|(field, _)| field)
            .filter(|field| is_whole(field))
            .cloned()
            .collect();
        self.kind.each_slot(&mut |name, slot| match slot {
            _ if !is_cut(name) || !whole.iter().any(|field| field == name) => {}
            Slot::Text(text) | Slot::Json(Value::String(text)) => *text = preview(text),
            Slot::Json(value) => *value = preview(&value.to_string()).into(),
        });
        self.digest.bodies.clone_from(&stored.digest.bodies);
    }

    /// Puts back the whole of each cut field that `find` has.
    pub(crate) fn restore(&mut self, mut find: impl FnMut(BodyHash) -> Option<Value>) {
        let references = &mut self.digest.bodies;
        self.kind.each_slot(&mut |name, slot| {
            let Some(at) = references.iter().position(|(field, _)| field == name) else { return };
            match (slot, find(references[at].1)) {
                (Slot::Text(text), Some(Value::String(whole))) => *text = whole,
                (Slot::Json(value), Some(whole)) => *value = whole,
                _ => return,
            }
            references.remove(at);
        });
    }

    fn work_out_digest(&mut self, vocabulary: &Vocabulary) {
        match &self.kind {
            Kind::ToolCall(call) => {
                let arguments = call.arguments.as_ref().unwrap_or(&Value::Null);
                let meaning = vocabulary.describe(call.tool(), arguments);
                self.digest.fingerprint = Some(fingerprint::of_call(call.tool(), arguments));
                let commands = meaning.commands().unwrap_or_default();
                self.digest.effect = Effect::of(&meaning, &commands);
                self.digest.clues = clues::of_call(&meaning, &commands, arguments);
                self.digest.kind = Some(vocabulary.kind_of(call.tool()));
                self.digest.target = target_of(meaning.target);
            }
            Kind::ToolResult(answer) | Kind::ToolOutcome(answer) => {
                let error = || answer.error.as_deref().filter(|error| !error.is_empty());
                let text = match &answer.result {
                    Some(Value::String(text)) => Some(Cow::Borrowed(text.as_str())),
                    Some(other) => Some(other.to_string().into()),
                    None => error().map(Cow::Borrowed),
                };
                self.digest.fingerprint = text.as_deref().map(fingerprint::of_result);
                self.digest.clues = Vec::from_iter(text.as_deref().and_then(clues::of_output));
            }
            Kind::TurnStart(note) => {
                self.digest.fingerprint = note.words().map(fingerprint::of_result)
            }
            Kind::Response(note) => self.digest.read_answer(note.words()),
            Kind::TurnEnd(TurnEnd { text, .. }) | Kind::Completed(Usage { text, .. }) => {
                self.digest.read_answer(text.as_deref())
            }
            _ => {}
        }
    }
}

impl super::Digest {
    fn read_answer(&mut self, answer: Option<&str>) {
        self.fingerprint = answer.map(fingerprint::of_result);
        self.clues = Vec::from_iter(answer.and_then(clues::of_answer));
    }
}

fn target_of(whole: Option<String>) -> Option<String> {
    whole.map(|text| one_line(&preview(&text), SUMMARY_BYTES))
}

fn preview(text: &str) -> String {
    let start = head(text, PREVIEW_BYTES + LOOK_AHEAD_BYTES);
    let clean = if start.len() < text.len() { redact_start(start) } else { redact(text) };
    let is_cut = start.len() < text.len() || clean.len() > PREVIEW_BYTES;
    [head(&clean, PREVIEW_BYTES), if is_cut { "…" } else { "" }].concat()
}

fn cut(name: &str, slot: Slot<'_>) -> Option<Body> {
    match slot {
        Slot::Text(text) | Slot::Json(Value::String(text)) if text.len() > INLINE_BYTES => {
            let whole = std::mem::replace(text, preview(text));
            Some(Body { hash: xxh3_128(whole.as_bytes()), value: Value::String(whole) })
        }
        Slot::Text(text) => {
            redact_in_place(text);
            None
        }
        Slot::Json(value) if weight(value) > INLINE_BYTES => {
            let json = value.to_string();
            // Inverted, so that a string which spells this JSON is a different body.
            let hash = !xxh3_128(json.as_bytes());
            Some(Body { hash, value: std::mem::replace(value, preview(&json).into()) })
        }
        Slot::Json(value) => {
            redact_value(name, value);
            None
        }
    }
}

/// Roughly the bytes that `value` takes as JSON.
fn weight(value: &Value) -> usize {
    match value {
        Value::String(text) => text.len(),
        Value::Array(items) => items.iter().map(|item| 1 + weight(item)).sum(),
        Value::Object(fields) => fields.iter().map(|(key, item)| key.len() + weight(item)).sum(),
        _ => 4,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_across_the_cut_leaves_no_part_behind() {
        let key = format!("ghp_{}", "Zq9".repeat(12));
        for padding in 150..400 {
            let text = format!("{} {key} {}", "x".repeat(padding), "y".repeat(600));
            let mut event = Event::tool_result("s", "c", Ok(&text));
            let body = event.seal(crate::sources::vocabulary()).remove(0).into_redacted();
            assert!(!format!("{} {body}", event.payload()).contains("Zq9"), "{padding}");
        }
    }

    #[test]
    fn a_cut_field_comes_back_whole() {
        let arguments = serde_json::json!({"file_path": "a.rs", "content": "é".repeat(900)});
        let mut event = Event::tool_call("s", "c", "Write", arguments.clone());
        let mut body = event.seal(crate::sources::vocabulary()).pop().map(Body::into_redacted);
        assert!(event.payload().to_string().len() < 400);
        assert_eq!(event.summary(), "Write a.rs");
        event.restore(|_| body.take());
        assert_eq!(event.payload()["arguments"], arguments);
        assert!(event.digest.bodies.is_empty());
    }
}
