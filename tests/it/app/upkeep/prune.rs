//! `sb prune`, `sb backup` and `sb doctor --rebuild`.

use serde_json::{Value, json};

use super::is_stored;
use crate::support::{Claude, Sandbox};

fn ids(sandbox: &Sandbox) -> Vec<Value> {
    sandbox.json("sessions list --all")["sessions"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| it["session_id"].clone())
        .collect()
}

/// Text that does not compress.
fn noise(seed: u64, bytes: usize) -> String {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..bytes).map(|at| if at % 9 == 0 { ' ' } else { random.lowercase() }).collect()
}

#[test]
fn a_pruned_session_leaves_only_its_totals_and_is_not_imported_again() {
    let (sandbox, shared_body) = (Sandbox::new(), noise(1, 900));
    let mut gone = Claude::new(&sandbox, "gone");
    gone.prompt("zebra plans")
        .answers(&shared_body, 10)
        .prompt("More")
        .answers(&format!("{} okapi", noise(2, 900_000)), 10);
    gone.subagent("a1").prompt("Help").answers("Helped", 10);
    Claude::new(&sandbox, "kept").prompt("Go").answers(&shared_body, 10);
    let total = || sandbox.json("usage")["total"].clone();
    let before = total();
    let hits = |text: &str| sandbox.json(&format!("search {text}"))["hits"].as_array().unwrap().len();
    assert_eq!([hits("okapi"), hits(&shared_body[873..])], [1, 2]);
    assert_eq!(sandbox.json("prune --session gone --dry-run")["sessions"], json!(["gone"]));
    assert!(is_stored(&sandbox, "zebra") && is_stored(&sandbox, "okapi"));

    let pruned = sandbox.json("prune --session gone");
    assert!(pruned["bytes_after"].as_u64().unwrap() + 400_000 < pruned["bytes_before"].as_u64().unwrap(), "{pruned}");
    sandbox.copy(&sandbox.path(".claude"), "moved");
    sandbox.ok("import moved");
    assert_eq!((ids(&sandbox), total()), (vec![json!("kept")], before));
    assert!(!is_stored(&sandbox, "zebra") && !is_stored(&sandbox, "okapi"));
    assert_eq!(sandbox.json("sessions show kept")["output"], shared_body);
    assert_eq!([hits("okapi"), hits(&shared_body[873..])], [0, 1]);
}

#[test]
fn age_and_size_take_the_oldest_and_never_one_under_way() {
    let sandbox = Sandbox::new();
    for (year, kind) in
        [(2001, "token"), (2002, "turn_end"), (2003, "turn_end"), (2004, "turn_end"), (2005, "turn_end")]
    {
        let event = json!({"session_id": format!("y{year}"), "type": kind, "ts": format!("{year}-01-01T00:00:00Z"), "payload": {"text": noise(year, 2_000_000)}});
        sandbox.feed("emit", event.to_string()).ok();
    }
    sandbox.run("prune --session y2001").fails(1, "still under way");
    assert_eq!(sandbox.json("prune --older-than 2y --now 2004-06-01T00:00:00Z")["sessions"], json!(["y2002"]));
    let size = sandbox.json("prune --older-than 900y")["bytes_before"].as_u64().unwrap() * 7 / 8;
    let pruned = sandbox.json(&format!("prune --max-size {size}"));
    assert!(pruned["bytes_after"].as_u64().unwrap() <= size && pruned["sessions"] == json!(["y2003"]), "{pruned}");
    assert_eq!(sandbox.run("prune").code, 2);
}

#[test]
fn a_backup_taken_under_writes_is_whole() {
    let sandbox = Sandbox::new();
    let event = |at| {
        format!(
            "{}\n",
            json!({"session_id": "s", "type": "usage", "payload": {"input_tokens": 1, "text": noise(at, 600)}})
        )
    };
    sandbox.feed("emit", event(0)).ok();
    let writer = sandbox.start("emit", (1..4000).map(event).collect::<String>());
    sandbox.ok("backup copy");
    writer.finish().ok();
    let events = sandbox.json("--state-dir copy sessions events s")["events"].as_array().unwrap().clone();
    assert_eq!(sandbox.json("--state-dir copy health s")["budget"]["total_tokens"], events.len());
    assert!(events.iter().all(|event| event.get("truncated").is_none()));
    sandbox.run("backup copy").fails(1, "name a new folder");
}

#[test]
fn a_rebuild_mends_everything_that_is_derived() {
    let sandbox = Sandbox::new();
    Claude::new(&sandbox, "s1").prompt("Go").calls("c1", "ls", 7).gets("c1", Ok("a")).answers("Done", 10);
    let answers = || ["usage", "traces list", "health s1", "search done"].map(|command| sandbox.json(command));
    let before = answers();
    let store = rusqlite::Connection::open(sandbox.state_dir().join("sessions.db")).unwrap();
    store.execute_batch("UPDATE usage_minutes SET input = 999; UPDATE traces SET summary = x'00'").unwrap();
    let content = rusqlite::Connection::open(sandbox.state_dir().join("content.db")).unwrap();
    content.execute_batch("INSERT INTO event_words (event_words) VALUES ('delete-all')").unwrap();
    assert_ne!(answers(), before);
    sandbox.ok("doctor --rebuild");
    assert_eq!(answers(), before);
}
