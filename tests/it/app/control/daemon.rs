//! `sb daemon`.

use serde_json::{Value, json};

use super::gate::usage;
use crate::support::{Claude, Sandbox, wait_for};

/// Reads the store without doing any of the daemon's work.
fn until(sandbox: &Sandbox, session: &str, is_so: impl Fn(&Value) -> bool) {
    let cockpit = sb_cockpit::Cockpit::open(sandbox.state_dir()).unwrap();
    wait_for(session, || cockpit.snapshot(session).ok().filter(|health| is_so(&json!(health))));
}

#[test]
fn it_starts_once_reports_on_itself_and_stops() {
    let sandbox = Sandbox::new();
    let pid = sandbox.json("daemon start")["pid"].clone();
    let again = sandbox.json("daemon start");
    let stopped = sandbox.json("daemon stop");
    assert_eq!(
        [&again["pid"], &again["status"], &stopped["status"]],
        [&pid, &json!("running"), &json!("stopped")]
    );
    assert!(
        again["heartbeat_at"].is_string()
            && again["lag_ms"].is_u64()
            && again["workers"]["supervisor"]["errors"] == 0
    );
}

#[test]
fn it_collects_enforces_time_expires_and_notices_the_dead_despite_a_bad_session() {
    let sandbox = Sandbox::new();
    sandbox.write(".config/sb-cockpit/config.toml", "[alerts]\ncommand = 'cat >> told'");
    for session in ["bad", "slow"] {
        sandbox.emit(session, [usage(1)]);
        sandbox.ok(&format!("gate {session}"));
    }
    sandbox.ok("policy set slow --max-runtime-minutes 0.03 --approval-timeout 1s");
    sandbox.ok("policy set bad --max-cost-usd 1");
    let store = rusqlite::Connection::open(sandbox.state_dir().join("sessions.db")).unwrap();
    store.execute("UPDATE policies SET layer = 'damaged' WHERE key = 'bad'", []).unwrap();
    let mut daemon = sandbox.start("daemon run", "");

    Claude::new(&sandbox, "logged").prompt("Go").answers("Done", 5);
    sandbox.emit("late", [("session", json!({"expires_at": "2020-01-01T00:00:00Z"}))]);
    let mut runner = sandbox.start("run --session killed -- sleep 5", "");
    until(&sandbox, "killed", |health| {
        health["control"] == "supervised" && health["started_at"].is_string()
    });
    runner.signal(rustix::process::Signal::KILL);
    until(&sandbox, "logged", |health| health["budget"]["total_tokens"] == 5);
    until(&sandbox, "late", |health| health["status"] == "failed");
    until(&sandbox, "slow", |health| health["status"] == "paused");
    until(&sandbox, "killed", |health| health["status"] == "abandoned");
    wait_for("an alert", || sandbox.read("told").contains("\"abandoned\"").then_some(()));
    let error = wait_for("the fault", || {
        sandbox.json("daemon status")["workers"]["supervisor"]["last_error"]
            .as_str()
            .map(String::from)
    });
    assert!(error.contains("session bad"), "{error}");

    daemon.signal(rustix::process::Signal::KILL);
    daemon.finish();
    assert_eq!(sandbox.json("daemon status")["status"], "crashed");
    let _restarted = sandbox.start("daemon run", "");
    Claude::new(&sandbox, "next").prompt("Go");
    until(&sandbox, "next", |_| true);
    assert_eq!(sandbox.read("told").matches("\"abandoned\"").count(), 1);
}

#[test]
fn it_writes_a_unit_that_names_this_program_and_folder() {
    let sandbox = Sandbox::new();
    for (manager, folder) in [("systemd", "50%% & $$x"), ("launchd", "50% &amp; $x")] {
        let service =
            sandbox.json(&format!("daemon install --manager {manager} --state-dir '50% & $x'"));
        let text = std::fs::read_to_string(service["file"].as_str().unwrap()).unwrap();
        assert!(text.contains(crate::support::SB) && text.contains(folder), "{text}");
    }
}

#[test]
#[ignore = "needs systemd-analyze"]
fn systemd_takes_the_unit_of_a_program_whose_path_has_quotes() {
    let sandbox = Sandbox::new();
    let program = sandbox.path("it's \"here\"/sb");
    std::fs::create_dir(program.parent().unwrap()).unwrap();
    let run = |command: &mut std::process::Command| {
        crate::support::Background::start(command, "").finish().ok()
    };
    run(sandbox.program("cp").arg(crate::support::SB).arg(&program));
    let service = run(sandbox.program(&program).args([
        "daemon",
        "install",
        "--manager",
        "systemd",
        "--json",
    ]))
    .json();
    run(sandbox.program("systemd-analyze").args(["verify", service["file"].as_str().unwrap()]));
}

#[test]
fn one_command_removes_every_hook_status_line_and_service() {
    let sandbox = Sandbox::new();
    let own = r#"{"statusLine": {"type": "command", "command": "my-line"}}"#;
    sandbox.write(".claude/settings.json", own);
    sandbox.write("work/settings.json", own);
    let agents = "claude codex gemini opencode copilot qwen pi cline goose kimi kilo cursor";
    for agent in agents.split(' ') {
        sandbox.ok(&format!("hooks install {agent} --yes"));
    }
    let mut second_account = sandbox.command("hooks install claude --yes");
    crate::support::Background::start(
        second_account.env("CLAUDE_CONFIG_DIR", sandbox.path("work")),
        "",
    )
    .finish()
    .ok();
    for line in
        ["daemon install --manager systemd", "daemon install --manager launchd", "daemon start"]
    {
        sandbox.ok(line);
    }
    assert_eq!(sandbox.feed("uninstall", "n\n").code, 1);
    assert_ne!(sandbox.read("work/settings.json"), own);
    sandbox.feed("uninstall", "y\n").ok();
    let files = walkdir::WalkDir::new(&sandbox.home)
        .sort_by_file_name()
        .into_iter()
        .flatten()
        .map(|it| it.into_path());
    let left: Vec<_> =
        files.filter(|it| it.is_file() && !it.starts_with(sandbox.state_dir())).collect();
    assert_eq!(
        left,
        [".claude/settings.json", "work/settings.json"].map(|file| sandbox.path(file))
    );
    assert!(left.iter().all(|file| std::fs::read_to_string(file).unwrap() == own));
    assert_eq!(sandbox.json("daemon status")["running"], false);
}
