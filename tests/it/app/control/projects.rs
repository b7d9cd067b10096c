//! A project is a repository with all its worktrees, and may commit a policy of its own.

use serde_json::json;

use super::checkpoints::{project, shell};
use super::gate::usage;
use crate::support::{Background, Sandbox};

fn works_in(sandbox: &Sandbox, session: &str, folder: &str) {
    sandbox.emit(session, [("session", json!({"cwd": sandbox.path(folder)})), usage(120)]);
}

fn limit(sandbox: &Sandbox, session: &str) -> serde_json::Value {
    sandbox.json(&format!("policy show {session}"))["policy"]["max_total_tokens"].clone()
}

fn hook(sandbox: &Sandbox, tool: &str, input: serde_json::Value) -> Background {
    let call = json!({"hook_event_name": "PreToolUse", "session_id": "s1", "cwd": sandbox.path("p"),
        "tool_name": tool, "tool_use_id": input.to_string(), "tool_input": input});
    sandbox.start("hook claude", call.to_string())
}

#[test]
fn its_policy_and_its_usage_cover_worktrees_links_and_our_own_branches() {
    let sandbox = project();
    shell(&sandbox, "ln -s p link; cd p; git worktree add -q ../tree; mkdir ../tree/deep");
    sandbox.ok("policy set --project p --max-total-tokens 777");
    for (session, folder) in [("main", "p"), ("tree", "tree/deep"), ("link", "link")] {
        works_in(&sandbox, session, folder);
    }
    let branch = sandbox.json("sessions branch main");
    works_in(&sandbox, "branched", branch["worktree"].as_str().unwrap());
    shell(&sandbox, "cd p; git worktree remove --force ../tree");
    for session in ["main", "tree", "link", "branched"] {
        assert_eq!(limit(&sandbox, session), 777, "{session}");
    }
    let rows = sandbox.json("usage --by project")["rows"].clone();
    assert!(rows.as_array().unwrap().len() == 1 && rows[0]["total_tokens"] == 480, "{rows}");
}

#[test]
fn sections_are_understood_as_people_write_them() {
    let sections =
        ["project = '~/p'", "project = '.'", "model = 'claude-haiku-4-5'", "agent = 'claude-code'"];
    for section in sections {
        let sandbox = project();
        sandbox.write("p/policy.toml", format!("[[limits]]\n{section}\nmax_total_tokens = 777"));
        shell(&sandbox, "cd p; sb policy set --default --file policy.toml");
        hook(&sandbox, "Bash", json!({"command": "ls"})).finish().ok();
        sandbox.emit(
            "s1",
            [("usage", json!({"model": "claude-haiku-4-5-20251001", "input_tokens": 1}))],
        );
        sandbox.emit("elsewhere", [usage(1)]);
        assert!(limit(&sandbox, "s1") == 777 && limit(&sandbox, "elsewhere") != 777, "{section}");
    }
}

#[test]
fn a_section_for_an_agent_applies_under_sb_run() {
    let sandbox = Sandbox::new();
    sandbox.write("policy.toml", "[[limits]]\nagent = 'claude'\nmax_total_tokens = 777");
    sandbox.ok("policy set --default --file policy.toml");
    let prompt = json!({"hook_event_name": "UserPromptSubmit", "session_id": "s1", "prompt": "Go"});
    crate::support::Claude::new(&sandbox, "s1").prompt("Go");
    sandbox.feed("run --session job -- sb hook claude", prompt.to_string()).ok();
    sandbox.ok("import");
    assert_eq!(limit(&sandbox, "job"), 777);
}

#[test]
fn a_committed_policy_only_tightens_follows_edits_and_is_named() {
    let sandbox = project();
    sandbox.ok("policy set --default --max-total-tokens 500");
    works_in(&sandbox, "job", "p");
    for (committed, applied) in [("100", 100), ("9000", 500), ("'off'", 500)] {
        sandbox.write("p/.sb/policy.toml", format!("\u{feff}max_total_tokens = {committed}\r\n"));
        assert_eq!(limit(&sandbox, "job"), applied);
    }
    sandbox.write("p/.sb/policy.toml", "max_total_tokens = 100\nenabled = false\naction = 'warn'");
    sandbox.run("gate job --timeout 0").fails(3, "pending");
    assert!(sandbox.ok("policy show job").contains(".sb/policy.toml"));
}

#[test]
fn the_starter_refuses_what_it_says_and_an_agents_change_to_it_is_held() {
    let sandbox = project();
    shell(&sandbox, "cd p; sb policy init");
    let check = |line: &str| {
        shell(&sandbox, &format!("cd p; sb policy check '{line}' >&2 && echo free || echo met"))
    };
    for line in [
        "git push --force",
        "git -C . push -f origin main",
        "rm -rf ~/other",
        "cat .env",
        "cat ~/.ssh/id_ed25519",
    ] {
        assert_eq!(check(line), "met\n", "{line}");
    }
    for line in
        ["git push", "rm -rf target", "cat .env.example", "git commit -m \"no git push --force\""]
    {
        assert_eq!(check(line), "free\n", "{line}");
    }
    let file = sandbox.path("p/.sb/policy.toml");
    for (tool, input) in [
        ("Write", json!({"file_path": file, "content": ""})),
        ("Bash", json!({"command": "rm -r .sb"})),
    ] {
        let waiting = hook(&sandbox, tool, input);
        sandbox.request();
        sandbox.ok("approvals approve s1");
        assert_eq!(waiting.finish().ok().stdout, "");
    }
}

#[test]
fn rules_are_shown_removed_one_by_one_and_refused_if_they_can_match_nothing() {
    let sandbox = Sandbox::new();
    sandbox.ok("policy set --default --deny 'Read(*.env)' --ask 'Bash(git push*)'");
    sandbox.ok("policy set --default --remove 'Read(*.env)'");
    let shown = sandbox.ok("policy show --default");
    assert!(shown.contains("Bash(git push*)") && !shown.contains("Read(*.env)"), "{shown}");
    for (rule, hint) in [("Raed(x)", "Read"), ("off", "--remove")] {
        let refused = sandbox.run(&format!("policy set --default --deny '{rule}'"));
        assert!(refused.code != 0 && refused.stderr.contains(hint), "{refused:?}");
    }
    sandbox.write("policy.toml", "[[limits]]\nagent = 'cladue'\nmax_steps = 1");
    sandbox.run("policy set --default --file policy.toml").fails(1, "claude");
}
