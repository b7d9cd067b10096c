//! Server-sent events. Each stream has its own cursor and reads at its client's pace.

mod events;
mod feed;
mod health;

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::http::{HeaderMap, Method, header};
use axum::response::{IntoResponse, Response};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};
use tokio::sync::mpsc;
use tokio_stream::StreamExt;
use tokio_stream::wrappers::ReceiverStream;

pub use feed::Feed;

use super::App;
use super::body::header_text;
use super::refusal::{Refusal, Reply};
use super::table::{Nothing, RouteTable};
use crate::model::event::{Envelope, Kind, Status};

const KEEP_ALIVE: Duration = Duration::from_secs(10);

pub fn add(table: &mut RouteTable) {
    table.get("/stream-events", "The types that a frame can have", |_, _, Nothing {}| {
        Ok(FrameTypes { event_types: Kind::NAMES, health_types: [health::FRAME_TYPE] })
    });
    let of_events = operation(table.schema::<Envelope>());
    table.add(
        Method::GET,
        "/sessions/{id}/events/stream",
        "A session's events",
        of_events.clone(),
        events::stream,
    );
    table.add(Method::GET, "/events/stream", "Every session's events", of_events, events::stream);
    let of_health = operation(table.schema::<health::HealthFrame>());
    table.add(
        Method::GET,
        "/sessions/{id}/health/stream",
        "A session's health",
        of_health.clone(),
        health::of_one,
    );
    table.add(Method::GET, "/health/stream", "Every session's health", of_health, health::of_all);
}

#[derive(Serialize, JsonSchema)]
struct FrameTypes {
    event_types: &'static [&'static str],
    health_types: [&'static str; 1],
}

fn operation(data: Value) -> Value {
    json!({
        "tags": ["streams"],
        "parameters": [{"name": "Last-Event-ID", "in": "header", "schema": {"type": "integer"}}],
        "responses": {
            "200": {"description": "Frames", "content": {"text/event-stream": {"x-data": data}}},
            "204": {"description": "The session has ended, and the client has had all of it"},
        },
    })
}

fn last_event_id(headers: &HeaderMap) -> Reply<Option<i64>> {
    let given = Some(header_text(headers, "last-event-id")).filter(|id| !id.is_empty());
    given
        .map(|id| id.parse().map_err(|_| Refusal::bad("Last-Event-ID must be the `id` of a frame")))
        .transpose()
}

/// An abandoned session may yet come back.
fn is_final(status: Status) -> bool {
    matches!(status, Status::Completed | Status::Failed | Status::Cancelled)
}

/// JSON has no line break in it, so nothing that an agent wrote can begin another frame.
fn write_frame(out: &mut Vec<u8>, id: i64, data: &impl Serialize) {
    let json = serde_json::to_string(data).unwrap_or_default();
    out.extend_from_slice(format!("id: {id}\ndata: ").as_bytes());
    out.extend_from_slice(crate::model::text::escape_json(&json).as_bytes());
    out.extend_from_slice(b"\n\n");
}

/// The way to one client.
struct Outlet(mpsc::Sender<Bytes>);

impl Outlet {
    /// Waits while the client is behind.
    async fn send(&self, frames: impl Into<Bytes>) {
        let frames = frames.into();
        if !frames.is_empty() {
            let _ = self.0.send(frames).await;
        }
    }
}

/// Runs `produce` until it ends or fails, the client leaves, or the server stops. A client then
/// asks again from its last id, and is told of any fault.
fn open<F>(app: Arc<App>, produce: impl FnOnce(Outlet) -> F) -> Response
where
    F: Future<Output = Reply<()>> + Send + 'static,
{
    let (sender, frames) = mpsc::channel(2);
    let producing = produce(Outlet(sender.clone()));
    tokio::spawn(async move {
        let keep_alive = async {
            loop {
                tokio::time::sleep(KEEP_ALIVE).await;
                let _ = sender.try_send(Bytes::from_static(b": keep-alive\n\n"));
            }
        };
        tokio::select! {
            _ = producing => {}
            () = keep_alive => {}
            () = sender.closed() => {}
            () = app.closing() => {}
        }
    });
    let body = Body::from_stream(ReceiverStream::new(frames).map(Ok::<_, Infallible>));
    ([(header::CONTENT_TYPE, "text/event-stream; charset=utf-8")], body).into_response()
}
