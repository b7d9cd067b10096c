//! Stores written by other versions.

use std::path::Path;

use serde_json::Value;

use crate::support::Sandbox;

/// A later version may add keys, and may change nothing else.
fn keeps(now: &Value, then: &Value) -> bool {
    match (now, then) {
        (_, Value::Object(fields)) => fields.iter().all(|(key, then)| now.get(key).is_some_and(|now| keeps(now, then))),
        (Value::Array(now), Value::Array(then)) => {
            now.len() == then.len() && now.iter().zip(then).all(|(a, b)| keeps(a, b))
        }
        _ => now == then,
    }
}

#[test]
fn every_released_format_opens_whole() {
    let stores: Vec<_> =
        std::fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stores")).unwrap().collect();
    assert!(!stores.is_empty());
    for store in stores {
        let sandbox = Sandbox::new();
        sandbox.copy(&store.unwrap().path(), "store");
        for line in sandbox.read("store/answers.jsonl").lines() {
            let then: Value = serde_json::from_str(line).unwrap();
            let now = sandbox.json(&format!("--state-dir store {}", then["question"].as_str().unwrap()));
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
    for command in ["sessions list", "import", "doctor --rebuild", "prune --older-than 1s", "emit"] {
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
