//! `sb doctor`.

use serde_json::json;

use super::logs::*;
use crate::support::Sandbox;

#[test]
fn each_finding_names_its_place_and_its_fix() {
    let sandbox = Sandbox::new();
    let records = lines([
        claude_reply(1, "m", "home-made", json!({"output_tokens": 1})),
        json!({"type": "novelty"}),
    ]);
    let log = sandbox.write(CLAUDE, records + "broken\n{\"type\":");
    std::fs::File::open(log).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    sandbox.ok("import");
    let report = sandbox.ok("doctor");
    let expected = [
        "Claude Code: 1 log",
        "No logs of Codex CLI",
        "s.jsonl:2: unknown type `novelty`",
        "s.jsonl:3: skipped",
        "s.jsonl:4: the last line is cut short",
        "fix: add [prices.\"home-made\"]",
        "fix: run `sb hooks install claude`",
        "holds 1 session",
    ];
    expected.iter().for_each(|words| assert!(report.contains(words), "{words}: {report}"));
    sandbox.append(CLAUDE, "\"tag\"}\n");
    assert!(!sandbox.ok("doctor").contains("cut short"));
}

#[test]
fn settings_that_cannot_be_read_are_an_error() {
    let sandbox = Sandbox::new();
    sandbox.write(".claude/settings.json", "{ nonsense");
    let run = sandbox.run("doctor --json");
    let is_named =
        |finding: &serde_json::Value| finding["level"] == "error" && finding["check"] == "hooks";
    assert!(
        run.code == 3 && run.json()["findings"].as_array().unwrap().iter().any(is_named),
        "{run:?}"
    );
}

#[test]
fn text_that_no_log_can_give_again_is_missed() {
    let sandbox = Sandbox::new();
    let long = "many words ".repeat(2000);
    sandbox.write(CLAUDE, lines([claude_prompt(0, &long)]));
    sandbox.emit("sent", [("response", json!({"text": long + "more"}))]);
    assert!(!sandbox.ok("doctor").contains("is missing"));
    rusqlite::Connection::open(sandbox.state_dir().join("content.db"))
        .unwrap()
        .execute("DELETE FROM bodies", [])
        .unwrap();
    assert!(sandbox.ok("doctor").contains("1 long field is missing"));
}

#[test]
fn a_session_with_responses_and_no_usage_is_named() {
    let sandbox = Sandbox::new();
    let answer =
        json!({"type": "assistant.message", "timestamp": at(1), "data": {"content": "Done."}});
    sandbox.write(COPILOT, lines([answer]));
    assert!(sandbox.ok("doctor").contains("Copilot CLI: 1 session with responses and no usage"));
}

#[test]
fn a_store_with_rows_and_no_session_is_named() {
    let sandbox = Sandbox::new();
    let rows = "CREATE TABLE assistant_usage_events (id, session_id, output_tokens);
        INSERT INTO assistant_usage_events VALUES (1, 'lost', 100);";
    let store = sandbox.write(".copilot/session-store.db", "");
    rusqlite::Connection::open(store).unwrap().execute_batch(rows).unwrap();
    assert!(
        sandbox.ok("doctor").contains("has rows of 1 session that sb could not read, such as lost")
    );
}

#[test]
fn the_folder_of_an_agent_with_no_reader_is_named() {
    let sandbox = Sandbox::new();
    sandbox.write(".factory/sessions/work/s.jsonl", "{}");
    assert!(sandbox.ok("doctor").contains("sb does not read Droid's sessions"));
}
