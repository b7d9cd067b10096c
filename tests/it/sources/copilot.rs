//! Copilot CLI's older usage, and the ways in which its turns end.

use serde_json::{Value, json};

use super::budget;
use super::logs::*;
use crate::support::Sandbox;

type Line = (&'static str, Value);

/// A session that opens with a prompt, and has a line each second.
fn session(rest: impl IntoIterator<Item = Line>) -> Sandbox {
    let start = ("session.start", json!({"sessionId": "s", "copilotVersion": "1.0.80"}));
    let all = [start, prompt()].into_iter().chain(rest).zip(0..);
    let sandbox = Sandbox::new();
    let line = |((kind, data), second): (Line, u64)| json!({"type": kind, "data": data, "timestamp": at(second)});
    sandbox.write(COPILOT, lines(all.map(line)));
    sandbox
}

fn prompt() -> Line {
    ("user.message", json!({"content": "Go"}))
}

fn answer() -> Line {
    ("assistant.message", json!({"content": "Done."}))
}

fn call(tool: &str) -> Line {
    (
        "assistant.message",
        json!({"toolRequests": [{"toolCallId": "c", "name": tool, "arguments": {}}]}),
    )
}

fn exit(requests: u64, output: u64) -> Line {
    let metrics = json!({"requests": {"count": requests}, "usage": {"outputTokens": output}});
    ("session.shutdown", json!({"modelMetrics": {"gpt-5": metrics}}))
}

fn status(sandbox: &Sandbox) -> Value {
    sandbox.json(&format!("--now {} health s", at(20)))["status"].clone()
}

#[test]
fn a_compactions_row_is_counted_and_displaces_no_response() {
    let compaction = ("session.compaction_complete", json!({"success": true}));
    let sandbox = session([answer(), compaction, prompt(), answer(), exit(2, 101)]);
    let store = sandbox.write(".copilot/session-store.db", "");
    let rows = "CREATE TABLE assistant_usage_events (id, session_id, output_tokens, initiator, created_at);
        INSERT INTO assistant_usage_events VALUES (1, 's', 1, 'user', '2026-05-12T10:00:02Z'),
            (2, 's', 10, 'compaction', '2026-05-12T10:00:03Z'), (3, 's', 100, 'user', '2026-05-12T10:00:05Z');";
    rusqlite::Connection::open(store).unwrap().execute_batch(rows).unwrap();
    assert_eq!(budget(&sandbox, "s", ["model_responses", "output_tokens"]), [2, 111]);
}

#[test]
fn exit_totals_are_added_up_only_where_each_run_counts_from_zero() {
    for last in [exit(2, 70), exit(3, 80)] {
        let resume = ("session.resume", json!({}));
        let sandbox =
            session([answer(), exit(1, 10), resume, prompt(), answer(), prompt(), answer(), last]);
        assert_eq!(budget(&sandbox, "s", ["output_tokens"]), [80]);
    }
}

#[test]
fn autopilot_is_idle_once_its_task_is_complete() {
    for (success, expected) in [(true, "idle"), (false, "running")] {
        let sandbox = session([
            call("task_complete"),
            ("tool.execution_complete", json!({"toolCallId": "c", "success": success})),
            ("session.task_complete", json!({"success": success})),
        ]);
        assert_eq!(status(&sandbox), expected);
    }
}

#[test]
fn an_exit_at_a_permission_prompt_needs_nobody() {
    let asking = [call("bash"), ("permission.requested", json!({}))];
    assert_eq!(status(&session(asking.clone())), "awaiting_approval");
    assert_eq!(status(&session(asking.into_iter().chain([exit(1, 10)]))), "abandoned");
}
