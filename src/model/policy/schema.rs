//! JSON Schemas of policies, from the table of settings.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde_json::{Map, Value as Json, json};

use super::{Action, Group, Layer, Policy, Preset, Setting, SettingUnit, Value};

/// `number` are the JSON types that a limit may have.
fn settings(generator: &mut SchemaGenerator, number: &[&str]) -> Map<String, Json> {
    let each = |setting: &Setting| {
        let mut schema = match setting.unit() {
            SettingUnit::OnOff => json_schema!({"type": "boolean"}),
            SettingUnit::Choice => generator.subschema_for::<Action>(),
            _ => json_schema!({"type": number, "minimum": 0}),
        };
        schema.insert("description".into(), setting.help().into());
        (setting.name().to_owned(), schema.into())
    };
    Setting::ALL.iter().map(each).collect()
}

/// The check and the tool rules.
fn texts() -> [(String, Json); 3] {
    let rules = json!({"type": "array", "items": {"type": "string"}});
    let check =
        json!({"type": ["string", "null"], "description": "The project's check, a shell line"});
    [("ask".into(), rules.clone()), ("deny".into(), rules), ("verify".into(), check)]
}

impl JsonSchema for Value {
    fn schema_name() -> Cow<'static, str> {
        "SettingValue".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": ["number", "boolean", "string", "null"]})
    }
}

impl JsonSchema for Policy {
    fn schema_name() -> Cow<'static, str> {
        "Policy".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let mut properties = settings(generator, &["number", "null"]);
        properties.extend(texts());
        json_schema!({
            "description": "The policy in force. A limit that is off is null.",
            "type": "object",
            "required": Vec::from_iter(properties.keys()),
            "properties": properties,
        })
    }
}

impl JsonSchema for Layer {
    fn schema_name() -> Cow<'static, str> {
        "Limits".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let mut properties = settings(generator, &["number", "string", "null"]);
        let mut section = properties.clone();
        section.extend(Group::KEYS.map(|key| (key.to_owned(), json!({"type": "string"}))));
        let section =
            json!({"type": "object", "properties": section, "additionalProperties": false});
        properties.extend(texts());
        properties.insert("preset".into(), generator.subschema_for::<Preset>().into());
        properties.insert("limits".into(), json!({"type": "array", "items": section}));
        json_schema!({
            "description": "Settings to apply. A limit is a number, text like \"50k\" or \"2h\", or \"off\".",
            "type": "object",
            "properties": properties,
        })
    }
}
