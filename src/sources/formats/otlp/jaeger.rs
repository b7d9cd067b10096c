//! A span as Jaeger's UI exports it.

use serde_json::Value;

use crate::model::event::Timestamp;
use crate::sources::kit::json::Loose;
use crate::sources::kit::telemetry::Item;

fn tags(list: Value) -> Value {
    list.into_items()
        .into_iter()
        .map(|mut tag| (tag.remove("key").into_words(), tag.remove("value")))
        .collect()
}

/// Jaeger leaves out an id's leading zeros.
fn id(given: &Value, digits: usize) -> String {
    given.text().map(|text| format!("{:0>digits$}", text.to_ascii_lowercase())).unwrap_or_default()
}

pub fn span(mut span: Value, processes: &Value) -> Item {
    let attributes = tags(span.remove("tags"));
    let process = span
        .get("process")
        .filter(|it| it.is_object())
        .unwrap_or(&processes[span["processID"].text().unwrap_or_default()]);
    let mut resource = tags(process["tags"].clone());
    resource["service.name"] = process["serviceName"].clone();
    let parent = span["references"]
        .items()
        .iter()
        .find(|it| it["refType"] == "CHILD_OF")
        .map_or(&span["parentSpanID"], |it| &it["spanID"]);
    let [start, duration] = ["startTime", "duration"].map(|key| span[key].as_i64().unwrap_or(0));
    let has_failed = attributes["error"] == true
        || attributes["error"] == "true"
        || attributes["otel.status_code"] == "ERROR";
    let item = Item {
        is_span: true,
        name: span["operationName"].owned().unwrap_or_default(),
        trace_id: id(&span["traceID"], 32),
        span_id: id(&span["spanID"], 16),
        parent_span_id: id(parent, 16),
        start: Timestamp::from_micros(start),
        end: Timestamp::from_micros(start.saturating_add(duration)),
        error: has_failed
            .then(|| attributes["otel.status_description"].owned().unwrap_or_default()),
        attributes,
        ..Item::default()
    };
    item.of(&resource)
}
