//! JSONL, ATIF and Markdown.

use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use super::{history, totals};
use crate::support::{Sandbox, shared};

/// What a store tells of a session, without the numbers and times that it gave to the events itself.
fn told(sandbox: &Sandbox, session: &str) -> Value {
    let ask =
        |command: &str| sandbox.json(&format!("--now 2031-01-01T00:00:00Z {command} {session}"));
    let kept = |it: &Value| {
        json!([
            it["type"],
            it["ts"],
            it["trace_id"],
            it["turn_id"],
            it["id"],
            it["truncated"],
            it["payload"]
        ])
    };
    let events = Vec::from_iter(
        ask("sessions events")["events"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|it| it["type"] != "gate")
            .map(kept),
    );
    let health = ask("health");
    json!([
        events,
        ask("traces list --limit 9999 --session"),
        health["budget"],
        health["status"],
        health["title"],
        health["audit"]
    ])
}

#[test]
fn native_events_import_back_whole_and_only_once() {
    let source = history();
    let copy = Sandbox::new();
    let file = copy.write("all.jsonl", source.ok("export --all"));
    assert_eq!(copy.json("import all.jsonl")["problems"], json!([]));
    for session in ["s1", "job", "helper"] {
        assert_eq!(told(&copy, session), told(&source, session));
    }
    assert_eq!(copy.json("approvals list --all"), source.json("approvals list --all"));
    assert_eq!(copy.json("health job")["control"], "observed");

    copy.write("one.jsonl", source.ok("export job"));
    assert_eq!(copy.json("import one.jsonl")["events"], 0);
    assert_eq!(source.json(&format!("import {}", file.display()))["events"], 0);
    copy.ok(&format!("import {}", source.path(".claude").display()));
    assert_eq!(totals(&copy, "s1"), totals(&source, "s1"));
}

#[test]
fn an_import_neither_holds_a_session_nor_releases_one() {
    let source = history();
    let copy = Sandbox::new();
    let approved = source.ok("export job");
    source.emit("job", [("turn_start", json!({})), ("usage", json!({"input_tokens": 9000}))]);
    source.run("gate job --timeout 0").fails(3, "held");
    copy.write("held.jsonl", source.ok("export job"));
    copy.ok("import held.jsonl");
    assert_eq!(copy.json("approvals list")["approvals"], json!([]));
    assert_eq!(copy.json("health job")["approvals"]["waiting"], false);

    let other = Sandbox::new();
    other.emit("job", [("turn_start", json!({}))]);
    other.ok("gate job");
    other.ok("sessions pause job");
    other.write(
        "forged.jsonl",
        approved.replace(r#""outcome":"approved""#, r#""outcome":"resumed""#),
    );
    other.ok("import forged.jsonl");
    other.run("gate job").fails(3, "Paused");
}

#[test]
fn a_trajectory_has_a_step_for_each_response_and_reads_back_with_the_same_totals() {
    let source = history();
    let copy = Sandbox::new();
    for session in ["s1", "job"] {
        let file = copy.path(&format!("{session}.json"));
        source.ok(&format!("export {session} --out {}", file.display()));
        assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
        copy.ok(&format!("import {session}.json"));
        assert_eq!(totals(&copy, session), totals(&source, session));
    }
    let steps = &source.json("export s1 --format atif")["steps"];
    assert_eq!(
        Vec::from_iter(steps.as_array().unwrap().iter().map(|step| &step["source"])),
        ["user", "agent", "agent", "agent"]
    );
    assert_eq!(steps[1]["observation"]["results"][0]["content"], "zebra failed ".repeat(99));
    let job = source.json("export job --format atif");
    assert_eq!(
        (
            &job["steps"][1]["metrics"]["prompt_tokens"],
            &job["steps"][1]["tool_calls"][0]["arguments"]
        ),
        (&json!(597), &json!({"input": "zebra"}))
    );
    source.run("export --all --format atif").fails(1, "holds one run");
}

#[test]
fn a_report_answers_the_questions_and_shows_an_agents_text_as_text() {
    let page = history().ok("export job --format markdown");
    assert!(
        page.contains(r"\<b\>zebra\</b\> \| \[x\](http\://a.test)") && !page.contains('\u{1b}'),
        "{page}"
    );
    assert!(
        page.contains("## 5. Which decisions applied?")
            && page.contains("Approved by tester: zebra"),
        "{page}"
    );
    assert!(page.contains("| bash | zebra | ok |"), "{page}");
}

#[test]
#[ignore = "needs the public data"]
fn every_recorded_run_comes_back_whole() {
    let source = Sandbox::new();
    let copy = Sandbox::new();
    let from_atif = Sandbox::new();
    source.copy(&shared("data/secondbrain"), "secondbrain");
    source.run(&format!(
        "import secondbrain {} {}",
        shared("data/agents").display(),
        shared("data/wild").display()
    ));
    copy.write("all.jsonl", source.ok("export --all"));
    copy.ok("import all.jsonl");
    let list = |sandbox: &Sandbox| {
        let sessions = sandbox.json("--now 2031-01-01T00:00:00Z sessions list --all")["sessions"]
            .as_array()
            .unwrap()
            .clone();
        std::collections::BTreeMap::from_iter(sessions.iter().map(|it| {
            (
                it["session_id"].as_str().unwrap().to_owned(),
                json!([it["budget"], it["status"], it["score"]]),
            )
        }))
    };
    let before = list(&source);
    let after = list(&copy);
    source.run("doctor --rebuild");
    assert!(list(&source) == before);
    assert!(before.len() > 50 && before.len() == after.len());
    for (number, (id, figures)) in before.iter().enumerate() {
        assert_eq!(&after[id], figures, "{id}");
        from_atif.write(
            &format!("runs/{number}.json"),
            source.ok(&format!("export '{id}' --format atif")),
        );
    }
    from_atif.ok("import runs");
    for (id, figures) in list(&from_atif) {
        assert_eq!(
            super::TOTALS[..5].iter().find(|key| figures[0][key] != before[&id][0][key]),
            None,
            "{id}"
        );
    }
}
