//! People keep a config folder for each account. Each has its own allowance, and its own sessions.

use std::time::{SystemTime, UNIX_EPOCH};

use serde_json::{Value, json};

use super::checkpoints::shell;
use crate::support::{Background, Claude, Run, Sandbox, codes, wait_for};

fn as_account(sandbox: &Sandbox, folder: &str, line: &str, input: &Value) -> Run {
    let mut command = sandbox.command(line);
    command.env("CLAUDE_CONFIG_DIR", sandbox.path(folder));
    Background::start(&mut command, input.to_string()).finish().ok()
}

fn window(percent: u32) -> Value {
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs();
    json!({"used_percentage": percent, "used_percent": percent, "resets_at": (now / 86_400 + 2) * 86_400})
}

fn is_over_allowance(sandbox: &Sandbox, session: &str) -> bool {
    codes(&sandbox.json(&format!("health {session}"))["breaches"]).contains(&"quota_budget")
}

#[test]
fn each_account_has_its_own_allowance() {
    let sandbox = Sandbox::new();
    for (account, percent) in [("work", 92), ("own", 5)] {
        let prompt = json!({"hook_event_name": "UserPromptSubmit", "session_id": account});
        as_account(&sandbox, account, "hook claude", &prompt);
        let status = json!({"session_id": account, "rate_limits": {"five_hour": window(percent)}});
        let line = as_account(&sandbox, account, "statusline", &status).stdout;
        assert!(
            line.contains(&format!("{percent}%")) && line.matches("resets").count() == 1,
            "{line}"
        );
    }
    sandbox.ok("policy set --default --max-quota-pct 80");
    assert_eq!(["work", "own"].map(|session| is_over_allowance(&sandbox, session)), [true, false]);
}

#[test]
fn a_fresh_response_can_lower_an_allowance_or_end_a_window_and_an_idle_terminal_cannot() {
    for later in
        [json!({"five_hour": window(3), "seven_day": window(4)}), json!({"five_hour": window(3)})]
    {
        let sandbox = Sandbox::new();
        sandbox.ok("policy set --default --max-quota-pct 80");
        let mut claude = Claude::new(&sandbox, "s1");
        let log = sandbox.path(&claude.prompt("Go").calls("t1", "ls", 5).file());
        let report = |limits: &Value| {
            let status = json!({"session_id": "s1", "transcript_path": log, "rate_limits": limits});
            sandbox.feed("statusline", status.to_string()).ok();
        };
        report(&json!({"five_hour": window(3), "seven_day": window(95)}));
        report(&later);
        assert!(is_over_allowance(&sandbox, "s1"), "{later}");
        claude.calls("t2", "pwd", 5);
        report(&later);
        assert!(!is_over_allowance(&sandbox, "s1"), "{later}");
    }
}

#[test]
fn a_window_that_codex_no_longer_reports_holds_nothing() {
    let sandbox = Sandbox::new();
    sandbox.ok("policy set --default --max-quota-pct 80");
    let write = |kind: &str, payload: Value| {
        let now = sb_cockpit::Timestamp::from(SystemTime::now());
        let record = json!({"timestamp": now, "type": kind, "payload": payload});
        sandbox.append(
            ".codex/sessions/2027/01/02/rollout-2027-01-02T00-00-00-s1.jsonl",
            format!("{record}\n"),
        );
    };
    let report =
        |limits: Value| write("event_msg", json!({"type": "token_count", "rate_limits": limits}));
    write("session_meta", json!({"id": "s1", "cwd": "/work"}));
    write("event_msg", json!({"type": "user_message", "message": "Go"}));
    report(json!({"primary": window(10), "secondary": window(95)}));
    report(Value::Null);
    assert!(is_over_allowance(&sandbox, "s1"));
    report(json!({"primary": window(4), "secondary": null}));
    assert!(!is_over_allowance(&sandbox, "s1"));
    assert_eq!(sandbox.json("usage")["quotas"].as_array().unwrap().len(), 1);
}

#[test]
fn a_session_is_opened_and_resumed_under_its_own_account() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "bin/claude",
        "#!/bin/sh\necho \"under ${CLAUDE_CONFIG_DIR:-the usual}\" | tee started\n",
    );
    shell(&sandbox, "chmod +x bin/claude; mkdir work");
    for event in ["UserPromptSubmit", "SessionEnd"] {
        let call = |id| json!({"hook_event_name": event, "session_id": id, "cwd": sandbox.home});
        as_account(&sandbox, "work", "hook claude", &call("second"));
        sandbox.feed("hook claude", call("first").to_string()).ok();
    }
    let under_work = format!("under {}\n", sandbox.path("work").display());
    let run = |line: &str| shell(&sandbox, &format!("PATH=~/bin:$PATH; {line}"));
    assert!(run("sb sessions open --here second").ends_with(&under_work));
    assert!(
        run("CLAUDE_CONFIG_DIR=~/work sb sessions open --here first")
            .ends_with("under the usual\n")
    );
    run("sb sessions resume second --prompt go");
    wait_for("the agent", || (sandbox.read("started") == under_work).then_some(()));
}
