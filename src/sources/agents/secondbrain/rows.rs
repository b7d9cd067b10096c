//! The rows of SecondBrain's append-only tables, as events.

use std::path::Path;

use rusqlite::Connection;
use serde_json::{Value, json};

use super::out::Out;
use super::sessions::Sessions;
use crate::model::event::payload::TurnEnd;
use crate::model::event::{Origin, Timestamp};
use crate::sources::Batch;
use crate::sources::kit::json::Loose;

pub struct Table {
    /// Where it is, if not in `runtime.db`.
    pub file: Option<&'static str>,
    pub name: &'static str,
    /// They include a `session_id` and a time, `at`.
    pub columns: &'static str,
    pub filter: &'static str,
    /// It repeats some events, so its rows are taken as this much later than theirs.
    lag_ms: u64,
    read: fn(Value, &mut Sessions, &mut Out<'_>),
}

const fn table(
    name: &'static str,
    columns: &'static str,
    read: fn(Value, &mut Sessions, &mut Out<'_>),
) -> Table {
    Table { file: None, name, columns, filter: "1", lag_ms: 0, read }
}

pub const TABLES: [Table; 6] = [
    table("session_events", "session_id, ts AS at, type, payload_json", event),
    Table {
        filter: "session_id != '' AND (event_type LIKE 'tool.%' OR event_type LIKE 'turn.%')",
        lag_ms: 2000,
        ..table(
            "observation_envelopes",
            "session_id, occurred_at AS at, event_type, status, model, payload_json, metrics_json",
            envelope,
        )
    },
    table("chat_messages", "session_id, created_at AS at, role, content", message),
    table(
        "background_agent_artifacts",
        "session_id, created_at AS at, artifact_id, artifact_type, title, uri, role",
        artifact,
    ),
    table(
        "decision_traces",
        "coalesce(session_id, task_graph_id) AS session_id, started_at AS at, ended_at, trace_id, goal, status, \
         evidence_manifest_json, decision_log_json, tool_calls_json, step_results_json, error_json",
        decision_trace,
    ),
    Table {
        file: Some("memory.db"),
        filter: "source_run_id != ''",
        ..table(
            "memory_review_queue",
            "source_run_id AS session_id, created_at AS at, proposal_id, status, items_json",
            proposal,
        )
    },
];

impl Table {
    pub fn place(&self, row: &Value) -> Timestamp {
        row["at"].time().unwrap_or_default().plus_millis(self.lag_ms)
    }
}

pub fn read(
    table: &Table,
    row: Value,
    sessions: &mut Sessions,
    runtime: &Connection,
    store: &Path,
    batch: &mut Batch,
) -> rusqlite::Result<()> {
    let id = row["session_id"].owned().unwrap_or_default();
    let ts = row["at"].time().unwrap_or_default();
    if sessions.introduce(&id, ts, runtime, store, batch)? {
        let key = format!("{} row {} of {ts}", table.name, row["row"]);
        (table.read)(row, sessions, &mut Out::new(batch, &id, ts, Origin::Derived, &key));
    }
    Ok(())
}

fn event(mut row: Value, sessions: &mut Sessions, out: &mut Out<'_>) {
    let mut payload = row.remove("payload");
    // The gateway has names of its own.
    let name = match row["type"].text().unwrap_or_default() {
        "user_message" => "turn_start",
        "assistant_text" => "turn_end",
        "approval_request" => "approval_required",
        "approval_approve" | "approval_deny" => "approval_applied",
        "runtime_error" | "heartbeat_error" => "error",
        "heartbeat_run" => "hook_event",
        "heartbeat_delivery" => "outbound_message",
        name => name,
    };
    out.origin = Origin::Attached;
    out.turn_id = payload.remove("turn_id").owned();
    // There a parent is what the session was branched from.
    if let Some(parent) = payload.remove("parent_session_id").owned() {
        payload["forked_from"] = parent.into();
    }
    if let Some(id) = payload["tool_call_id"].text() {
        sessions.is_new(&[out.session_id, name, id]);
    }
    let known = sessions.get(out.session_id);
    known.turn_id = out.turn_id.clone().or(known.turn_id.take());
    known.has_turn_events |= name == "turn_start";
    known.has_usage_events |= matches!(name, "usage" | "completed") || row["type"] == "turn_start";
    out.send(name, payload);
}

/// An envelope counts where no event says the same.
fn envelope(mut row: Value, sessions: &mut Sessions, out: &mut Out<'_>) {
    let mut payload = row.remove("payload");
    let mut metrics = row.remove("metrics");
    let kind = row["event_type"].text().unwrap_or_default();
    let known = sessions.get(out.session_id);
    if matches!(kind, "turn.usage" | "turn.completed")
        && !known.has_usage_events
        && !known.is_background
    {
        metrics.as_object_mut().map(|fields| fields.insert("model".into(), row["model"].clone()));
        return out.send(if kind == "turn.usage" { "usage" } else { "completed" }, metrics);
    }
    let name = payload["tool_name"].owned().or(payload["name"].owned());
    let (Some(name), "tool.called" | "tool.recorded" | "tool.outcome" | "tool.failed") =
        (name, kind)
    else {
        return;
    };
    let id = payload["tool_call_id"].owned();
    let mut is_new =
        |half| sessions.is_new(&[out.session_id, half, id.as_deref().unwrap_or(out.key)]);
    let opens =
        (kind == "tool.called" || kind == "tool.recorded" && id.is_some()) && is_new("tool_call");
    let closes = kind != "tool.called" && is_new("tool_outcome");
    if opens {
        out.send(
            "tool_call",
            json!({"name": name, "tool_call_id": id, "arguments": payload.remove("arguments")}),
        );
    }
    if closes {
        let status = payload["status"].text().or(row["status"].text());
        let latency = metrics["latency_ms"].as_f64().or(payload["elapsed_ms"].as_f64());
        out.send("tool_outcome", json!({"tool_name": name, "tool_call_id": id, "status": status, "latency_ms": latency, "result": payload["result"]}));
    }
}

fn message(row: Value, sessions: &mut Sessions, out: &mut Out<'_>) {
    let known = sessions.get(out.session_id);
    let is_told_by_events = known.has_turn_events || known.is_background;
    let text = json!({"text": row["content"]});
    // It gives its words to a turn that the events have begun, or else is the turn's only mark.
    (out.origin, out.turn_id) = if is_told_by_events {
        (Origin::Derived, known.turn_id.clone())
    } else {
        (Origin::Attached, None)
    };
    match row["role"].text() {
        Some("user") if !is_told_by_events || out.turn_id.is_some() => out.send("turn_start", text),
        Some("assistant") if !is_told_by_events => out.send("turn_end", text),
        _ => {}
    }
}

fn artifact(row: Value, _: &mut Sessions, out: &mut Out<'_>) {
    let fields =
        ["artifact_id", "artifact_type", "title", "uri", "role"].map(|key| (key, row[key].clone()));
    out.send("artifact", fields.into_iter().collect());
}

fn proposal(row: Value, _: &mut Sessions, out: &mut Out<'_>) {
    let items = row["items"].items();
    let statement =
        items.iter().filter_map(|item| item["statement"].text()).collect::<Vec<_>>().join("; ");
    let items: Value = items
        .iter()
        .map(|item| json!({"scope": item["scope"], "confidence": item["confidence"]}))
        .collect();
    out.send(
        "memory_proposal",
        json!({"proposal_id": row["proposal_id"], "status": row["status"], "statement": statement, "items": items}),
    );
}

fn decision_trace(row: Value, _: &mut Sessions, out: &mut Out<'_>) {
    let words = |item: &Value, keys: &[&str]| json!({"text": keys.iter().filter_map(|key| item[key].text()).collect::<Vec<_>>().join(": ")});
    out.origin = Origin::Retold;
    out.trace_id = row["trace_id"].owned();
    out.send("turn_start", json!({"text": row["goal"]}));
    row["evidence_manifest"]
        .items()
        .iter()
        .for_each(|item| out.send("retrieval", words(item, &["source"])));
    for decision in row["decision_log"].items() {
        out.send(
            "policy_decision",
            json!({"subject": decision["decision_id"], "outcome": decision["result"], "reason": decision["reason"]}),
        );
    }
    row["tool_calls"]
        .items()
        .iter()
        .for_each(|call| out.send("tool_selected", words(call, &["tool_id", "status"])));
    row["step_results"].items().iter().for_each(|step| {
        out.send("step_progress", words(step, &["step_id", "status", "output", "error"]))
    });
    out.ts = row["ended_at"].time().unwrap_or(out.ts);
    if row["status"] == "failed" {
        out.send("error", json!({"message": row["error"]["message"]}));
    }
    out.send(
        "turn_end",
        json!({"reason": if row["status"] == "blocked" { json!(TurnEnd::BLOCKED) } else { row["status"].clone() }}),
    );
}
