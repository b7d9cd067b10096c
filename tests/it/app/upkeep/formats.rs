//! Stores written by other versions.

use std::path::Path;

use chrono::{DateTime, TimeDelta, Utc};
use serde_json::Value;

use crate::support::Sandbox;

/// A later version may add keys, and may change nothing else.
fn keeps(now: &Value, then: &Value) -> bool {
    match (now, then) {
        (_, Value::Object(fields)) => {
            fields.iter().all(|(key, then)| now.get(key).is_some_and(|now| keeps(now, then)))
        }
        (Value::Array(now), Value::Array(then)) => {
            now.len() == then.len() && now.iter().zip(then).all(|(a, b)| keeps(a, b))
        }
        _ => now == then,
    }
}

#[test]
fn every_released_format_opens_whole() {
    let stores: Vec<_> =
        std::fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stores"))
            .unwrap()
            .collect();
    assert!(!stores.is_empty());
    for store in stores {
        let sandbox = Sandbox::new();
        sandbox.copy(&store.unwrap().path(), "store");
        let answers: Vec<Value> = sandbox
            .read("store/answers.jsonl")
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect();
        // Some answers change with a session's age, so ask as of a minute after it began.
        let began: DateTime<Utc> =
            answers[0]["answer"]["events"][0]["ts"].as_str().unwrap().parse().unwrap();
        let asked_at = (began + TimeDelta::minutes(1)).to_rfc3339();
        for then in answers {
            let question = then["question"].as_str().unwrap();
            let now = sandbox.json(&format!("--state-dir store --now {asked_at} {question}"));
            assert!(keeps(&now, &then["answer"]), "{now}\nwas\n{then}");
        }
        let policy = &sandbox.json("--state-dir store policy show nightly")["policy"];
        assert_eq!([&policy["max_total_tokens"], &policy["max_cost_usd"]], [1600, 9]);
        assert_eq!(policy["ask"][0], "Bash(git push*)");
    }
}

#[test]
fn a_newer_store_is_refused_untouched() {
    let sandbox = Sandbox::new();
    sandbox.ok("sessions list");
    let file = sandbox.state_dir().join("sessions.db");
    rusqlite::Connection::open(&file).unwrap().execute_batch("PRAGMA user_version = 999").unwrap();
    let before = std::fs::read(&file).unwrap();
    for command in ["sessions list", "import", "doctor --rebuild", "prune --older-than 1s", "emit"]
    {
        sandbox.run(command).fails(1, "a newer sb wrote it");
    }
    assert!(std::fs::read(&file).unwrap() == before);
}

#[test]
fn many_first_starts_at_once_migrate_once() {
    let sandbox = Sandbox::new();
    let event = serde_json::json!({"session_id": "s", "type": "usage", "payload": {"input_tokens": 1, "text": "long ".repeat(200)}});
    let starts: Vec<_> = (0..12).map(|_| sandbox.start("emit", event.to_string())).collect();
    starts.into_iter().for_each(|start| drop(start.finish().ok()));
    assert_eq!(sandbox.json("health s")["budget"]["total_tokens"], 12);
}
