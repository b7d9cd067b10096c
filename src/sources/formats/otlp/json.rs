//! OTLP in JSON, read leniently: exporters differ in how they spell keys, ids, numbers and enums.

use base64::Engine;
use serde_json::{Value, json};

use crate::model::event::Timestamp;
use crate::sources::kit::json::Loose;
use crate::sources::kit::telemetry::item::{Item, from_nanos, hex};
use crate::sources::{Fault, repair};

/// One request, several in a row, or a list of them.
pub fn items(body: &[u8]) -> Result<Vec<Item>, Fault> {
    let (text, mut items) = (String::from_utf8_lossy(body), Vec::new());
    for document in serde_json::Deserializer::from_str(&repair(&text)).into_iter() {
        match document? {
            Value::Array(requests) => requests.into_iter().try_for_each(|request| read_request(request, &mut items)),
            request => read_request(request, &mut items),
        }?;
    }
    Ok(items)
}

/// Exactly one request, whose unknown fields are ignored.
pub fn items_of_request(body: &[u8]) -> Result<Vec<Item>, Fault> {
    let (text, mut items) = (String::from_utf8_lossy(body), Vec::new());
    let mut request = if text.trim().is_empty() { json!({}) } else { serde_json::from_str(&repair(&text))? };
    request.as_object_mut().into_iter().for_each(|fields| fields.retain(|key, _| key.starts_with("resource")));
    read_request(request, &mut items).map(|()| items)
}

/// Takes the field that is named so in camel case or in snake case.
fn take(object: &mut Value, name: &str) -> Value {
    let is_named =
        |key: &str| key.bytes().filter(|byte| *byte != b'_').map(|byte| byte.to_ascii_lowercase()).eq(name.bytes());
    let mut fields = object.as_object_mut().into_iter().flatten();
    fields.find(|(key, _)| is_named(key)).map(|(_, value)| value.take()).unwrap_or_default()
}

fn list(object: &mut Value, name: &str) -> Vec<Value> {
    if let Value::Array(items) = take(object, name) { items } else { Vec::new() }
}

fn read_request(mut request: Value, items: &mut Vec<Item>) -> Result<(), Fault> {
    if !request
        .as_object()
        .is_some_and(|fields| fields.is_empty() || fields.keys().any(|key| key.starts_with("resource")))
    {
        return Err(Fault::Invalid("not an OTLP request: it has no `resourceSpans` or `resourceLogs`".into()));
    }
    let is_list = |value: &Value| value.is_null() || value.as_array().is_some_and(|it| it.iter().all(Value::is_object));
    if let Some(key) = ["resourceSpans", "resourceLogs", "resourceMetrics"].iter().find(|key| !is_list(&request[key])) {
        return Err(Fault::Invalid(format!("not an OTLP request: `{key}` must be a list of objects")));
    }
    let signals = [
        ("resourcespans", "scopespans", "spans", span as fn(Value) -> Item),
        ("resourcelogs", "scopelogs", "logrecords", log_record),
    ];
    for (groups, scopes, members, read) in signals {
        for mut group in list(&mut request, groups) {
            let resource = attributes(list(&mut take(&mut group, "resource"), "attributes"));
            let members = list(&mut group, scopes).into_iter().flat_map(|mut scope| list(&mut scope, members));
            items.extend(members.map(|member| read(member).of(&resource)));
        }
    }
    Ok(())
}

fn span(mut span: Value) -> Item {
    let mut status = take(&mut span, "status");
    let has_failed = status["code"] == 2 || status["code"].text().is_some_and(|code| code.ends_with("ERROR"));
    Item {
        is_span: true,
        name: take(&mut span, "name").into_words(),
        parent_span_id: id(&take(&mut span, "parentspanid")),
        start: time(&take(&mut span, "starttimeunixnano")).unwrap_or_default(),
        end: time(&take(&mut span, "endtimeunixnano")).unwrap_or_default(),
        error: has_failed.then(|| status.remove("message").into_words()),
        ..common(span)
    }
}

fn log_record(mut record: Value) -> Item {
    let times = ["timeunixnano", "observedtimeunixnano"].map(|name| time(&take(&mut record, name)));
    Item {
        name: take(&mut record, "eventname").into_words(),
        start: times[0].or(times[1]).unwrap_or_default(),
        ..common(record)
    }
}

fn common(mut member: Value) -> Item {
    Item {
        trace_id: id(&take(&mut member, "traceid")),
        span_id: id(&take(&mut member, "spanid")),
        attributes: attributes(list(&mut member, "attributes")),
        ..Item::default()
    }
}

fn time(nanos: &Value) -> Option<Timestamp> {
    nanos.as_u64().or_else(|| nanos.text()?.parse().ok()).map_or_else(|| nanos.time(), from_nanos)
}

/// OTLP asks for hexadecimal; plain protobuf libraries write base64.
fn id(written: &Value) -> String {
    let text = written.text().unwrap_or_default();
    let bytes = text.ends_with('=').then(|| base64::engine::general_purpose::STANDARD.decode(text).ok()).flatten();
    bytes.map_or_else(|| text.to_ascii_lowercase(), |bytes| hex(&bytes))
}

fn attributes(pairs: Vec<Value>) -> Value {
    pairs.into_iter().map(|mut pair| (pair.remove("key").into_words(), any_value(pair.remove("value")))).collect()
}

fn any_value(typed: Value) -> Value {
    let Value::Object(fields) = typed else { return typed };
    match fields.into_iter().find(|(_, value)| !value.is_null()) {
        Some((kind, mut value)) if kind.starts_with("array") => {
            list(&mut value, "values").into_iter().map(any_value).collect()
        }
        Some((kind, mut value)) if kind.starts_with("kvlist") => attributes(list(&mut value, "values")),
        Some((kind, Value::String(digits))) if kind.starts_with("int") => digits.parse::<i64>().ok().into(),
        other => other.map(|(_, value)| value).unwrap_or_default(),
    }
}
