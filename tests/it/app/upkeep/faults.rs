//! Each fault gives a clear message, loses nothing acknowledged, and blocks no agent.

use std::io::{Read, Write};
use std::os::unix::fs::FileExt;

use rusqlite::Connection;

use crate::support::{Background, Claude, Sandbox, Terminal, wait_for};

const EVENT: &str = r#"{"session_id": "s", "type": "usage", "payload": {"input_tokens": 1}}"#;
const CALL: &str = r#"{"session_id": "c", "hook_event_name": "PreToolUse", "tool_name": "Bash", "tool_use_id": "1"}"#;

fn store(sandbox: &Sandbox) -> Connection {
    Connection::open(sandbox.state_dir().join("sessions.db")).unwrap()
}

fn tokens(sandbox: &Sandbox, session: &str) -> u64 {
    sandbox.json(&format!("health {session}"))["budget"]["total_tokens"].as_u64().unwrap()
}

/// Runs a script with mounts of its own. `event` and `call` are files to feed `sb`.
fn with_own_mounts(sandbox: &Sandbox, script: &str) -> String {
    sandbox.write("event", EVENT);
    sandbox.write("call", CALL);
    Background::start(
        sandbox.program("unshare").args(["-rm", "sh", "-c", &format!("exec 2>&1; {script}")]),
        "",
    )
    .finish()
    .ok()
    .stdout
}

#[test]
#[ignore = "needs user namespaces"]
fn a_full_disk() {
    let said = with_own_mounts(
        &Sandbox::new(),
        "mkdir d; mount -t tmpfs -o size=4m none d; export SB_COCKPIT_DIR=d/state
        sb emit < event; cat /dev/zero > d/filler; sb emit < event; echo emit $?; sb hook claude < call; echo hook $?
        rm d/filler; sb emit < event; sb health s --json",
    );
    for words in
        ["free some space", "emit 1", "{\"systemMessage\"", "hook 0", "\"total_tokens\":2,"]
    {
        assert!(said.contains(words), "{words}: {said}");
    }
}

#[test]
#[ignore = "needs user namespaces"]
fn a_read_only_folder() {
    let said = with_own_mounts(
        &Sandbox::new(),
        "export SB_COCKPIT_DIR=d; sb emit < event; mount -o bind,ro d d
        sb emit < event; echo emit $?; sb hook claude < call; echo hook $?; umount d; sb health s --json",
    );
    for words in ["--state-dir", "emit 1", "{\"systemMessage\"", "hook 0", "\"total_tokens\":1,"] {
        assert!(said.contains(words), "{words}: {said}");
    }
}

#[test]
#[ignore = "needs user namespaces"]
fn exhausted_file_watches() {
    let sandbox = Sandbox::new();
    let mut claude = Claude::new(&sandbox, "s1");
    claude.prompt("Go");
    let script = "echo 0 > /proc/sys/user/max_inotify_watches && exec sb daemon run";
    let _daemon =
        Background::start(sandbox.program("unshare").args(["-r", "sh", "-c", script]), "");
    wait_for("a message", || {
        sandbox.ok("daemon status").contains("max_user_watches").then_some(())
    });
    claude.answers("Done", 5);
    wait_for("polling", || {
        (sandbox.run("health s1 --no-sync --json").stdout.contains("\"total_tokens\":5,"))
            .then_some(())
    });
}

#[test]
fn a_deleted_folder() {
    let sandbox = Sandbox::new();
    Claude::new(&sandbox, "s1").prompt("Still here");
    let mut sender = sandbox.command("emit").spawn().unwrap();
    let mut cockpit = Terminal::open(&sandbox, "tui");
    writeln!(sender.stdin.as_ref().unwrap(), "{}", EVENT.replace("\"s\"", "\"early\"")).unwrap();
    cockpit.expect("Still here").expect("early");
    std::fs::rename(sandbox.state_dir(), sandbox.path("trash")).unwrap();
    writeln!(sender.stdin.take().unwrap(), "{EVENT}").unwrap();
    let refused = sender.wait_with_output().unwrap();
    assert!(
        !refused.status.success()
            && String::from_utf8_lossy(&refused.stderr).contains("was deleted")
    );
    Claude::new(&sandbox, "s2").prompt("Afterwards");
    cockpit.expect("Afterwards").expect("Still here");
}

#[test]
fn a_damaged_database() {
    let sandbox = Sandbox::new();
    sandbox.feed("emit", format!("{EVENT}\n").repeat(500)).ok();
    let page: u32 = store(&sandbox)
        .query_row("SELECT rootpage FROM sqlite_schema WHERE name = 'session_events'", [], |row| {
            row.get(0)
        })
        .unwrap();
    let page_bytes: u32 =
        store(&sandbox).query_row("PRAGMA page_size", [], |row| row.get(0)).unwrap();
    let file =
        std::fs::File::options().write(true).open(sandbox.state_dir().join("sessions.db")).unwrap();
    file.write_all_at(&[7; 4096], u64::from((page - 1) * page_bytes)).unwrap();
    sandbox.run("sessions events s").fails(1, "restore a backup");
    let checked = sandbox.run("doctor");
    assert!(checked.code == 3 && checked.stdout.contains("sessions.db"), "{checked:?}");
    assert!(sandbox.feed("hook claude", CALL).ok().json()["systemMessage"].is_string());
}

