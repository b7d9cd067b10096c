//! What is easily miscounted or misjudged in Claude Code's transcripts.

use serde_json::json;

use super::budget;
use super::logs::*;
use crate::support::{Sandbox, Terminal, codes};

const MODEL: &str = "claude-sonnet-4-6";

#[test]
fn a_streamed_or_repeated_response_counts_once_at_its_last_size() {
    let sandbox = Sandbox::new();
    for (second, output) in [(1, 2), (2, 100), (2, 100)] {
        sandbox.append(
            CLAUDE,
            lines([claude_reply(second, "m", MODEL, json!({"output_tokens": output}))]),
        );
        assert_eq!(budget(&sandbox, "s", ["model_responses", "output_tokens"]), [1, output]);
    }
}

#[test]
fn subagents_count_at_any_depth() {
    let sandbox = Sandbox::new();
    let files = [
        ("s.jsonl", 100),
        ("s/subagents/agent-a.jsonl", 50),
        ("s/subagents/workflows/w/agent-b.jsonl", 7),
    ];
    for (file, output) in files {
        let reply = claude_reply(1, file, MODEL, json!({"output_tokens": output}));
        sandbox.write(&format!(".claude/projects/-work/{file}"), lines([reply]));
    }
    assert_eq!(["s", "a", "b"].map(|id| budget(&sandbox, id, ["output_tokens"])[0]), [157, 50, 7]);
    assert_eq!(sandbox.json("usage --by session")["rows"][0]["output_tokens"], 157);
}

#[test]
fn each_response_is_priced_at_its_own_model_and_cache_tier() {
    let sandbox = Sandbox::new();
    let hour = json!({"cache_creation_input_tokens": 1_000_000, "cache_creation": {"ephemeral_1h_input_tokens": 1_000_000}});
    let replies = [
        claude_reply(1, "m1", "claude-opus-4-5", json!({"output_tokens": 1_000_000})),
        claude_reply(2, "m2", MODEL, hour),
        claude_reply(3, "m3", "claude-haiku-4-5", json!({"output_tokens": 0})),
    ];
    sandbox.write(CLAUDE, lines(replies));
    assert_eq!(sandbox.json("health s")["budget"]["cost_usd"], 25.0 + 6.0);
}

#[test]
fn the_long_window_in_the_settings_is_used_and_marked_as_a_guess() {
    let sandbox = Sandbox::new();
    sandbox.write(".claude/settings.json", r#"{"model": "sonnet[1m]"}"#);
    sandbox.write(CLAUDE, lines([claude_reply(1, "m", MODEL, json!({"input_tokens": 150_000}))]));
    let budget = &sandbox.json("health s")["budget"];
    assert_eq!(
        (&budget["context_usage_pct"], &budget["context_window_is_estimate"]),
        (&json!(15.0), &json!(true))
    );
}

#[test]
fn an_interrupted_turn_is_idle_and_a_long_call_is_running() {
    let mut call = claude_reply(1, "m", MODEL, json!({"output_tokens": 1}));
    call["message"]["content"] =
        json!([{"type": "tool_use", "id": "c", "name": "Bash", "input": {"command": "make"}}]);
    let sandbox = Sandbox::new();
    sandbox.write(CLAUDE, lines([claude_prompt(0, "Go"), call]));
    assert_eq!(sandbox.json(&format!("--now {} health s", at(301)))["status"], "running");
    assert_eq!(sandbox.json("approvals list")["approvals"], json!([]));
    sandbox.append(CLAUDE, lines([claude_prompt(302, "[Request interrupted by user]")]));
    let health = sandbox.json("health s");
    assert_eq!((&health["status"], codes(&health["risk_flags"])), (&json!("idle"), vec![]));
}

#[test]
fn a_turn_that_ends_with_work_in_the_background_says_what_it_waits_for() {
    for (status, is_waiting) in [("running", true), ("completed", false)] {
        let sandbox = Sandbox::new();
        let tasks = json!([{"type": "shell", "status": status, "description": "the test suite"}]);
        for event in ["UserPromptSubmit", "Stop"] {
            let call = json!({"hook_event_name": event, "session_id": "s", "prompt": "Test it", "background_tasks": tasks});
            sandbox.feed("hook claude", call.to_string()).ok();
        }
        let health = sandbox.json("health s").to_string();
        assert_eq!(health.contains("waiting for the test suite"), is_waiting, "{health}");
        assert!(!(is_waiting && health.contains(r#""reply""#)), "{health}");
    }
}

#[test]
fn the_chat_shows_words_typed_in_mid_turn_and_marks_a_rewound_turn() {
    let sandbox = Sandbox::new();
    let mut reply = claude_reply(2, "m", MODEL, json!({"output_tokens": 1}));
    reply["parentUuid"] = json!("u1");
    let typed = json!({"type": "attachment", "sessionId": "s", "uuid": "q", "timestamp": at(3),
        "attachment": {"type": "queued_command", "prompt": "And be quick"}});
    // The second prompt has no parent, as the first has none, so it takes its place.
    sandbox.write(
        CLAUDE,
        lines([claude_prompt(1, "Use cookies"), reply, typed, claude_prompt(4, "Use SQLite")]),
    );
    let mut cockpit = Terminal::sized(&sandbox, "tui --follow s", 160, 40);
    cockpit.expect("Use SQLite").press("3").expect("And be quick").expect("rewound");
}
