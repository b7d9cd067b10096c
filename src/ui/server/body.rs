//! Reading a request's body within its limits.

use std::io::Read;
use std::time::Duration;

use axum::extract::Request;
use axum::http::{HeaderMap, StatusCode};
use serde::de::DeserializeOwned;
use tokio_stream::StreamExt;

use super::refusal::{Refusal, Reply};
use crate::model::text::too_deep;

/// For events and telemetry. It is what OTLP recommends.
pub const LARGEST_BATCH: usize = 20 << 20;
pub const LARGEST_ORDER: usize = 1 << 20;
const TIMEOUT: Duration = Duration::from_secs(30);

/// A body as it was sent.
pub struct Packed {
    bytes: Vec<u8>,
    is_gzip: bool,
    limit: usize,
}

pub fn header_text<'a>(headers: &'a HeaderMap, name: &str) -> &'a str {
    headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default().trim()
}

fn too_large(limit: usize) -> Refusal {
    let detail = format!(
        "the body is over the limit of {} MiB, packed or not; send less at a time",
        limit >> 20
    );
    Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, detail)
}

pub async fn read(request: Request, limit: usize) -> Reply<Packed> {
    let is_gzip =
        match header_text(request.headers(), "content-encoding").to_ascii_lowercase().as_str() {
            "" | "identity" | "none" => false,
            "gzip" | "x-gzip" => true,
            _ => {
                return Err(Refusal::new(
                    StatusCode::UNSUPPORTED_MEDIA_TYPE,
                    "the only Content-Encoding taken is gzip",
                ));
            }
        };
    if header_text(request.headers(), "content-length")
        .parse()
        .is_ok_and(|length: usize| length > limit)
    {
        return Err(too_large(limit));
    }
    let mut pieces = request.into_body().into_data_stream();
    let mut bytes = Vec::new();
    let gather = async {
        while let Some(piece) = pieces.next().await {
            bytes.extend(
                piece.map_err(|error| Refusal::bad(format!("the body broke off: {error}")))?,
            );
            if bytes.len() > limit {
                return Err(too_large(limit));
            }
        }
        Ok(Packed { bytes, is_gzip, limit })
    };
    let late =
        |_| Refusal::new(StatusCode::REQUEST_TIMEOUT, "the body took over the limit of 30 seconds");
    tokio::time::timeout(TIMEOUT, gather).await.map_err(late)?
}

impl Packed {
    /// It may take a while, so it is not for an async thread.
    pub fn unpack(self) -> Reply<Vec<u8>> {
        if !self.is_gzip || self.bytes.is_empty() {
            return Ok(self.bytes);
        }
        let mut bytes = Vec::new();
        let unpacked = flate2::read::MultiGzDecoder::new(&*self.bytes)
            .take(self.limit as u64 + 1)
            .read_to_end(&mut bytes);
        unpacked.map_err(|error| {
            Refusal::bad(format!("the body is not gzip, as its header says: {error}"))
        })?;
        if bytes.len() > self.limit { Err(too_large(self.limit)) } else { Ok(bytes) }
    }

    /// No body is an object with nothing in it.
    pub fn json<T: DeserializeOwned>(self) -> Reply<T> {
        let bytes = self.unpack()?;
        let text = crate::os::system::decode(&bytes);
        let json = if text.trim().is_empty() { "{}" } else { text.trim() };
        if !json.starts_with('{') {
            return Err(Refusal::bad("the body must be a JSON object"));
        }
        // Through a value, because the depth of what a type ignores is not checked.
        serde_json::from_str(json).and_then(serde_json::from_value).map_err(|error| match too_deep(
            &error,
        ) {
            Some(cause) => Refusal::bad(cause),
            None => Refusal::bad(format!("in the body: {error}")),
        })
    }
}
