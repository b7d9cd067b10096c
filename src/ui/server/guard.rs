//! What every request must pass: its Host, its Origin and its token.

use std::net::IpAddr;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use subtle::ConstantTimeEq;

use super::App;
use super::body::header_text;
use super::refusal::{Refusal, Reply};
use super::routes::otlp;
use super::table::OPEN_PATHS;

pub const LARGEST_HEAD: usize = 64 << 10;

fn head_bytes(request: &Request) -> usize {
    let headers = request
        .headers()
        .iter()
        .map(|(name, value)| name.as_str().len() + value.len() + ": \r\n".len());
    request.uri().to_string().len() + headers.sum::<usize>()
}

pub async fn check(State(app): State<Arc<App>>, request: Request, next: Next) -> Response {
    let headers = request.headers();
    let otlp_encoding = request.uri().path().starts_with("/v1/").then(|| otlp::encoding(headers));
    let origins = &app.setup.config.api.origins;
    let is_listed =
        |origin: &&HeaderValue| origins.iter().any(|it| it.trim_end_matches('/') == *origin);
    let listed_origin = headers.get(header::ORIGIN).filter(is_listed).cloned();
    let mut response = match check_place(&app, headers, listed_origin.is_some()) {
        // The connection's own bound is on its buffer, which a head that comes in one piece can pass.
        _ if head_bytes(&request) > LARGEST_HEAD => {
            let detail =
                format!("the request's head is over the limit of {} KiB", LARGEST_HEAD >> 10);
            Refusal::new(StatusCode::REQUEST_HEADER_FIELDS_TOO_LARGE, detail).into_response()
        }
        Err(refusal) => refusal.into_response(),
        Ok(()) if request.method() == Method::OPTIONS && listed_origin.is_some() => preflight(),
        Ok(()) if OPEN_PATHS.contains(&request.uri().path()) || has_token(&app, headers) => {
            next.run(request).await
        }
        Ok(()) => {
            let fix = "send `Authorization: Bearer TOKEN`, with the token in the file that `sb serve` names";
            Refusal::new(StatusCode::UNAUTHORIZED, format!("the token is missing or wrong; {fix}"))
                .into_response()
        }
    };
    if let Some(encoding) = otlp_encoding {
        otlp::restate_refusal(&mut response, encoding);
    }
    let headers = response.headers_mut();
    headers.extend(listed_origin.map(|origin| (header::ACCESS_CONTROL_ALLOW_ORIGIN, origin)));
    headers.insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
    headers.insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    response
}

/// A web page can reach loopback under a name of its own, or post to it from its own origin.
fn check_place(app: &App, headers: &HeaderMap, is_listed_origin: bool) -> Reply<()> {
    let host = header_text(headers, "host");
    let authority = if host.contains('@') { None } else { host.parse::<Authority>().ok() };
    let name = authority.as_ref().map(Authority::host).unwrap_or_default();
    let is_ours = match name.trim_matches(['[', ']']).parse::<IpAddr>() {
        Ok(address) => address.is_loopback() || !app.address.ip().is_loopback(),
        Err(_) => name.eq_ignore_ascii_case("localhost"),
    };
    let forbid = |detail: &str| Err(Refusal::new(StatusCode::FORBIDDEN, detail));
    if !is_ours && !app.setup.config.api.hosts.iter().any(|it| it.eq_ignore_ascii_case(name)) {
        return forbid(
            "this Host is not allowed; ask for localhost, or add the name to `api.hosts`",
        );
    }
    let is_own_origin = header_text(headers, "origin").strip_prefix("http://") == Some(host);
    if headers.contains_key(header::ORIGIN) && !is_own_origin && !is_listed_origin {
        return forbid("this Origin is not allowed; add it to `api.origins`");
    }
    Ok(())
}

fn has_token(app: &App, headers: &HeaderMap) -> bool {
    let bearer = header_text(headers, "authorization").split_once(' ');
    let bearer = bearer
        .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
        .map(|(_, token)| token.trim());
    let mut given = bearer.into_iter().chain([header_text(headers, "x-sb-token")]);
    given.any(|token| token.as_bytes().ct_eq(app.token.as_bytes()).into())
}

fn preflight() -> Response {
    let allowed = [
        (header::ACCESS_CONTROL_ALLOW_METHODS, "GET, POST, PUT, PATCH"),
        (
            header::ACCESS_CONTROL_ALLOW_HEADERS,
            "authorization, content-encoding, content-type, last-event-id, x-sb-token",
        ),
    ];
    (StatusCode::NO_CONTENT, allowed).into_response()
}
