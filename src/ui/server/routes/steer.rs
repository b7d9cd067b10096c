//! Acting on a session. Unlike the commands, these never start an agent.

use axum::http::Method;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::policy::Limits;
use super::sessions::Standing;
use super::{find_root, operator};
use crate::app::context::Context;
use crate::app::control::{self, Actor, Branch, Resumption};
use crate::app::inspect;
use crate::error::Result;
use crate::model::event::Envelope;
use crate::model::event::payload::SessionInfo;
use crate::store::SessionKey;
use crate::ui::server::refusal::{Refusal, Reply};
use crate::ui::server::table::Table;

pub fn add(table: &mut Table) {
    table.send(Method::POST, "/sessions/start", "Announce a session and its limits; nothing is run", start);
    table.send(Method::POST, "/sessions/{id}/pause", "Stop it at its next gate", pause);
    table.send(Method::POST, "/sessions/{id}/resume", "Let it go on, forgiving like an approval", resume);
    table.send(Method::POST, "/sessions/{id}/cancel", "End it", cancel);
    table.send(Method::POST, "/sessions/{id}/recover", "Resume or cancel it", recover);
    table.send(Method::POST, "/sessions/{id}/checkpoint", "Record where it stands", checkpoint);
    table.send(Method::POST, "/sessions/{id}/branch", "Make a linked session from a checkpoint", branch);
}

#[derive(Deserialize, JsonSchema)]
struct Start {
    /// One is made up if there is none.
    session_id: Option<String>,
    #[serde(alias = "engine")]
    agent: Option<String>,
    goal: Option<String>,
    title: Option<String>,
    cwd: Option<String>,
    provider: Option<String>,
    model: Option<String>,
    health_policy: Option<Limits>,
}

fn start(context: &Context, _: &str, start: Start) -> Reply<Standing> {
    let Start { session_id, agent, goal, title, cwd, provider, model, health_policy } = start;
    let info = SessionInfo { agent, goal, title, cwd, provider, model, ..SessionInfo::default() };
    session_id.iter().try_for_each(|id| crate::Event::check_session_id(id)).map_err(Refusal::bad)?;
    let announced = control::announce(context, session_id, info, health_policy.map(|it| it.0), &operator(context));
    Ok(inspect::health(context, announced.map_err(Refusal::conflict)?)?.into())
}

fn steer(context: &Context, id: &str, act: impl FnOnce(SessionKey, &Actor) -> Result<()>) -> Reply<Standing> {
    let key = find_root(context, id)?.key;
    act(key, &operator(context)).map_err(Refusal::conflict)?;
    Ok(inspect::health(context, key)?.into())
}

#[derive(Deserialize, JsonSchema)]
struct Why {
    /// For the audit trail.
    reason: Option<String>,
}

fn pause(context: &Context, id: &str, why: Why) -> Reply<Standing> {
    steer(context, id, |key, actor| control::pause(context, key, actor, why.reason.as_deref()))
}

fn cancel(context: &Context, id: &str, why: Why) -> Reply<Standing> {
    steer(context, id, |key, actor| control::cancel(context, key, actor, why.reason.as_deref()))
}

#[derive(Deserialize, JsonSchema)]
struct Resume {
    reason: Option<String>,
    /// In place of the usual raise.
    limits: Option<Limits>,
}

fn resume(context: &Context, id: &str, Resume { reason, limits }: Resume) -> Reply<Standing> {
    let limits = limits.unwrap_or_default().0;
    let wish = Resumption { reason: reason.as_deref(), limits, prompt: None, stays_down: true };
    steer(context, id, |key, actor| control::resume(context, key, actor, &wish).map(drop))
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

fn recover(context: &Context, id: &str, Recover { action, reason }: Recover) -> Reply<Standing> {
    match action {
        Remedy::Resume => resume(context, id, Resume { reason, limits: None }),
        Remedy::Cancel => cancel(context, id, Why { reason }),
        Remedy::Expire => cancel(context, id, Why { reason: reason.or(Some("expired".into())) }),
    }
}

#[derive(Deserialize, JsonSchema)]
struct NewCheckpoint {
    note: Option<String>,
}

fn checkpoint(context: &Context, id: &str, NewCheckpoint { note }: NewCheckpoint) -> Reply<Envelope> {
    control::checkpoint(context, find_root(context, id)?.key, &operator(context), note.as_deref())
        .map_err(Refusal::conflict)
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

fn branch(context: &Context, id: &str, wish: NewBranch) -> Reply<Branched> {
    let made = control::branch(context, find_root(context, id)?.key, &operator(context), wish.from_checkpoint, None);
    let branch = made.map_err(Refusal::conflict)?;
    let health = inspect::health(context, context.store.find_session(&branch.session_id)?.key)?;
    Ok(Branched { standing: health.into(), branch })
}
