//! The types that a payload's fields may have, and how each is read from loose JSON.

use serde_json::{Map, Value};

use super::{Control, Presence, Timestamp};
use crate::model::text::one_line;

pub type Fields = Map<String, Value>;

/// A field that can hold text from outside, and so must be redacted and may be long.
pub enum Slot<'a> {
    Text(&'a mut String),
    Json(&'a mut Value),
}

pub trait Field: Sized {
    /// Fails with what was expected.
    fn read(value: Value) -> Result<Self, String>;

    fn slot(&mut self) -> Option<Slot<'_>> {
        None
    }
}

/// Moves `name` out of `fields`. A null stays behind, so the payload is stored as it was sent.
pub fn take<T: Field>(fields: &mut Fields, name: &str) -> Result<Option<T>, String> {
    if fields.get(name).is_none_or(Value::is_null) {
        return Ok(None);
    }
    let read = fields.remove(name).map(T::read).transpose();
    read.map_err(|cause| format!("`{name}`: {cause}"))
}

fn mismatch(value: &Value, expected: &str) -> String {
    format!("expected {expected}, found {}", one_line(&value.to_string(), 40))
}

fn number(value: &Value) -> Option<f64> {
    let parsed = value.as_f64().or_else(|| value.as_str()?.trim().parse().ok());
    parsed.filter(|number| number.is_finite() && *number >= 0.0)
}

impl Field for Value {
    fn read(value: Value) -> Result<Self, String> {
        Ok(value)
    }

    fn slot(&mut self) -> Option<Slot<'_>> {
        Some(Slot::Json(self))
    }
}

impl Field for String {
    fn read(value: Value) -> Result<Self, String> {
        Ok(match value {
            Value::String(text) => text,
            other => other.to_string(),
        })
    }

    fn slot(&mut self) -> Option<Slot<'_>> {
        Some(Slot::Text(self))
    }
}

/// Above any real count, and low enough that a handful can be added without overflow.
pub const LARGEST_COUNT: u64 = 1 << 53;

impl Field for u64 {
    fn read(value: Value) -> Result<Self, String> {
        number(&value)
            .filter(|count| count.fract() == 0.0 && *count <= LARGEST_COUNT as f64)
            .map(|count| count as u64)
            .ok_or_else(|| mismatch(&value, "a whole number from 0 to 2^53"))
    }
}

impl Field for f64 {
    fn read(value: Value) -> Result<Self, String> {
        number(&value).ok_or_else(|| mismatch(&value, "a number, 0 or more"))
    }
}

impl Field for bool {
    fn read(value: Value) -> Result<Self, String> {
        match value.to_string().trim_matches('"').to_lowercase().as_str() {
            "true" | "1" => Ok(true),
            "false" | "0" => Ok(false),
            _ => Err(mismatch(&value, "true or false")),
        }
    }
}

impl Field for Timestamp {
    fn read(value: Value) -> Result<Self, String> {
        match &value {
            Value::String(text) => text.parse(),
            _ => number(&value).map(Self::from_epoch).ok_or_else(|| mismatch(&value, "a time")),
        }
    }
}

impl Field for Presence {
    fn read(value: Value) -> Result<Self, String> {
        value.as_str().and_then(Self::from_word).ok_or_else(|| mismatch(&value, &Self::choices()))
    }
}

impl Field for Control {
    fn read(value: Value) -> Result<Self, String> {
        value.as_str().and_then(Self::from_word).ok_or_else(|| mismatch(&value, &Self::choices()))
    }
}
