//! Acting on a session. Unlike the commands, these never start an agent.

use axum::http::Method;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::sessions::Standing;
use crate::app::control::Branch;
use crate::app::door::{
    self, Announce, Cancel, Door, FindSession, GetHealth, MakeBranch, MakeCheckpoint, Pause,
};
use crate::model::event::Envelope;
use crate::model::policy::Layer;
use crate::ui::server::refusal::{Refusal, Reply};
use crate::ui::server::table::RouteTable;

pub fn add(table: &mut RouteTable) {
    table.send(
        Method::POST,
        "/sessions/start",
        "Announce a session and its limits; nothing is run",
        start,
    );
    table.send(Method::POST, "/sessions/{id}/pause", "Stop it at its next gate", pause);
    table.send(
        Method::POST,
        "/sessions/{id}/resume",
        "Let it go on, forgiving like an approval",
        resume,
    );
    table.send(Method::POST, "/sessions/{id}/send", "Give the agent a message", send);
    table.send(Method::POST, "/sessions/{id}/cancel", "End it", cancel);
    table.send(Method::POST, "/sessions/{id}/recover", "Resume or cancel it", recover);
    table.send(Method::POST, "/sessions/{id}/checkpoint", "Record where it stands", checkpoint);
    table.send(
        Method::POST,
        "/sessions/{id}/branch",
        "Make a linked session from a checkpoint",
        branch,
    );
}

fn start(door: &Door, _: &str, announce: Announce) -> Reply<Standing> {
    if let Some(id) = &announce.session_id {
        crate::Event::check_session_id(id).map_err(Refusal::bad)?;
    }
    Ok(door.run(announce).map_err(Refusal::conflict)?.into())
}

/// Found first, since an id that fits several is a bad request and no conflict.
fn root(door: &Door, id: &str) -> Reply<String> {
    Ok(door.ask(FindSession(id.into()))?.root_id)
}

#[derive(Deserialize, JsonSchema)]
struct Why {
    /// For the audit trail.
    reason: Option<String>,
}

fn pause(door: &Door, id: &str, why: Why) -> Reply<Standing> {
    Ok(door
        .run(Pause { session: root(door, id)?, reason: why.reason })
        .map_err(Refusal::conflict)?
        .into())
}

#[derive(Deserialize, JsonSchema)]
struct NewMessage {
    text: String,
}

fn send(door: &Door, id: &str, NewMessage { text }: NewMessage) -> Reply<door::SentMessage> {
    door.run(door::SendMessage { session: root(door, id)?, text }).map_err(Refusal::conflict)
}

fn cancel(door: &Door, id: &str, why: Why) -> Reply<Standing> {
    Ok(door
        .run(Cancel { session: root(door, id)?, reason: why.reason })
        .map_err(Refusal::conflict)?
        .into())
}

#[derive(Deserialize, JsonSchema)]
struct Resume {
    reason: Option<String>,
    /// In place of the usual raise.
    limits: Option<Layer>,
}

fn resume(door: &Door, id: &str, Resume { reason, limits }: Resume) -> Reply<Standing> {
    let session = root(door, id)?;
    let limits = limits.unwrap_or_default();
    let resumed =
        door.run(door::Resume { session, reason, limits, prompt: None, stays_down: true });
    Ok(resumed.map_err(Refusal::conflict)?.health.into())
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Remedy {
    Resume,
    Cancel,
    Expire,
}

#[derive(Deserialize, JsonSchema)]
struct Recover {
    action: Remedy,
    reason: Option<String>,
}

fn recover(door: &Door, id: &str, Recover { action, reason }: Recover) -> Reply<Standing> {
    match action {
        Remedy::Resume => resume(door, id, Resume { reason, limits: None }),
        Remedy::Cancel => cancel(door, id, Why { reason }),
        Remedy::Expire => cancel(door, id, Why { reason: reason.or(Some("expired".into())) }),
    }
}

#[derive(Deserialize, JsonSchema)]
struct NewCheckpoint {
    note: Option<String>,
}

fn checkpoint(door: &Door, id: &str, NewCheckpoint { note }: NewCheckpoint) -> Reply<Envelope> {
    Ok(door.run(MakeCheckpoint { session: root(door, id)?, note }).map_err(Refusal::conflict)?.0)
}

#[derive(Deserialize, JsonSchema)]
struct NewBranch {
    /// The checkpoint at or before this `seq`. By default a new one is made.
    from_checkpoint: Option<i64>,
}

#[derive(Serialize, JsonSchema)]
struct Branched {
    #[serde(flatten)]
    standing: Standing,
    branch: Branch,
}

fn branch(door: &Door, id: &str, wish: NewBranch) -> Reply<Branched> {
    let made =
        door.run(MakeBranch { session: root(door, id)?, from: wish.from_checkpoint, prompt: None });
    let branch = made.map_err(Refusal::conflict)?;
    let health = door.ask(GetHealth::OfExactId(branch.session_id.clone()))?;
    Ok(Branched { standing: health.into(), branch })
}
