//! The only writes that `sb` makes to SecondBrain's store: those that SecondBrain itself honours.

use std::path::Path;
use std::time::{Duration, Instant};

use rusqlite::{Connection, OpenFlags, TransactionBehavior, params};
use serde_json::{Value, json};

use super::query::query;
use super::{KNOWN_SCHEMA, connect, schema, unknown_schema};
use crate::model::event::Timestamp;
use crate::model::policy::{Layer, Setting};
use crate::os::process::{ProcessId, Signal};
use crate::sources::Order;
use crate::sources::kit::json::Loose;

/// How long a worker is given to end before its row is written again.
const WORKER_PATIENCE: Duration = Duration::from_secs(3);

type Outcome<T = ()> = Result<T, Box<dyn std::error::Error>>;

struct SteeredSession<'a> {
    store: &'a Connection,
    id: &'a str,
    row: Value,
    now: String,
}

pub fn write(
    store: &Path,
    session_id: &str,
    order: &Order<'_>,
    now: Timestamp,
) -> Result<(), String> {
    let write = || -> Outcome {
        let mut connection = connect(store, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
        let version = schema(&connection)?;
        if version != KNOWN_SCHEMA {
            return Err(unknown_schema(format!("migration {version}")).into());
        }
        let now = now.utc().format("%Y-%m-%dT%H:%M:%S%.6f+00:00").to_string();
        let mut attempt = || -> Outcome<Option<ProcessId>> {
            let store = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            let sql = "SELECT status, process_id, approval_request_id, metadata_json FROM background_agent_sessions WHERE session_id = ?";
            let row = query(&store, sql, [session_id])?.pop().unwrap_or_default();
            let worker = SteeredSession { store: &store, id: session_id, row, now: now.clone() }
                .obey(order)?;
            Ok(store.commit().map(|()| worker)?)
        };
        let Some(worker) = attempt()? else { return Ok(()) };
        worker.signal(Signal::TERM);
        let deadline = Instant::now() + WORKER_PATIENCE;
        while worker.is_alive() && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(10));
        }
        // Its last heartbeat may have written the whole row back. If not, this finds nothing to do.
        let _ = attempt();
        Ok(())
    };
    write().map_err(|error| error.to_string())
}

impl SteeredSession<'_> {
    /// Returns the worker that must now be ended.
    fn obey(&self, order: &Order<'_>) -> Outcome<Option<ProcessId>> {
        const ACTIVE: &[&str] = &["queued", "running", "recovering", "awaiting_approval"];
        match order {
            Order::Approve(request) => self.decide(request, "approved", "queued")?,
            Order::Deny(request) => self.decide(request, "denied", "paused")?,
            Order::Resume(limits) => self.resume(limits)?,
            Order::Pause => return self.set_status("paused", ACTIVE).map(|()| self.worker()),
            Order::Cancel => {
                return self
                    .set_status("cancelled", &[ACTIVE, &["paused"]].concat())
                    .map(|()| self.worker());
            }
        }
        Ok(None)
    }

    fn decide(&self, request: &str, verdict: &str, next_status: &str) -> Outcome {
        let sql = "UPDATE approval_requests SET status = ?, resolved_at = ? WHERE request_id = ? AND status = 'pending'";
        if self.store.execute(sql, [verdict, &self.now, request])? == 0 {
            return Err(format!("{request} was already decided in SecondBrain").into());
        }
        // Its supervisor settles a health gate by itself, and no other kind.
        let is_health_gate =
            self.row["metadata"]["health_policy_enforcement"]["request_id"] == request;
        let waits_on_it =
            self.row["status"] == "awaiting_approval" && self.row["approval_request_id"] == request;
        if waits_on_it && !is_health_gate {
            self.set_status(next_status, &["awaiting_approval"])
        } else {
            Ok(())
        }
    }

    fn resume(&self, limits: &Layer) -> Outcome {
        self.set_status("queued", &["paused", "failed", "awaiting_approval"])?;
        let mut metadata = self.row["metadata"].clone();
        for (setting, value) in &limits.values {
            let policy = metadata.get_mut("health_policy").filter(|it| it.is_object());
            let value = json!(value);
            policy.ok_or("it has no health policy to change")?[setting.name()] =
                as_stored(*setting, value)?;
        }
        // Without this it stops again at once, for what no raised budget covers.
        if let Some(enforcement) =
            metadata.get_mut("health_policy_enforcement").filter(|it| it["fingerprint"].is_string())
        {
            let is_budget = |breach: &Value| {
                ["token_budget", "cost_budget", "runtime_budget"]
                    .iter()
                    .any(|code| breach["code"] == *code)
            };
            if !enforcement["breaches"].items().iter().all(is_budget) {
                enforcement["approved_fingerprint"] = enforcement["fingerprint"].clone();
            }
        }
        if metadata != self.row["metadata"] {
            let sql = "UPDATE background_agent_sessions SET metadata_json = ? WHERE session_id = ?";
            self.store.execute(sql, [&metadata.to_string(), self.id])?;
        }
        Ok(())
    }

    fn set_status(&self, status: &str, from: &[&str]) -> Outcome {
        let current = self.row["status"]
            .text()
            .ok_or("only a background session can be paused, resumed or cancelled")?;
        if !from.contains(&current) {
            return Err(format!("{} is {current}", self.id).into());
        }
        let sql = "UPDATE background_agent_sessions SET status = ?1, process_id = NULL, updated_at = ?2, \
                   ended_at = iif(?1 = 'cancelled', ?2, ended_at) WHERE session_id = ?3";
        self.store.execute(sql, params![status, self.now, self.id])?;
        Ok(())
    }

    /// The row's pid, only if that process really is this session's worker.
    fn worker(&self) -> Option<ProcessId> {
        let process = ProcessId::of(self.row["process_id"].count()?.try_into().ok()?)?;
        let words = process.find()?.words();
        let has = |wanted: &str| words.iter().any(|word| word == wanted);
        (has(self.id) && (has("brain.background_sessions.worker") || has("--no-detach")))
            .then_some(process)
    }
}

/// One value out of range would stop SecondBrain's supervisor for every session.
fn as_stored(setting: Setting, value: Value) -> Outcome<Value> {
    use Setting::*;
    let number = value.as_f64();
    Ok(match setting {
        MaxRuntimeMinutes => {
            number.map_or(value, |minutes| json!(minutes.ceil().clamp(1.0, 10_080.0) as u64))
        }
        MinScore => number.map_or(value, |score| json!(score as u64)),
        OnBreach if value != "warn" => value,
        Enabled | EscalateOnWarning | MaxTotalTokens | MaxCostUsd | MaxContextUsagePct
        | MaxLoopWarnings => value,
        MaxFailedToolCalls
        | MaxToolLatencyMs
        | MaxRepeatedPlanEvents
        | MaxEventsWithoutEvidence => value,
        _ => {
            return Err(format!(
                "SecondBrain has no such value of {}; leave it out",
                setting.name()
            )
            .into());
        }
    })
}
