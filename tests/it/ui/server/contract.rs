//! What the server, the schemas, the front ends and the manual must agree on.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{event, usage};
use crate::support::{Sandbox, Served, Terminal, shared};

/// What is in backticks in the first column of a section's tables.
fn documented(heading: &str) -> BTreeSet<&'static str> {
    let section = include_str!("../../../../docs/api.md")
        .split("\n## ")
        .find(|it| it.starts_with(heading))
        .unwrap();
    let cells = section.lines().filter_map(|row| row.strip_prefix('|')?.split('|').next());
    cells.flat_map(|cell| cell.split('`').skip(1).step_by(2)).collect()
}

#[test]
fn the_server_the_schema_and_the_manual_list_the_same_events_and_routes() {
    let sandbox = Sandbox::new();
    let api = Served::start(&sandbox);
    let listed = api.get("/stream-events");
    let schemas = sandbox.json("schema");
    let served: BTreeSet<_> =
        listed["event_types"].as_array().unwrap().iter().filter_map(Value::as_str).collect();
    assert_eq!(served, documented("Event types"));
    let variants = schemas["event"]["anyOf"].as_array().unwrap().iter();
    assert_eq!(
        served,
        variants.filter_map(|it| it["properties"]["type"]["const"].as_str()).collect()
    );

    assert_eq!(api.get("/openapi.json"), schemas["openapi"]);
    let paths = schemas["openapi"]["paths"]
        .as_object()
        .unwrap()
        .keys()
        .map(String::as_str)
        .chain(["/openapi.json"]);
    assert_eq!(BTreeSet::from_iter(paths), documented("Routes"));
}

#[test]
fn the_command_the_cockpit_and_the_api_give_one_snapshot() {
    let sandbox = Sandbox::new();
    let call = |id: u32| {
        let made = json!({"name": "bash", "tool_call_id": id.to_string(), "arguments": {"command": "make"}});
        [
            usage("s", 700),
            event("s", "tool_call", made),
            event("s", "tool_result", json!({"tool_call_id": id.to_string(), "error": "no"})),
        ]
    };
    let stamp = |(second, mut event): (u32, Value)| {
        event["ts"] = format!("2026-05-12T10:00:{second:02}Z").into();
        format!("{event}\n")
    };
    sandbox.feed("emit", (0..).zip((0..6).flat_map(call)).map(stamp).collect::<String>()).ok();
    let now = "--now 2026-05-12T10:03:00Z";
    let api = Served::of(sandbox.start(&format!("{now} serve --json --port 0"), ""));
    let health = sandbox.json(&format!("{now} health s"));
    assert_eq!(api.get("/sessions/s/health"), health);
    assert_eq!(api.get("/sessions/s")["health"], health);
    assert_eq!(api.get("/sessions")["sessions"][0]["health"], health);
    assert_eq!(
        api.stream("/sessions/s/health/stream", None).next().unwrap().1["payload"]["health"],
        health
    );
    assert_eq!(api.get("/sessions/s/health?at=8"), sandbox.json(&format!("{now} health s --at 8")));

    let mut cockpit = Terminal::open(&sandbox, &format!("{now} tui --follow s"));
    cockpit
        .expect(health["state"].as_str().unwrap())
        .expect(&health["score"].to_string())
        .expect("4.2k");
    cockpit.expect(health["risk_flags"][0]["label"].as_str().unwrap());
}

#[test]
#[ignore = "needs the public data"]
fn a_health_frame_has_every_key_of_secondbrains() {
    let sample =
        std::fs::read_to_string(shared("data/secondbrain/samples/health-stream.sse")).unwrap();
    let theirs: Value =
        serde_json::from_str(sample.lines().next().unwrap().trim_start_matches("data: ")).unwrap();
    let sandbox = Sandbox::new();
    let api = Served::start(&sandbox);
    api.post("/events", usage("s", 1));
    let (_, ours) = api.stream("/sessions/s/health/stream", None).next().unwrap();
    for place in ["", "/payload", "/payload/session", "/payload/health"] {
        let keys = theirs.pointer(place).unwrap().as_object().unwrap().keys();
        assert_eq!(
            Vec::from_iter(keys.filter(|key| ours.pointer(place).unwrap().get(key).is_none())),
            [""; 0],
            "{place}"
        );
    }
}