#[test]
fn a_lock_that_is_not_let_go() {
    let sandbox = Sandbox::new();
    sandbox.feed("emit", EVENT).ok();
    Claude::new(&sandbox, "s1").prompt("Go").answers("Done", 5);
    let holder = store(&sandbox);
    holder.execute_batch("BEGIN IMMEDIATE").unwrap();
    let start = |line, input| {
        crate::support::Background::start(
            sandbox.command(line).env("SB_TEST_LOCK_WAIT_MS", "100"),
            input,
        )
    };
    let sender = start("emit", EVENT);
    let hook = start("hook claude", CALL);
    let reader = start("health s", "");
    sender.finish().fails(1, "another process holds it");
    assert!(hook.finish().ok().json()["systemMessage"].is_string());
    assert!(reader.finish().ok().stderr.contains("may be out of date"));
    holder.execute_batch("COMMIT").unwrap();
    assert_eq!([tokens(&sandbox, "s"), tokens(&sandbox, "s1")], [1, 5]);
}

/// What the store would hold had the last ten hours been slept: everything that much older.
#[test]
#[cfg(target_os = "linux")]
fn sleep_and_a_clock_that_jumps() {
    let sandbox = Sandbox::new();
    sandbox.ok("policy set --default --max-total-tokens 2 --approval-timeout 1h");
    for (session, count) in [("working", 1), ("held", 2)] {
        sandbox.emit(
            session,
            [
                ("heartbeat", serde_json::json!({})),
                ("usage", serde_json::json!({"input_tokens": count})),
            ],
        );
        sandbox.run(&format!("gate {session} --timeout 0"));
    }
    store(&sandbox)
        .execute_batch(
            "UPDATE session_events SET ts = ts - 36e9, received_at = received_at - 36e9;
        UPDATE sessions SET fold_tag = NULL; UPDATE clock SET offset_ms = offset_ms - 36e6;
        UPDATE approvals SET created_at = created_at - 36e9, expires_at = expires_at - 36e9",
        )
        .unwrap();
    let health = sandbox.json("health working");
    assert!(
        health["score"] == 100 && health["budget"]["runtime_minutes"].as_f64().unwrap() < 5.0,
        "{health}"
    );
    assert_eq!(sandbox.json("approvals list --all")["approvals"][0]["status"], "pending");
    assert_eq!(sandbox.json("health working --now 2001-01-01T00:00:00Z")["score"], 100);
}

#[test]
fn logs_that_are_truncated_replaced_rotated_or_moved() {
    let sandbox = Sandbox::new();
    let mut claude = Claude::new(&sandbox, "s1");
    let file = claude.prompt("Go").answers("One", 1).file();
    let kept = sandbox.read(&file);
    assert_eq!(tokens(&sandbox, "s1"), 1);
    std::fs::write(sandbox.path(&file), "").unwrap();
    claude.answers("Two", 10);
    assert_eq!(tokens(&sandbox, "s1"), 11);
    sandbox.write(&file, kept + &sandbox.read(&file));
    claude.answers("Three", 100);
    assert_eq!(tokens(&sandbox, "s1"), 111);
    claude.answers("Four", 1000);
    std::fs::rename(
        sandbox.path(".claude/projects/-work-shop"),
        sandbox.path(".claude/projects/-moved"),
    )
    .unwrap();
    claude.answers("Five", 10_000);
    assert_eq!(tokens(&sandbox, "s1"), 11_111);
}

#[test]
fn a_closed_pipe() {
    let sandbox = Sandbox::new();
    sandbox.feed("emit", format!("{EVENT}\n").repeat(5000)).ok();
    let mut reader = sandbox.start("sessions events s", "");
    reader.child().stdout.take().unwrap().read_exact(&mut [0]).unwrap();
    assert_eq!(reader.finish().ok().stderr, "");
}

#[test]
fn a_lost_terminal() {
    let sandbox = Sandbox::new();
    let terminal =
        portable_pty::native_pty_system().openpty(portable_pty::PtySize::default()).unwrap();
    let mut command = portable_pty::CommandBuilder::new(crate::support::SB);
    command.env_clear();
    command.env("HOME", &sandbox.home);
    let mut cockpit = terminal.slave.spawn_command(command).unwrap();
    terminal.master.try_clone_reader().unwrap().read_exact(&mut [0; 200]).unwrap();
    drop(terminal);
    assert!(wait_for("the cockpit to end", || cockpit.try_wait().unwrap()).exit_code() <= 1);
}

/// strace has the kernel's answer say NFS.
#[test]
#[ignore = "needs strace"]
fn a_store_on_a_network_file_system_gets_no_wal() {
    let sandbox = Sandbox::new();
    let mut command = sandbox.program("strace");
    command.args([
        "-fo",
        "/dev/null",
        "-e",
        "inject=statfs:poke_exit=@arg2=69690000",
        crate::support::SB,
        "emit",
    ]);
    crate::support::Background::start(&mut command, r#"{"session_id": "s", "type": "heartbeat"}"#)
        .finish()
        .ok();
    assert_eq!(sandbox.json("health s")["session_id"], "s");
    let store = rusqlite::Connection::open(sandbox.state_dir().join("sessions.db")).unwrap();
    assert_eq!(
        store.query_row("PRAGMA journal_mode", [], |row| row.get::<_, String>(0)).unwrap(),
        "delete"
    );
}
