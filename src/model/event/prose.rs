//! The text of an event, as a person would read or search it.

use serde_json::Value;

use super::field::Slot;
use super::{Event, Kind};

/// Appends every string in `value`, each on lines of its own.
pub fn add_strings(value: &Value, text: &mut String) {
    match value {
        Value::String(string) => text.extend([string, "\n"]),
        Value::Array(items) => items.iter().for_each(|item| add_strings(item, text)),
        Value::Object(fields) => fields.values().for_each(|item| add_strings(item, text)),
        _ => {}
    }
}

impl Event {
    /// All that it says, without its ids. Bookkeeping says nothing.
    pub(crate) fn prose(&mut self) -> String {
        let mut text = String::new();
        if !matches!(self.kind, Kind::Usage(_) | Kind::Gate(_) | Kind::Process(_)) {
            self.kind.each_slot(&mut |name, slot| match slot {
                _ if name == "tool_call_id" => {}
                Slot::Text(string) => text.extend([string, "\n"]),
                Slot::Json(value) => add_strings(value, &mut text),
            });
        }
        text
    }
}
