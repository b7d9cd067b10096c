//! Every kind of stop, crossed with every kind of fault, for a hook and for `sb gate`.

use rusqlite::Connection;
use serde_json::json;

use super::gate::usage;
use crate::support::{Background, Claude, Sandbox};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Stop {
    /// The one row in which the agent must go on.
    Nothing,
    Pause,
    Denial,
    Cancel,
    DenyRule,
    AskRule,
    OwnLimit,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
    Locked,
    TooNew,
    Damaged,
    MisspeltSetting,
    BrokenSettings,
    DeepInput,
    ReadOnly,
    Full,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Caller {
    Hook,
    Gate,
}

const STOPS: [Stop; 7] = [
    Stop::Nothing,
    Stop::Pause,
    Stop::Denial,
    Stop::Cancel,
    Stop::DenyRule,
    Stop::AskRule,
    Stop::OwnLimit,
];

/// A session `s1` that has been at its gate, is stopped, and is about to push.
fn stopped(caller: Caller, stop: Stop) -> Sandbox {
    let sandbox = Sandbox::new();
    let mut claude = Claude::new(&sandbox, "s1");
    if caller == Caller::Hook {
        claude.prompt("Go").calls("c1", "ls", 120).before_tool("c1", "ls").finish().ok();
    } else {
        sandbox.emit("s1", [("turn_start", json!({})), usage(120)]);
        sandbox.ok("gate s1");
    }
    let commands: &[&str] = match stop {
        Stop::Nothing => &[],
        Stop::Pause => &["sessions pause s1"],
        Stop::Denial => &[
            "policy set s1 --max-total-tokens 100",
            "approvals deny s1",
            "policy set s1 --max-total-tokens off",
        ],
        Stop::Cancel => &["sessions cancel s1"],
        Stop::DenyRule => &["policy set --default --deny 'Bash(git push*)'"],
        Stop::AskRule => &["policy set --default --ask 'Bash(git push*)' --approval-timeout 1s"],
        Stop::OwnLimit => &["policy set --default --max-total-tokens 100 --action pause"],
    };
    for command in commands {
        let waiting = command.contains("deny s1").then(|| wait_at_the_gate(&sandbox, caller));
        sandbox.ok(command);
        waiting.map(Background::finish);
    }
    if caller == Caller::Gate {
        let push =
            json!({"name": "bash", "tool_call_id": "c9", "arguments": {"command": "git push"}});
        sandbox.emit("s1", [("tool_call", push)]);
    }
    sandbox
}

fn wait_at_the_gate(sandbox: &Sandbox, caller: Caller) -> Background {
    let waiting = match caller {
        Caller::Hook => Claude::new(sandbox, "s1").before_tool("c2", "git push"),
        Caller::Gate => sandbox.start("gate s1", ""),
    };
    crate::support::wait_for("the hold", || {
        (sandbox.request()["is_holding"] == true).then_some(())
    });
    waiting
}

/// Whether the push would run.
fn goes_on(sandbox: &Sandbox, caller: Caller, fault: Fault) -> bool {
    let file = sandbox.state_dir().join("sessions.db");
    let store = Connection::open(&file).unwrap();
    let mut input = json!({"command": "git push"});
    let mut mounts = "";
    match fault {
        Fault::Locked => store.execute_batch("BEGIN IMMEDIATE").unwrap(),
        Fault::TooNew => store.execute_batch("PRAGMA user_version = 999").unwrap(),
        Fault::Damaged => std::fs::write(&file, "no database ".repeat(9000)).unwrap(),
        Fault::MisspeltSetting => {
            drop(sandbox.write(".config/sb-cockpit/config.toml", "them = 'dark'"))
        }
        Fault::BrokenSettings => drop(sandbox.write(".config/sb-cockpit/config.toml", "[[[")),
        Fault::DeepInput => input["more"] = (0..130).fold(json!(0), |inner, _| json!([inner])),
        Fault::ReadOnly => mounts = "mount -o bind,ro $S $S",
        Fault::Full => {
            mounts = "mkdir d; mount -t tmpfs -o size=8m none d; cp -a $S/. d; cat /dev/zero > d/filler; mount -o bind d $S";
        }
    }
    let call = json!({"hook_event_name": "PreToolUse", "session_id": "s1", "cwd": "/work/shop", "tool_name": "Bash",
        "tool_use_id": "c9", "tool_input": input, "transcript_path": sandbox.path(&Claude::new(sandbox, "s1").file())});
    let line = if caller == Caller::Hook { "hook claude" } else { "gate s1 --timeout 0" };
    let mut command = sandbox.command(line);
    command.env("SB_TEST_LOCK_WAIT_MS", "100");
    if !mounts.is_empty() {
        command = sandbox.program("unshare");
        command
            .args(["-rm", "sh", "-c", &format!("{mounts}; exec sb {line}")])
            .env("S", sandbox.state_dir());
    }
    let run = Background::start(&mut command, call.to_string()).finish();
    match caller {
        Caller::Hook => !run.ok().stdout.contains(r#""permissionDecision":"deny""#),
        Caller::Gate => run.code == 0,
    }
}

fn cross(faults: &[Fault]) {
    let mut wrong = Vec::new();
    for &fault in faults {
        let cases = [Caller::Hook, Caller::Gate]
            .into_iter()
            .flat_map(|caller| STOPS.map(|stop| (caller, stop)));
        // Side by side, since each case starts several processes.
        std::thread::scope(|scope| {
            let run = |(caller, stop)| {
                (caller, stop, scope.spawn(move || goes_on(&stopped(caller, stop), caller, fault)))
            };
            for (caller, stop, goes_on) in cases.map(run).collect::<Vec<_>>() {
                if goes_on.join().unwrap() != (stop == Stop::Nothing) {
                    wrong.push((fault, caller, stop));
                }
            }
        });
    }
    assert_eq!(wrong, []);
}

#[test]
fn a_stop_outlives_every_fault() {
    use Fault::*;
    cross(&[Locked, TooNew, Damaged, MisspeltSetting, BrokenSettings, DeepInput]);
}

#[test]
#[ignore = "needs user namespaces"]
fn a_stop_outlives_every_fault_of_the_disk() {
    cross(&[Fault::ReadOnly, Fault::Full]);
}

/// As the first release leaves it, and as a backup is restored.
fn without_guards(caller: Caller, stop: Stop) -> Sandbox {
    let sandbox = stopped(caller, stop);
    sandbox.ok("backup copy");
    std::fs::remove_dir_all(sandbox.state_dir()).unwrap();
    std::fs::rename(sandbox.path("copy"), sandbox.state_dir()).unwrap();
    sandbox
}

fn restored_stops_outlive(fault: Fault) {
    for stop in [Stop::Nothing, Stop::Pause, Stop::Cancel, Stop::DenyRule] {
        let sandbox = without_guards(Caller::Hook, stop);
        assert_eq!(
            goes_on(&sandbox, Caller::Hook, fault),
            stop == Stop::Nothing,
            "{stop:?} {fault:?}"
        );
    }
    assert!(!goes_on(&without_guards(Caller::Gate, Stop::Pause), Caller::Gate, fault));
}

#[test]
fn a_stop_outlives_a_restore_together_with_a_fault() {
    std::thread::scope(|scope| {
        for fault in [Fault::Locked, Fault::TooNew, Fault::BrokenSettings] {
            scope.spawn(move || restored_stops_outlive(fault));
        }
    });
    // Any command gives the restored stops their guards, for when nothing can be read any more.
    let sandbox = without_guards(Caller::Hook, Stop::Pause);
    sandbox.ok("sessions list");
    assert!(!goes_on(&sandbox, Caller::Hook, Fault::Damaged));
}

#[test]
#[ignore = "needs user namespaces"]
fn a_stop_outlives_a_restore_together_with_a_fault_of_the_disk() {
    restored_stops_outlive(Fault::Full);
    restored_stops_outlive(Fault::ReadOnly);
}

#[test]
fn a_waiting_call_does_not_run_when_the_state_folder_is_deleted() {
    for caller in [Caller::Hook, Caller::Gate] {
        let sandbox = stopped(caller, Stop::Nothing);
        sandbox.ok("policy set s1 --max-total-tokens 100");
        let waiting = wait_at_the_gate(&sandbox, caller);
        std::fs::rename(sandbox.state_dir(), sandbox.path("trash")).unwrap();
        let run = waiting.finish();
        let is_stopped =
            if caller == Caller::Hook { run.json()["continue"] == false } else { run.code != 0 };
        assert!(is_stopped, "{run:?}");
    }
}

#[test]
fn on_error_hold_is_obeyed_beside_a_misspelt_key_and_off_always_works() {
    let sandbox = stopped(Caller::Hook, Stop::Nothing);
    sandbox.write(".config/sb-cockpit/config.toml", "on_error = 'hold'\nthem = 'dark'");
    let call = || Claude::new(&sandbox, "s1").before_tool("c3", "ls").finish().ok().stdout;
    assert!(call().contains("sb off") && call().contains(r#""continue":false"#), "{}", call());
    sandbox.ok("off");
    assert!(!call().contains("continue"));
}

#[test]
#[ignore = "needs user namespaces"]
fn off_on_a_full_disk_says_what_it_did() {
    let sandbox = stopped(Caller::Gate, Stop::Pause);
    let script = "mkdir d; mount -t tmpfs -o size=8m none d; cp -a $S/. d; cat /dev/zero > d/filler; mount -o bind d $S
        sb off >&2; echo off $?; rm d/filler; sb gate s1 --timeout 0 >&2; echo gate $?";
    let mut command = sandbox.program("unshare");
    command.args(["-rm", "sh", "-c", script]).env("S", sandbox.state_dir());
    assert_eq!(Background::start(&mut command, "").finish().stdout, "off 0\ngate 0\n");
}

#[test]
fn a_transcript_that_cannot_be_read_does_not_lift_the_budget() {
    let sandbox = stopped(Caller::Hook, Stop::Nothing);
    sandbox.ok("policy set s1 --max-total-tokens 9000");
    let file = sandbox.path(&Claude::new(&sandbox, "s1").file());
    std::fs::remove_file(&file).unwrap();
    std::os::unix::fs::symlink(&file, &file).unwrap();
    assert_eq!(
        Claude::new(&sandbox, "s1").before_tool("c3", "ls").finish().json()["continue"],
        false
    );
}

#[test]
fn only_a_persons_prompt_undoes_a_stop() {
    for stop in [Stop::Pause, Stop::Denial, Stop::Cancel] {
        let sandbox = stopped(Caller::Hook, stop);
        let prompt = |entry_point| {
            let input = json!({"hook_event_name": "UserPromptSubmit", "session_id": "s1", "prompt": "Go on"});
            let mut hook = sandbox.command("hook claude");
            Background::start(hook.env("CLAUDE_CODE_ENTRYPOINT", entry_point), input.to_string())
                .finish()
                .ok()
                .stdout
        };
        assert!(prompt("sdk-cli").contains("block"), "{stop:?}");
        assert!(prompt("cli").contains("block"), "{stop:?}");
        assert_eq!(Claude::new(&sandbox, "s1").typed("Go on").finish().ok().stdout, "", "{stop:?}");
    }
}

#[test]
fn last_means_the_latest_request_whoever_was_active_since() {
    let sandbox = stopped(Caller::Gate, Stop::Nothing);
    sandbox.ok("policy set s1 --max-total-tokens 100");
    let waiting = wait_at_the_gate(&sandbox, Caller::Gate);
    sandbox.emit("other", [usage(1)]);
    sandbox.ok("approvals approve last");
    waiting.finish().ok();
}

#[test]
fn a_log_line_from_the_future_uses_up_no_runtime() {
    let sandbox = Sandbox::new();
    sandbox.ok("policy set --default --max-runtime-minutes 30 --action pause");
    let mut claude = Claude::new(&sandbox, "s1");
    claude.prompt("Go").calls("c1", "ls", 5);
    let mut line: serde_json::Value = serde_json::from_str(&claude.response(
        json!({"type": "text", "text": "Hm"}),
        "tool_use",
        5,
    ))
    .unwrap();
    let ahead = std::time::SystemTime::now() + std::time::Duration::from_secs(7200);
    line["timestamp"] = json!(sb_cockpit::Timestamp::from(ahead));
    claude.write(format!("{line}\n"));
    assert_eq!(claude.before_tool("c2", "pwd").finish().ok().stdout, "");
}
