//! The JSON Schema of a stored result.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};

use crate::model::event::Timestamp;
use crate::store::quality::Filed;

impl<T: JsonSchema> JsonSchema for Filed<T> {
    fn schema_name() -> Cow<'static, str> {
        format!("Filed{}", T::schema_name()).into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "type": "object",
            "allOf": [generator.subschema_for::<T>()],
            "required": ["id", "created_at"],
            "properties": {"id": {"type": "integer"}, "created_at": generator.subschema_for::<Timestamp>()},
        })
    }
}
