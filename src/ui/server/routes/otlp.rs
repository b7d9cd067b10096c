//! OTLP/HTTP. An answer, and a refusal too, is in the encoding of its request.

use axum::http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde_json::json;

use crate::app::door::{ReceiveTelemetry, Received};
use crate::sources::otlp::{self, Encoding, Signal};
use crate::ui::server::body;
use crate::ui::server::body::header_text;
use crate::ui::server::refusal::{Refusal, Reply};
use crate::ui::server::table::{Call, Nothing, RouteTable};

pub fn add(table: &mut RouteTable) {
    let content = json!({
        Encoding::Json.media_type(): {"schema": {"type": "object"}},
        Encoding::Protobuf.media_type(): {"schema": {"type": "string", "format": "binary"}},
    });
    let operation = json!({
        "requestBody": {"content": content},
        "responses": {
            "200": {"description": "ExportServiceResponse", "content": content},
            "default": {"description": "google.rpc.Status", "content": content},
        },
    });
    for (name, signal) in
        [("traces", Signal::Traces), ("logs", Signal::Logs), ("metrics", Signal::Metrics)]
    {
        let path = format!("/v1/{name}");
        let summary = format!("OTLP {name}");
        table.add(Method::POST, &path, &summary, operation.clone(), move |call| {
            receive(call, signal)
        });
    }
}

pub fn encoding(headers: &HeaderMap) -> Option<Encoding> {
    let media_type =
        header_text(headers, "content-type").split(';').next().unwrap_or_default().trim();
    [Encoding::Json, Encoding::Protobuf]
        .into_iter()
        .find(|it| it.media_type().eq_ignore_ascii_case(media_type))
}

async fn receive(Call { app, request, .. }: Call<Nothing>, signal: Signal) -> Reply<Response> {
    let unsupported = "the Content-Type must be application/x-protobuf or application/json";
    let encoding = encoding(request.headers())
        .ok_or(Refusal::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, unsupported))?;
    let body = body::read(request, body::LARGEST_BATCH).await?;
    let store = app.requests.run(move |door| {
        match door.run(ReceiveTelemetry { body: body.unpack()?, encoding, signal })? {
            Received::Taken(answer) => Ok(answer),
            Received::TooMany(detail) => Err(Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, detail)),
            Received::Unreadable(detail) => Err(Refusal::bad(detail)),
        }
    });
    Ok(([(header::CONTENT_TYPE, encoding.media_type())], store.await?).into_response())
}

pub fn restate_refusal(response: &mut Response, encoding: Option<Encoding>) {
    let Some(refusal) = response.extensions_mut().remove::<Refusal>() else { return };
    let encoding = encoding.unwrap_or(Encoding::Json);
    response.headers_mut().remove(header::CONTENT_LENGTH);
    response
        .headers_mut()
        .insert(header::CONTENT_TYPE, HeaderValue::from_static(encoding.media_type()));
    *response.body_mut() = otlp::failure(refusal.detail, encoding).into();
}
