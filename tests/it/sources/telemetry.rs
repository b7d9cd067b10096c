//! OTLP: what counts, and that order and repeats change nothing.

use serde_json::{Value, json};

use super::budget;
use super::logs::*;
use crate::support::Sandbox;

fn import(sandbox: &Sandbox, request: &Value) {
    sandbox.write("request.json", format!("{request:#}"));
    assert_eq!(sandbox.json("import request.json")["problems"], json!([]));
}

/// Only the agent's span names the session, and it repeats its children's usage.
fn run() -> [Value; 4] {
    let chat = |output: u64| json!({"gen_ai.operation.name": "chat", "gen_ai.usage.output_tokens": output});
    let agent = json!({"gen_ai.operation.name": "invoke_agent", "gen_ai.conversation.id": "s", "gen_ai.usage.output_tokens": 30});
    [
        span("01", "", [0, 9], agent),
        span("02", "01", [1, 2], chat(10)),
        span(
            "03",
            "01",
            [3, 4],
            json!({"openinference.span.kind": "TOOL", "tool.name": "look", "input.value": "{}"}),
        ),
        span("04", "01", [5, 6], chat(20)),
    ]
}

#[test]
fn spans_give_the_same_trace_in_any_order_and_twice() {
    let story = |requests: &[&[usize]]| {
        let sandbox = Sandbox::new();
        for request in requests {
            import(
                &sandbox,
                &otlp_request(&request.iter().map(|at| run()[*at].clone()).collect::<Vec<_>>()),
            );
        }
        assert_eq!(
            budget(&sandbox, "s", ["output_tokens", "model_responses", "tool_calls"]),
            [30, 2, 1]
        );
        let total = &sandbox.json("usage")["total"];
        assert_eq!((&total["output_tokens"], &total["sessions"]), (&json!(30), &json!(1)));
        assert_eq!(sandbox.json("sessions list --all")["sessions"].as_array().unwrap().len(), 1);
        let listed = sandbox.json("sessions events s");
        let told = |event: &Value| {
            json!([event["type"], event["ts"], event["trace_id"], event["payload"]])
        };
        listed["events"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|event| event["type"] != "session")
            .map(told)
            .collect::<Vec<_>>()
    };
    let whole = story(&[&[0, 1, 2, 3]]);
    assert_eq!(story(&[&[1], &[2], &[3], &[0]]), whole);
    assert_eq!(story(&[&[3], &[0], &[2, 2], &[1], &[3, 0]]), whole);
}

#[test]
fn cached_tokens_are_part_of_the_prompt_and_other_traces_make_no_session() {
    let sandbox = Sandbox::new();
    import(&sandbox, &otlp_request(&[span("09", "", [0, 1], json!({"http.route": "/"}))]));
    assert_eq!(sandbox.json("sessions list --all")["sessions"], json!([]));
    let usage = json!({"gen_ai.usage.input_tokens": 1000, "gen_ai.usage.cache_read.input_tokens": 900, "gen_ai.usage.cache_creation.input_tokens": 95});
    import(&sandbox, &otlp_request(&[span("01", "", [0, 1], usage)]));
    assert_eq!(budget(&sandbox, "last", ["input_tokens", "context_tokens_used"]), [5, 1000]);
}

#[test]
fn a_run_in_a_log_and_in_telemetry_counts_once_in_either_order() {
    let event = json!({"event.name": "codex.sse_event", "event.timestamp": at(1), "conversation.id": "s", "input_token_count": 0, "output_token_count": 100});
    let request = json!({"resourceLogs": [{"scopeLogs": [{"logRecords": [{"attributes": otlp_attributes(&event)}]}]}]});
    for order in [["request.json", "log.jsonl"], ["log.jsonl", "request.json"]] {
        let sandbox = Sandbox::new();
        sandbox.write("request.json", request.to_string());
        sandbox.write(
            "log.jsonl",
            lines([codex(0, "session_meta", json!({"id": "s"})), codex_count(1, 100, 100)]),
        );
        for file in order {
            sandbox.ok(&format!("import {file}"));
            assert_eq!(budget(&sandbox, "s", ["output_tokens", "model_responses"]), [100, 1]);
            assert_eq!(sandbox.json("usage")["total"]["output_tokens"], 100);
        }
    }
}

#[test]
fn protobuf_is_read_bare_or_after_its_length() {
    let field = |number: u8, bytes: &[u8]| [&[number << 3 | 2, bytes.len() as u8], bytes].concat();
    let request = |id: u8| {
        let tokens = [field(1, b"gen_ai.usage.output_tokens"), field(2, &[3 << 3, 100])].concat();
        field(
            1,
            &field(
                2,
                &field(2, &[field(1, &[0xab; 16]), field(2, &[id; 8]), field(9, &tokens)].concat()),
            ),
        )
    };
    let framed = |id| [&(request(id).len() as u32).to_be_bytes()[..], &request(id)].concat();
    let sandbox = Sandbox::new();
    sandbox.write("saved/one.pb", request(1));
    sandbox.write("saved/many.pb", [framed(2), framed(3), framed(4)[..20].to_vec()].concat());
    sandbox.run("import saved").fails(0, "many.pb: skipped: from byte");
    assert_eq!(budget(&sandbox, "abab", ["output_tokens"]), [300]);
}

#[test]
fn a_trace_reads_the_same_as_tempo_and_jaeger_export_it() {
    let attributes = json!({"gen_ai.operation.name": "chat", "session.id": "s", "gen_ai.usage.output_tokens": 100});
    let mut chat = span("AAAAAAAAAAE=", "", [1, 2], attributes.clone());
    chat["traceId"] = "q6urq6urq6urq6urq6urqw==".into();
    let tags: Vec<_> = attributes
        .as_object()
        .unwrap()
        .iter()
        .map(|(key, value)| json!({"key": key, "value": value}))
        .collect();
    let of_jaeger = json!({"traceID": "ab".repeat(16), "spanID": "1", "operationName": "chat", "references": [], "processID": "p1",
        "startTime": (START_MS + 1000) * 1000, "duration": 1_000_000, "tags": tags});
    let exports = [
        json!({"batches": [{"instrumentationLibrarySpans": [{"spans": [chat]}]}]}),
        json!({"trace": otlp_request(&[chat.clone()])}),
        json!({"result": otlp_request(&[chat.clone()])}),
        json!({"data": [{"spans": [of_jaeger], "processes": {"p1": {"serviceName": "shop"}}}], "errors": null}),
    ];
    let together = Sandbox::new();
    for export in exports {
        for text in [export.to_string(), format!("{export:#}")] {
            let alone = Sandbox::new();
            let file = alone.write("trace.json", text);
            for sandbox in [&alone, &together] {
                sandbox.ok(&format!("import {}", file.display()));
                assert_eq!(
                    budget(sandbox, "s", ["output_tokens", "model_responses"]),
                    [100, 1],
                    "{export}"
                );
            }
        }
    }
}
