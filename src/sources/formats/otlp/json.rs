//! OTLP in JSON, read leniently: exporters differ in how they spell keys, ids, numbers and enums.

use std::collections::BTreeMap;

use base64::Engine;
use serde_json::Value;
use serde_json::value::RawValue;

use super::jaeger;
use crate::model::event::Timestamp;
use crate::os::system::decode;
use crate::sources::kit::json::{Loose, parse};
use crate::sources::kit::telemetry::item::{Item, from_nanos, hex};
use crate::sources::{Fault, repair};

/// No span or record that tells anything is shorter.
const SHORTEST_MEMBER: usize = 32;

/// An object's fields, in lower case with no underscores. They are parsed one span at a time, which bounds memory.
struct Fields<'a>(BTreeMap<String, &'a RawValue>);

impl<'a> Fields<'a> {
    fn of(object: &'a RawValue) -> Option<Self> {
        let fields: BTreeMap<String, &RawValue> = serde_json::from_str(object.get()).ok()?;
        Some(Self(
            fields
                .into_iter()
                .map(|(key, value)| (key.replace('_', "").to_lowercase(), value))
                .collect(),
        ))
    }

    fn list(&self, names: &[&str]) -> Vec<&'a RawValue> {
        let given = names.iter().find_map(|name| self.0.get(*name));
        given.and_then(|list| serde_json::from_str(list.get()).ok()).unwrap_or_default()
    }

    fn value(&self, name: &str) -> Result<Value, Fault> {
        Ok(self.0.get(name).map(|value| parse(value.get())).transpose()?.unwrap_or_default())
    }
}

/// One request, several in a row, or a list of them; or what a back end exports.
pub fn items(body: &[u8]) -> Result<Vec<Item>, Fault> {
    let text = decode(body);
    let mut items = Vec::new();
    for document in serde_json::Deserializer::from_str(&repair(&text)).into_iter::<&RawValue>() {
        let document = document?;
        for exported in serde_json::from_str(document.get()).unwrap_or(vec![document]) {
            read_exported(&Fields::of(exported).ok_or_else(not_a_request)?, &mut items)?;
        }
    }
    Ok(items)
}

/// Exactly one request, whose unknown fields are ignored. It stops at `most`.
pub fn items_of_request(body: &[u8], most: usize) -> Result<Vec<Item>, Fault> {
    let text = decode(body);
    let mut items = Vec::new();
    if !text.trim().is_empty() {
        let text = repair(&text);
        let request = Fields::of(serde_json::from_str(&text)?).ok_or_else(not_a_request)?;
        each_member(&request, |member, read, resource| {
            items.push(read(parse(member.get())?).of(resource));
            Ok(items.len() < most)
        })?;
    }
    Ok(items)
}

fn not_a_request() -> Fault {
    Fault::Invalid("not an OTLP request: it has no `resourceSpans` or `resourceLogs`".into())
}

fn read_exported(exported: &Fields<'_>, items: &mut Vec<Item>) -> Result<(), Fault> {
    // Tempo's API puts a request under `trace`, and Jaeger's under `result`.
    let inner = ["trace", "result"].iter().find_map(|key| Fields::of(exported.0.get(*key)?));
    let request = inner.as_ref().unwrap_or(exported);
    let listed: Vec<_> = request.list(&["data"]).into_iter().filter_map(Fields::of).collect();
    let of_jaeger: Vec<_> =
        listed.iter().chain([request]).filter(|trace| trace.0.contains_key("spans")).collect();
    if of_jaeger.is_empty()
        && !request.0.is_empty()
        && !request.0.keys().any(|key| key.starts_with("resource") || key == "batches")
    {
        return Err(not_a_request());
    }
    for trace in of_jaeger {
        let processes = trace.value("processes")?;
        for span in
            trace.list(&["spans"]).into_iter().filter(|span| span.get().len() >= SHORTEST_MEMBER)
        {
            items.push(jaeger::span(parse(span.get())?, &processes));
        }
    }
    each_member(request, |member, read, resource| {
        if member.get().len() >= SHORTEST_MEMBER {
            items.push(read(parse(member.get())?).of(resource));
        }
        Ok(true)
    })
}

