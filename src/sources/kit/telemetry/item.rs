//! A span or a log record, whichever encoding it came in.

use serde_json::Value;

use crate::model::event::Timestamp;
use crate::sources::kit::json::Loose;

#[derive(Default)]
pub struct Item {
    pub is_span: bool,
    pub service: String,
    pub name: String,
    /// In hexadecimal; empty when there is none.
    pub trace_id: String,
    pub span_id: String,
    pub parent_span_id: String,
    pub start: Timestamp,
    pub end: Timestamp,
    /// The status message of a span that failed.
    pub error: Option<String>,
    /// An object, with the resource's attributes under the item's own.
    pub attributes: Value,
}

pub fn hex(id: &[u8]) -> String {
    id.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// None for 0, which stands for an unknown time.
pub fn from_nanos(nanos: u64) -> Option<Timestamp> {
    (nanos > 0).then(|| Timestamp::from_micros((nanos / 1000) as i64))
}

impl Item {
    /// Takes from the resource what names the agent and the session.
    pub fn of(mut self, resource: &Value) -> Self {
        self.service = resource["service.name"].owned().unwrap_or_default();
        if let (Some(own), Some(session)) =
            (self.attributes.as_object_mut(), resource.get("session.id"))
        {
            own.entry("session.id").or_insert_with(|| session.clone());
        }
        if !self.is_span {
            self.name = self.attributes["event.name"].owned().unwrap_or(self.name);
            self.start = self.attributes["event.timestamp"].time().unwrap_or(self.start);
        }
        self.end = self.end.max(self.start);
        self
    }

    /// The first of these attributes that it has.
    pub fn get(&self, keys: &[&str]) -> &Value {
        keys.iter()
            .map(|key| &self.attributes[key])
            .find(|value| !value.is_null())
            .unwrap_or(&Value::Null)
    }

    pub fn text(&self, key: &str) -> Option<&str> {
        self.attributes[key].text()
    }

    pub fn count(&self, key: &str) -> u64 {
        self.attributes[key].count().unwrap_or(0)
    }

    pub fn has_failed(&self) -> bool {
        let success = &self.attributes["success"];
        self.error.is_some()
            || *success == false
            || *success == "false"
            || self.text("error.type").is_some()
    }

    /// Why it failed.
    pub fn cause(&self) -> String {
        let status = self
            .get(&["status_code", "http.response.status_code"])
            .count()
            .map(|code| format!("HTTP {code}"));
        let told = self.error.clone().filter(|message| !message.is_empty());
        told.or(self.get(&["error", "error.message", "error.type"]).owned())
            .or(status)
            .unwrap_or("it failed".into())
    }

    /// A prompt, unless the agent left it out.
    pub fn prompt(&self, key: &str) -> Option<String> {
        self.attributes[key]
            .owned()
            .filter(|text| !matches!(text.as_str(), "<REDACTED>" | "[REDACTED]"))
    }
}
