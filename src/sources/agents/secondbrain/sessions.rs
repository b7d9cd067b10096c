//! The rows of sessions, which change in place.

use std::collections::{BTreeMap, VecDeque};
use std::path::Path;

use rusqlite::Connection;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::out::Out;
use super::query::query;
use crate::model::event::payload::{Approval, Note, Process, SessionInfo};
use crate::model::event::{Event, Kind, Origin, Presence, Timestamp, stable_hash};
use crate::model::policy::Setting;
use crate::os::process::ProcessId;
use crate::sources::kit::json::Loose;
use crate::sources::{Batch, Fault};

/// The mirror of a call is written within moments of it.
const REMEMBERED_CALLS: usize = 256;
const BACKGROUND: &str = "SELECT session_id, status, title, goal, cwd, provider, model, top_k, approval_request_id, \
    process_id, attempt_count, max_retries, expires_at, parent_session_id, last_heartbeat_at, last_error, \
    metadata_json, created_at, updated_at FROM background_agent_sessions";

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Known {
    pub is_background: bool,
    /// Its events mark its turns, so its messages and envelopes need not.
    pub has_turn_events: bool,
    pub has_usage_events: bool,
    pub turn_id: Option<String>,
    /// A hash of its row when that was last passed on.
    row: u64,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Sessions {
    known: BTreeMap<String, Known>,
    calls: VecDeque<u64>,
}

/// The session's own limits as a stored layer. One with none is not enforced.
fn policy(stored: &Value) -> Value {
    let mut layer = json!({"preset": "secondbrain", "enabled": stored.is_object()});
    for (name, value) in stored.as_object().into_iter().flatten() {
        let is_valid =
            |setting: &Setting| setting.unit().read(value.to_string().trim_matches('"')).is_ok();
        let falls_back = value.is_null() && name == Setting::MaxContextUsagePct.name();
        if Setting::named(name).ok().filter(is_valid).is_some() && !falls_back {
            layer[name] = value.clone();
        }
    }
    layer
}

/// Its breaches and its budget are left out, since the snapshot has them as they are now.
fn enforcement(stored: &Value) -> Value {
    let fields = stored.as_object().into_iter().flatten().filter(|(_, value)| value.is_string());
    Value::Object(fields.map(|(key, value)| (key.clone(), value.clone())).collect())
}

fn facts(row: &Value, store: &Path) -> SessionInfo {
    SessionInfo {
        agent: Some(super::NAME.into()),
        status: row["status"].owned(),
        title: row["title"].owned(),
        goal: row["goal"].owned(),
        cwd: row["cwd"].owned(),
        provider: row["provider"].owned(),
        model: row["model"].owned(),
        forked_from: row["parent_session_id"].owned(),
        attempt_count: row["attempt_count"].count(),
        max_retries: row["max_retries"].count(),
        expires_at: row["expires_at"].time(),
        heartbeat_seconds: row["status"].is_string().then_some(5.0),
        top_k: row["top_k"].count().map(|top_k| if top_k == 0 { 8 } else { top_k }),
        no_context: row["metadata"]["no_context"].as_bool(),
        last_error: row["last_error"].owned(),
        supervisor_enforcement: Some(enforcement(&row["metadata"]["health_policy_enforcement"])),
        supervisor_store: Some(store.display().to_string()),
        supervisor_policy: Some(policy(&row["metadata"]["health_policy"])),
        ..SessionInfo::default()
    }
}

impl Sessions {
    pub fn get(&mut self, id: &str) -> &mut Known {
        self.known.entry(id.to_owned()).or_default()
    }

    /// Whether this half of a call has not been seen lately.
    pub fn is_new(&mut self, parts: &[&str]) -> bool {
        let hash = stable_hash(parts);
        let is_new = !self.calls.contains(&hash);
        self.calls.extend(is_new.then_some(hash));
        self.calls.drain(..self.calls.len().saturating_sub(REMEMBERED_CALLS));
        is_new
    }

    /// Gives what is known of a session before its first event. False for an id that cannot be one.
    pub fn introduce(
        &mut self,
        id: &str,
        at: Timestamp,
        runtime: &Connection,
        store: &Path,
        batch: &mut Batch,
    ) -> rusqlite::Result<bool> {
        if self.known.contains_key(id) {
            return Ok(true);
        }
        if let Err(cause) = Event::check_session_id(id) {
            batch.faults.push(Fault::Invalid(cause));
            return Ok(false);
        }
        let background = query(runtime, &format!("{BACKGROUND} WHERE session_id = ?"), [id])?.pop();
        let chat = query(
            runtime,
            "SELECT title, provider, model, created_at FROM chat_sessions WHERE session_id = ?",
            [id],
        )?;
        self.get(id).is_background = background.is_some();
        let row = background.or(chat.into_iter().next()).unwrap_or_default();
        let ts = row["created_at"].time().unwrap_or(at).min(at);
        // How it stands now comes after its events.
        let info = facts(&row, store);
        let info = SessionInfo {
            status: info.status.map(|_| "queued".into()),
            attempt_count: None,
            last_error: None,
            ..info
        };
        Out::new(batch, id, ts, Origin::Derived, "introduction").add(Kind::Session(Box::new(info)));
        Ok(true)
    }

    /// Gives each background session's stored status, heartbeat and process, where they have changed.
    pub fn bring_up_to_date(
        &mut self,
        runtime: &Connection,
        store: &Path,
        batch: &mut Batch,
    ) -> rusqlite::Result<()> {
        for row in query(runtime, "SELECT session_id, created_at FROM chat_sessions", [])? {
            let at = row["created_at"].time().unwrap_or_default();
            self.introduce(
                row["session_id"].text().unwrap_or_default(),
                at,
                runtime,
                store,
                batch,
            )?;
        }
        for row in query(runtime, BACKGROUND, [])? {
            let id = row["session_id"].text().unwrap_or_default();
            let updated_at = row["updated_at"].time().unwrap_or_default();
            if !self.introduce(id, updated_at, runtime, store, batch)? {
                continue;
            }
            if let Some(at) = row["last_heartbeat_at"].time()
                && self.is_beating(&row)
            {
                Out::new(batch, id, at, Origin::Derived, &at.to_string())
                    .add(Kind::Heartbeat(Note::default()));
            }
            let info = facts(&row, store);
            let hash =
                stable_hash(&[
                    &json!([info, row["process_id"], row["approval_request_id"]]).to_string()
                ]);
            self.get(id).is_background = true;
            if std::mem::replace(&mut self.get(id).row, hash) == hash {
                continue;
            }
            batch.faults.extend(
                info.new_status()
                    .err()
                    .map(|cause| Fault::Invalid(format!("session {id}: {cause}"))),
            );
            let key = format!("{hash} {updated_at}");
            let mut out = Out::new(batch, id, updated_at, Origin::Derived, &key);
            out.turn_id = self.get(id).turn_id.clone();
            if let Some(request_id) = row["approval_request_id"].owned()
                && row["status"] == "awaiting_approval"
            {
                let sql = "SELECT payload_json FROM approval_requests WHERE request_id = ? AND status = 'pending'";
                if let Some(request) = query(runtime, sql, [&request_id])?.pop() {
                    let reason = request["payload"]["reason"].owned();
                    out.add(Kind::ApprovalRequired(Approval {
                        request_id: Some(request_id),
                        reason,
                        ..Approval::default()
                    }));
                }
            }
            let last_heartbeat_at = row["last_heartbeat_at"].time();
            out.add(Kind::Session(Box::new(SessionInfo { last_heartbeat_at, ..info })));
            if let Some(pid) = row["process_id"].count().and_then(|pid| u32::try_from(pid).ok()) {
                let process = Some(ProcessId::new(pid, None, None).to_string());
                out.add(Kind::Process(Process {
                    presence: Some(Presence::Busy),
                    pid: Some(pid.into()),
                    process,
                    ..Process::default()
                }));
            }
        }
        Ok(())
    }

    fn is_beating(&mut self, row: &Value) -> bool {
        let [id, beat] =
            ["session_id", "last_heartbeat_at"].map(|key| row[key].text().unwrap_or_default());
        row["status"] == "running" && self.is_new(&[id, beat])
    }
}
