//! Attaching to SecondBrain's store, and writing decisions back to it.

use rusqlite::Connection;
use serde_json::{Value, json};

use crate::support::{Background, Sandbox, codes, shared, wait_for};

const STATE: &str = ".secondbrain/state";
const SCHEMA: &str = "PRAGMA journal_mode = WAL;
    CREATE TABLE _migrations (version); INSERT INTO _migrations VALUES (13);
    CREATE TABLE background_agent_sessions (session_id, status, title, goal, cwd, provider, model, top_k, approval_request_id,
        process_id, attempt_count, max_retries, expires_at, parent_session_id, last_heartbeat_at, last_error, metadata_json,
        created_at, updated_at, ended_at);
    CREATE TABLE chat_sessions (session_id, title, provider, model, created_at);
    CREATE TABLE chat_messages (session_id, role, content, created_at);
    CREATE TABLE session_events (session_id, ts, type, payload_json);
    CREATE TABLE observation_envelopes (session_id, occurred_at, event_type, status, model, payload_json, metrics_json);
    CREATE TABLE background_agent_artifacts (session_id, created_at, artifact_id, artifact_type, title, uri, role);
    CREATE TABLE decision_traces (session_id, task_graph_id, started_at, ended_at, trace_id, goal, status,
        evidence_manifest_json, decision_log_json, tool_calls_json, step_results_json, error_json);
    CREATE TABLE approval_requests (request_id, session_id, tool_name, payload_json, status, created_at, resolved_at);";

fn store(sandbox: &Sandbox) -> Connection {
    let store = Connection::open(sandbox.write(&format!("{STATE}/runtime.db"), "")).unwrap();
    store.execute_batch(SCHEMA).unwrap();
    store
}

fn add_session(store: &Connection, id: &str, status: &str, metadata: Value) {
    let sql = "INSERT INTO background_agent_sessions (session_id, status, approval_request_id, metadata_json, created_at, updated_at) \
               VALUES (?1, ?2, 'req_' || ?1, ?3, datetime(), datetime())";
    store.execute(sql, [id, status, &metadata.to_string()]).unwrap();
    let sql = "INSERT INTO approval_requests SELECT 'req_' || ?1, ?1, 'tool', '{}', 'pending', datetime(), NULL WHERE ?2 = 'awaiting_approval'";
    store.execute(sql, [id, status]).unwrap();
}

fn add_event(store: &Connection, id: &str, kind: &str, payload: Value) {
    store
        .execute(
            "INSERT INTO session_events VALUES (?, datetime(), ?, ?)",
            [id, kind, &payload.to_string()],
        )
        .unwrap();
}

fn column(store: &Connection, sql: &str) -> Vec<String> {
    store
        .prepare(sql)
        .unwrap()
        .query_map([], |row| row.get(0))
        .unwrap()
        .map(Result::unwrap)
        .collect()
}

#[test]
fn a_session_keeps_its_own_policy_and_status_over_its_whole_history() {
    let sandbox = Sandbox::new();
    let store = store(&sandbox);
    sandbox.ok("policy set --default --max-total-tokens 1");
    add_session(
        &store,
        "bg",
        "running",
        json!({"health_policy": {"max_total_tokens": 700, "max_runtime_minutes": null}}),
    );
    add_session(&store, "free", "running", json!({}));
    add_event(&store, "free", "usage", json!({"input_tokens": 1_000_000}));
    (0..699).for_each(|_| add_event(&store, "bg", "usage", json!({"input_tokens": 1})));
    add_event(&store, "bg", "artifact", json!({}));
    add_event(&store, "bg", "completed", json!({}));
    assert_eq!(sandbox.json("health bg")["breaches"], json!([]));
    add_event(&store, "bg", "usage", json!({"input_tokens": 1}));
    let health = sandbox.json("health bg");
    assert_eq!(
        (codes(&health["breaches"]), &health["status"], &health["budget"]["events"]),
        (vec!["token_budget"], &json!("running"), &json!(702))
    );
    assert_eq!(
        (&sandbox.json("health free")["breaches"], &sandbox.json("approvals list")["approvals"]),
        (&json!([]), &json!([]))
    );
}

