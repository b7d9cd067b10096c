//! `sb hook claude`, called as Claude Code calls it.

use rustix::process::Signal;
use serde_json::json;

use crate::support::{Background, Claude, Sandbox, codes, wait_for};

/// The hook waits on a call of a session that has spent 120 of its 100 tokens.
fn held(sandbox: &Sandbox) -> (Claude<'_>, Background) {
    sandbox.ok("policy set --default --max-total-tokens 100");
    let mut claude = Claude::new(sandbox, "s1");
    claude.prompt("Clean up").calls("c1", "rm -r build", 120);
    let hook = claude.before_tool("c1", "rm -r build");
    (claude, hook)
}

#[track_caller]
fn passes(hook: Background) {
    assert_eq!(hook.finish().ok().stdout, "");
}

/// Returns the reason.
#[track_caller]
fn stops(hook: Background) -> String {
    let reply = hook.finish().ok().json();
    assert_eq!(
        (&reply["continue"], &reply["hookSpecificOutput"]["permissionDecision"]),
        (&json!(false), &json!("deny"))
    );
    reply["stopReason"].as_str().unwrap().to_owned()
}

#[test]
fn the_first_call_creates_a_gated_session_and_a_call_counts_once() {
    let sandbox = Sandbox::new();
    let mut claude = Claude::new(&sandbox, "s1");
    passes(claude.before_tool("c1", "ls"));
    assert_eq!(sandbox.json("health s1")["control"], "gated");
    claude.prompt("Look").calls("c1", "ls", 10).gets("c1", Ok("a b"));
    let health = sandbox.json("health s1");
    assert_eq!(
        (&health["budget"]["tool_calls"], &health["last_tool"]["status"]),
        (&json!(1), &json!("ok"))
    );
    assert_eq!(sandbox.json("traces list")["traces"].as_array().unwrap().len(), 1);
}

#[test]
fn an_approved_call_passes_in_silence() {
    let sandbox = Sandbox::new();
    let (_, mut hook) = held(&sandbox);
    assert_eq!(sandbox.request()["tool_call"]["arguments"]["command"], "rm -r build");
    assert!(hook.is_running());
    sandbox.ok("approvals approve s1");
    passes(hook);
}

#[test]
fn after_a_denial_a_prompt_resumes_only_once_the_budget_is_raised() {
    let sandbox = Sandbox::new();
    let (claude, hook) = held(&sandbox);
    sandbox.request();
    sandbox.ok("approvals deny s1 --reason 'keep the build'");
    assert!(stops(hook).contains("keep the build"));

    let prompt = || claude.typed("Go on");
    let refusal = prompt().finish().ok().json();
    assert_eq!(refusal["decision"], "block");
    let command = refusal["reason"].as_str().unwrap().split('`').nth(1).unwrap();
    sandbox.ok(command.strip_prefix("sb ").unwrap());
    passes(prompt());
    assert_eq!(
        sandbox.json("health s1")["approvals"]["last_policy_decision"]["outcome"],
        "resumed"
    );
}

#[test]
fn a_subagent_spends_its_parents_budget_and_is_held_with_it() {
    let sandbox = Sandbox::new();
    sandbox.ok("policy set --default --max-total-tokens 100");
    let mut claude = Claude::new(&sandbox, "s1");
    claude.prompt("Delegate").calls("c1", "ls", 60);
    let mut helper = claude.subagent("a1");
    helper.prompt("Help").calls("c2", "pwd", 60);
    let hooks = [helper.before_tool("c2", "pwd"), claude.before_tool("c1", "ls")];
    assert_eq!(sandbox.request()["session_id"], "s1");
    sandbox.ok("approvals deny s1");
    hooks.into_iter().for_each(|hook| drop(stops(hook)));
    assert_eq!(sandbox.json("approvals list --all")["approvals"].as_array().unwrap().len(), 1);
}

