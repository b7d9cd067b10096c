//! `sb autotune`.

use serde_json::{Value, json};

use super::runs::{healthy, import, label, public_runs};
use crate::support::Sandbox;

/// `quick` fails when it runs long; the length of a run of `slow` says nothing.
fn history() -> Sandbox {
    let sandbox = Sandbox::new();
    let run = |at: usize| match (at % 2, at % 6 < 4) {
        (0, solved) => (format!("r{at}"), "quick", solved, if solved { 1 + at % 3 } else { 14 }),
        (_, solved) => (format!("r{at}"), "slow", solved, 12 + at % 5),
    };
    let runs: Vec<_> = (0..72).map(run).collect();
    import(&sandbox, runs.iter().map(|(id, agent, _, steps)| healthy(id, agent, *steps)));
    label(&sandbox, runs.iter().map(|(id, _, solved, _)| (id.as_str(), *solved)));
    sandbox
}

fn pct(card: &Value, name: &str) -> f64 {
    card[name]["pct"].as_f64().unwrap()
}

#[test]
fn a_tuning_is_found_checked_applied_and_reverted() {
    let sandbox = history();
    sandbox.ok("policy set --default --max-cost-usd 9");
    let tuning = sandbox.json("autotune run --max-false-alarms 10 --out tuned.toml");
    let change = &tuning["changes"][0];
    assert_eq!(
        json!([tuning["status"], change["agent"], change["setting"]]),
        json!(["tuned", "quick", "max_steps"])
    );
    assert!(
        pct(&tuning["held_out"], "steps_saved") > 20.0
            && pct(&tuning["held_out"], "false_alarms") <= 10.0
    );
    assert_eq!(sandbox.json("simulate --policy tuned.toml")["score"], tuning["tuned_on"]);
    assert_eq!(sandbox.json("simulate")["held"], 0, "nothing changes until apply");

    let before = sandbox.ok("policy show --default");
    sandbox.ok("autotune apply");
    assert_eq!(sandbox.json("simulate")["score"], tuning["tuned_on"]);
    assert_eq!(codes_of(&sandbox, "r4"), ["step_budget"]);
    assert_eq!(sandbox.json("autotune status")["applied"]["tuning_id"], tuning["id"]);
    assert_eq!(
        sandbox.json("autotune run --max-false-alarms 10")["changes"],
        tuning["changes"],
        "it starts from the untuned policy"
    );
    sandbox.ok("autotune apply");
    sandbox.ok("autotune revert");
    assert_eq!(sandbox.ok("policy show --default"), before);
    sandbox.run("autotune revert").fails(1, "no tuning is in force");

    sandbox.ok("autotune apply");
    sandbox.ok("policy set --default --max-cost-usd 3");
    sandbox.ok("autotune revert");
    assert_eq!(
        sandbox.json("policy show --default")["policy"]["max_cost_usd"],
        3,
        "a later change by hand stays"
    );
}

fn codes_of(sandbox: &Sandbox, session: &str) -> Vec<String> {
    crate::support::codes(&sandbox.json(&format!("health {session}"))["breaches"])
        .into_iter()
        .map(str::to_owned)
        .collect()
}

#[test]
fn a_policy_that_is_past_the_allowance_is_loosened() {
    let sandbox = history();
    sandbox.ok("policy set --default --max-steps 5");
    let tuning = sandbox.json("autotune run --max-false-alarms 10");
    assert_eq!(
        [pct(&tuning["before"], "false_alarms"), pct(&tuning["tuned_on"], "false_alarms")],
        [50.0, 0.0]
    );
}

#[test]
fn with_too_little_history_it_says_so() {
    let sandbox = Sandbox::new();
    import(&sandbox, [healthy("a", "bot", 2), healthy("b", "bot", 9)]);
    label(&sandbox, [("a", true), ("b", false)]);
    assert!(
        sandbox.ok("autotune run").contains("Too little history: 1 solved and 1 unsolved runs")
    );
    sandbox.run("autotune apply").fails(1, "nothing to apply");
}

#[test]
fn with_no_labels_it_proposes_limits_above_ordinary_sessions_and_false_alarms() {
    let sandbox = Sandbox::new();
    import(&sandbox, (0..24).map(|at| healthy(&format!("r{at}"), "bot", 1 + at % 8)));
    sandbox.ok("policy set --default --max-failed-tool-calls 2");
    let failure = |at| {
        [
            ("tool_call", json!({"name": "bash", "arguments": {"command": at}})),
            ("tool_result", json!({"status": "error"})),
        ]
    };
    sandbox.emit(
        "job",
        ["a", "b"].into_iter().flat_map(failure).chain([("usage", json!({"input_tokens": 1}))]),
    );
    sandbox.run("gate job --timeout 0").fails(3, "pending");
    sandbox.ok("approvals approve job --false-alarm");

    let tuning = sandbox.json("autotune run");
    let limit = |setting: &str| {
        tuning["changes"].as_array().unwrap().iter().find(|it| it["setting"] == setting).unwrap()["limit"].clone()
    };
    let most = (0..8)
        .map(|at| {
            sandbox.json(&format!("health r{at}"))["budget"]["model_responses"].as_f64().unwrap()
        })
        .fold(0.0, f64::max);
    assert_eq!(
        [limit("max_steps"), limit("max_failed_tool_calls")],
        [json!((most * 1.25).ceil().to_string()), json!("3")]
    );
    assert!(tuning["summary"].as_str().unwrap().contains("interrupted 0 of"), "{tuning}");
    sandbox.ok("autotune apply");
}

#[test]
#[ignore = "needs the public test data"]
fn the_default_and_the_tuned_policy_meet_their_targets_on_unseen_tasks() {
    let sandbox = public_runs();
    sandbox.ok("quality label --csv dev/labels.csv");
    let meets = |card: &Value, saved: f64| {
        assert!(pct(card, "false_alarms") <= 2.0 && pct(card, "steps_saved") >= saved, "{card}");
    };
    let default = sandbox.json("simulate");
    meets(&default["score"], 4.0);
    meets(&sandbox.json("autotune run --max-false-alarms 2")["held_out"], 5.0);
}