#[test]
fn chats_and_gateway_conversations_have_turns() {
    let sandbox = Sandbox::new();
    let store = store(&sandbox);
    add_event(&store, "gateway", "user_message", json!({"text": "Hello"}));
    add_event(&store, "gateway", "assistant_text", json!({"text": "Hi"}));
    store.execute_batch("INSERT INTO chat_messages VALUES ('chat', 'user', 'Hello', datetime()), ('chat', 'assistant', 'Hi', datetime())").unwrap();
    for session in ["gateway", "chat"] {
        let trace = sandbox.json(&format!("trace {session}"));
        assert_eq!(
            [
                &trace["request"],
                &trace["output"],
                &sandbox.json(&format!("health {session}"))["status"]
            ],
            ["Hello", "Hi", "idle"]
        );
    }
}

#[test]
fn each_kind_of_request_gets_the_writes_that_secondbrain_honours() {
    let sandbox = Sandbox::new();
    let store = store(&sandbox);
    add_session(
        &store,
        "gate",
        "awaiting_approval",
        json!({"health_policy_enforcement": {"request_id": "req_gate"}}),
    );
    ["yes", "no", "theirs"]
        .into_iter()
        .for_each(|id| add_session(&store, id, "awaiting_approval", json!({})));
    sandbox.ok("approvals approve gate");
    sandbox.ok("approvals approve yes");
    sandbox.ok("approvals deny no --reason 'not now'");
    store
        .execute("UPDATE approval_requests SET status = 'denied' WHERE session_id = 'theirs'", [])
        .unwrap();
    sandbox.run("approvals approve req_theirs --no-sync").fails(1, "already decided");
    assert_eq!(
        column(&store, "SELECT status FROM approval_requests"),
        ["approved", "approved", "denied", "denied"]
    );
    assert_eq!(
        column(&store, "SELECT status FROM background_agent_sessions")[..3],
        ["awaiting_approval", "queued", "paused"]
    );
    assert_eq!(
        [&sandbox.json("approvals show req_no")["reason"], &sandbox.json("health no")["status"]],
        ["not now", "paused"]
    );
    assert_eq!(sandbox.json("approvals list")["approvals"], json!([]));
}

#[test]
fn a_pause_ends_only_a_real_worker_and_resume_raises_the_limit() {
    let sandbox = Sandbox::new();
    let store = store(&sandbox);
    let waits = |words: &[&str]| {
        Background::start(sandbox.program("perl").args(["-e", "sleep 600"]).args(words), "")
    };
    let mut worker = waits(&["brain.background_sessions.worker", "bg"]);
    let mut bystander = waits(&[]);
    for (id, process) in [("bg", &mut worker), ("reused", &mut bystander)] {
        add_session(
            &store,
            id,
            "running",
            json!({"health_policy": {"max_total_tokens": 100}, "mine": 1}),
        );
        add_event(&store, id, "usage", json!({"input_tokens": 120}));
        store
            .execute(
                "UPDATE background_agent_sessions SET process_id = ? WHERE session_id = ?",
                (process.child().id(), id),
            )
            .unwrap();
        assert_eq!(sandbox.json(&format!("sessions pause {id}"))["status"], "paused");
    }
    assert!(!worker.is_running() && bystander.is_running());
    assert_eq!(sandbox.json("sessions resume bg")["status"], "queued");
    let metadata: Value = serde_json::from_str(
        &column(&store, "SELECT metadata_json FROM background_agent_sessions")[0],
    )
    .unwrap();
    assert_eq!(metadata, json!({"health_policy": {"max_total_tokens": 170}, "mine": 1}));
}

#[test]
fn an_unknown_schema_is_named() {
    let sandbox = Sandbox::new();
    store(&sandbox).execute_batch("ALTER TABLE session_events RENAME COLUMN ts TO time").unwrap();
    let said = sandbox.run("sessions list").stderr;
    assert!(said.contains("runtime.db") && said.contains("schema that sb does not know"), "{said}");
}

