//! The operator's messages, on their way to an agent.

use serde_json::json;

use super::payloads;
use crate::support::Claude;
use crate::support::Sandbox;

#[test]
fn messages_reach_the_next_step_once_and_in_order_unless_taken_back() {
    let sandbox = Sandbox::new();
    let mut claude = Claude::new(&sandbox, "s");
    claude.prompt("Build it").calls("t1", "make", 10);
    claude.before_tool("t1", "make").finish().ok();
    for text in ["one-message", "two-message", "three-message"] {
        sandbox.ok(&format!("sessions send s {text}"));
    }
    assert!(sandbox.ok("sessions unsend s").contains("three-message"));
    let reply = claude.hook("PostToolBatch", json!({})).finish().ok().stdout;
    assert!(reply.find("one-message").unwrap() < reply.find("two-message").unwrap() && !reply.contains("three"));
    assert_eq!(claude.hook("PostToolBatch", json!({})).finish().ok().stdout, "");
    let states = payloads(&sandbox, "s", "operator_message", "state");
    assert_eq!(states, ["queued", "queued", "queued", "withdrawn", "delivered", "delivered"]);
}

#[test]
fn a_held_agent_goes_on_without_its_call() {
    let sandbox = Sandbox::new();
    sandbox.ok("policy set --default --ask 'Bash(make*)'");
    let mut claude = Claude::new(&sandbox, "s");
    claude.prompt("Build it");
    for (call, decision) in
        [("t1", "sessions send s use-ninja"), ("t2", "approvals deny ID --continue --reason use-ninja")]
    {
        let hook = claude.calls(call, "make", 10).before_tool(call, "make");
        sandbox.ok(&decision.replace("ID", sandbox.request()["request_id"].as_str().unwrap()));
        let reply = hook.finish().ok();
        assert_eq!(reply.json()["hookSpecificOutput"]["permissionDecision"], "deny");
        assert!(reply.json()["continue"] != false && reply.stdout.contains("use-ninja"), "{}", reply.stdout);
        claude.gets(call, Err("refused"));
    }
    assert_eq!(claude.before_tool("t3", "ninja").finish().ok().stdout, "");
}

#[test]
fn the_gate_hands_a_message_over_once() {
    let sandbox = Sandbox::new();
    sandbox.emit("s", [("turn_start", json!({"text": "Build it"}))]);
    sandbox.ok("sessions send s use-ninja");
    assert_eq!([sandbox.ok("gate s"), sandbox.ok("gate s")], ["use-ninja\n", ""]);
}
