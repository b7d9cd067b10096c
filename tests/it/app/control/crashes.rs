//! Races and `kill -9`: one request for each breach, one winner, and nothing acknowledged is lost.

use rustix::process::Signal;
use serde_json::json;

use super::gate::usage;
use super::run::{stands_still, ticking};
use crate::support::{Claude, Sandbox, Terminal, wait_for};

#[test]
fn twenty_hooks_a_cockpit_and_the_daemon_make_one_request_and_one_decision_wins() {
    let sandbox = Sandbox::new();
    sandbox.ok("policy set --default --max-total-tokens 100");
    let _daemon = sandbox.start("daemon run", "");
    let mut cockpit = Terminal::open(&sandbox, "tui --follow s1");
    let mut claude = Claude::new(&sandbox, "s1");
    claude.prompt("Go").calls("c", "ls", 120);
    let hooks: Vec<_> =
        (0..20).map(|at| claude.before_tool(&format!("c{at}"), &format!("ls {at}"))).collect();
    let id = sandbox.request()["request_id"].clone();
    wait_for("every hook", || {
        (sandbox.json("health s1")["budget"]["tool_calls"] == 21).then_some(())
    });
    cockpit.expect("is held");

    let deciders = ["deny", "approve", "deny", "approve"]
        .map(|verb| sandbox.start(&format!("approvals {verb} {id}"), ""));
    cockpit.press("a");
    let wins =
        deciders.map(|decider| decider.finish().code).iter().filter(|code| **code == 0).count();
    let replies: Vec<_> = hooks.into_iter().map(|hook| hook.finish().ok().stdout).collect();
    let requests = sandbox.json("approvals list --all")["approvals"].clone();
    assert_eq!(requests.as_array().unwrap().len(), 1);
    assert_eq!(wins, usize::from(requests[0]["decided_via"] == "cli"));
    assert!(
        replies.iter().all(|reply| reply.is_empty() == (requests[0]["status"] == "approved")),
        "{replies:?}"
    );
}

#[test]
fn what_a_killed_runner_left_frozen_is_thawed_by_the_decision() {
    let sandbox = Sandbox::new();
    let mut run = ticking(&sandbox, "--max-total-tokens 100");
    sandbox.emit("job", [usage(120)]);
    stands_still(&sandbox);
    run.signal(Signal::KILL);
    run.child().wait().unwrap();
    let far = || sandbox.read("far").len();
    let before = far();
    sandbox.ok("approvals approve job");
    wait_for("the thaw", || (far() > before).then_some(()));
}

/// Each round kills one `sb` process at a random moment of its work.
#[test]
#[ignore = "takes about a minute"]
fn two_hundred_kills_lose_nothing_acknowledged_and_leave_a_way_out() {
    let mut random = fastrand::Rng::with_seed(9);
    let sandbox = Sandbox::new();
    sandbox.ok("policy set --default --max-total-tokens 100");
    sandbox.emit("own", [usage(1)]);
    let started = std::time::Instant::now();
    sandbox.ok("gate own");
    let one_command = started.elapsed();
    let mut claude = Claude::new(&sandbox, "s1");
    let mut acknowledged = Vec::new();
    let mut approved = Vec::new();
    claude.prompt("Go");
    for round in 0..200 {
        let id = format!("e{round}");
        let event =
            json!({"session_id": "own", "type": "usage", "id": id, "payload": {"input_tokens": 90}}).to_string();
        claude.calls(&id, &format!("step {round}"), 90).gets(&id, Ok(&id));
        let pending =
            sandbox.json("approvals list --no-sync")["approvals"][0]["request_id"].clone();
        let kind = round % 8;
        let other = Sandbox::new();
        let mut victim = match kind {
            0 | 1 => sandbox.start("emit", &event),
            2 => claude.before_tool(&id, "ls"),
            3 => sandbox.start(&format!("approvals approve {pending}"), ""),
            4 => sandbox.start("gate own", ""),
            5 => sandbox.start("daemon run", ""),
            6 => sandbox.start("import", ""),
            _ => {
                let run = ticking(&other, "");
                other.ok("sessions pause job");
                run
            }
        };
        // Some get to their end whatever the machine's speed, so that there is always something to lose.
        if !(kind <= 3 && kind != 2 && round % 32 < 8) {
            std::thread::sleep(one_command.mul_f64(1.5 * random.f64()));
            victim.signal(Signal::KILL);
        }
        match (kind, victim.child().wait().unwrap().success()) {
            (0 | 1, true) => acknowledged.push(id),
            (3, true) => approved.push(pending),
            (7, _) => {
                other.ok("sessions resume job");
                assert!(
                    std::fs::read_dir(other.state_dir().join("frozen"))
                        .into_iter()
                        .flatten()
                        .next()
                        .is_none()
                );
                let before = other.read("far").len();
                wait_for("the orphan to go on", || {
                    (other.read("far").len() > before).then_some(())
                });
            }
            _ => {}
        }
    }
    let events = sandbox.json("sessions events own");
    let requests = sandbox.json("approvals list --all");
    let events = events["events"].as_array().unwrap();
    let requests = requests["approvals"].as_array().unwrap();
    assert!(
        !acknowledged.is_empty()
            && acknowledged.iter().all(|id| events.iter().any(|event| event["id"] == *id))
    );
    assert!(
        !approved.is_empty()
            && approved.iter().all(|id| requests
                .iter()
                .any(|it| it["request_id"] == *id && it["status"] == "approved"))
    );
    assert_eq!(sandbox.json("health s1")["budget"]["total_tokens"], 200 * 90);
    sandbox.ok("policy set own --max-total-tokens off");
    sandbox.ok("gate own --timeout 0");
    assert_eq!(sandbox.json("approvals list")["approvals"], json!([]));
    let store = rusqlite::Connection::open(sandbox.state_dir().join("sessions.db")).unwrap();
    assert_eq!(
        store.query_row("PRAGMA integrity_check", [], |row| row.get::<_, String>(0)).unwrap(),
        "ok"
    );
}
