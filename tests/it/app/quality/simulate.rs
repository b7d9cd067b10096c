//! `sb simulate`.

use serde_json::{Value, json};

use super::runs::{example, healthy, import, label, step, trajectory};
use crate::support::{Claude, Sandbox, codes, shared};

fn session<'a>(simulation: &'a Value, id: &str) -> &'a Value {
    simulation["sessions"]
        .as_array()
        .unwrap()
        .iter()
        .find(|session| session["session_id"] == id)
        .unwrap()
}

fn history() -> Sandbox {
    let sandbox = Sandbox::new();
    let stuck = trajectory("stuck", "bot", vec![step("make", Err("no rule")); 10]);
    import(&sandbox, [stuck, healthy("long", "bot", 8), healthy("short", "other", 2)]);
    label(&sandbox, [("stuck", false), ("long", true), ("short", true)]);
    sandbox
}

#[test]
fn it_says_where_and_why_and_what_came_after() {
    let sandbox = history();
    let simulation = sandbox.json("simulate");
    let stuck = session(&simulation, "stuck");
    assert_eq!(
        json!([stuck["steps"], stuck["held_after_step"], stuck["action"]]),
        json!([10, 3, "approval"])
    );
    assert_eq!(codes(&stuck["breaches"]), ["loop_budget"]);
    assert_eq!(
        stuck["after_hold"],
        json!({"steps": 7, "total_tokens": 700, "cost_usd": 0.07, "cost_is_estimate": false})
    );
    assert_eq!(session(&simulation, "long")["held_after_step"], Value::Null);
    let score = &simulation["score"];
    assert_eq!(
        json!([score["false_alarms"]["pct"], score["steps_saved"]["pct"]]),
        json!([0.0, 70.0])
    );
    assert_eq!(sandbox.json("approvals list --all")["approvals"], json!([]));
    assert_eq!(sandbox.json("simulate --history")["simulations"][0]["held"], 1);
}

#[test]
fn what_a_rule_matched_is_found_again_for_other_rules_new_calls_and_late_bodies() {
    let sandbox = Sandbox::new();
    let mut claude = Claude::new(&sandbox, "s");
    claude.prompt("Go").calls("c1", "git push", 5).calls("c2", "make", 5);
    let matched = |rule: &str| {
        let simulation = sandbox.json(&format!("simulate --deny Bash({rule}*)"));
        session(&simulation, "s")["rule_matches"].as_array().unwrap().len()
    };
    assert_eq!(["git", "git", "rm", "make"].map(matched), [1, 1, 0, 1]);
    claude.calls("c3", &format!("echo {}; make", "word ".repeat(200)), 5);
    sandbox.ok("sessions list");
    sandbox.ok("simulate --no-sync --deny Bash(make*)");
    sandbox.ok("import");
    assert_eq!(matched("make"), 2);
}

#[test]
fn what_a_rule_matched_does_not_outlive_the_record() {
    let sandbox = Sandbox::new();
    let held = ["git pull", "git push"].map(|command| {
        let call = json!({"name": "Bash", "tool_call_id": "c", "arguments": {"command": command}});
        let event = json!({"session_id": "s", "type": "tool_call", "ts": "2026-05-12T10:00:00Z", "payload": call});
        sandbox.feed("emit", event.to_string()).ok();
        let held = sandbox.json("simulate --deny Bash(git?push*)")["held"].clone();
        std::fs::remove_file(sandbox.state_dir().join("sessions.db")).unwrap();
        held
    });
    assert_eq!(held, [0, 1]);
}

#[test]
fn two_policies_stand_side_by_side() {
    let sandbox = history();
    let both = sandbox.json("simulate --max-total-tokens 200 --against current");
    assert_eq!(session(&both, "long")["held_after_step"], 2);
    assert_eq!(
        json!([both["held"], both["against"]["held"], both["steps_saved_gain"]["pct"]]),
        json!([3, 1, 10.0])
    );
    assert_eq!(both["score"]["false_alarms"]["pct"], 100.0);
    assert!(
        sandbox
            .ok("simulate --max-steps 2 --against current")
            .contains("the policy in force with max_steps 2")
    );
}

