//! The stream of events, of one session or of all: from the store while it is behind, then from the feed.

use std::sync::Arc;

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::time::{Instant, timeout_at};

use super::feed::{Batch, Batches};
use super::{KEEP_ALIVE, Outlet, is_final, last_event_id, open};
use crate::app::door::{FindSession, GetVersion};
use crate::ui::server::App;
use crate::ui::server::refusal::Reply;
use crate::ui::server::table::Call;

#[derive(Deserialize, JsonSchema)]
pub struct From {
    /// By default a session's stream starts at its first event, and that of all sessions starts now.
    after_event_id: Option<i64>,
}

struct Follower {
    app: Arc<App>,
    session_id: Option<String>,
    cursor: i64,
    batches: Batches,
}

/// What the store had, and whether the session will have no more.
type Reading = (Batch, bool);

pub async fn stream(Call { app, id, query, request }: Call<From>) -> Reply<Response> {
    let resumed = last_event_id(request.headers())?;
    let find = app.requests.run(move |door| {
        let found = (!id.is_empty()).then(|| door.ask(FindSession(id))).transpose()?;
        Ok((found.map(|found| found.session_id), door.ask(GetVersion::Events)?))
    });
    let (session_id, last_seq) = find.await?;
    let asked = resumed.or(query.after_event_id).or(session_id.as_ref().map(|_| 0));
    let cursor = asked.unwrap_or(last_seq).min(last_seq);
    let follower =
        Follower { batches: app.feed.subscribe(), app: Arc::clone(&app), session_id, cursor };
    let first = follower.read().await?;
    // This is how a server tells an EventSource not to come back.
    if resumed.is_some() && first.1 && first.0.frames(None, cursor).is_empty() {
        return Ok(StatusCode::NO_CONTENT.into_response());
    }
    Ok(open(app, move |outlet| async move {
        if asked.is_none() {
            // A client that is cut off before its first frame must still know where it began.
            outlet.send(format!("id: {cursor}\n\n")).await;
        }
        follower.run(first, &outlet).await
    }))
}

impl Follower {
    async fn read(&self) -> Reply<Reading> {
        let session_id = self.session_id.clone();
        let cursor = self.cursor;
        let batch =
            self.app.streams.run(move |door| Ok(Batch::read(door, session_id, cursor)?)).await?;
        let has_ended = batch.status.is_some_and(is_final);
        Ok((batch, has_ended))
    }

    async fn run(mut self, mut reading: Reading, outlet: &Outlet) -> Reply<()> {
        loop {
            let (batch, has_ended) = reading;
            outlet.send(batch.frames(None, self.cursor)).await;
            self.cursor = batch.through;
            if has_ended {
                return Ok(());
            }
            if !batch.has_more {
                drop(batch);
                self.follow_feed(outlet).await;
            }
            reading = self.read().await?;
        }
    }

    /// Returns when only the store can tell what is next: after a gap, a possible end or a silence.
    async fn follow_feed(&mut self, outlet: &Outlet) {
        let session_id = self.session_id.as_deref();
        let mut deadline = Instant::now() + KEEP_ALIVE;
        while let Ok(Ok(batch)) = timeout_at(deadline, self.batches.recv()).await {
            if batch.through <= self.cursor {
                continue;
            }
            if batch.after > self.cursor || session_id.is_some_and(|id| batch.may_end(id)) {
                return;
            }
            let frames =
                batch.frames(session_id, std::mem::replace(&mut self.cursor, batch.through));
            if !frames.is_empty() {
                deadline = Instant::now() + KEEP_ALIVE;
            }
            outlet.send(frames).await;
        }
    }
}
