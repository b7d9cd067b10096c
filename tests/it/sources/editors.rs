//! Cursor and VS Code, by their own hooks or through Claude Code's.

use serde_json::{Value, json};

use crate::support::{Sandbox, codes};

fn cursor(event: &str, call: &str) -> Value {
    json!({"hook_event_name": event, "conversation_id": "c", "cursor_version": "3.1", "workspace_roots": ["/work"],
        "prompt": "Build it", "tool_name": "Shell", "tool_use_id": call, "tool_input": {"command": "make"}, "error_message": "no rule"})
}

#[test]
fn a_call_through_claudes_hooks_is_the_editors_unless_it_has_its_own() {
    let sandbox = Sandbox::new();
    sandbox.ok("policy set --default --deny 'Bash(make*)'");
    let hook = |input: Value| sandbox.feed("hook claude", input.to_string()).ok();
    assert_eq!(hook(cursor("preToolUse", "t")).json()["permission"], "deny");
    let chat = json!({"hook_event_name": "PreToolUse", "session_id": "v", "timestamp": "2026-05-12T10:00:00Z",
        "transcript_path": "/storage/GitHub.copilot-chat/v.jsonl", "tool_name": "run_in_terminal", "tool_input": {"command": "make"}});
    assert_eq!(hook(chat).json()["hookSpecificOutput"]["permissionDecision"], "deny");
    assert_eq!(
        ["c", "v"].map(|id| sandbox.json(&format!("health {id}"))["agent"].clone()),
        ["cursor", "copilot"]
    );
    sandbox.ok("hooks install cursor --yes");
    assert_eq!(hook(cursor("preToolUse", "u")).stdout, "");
}

#[test]
fn cursor_is_held_in_a_loop_and_never_asked_about_a_cost_that_it_does_not_report() {
    let sandbox = Sandbox::new();
    assert!(
        sandbox.json("hooks status cursor")["notes"][0]
            .as_str()
            .unwrap()
            .contains("reports no usage")
    );
    sandbox.ok("hooks install cursor --yes --max-cost-usd 1");
    sandbox.feed("hook cursor", cursor("beforeSubmitPrompt", "").to_string()).ok();
    for n in 0..8 {
        let mut call = cursor("postToolUse", &format!("other {n}"));
        call["tool_input"]["command"] = format!("cat {n}").into();
        assert_eq!(sandbox.feed("hook cursor", call.to_string()).ok().stdout, "");
    }
    let mut calls = (0..20).flat_map(|n| {
        ["preToolUse", "postToolUseFailure"].map(|event| cursor(event, &n.to_string()))
    });
    let is_held = |call: Value| {
        let mut hook = sandbox.start("hook cursor", call.to_string());
        let request = || sandbox.json("approvals list")["approvals"].get(0).cloned();
        crate::support::wait_for("an answer", || {
            if hook.is_running() { request().map(Some) } else { Some(None) }
        })
    };
    assert!(codes(&calls.find_map(is_held).unwrap()["breaches"]).contains(&"loop_budget"));
    assert_eq!(sandbox.json("health c")["title"], "Build it");
}

#[test]
fn an_unknown_caller_of_claudes_hooks_is_held_and_is_taken_for_no_other_agent() {
    let sandbox = Sandbox::new();
    sandbox.ok("policy set --default --deny 'Bash(make*)'");
    sandbox.write(".copilot/session-state/cli/events.jsonl", "");
    let agent_of = |id: &str, log: Option<&str>| {
        let call = json!({"hook_event_name": "PreToolUse", "session_id": id, "timestamp": "2026-05-12T10:00:00Z",
            "transcript_path": log, "tool_name": "run_terminal_command", "tool_use_id": "t", "tool_input": {"command": "make"}});
        let reply = sandbox.feed("hook claude", call.to_string()).ok().json();
        assert_eq!(reply["hookSpecificOutput"]["permissionDecision"], "deny", "{id}");
        sandbox.json(&format!("health {id}"))["agent"].clone()
    };
    assert_eq!(agent_of("bare", None), "unknown");
    assert_eq!(agent_of("g", Some("/h/.other/sessions/%2Fcopilot/g/log.jsonl")), "unknown");
    assert_eq!(agent_of("cli", None), "copilot");
    assert_eq!(agent_of("own", Some("/h/.claude/projects/-copilot/own.jsonl")), "claude");
    sandbox.ok("hooks install copilot --yes");
    assert_eq!(agent_of("later", None), "unknown", "Copilot's own hooks do not get this call");
}
