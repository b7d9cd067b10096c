//! OTLP/HTTP as a client speaks it: one request, and what its answer means.

use std::io::Write;
use std::time::Duration;

use prost::Message;
use ureq::http::{HeaderMap, HeaderName, HeaderValue, Uri};

use super::spans::pair;
use crate::app::context::Setup;
use crate::error::{Error, Result};
use crate::model::event::stable_hash;
use crate::model::text::one_line;
use crate::sources::otlp::Encoding;
use crate::sources::otlp::wire::{
    self, Acknowledgement, Group, Pairs, Rejection, Request, Scope, Span,
};

const PATH: &str = "/v1/traces";
const PATIENCE: Duration = Duration::from_secs(30);
/// Many collectors take no more.
const LARGEST_REQUEST: usize = 4 << 20;
/// A back end may give the whole request back, as JSON.
const LARGEST_ANSWER: u64 = 32 << 20;

pub struct Endpoint {
    /// Names its cursor.
    pub key: i64,
    /// Its address without any password or query, for messages.
    pub name: String,
    url: Uri,
    headers: HeaderMap,
    client: ureq::Agent,
}

pub enum Failure {
    /// With how long the back end asks to be left alone.
    Outage(String, Option<Duration>),
    /// The fault is not in the data, which can go once it is mended.
    Misconfigured(String),
    TooLarge(String),
    BadData(String),
}

impl Endpoint {
    pub fn new(setup: &Setup) -> Result<Self> {
        let settings = &setup.config.exporter;
        let fault =
            |cause: &str| Error::Invalid(format!("{}: {cause}", setup.paths.config_file.display()));
        let unusable =
            || fault("`exporter.endpoint` must be an address like \"http://localhost:4318\"");
        let given = settings.endpoint.as_deref().ok_or_else(unusable)?.trim();
        let (base, query) = given.split_at(given.find('?').unwrap_or(given.len()));
        let base = base.trim_end_matches('/').trim_end_matches(PATH);
        let url: Uri = format!("{base}{PATH}{query}").parse().map_err(|_| unusable())?;
        if !matches!(url.scheme_str(), Some("http" | "https")) {
            return Err(unusable());
        }
        let authority = url.authority().ok_or_else(unusable)?;
        let name = authority.as_str().rsplit('@').next().unwrap_or_default().to_owned();
        let header = |(name, value): (&String, &String)| {
            let pair = HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value).ok());
            pair.ok_or_else(|| {
                fault(&format!(
                    "`exporter.headers`: {name:?} and its value must be printable ASCII"
                ))
            })
        };
        let headers = settings.headers.iter().map(header).collect::<Result<_>>()?;
        Ok(Self {
            key: stable_hash(&[&name, url.path()]) as i64,
            name,
            client: crate::os::http::client(given, PATIENCE),
            url,
            headers,
        })
    }

    pub fn send(&self, spans: &[Span]) -> Result<Option<Rejection>, Failure> {
        let about = [("service.name", "sb"), ("service.version", env!("CARGO_PKG_VERSION"))];
        let resource = Some(Pairs {
            pairs: about.into_iter().filter_map(|(key, value)| pair(key, value.into())).collect(),
        });
        let scopes = vec![Scope { members: spans.iter().map(Message::encode_to_vec).collect() }];
        let body = Request { groups: vec![Group { resource, scopes }] }.encode_to_vec();
        if body.len() > LARGEST_REQUEST {
            return Err(Failure::TooLarge("they are over the limit of 4 MiB".into()));
        }
        let outage = |cause: &dyn std::fmt::Display| {
            Failure::Outage(format!("cannot reach {}: {cause}", self.name), None)
        };
        let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        let packed = packer
            .write_all(&body)
            .and_then(|()| packer.finish())
            .map_err(|error| outage(&error))?;
        let request = self.client.post(&self.url).content_type(Encoding::Protobuf.media_type());
        let request =
            self.headers.iter().fold(request, |request, (name, value)| request.header(name, value));
        let mut response = request
            .header("content-encoding", "gzip")
            .send(&packed)
            .map_err(|error| outage(&error))?;

        let answer = response
            .body_mut()
            .with_config()
            .limit(LARGEST_ANSWER)
            .read_to_vec()
            .map_err(|error| outage(&error))?;
        let media_type = response.body().mime_type().unwrap_or_default().to_lowercase();
        let is_protobuf = media_type.contains("protobuf");
        let fix = "check `exporter.endpoint` and `exporter.headers`";
        if response.status().is_success() {
            let not_otlp = || {
                let what =
                    if media_type.is_empty() { "something" } else { &one_line(&media_type, 60) };
                Failure::Misconfigured(format!(
                    "{} answered with {what} that is no OTLP answer; {fix}",
                    self.name
                ))
            };
            let rejection = acknowledgement(&media_type, &answer).ok_or_else(not_otlp)?.rejection;
            return Ok(rejection.map(|it| Rejection { cause: one_line(&it.cause, 200), ..it }));
        }
        let said = wire::Failure::decode(&*answer)
            .map_or_else(|_| String::from_utf8_lossy(&answer).into(), |it| it.message);
        let cause = one_line(&format!("{} answered {} {said}", self.name, response.status()), 300);
        let cause = crate::model::text::secrets::redact(&cause).into_owned();
        Err(match response.status().as_u16() {
            // A proxy, or a server that expected TLS, says 400 too, but not as OTLP does.
            400 if is_protobuf && wire::Failure::decode(&*answer).is_ok() => {
                Failure::BadData(cause)
            }
            413 => Failure::TooLarge(cause),
            429 | 502..=504 => {
                let asked = response
                    .headers()
                    .get("retry-after")
                    .and_then(|it| it.to_str().ok()?.trim().parse().ok());
                Failure::Outage(cause, asked.map(Duration::from_secs))
            }
            _ => Failure::Misconfigured(format!("{cause}; {fix}")),
        })
    }
}

/// None if it does not come from an OTLP server. Some answer in JSON, or with nothing at all.
fn acknowledgement(media_type: &str, answer: &[u8]) -> Option<Acknowledgement> {
    if media_type.contains("protobuf") || media_type.is_empty() && answer.is_empty() {
        return Acknowledgement::decode(answer).ok();
    }
    if !media_type.ends_with("json") {
        return None;
    }
    let fields: serde_json::Map<_, _> = serde_json::from_slice(answer).ok()?;
    let partial = fields.get("partialSuccess").cloned().unwrap_or_default();
    let count = partial["rejectedSpans"]
        .as_i64()
        .or_else(|| partial["rejectedSpans"].as_str()?.parse().ok());
    let cause = partial["errorMessage"].as_str().unwrap_or_default().to_owned();
    let rejection = count.map(|count| Rejection { count, cause });
    // Langfuse, for one, answers with the job that it has queued. Only an object that tells of an error is refused.
    let is_set = |value: &serde_json::Value| {
        !value.is_null() && value != false && *value != serde_json::json!([])
    };
    let tells_of_error = ["error", "errors"].iter().filter_map(|key| fields.get(*key)).any(is_set);
    (!tells_of_error).then_some(Acknowledgement { rejection })
}
