//! Reads the native event format: one JSON object with `session_id`, `type` and `payload`.

use serde_json::Value;

use super::field::{Fields, take};
use super::{Event, Kind};
use crate::model::text::suggestion;

const LONGEST_ID: usize = 256;

/// Keys of a stored envelope, so that what `sb` prints can be sent back to it.
const ENVELOPE_KEYS: &[&str] = &["seq", "received_at", "origin", "truncated", "stored"];

impl Event {
    /// Reads an event of any type from its JSON form, as `sb emit` takes it.
    ///
    /// # Errors
    /// Says which key is missing or has the wrong kind of value.
    pub fn from_json(json: Value) -> Result<Self, String> {
        let Value::Object(mut fields) = json else {
            return Err("expected an object with `session_id`, `type` and `payload`".into());
        };
        let session_id = required(&mut fields, "session_id")?;
        let typed_name = required(&mut fields, "type")?;
        let mut payload = match take(&mut fields, "payload")? {
            None => Fields::new(),
            Some(Value::Object(payload)) => payload,
            Some(_) => return Err("`payload` must be an object".into()),
        };
        let ts = take(&mut fields, "ts")?;
        let id = identifier(&mut fields, "id")?;
        let turn_id = identifier(&mut fields, "turn_id")?;
        let trace_id = identifier(&mut fields, "trace_id")?;
        let parent_trace_id = identifier(&mut fields, "parent_trace_id")?;
        // A key written beside the payload instead of inside it is not thrown away.
        for (key, value) in fields {
            if !value.is_null() && !ENVELOPE_KEYS.contains(&key.as_str()) {
                payload.entry(key).or_insert(value);
            }
        }
        let known_name = Kind::NAMES.iter().find(|name| name.eq_ignore_ascii_case(&typed_name));
        let mut kind = Kind::read(known_name.unwrap_or(&typed_name.as_str()), payload)?;
        if let Kind::Usage(usage) | Kind::Completed(usage) = &mut kind {
            usage.adopt_provider_names()?;
        }
        if let Kind::Session(info) | Kind::SessionState(info) = &kind {
            info.new_status()?;
        }
        Ok(Self { ts, id, turn_id, trace_id, parent_trace_id, ..Self::of(session_id, kind) })
    }

    pub(crate) fn check_session_id(id: &str) -> Result<(), String> {
        if id.trim().is_empty() || id.len() > LONGEST_ID || id.contains(char::is_control) {
            return Err(format!(
                "a session id is 1 to {LONGEST_ID} bytes with no control characters"
            ));
        }
        Ok(())
    }
}

fn identifier(fields: &mut Fields, name: &str) -> Result<Option<String>, String> {
    if fields.get(name).is_some_and(|value| value.is_object() || value.is_array()) {
        return Err(format!("`{name}` must be text"));
    }
    let Some(text) = take::<String>(fields, name)? else { return Ok(None) };
    let text = text.trim();
    if text.len() > LONGEST_ID || text.contains(char::is_control) {
        return Err(format!(
            "`{name}` must be at most {LONGEST_ID} bytes with no control characters"
        ));
    }
    Ok((!text.is_empty()).then(|| text.to_owned()))
}

fn required(fields: &mut Fields, name: &str) -> Result<String, String> {
    identifier(fields, name)?.ok_or_else(|| {
        match fields.keys().find(|key| *key != name && !suggestion(key, [name]).is_empty()) {
            Some(key) => format!("`{name}` is missing; rename `{key}` to it"),
            None => format!("`{name}` is missing"),
        }
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_payload_is_kept_as_it_was_sent() {
        let payload =
            json!({"tool_name": "bash", "status": "ok", "retryable": false, "error": null});
        let line = json!({"session_id": "s", "type": "Tool_Outcome", "payload": payload});
        let event = Event::from_json(line).unwrap();
        assert_eq!((event.type_name(), event.payload()), ("tool_outcome", payload));
    }

    #[test]
    fn a_wrong_value_names_its_key() {
        let fault = |json| Event::from_json(json).unwrap_err();
        let negative = json!({"session_id": "s", "type": "usage", "payload": {"input_tokens": -1}});
        assert!(fault(negative).starts_with("`input_tokens`: expected a whole number"));
        let misspelt = json!({"sessionId": "s", "type": "usage"});
        assert_eq!(fault(misspelt), "`session_id` is missing; rename `sessionId` to it");
        let status =
            json!({"session_id": "s", "type": "session_state", "payload": {"status": "dun"}});
        assert!(fault(status).contains("not one of queued, running"));
    }
}
