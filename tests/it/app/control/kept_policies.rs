//! A repository's policy stays in force for a session, and comes into force when the session enters it.

use serde_json::{Value, json};

use super::checkpoints::{project, shell};
use crate::support::{Claude, Sandbox, codes};

/// The repository `p`, whose latest commit adds a policy.
fn with_policy(policy: &str) -> Sandbox {
    let sandbox = project();
    sandbox.write("p/.sb/policy.toml", policy);
    shell(
        &sandbox,
        "cd p; git add .sb; git -c user.name=t -c user.email=t@localhost commit -qm Policy .sb",
    );
    sandbox
}

fn is_refused(sandbox: &Sandbox, session: &str, folder: &str, tool: &str, input: Value) -> bool {
    let call = json!({"hook_event_name": "PreToolUse", "session_id": session, "cwd": sandbox.path(folder),
        "tool_name": tool, "tool_input": input});
    sandbox.feed("hook claude", call.to_string()).ok().stdout.contains("deny")
}

fn refuses(sandbox: &Sandbox, session: &str, folder: &str, line: &str) -> bool {
    is_refused(sandbox, session, folder, "Bash", json!({"command": line}))
}

#[test]
fn a_session_keeps_the_rules_whatever_happens_to_the_file_until_a_person_accepts_that() {
    for removal in ["git checkout -qb old HEAD~1", "rm -r .sb", "echo >.sb/policy.toml"] {
        let sandbox = with_policy("deny = ['Bash(git push*)']");
        assert!(!refuses(&sandbox, "s1", "p", "ls"));
        shell(&sandbox, &format!("cd p; {removal}"));
        assert!(refuses(&sandbox, "s1", "p", "git push"), "{removal}");
        assert!(sandbox.ok("policy show s1").contains("sb policy accept"));
        sandbox.write(".config/sb-cockpit/config.toml", "[[[");
        assert!(refuses(&sandbox, "s1", "p", "git push"), "{removal}, with a fault");
        sandbox.write(".config/sb-cockpit/config.toml", "");
        sandbox.ok("policy accept s1");
        assert!(!refuses(&sandbox, "s1", "p", "git push"), "{removal}");
    }
}

#[test]
fn a_run_keeps_the_limit_that_its_command_takes_away_at_once() {
    let sandbox = with_policy("max_steps = 7");
    shell(&sandbox, "cd p; sb run --session job -- rm -r .sb");
    assert_eq!(sandbox.json("policy show job")["policy"]["max_steps"], 7);
}

#[test]
fn a_session_that_starts_above_a_repository_gains_its_policy_however_it_enters() {
    let sandbox = with_policy("deny = ['Bash(git push*)', 'Edit(locked/**)']\nmax_steps = 7");
    let steps = |session: &str| {
        sandbox.json(&format!("policy show {session}"))["policy"]["max_steps"].take()
    };
    for (session, folder, line) in [
        ("moved", "p", "git push"),
        ("cd", "", "cd p && git push"),
        ("option", "", "git -C p push"),
    ] {
        assert!(!refuses(&sandbox, session, "", "git push"), "{session}");
        assert!(refuses(&sandbox, session, folder, line), "{session}");
        assert_eq!(steps(session), 7, "{session}");
    }
    // Its paths start at its own top, and a file that is only named brings no limits.
    let writes = |file: &str| {
        is_refused(&sandbox, "named", "", "Write", json!({"file_path": sandbox.path(file)}))
    };
    assert_eq!(["p/locked/a", "p/free/a", "locked/a"].map(writes), [true, false, false]);
    assert_ne!(steps("named"), 7);
}

#[test]
fn a_repositorys_limit_above_the_built_in_one_holds_a_watched_session() {
    let sandbox = with_policy("max_cost_usd = 60");
    let spends = |usd| {
        let facts = json!({"cwd": sandbox.path("p"), "interactive": true});
        sandbox.emit("s1", [("session", facts), ("usage", json!({"cost_usd": usd}))]);
        sandbox.run("gate s1 --timeout 0").code
    };
    assert_eq!([spends(55), spends(20)], [0, 3]);
    assert_eq!(sandbox.request()["breaches"][0]["threshold"], 60.0);
}

#[test]
fn responses_that_count_zero_tokens_are_asked_about_once_like_no_usage() {
    let sandbox = Sandbox::new();
    sandbox.ok("policy set --default --max-cost-usd 1");
    let mut claude = Claude::new(&sandbox, "s1");
    claude.prompt("Go");
    for at in 0..12 {
        let call = json!({"type": "tool_use", "id": format!("t{at}"), "name": "Bash", "input": {"command": format!("make {at}")}});
        let usage = json!({"input_tokens": 0, "output_tokens": 0});
        let response = json!({"id": format!("m{at}"), "model": "claude-haiku-4-5", "content": [call], "usage": usage});
        let line = claude.record("assistant", response);
        claude.write(line).gets(&format!("t{at}"), Ok(&format!("built {at}")));
    }
    let hook = claude.before_tool("t12", "ls");
    assert_eq!(codes(&sandbox.request()["breaches"]), ["limit_blind"]);
    assert_eq!(sandbox.json("health s1")["budget"]["cost_usd"], Value::Null);
    sandbox.ok("approvals approve s1");
    assert_eq!(hook.finish().ok().stdout, "");
    assert_eq!(claude.before_tool("t13", "pwd").finish().ok().stdout, "");
}
