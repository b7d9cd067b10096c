//! OpenCode's database, whose rows change in place, and its older files.

use serde_json::json;

use super::budget;
use super::logs::*;
use crate::support::Sandbox;

#[test]
fn old_files_and_the_database_are_both_read_and_count_once() {
    let sandbox = Sandbox::new();
    let database = OpenCodeDatabase::create(&sandbox);
    for id in ["old", "both"] {
        let storage = ".local/share/opencode/storage";
        sandbox.write(
            &format!("{storage}/session/p/{id}.json"),
            json!({"id": id, "time": {"created": START_MS}}).to_string(),
        );
        sandbox.write(
            &format!("{storage}/message/{id}/m-{id}.json"),
            opencode_reply(1, 100).to_string(),
        );
    }
    for id in ["both", "new"] {
        database.session(id, 0);
        database.message(id, &format!("m-{id}"), 1, opencode_reply(1, 100).to_string());
    }
    assert_eq!(
        ["old", "both", "new"].map(|id| budget(&sandbox, id, ["output_tokens"])[0]),
        [100; 3]
    );
}

#[test]
fn a_message_is_followed_until_it_is_finished() {
    let sandbox = Sandbox::new();
    let database = OpenCodeDatabase::create(&sandbox);
    database.session("s", 5);
    database.message("s", "copied by a fork", 1, opencode_reply(1, 999).to_string());
    database.message(
        "s",
        "m",
        6,
        json!({"role": "assistant", "time": {"created": START_MS + 6000}}).to_string(),
    );
    let states = [
        (json!({"status": "pending"}), [0, 0, 0]),
        (json!({"status": "running", "input": {"command": "make"}}), [1, 0, 0]),
        (json!({"status": "completed", "output": "no", "metadata": {"exit": 2}}), [1, 1, 0]),
    ];
    for (state, expected) in states {
        database.part(
            "m",
            "p",
            &json!({"type": "tool", "tool": "bash", "callID": "c", "state": state}),
        );
        assert_eq!(
            budget(&sandbox, "s", ["tool_calls", "failed_tool_calls", "output_tokens"]),
            expected
        );
    }
    database.message("s", "m", 9, opencode_reply(6, 100).to_string());
    assert_eq!(budget(&sandbox, "s", ["tool_calls", "output_tokens"]), [1, 100]);
}

#[test]
fn a_long_history_is_read_in_batches_and_an_unknown_schema_is_named() {
    let sandbox = Sandbox::new();
    let database = OpenCodeDatabase::create(&sandbox);
    database.session("s", 0);
    (1..=700)
        .for_each(|n| database.message("s", &format!("m{n}"), n, opencode_reply(n, 1).to_string()));
    assert_eq!(budget(&sandbox, "s", ["output_tokens"]), [700]);
    database.0.execute_batch("DROP TABLE message").unwrap();
    sandbox.run("import").fails(0, "no such table: message");
}

#[test]
fn what_the_upgrade_to_version_2_copies_counts_once() {
    let sandbox = Sandbox::new();
    let database = OpenCodeDatabase::create(&sandbox);
    database.session("s", 0);
    database.message("s", "m1", 1, opencode_reply(1, 0).to_string());
    database.part("m1", "p", &json!({"type": "step-finish", "tokens": {"output": 100}}));
    assert_eq!(budget(&sandbox, "s", ["output_tokens"]), [100]);
    opencode2_database(&sandbox.path(OPENCODE), "Done.");
    assert_eq!(budget(&sandbox, "s", ["output_tokens", "model_responses"]), [300, 3]);
}
