//! Who needs a person, how they are counted, and when they are told of.

use serde_json::{Value, json};

use crate::support::{Claude, Sandbox, wait_for};

fn standing(sandbox: &Sandbox, session: &str) -> Value {
    let health = sandbox.json(&format!("health {session}"));
    json!([health["state"], health["needs"]])
}

fn turn(text: &str) -> (&'static str, Value) {
    ("turn_start", json!({"text": text}))
}

#[test]
fn each_need_lasts_until_it_is_met_or_dismissed() {
    let sandbox = Sandbox::new();
    let call = |name| ("tool_call", json!({"name": name, "tool_call_id": name, "arguments": {}}));
    let result = |name| ("tool_result", json!({"tool_call_id": name, "result": "yes"}));
    let steps = [
        (turn("Go"), json!(["working", null])),
        (call("AskUserQuestion"), json!(["asks", "question"])),
        (result("AskUserQuestion"), json!(["working", null])),
        (call("ExitPlanMode"), json!(["asks", "plan"])),
        (result("ExitPlanMode"), json!(["working", null])),
        (("approval_required", json!({"tool_name": "x"})), json!(["asks", "permission"])),
        (("turn_end", json!({"text": "Done"})), json!(["replied", "reply"])),
        (turn("More"), json!(["working", null])),
        (("turn_end", json!({"text": "Done again"})), json!(["replied", "reply"])),
    ];
    for (event, expected) in steps {
        sandbox.emit("s1", [event.clone()]);
        assert_eq!(standing(&sandbox, "s1"), expected, "{event:?}");
    }
    assert_eq!(sandbox.json("--now 2999-01-01T00:00:00Z health s1")["needs"], Value::Null);
    sandbox.ok("sessions dismiss s1");
    assert_eq!(standing(&sandbox, "s1"), json!(["idle", null]));
    sandbox.emit("s1", [turn("Again"), ("turn_end", json!({}))]);
    assert_eq!(standing(&sandbox, "s1"), json!(["replied", "reply"]));
}

#[test]
fn a_parent_works_while_its_subagent_does() {
    let sandbox = Sandbox::new();
    sandbox.emit("parent", [turn("Go")]);
    sandbox.emit("child", [("session", json!({"parent_session_id": "parent"})), turn("Look")]);
    sandbox.emit("parent", [("turn_end", json!({"text": "It runs in the background."}))]);
    assert_eq!(standing(&sandbox, "parent"), json!(["working", null]));
    sandbox.emit("child", [("turn_end", json!({}))]);
    assert_eq!(standing(&sandbox, "parent"), json!(["replied", "reply"]));
}

#[test]
fn the_status_counts_every_session() {
    let sandbox = Sandbox::new();
    let event = |number, kind| {
        format!("{}\n", json!({"session_id": format!("s{number}"), "type": kind, "payload": {}}))
    };
    let ends = (0..120).map(|number| event(number, "turn_end"));
    sandbox
        .feed(
            "emit",
            String::from_iter((0..230).map(|number| event(number, "turn_start")).chain(ends)),
        )
        .ok();
    assert!(sandbox.ok("status").starts_with("◆ 120 need you · ● 110 working"));
    assert_eq!(sandbox.json("status")["needs"]["reply"], 120);
}

#[test]
fn a_finished_turn_alerts_once_with_its_last_words_unless_it_is_answered() {
    let sandbox = Sandbox::new();
    let config = format!(
        "[alerts]\ndesktop = false\ncommand = \"cat >> '{}'\"",
        sandbox.path("told").display()
    );
    sandbox.write(".config/sb-cockpit/config.toml", config);
    let ended = |session: &str, seconds_ago: i64, text: &str| {
        let ts = (chrono::Utc::now() - chrono::TimeDelta::seconds(seconds_ago)).to_rfc3339();
        let event = |kind, text| json!({"session_id": session, "type": kind, "ts": ts, "payload": {"text": text}});
        sandbox
            .feed("emit", format!("{}\n{}\n", event("turn_start", "Go"), event("turn_end", text)))
            .ok();
    };
    ended("answered", 0, "Unheard");
    sandbox.emit("answered", [turn("Thanks")]);
    ended("old", 7200, "Unheard");
    Claude::new(&sandbox, "working").prompt("Go");
    ended("first", 25, "It is **in**. Shall I push?");
    let _daemon = sandbox.start("daemon run", "");
    let told = |words| {
        wait_for(words, || {
            std::fs::read_to_string(sandbox.path("told")).ok().filter(|it| it.contains(words))
        })
    };
    told("It has finished: Shall I push?");
    ended("second", 25, "The other");
    let all = told("The other");
    assert!(
        all.matches("\"first\"").count() == all.matches("\"second\"").count()
            && !all.contains("Unheard"),
        "{all}"
    );
}
