//! A replay stops where live enforcement did.

use std::time::Duration;

use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use sb_cockpit::{Cockpit, Event, Passage};
use serde_json::{Value, json};

use crate::support::{Sandbox, codes};

const SESSIONS: usize = 48;

/// The events of one thing that an agent does. There are few enough calls and results for them to repeat.
fn action() -> impl Strategy<Value = Vec<(&'static str, Value)>> {
    let arguments = prop_oneof![
        (0..3).prop_map(|at| ("bash", json!({"command": format!("make t{at}")}))),
        (0..9).prop_map(|at| ("Read", json!({"file_path": "a", "offset": at}))),
        any::<bool>().prop_map(|back| (
            "Edit",
            json!({"file_path": "a", "old_string": back.to_string(), "new_string": (!back).to_string()})
        )),
        Just(("bash", json!({"command": "sleep 1"}))),
    ];
    let call = (arguments, 0..2, 0..3, any::<bool>()).prop_map(
        |((name, arguments), result, end, has_outcome)| {
            let status = ["ok", "ok", "error"][end as usize];
            let call = json!({"name": name, "arguments": arguments});
            let result = "line\n".repeat(1 + result as usize * 200);
            match has_outcome {
                true => vec![
                    ("tool_call", call),
                    ("tool_result", json!({"result": result})),
                    ("tool_outcome", json!({"status": status, "elapsed_ms": end * 400})),
                ],
                false => {
                    vec![
                        ("tool_call", call),
                        (
                            "tool_result",
                            json!({"result": result, "status": status, "elapsed_ms": 1}),
                        ),
                    ]
                }
            }
        },
    );
    let usage = (0..900, any::<bool>()).prop_map(|(tokens, is_cached)| {
        let key = if is_cached { "cache_read_tokens" } else { "input_tokens" };
        vec![("usage", json!({"model": "claude-haiku-4-5", key: tokens, "output_tokens": 40}))]
    });
    prop_oneof![
        12 => call,
        6 => usage,
        2 => Just(vec![("tool_validation_error", json!({}))]),
        1 => Just(vec![("plan_artifact", json!({"plan": "first read, then write"}))]),
        1 => (50..99).prop_map(|percent| vec![("context_warning", json!({"usage_pct": percent})), ("context_compacted", json!({}))]),
        1 => Just(vec![("turn_end", json!({})), ("turn_start", json!({"text": "go on"}))]),
    ]
}

fn limit() -> impl Strategy<Value = String> {
    let limits = vec![
        ("max-steps", 2),
        ("max-total-tokens", 700),
        ("max-processed-tokens", 1100),
        ("max-failed-tool-calls", 1),
        ("max-fruitless-calls", 1),
        ("max-failed-edits", 1),
        ("max-undone-edits", 1),
        ("max-unparsable-replies", 1),
        ("max-pages", 1),
        ("max-repeated-plan-events", 1),
        ("max-tool-latency-ms", 500),
        ("max-events-without-evidence", 4),
    ];
    prop_oneof![
        12 => (prop::sample::select(limits), 1..4).prop_map(|((flag, unit), times)| format!("--{flag} {}", unit * times)),
        1 => Just("--max-cost-usd 0.002".to_owned()),
        1 => Just("--loop-repeats 2".to_owned()),
        1 => Just("--preset secondbrain".to_owned()),
    ]
}

/// Sends the events one by one until the gate stops the session, and the rest afterwards.
fn run_live(cockpit: &Cockpit, id: &str, events: Vec<(&str, Value)>) -> Option<(i64, Vec<String>)> {
    let mut stop = None;
    for (kind, payload) in [("turn_start", json!({}))].into_iter().chain(events) {
        let event =
            Event::from_json(json!({"session_id": id, "type": kind, "payload": payload})).unwrap();
        let seq = cockpit.append(event).unwrap().unwrap();
        if stop.is_none() && cockpit.gate(id, Some(Duration::ZERO)).unwrap() != Passage::Open {
            stop = Some((
                seq,
                cockpit
                    .snapshot(id)
                    .unwrap()
                    .breaches
                    .iter()
                    .map(|breach| breach.code.to_string())
                    .collect(),
            ));
        }
    }
    stop
}

#[test]
fn simulation_and_live_enforcement_stop_at_the_same_event() {
    let sandbox = Sandbox::new();
    let mut random = TestRunner::deterministic();
    let cockpit = Cockpit::open(sandbox.state_dir()).unwrap();
    let scenario = (limit(), prop::collection::vec(action(), 12..36));
    let mut stops = Vec::new();
    for at in 0..SESSIONS {
        let id = format!("s{at:02}");
        let (limit, actions) = scenario.new_tree(&mut random).unwrap().current();
        sandbox.ok(&format!("policy set {id} {limit}"));
        stops.push((run_live(&cockpit, &id, actions.concat()), id, limit));
    }
    let simulation = sandbox.json("simulate");
    for (stop, id, limit) in &stops {
        let replayed = simulation["sessions"]
            .as_array()
            .unwrap()
            .iter()
            .find(|it| it["session_id"] == **id)
            .unwrap();
        let breaches = codes(&replayed["breaches"]).into_iter().map(str::to_owned).collect();
        assert_eq!(
            replayed["held_at_seq"].as_i64().map(|seq| (seq, breaches)),
            *stop,
            "{id} under {limit}"
        );
    }
    let held = stops.iter().filter(|(stop, ..)| stop.is_some()).count();
    assert!(
        (10..SESSIONS - 5).contains(&held)
            && simulation["by_breach"].as_object().unwrap().len() >= 8,
        "{}",
        simulation["by_breach"]
    );
}
