//! A payload field whose values `sb` has an enum for, though another program may send any text there.

use std::borrow::Cow;

use serde::de::DeserializeOwned;
use serde::{Serialize, Serializer};
use serde_json::Value;

use super::Outcome;
use super::field::{Field, Slot};
use crate::model::words::words;

words! {
    /// What has become of a message from the operator.
    MessageState { Queued = "queued", Delivered = "delivered", Withdrawn = "withdrawn" }
}

words! {
    /// What a decision is about.
    DecisionSubject {
        Session = "session",
        HealthPolicy = "health_policy",
        ToolRule = "tool_rule",
        /// The agent or its own supervisor carries it out, not `sb`.
        Relayed = "relayed",
    }
}

/// Either is stored as the text that was sent.
#[derive(Clone, Debug, PartialEq)]
pub enum OpenEnum<T> {
    Known(T),
    Other(String),
}

pub trait Spelt: Copy + DeserializeOwned {
    fn spelling(self) -> &'static str;
}

impl Spelt for Outcome {
    fn spelling(self) -> &'static str {
        self.as_str()
    }
}

impl Spelt for MessageState {
    fn spelling(self) -> &'static str {
        self.as_str()
    }
}

impl Spelt for DecisionSubject {
    fn spelling(self) -> &'static str {
        self.as_str()
    }
}

impl<T: Spelt> std::ops::Deref for OpenEnum<T> {
    type Target = str;

    fn deref(&self) -> &str {
        match self {
            Self::Known(word) => word.spelling(),
            Self::Other(text) => text,
        }
    }
}

impl<T: Spelt> Field for OpenEnum<T> {
    fn read(value: Value) -> Result<Self, String> {
        match T::deserialize(&value) {
            Ok(word) if value.is_string() => Ok(Self::Known(word)),
            _ => <String as Field>::read(value).map(Self::Other),
        }
    }

    fn slot(&mut self) -> Option<Slot<'_>> {
        match self {
            Self::Known(_) => None,
            Self::Other(text) => Some(Slot::Text(text)),
        }
    }
}

impl<T: Spelt> Serialize for OpenEnum<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self)
    }
}

impl<T> schemars::JsonSchema for OpenEnum<T> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        String::schema_name()
    }

    fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
        String::json_schema(generator)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_text_is_kept_as_it_was_sent() {
        for (text, word) in [
            ("approved", OpenEnum::Known(Outcome::Approved)),
            ("Approved", OpenEnum::Other("Approved".into())),
            ("escalated", OpenEnum::Other("escalated".into())),
        ] {
            assert_eq!(OpenEnum::read(text.into()).as_ref(), Ok(&word));
            assert_eq!(serde_json::json!(word), text);
        }
    }
}
