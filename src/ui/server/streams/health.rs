//! The stream of snapshots, of one session or of all. Changes that come close together share a frame.

use std::sync::Arc;
use std::time::Duration;

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use schemars::JsonSchema;
use serde::Serialize;
use tokio::time::{sleep, timeout};

use super::feed::{Batch, Batches};
use super::{is_final, last_event_id, open, write_frame};
use crate::app::door::{FindSession, GetHealth, GetHealthNews};
use crate::app::inspect::{Gist, Lookout};
use crate::model::health::Snapshot;
use crate::ui::server::refusal::Reply;
use crate::ui::server::routes::sessions::Standing;
use crate::ui::server::table::{Call, Nothing};

pub const FRAME_TYPE: &str = "health_snapshot";
/// Time alone can raise a flag, so a quiet session is looked at this often.
const RECHECK: Duration = Duration::from_secs(1);
const SHORTEST_GAP: Duration = Duration::from_millis(40);

#[derive(Serialize, JsonSchema)]
pub struct HealthFrame {
    #[serde(rename = "type")]
    kind: &'static str,
    payload: Standing,
}

fn encode(snapshots: impl IntoIterator<Item = (i64, Snapshot)>) -> Vec<u8> {
    let mut frames = Vec::new();
    for (id, health) in snapshots {
        write_frame(&mut frames, id, &HealthFrame { kind: FRAME_TYPE, payload: health.into() });
    }
    frames
}

async fn wait_for_change(batches: &mut Batches, matters: impl Fn(&Batch) -> bool) {
    sleep(SHORTEST_GAP).await;
    let _ = timeout(RECHECK, async {
        while batches.recv().await.is_ok_and(|batch| !matters(&batch)) {}
    })
    .await;
    // The look that follows sees all that these would tell of.
    *batches = batches.resubscribe();
}

pub async fn of_one(Call { app, id, request, .. }: Call<Nothing>) -> Reply<Response> {
    let resumed = last_event_id(request.headers())?;
    let mut batches = app.feed.subscribe();
    let find = app.requests.run(move |door| {
        let found = door.ask(FindSession(id))?;
        let health = door.ask(GetHealth::OfExactId(found.session_id.clone()))?;
        // A flag that time has raised since that frame has no id of its own.
        let seen = resumed
            .filter(|seq| *seq == health.seq)
            .map(|seq| door.ask(GetHealth::At(found.session_id, seq)));
        Ok((found.root_id, seen.transpose()?.as_ref().map(Gist::of), health))
    });
    let (root, mut seen, health) = find.await?;
    if seen.is_some() && is_final(health.status) {
        return Ok(StatusCode::NO_CONTENT.into_response());
    }
    let id = Arc::<str>::from(health.session_id);
    Ok(open(Arc::clone(&app), move |outlet| async move {
        loop {
            let id = Arc::clone(&id);
            let look = app.streams.run(move |door| {
                let health = door.ask(GetHealth::OfExactId(id.to_string()))?;
                let gist = Some(Gist::of(&health));
                let has_ended = is_final(health.status);
                Ok((encode((gist != seen).then_some((health.seq, health))), gist, has_ended))
            });
            let (frame, gist, has_ended) = look.await?;
            outlet.send(frame).await;
            if has_ended {
                return Ok(());
            }
            seen = gist;
            wait_for_change(&mut batches, |batch| batch.roots.contains(&root)).await;
        }
    }))
}

pub async fn of_all(Call { app, request, .. }: Call<Nothing>) -> Reply<Response> {
    let mut lookout = Lookout::new(last_event_id(request.headers())?);
    let mut batches = app.feed.subscribe();
    Ok(open(Arc::clone(&app), move |outlet| async move {
        loop {
            let frames;
            let look = app.streams.run(move |door| {
                let (news, lookout) = door.ask(GetHealthNews(lookout))?;
                Ok((encode(news), lookout))
            });
            (frames, lookout) = look.await?;
            outlet.send(frames).await;
            if !lookout.is_behind {
                wait_for_change(&mut batches, |_| true).await;
            }
        }
    }))
}
