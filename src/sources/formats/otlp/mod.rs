//! OpenTelemetry: OTLP requests, as bodies or saved in files.

mod file;
mod http;
mod jaeger;
mod json;
mod protobuf;
mod report;
pub mod wire;

use std::path::Path;

use crate::sources::kit::telemetry::Item;
use crate::sources::{Fault, Layout, Record, Source};

pub use http::{Unreadable, acknowledgement, failure, read_request};

pub struct Otlp;

#[derive(Clone, Copy, serde::Serialize, serde::Deserialize)]
pub enum Encoding {
    Json,
    Protobuf,
}

impl Encoding {
    pub fn media_type(self) -> &'static str {
        match self {
            Self::Json => "application/json",
            Self::Protobuf => "application/x-protobuf",
        }
    }
}

#[derive(Clone, Copy, serde::Serialize, serde::Deserialize)]
pub enum Signal {
    Traces,
    Logs,
    /// They only sum up what the other two tell one by one, so they give no records.
    Metrics,
}

/// The records in one request, which `Recorder::take_all` stores once they are sealed.
/// JSON names its own signal.
pub fn read_body(body: &[u8], encoding: Encoding, signal: Signal) -> Result<Vec<Record>, Fault> {
    let items: Vec<Item> = match encoding {
        Encoding::Json => json::items(body)?,
        Encoding::Protobuf => protobuf::items(body, signal, usize::MAX)?,
    };
    Ok(report::records(items))
}

/// Whether it starts as Tempo or Jaeger starts an export.
fn is_from_back_end(head: &str) -> bool {
    let first_key = head
        .trim_start_matches(|letter: char| letter.is_whitespace() || "[{".contains(letter))
        .split('"')
        .nth(1);
    let has_any = |keys: &[&str]| keys.iter().any(|key| head.contains(&format!("\"{key}\"")));
    match first_key {
        Some("batches" | "trace" | "result") => {
            has_any(&["scopeSpans", "instrumentationLibrarySpans"])
        }
        Some("data" | "traceID" | "spans" | "processes") => {
            has_any(&["spanID"]) && has_any(&["operationName"])
        }
        _ => false,
    }
}

impl Source for Otlp {
    fn name(&self) -> &'static str {
        "otlp"
    }

    fn title(&self) -> &'static str {
        "OTLP"
    }

    fn recognises(&self, path: &Path, head: &str) -> bool {
        let names_signal = |line: &str| {
            let start = line
                .trim_start_matches(|letter: char| letter.is_whitespace() || "[{".contains(letter));
            let key = start
                .strip_prefix("\"resource")
                .and_then(|rest| rest.split('"').next())
                .unwrap_or_default();
            ["spans", "logs", "metrics"]
                .iter()
                .any(|signal| key.trim_start_matches('_').eq_ignore_ascii_case(signal))
        };
        let starts_request = head
            .lines()
            .take(8)
            .filter(|line| line.starts_with('{'))
            .chain([head])
            .any(names_signal);
        starts_request
            || is_from_back_end(head)
            || file::is_protobuf(path) && head.starts_with(['\n', '\0'])
    }

    fn layout(&self, log: &Path) -> Layout {
        file::layout(log)
    }
}
