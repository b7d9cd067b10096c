//! Serde for the model's types that have a JSON form of their own.

use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value as Json, json};

use crate::model::call::CallKind;
use crate::model::event::{Effect, Envelope, Event, Origin, Timestamp};
use crate::model::policy::{Layer, Policy, Setting, Source, Value};

/// Unit tests send every call and answer through JSON, as the link to another machine would.
pub fn carry<T: Serialize + DeserializeOwned>(value: T) -> T {
    #[cfg(test)]
    let value = serde_json::from_str(&serde_json::to_string(&value).unwrap()).unwrap();
    value
}

pub fn pack(value: &impl Serialize) -> crate::error::Result<Box<RawValue>> {
    to_raw_value(value).map_err(|error| {
        crate::Error::Invalid(format!("it cannot be sent to another machine: {error}"))
    })
}

pub fn unpack<T: DeserializeOwned>(json: &RawValue) -> crate::error::Result<T> {
    serde_json::from_str(json.get()).map_err(|error| {
        let cause = crate::model::text::one_line(&error.to_string(), 200);
        crate::Error::Invalid(format!(
            "what was sent cannot be read ({cause}); install the same version of sb on both machines"
        ))
    })
}

impl Serialize for Layer {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.to_json().serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Layer {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::from_json(&Json::deserialize(deserializer)?).map_err(Error::custom)
    }
}

/// Its JSON does not say where each value was set. `PolicyView` has that beside it.
impl<'de> Deserialize<'de> for Policy {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self::default().under(&Layer::deserialize(deserializer)?, Source::Session))
    }
}

impl Serialize for Setting {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

impl<'de> Deserialize<'de> for Setting {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::named(&String::deserialize(deserializer)?).map_err(Error::custom)
    }
}

impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Json::deserialize(deserializer)? {
            Json::Null => Ok(Self::Off),
            Json::Bool(is_on) => Ok(Self::Switch(is_on)),
            number @ Json::Number(_) => {
                f64::deserialize(number).map(Self::Number).map_err(Error::custom)
            }
            action => Deserialize::deserialize(action).map(Self::Action).map_err(Error::custom),
        }
    }
}

impl Serialize for Event {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let native = json!({
            "session_id": self.session_id, "type": self.type_name(), "payload": self.kind, "ts": self.ts, "id": self.id,
            "turn_id": self.turn_id, "trace_id": self.trace_id, "parent_trace_id": self.parent_trace_id,
        });
        native.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Event {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::from_json(Json::deserialize(deserializer)?).map_err(Error::custom)
    }
}

/// Stored events, with the parts of their digests that an envelope's public JSON leaves out.
pub mod envelopes {
    use super::*;

    #[derive(Serialize, Deserialize)]
    struct Sent<E> {
        seq: i64,
        ts: Timestamp,
        received_at: Timestamp,
        origin: Origin,
        event: E,
        kind: Option<CallKind>,
        effect: Option<Effect>,
        target: Option<String>,
        bodies: Vec<(String, u128)>,
    }

    pub fn serialize<S: Serializer>(
        envelopes: &[Envelope],
        serializer: S,
    ) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(envelopes.iter().map(
            |Envelope { seq, ts, received_at, origin, event }| Sent {
                seq: *seq,
                ts: *ts,
                received_at: *received_at,
                origin: *origin,
                event,
                kind: event.digest.kind,
                effect: event.digest.effect,
                target: event.digest.target.clone(),
                bodies: event.digest.bodies.clone(),
            },
        ))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(
        deserializer: D,
    ) -> Result<Vec<Envelope>, D::Error> {
        let receive = |Sent {
                           seq,
                           ts,
                           received_at,
                           origin,
                           mut event,
                           kind,
                           effect,
                           target,
                           bodies,
                       }: Sent<Event>| {
            event.digest.kind = kind;
            event.digest.effect = effect;
            event.digest.target = target;
            event.digest.bodies = bodies;
            Envelope { seq, ts, received_at, origin, event }
        };
        Ok(Vec::deserialize(deserializer)?.into_iter().map(receive).collect())
    }
}

/// One of them.
pub mod envelope {
    use super::*;

    pub fn serialize<S: Serializer>(envelope: &Envelope, serializer: S) -> Result<S::Ok, S::Error> {
        envelopes::serialize(std::slice::from_ref(envelope), serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Envelope, D::Error> {
        envelopes::deserialize(deserializer)?
            .pop()
            .ok_or_else(|| Error::custom("expected an event"))
    }
}
