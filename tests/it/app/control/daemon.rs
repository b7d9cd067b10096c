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
    let (again, stopped) = (sandbox.json("daemon start"), sandbox.json("daemon stop"));
    assert_eq!([&again["pid"], &again["status"], &stopped["status"]], [&pid, &json!("running"), &json!("stopped")]);
    assert!(
        again["heartbeat_at"].is_string() && again["lag_ms"].is_u64() && again["workers"]["supervisor"]["errors"] == 0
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
    until(&sandbox, "killed", |health| health["control"] == "supervised" && health["started_at"].is_string());
    runner.signal(rustix::process::Signal::KILL);
    until(&sandbox, "logged", |health| health["budget"]["total_tokens"] == 5);
    until(&sandbox, "late", |health| health["status"] == "failed");
    until(&sandbox, "slow", |health| health["status"] == "paused");
    until(&sandbox, "killed", |health| health["status"] == "abandoned");
    wait_for("an alert", || sandbox.read("told").contains("\"abandoned\"").then_some(()));
    let error = wait_for("the fault", || {
        sandbox.json("daemon status")["workers"]["supervisor"]["last_error"].as_str().map(String::from)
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
        let service = sandbox.json(&format!("daemon install --manager {manager} --state-dir '50% & $x'"));
        let text = std::fs::read_to_string(service["file"].as_str().unwrap()).unwrap();
        assert!(text.contains(crate::support::SB) && text.contains(folder), "{text}");
    }
}
