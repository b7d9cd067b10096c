//! An agent of one's own, with `sb emit` and `sb gate`.

use serde_json::{Value, json};

use crate::support::{Background, Sandbox, codes};

pub fn usage(tokens: u64) -> (&'static str, Value) {
    ("usage", json!({"model": "m", "input_tokens": tokens, "output_tokens": 0}))
}

/// A session `job` that has called the gate, and has now spent 120 of its 100 tokens.
pub fn over_budget(more_limits: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.ok(&format!("policy set job --max-total-tokens 100 {more_limits}"));
    sandbox.emit("job", [("turn_start", json!({"text": "Tidy up"}))]);
    sandbox.ok("gate job");
    sandbox.emit("job", [usage(120)]);
    sandbox
}

#[test]
fn approving_raises_the_limit_by_half_the_original_each_time() {
    let sandbox = over_budget("");
    let mut gate = sandbox.start("gate job", "");
    let request = sandbox.request();
    assert_eq!(codes(&request["breaches"]), ["token_budget"]);
    assert!(gate.is_running());
    sandbox.ok(&format!("approvals approve {} --reason 'nearly there'", request["request_id"]));
    gate.finish().ok();

    let limit = || sandbox.json("health job")["policy"]["health"]["max_total_tokens"].clone();
    assert_eq!(limit(), 170);
    sandbox.emit("job", [usage(49)]);
    sandbox.ok("gate job");
    sandbox.emit("job", [usage(1)]);
    sandbox.run("gate job --timeout 0").fails(3, "still pending");
    sandbox.ok("approvals approve job");
    assert_eq!(limit(), 220);

    let first = &sandbox.json("approvals list --all")["approvals"][1];
    assert_eq!(
        [&first["decided_by"], &first["reason"], &first["status"]],
        ["tester", "nearly there", "approved"]
    );
    assert!(first["resolved_at"].is_string());
}

#[test]
fn a_request_comes_after_its_decision_and_checkpoint() {
    let events = over_budget("").json("sessions events job");
    let types: Vec<_> =
        events["events"].as_array().unwrap().iter().map(|event| &event["type"]).collect();
    assert_eq!(
        types[types.len() - 3..],
        ["policy_decision", "session_checkpoint", "approval_required"]
    );
}

#[test]
fn denying_pauses_until_resumed_and_the_first_decision_wins() {
    let sandbox = over_budget("");
    let id = sandbox.request()["request_id"].clone();
    sandbox.ok(&format!("approvals deny {id} --reason 'wrong branch'"));
    sandbox.run(&format!("approvals approve {id}")).fails(1, "already denied by tester");
    sandbox.run("gate job").fails(3, "wrong branch");
    assert_eq!(sandbox.json("health job")["status"], "paused");
    sandbox.ok("sessions resume job");
    sandbox.ok("gate job");
}

#[test]
fn an_unanswered_request_expires_into_a_pause() {
    let sandbox = over_budget("--approval-timeout 200ms");
    sandbox.run("gate job").fails(3, "Nobody answered");
    assert_eq!(sandbox.json("approvals list --all")["approvals"][0]["status"], "expired");
    assert_eq!(sandbox.json("health job")["status"], "paused");
}

#[test]
fn the_actions_pause_and_warn_ask_nobody() {
    let paused = over_budget("--action pause");
    let warned = over_budget("--action warn");
    paused.run("gate job").fails(3, "Paused by its policy");
    warned.emit("job", [usage(1)]);
    warned.ok("gate job");
    assert_eq!(warned.json("sessions show job")["decisions"].as_array().unwrap().len(), 1);
    for sandbox in [paused, warned] {
        assert_eq!(sandbox.json("approvals list --all")["approvals"], json!([]));
        assert_eq!(sandbox.run("health job --check").code, 3);
    }
}

#[test]
fn a_session_that_never_calls_the_gate_gets_no_request() {
    let sandbox = Sandbox::new();
    sandbox.ok("policy set --default --max-total-tokens 100");
    sandbox.emit("job", [usage(120)]);
    let health = sandbox.json("health job");
    assert_eq!([&health["status"], &health["control"]], ["running", "observed"]);
    assert_eq!(codes(&health["breaches"]), ["token_budget"]);
    assert_eq!(sandbox.json("approvals list --all")["approvals"], json!([]));
    sandbox.run("gate nobody").fails(1, "no session `nobody`");
}

#[test]
fn raising_the_limit_answers_the_request() {
    let sandbox = over_budget("");
    let gate = sandbox.start("gate job", "");
    sandbox.run("approvals approve job --max-total-tokens 110").fails(1, "already reached");
    sandbox.ok("policy set job --max-total-tokens off");
    gate.finish().ok();
    assert_eq!(sandbox.json("approvals list --all")["approvals"][0]["status"], "withdrawn");
}

#[test]
fn a_session_has_its_projects_limits_under_its_own() {
    let sandbox = Sandbox::new();
    sandbox
        .ok("policy set --default --max-cost-usd 1 --max-total-tokens 1 --max-runtime-minutes 1");
    sandbox.ok("policy set --project /work --max-cost-usd 2 --max-total-tokens 2");
    sandbox.ok("policy set job --max-cost-usd 3");
    sandbox.emit("job", [("session", json!({"cwd": "/work/shop"}))]);
    let policy = &sandbox.json("policy show job")["policy"];
    assert_eq!(
        [&policy["max_runtime_minutes"], &policy["max_total_tokens"], &policy["max_cost_usd"]],
        [1, 2, 3]
    );
}

#[test]
fn another_time_enforces_nothing() {
    let sandbox = over_budget("");
    let later = "--now 2099-01-01T00:00:00Z";
    sandbox.ok(&format!("{later} sessions list"));
    sandbox.run(&format!("approvals approve job {later}")).fails(1, "leave out --now");
    assert_eq!(sandbox.request()["status"], "pending");
}

#[test]
fn the_shell_example_is_held_and_then_finishes() {
    let sandbox = Sandbox::new();
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/agent.sh");
    let agent = Background::start(sandbox.program(script).arg("job"), "");
    sandbox.request();
    sandbox.ok("approvals approve job --max-total-tokens 1M");
    agent.finish().ok();
    assert_eq!(sandbox.json("health job")["status"], "completed");
}

#[path = "../../../../examples/gated_agent.rs"]
#[expect(dead_code, reason = "its `main` would open the real store")]
mod example;

#[test]
fn the_example_agent_skips_a_call_that_a_rule_denies() {
    let sandbox = Sandbox::new();
    sandbox.ok("policy set job --deny 'Read(two.md)' --action warn");
    let cockpit = sb_cockpit::Cockpit::open(sandbox.state_dir()).unwrap();
    example::read_chapters(&cockpit, "job").unwrap();
    let events = sandbox.ok("sessions events job --json");
    let was_read = |chapter| events.contains(&format!("The text of {chapter}.md"));
    assert_eq!(["one", "two", "three"].map(was_read), [true, false, true]);
}
