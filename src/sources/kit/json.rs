//! Reads loose JSON: a field that is missing or of another type is simply not there.

use std::borrow::Cow;

use serde::{Deserializer, de};
use serde_json::Value;
use serde_json::value::RawValue;

use super::thinning::thin;
use crate::model::event::{LARGEST_COUNT, Timestamp, stable_hash};
use crate::model::text::head;
use crate::os::system::decode;
use crate::sources::Fault;

const MOST_DENSE_ITEMS: usize = 300_000;

pub trait Loose {
    /// A string that is not empty.
    fn text(&self) -> Option<&str>;
    fn owned(&self) -> Option<String>;
    /// A count, written as a number or as a string.
    fn count(&self) -> Option<u64>;
    /// A date, or a count since 1970.
    fn time(&self) -> Option<Timestamp>;
    fn items(&self) -> &[Value];
    fn into_items(self) -> Vec<Value>;
    /// Moves a field out, so that a long one is not copied.
    fn remove(&mut self, key: &str) -> Value;
    /// The words in a string, a block or a list of blocks.
    fn into_words(self) -> String;
    /// The JSON that a string holds, or else the value as it is.
    fn decoded(self) -> Value;
}

impl Loose for Value {
    fn text(&self) -> Option<&str> {
        self.as_str().filter(|text| !text.is_empty())
    }

    fn owned(&self) -> Option<String> {
        self.text().map(str::to_owned)
    }

    fn count(&self) -> Option<u64> {
        as_count(self.as_f64().or_else(|| self.as_str()?.trim().parse().ok())?)
    }

    fn time(&self) -> Option<Timestamp> {
        match self {
            Value::String(text) => text.parse().ok(),
            other => other.as_f64().filter(|count| *count > 0.0).map(Timestamp::from_epoch),
        }
    }

    fn items(&self) -> &[Value] {
        self.as_array().map_or(&[], Vec::as_slice)
    }

    fn into_items(self) -> Vec<Value> {
        if let Value::Array(items) = self { items } else { Vec::new() }
    }

    fn remove(&mut self, key: &str) -> Value {
        self.get_mut(key).map(Value::take).unwrap_or_default()
    }

    fn into_words(mut self) -> String {
        match self {
            Value::Null => String::new(),
            Value::String(text) => text,
            Value::Array(blocks) => {
                let texts =
                    blocks.into_iter().map(Self::into_words).filter(|text| !text.is_empty());
                texts.reduce(|text, more| text + "\n" + &more).unwrap_or_default()
            }
            _ if self["text"].is_string() => self.remove("text").into_words(),
            // A stand-in that differs when the pictures do.
            _ if ["image_url", "inlineData"].iter().any(|key| self.get(key).is_some()) => {
                format!("[image {:016x}]", stable_hash(&[&self.to_string()]))
            }
            other => other.to_string(),
        }
    }

    fn decoded(self) -> Value {
        let json = self.as_str().filter(|text| text.trim_start().starts_with(['{', '[']));
        json.and_then(|json| parse(json).ok()).unwrap_or(self)
    }
}

/// Names a figure in `usage` that is there but is not a count, so that it is not taken for 0 in silence.
pub fn check_counts(usage: &Value) -> Result<(), Fault> {
    let is_bad =
        |value: &Value| (value.is_string() || value.is_number()) && value.count().is_none();
    match usage.as_object().into_iter().flatten().find(|(_, value)| is_bad(value)) {
        Some((name, _)) => Err(Fault::Invalid(format!(
            "the token count `{}`, which is not a number from 0 up",
            head(name, 60)
        ))),
        None => Ok(()),
    }
}

/// The same where counts stand among other fields.
pub fn check_named_counts(holder: &Value, keys: &[&str]) -> Result<(), Fault> {
    check_counts(&keys.iter().map(|key| (*key, holder[key].clone())).collect())
}

fn as_count(number: f64) -> Option<u64> {
    (number >= 0.0).then(|| (number as u64).min(LARGEST_COUNT / 4))
}

/// For a typed field: a count, however it is written.
pub fn lenient_count<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<u64>, D::Error> {
    deserializer.deserialize_any(CountVisitor)
}

struct CountVisitor;

impl de::Visitor<'_> for CountVisitor {
    type Value = Option<u64>;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("a token count")
    }

    fn visit_unit<E: de::Error>(self) -> Result<Self::Value, E> {
        Ok(None)
    }

    fn visit_f64<E: de::Error>(self, number: f64) -> Result<Self::Value, E> {
        let fault = || E::custom("a token count is not a number from 0 up");
        as_count(number).map(Some).ok_or_else(fault)
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<Self::Value, E> {
        self.visit_f64(number as f64)
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<Self::Value, E> {
        self.visit_f64(number as f64)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Self::Value, E> {
        self.visit_f64(text.trim().parse().unwrap_or(f64::NAN))
    }
}

/// A record that must be a JSON object.
pub fn object(text: &str) -> Result<Value, Fault> {
    let thinned = thin(text);
    let mut object = Value::Object(thinned.parse()?);
    // A document's own list may be dense too, and each of its items is to be read.
    for key in ["steps", "messages"] {
        if matches!(thinned, Cow::Owned(_))
            && let Some(Ok(items)) =
                object[key].as_str().map(serde_json::from_str::<Vec<&RawValue>>)
        {
            if items.len() > MOST_DENSE_ITEMS {
                return Err(Fault::Invalid(format!(
                    "`{key}` is over the limit of {MOST_DENSE_ITEMS} tiny items"
                )));
            }
            object[key] = items.iter().map(|item| parse(item.get())).collect::<Result<_, _>>()?;
        }
    }
    Ok(object)
}

pub fn parse(text: &str) -> serde_json::Result<Value> {
    thin(text).parse()
}

/// The same from bytes, which may hold broken characters.
pub fn mended_object(bytes: &[u8]) -> Result<Value, Fault> {
    let text = decode(bytes);
    object(&text).or_else(|_| object(&repair(&text)))
}

/// Replaces each `\uD83D` that lacks its other half, as a cut JavaScript string can.
pub fn repair(json: &str) -> Cow<'_, str> {
    let unit = |at: usize| u16::from_str_radix(json.get(at..at + 6)?.strip_prefix("\\u")?, 16).ok();
    let mut repaired = Cow::Borrowed(json);
    let mut at = 0;
    while let Some(found) = json.as_bytes().get(at..).and_then(|rest| memchr::memchr(b'\\', rest)) {
        at += found;
        at += match (unit(at), unit(at + 6)) {
            (Some(0xD800..0xDC00), Some(0xDC00..0xE000)) => 12,
            (Some(0xD800..0xE000), _) => {
                repaired.to_mut().replace_range(at..at + 6, "\\ufffd");
                6
            }
            _ => 2,
        };
    }
    repaired
}
