//! The parts of one step, under the specification's names and those that other writers use.

use serde_json::Value;

use crate::model::event::payload::{ToolAnswer, ToolCall, Usage};
use crate::model::event::{LARGEST_COUNT, Timestamp};

fn first<'a>(object: &'a Value, keys: &[&str]) -> Option<&'a Value> {
    keys.iter().map(|key| &object[*key]).find(|value| !value.is_null())
}

/// A name or an id, which some writers give as a number.
pub fn word(object: &Value, keys: &[&str]) -> Option<String> {
    keys.iter().find_map(|key| match &object[*key] {
        Value::String(text) => Some(text.trim().to_owned()).filter(|text| !text.is_empty()),
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    })
}

fn number(object: &Value, keys: &[&str]) -> Option<f64> {
    let value = first(object, keys)?;
    value
        .as_f64()
        .or_else(|| value.as_str()?.trim().parse().ok())
        .filter(|number| number.is_finite())
}

pub fn count(object: &Value, keys: &[&str]) -> Option<u64> {
    number(object, keys)
        .filter(|count| (0.0..=LARGEST_COUNT as f64).contains(count))
        .map(|count| count as u64)
}

/// A list, or one item written without its brackets.
pub fn items(value: &Value) -> &[Value] {
    match value {
        Value::Array(items) => items,
        Value::Null => &[],
        one => std::slice::from_ref(one),
    }
}

/// Plain text, a list of parts, or any other JSON spelled out.
pub fn text(content: &Value) -> String {
    let part = |part: &Value| match (part.as_str().or(part["text"].as_str()), part["type"].as_str())
    {
        (Some(text), _) => text.to_owned(),
        (None, Some(medium @ ("image" | "audio"))) => {
            format!("[{medium} {}]", part["source"]["path"].as_str().unwrap_or_default())
        }
        _ => part.to_string(),
    };
    items(content).iter().map(part).collect::<Vec<_>>().join("\n")
}

pub fn time(step: &Value) -> Option<Timestamp> {
    let written = step["timestamp"].as_str().and_then(|text| text.parse().ok());
    written.or_else(|| number(step, &["timestamp"]).map(Timestamp::from_epoch))
}

pub fn model(holder: &Value) -> Option<String> {
    word(holder, &["model_name", "model"]).filter(|name| !name.eq_ignore_ascii_case("unknown"))
}

pub fn call_id(call: &Value) -> Option<String> {
    word(call, &["tool_call_id", "id"])
}

pub fn call(call: &Value, id: String) -> ToolCall {
    let holder = if call["function"].is_object() { &call["function"] } else { call };
    let arguments = first(holder, &["arguments", "input"]).map(|given| {
        let decoded = given
            .as_str()
            .and_then(|json| serde_json::from_str(json).ok())
            .filter(Value::is_object);
        decoded.unwrap_or_else(|| given.clone())
    });
    ToolCall {
        name: word(holder, &["function_name", "name"]),
        tool_call_id: Some(id),
        arguments,
        ..ToolCall::default()
    }
}

/// A step's results. Some writers put the only one in place of the observation.
pub fn results(step: &Value) -> &[Value] {
    let observation = &step["observation"];
    let is_empty = observation.as_object().is_some_and(serde_json::Map::is_empty);
    if is_empty { &[] } else { items(observation.get("results").unwrap_or(observation)) }
}

/// ATIF has no field for an error or a duration, so they are looked for where writers leave them.
pub fn answer(result: &Value, step: &Value) -> ToolAnswer {
    let of_step = if results(step).len() == 1 { &step["extra"] } else { &Value::Null };
    let places = [&result["extra"], result, &result["result"], &result["content"], of_step];
    let is_error = places.iter().find_map(|place| {
        let said =
            first(place, &["is_error", "isError", "tool_result_is_error"]).and_then(Value::as_bool);
        let exit_code = || {
            number(place, &["exit_code", "exec_exit_code", "returncode"]).map(|code| code != 0.0)
        };
        said.or_else(|| place["success"].as_bool().map(|success| !success)).or_else(exit_code)
    });
    let elapsed_ms =
        places.iter().find_map(|place| number(place, &["duration_ms", "exec_duration_ms"]));
    let content = if result.is_object() {
        first(result, &["content", "result", "output"])
    } else {
        Some(result)
    };
    ToolAnswer {
        status: is_error.map(|is_error| if is_error { "error" } else { "ok" }.into()),
        elapsed_ms: elapsed_ms.filter(|millis| *millis >= 0.0),
        result: Some(content.map(text).unwrap_or_default().into()),
        ..ToolAnswer::default()
    }
}

/// Whether a step counts more cached tokens than prompt tokens, so its prompt cannot include them.
pub fn counts_cache_apart(step: &Value) -> bool {
    count(&step["metrics"], &["cached_tokens"])
        > count(&step["metrics"], &["prompt_tokens"]).or(Some(0))
}

/// A step's `metrics`, or the run's `final_metrics`.
pub fn usage(metrics: &Value, is_cache_apart: bool) -> Usage {
    let cache_read = count(metrics, &["cached_tokens", "total_cached_tokens"]);
    let cache_creation =
        count(&metrics["extra"], &["cache_creation_input_tokens", "cache_creation_tokens"]);
    let uncached = |prompt: u64| {
        let without = |tokens: u64, part: Option<u64>| {
            tokens.checked_sub(part.unwrap_or(0)).unwrap_or(tokens)
        };
        if is_cache_apart { prompt } else { without(without(prompt, cache_read), cache_creation) }
    };
    Usage {
        input_tokens: count(metrics, &["prompt_tokens", "total_prompt_tokens"]).map(uncached),
        output_tokens: count(metrics, &["completion_tokens", "total_completion_tokens"]),
        cache_read_tokens: cache_read,
        cache_creation_tokens: cache_creation,
        // Writers that do not know the price write zero.
        cost_usd: number(metrics, &["cost_usd", "total_cost_usd"]).filter(|usd| *usd > 0.0),
        ..Usage::default()
    }
}