/// Visits each span and log record, with its reader and its resource, until `visit` returns false.
fn each_member(
    request: &Fields<'_>,
    mut visit: impl FnMut(&RawValue, fn(Value) -> Item, &Value) -> Result<bool, Fault>,
) -> Result<(), Fault> {
    let is_list = |given: &RawValue| {
        let items = serde_json::from_str::<Option<Vec<&RawValue>>>(given.get());
        items.is_ok_and(|items| items.into_iter().flatten().all(|item| item.get().starts_with('{')))
    };
    for key in ["resourceSpans", "resourceLogs", "resourceMetrics"] {
        if request.0.get(&key.to_lowercase()).is_some_and(|given| !is_list(given)) {
            return Err(Fault::Invalid(format!(
                "not an OTLP request: `{key}` must be a list of objects"
            )));
        }
    }
    // Tempo still exports under the names of OTLP's drafts.
    type JsonShape = ([&'static [&'static str]; 3], fn(Value) -> Item);
    let spans: JsonShape = (
        [&["resourcespans", "batches"], &["scopespans", "instrumentationlibraryspans"], &["spans"]],
        span,
    );
    for ([groups, scopes, members], read) in
        [spans, ([&["resourcelogs"], &["scopelogs"], &["logrecords"]], log_record)]
    {
        for group in request.list(groups).into_iter().filter_map(Fields::of) {
            let resource = attributes(list(&mut group.value("resource")?, "attributes"));
            for member in group
                .list(scopes)
                .into_iter()
                .filter_map(Fields::of)
                .flat_map(|scope| scope.list(members))
            {
                if !visit(member, read, &resource)? {
                    return Ok(());
                }
            }
        }
    }
    Ok(())
}

/// Takes the field that is named so in camel case or in snake case.
fn take(object: &mut Value, name: &str) -> Value {
    let is_named = |key: &str| {
        key.bytes()
            .filter(|byte| *byte != b'_')
            .map(|byte| byte.to_ascii_lowercase())
            .eq(name.bytes())
    };
    let mut fields = object.as_object_mut().into_iter().flatten();
    fields.find(|(key, _)| is_named(key)).map(|(_, value)| value.take()).unwrap_or_default()
}

fn list(object: &mut Value, name: &str) -> Vec<Value> {
    if let Value::Array(items) = take(object, name) { items } else { Vec::new() }
}

fn span(mut span: Value) -> Item {
    let mut status = take(&mut span, "status");
    let has_failed =
        status["code"] == 2 || status["code"].text().is_some_and(|code| code.ends_with("ERROR"));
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
    let bytes = text
        .ends_with('=')
        .then(|| base64::engine::general_purpose::STANDARD.decode(text).ok())
        .flatten();
    bytes.map_or_else(|| text.to_ascii_lowercase(), |bytes| hex(&bytes))
}

fn attributes(pairs: Vec<Value>) -> Value {
    pairs
        .into_iter()
        .map(|mut pair| (pair.remove("key").into_words(), any_value(pair.remove("value"))))
        .collect()
}

fn any_value(typed: Value) -> Value {
    let Value::Object(fields) = typed else { return typed };
    match fields.into_iter().find(|(_, value)| !value.is_null()) {
        Some((kind, mut value)) if kind.starts_with("array") => {
            list(&mut value, "values").into_iter().map(any_value).collect()
        }
        Some((kind, mut value)) if kind.starts_with("kvlist") => {
            attributes(list(&mut value, "values"))
        }
        Some((kind, Value::String(digits))) if kind.starts_with("int") => {
            digits.parse::<i64>().ok().into()
        }
        other => other.map(|(_, value)| value).unwrap_or_default(),
    }
}
