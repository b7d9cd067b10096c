//! A limit that the user set acts: with no price, no usage, no tool call, or nobody to ask.

use serde_json::json;

use super::gate::usage;
use crate::support::{Background, Claude, Sandbox, codes};

fn limited(limits: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.ok(&format!("policy set --default {limits}"));
    sandbox
}

#[test]
fn a_model_newer_than_the_table_counts_at_its_familys_dearest_price_and_the_request_says_so() {
    let sandbox = limited("--max-cost-usd 1");
    sandbox.emit("job", [("usage", json!({"model": "claude-opus-19", "output_tokens": 100_000}))]);
    sandbox.run("gate job --timeout 0").fails(3, "pending");
    let request = sandbox.request();
    assert_eq!(codes(&request["breaches"]), ["cost_budget"]);
    assert!(request.to_string().contains("claude-opus-19"), "{request}");
}

#[test]
fn a_model_of_no_known_family_asks_once() {
    let sandbox = limited("--max-cost-usd 1");
    sandbox.emit("job", [usage(5)]);
    sandbox.run("gate job --timeout 0").fails(3, "pending");
    assert!(codes(&sandbox.json("health job")["risk_flags"]).contains(&"limit_blind"));
    sandbox.ok("approvals approve job");
    sandbox.emit("job", [usage(5), usage(5)]);
    sandbox.ok("gate job --timeout 0");
}

#[test]
fn hooks_that_fire_with_no_transcript_ask_once() {
    let sandbox = limited("--max-cost-usd 1");
    let claude = Claude::new(&sandbox, "s1");
    let call = |at: u32| claude.before_tool(&format!("c{at}"), &format!("step {at}"));
    for at in 0..4 {
        assert_eq!(call(at).finish().ok().stdout, "");
    }
    let waiting = [call(4), call(5)];
    assert!(sandbox.request().to_string().contains("No usage"), "{}", sandbox.request());
    sandbox.ok("approvals approve s1");
    for hook in waiting {
        assert_eq!(hook.finish().ok().stdout, "");
    }
    for at in 6..14 {
        assert_eq!(call(at).finish().ok().stdout, "");
    }
    assert_eq!(sandbox.json("approvals list --all")["approvals"].as_array().unwrap().len(), 1);
}

#[test]
fn calls_in_the_log_with_no_hook_are_flagged() {
    let sandbox = limited("--max-cost-usd 1");
    let mut claude = Claude::new(&sandbox, "s1");
    claude.prompt("Go");
    for at in 0..6 {
        claude
            .calls(&format!("c{at}"), &format!("step {at}"), 5)
            .gets(&format!("c{at}"), Ok(&format!("{at}")));
    }
    assert!(codes(&sandbox.json("health s1")["risk_flags"]).contains(&"limit_blind"));
    sandbox.ok("policy set --default --reset");
    assert!(!codes(&sandbox.json("health s1")["risk_flags"]).contains(&"limit_blind"));
}

#[test]
fn a_turn_that_another_hook_forced_is_held_at_its_end_and_an_ordinary_one_is_not() {
    let sandbox = limited("--max-total-tokens 100");
    let mut claude = Claude::new(&sandbox, "s1");
    claude.prompt("Go").answers("One", 120);
    assert_eq!(claude.hook("Stop", json!({"stop_hook_active": false})).finish().ok().stdout, "");
    let hook = claude.answers("Two", 120).hook("Stop", json!({"stop_hook_active": true}));
    crate::support::wait_for("the hold", || {
        (sandbox.request()["is_holding"] == true).then_some(())
    });
    sandbox.ok("approvals deny s1 --reason enough");
    let reply = hook.finish().ok().json();
    assert!(
        reply["continue"] == false && reply["stopReason"].as_str().unwrap().contains("enough"),
        "{reply}"
    );
}

#[test]
fn in_ci_a_run_is_stopped_with_exit_3_and_a_last_line_that_says_why() {
    let sandbox = Sandbox::new();
    let spend = json!({"session_id": "%s", "type": "usage", "payload": {"cost_usd": 2}});
    sandbox.write("job.sh", format!("printf '{spend}' $SB_SESSION_ID | sb emit; sleep 60"));
    for (options, ci) in [("", "true"), ("--action stop", "")] {
        let mut command = sandbox.command(&format!("run --max-cost-usd 1 {options} -- sh job.sh"));
        let run = Background::start(command.env("CI", ci), "").finish();
        assert!(run.code == 3 && run.stderr.lines().last().unwrap().contains("$1.00"), "{run:?}");
    }
    assert_eq!(sandbox.json("approvals list")["approvals"], json!([]));
}

#[test]
fn in_ci_a_hook_never_waits() {
    let sandbox = limited("--max-total-tokens 100 --ask 'Bash(git push*)'");
    let mut claude = Claude::new(&sandbox, "s1");
    let transcript = sandbox.path(&claude.prompt("Go").file());
    let call = |id: &str, command: &str| {
        let input = json!({"hook_event_name": "PreToolUse", "session_id": "s1", "transcript_path": transcript,
            "tool_name": "Bash", "tool_use_id": id, "tool_input": {"command": command}});
        Background::start(sandbox.command("hook claude").env("CI", "1"), input.to_string())
            .finish()
            .ok()
            .json()
    };
    assert_eq!(call("c1", "git push")["hookSpecificOutput"]["permissionDecision"], "deny");
    claude.calls("c2", "ls", 120);
    assert_eq!(call("c2", "ls")["continue"], false);
}
