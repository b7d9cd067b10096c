//! OTLP/HTTP: its answers, and that spans give the same run however they arrive.

use serde_json::{Value, json};

use super::gzip;
use crate::sources::logs::{otlp_request, span};
use crate::support::{Sandbox, Served};

const PROTOBUF: (&str, &str) = ("content-type", "application/x-protobuf");

/// Span `id` of a trace, between two seconds.
fn span_of(
    trace: u64,
    id: u64,
    parent: Option<u64>,
    seconds: [u64; 2],
    attributes: Value,
) -> Value {
    let mut made = span("", "", [0, 0], attributes);
    let [start, end] =
        seconds.map(|second| json!(((1_780_000_000 + second) * 1_000_000_000).to_string()));
    (made["traceId"], made["spanId"]) =
        (format!("{trace:032x}").into(), format!("{id:016x}").into());
    (made["parentSpanId"], made["startTimeUnixNano"], made["endTimeUnixNano"]) =
        (parent.map(|id| format!("{id:016x}")).into(), start, end);
    made
}

#[test]
fn json_is_answered_in_json_with_what_was_rejected() {
    let sandbox = Sandbox::new();
    let api = Served::start(&sandbox);
    let chat = |id, session| {
        span_of(
            1,
            id,
            None,
            [0, 1],
            json!({"gen_ai.usage.output_tokens": 7, "session.id": session}),
        )
    };
    let answer =
        api.post("/v1/traces", otlp_request(&[chat(1, "s"), chat(0, "s"), chat(2, "a\nb")]));
    assert_eq!(answer["partialSuccess"]["rejectedSpans"], "2");
    assert_eq!(api.get("/sessions/s/health")["budget"]["total_tokens"], 7);
    for signal in ["traces", "logs", "metrics"] {
        assert_eq!(api.post(&format!("/v1/{signal}"), json!({"fromTheFuture": 1})), json!({}));
    }
    api.send("POST /v1/traces", json!({"resourceSpans": 5}))
        .is(400, r#"{"message":"not an OTLP request"#);
    api.ask("POST /v1/logs", &[("content-type", "text/plain")], "{}")
        .is(415, "application/x-protobuf");
}

#[test]
fn protobuf_is_answered_in_protobuf() {
    let field = |number: u8, bytes: &[u8]| {
        let mut encoded = vec![number << 3 | 2];
        prost::encode_length_delimiter(bytes.len(), &mut encoded).unwrap();
        [&encoded, bytes].concat()
    };
    let request = |spans: &[u8]| field(1, &field(2, spans));
    let tokens = [field(1, b"gen_ai.usage.output_tokens"), field(2, &[3 << 3, 100])].concat();
    let good = field(2, &[field(1, &[0xab; 16]), field(2, &[1; 8]), field(9, &tokens)].concat());
    let sandbox = Sandbox::new();
    let api = Served::start(&sandbox);

    let answer =
        api.ask("POST /v1/traces", &[PROTOBUF, ("content-encoding", "gzip")], gzip(request(&good)));
    assert!(
        answer.status == 200
            && answer.body.is_empty()
            && answer.headers["content-type"] == PROTOBUF.1
    );
    let partly = api.ask("POST /v1/traces", &[PROTOBUF], request(&[good, field(2, &[])].concat()));
    assert_eq!(
        (partly.status, partly.body[0], &partly.body[2..4]),
        (200, 1 << 3 | 2, &[1 << 3, 1][..])
    );
    assert_eq!(api.get("/sessions/abab/health")["budget"]["total_tokens"], 100);
    api.ask("POST /v1/metrics", &[PROTOBUF], "").is(200, "");
    for (status, refusal) in [
        (400, api.ask("POST /v1/traces", &[PROTOBUF], "\n\u{7f}")),
        (401, api.ask("POST /v1/traces", &[PROTOBUF, ("authorization", "")], "")),
        (413, api.ask("POST /v1/traces", &[PROTOBUF], request(&field(2, &[]).repeat(100_001)))),
    ] {
        assert_eq!((refusal.status, refusal.body[0]), (status, 2 << 3 | 2));
        assert_eq!(refusal.headers["content-type"], PROTOBUF.1);
    }
}

/// Turns that overlap, each a plain root around five responses and their calls, in the order in which spans end.
fn long_run() -> Vec<Value> {
    let turn = |trace: u64| {
        let at = trace * 40;
        let step = move |step: u64| {
            let chat = json!({"gen_ai.usage.output_tokens": trace + step, "gen_ai.request.model": "claude-haiku-4-5"});
            let tool =
                json!({"gen_ai.tool.name": "look", "input.value": format!("{trace} {step}")});
            let from = at + step * 9;
            [
                span_of(trace, 2 * step + 2, Some(1), [from + 1, from + 3], chat),
                span_of(trace, 2 * step + 3, Some(1), [from + 4, from + 8], tool),
            ]
        };
        (0..5).flat_map(step).chain([span_of(
            trace,
            1,
            None,
            [at, at + 45],
            json!({"session.id": "s"}),
        )])
    };
    (1..=30).flat_map(turn).collect()
}

/// All that is told of the run, without the numbers that depend on when its events were stored.
fn told(sandbox: &Sandbox) -> Value {
    let ask = |command: &str| sandbox.json(&format!("--now 2026-06-01T00:00:00Z {command}"));
    let events = ask("sessions events s")["events"].as_array().unwrap().clone();
    let events = events
        .iter()
        .filter(|it| it["type"] != "session")
        .map(|it| json!([it["type"], it["ts"], it["trace_id"], it["payload"]]));
    let mut budget = ask("health s")["budget"].clone();
    budget["events"].take();
    let mut traces = ask("traces list --limit 99");
    for trace in traces["traces"].as_array_mut().unwrap() {
        trace["first_seq"].take();
    }
    json!([
        Vec::from_iter(events),
        traces,
        ask("usage --by day"),
        budget,
        ask("sessions list")["sessions"][1]
    ])
}

#[test]
fn a_long_run_is_the_same_whether_its_spans_come_together_late_or_twice() {
    let run = |requests: &mut dyn Iterator<Item = &[Value]>| {
        let sandbox = Sandbox::new();
        let api = Served::start(&sandbox);
        requests
            .for_each(|spans| assert_eq!(api.post("/v1/traces", otlp_request(spans)), json!({})));
        let kept = told(&sandbox);
        let health = sandbox.json("--now 2026-06-01T00:00:00Z health s");
        sandbox.run("doctor --rebuild");
        assert_eq!(
            (&told(&sandbox), sandbox.json("--now 2026-06-01T00:00:00Z health s")),
            (&kept, health)
        );
        kept
    };
    let mut spans = long_run();
    let whole = run(&mut [&spans[..]].into_iter());
    assert_eq!(whole[3]["output_tokens"], 2625);
    assert_eq!(run(&mut spans.chunks(4)), whole);
    let mut random = fastrand::Rng::with_seed(7);
    spans.chunks_mut(25).for_each(|nearby| random.shuffle(nearby));
    assert_eq!(run(&mut spans.chunks(3).chain(spans.chunks(100))), whole);
}
