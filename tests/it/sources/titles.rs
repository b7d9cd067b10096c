//! What a session is called, and where it is found.

use serde_json::json;

use super::logs::*;
use super::payloads;
use crate::support::Sandbox;

#[test]
fn a_codex_thread_goes_by_what_was_typed_and_then_by_its_name() {
    let sandbox = Sandbox::new();
    let wrapped = "# Context from my IDE setup:\n\n## Open tabs:\n- a.py\n\n## My request for Codex:\nFix the lexer.\n";
    let header = codex(0, "session_meta", json!({"id": "s", "git": {"branch": "lexer"}}));
    sandbox.write(
        CODEX,
        lines([header, codex(1, "event_msg", json!({"type": "user_message", "message": wrapped}))]),
    );
    assert_eq!(sandbox.json("health s")["title"], "Fix the lexer.");
    assert!(payloads(&sandbox, "s", "session", "git_branch").contains(&json!("lexer")));
    let names = [("s", "one"), ("gone", "x"), ("s", "two")]
        .map(|(id, name)| json!({"id": id, "thread_name": name}));
    sandbox.write(".codex/session_index.jsonl", lines(names));
    assert_eq!(sandbox.json("health s")["title"], "two");
    assert_eq!(sandbox.json("sessions list --all")["sessions"].as_array().unwrap().len(), 1);
}

#[test]
fn the_desktop_apps_sessions_are_found_without_its_other_files() {
    let sandbox = Sandbox::new();
    let folder = ".config/Claude/local-agent-mode-sessions/account/org/local_1";
    sandbox.write(&format!("{folder}/{CLAUDE}"), lines([claude_prompt(0, "Sort my files")]));
    sandbox.write(&format!("{folder}/outputs/data.jsonl"), "{\"a\": 1}\n");
    let report = sandbox.json("import");
    assert_eq!((&report["files"], &report["problems"]), (&json!(1), &json!([])));
    assert_eq!(sandbox.json("health s")["title"], "Sort my files");
}
