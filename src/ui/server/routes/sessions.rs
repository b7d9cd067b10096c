//! Reading sessions and their events.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Listing;
use crate::app::door::{
    Door, FindSession, GetCost, GetEvents, GetHealth, GetStory, ListCalls, PageSessions, Place,
};
use crate::app::inspect::{Story, ToolUse};
use crate::model::event::{Envelope, Kind, Status, Timestamp};
use crate::model::health::{Recovery, Snapshot};
use crate::model::policy::Policy;
use crate::ui::server::refusal::Reply;
use crate::ui::server::table::{Nothing, RouteTable};

const MOST_EVENTS: usize = 2000;
/// How many of each sort of event a session's detail has.
const RECENT: usize = 100;

pub fn add(table: &mut RouteTable) {
    for start in ["", "/chat"] {
        table.get(
            &format!("{start}/sessions"),
            "Top-level sessions, the latest active first",
            list,
        );
        table.get(&format!("{start}/sessions/{{id}}"), "A session with its latest events", detail);
    }
    table.get("/sessions/{id}/health", "The snapshot", health);
    table.get("/sessions/{id}/events", "Its events, oldest first", events);
    table.get(
        "/sessions/{id}/tools",
        "Its tool calls and its subagents'",
        |door, id, Nothing {}| Ok(ToolList { tool_calls: door.ask(ListCalls(id.into()))? }),
    );
    table.get("/sessions/{id}/cost", "Why it cost what it did", |door, id, Nothing {}| {
        Ok(door.ask(GetCost(id.into()))?)
    });
    table.get("/sessions/{id}/story", "What it was asked, used, decided and made", story);
}

/// What a session is, without how it stands.
#[derive(Serialize, JsonSchema)]
pub struct Session {
    session_id: String,
    engine: String,
    status: Status,
    title: Option<String>,
    goal: Option<String>,
    cwd: Option<String>,
    provider: Option<String>,
    model: Option<String>,
    parent_session_id: Option<String>,
    approval_request_id: Option<String>,
    created_at: Option<Timestamp>,
    started_at: Option<Timestamp>,
    updated_at: Timestamp,
    ended_at: Option<Timestamp>,
    last_error: String,
    last_output: String,
    metadata: Metadata,
    #[serde(flatten)]
    #[schemars(skip)]
    unknown: BTreeMap<&'static str, ()>,
}

/// Only SecondBrain's runner has these. They are null, so that its clients find every key.
const RUNNER_KEYS: [&str; 16] = [
    "agent_profile",
    "approval_mode",
    "attempt_count",
    "branch_resume_cursor",
    "branch_source_event_id",
    "expires_at",
    "last_heartbeat_at",
    "max_retries",
    "permission_mode",
    "process_id",
    "runner_kind",
    "task_graph_id",
    "think_level",
    "top_k",
    "web_mode",
    "workspace_id",
];

#[derive(Serialize, JsonSchema)]
struct Metadata {
    health_policy: Policy,
    health_policy_enforcement: serde_json::Value,
}

impl Session {
    fn of(health: &Snapshot) -> Self {
        Self {
            session_id: health.session_id.clone(),
            engine: health.agent.clone(),
            status: health.status,
            title: health.title.clone(),
            goal: health.title.clone(),
            cwd: health.cwd.clone(),
            provider: health.provider.clone(),
            model: health.model.clone(),
            parent_session_id: health.parent_session_id.clone(),
            approval_request_id: health.approvals.pending_request_id.clone(),
            created_at: health.started_at,
            started_at: health.started_at,
            updated_at: health.last_active_at,
            ended_at: health.status.has_ended().then_some(health.last_active_at),
            last_error: if health.status == Status::Failed {
                health.end_reason.clone().unwrap_or_default()
            } else {
                String::new()
            },
            last_output: health.evidence.last_output.clone().unwrap_or_default(),
            unknown: RUNNER_KEYS.map(|key| (key, ())).into(),
            metadata: Metadata {
                health_policy: health.policy.health.clone(),
                health_policy_enforcement: health.policy.enforcement.clone(),
            },
        }
    }
}

#[derive(Serialize, JsonSchema)]
pub struct Standing {
    session_id: String,
    session: Session,
    pub health: Snapshot,
}

impl From<Snapshot> for Standing {
    fn from(health: Snapshot) -> Self {
        Self { session_id: health.session_id.clone(), session: Session::of(&health), health }
    }
}

#[derive(Serialize, JsonSchema)]
struct ListedSession {
    #[serde(flatten)]
    session: Session,
    health: Snapshot,
}

#[derive(Serialize, JsonSchema)]
struct SessionList {
    sessions: Vec<ListedSession>,
    next_cursor: Option<Place>,
}

