//! Codex CLI's counters, forks and scripts.

use serde_json::{Value, json};

use super::logs::*;
use super::{budget, payloads};
use crate::support::Sandbox;

fn header(fields: Value) -> Value {
    codex(0, "session_meta", fields)
}

fn file(id: &str) -> String {
    CODEX.replace("-s.jsonl", &format!("-{id}.jsonl"))
}

#[test]
fn a_counter_that_is_written_again_adds_nothing() {
    let sandbox = Sandbox::new();
    let counts = [codex_count(1, 100, 100), codex_count(2, 100, 100), codex_count(3, 200, 100)];
    sandbox.write(CODEX, lines([header(json!({"id": "s"}))].into_iter().chain(counts)));
    assert_eq!(budget(&sandbox, "s", ["model_responses", "output_tokens"]), [2, 200]);

    let usage = json!({"input_tokens": 90, "cached_input_tokens": 50, "cache_write_input_tokens": 30, "output_tokens": 7});
    let record = codex(4, "token_usage_record", json!({"response_id": "r", "usage": usage}));
    sandbox.append(CODEX, lines([record, codex_count(5, 207, 7)]));
    assert_eq!(
        budget(&sandbox, "s", ["model_responses", "input_tokens", "output_tokens"]),
        [3, 10, 207]
    );
}

#[test]
fn forks_and_subagents_are_not_charged_for_what_they_copy() {
    let spawned = json!({"subagent": {"thread_spawn": {"parent_thread_id": "s"}}});
    let children = [
        json!({"id": "a", "forked_from_id": "s"}),
        json!({"id": "b", "forked_from_id": "s"}),
        json!({"id": "c", "source": spawned}),
    ];
    for order in [["s", "a", "b", "c"], ["c", "b", "a", "s"]] {
        let sandbox = Sandbox::new();
        let history = |start: u64| [codex_count(start, 60, 60), codex_count(start + 5, 100, 40)];
        sandbox.write(CODEX, lines([header(json!({"id": "s"}))].into_iter().chain(history(1))));
        for child in &children {
            let records = [header(child.clone())]
                .into_iter()
                .chain(history(20))
                .chain([codex_count(40, 150, 50)]);
            sandbox.write(&file(child["id"].as_str().unwrap()), lines(records));
        }
        order.iter().for_each(|id| drop(sandbox.ok(&format!("import {}", file(id)))));
        assert_eq!(
            ["s", "a", "b", "c"].map(|id| budget(&sandbox, id, ["output_tokens"])[0]),
            [150, 50, 50, 50]
        );
    }
}

#[test]
fn a_copied_turn_is_known_by_its_age_when_the_origin_is_gone() {
    let id = |millisecond: u8| format!("019b0000-00{millisecond:02x}-7000-8000-000000000000");
    let turn = |millisecond| {
        codex(9, "event_msg", json!({"type": "task_started", "turn_id": id(millisecond)}))
    };
    let sandbox = Sandbox::new();
    let fork = header(json!({"id": id(5), "forked_from_id": id(1)}));
    sandbox.write(
        CODEX,
        lines([fork, turn(2), codex_count(9, 100, 100), turn(6), codex_count(9, 150, 50)]),
    );
    assert_eq!(budget(&sandbox, "last", ["output_tokens"]), [50]);
}

#[test]
fn a_script_counts_as_the_calls_that_it_makes() {
    let script = |id: &str, source: &str| {
        codex(
            1,
            "response_item",
            json!({"type": "custom_tool_call", "name": "exec", "call_id": id, "input": source}),
        )
    };
    let ended = |command: &str, code: u8| {
        let item = json!({"type": "CommandExecution", "id": format!("exec-{command}"), "command": ["sh", "-c", command], "exit_code": code});
        codex(2, "event_msg", json!({"type": "item_completed", "item": item}))
    };
    let output = |id: &str| {
        codex(
            3,
            "response_item",
            json!({"type": "custom_tool_call_output", "call_id": id, "output": "Script completed"}),
        )
    };
    let sandbox = Sandbox::new();
    let records = [
        header(json!({"id": "s"})),
        script("one", "await tools.exec_command({cmd: 'make'})"),
        script(
            "two",
            r#"await tools.exec_command({"cmd": "ls"}); await tools.exec_command({"cmd": "pwd"})"#,
        ),
        script("slow", "await tools.exec_command({cmd: 'test'})"),
        ended("ls", 0),
        ended("make", 2),
        ended("pwd", 0),
        output("one"),
        output("two"),
        output("slow"),
        ended("test", 1),
    ];
    sandbox.write(CODEX, lines(records));
    assert_eq!(budget(&sandbox, "s", ["tool_calls", "failed_tool_calls"]), [4, 2]);
    assert_eq!(payloads(&sandbox, "s", "tool_call", "arguments")[0], json!({"cmd": "make"}));
    assert_eq!(payloads(&sandbox, "s", "tool_result", "status"), ["ok", "error", "ok", "ok"]);
}

#[test]
fn the_earliest_format_has_its_turns_and_calls() {
    let user = |text: &str| json!({"type": "message", "role": "user", "content": [{"type": "input_text", "text": text}]});
    let failure = json!({"output": "no such file", "metadata": {"exit_code": 1}}).to_string();
    let sandbox = Sandbox::new();
    let records = [
        json!({"id": "s", "timestamp": at(0)}),
        json!({"record_type": "state"}),
        user("<environment_context>here</environment_context>"),
        user("Go"),
        json!({"type": "function_call", "name": "shell", "call_id": "c", "arguments": "{\"command\": [\"cat\", \"x\"]}"}),
        json!({"type": "function_call_output", "call_id": "c", "output": failure}),
    ];
    sandbox.write(CODEX, lines(records));
    assert_eq!(payloads(&sandbox, "s", "turn_start", "text"), ["Go"]);
    assert_eq!(budget(&sandbox, "s", ["tool_calls", "failed_tool_calls"]), [1, 1]);
}

#[test]
fn the_total_that_a_fork_opens_with_is_not_its_own_when_the_origin_is_gone() {
    let spawned = json!({"subagent": {"thread_spawn": {"parent_thread_id": "gone"}}});
    for source in [spawned, json!("cli")] {
        let sandbox = Sandbox::new();
        let fork = header(json!({"id": "s", "forked_from_id": "gone", "source": source}));
        sandbox.write(CODEX, lines([fork, codex_count(0, 900, 900), codex_count(4, 930, 30)]));
        assert_eq!(sandbox.json("usage")["total"]["output_tokens"], 30);
    }
}

#[test]
fn a_local_provider_is_free_only_for_the_model_that_it_started_with() {
    let sandbox = Sandbox::new();
    let records = [
        header(json!({"id": "s", "model_provider": "ollama"})),
        codex(1, "turn_context", json!({"model": "gpt-oss:20b"})),
        codex_count(2, 500, 500),
        codex(3, "turn_context", json!({"model": "gpt-5"})),
        codex_count(4, 1_000_500, 1_000_000),
    ];
    sandbox.write(CODEX, lines(records));
    assert_eq!(sandbox.json("usage")["total"]["cost_usd"], 10.0);
}
