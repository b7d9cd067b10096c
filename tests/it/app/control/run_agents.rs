//! An agent under `sb run`, played by scripts.

use serde_json::{Value, json};

use super::gate::usage;
use super::run::{goes_on, stands_still, ticking};
use crate::support::{Background, Claude, SB, Sandbox, codes, wait_for};

/// A program of this name that runs `script`. Returns its path.
fn program(sandbox: &Sandbox, name: &str, script: &str) -> String {
    let file = sandbox.write(&format!("bin/{name}"), format!("#!/bin/sh\n{script}\n"));
    super::checkpoints::shell(sandbox, &format!("chmod +x {}", file.display()));
    file.display().to_string()
}

#[test]
fn an_agent_that_no_hook_can_reach_starts_only_while_no_rule_is_in_force() {
    for (name, options, fix) in [
        ("gemini", "", "sb hooks install gemini"),
        ("goose", "", "sb hooks install goose"),
        ("kimi", "", "sb hooks install kimi"),
        ("cline", "", "sb hooks install cline"),
        ("cursor-agent", "", "sb hooks install cursor"),
        ("claude", "--bare", "with `--bare` the hooks cannot run"),
        ("codex", "--disable hooks", "the hooks cannot run"),
    ] {
        let sandbox = Sandbox::new();
        let agent = format!("timeout 60 {} {options}", program(&sandbox, name, "touch ran"));
        sandbox.run(&format!("run --deny 'Bash(rm *)' -- {agent}")).fails(1, fix);
        sandbox.run(&format!("run --detach --ask 'Bash(rm *)' -- {agent}")).fails(1, fix);
        assert!(!sandbox.path("ran").exists(), "{name}");
        sandbox.ok(&format!("run --max-cost-usd 1 -- {agent}"));
        assert!(sandbox.path("ran").exists(), "{name}");
    }
}

#[test]
fn an_agent_gets_hooks_for_the_run_only_if_its_installed_ones_will_not_run() {
    let sandbox = Sandbox::new();
    let claude = program(&sandbox, "claude", "echo \"$@\"");
    let arguments = |own: &str| sandbox.ok(&format!("run -- {claude} {own}"));
    let given = arguments("-p Go");
    let plugin = given.strip_prefix("--plugin-dir=").unwrap().strip_suffix(" -p Go\n").unwrap();
    let hooks = std::fs::read_to_string(format!("{plugin}/hooks/hooks.json")).unwrap();
    assert!(hooks.contains("hook claude") && !sandbox.path(".claude").exists());
    sandbox.ok("hooks install claude --yes");
    assert_eq!(arguments("-p Go"), "-p Go\n");
    assert!(arguments("--setting-sources project").starts_with("--plugin-dir="));
}

/// Starts a run whose `claude` waits for the file `over`, so that the test can write its log.
fn waiting_run(sandbox: &Sandbox, options: &str) -> Background {
    let script =
        "touch began; until [ -e over ] || [ ! -e began ]; do sleep 0.05; done; echo noise >&2";
    let run = sandbox.start(
        &format!("run --session job {options} -- {}", program(sandbox, "claude", script)),
        "",
    );
    wait_for("the start", || sandbox.path("began").exists().then_some(()));
    run
}

/// A hook call from within the run.
fn hook(sandbox: &Sandbox, claude: &Claude<'_>, event: &str) -> Background {
    let log = sandbox.path(&claude.file());
    let input = json!({"hook_event_name": event, "session_id": claude.id, "transcript_path": log, "tool_name": "Bash"});
    let mut command = sandbox.command("hook claude");
    command.env("SB_SESSION_ID", "job").env("CLAUDE_CODE_ENTRYPOINT", "sdk-cli");
    Background::start(&mut command, input.to_string())
}

#[test]
fn the_task_answer_and_context_are_the_agents_and_its_exit_status_is_no_outcome() {
    let sandbox = Sandbox::new();
    let run = waiting_run(&sandbox, "--deny 'Bash(rm *)'");
    let mut claude = Claude::new(&sandbox, "s");
    hook(&sandbox, &claude, "SessionStart").finish().ok();
    claude.prompt("Mend the zeppelin").calls("t1", "make", 10);
    // Nobody is there to answer its own prompt, so the hook must not wait.
    assert_eq!(hook(&sandbox, &claude, "PermissionRequest").finish().ok().stdout, "");
    claude.gets("t1", Ok("built")).answers("It flies.", 10);
    hook(&sandbox, &claude, "SessionEnd").finish().ok();
    sandbox.write("over", "");
    run.finish().ok();
    let story = sandbox.json("sessions show job");
    assert_eq!(
        [&story["title"], &story["requests"][0]["text"], &story["output"]],
        ["Mend the zeppelin", "Mend the zeppelin", "It flies."]
    );
    assert_eq!(story["budget"]["context_tokens_used"], 1009);
    assert_eq!(codes(&story["risk_flags"]), [""; 0]);
    assert_eq!(sandbox.json("quality runs")["runs"][0]["solved"], Value::Null);
}

#[test]
fn a_run_fails_if_the_agents_own_permissions_refused_every_call() {
    let sandbox = Sandbox::new();
    let run = waiting_run(&sandbox, "");
    let mut claude = Claude::new(&sandbox, "s");
    claude.prompt("Test it").calls("t1", "npm test", 10);
    claude.gets("t1", Err("This command requires approval")).answers("I cannot.", 10);
    hook(&sandbox, &claude, "SessionEnd").finish().ok();
    sandbox.write("over", "");
    run.finish().fails(0, "Nothing was allowed to run");
    let health = sandbox.json("health job");
    assert_eq!([&health["state"], &health["last_check"]], [&json!("failed"), &Value::Null]);
    assert_eq!(health["budget"]["failed_tool_calls"], 0);
}

#[test]
fn a_deadline_that_passes_during_a_hold_ends_nothing() {
    let sandbox = Sandbox::new();
    sandbox.ok("policy set job --max-total-tokens 100");
    let run = ticking(&sandbox, "--expires-at 8s");
    sandbox.emit("job", [usage(120)]);
    stands_still(&sandbox);
    std::thread::sleep(std::time::Duration::from_secs(8));
    assert!(!codes(&sandbox.json("health job")["risk_flags"]).contains(&"expired"));
    sandbox.ok("approvals approve job");
    goes_on(&sandbox);
    run.finish();
    assert_eq!(sandbox.json("health job")["end_reason"], "it expired");
}

#[test]
fn a_renamed_sb_is_not_frozen_with_the_run() {
    let sandbox = Sandbox::new();
    let renamed = sandbox.path("helm");
    std::os::unix::fs::symlink(SB, &renamed).unwrap();
    let script = "mkfifo events; ./helm emit <events & exec 3>events; touch began; wait";
    let mut command = sandbox.program(&renamed);
    let run =
        Background::start(command.args(["run", "--session", "job", "--", "sh", "-c", script]), "");
    wait_for("the start", || sandbox.path("began").exists().then_some(()));
    sandbox.ok("sessions pause job");
    wait_for("the freeze", || {
        (sandbox.json("health job")["approvals"]["at_gate"] == true).then_some(())
    });
    sandbox.append("events", "{\"session_id\": \"other\", \"type\": \"heartbeat\"}\n");
    wait_for("the event", || (sandbox.run("health other").code == 0).then_some(()));
    sandbox.ok("sessions cancel job");
    run.finish();
}
