//! What an agent of your own calls: `POST /events` and the gate.

use std::sync::Arc;
use std::time::Duration;

use axum::http::{Method, StatusCode};
use axum::response::{IntoResponse, Response};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::app::door::{Listener, PassGate, Problem, ProblemKind};
use crate::app::ingest::receive;
use crate::model::event::Event;
use crate::ui::server::body;
use crate::ui::server::refusal::{Refusal, Reply};
use crate::ui::server::table::{Call, Nothing, RouteTable, respond};

pub const MOST_GATES: usize = 256;
const USUAL_WAIT_SECONDS: f64 = 30.0;
const LONGEST_WAIT_SECONDS: f64 = 3600.0;

pub fn add(table: &mut RouteTable) {
    let event = table.schema::<Event>();
    let batch = table.schema::<Vec<Event>>();
    let operation = json!({
        "requestBody": {"required": true, "content": {
            "application/json": {"schema": {"anyOf": [event, batch]}},
            "application/x-ndjson": {"schema": {"type": "string"}},
        }},
        "responses": {"200": table.answer::<Receipt>("application/json")},
    });
    table.add(
        Method::POST,
        "/events",
        "Store native events, and apply the policy",
        operation,
        post_events,
    );
    let operation = json!({"responses": {"200": table.answer::<Passage>("application/json")}});
    table.add(
        Method::POST,
        "/sessions/{id}/gate",
        "Wait while the session is held",
        operation,
        gate,
    );
}

#[derive(Serialize, JsonSchema)]
struct Receipt {
    stored: usize,
    duplicates: usize,
    bad_lines: i64,
    last_seq: Option<i64>,
    problems: Vec<Problem>,
    /// The first bad line, when the status is 400. The good ones are stored all the same.
    #[serde(skip_serializing_if = "Option::is_none")]
    detail: Option<String>,
}

async fn post_events(Call { app, request, .. }: Call<Nothing>) -> Reply<Response> {
    let body = body::read(request, body::LARGEST_BATCH).await?;
    let (events, problems) =
        app.requests.run(|_| Ok(receive::read_events(&body.unpack()?))).await?;
    let seqs = app.intake.emit(events).await?;
    let bad = || problems.iter().filter(|problem| problem.kind == ProblemKind::Skipped);
    let stored = seqs.iter().flatten().count();
    let detail = bad().next().map(|it| format!("line {}: {}", it.line, it.cause));
    let status = if detail.is_some() { StatusCode::BAD_REQUEST } else { StatusCode::OK };
    let receipt = Receipt {
        stored,
        duplicates: seqs.len() - stored,
        bad_lines: bad().map(|problem| problem.count).sum(),
        last_seq: seqs.into_iter().max().flatten(),
        detail,
        problems,
    };
    Ok((status, respond(receipt)).into_response())
}

#[derive(Deserialize, JsonSchema)]
struct Wait {
    /// Seconds to wait while it is held: 30 by default, and an hour at most.
    #[schemars(range(min = 0))]
    timeout: Option<f64>,
}

#[derive(Serialize, JsonSchema)]
struct Passage {
    session_id: String,
    /// `open`: go on. `closed`: stop. `refused`: skip the announced call. `timed_out`: ask again.
    outcome: &'static str,
    reason: Option<String>,
    /// From the operator, oldest first. Each is given once.
    messages: Vec<String>,
}

async fn gate(Call { app, id, query, .. }: Call<Wait>) -> Reply<Response> {
    let seconds = query.timeout.unwrap_or(USUAL_WAIT_SECONDS).clamp(-1.0, LONGEST_WAIT_SECONDS);
    let timeout = Duration::try_from_secs_f64(seconds)
        .map_err(|_| Refusal::bad("`timeout` is seconds from 0"))?;
    if app.gates.is_full() {
        let detail = format!("over the limit of {MOST_GATES} waits at the gate; ask again");
        return Err(Refusal::new(StatusCode::TOO_MANY_REQUESTS, detail));
    }
    // This future is dropped when the client hangs up, and the wait ends with it.
    let client = Arc::new(());
    let heard = Arc::downgrade(&client);
    let is_closing = app.is_closing.clone();
    let wait = app.gates.run(move |door| {
        let is_waiting = &|| heard.strong_count() > 0 && !*is_closing.borrow();
        let passed = door.run_with(
            PassGate { session: id, timeout: Some(timeout) },
            Listener { is_waiting, ..Listener::default() },
        )?;
        let messages = if is_waiting() { passed.collect_messages(door) } else { Vec::new() };
        let (outcome, reason) = passed.passage.explain();
        Ok(respond(Passage { session_id: passed.session_id, outcome, reason, messages }))
    });
    wait.await
}
