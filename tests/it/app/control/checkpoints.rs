//! Checkpoints of a git project, branches from them, and resuming an agent that has exited.

use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::support::{Background, Claude, Sandbox, wait_for};

pub fn shell(sandbox: &Sandbox, line: &str) -> String {
    Background::start(sandbox.program("sh").args(["-ec", line]), "").finish().ok().stdout
}

/// It has a staged change, an unstaged one, a new file and an ignored one.
pub fn project() -> Sandbox {
    let sandbox = Sandbox::new();
    shell(
        &sandbox,
        "git init -q p; cd p; echo junk > .gitignore; echo 1 > a; git add .
         git -c user.name=t -c user.email=t@localhost commit -qm first
         echo 2 > a; git add a; echo 3 > a; echo new > b; echo x > junk",
    );
    sandbox
}

#[test]
fn a_hold_snapshots_the_tree_untouched_and_a_branch_starts_from_it() {
    let sandbox = project();
    let state =
        || shell(&sandbox, "cd p; cksum .git/index .git/HEAD a b; git rev-parse HEAD; git branch");
    let before = state();
    sandbox.ok("policy set --project p --max-total-tokens 100");
    sandbox.emit("job", [("session", json!({"cwd": sandbox.path("p")})), super::gate::usage(120)]);
    sandbox.run("gate job --timeout 0").fails(3, "pending");
    assert_eq!(state(), before);

    let held_at = sandbox.json("health job")["seq"].clone();
    sandbox.write("p/a", "later");
    let branch = sandbox.json(&format!("sessions branch job --from {held_at}"));
    assert_eq!(
        shell(&sandbox, &format!("cd {}; cat a b; git status --short", branch["worktree"])),
        "3\nnew\n M a\n?? b\n"
    );
    let health = sandbox.json(&format!("health {}", branch["session_id"]));
    assert_eq!(
        (&health["forked_from"], &health["policy"]["health"]["max_total_tokens"]),
        (&json!("job"), &json!(100))
    );
}

#[test]
fn a_run_lists_the_files_that_it_changed() {
    let sandbox = project();
    shell(&sandbox, "cd p; sb run --session job -- sh -c 'echo 4 > a; touch junk'");
    let artifacts = sandbox.json("sessions show job")["artifacts"].clone();
    assert_eq!((&artifacts[0]["text"], &artifacts[1]), (&json!("a"), &json!(null)));
}

#[test]
fn a_branch_says_that_the_agent_forks_only_from_its_latest_turn() {
    let sandbox = Sandbox::new();
    let mut claude = Claude::new(&sandbox, "s1");
    claude.prompt("Go").answers("One", 5);
    let checkpoint = sandbox.json("sessions checkpoint s1 --note 'so far so good'");
    claude.prompt("More").answers("Two", 5);
    let shown = sandbox.ok(&format!("sessions branch s1 --from {}", checkpoint["seq"]));
    assert!(
        shown.contains("only from its latest turn")
            && shown.contains("claude --resume s1 --fork-session"),
        "{shown}"
    );
}

#[test]
fn resume_starts_an_agent_that_has_exited_through_its_own_command() {
    let sandbox = Sandbox::new();
    let stand_in = sandbox.write("bin/gemini", "#!/bin/sh\necho \"$@\" > started\n");
    std::fs::set_permissions(stand_in, PermissionsExt::from_mode(0o755)).unwrap();
    let calls = |event| {
        sandbox.feed(
            "hook gemini",
            json!({"session_id": "g1", "hook_event_name": event, "cwd": sandbox.home}).to_string(),
        )
    };
    calls("BeforeAgent").ok();
    sandbox.ok("sessions pause g1");
    calls("SessionEnd").ok();
    Background::start(
        sandbox.command("sessions resume g1 --prompt '-x; go'").env("PATH", sandbox.path("bin")),
        "",
    )
    .finish()
    .ok();
    let started = wait_for("the agent", || {
        std::fs::read_to_string(sandbox.path("started")).ok().filter(|it| !it.is_empty())
    });
    assert_eq!(started, "--resume g1 --prompt  -x; go\n");
}

#[test]
fn an_agent_that_is_started_again_keeps_its_permission_mode() {
    let sandbox = Sandbox::new();
    let stand_in = sandbox.write("bin/claude", "#!/bin/sh\necho \"$@\" > started\n");
    std::fs::set_permissions(stand_in, PermissionsExt::from_mode(0o755)).unwrap();
    let calls = |event| {
        let call = json!({"session_id": "c1", "hook_event_name": event, "cwd": sandbox.home, "permission_mode": "plan"});
        sandbox.feed("hook claude", call.to_string()).ok()
    };
    calls("UserPromptSubmit");
    sandbox.ok("sessions pause c1");
    calls("SessionEnd");
    Background::start(
        sandbox.command("sessions resume c1 --prompt go").env("PATH", sandbox.path("bin")),
        "",
    )
    .finish()
    .ok();
    let started = wait_for("the agent", || {
        std::fs::read_to_string(sandbox.path("started")).ok().filter(|it| !it.is_empty())
    });
    assert!(started.contains("--permission-mode=plan"), "{started}");
}
