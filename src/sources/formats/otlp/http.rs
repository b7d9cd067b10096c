//! OTLP/HTTP as a server speaks it: what it rejects of a request, and how it answers.

use prost::Message;
use serde_json::json;

use super::wire::{Acknowledgement, Failure, Rejection};
use super::{Encoding, Signal, json, protobuf, report};
use crate::model::event::Event;
use crate::model::text::too_deep;
use crate::sources::kit::telemetry::item::Item;
use crate::sources::{Fault, Record};

const MOST_ITEMS: usize = 100_000;

/// Why none of a request is taken.
pub enum Unreadable {
    TooMany(String),
    Invalid(String),
}

/// The records in a request, and what was left out of them.
pub fn read_request(
    body: &[u8],
    encoding: Encoding,
    signal: Signal,
) -> Result<(Vec<Record>, Option<Rejection>), Unreadable> {
    let too_many = || {
        Unreadable::TooMany(format!(
            "over the limit of {MOST_ITEMS} spans or records; send fewer at a time"
        ))
    };
    let items = match encoding {
        Encoding::Json => json::items_of_request(body, MOST_ITEMS + 1),
        Encoding::Protobuf => protobuf::items(body, signal, MOST_ITEMS + 1),
    };
    let mut items = items
        .map_err(|fault| match fault {
            Fault::Json(error) => {
                too_deep(&error).map_or_else(|| format!("not JSON: {error}"), str::to_owned)
            }
            Fault::Invalid(cause) | Fault::UnknownType(cause) => cause,
        })
        .map_err(Unreadable::Invalid)?;
    if items.len() > MOST_ITEMS {
        return Err(too_many());
    }
    let mut rejection: Option<Rejection> = None;
    items.retain(|item| {
        let fault = check(item).err();
        fault
            .map(|cause| rejection.get_or_insert(Rejection { count: 0, cause }).count += 1)
            .is_none()
    });
    Ok((report::records(items), rejection))
}

fn check(item: &Item) -> Result<(), String> {
    let is_id = |id: &str, digits| {
        id.len() == digits
            && id.bytes().all(|it| it.is_ascii_hexdigit())
            && id.bytes().any(|it| it != b'0')
    };
    if item.is_span && !(is_id(&item.trace_id, 32) && is_id(&item.span_id, 16)) {
        return Err(
            "a span needs a trace id of 16 bytes and a span id of 8, neither all zero".into()
        );
    }
    report::session_of(item).map_or(Ok(()), Event::check_session_id)
}

pub fn acknowledgement(
    rejection: Option<Rejection>,
    encoding: Encoding,
    signal: Signal,
) -> Vec<u8> {
    let counted = match signal {
        Signal::Traces => "rejectedSpans",
        Signal::Logs => "rejectedLogRecords",
        Signal::Metrics => "rejectedDataPoints",
    };
    match (encoding, rejection) {
        (Encoding::Protobuf, rejection) => Acknowledgement { rejection }.encode_to_vec(),
        (Encoding::Json, None) => "{}".into(),
        (Encoding::Json, Some(Rejection { count, cause })) => {
            json!({"partialSuccess": {counted: count.to_string(), "errorMessage": cause}})
                .to_string()
                .into()
        }
    }
}

pub fn failure(message: String, encoding: Encoding) -> Vec<u8> {
    match encoding {
        Encoding::Protobuf => Failure { message }.encode_to_vec(),
        Encoding::Json => json!({"message": message}).to_string().into(),
    }
}