fn list(door: &Door, _: &str, listing: Listing) -> Reply<SessionList> {
    let status = listing.status(Status::from_word, Status::choices())?;
    let page = door.ask(PageSessions { page: listing.page()?, status })?;
    let sessions = page
        .items
        .into_iter()
        .map(|health| ListedSession { session: Session::of(&health), health });
    Ok(SessionList { sessions: sessions.collect(), next_cursor: page.next })
}

#[derive(Serialize, JsonSchema)]
struct ListedEvent {
    /// The same as `seq`.
    event_id: i64,
    #[serde(flatten)]
    envelope: Envelope,
}

fn listed(events: Vec<Envelope>) -> Vec<ListedEvent> {
    events.into_iter().map(|envelope| ListedEvent { event_id: envelope.seq, envelope }).collect()
}

#[derive(Serialize, JsonSchema)]
struct Detail {
    #[serde(flatten)]
    standing: Standing,
    checkpoints: Vec<ListedCheckpoint>,
    artifacts: Vec<ListedArtifact>,
    chat: ChatBody,
    channel: Channel,
    runtime_events: Vec<ListedEvent>,
    resume_hints: Recovery,
}

#[derive(Serialize, JsonSchema)]
struct ListedCheckpoint {
    /// What `from_checkpoint` takes.
    checkpoint_id: i64,
    created_at: Timestamp,
    #[serde(flatten)]
    checkpoint: crate::model::event::payload::Checkpoint,
}

#[derive(Serialize, JsonSchema)]
struct ListedArtifact {
    source_event_id: i64,
    created_at: Timestamp,
    #[serde(flatten)]
    artifact: crate::model::event::payload::Artifact,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Chat")]
struct ChatBody {
    events: Vec<ListedEvent>,
}

#[derive(Serialize, JsonSchema)]
struct Channel {
    session_id: String,
    status: Status,
    activity: String,
}

fn detail(door: &Door, id: &str, _: Nothing) -> Reply<Detail> {
    let health = door.ask(GetHealth::Now(id.into()))?;
    let recent = |kind: Option<&str>| {
        let session = health.session_id.clone();
        let kind = kind.map(str::to_owned);
        door.ask(GetEvents::Latest { session, kind, most: RECENT }).map(|events| events.0)
    };
    let mut checkpoints = Vec::new();
    let mut artifacts = Vec::new();
    let events = recent(None)?;
    for Envelope { seq, ts, event, .. } in
        [recent(Some("session_checkpoint"))?, recent(Some("artifact"))?].concat()
    {
        match event.kind {
            Kind::Checkpoint(checkpoint) => {
                checkpoints.push(ListedCheckpoint {
                    checkpoint_id: seq,
                    created_at: ts,
                    checkpoint,
                });
            }
            Kind::Artifact(artifact) => {
                artifacts.push(ListedArtifact { source_event_id: seq, created_at: ts, artifact })
            }
            _ => {}
        }
    }
    Ok(Detail {
        checkpoints,
        artifacts,
        chat: ChatBody { events: listed(events.clone()) },
        runtime_events: listed(events),
        channel: Channel {
            session_id: health.session_id.clone(),
            status: health.status,
            activity: health.activity.clone(),
        },
        resume_hints: health.recovery.clone(),
        standing: health.into(),
    })
}

#[derive(Deserialize, JsonSchema)]
struct Moment {
    /// As it was at this `seq`.
    at: Option<i64>,
}

fn health(door: &Door, id: &str, moment: Moment) -> Reply<Snapshot> {
    Ok(door.ask(match moment.at {
        Some(seq) => GetHealth::At(id.into(), seq),
        None => GetHealth::Now(id.into()),
    })?)
}

fn story(door: &Door, id: &str, _: Nothing) -> Reply<Story> {
    Ok(door.ask(GetStory(id.into()))?)
}

#[derive(Deserialize, JsonSchema)]
struct EventQuery {
    after_event_id: Option<i64>,
    /// The `next_cursor` of the page before.
    cursor: Option<i64>,
    /// At most 2000.
    limit: Option<usize>,
}

#[derive(Serialize, JsonSchema)]
struct EventList {
    session_id: String,
    events: Vec<ListedEvent>,
    next_cursor: Option<String>,
}

fn events(door: &Door, id: &str, query: EventQuery) -> Reply<EventList> {
    let session = door.ask(FindSession(id.into()))?.session_id;
    let limit = query.limit.unwrap_or(500).clamp(1, MOST_EVENTS);
    let after_seq = query.cursor.or(query.after_event_id).unwrap_or(0);
    let mut events = door
        .ask(GetEvents::After { session: session.clone(), after_seq, limit: Some(limit + 1) })?
        .0;
    let has_more = events.len() > limit;
    events.truncate(limit);
    let next_cursor = if has_more { events.last().map(|last| last.seq.to_string()) } else { None };
    Ok(EventList { session_id: session, events: listed(events), next_cursor })
}

#[derive(Serialize, JsonSchema)]
struct ToolList {
    tool_calls: Vec<ToolUse>,
}
