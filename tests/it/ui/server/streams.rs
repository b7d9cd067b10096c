//! Frames, their ids, and going on from one.

use std::io::Write;

use serde_json::{Value, json};

use super::{event, usage};
use crate::support::{Sandbox, Served, codes};

fn ids(frames: impl Iterator<Item = (i64, Value)>) -> Vec<i64> {
    frames.map(|(id, _)| id).collect()
}

fn completed(session: &str) -> Value {
    event(session, "session_state", json!({"status": "completed"}))
}

#[test]
fn events_come_once_and_in_order_wherever_a_client_breaks_off() {
    let sandbox = Sandbox::new();
    let api = Served::start(&sandbox);
    api.send("PATCH /policy", json!({"enabled": false})).ok();
    api.post("/events", usage("s", 1));
    let mut seen = Vec::new();
    std::thread::scope(|scope| {
        scope.spawn(|| {
            for _ in 0..50 {
                api.post(
                    "/events",
                    (0..100).map(|number| usage(["s", "other"][number % 2], 1)).collect(),
                );
            }
            api.post("/events", completed("s"));
        });
        while seen.last() != Some(&5002) {
            seen.extend(ids(api
                .stream("/sessions/s/events/stream", seen.last().copied())
                .take(137)));
        }
    });
    assert_eq!(seen, Vec::from_iter([1].into_iter().chain((2..=5002).step_by(2))));
    assert_eq!(
        ids(api.stream("/sessions/s/events/stream?after_event_id=4997", None)),
        [4998, 5000, 5002]
    );
    api.ask("GET /sessions/s/events/stream", &[("last-event-id", "5002")], "").is(204, "");
    api.ask("GET /sessions/s/events/stream", &[("last-event-id", "x")], "")
        .is(400, "Last-Event-ID");
    api.ask("GET /sessions/none/health/stream", &[], "").is(404, "no session");
}

#[test]
fn the_stream_of_all_starts_now_and_has_what_other_processes_store_whole() {
    let sandbox = Sandbox::new();
    let api = Served::start(&sandbox);
    api.post("/events", usage("before", 1));
    let mut frames = api.stream("/events/stream", None);
    assert_eq!(frames.line().unwrap(), "id: 1");
    let text = "a\n\ndata: forged\r\u{2028}".repeat(99);
    sandbox.emit("s", [("response", json!({"text": text}))]);
    let (id, frame) = frames.next().unwrap();
    assert_eq!((id, &frame["type"]), (2, &json!("response")));
    assert_eq!(
        frame["payload"],
        json!({"event_id": 2, "session_id": "s", "ts": frame["ts"], "text": text})
    );
    assert_eq!(
        (frames.line().unwrap(), frames.line().unwrap()),
        (String::new(), ": keep-alive".into())
    );
}

#[test]
fn a_client_that_does_not_read_holds_up_nobody_and_misses_nothing() {
    let sandbox = Sandbox::new();
    let api = Served::start(&sandbox);
    let mut deaf = std::net::TcpStream::connect(api.address()).unwrap();
    write!(
        deaf,
        "GET /events/stream HTTP/1.1\r\nhost: localhost\r\nx-sb-token: {}\r\n\r\n",
        api.token
    )
    .unwrap();
    let slow = api.stream("/events/stream", None);
    let mut quick = api.stream("/events/stream", None);
    // More than the sockets' buffers and the shared batches hold together.
    let long = event("s", "response", json!({"text": " ".repeat(200_000)}));
    for seq in 1..=100 {
        api.post("/events", long.clone());
        assert_eq!(quick.next().unwrap().0, seq);
    }
    assert_eq!(ids(slow.take(100)), Vec::from_iter(1..=100));
}

#[test]
fn health_is_sent_on_change_until_the_session_ends() {
    let sandbox = Sandbox::new();
    let api = Served::start(&sandbox);
    api.post("/events", usage("s", 5));
    let (id, frame) = api.stream("/sessions/s/health/stream", None).next().unwrap();
    let payload = &frame["payload"];
    assert_eq!(
        [&frame["type"], &payload["session_id"], &payload["session"]["status"]],
        ["health_snapshot", "s", "running"]
    );

    let mut frames = api.stream("/sessions/s/health/stream", Some(id));
    api.post(
        "/events",
        json!([event("helper", "session", json!({"parent_session_id": "s"})), usage("helper", 7)]),
    );
    let (id, frame) = frames.next().unwrap();
    assert_eq!((id, &frame["payload"]["health"]["budget"]["total_tokens"]), (3, &json!(12)));
    api.post("/events", completed("s"));
    assert_eq!(ids(frames), [4]);
    api.ask("GET /sessions/s/health/stream", &[("last-event-id", "4")], "").is(204, "");
}

#[test]
fn a_flag_that_time_raises_is_sent_and_is_not_missed_by_one_who_was_away() {
    let sandbox = Sandbox::new();
    let api = Served::start(&sandbox);
    api.send("PATCH /policy", json!({"stale_after": "1s"})).ok();
    api.post(
        "/events",
        json!([
            event("s", "session", json!({"heartbeat_seconds": 0.3})),
            event("s", "heartbeat", json!({}))
        ]),
    );
    let is_stale = |(_, frame): (i64, Value)| {
        codes(&frame["payload"]["health"]["risk_flags"]).contains(&"stale_heartbeat")
    };
    let mut of_all = api.stream("/health/stream", None);
    assert!(api.stream("/sessions/s/health/stream", None).any(is_stale) && of_all.any(is_stale));
    assert!(api.stream("/sessions/s/health/stream", Some(2)).next().is_some_and(is_stale));
}

#[test]
fn the_health_of_all_goes_on_from_any_frame() {
    let sandbox = Sandbox::new();
    let api = Served::start(&sandbox);
    api.post("/events", (1..=80).map(|number| completed(&format!("s{number}"))).collect());
    let mut frames = api.stream("/health/stream", Some(10));
    assert_eq!(ids(frames.by_ref().take(70)), Vec::from_iter(11..=80));
    api.post("/events", usage("s3", 1));
    assert_eq!(
        frames.next().map(|(id, frame)| (id, frame["payload"]["session_id"].clone())),
        Some((81, json!("s3")))
    );
}

#[test]
fn stopping_ends_streams_and_waits_cleanly() {
    let sandbox = Sandbox::new();
    let mut api = Served::start(&sandbox);
    let frames = api.stream("/events/stream", None);
    api.process.signal(rustix::process::Signal::TERM);
    assert_eq!(frames.count(), 0);
    api.process.finish().ok();
}