#[test]
fn the_hook_answers_before_the_agent_would_give_up_on_it() {
    let sandbox = Sandbox::new();
    let hook = json!({"type": "command", "command": "sb hook claude", "timeout": 1});
    sandbox.write(
        ".claude/settings.json",
        json!({"hooks": {"PreToolUse": [{"hooks": [hook]}]}}).to_string(),
    );
    assert!(stops(held(&sandbox).1).contains("Nobody answered"));
    assert_eq!(sandbox.json("approvals list --all")["approvals"][0]["status"], "expired");
    assert_eq!(sandbox.json("health s1")["status"], "paused");
}

#[test]
fn a_request_is_withdrawn_when_its_hook_is_ended() {
    for signal in [Signal::TERM, Signal::KILL] {
        let sandbox = Sandbox::new();
        let (_, mut hook) = held(&sandbox);
        sandbox.request();
        hook.signal(signal);
        hook.finish();
        assert_eq!(sandbox.json("approvals list --all")["approvals"][0]["status"], "withdrawn");
    }
}

#[test]
fn by_default_only_a_loop_holds_an_interactive_session() {
    let sandbox = Sandbox::new();
    let mut claude = Claude::new(&sandbox, "s1");
    claude.prompt("Fix it").calls("big", "ls", 900_000_000).gets("big", Ok("a"));
    passes(claude.before_tool("next", "make"));
    claude.gets("next", Ok("built"));
    for id in ["c1", "c2", "c3", "c4", "c5", "c6"] {
        claude.calls(id, "make test", 5).gets(id, Err("1 failed"));
    }
    let _hook = claude.before_tool("c7", "make test");
    assert!(codes(&sandbox.request()["breaches"]).contains(&"loop_budget"));
}

#[test]
fn an_agent_cannot_lift_its_own_limits_unasked() {
    let sandbox = Sandbox::new();
    let hook =
        Claude::new(&sandbox, "s1").before_tool("c1", "ls && sb policy set s1 --max-cost-usd off");
    assert!(sandbox.request()["summary"].as_str().unwrap().contains("sb policy set"));
    sandbox.ok("approvals approve s1");
    passes(hook);
}

#[test]
fn a_hold_with_no_cockpit_notifies_the_desktop() {
    use std::os::unix::fs::PermissionsExt;
    let sandbox = Sandbox::new();
    for name in ["bin/notify-send", "bin/osascript"] {
        let script = sandbox.write(name, "#!/bin/sh\necho \"$@\" >> \"$HOME/told\"\n");
        std::fs::set_permissions(script, PermissionsExt::from_mode(0o755)).unwrap();
    }
    sandbox.ok("policy set --default --max-total-tokens 100");
    let mut claude = Claude::new(&sandbox, "s1");
    claude.prompt("Go").calls("c1", "ls", 120);
    let input = json!({"session_id": "s1", "hook_event_name": "PreToolUse", "transcript_path": sandbox.path(&claude.file())});
    let _hook = Background::start(
        sandbox.command("hook claude").env("PATH", sandbox.path("bin")),
        input.to_string(),
    );
    let told = wait_for("a notification", || {
        std::fs::read_to_string(sandbox.path("told")).ok().filter(|it| !it.is_empty())
    });
    assert!(told.contains("120 tokens") && told.contains("sb approvals"), "{told}");
}

#[test]
fn a_broken_sb_lets_the_agent_go_on_unless_told_to_hold() {
    let sandbox = Sandbox::new();
    sandbox.write(
        ".local/state/sb-cockpit/sessions.db",
        "not a database, and long enough to have a header ".repeat(9),
    );
    let claude = Claude::new(&sandbox, "s1");
    let reply = claude.before_tool("c1", "ls").finish().ok().json();
    assert!(
        reply["systemMessage"].as_str().unwrap().contains("sessions.db")
            && reply["continue"].is_null()
    );
    assert!(sandbox.feed("hook claude", "{oops").ok().json()["systemMessage"].is_string());
    assert_eq!(sandbox.run("hook claude --no-such-flag").code, 1);

    sandbox.write(".config/sb-cockpit/config.toml", "on_error = \"hold\"");
    assert!(stops(claude.before_tool("c1", "ls")).contains("on_error"));
}
