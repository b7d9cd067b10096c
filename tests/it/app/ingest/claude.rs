//! Claude Code's true state, and its public recordings.

use serde_json::{Value, json};

use crate::support::{Background, Claude, Sandbox, shared};

#[test]
fn the_process_file_tells_working_from_waiting_idle_and_gone() {
    let sandbox = Sandbox::new();
    Claude::new(&sandbox, "s1").prompt("Go").calls("c1", "make", 10);
    let mut process = Background::start(sandbox.program("sleep").arg("600"), "");
    let pid = process.child().id();
    let status_when = |status: &str| {
        sandbox.write(
            ".claude/sessions/1.json",
            json!({"pid": pid, "sessionId": "s1", "status": status}).to_string(),
        );
        sandbox.json("health s1")["status"].clone()
    };
    assert_eq!(status_when("busy"), "running");
    assert_eq!(status_when("waiting"), "awaiting_approval");
    assert_eq!(status_when("idle"), "idle");
    drop(process);
    assert_eq!(status_when("busy"), "abandoned");
}

#[test]
fn history_outlives_the_log() {
    let sandbox = Sandbox::new();
    let answer = "A long answer. ".repeat(99);
    Claude::new(&sandbox, "s1").prompt("Go").answers(&answer, 10);
    sandbox.ok("import");
    std::fs::remove_dir_all(sandbox.path(".claude")).unwrap();
    assert_eq!(sandbox.json("sessions show s1")["output"], answer);
}

#[test]
#[ignore = "needs the public recordings"]
fn every_recorded_session_has_its_true_counts() {
    let cases = std::fs::read_dir(shared("data/agents"))
        .unwrap()
        .map(|entry| entry.unwrap().path().join("claude"));
    let cases: Vec<_> = cases.filter(|case| case.join("expected.json").exists()).collect();
    assert!(cases.len() >= 9);
    for case in cases {
        let sandbox = Sandbox::new();
        sandbox.ok(&format!("import {}", case.display()));
        let expected: Value =
            serde_json::from_slice(&std::fs::read(case.join("expected.json")).unwrap()).unwrap();
        for session in expected["sessions"].as_array().unwrap() {
            let health = sandbox.json(&format!("health {}", session["id"]));
            for field in [
                "input_tokens",
                "output_tokens",
                "cache_read_tokens",
                "cache_write_tokens",
                "tool_calls",
            ] {
                let count = |health: &Value| {
                    health["budget"][field.replace("write", "creation")].as_u64().unwrap_or(0)
                };
                let own = count(&health)
                    - health["subagents"].as_array().unwrap().iter().map(count).sum::<u64>();
                // Only a killed run leaves no total of its own.
                let visible = session["visible_in_files"]
                    .get(field)
                    .filter(|_| session["ended"] != "completed");
                assert_eq!(own, *visible.unwrap_or(&session[field]), "{case:?} {field}");
            }
        }
    }
}

#[test]
#[ignore = "needs the public recordings"]
fn every_log_from_real_use_imports_cleanly() {
    let report = Sandbox::new().json(&format!("import {}", shared("data/wild/claude").display()));
    assert_eq!(report["problems"], json!([]));
    assert!(
        report["files_read"].as_u64().unwrap() >= 7 && report["sessions"].as_u64().unwrap() >= 5,
        "{report}"
    );
}