#[test]
#[ignore = "needs the state folder that SecondBrain wrote"]
fn every_recorded_session_has_secondbrains_snapshot_less_its_faults() {
    let sandbox = Sandbox::new();
    sandbox.copy(&shared("data/secondbrain"), STATE);
    let files = || {
        std::fs::read_dir(sandbox.path(STATE))
            .unwrap()
            .map(|it| it.unwrap().metadata().unwrap().modified().unwrap())
            .collect::<Vec<_>>()
    };
    let before = files();
    let expected =
        serde_json::from_str::<Value>(&sandbox.read(&format!("{STATE}/expected.json"))).unwrap();
    assert_eq!(sandbox.json("import")["problems"], json!([]));
    let sessions = expected["sessions"].as_object().unwrap();
    assert_eq!(
        [sessions.len(), sandbox.json("sessions list --all")["sessions"].as_array().unwrap().len()],
        [16, 16]
    );
    for (id, theirs) in sessions {
        let ours = sandbox.json(&format!("health {id} --now {}", expected["now"]));
        let mut flags: Vec<_> = theirs["risk_flags"]
            .as_array()
            .unwrap()
            .iter()
            .map(|code| code.as_str().unwrap())
            .collect();
        let agrees = !["bg_completed", "bg_long", "bg_gate_tokens"].contains(&id.as_str());
        match id.as_str() {
            "bg_completed" => flags.push("tool_failures"),
            "bg_long" => flags.extend(["loop_warning", "token_burn", "cost_burn"]),
            "bg_gate_tokens" => flags.retain(|code| *code != "stale_heartbeat"),
            _ => {}
        }
        assert_eq!(
            (codes(&ours["risk_flags"]), &ours["status"]),
            (flags, &theirs["status"]),
            "{id}"
        );
        for (key, value) in theirs["whole_history"].as_object().unwrap() {
            let is_unknown = key == "total_tokens" && value == 0;
            assert_eq!(
                ours["budget"][key].as_f64(),
                value.as_f64().filter(|_| !is_unknown),
                "{id} {key}"
            );
        }
        let same = [
            "/audit/checkpoints",
            "/audit/artifacts",
            "/audit/memory_proposals",
            "/memory/spaces/3/proposals",
            "/evidence/latest_artifact/role",
            "/policy/enforcement/status",
            "/recovery/safe_point/kind",
            "/approvals/pending_request_id",
            "/recovery/can_resume",
        ];
        for key in
            same.into_iter().chain(["/score", "/label", "/tone"].into_iter().filter(|_| agrees))
        {
            assert_eq!(ours.pointer(key), theirs["snapshot"].pointer(key), "{id} {key}");
        }
    }
    assert_eq!(
        sandbox.json(&format!("approvals list --now {}", expected["now"]))["approvals"]
            .as_array()
            .unwrap()
            .len(),
        2
    );
    assert_eq!(sandbox.json("trace trace_e05f29a9cddd")["status"], "blocked");
    assert_eq!(files(), before);
}

/// Its server runs with no network but loopback. The session's first step breaches a limit of one event.
#[test]
#[ignore = "needs the real secondbrain-os package"]
fn a_real_server_goes_on_with_a_session_that_the_cockpit_approved() {
    let sandbox = Sandbox::new();
    let request = json!({"goal": "Say hello", "provider": "local", "model": "local-echo", "web_mode": "off", "health_policy": {"max_events_without_evidence": 1}});
    sandbox.write("start.json", request.to_string());
    let script = "ip link set lo up; SB_SERVE_TOKEN=dummy \"$0\" serve --port 8765 > serve.log 2>&1 &
        until curl -sf -H 'Authorization: Bearer dummy' --json @start.json localhost:8765/sessions/start; do sleep 1; done; wait";
    let mut server = sandbox.program("unshare");
    server
        .args(["-rnpf", "--kill-child", "sh", "-c", script])
        .arg(std::env::var("SECONDBRAIN_PROGRAM").unwrap());
    let _server = Background::start(&mut server, "");
    let mut cockpit = crate::support::Terminal::open(&sandbox, "tui");
    cockpit.expect("Say hello").expect("is held").press("a").expect("Approved");
    wait_for("the session to complete", || {
        (sandbox.json("health last")["status"] == "completed").then_some(())
    });
}
