//! JSON Schemas of the types that read or write their own JSON.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde_json::json;

use super::{Envelope, Event, Kind, Origin, Timestamp};

impl JsonSchema for Timestamp {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "Timestamp".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "string", "format": "date-time"})
    }
}

impl JsonSchema for Event {
    fn schema_name() -> Cow<'static, str> {
        "Event".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let of_type =
            |(name, payload)| json!({"properties": {"type": {"const": name}, "payload": payload}});
        let known = Kind::NAMES.iter().zip(Kind::payload_schemas(generator)).map(of_type);
        let unknown = json!({"properties": {"type": {"not": {"enum": Kind::NAMES}}}});
        let id = json!({"type": ["string", "null"], "maxLength": 256});
        json_schema!({
            "description": "Something that happened in a session. An unknown type is kept, and reported as drift.",
            "type": "object",
            "required": ["session_id", "type"],
            "properties": {
                "session_id": {"type": "string", "minLength": 1, "maxLength": 256},
                "type": {"type": "string", "minLength": 1, "maxLength": 256},
                "payload": {"type": "object"},
                "ts": generator.subschema_for::<Option<Timestamp>>(),
                "id": id, "turn_id": id, "trace_id": id, "parent_trace_id": id,
            },
            "anyOf": Vec::from_iter(known.chain([unknown])),
        })
    }
}

impl JsonSchema for Envelope {
    fn schema_name() -> Cow<'static, str> {
        "Envelope".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "description": "A stored event with its place in the record.",
            "type": "object",
            "allOf": [generator.subschema_for::<Event>()],
            "required": ["seq", "received_at", "origin"],
            "properties": {
                "seq": {"type": "integer"},
                "received_at": generator.subschema_for::<Timestamp>(),
                "origin": generator.subschema_for::<Origin>(),
                "truncated": generator.subschema_for::<Vec<String>>(),
            },
        })
    }
}
