//! Each agent's logs, read and counted.

mod claude;
mod codex;
mod conformance;
mod copilot;
mod doctor;
mod editors;
mod extensions;
mod gemini;
mod held;
mod kimi;
mod kinds;
mod live;
pub mod logs;
mod messages;
mod opencode;
mod recorded;
mod scenarios;
mod spending;
mod stress;
mod telemetry;
mod titles;
mod usage;

use serde_json::Value;

use crate::support::Sandbox;

/// Every snapshot in a list of sessions, subagents included.
fn with_subagents(sessions: &Value) -> Vec<&Value> {
    let each = sessions.as_array().unwrap().iter();
    each.flat_map(|session| [vec![session], with_subagents(&session["subagents"])].concat())
        .collect()
}

/// Some figures of a session's budget.
#[track_caller]
fn budget<const N: usize>(sandbox: &Sandbox, session: &str, figures: [&str; N]) -> [u64; N] {
    let health = sandbox.json(&format!("health {session}"));
    figures.map(|figure| health["budget"][figure].as_u64().unwrap_or(0))
}

/// A field of each of a session's events of one type.
fn payloads(sandbox: &Sandbox, session: &str, kind: &str, field: &str) -> Vec<Value> {
    let listed = sandbox.json(&format!("sessions events {session}"));
    let events = listed["events"].as_array().unwrap().iter();
    events
        .filter(|event| event["type"] == kind)
        .map(|event| event["payload"][field].clone())
        .collect()
}
