//! Why a request was not carried out, as a status and `{"detail": ...}`.

use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use schemars::JsonSchema;
use serde::Serialize;

use crate::error::Error;
use crate::model::text::head;

pub type Reply<T> = Result<T, Refusal>;

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Refusal {
    #[serde(skip)]
    pub status: StatusCode,
    /// The cause, and what to do about it.
    pub detail: String,
}

impl Refusal {
    pub fn new(status: StatusCode, detail: impl AsRef<str>) -> Self {
        // It may quote the request.
        Self { status, detail: head(detail.as_ref(), 2000).to_owned() }
    }

    pub fn bad(detail: impl AsRef<str>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, detail)
    }

    pub fn crashed() -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, "sb crashed on this request; please report it")
    }

    /// For an action that was well asked for, but does not apply as things stand.
    pub fn conflict(error: Error) -> Self {
        match error {
            Error::Invalid(detail) => Self::new(StatusCode::CONFLICT, detail),
            other => other.into(),
        }
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        let status = match error {
            Error::NotFound(_) => StatusCode::NOT_FOUND,
            Error::Invalid(_) => StatusCode::BAD_REQUEST,
            Error::File { .. } | Error::Store(_) | Error::Busy(_) | Error::Remote(_) => {
                StatusCode::SERVICE_UNAVAILABLE
            }
        };
        Self::new(status, error.to_string())
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let mut response = (self.status, axum::Json(&self)).into_response();
        let advice = match self.status {
            StatusCode::UNAUTHORIZED => Some((header::WWW_AUTHENTICATE, "Bearer")),
            StatusCode::SERVICE_UNAVAILABLE | StatusCode::TOO_MANY_REQUESTS => {
                Some((header::RETRY_AFTER, "1"))
            }
            _ => None,
        };
        response
            .headers_mut()
            .extend(advice.map(|(name, value)| (name, HeaderValue::from_static(value))));
        // OTLP wants it in another form.
        response.extensions_mut().insert(self);
        response
    }
}
