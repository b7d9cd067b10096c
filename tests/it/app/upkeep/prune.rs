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
    let sandbox = Sandbox::new();
    let shared_body = noise(1, 900);
    let mut gone = Claude::new(&sandbox, "gone");
    gone.prompt("zebra plans")
        .answers(&shared_body, 10)
        .prompt("More")
        .answers(&format!("{} okapi", noise(2, 900_000)), 10);
    gone.subagent("a1").prompt("Help").answers("Helped", 10);
    Claude::new(&sandbox, "kept").prompt("Go").answers(&shared_body, 10);
    let total = || sandbox.json("usage")["total"].clone();
    let before = total();
    let hits =
        |text: &str| sandbox.json(&format!("search {text}"))["hits"].as_array().unwrap().len();
    assert_eq!([hits("okapi"), hits(&shared_body[873..])], [1, 2]);
    assert_eq!(sandbox.json("prune --session gone --dry-run")["sessions"], json!(["gone"]));
    assert!(is_stored(&sandbox, "zebra") && is_stored(&sandbox, "okapi"));

    let pruned = sandbox.json("prune --session gone");
    assert!(
        pruned["bytes_after"].as_u64().unwrap() + 400_000
            < pruned["bytes_before"].as_u64().unwrap(),
        "{pruned}"
    );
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
    for (year, kind) in [
        (2001, "token"),
        (2002, "turn_end"),
        (2003, "turn_end"),
        (2004, "turn_end"),
        (2005, "turn_end"),
    ] {
        let event = json!({"session_id": format!("y{year}"), "type": kind, "ts": format!("{year}-01-01T00:00:00Z"), "payload": {"text": noise(year, 2_000_000)}});
        sandbox.feed("emit", event.to_string()).ok();
    }
    sandbox.run("prune --session y2001").fails(1, "still under way");
    assert_eq!(
        sandbox.json("prune --older-than 2y --now 2004-06-01T00:00:00Z")["sessions"],
        json!(["y2002"])
    );
    let size = sandbox.json("prune --older-than 900y")["bytes_before"].as_u64().unwrap() * 7 / 8;
    let pruned = sandbox.json(&format!("prune --max-size {size}"));
    assert!(
        pruned["bytes_after"].as_u64().unwrap() <= size && pruned["sessions"] == json!(["y2003"]),
        "{pruned}"
    );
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
    let events =
        sandbox.json("--state-dir copy sessions events s")["events"].as_array().unwrap().clone();
    assert_eq!(sandbox.json("--state-dir copy health s")["budget"]["total_tokens"], events.len());
    assert!(events.iter().all(|event| event.get("truncated").is_none()));
    sandbox.run("backup copy").fails(1, "name a new folder");
}

#[test]
fn a_rebuild_mends_everything_that_is_derived() {
    let sandbox = Sandbox::new();
    Claude::new(&sandbox, "s1")
        .prompt("Go")
        .calls("c1", "ls", 7)
        .gets("c1", Ok("a"))
        .answers("Done", 10);
    let answers = || {
        ["usage", "traces list", "health s1", "search done"].map(|command| sandbox.json(command))
    };
    let before = answers();
    let store = rusqlite::Connection::open(sandbox.state_dir().join("sessions.db")).unwrap();
    store
        .execute_batch("UPDATE usage_minutes SET input = 999; UPDATE traces SET summary = x'00'")
        .unwrap();
    let content = rusqlite::Connection::open(sandbox.state_dir().join("content.db")).unwrap();
    content.execute_batch("INSERT INTO event_words (event_words) VALUES ('delete-all')").unwrap();
    assert_ne!(answers(), before);
    sandbox.ok("doctor --rebuild");
    assert_eq!(answers(), before);
}

#[test]
fn a_prune_that_is_killed_and_run_again_ends_as_one_that_was_not() {
    let whole = Sandbox::new();
    for year in 2001..2013 {
        let event = json!({"session_id": format!("y{year}"), "type": "turn_end", "ts": format!("{year}-01-01T00:00:00Z"), "payload": {"text": noise(year, 250_000) + &format!(" okapi{year}")}});
        whole.feed("emit", event.to_string()).ok();
    }
    whole.ok("backup copy");
    let size = whole.json("prune --max-size 1TB")["bytes_after"].as_u64().unwrap() * 3 / 5;
    let started = std::time::Instant::now();
    let pruned = whole.json(&format!("prune --max-size {size}"));
    assert_eq!(pruned["is_still_too_large"], false, "{pruned}");
    let taken = pruned["sessions"].as_array().unwrap().len();
    let whole_time = started.elapsed();
    assert!((2..11).contains(&taken), "{taken}");
    for eighths in [1, 3, 5, 7] {
        let sandbox = Sandbox::new();
        sandbox.copy(&whole.path("copy"), ".local/state/sb-cockpit");
        let cut_short = sandbox.start(&format!("prune --max-size {size}"), "");
        std::thread::sleep(whole_time * eighths / 8);
        drop(cut_short);
        sandbox.ok(&format!("prune --max-size {size}"));
        assert_eq!(ids(&sandbox), ids(&whole), "{eighths}");
        assert!(!is_stored(&sandbox, "okapi2001"), "{eighths}");
    }
}

#[test]
fn a_stopped_session_is_never_taken() {
    let sandbox = Sandbox::new();
    Claude::new(&sandbox, "s1")
        .prompt("Go")
        .answers("Done", 5)
        .before_tool("c1", "ls")
        .finish()
        .ok();
    sandbox.ok("sessions pause s1");
    assert_eq!(
        sandbox.json("prune --max-size 1 --now 2100-01-01T00:00:00Z")["sessions"],
        json!([])
    );
}

#[test]
fn a_pruned_session_that_goes_on_at_once_keeps_its_earlier_total() {
    let sandbox = Sandbox::new();
    let turn =
        || sandbox.emit("s", [("usage", json!({"input_tokens": 10})), ("turn_end", json!({}))]);
    turn();
    sandbox.ok("prune --session s");
    turn();
    assert_eq!(sandbox.json("usage")["total"]["total_tokens"], 20);
}

#[test]
#[ignore = "needs user namespaces"]
fn a_backup_that_ran_out_of_room_cannot_pass_for_a_whole_one_and_can_be_run_again() {
    let sandbox = Sandbox::new();
    sandbox.emit("s", [("turn_end", json!({"text": noise(1, 3_000_000)}))]);
    let script = "mkdir d; mount -t tmpfs -o size=2m none d; sb backup d/copy; echo backup $?
        sb --state-dir d/copy health s >&2; echo read $?
        mount -o remount,size=30m d; sb backup d/copy >&2 && sb --state-dir d/copy doctor >&2; echo again $?";
    let run = crate::support::Background::start(
        sandbox.program("unshare").args(["-rm", "sh", "-c", script]),
        "",
    )
    .finish();
    assert_eq!(run.stdout, "backup 1\nread 1\nagain 0\n", "{run:?}");
}