#[test]
fn a_file_takes_the_place_of_the_policy_in_force_and_flags_win_over_both() {
    let sandbox = history();
    sandbox.ok("policy set --default --max-steps 1");
    sandbox.write("p.toml", "[[limits]]\nagent = 'bot'\nmax_steps = 6");
    let holds = |options: &str| {
        let simulation = sandbox.json(&format!("simulate {options}"));
        json!(["long", "short"].map(|id| &session(&simulation, id)["held_after_step"]))
    };
    assert_eq!(holds(""), json!([1, 1]));
    assert_eq!(holds("--policy p.toml"), json!([6, null]));
    assert_eq!(holds("--policy p.toml --max-steps 7"), json!([7, null]));
    sandbox.write("p.toml", "[[limits]]\nagent = 'bott'\nmax_steps = 6");
    sandbox
        .run("simulate --policy p.toml")
        .fails(0, "p.toml: none of these sessions has agent bott");
    sandbox.write("p.toml", "[[limits]]\r\nagnet = 'bot'");
    sandbox
        .run("simulate --policy p.toml")
        .fails(1, "p.toml:2: `agnet` is not a policy setting; did you mean `agent`?");
}

#[test]
fn a_model_that_takes_over_later_does_not_change_the_past() {
    let sandbox = Sandbox::new();
    let mut run = healthy("switch", "bot", 6);
    for at in 5..=6 {
        run["steps"][at]["model_name"] = "large".into();
    }
    import(&sandbox, [run]);
    sandbox.write("p.toml", "[[limits]]\nmodel = 'large'\nmax_steps = 2");
    assert_eq!(sandbox.json("simulate --policy p.toml")["sessions"][0]["held_after_step"], 5);
}

#[test]
fn a_subagent_spends_its_parents_budget_in_the_order_of_time() {
    let sandbox = Sandbox::new();
    let timed = |id, minutes: &[u32]| {
        let mut run = healthy(id, "bot", minutes.len());
        for (at, minute) in minutes.iter().enumerate() {
            run["steps"][at + 1]["timestamp"] = format!("2026-05-12T10:{minute:02}:00Z").into();
        }
        run
    };
    let mut child = timed("sub", &[2, 3]);
    child["agent"]["extra"] = json!({"parent_session_id": "main"});
    import(&sandbox, [timed("main", &[1, 8, 9]), child]);
    let held = &sandbox.json("simulate --max-total-tokens 300")["sessions"][0];
    let events = sandbox.json("sessions events sub");
    assert!(
        events["events"]
            .as_array()
            .unwrap()
            .iter()
            .any(|event| event["seq"] == held["held_at_seq"])
    );
    assert_eq!(json!([held["steps"], held["held_after_step"]]), json!([5, 3]));
}

#[test]
fn a_script_meets_the_real_gate_and_leaves_no_session_behind() {
    let sandbox = Sandbox::new();
    let play = |limits: &str| {
        sandbox.json(&format!("simulate --script {} {limits}", example("stuck.toml")))["sessions"]
            [0]
        .clone()
    };
    assert_eq!(json!([play("")["steps"], play("")["held_after_step"]]), json!([11, 4]));
    assert_eq!(
        codes(&play("--max-total-tokens 3000 --action pause")["breaches"]),
        ["token_budget"]
    );
    assert_eq!(play("--enabled false")["held_after_step"], Value::Null);
    assert_eq!(sandbox.json("sessions list --all")["sessions"], json!([]));
}

#[test]
#[ignore = "needs the public test data"]
fn of_the_real_sessions_only_those_made_to_loop_are_held() {
    let held = |paths: Vec<std::path::PathBuf>| {
        let sandbox = Sandbox::new();
        paths.iter().for_each(|path| drop(sandbox.run(&format!("import {}", path.display()))));
        let simulation = sandbox.json("simulate --max-context-usage-pct off");
        (simulation["held"].as_u64().unwrap(), simulation["replayed"].as_u64().unwrap())
    };
    let scenarios =
        std::fs::read_dir(shared("data/agents")).unwrap().map(|entry| entry.unwrap().path());
    let (looping, mut healthy): (Vec<_>, Vec<_>) = scenarios
        .filter(|path| path.is_dir())
        .partition(|path| path.file_name().unwrap().to_string_lossy().starts_with("loop"));
    healthy.push(shared("data/wild"));
    assert!(matches!(held(healthy), (0, 40..)));
    assert!(matches!(held(looping), (5.., _)));
}
