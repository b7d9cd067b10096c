//! The parsers and the fold, on a session of 500 calls that is written in each source's own form.

use std::hint::black_box;

use criterion::{Criterion, Throughput};
use sb_cockpit::bench::Parsed;
use serde_json::{Value, json};

const CALLS: usize = 500;

struct Step {
    id: String,
    time: String,
    command: String,
    result: String,
}

fn steps() -> impl Iterator<Item = Step> {
    (0..CALLS).map(|at| Step {
        id: format!("call_{at}"),
        time: format!("2026-05-12T13:{:02}:{:02}.120Z", at / 60, at % 60),
        command: format!("cargo test -p part_{at}"),
        result: format!("test part_{at}::reads_a_\"quoted\"_field ... ok\n").repeat(1 + at % 80),
    })
}

fn lines(records: impl Fn(Step) -> Vec<Value>) -> String {
    steps().flat_map(records).map(|record| format!("{record}\n")).collect()
}

fn claude(Step { id, time, command, result }: Step) -> Vec<Value> {
    let line = |kind, message| json!({"type": kind, "uuid": format!("{kind}{id}"), "sessionId": "s", "timestamp": time, "message": message});
    let call = json!({"type": "tool_use", "id": id, "name": "Bash", "input": {"command": command}});
    let usage = json!({"input_tokens": 9, "output_tokens": 40, "cache_read_input_tokens": 9000});
    vec![
        line(
            "assistant",
            json!({"id": id, "model": "claude-sonnet-4-6", "content": [call], "usage": usage}),
        ),
        line(
            "user",
            json!({"content": [{"type": "tool_result", "tool_use_id": id, "content": result}]}),
        ),
    ]
}

fn codex(Step { id, time, command, result }: Step) -> Vec<Value> {
    let line = |kind, payload| json!({"timestamp": time, "type": kind, "payload": payload});
    let arguments = json!({"cmd": command}).to_string();
    vec![
        line(
            "response_item",
            json!({"type": "function_call", "call_id": id, "name": "exec_command", "arguments": arguments}),
        ),
        line(
            "token_usage_record",
            json!({"response_id": id, "usage": {"input_tokens": 9009, "output_tokens": 40}}),
        ),
        line(
            "response_item",
            json!({"type": "function_call_output", "call_id": id, "output": result}),
        ),
    ]
}

fn gemini(Step { id, time, command, result }: Step) -> Vec<Value> {
    let result = json!([{"functionResponse": {"response": {"output": result}}}]);
    let call = json!({"id": id, "name": "run_shell_command", "args": {"command": command}, "status": "success", "result": result});
    vec![
        json!({"id": id, "timestamp": time, "type": "gemini", "tokens": {"input": 9009, "output": 40}, "toolCalls": [call]}),
    ]
}

fn native(Step { id, time, command, result }: Step) -> Vec<Value> {
    let line =
        |kind, payload| json!({"session_id": "s", "ts": time, "type": kind, "payload": payload});
    vec![
        line(
            "usage",
            json!({"model": "claude-sonnet-4-6", "input_tokens": 9, "output_tokens": 40}),
        ),
        line(
            "tool_call",
            json!({"name": "bash", "tool_call_id": id, "arguments": {"command": command}}),
        ),
        line("tool_result", json!({"tool_call_id": id, "status": "ok", "result": result})),
    ]
}

fn atif() -> String {
    let step = |Step { id, time, command, result }| {
        let call =
            json!({"tool_call_id": id, "function_name": "bash", "arguments": {"command": command}});
        let observation = json!({"results": [{"source_call_id": id, "content": result}]});
        json!({"source": "agent", "timestamp": time, "tool_calls": [call], "observation": observation})
    };
    json!({"schema_version": "ATIF-v1.6", "session_id": "s", "steps": steps().map(step).collect::<Value>()}).to_string()
}

fn main() {
    let mut criterion = Criterion::default().configure_from_args();
    let gemini = format!("{}\n{}", json!({"sessionId": "s"}), lines(gemini));
    let logs = [
        ("claude", lines(claude)),
        ("codex", lines(codex)),
        ("gemini", gemini),
        ("native", lines(native)),
        ("atif", atif()),
    ];

    let mut group = criterion.benchmark_group("parse");
    for (source, log) in &logs {
        let parse = || Parsed::read(source, "s.jsonl", black_box(log.as_bytes()));
        assert_eq!(
            (parse().problems, parse().fold().budget.tool_calls),
            (0, CALLS as u64),
            "{source}"
        );
        group
            .throughput(Throughput::Bytes(log.len() as u64))
            .bench_function(*source, |bencher| bencher.iter(parse));
    }
    group.finish();

    let parsed = Parsed::read("claude", "s.jsonl", logs[0].1.as_bytes());
    let events = Throughput::Elements(parsed.events.len() as u64);
    criterion
        .benchmark_group("fold")
        .throughput(events)
        .bench_function("claude", |bencher| bencher.iter(|| parsed.fold()));
    criterion.final_summary();
}
