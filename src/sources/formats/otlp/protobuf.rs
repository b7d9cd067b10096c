//! Reads OTLP in protobuf.

use prost::Message;
use prost::encoding::{WireType, decode_key, decode_varint};
use serde_json::Value;

use super::Signal;
use super::wire::{AnyValue, LogRecord, Pair, Request, STATUS_ERROR, Span, Typed};
use crate::sources::Fault;
use crate::sources::kit::telemetry::item::{Item, from_nanos, hex};

/// It stops at `most`.
pub fn items(body: &[u8], signal: Signal, most: usize) -> Result<Vec<Item>, Fault> {
    if is_too_dense(body) {
        return Err(Fault::Invalid(
            "it holds more tiny values than any real request; send fewer at a time".into(),
        ));
    }
    let mut items = Vec::new();
    for group in decode::<Request>(body)?.groups {
        let resource = attributes(group.resource.unwrap_or_default().pairs);
        for member in
            group.scopes.into_iter().flat_map(|scope| scope.members).take(most - items.len())
        {
            match signal {
                Signal::Traces => items.push(span(decode(&member)?).of(&resource)),
                Signal::Logs => items.push(log_record(decode(&member)?).of(&resource)),
                Signal::Metrics => {}
            }
        }
    }
    Ok(items)
}

/// A file has no URL to name its signal, but only a span has an 8-byte id, and a metric's name
/// is where a log record's time would be.
pub fn signal_of(body: &[u8]) -> Signal {
    if is_too_dense(body) {
        return Signal::Traces;
    }
    let scopes =
        Request::decode(body).unwrap_or_default().groups.into_iter().flat_map(|group| group.scopes);
    let first = scopes.flat_map(|scope| scope.members).next().unwrap_or_default();
    match (Span::decode(&*first), LogRecord::decode(&*first)) {
        (Ok(span), _) if span.span_id.len() == 8 && span.trace_id.len() == 16 => Signal::Traces,
        (_, Ok(_)) => Signal::Logs,
        _ => Signal::Metrics,
    }
}

/// Decoded, an empty message takes dozens of times its two bytes.
fn is_too_dense(body: &[u8]) -> bool {
    const ALWAYS_TAKEN: usize = 500_000;
    body.len() > 2 * ALWAYS_TAKEN && nested_fields(body, 0) > ALWAYS_TAKEN + body.len() / 10
}

/// How many strings and messages `bytes` holds at any depth, as far as it reads as a message.
fn nested_fields(mut bytes: &[u8], depth: usize) -> usize {
    let mut count = 0;
    while depth < 100
        && let Ok((_, kind)) = decode_key(&mut bytes)
    {
        let length = match kind {
            WireType::Varint if decode_varint(&mut bytes).is_ok() => continue,
            WireType::SixtyFourBit => 8,
            WireType::ThirtyTwoBit => 4,
            WireType::LengthDelimited => {
                decode_varint(&mut bytes).map_or(usize::MAX, |length| length as usize)
            }
            _ => break,
        };
        let Some((field, rest)) = bytes.split_at_checked(length) else { break };
        if kind == WireType::LengthDelimited {
            count += 1 + nested_fields(field, depth + 1);
        }
        bytes = rest;
    }
    count
}

fn decode<M: Message + Default>(bytes: &[u8]) -> Result<M, Fault> {
    M::decode(bytes).map_err(|error| Fault::Invalid(format!("not an OTLP request ({error})")))
}

/// Strings are declared as bytes, so that one broken character does not fail a whole request.
fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

fn span(span: Span) -> Item {
    Item {
        is_span: true,
        name: text(&span.name),
        trace_id: hex(&span.trace_id),
        span_id: hex(&span.span_id),
        parent_span_id: hex(&span.parent_span_id),
        start: from_nanos(span.start).unwrap_or_default(),
        end: from_nanos(span.end).unwrap_or_default(),
        error: span
            .status
            .filter(|status| status.code == STATUS_ERROR)
            .map(|status| text(&status.message)),
        attributes: attributes(span.attributes),
        ..Item::default()
    }
}

fn log_record(record: LogRecord) -> Item {
    Item {
        name: text(&record.event_name),
        trace_id: hex(&record.trace_id),
        span_id: hex(&record.span_id),
        start: from_nanos(record.time).or(from_nanos(record.observed_time)).unwrap_or_default(),
        attributes: attributes(record.attributes),
        ..Item::default()
    }
}

fn attributes(pairs: Vec<Pair>) -> Value {
    pairs
        .into_iter()
        .map(|pair| (text(&pair.key), any_value(pair.value.unwrap_or_default())))
        .collect()
}

fn any_value(value: AnyValue) -> Value {
    match value.typed {
        None => Value::Null,
        Some(Typed::Text(bytes)) => text(&bytes).into(),
        Some(Typed::Flag(flag)) => flag.into(),
        Some(Typed::Whole(number)) => number.into(),
        Some(Typed::Real(number)) => number.into(),
        Some(Typed::List(list)) => list.values.into_iter().map(any_value).collect(),
        Some(Typed::Map(map)) => attributes(map.pairs),
    }
}
