//! Reporting, reading and deciding through the routes.

use serde_json::{Value, json};

use super::{event, usage};
use crate::support::{Claude, Sandbox, Served, wait_for};

fn pending(api: &Served) -> String {
    wait_for("a request", || {
        api.get("/approvals")["approvals"][0]["request_id"].as_str().map(str::to_owned)
    })
}

#[test]
fn an_agent_waits_at_the_gate_until_the_first_decision() {
    let sandbox = Sandbox::new();
    let api = Served::start(&sandbox);
    api.send("POST /sessions/job/gate", json!({})).is(404, "no session `job`");
    let start =
        json!({"session_id": "job", "goal": "Go", "health_policy": {"max_total_tokens": "1k"}});
    assert_eq!(
        api.post("/sessions/start", start.clone())["session"]["metadata"]["health_policy"]["max_total_tokens"],
        1000
    );
    api.send("POST /sessions/start", start).is(409, "exists already");
    let gate = |timeout: u32| api.post(&format!("/sessions/job/gate?timeout={timeout}"), json!({}));
    assert_eq!(gate(0)["outcome"], "open");

    let decide = |tokens, verb: &str, body: Value| {
        api.post("/events", usage("job", tokens));
        assert_eq!(gate(0)["outcome"], "timed_out");
        std::thread::scope(|scope| {
            let waiting = scope.spawn(|| gate(80));
            let id = pending(&api);
            assert_eq!(api.get(&format!("/approvals/{id}"))["approval"]["is_holding"], true);
            assert_eq!(api.post(&format!("/approvals/{id}/{verb}"), body)["decided_via"], "api");
            api.ask(&format!("POST /approvals/{id}/deny"), &[], "").is(409, "by tester (api)");
            waiting.join().unwrap()
        })
    };
    let approval =
        json!({"scope": "agent", "persist_rule": false, "limits": {"max_total_tokens": 3000}});
    assert_eq!(decide(1500, "approve", approval)["outcome"], "open");
    let denied = decide(1500, "deny", json!({"reason": "too dear"}));
    assert!(
        denied["outcome"] == "closed" && denied["reason"].as_str().unwrap().contains("too dear"),
        "{denied}"
    );

    let ledger = api.get("/approvals/ledger");
    assert_eq!(
        [&ledger["approvals"][0]["decision"], &ledger["approvals"][1]["decision"]],
        ["denied", "approved"]
    );
    assert_eq!(
        [&api.get("/approvals")["count"], &api.get("/approvals?status=denied")["count"]],
        [0, 1]
    );
}

#[test]
fn posted_events_may_be_one_a_list_or_lines_and_good_lines_are_kept() {
    let sandbox = Sandbox::new();
    let api = Served::start(&sandbox);
    let named =
        json!({"session_id": "s", "type": "usage", "id": "r1", "payload": {"input_tokens": 1}});
    assert_eq!(api.ask("POST /events", &[], format!("\u{feff}{named:#}")).ok()["stored"], 1);
    let receipt =
        api.post("/events", json!([named, usage("s", 10), event("s", "novel", json!({}))]));
    assert_eq!([&receipt["stored"], &receipt["duplicates"], &receipt["last_seq"]], [2, 1, 3]);
    let answer = api.ask(
        "POST /events",
        &[],
        format!("{}\r\n\n{{\"type\": \"usage\"}}\n{}", usage("s", 100), usage("s", 1000)),
    );
    answer.is(400, "line 3: skipped: `session_id` is missing");
    assert_eq!(api.get("/sessions/s/health")["budget"]["total_tokens"], 1111);
}

#[test]
fn posts_that_share_a_commit_each_get_their_own_receipt() {
    let sandbox = Sandbox::new();
    let api = &Served::start(&sandbox);
    std::thread::scope(|scope| {
        for count in 1..=12 {
            scope.spawn(move || {
                for _ in 0..10 {
                    let receipt =
                        api.post("/events", vec![usage(&format!("s{count}-"), 1); count].into());
                    let last = api.get(&format!("/sessions/s{count}-/health"))["seq"].clone();
                    assert_eq!((&receipt["stored"], &receipt["last_seq"]), (&json!(count), &last));
                }
            });
        }
    });
}

#[test]
fn a_session_is_paused_resumed_branched_and_cancelled() {
    let sandbox = Sandbox::new();
    let api = Served::start(&sandbox);
    api.post("/events", event("a/b c", "turn_start", json!({"text": "Go"})));
    let act = |verb: &str, body| api.send(&format!("POST /sessions/a%2Fb%20c/{verb}"), body);
    act("resume", json!({})).is(409, "nothing to resume");
    act("gate", json!({})).is(200, "open");
    assert_eq!(act("pause", json!({"reason": "lunch"})).ok()["session"]["status"], "paused");
    assert_eq!(act("gate", json!({})).ok()["outcome"], "closed");
    assert_eq!(act("recover", json!({"action": "resume"})).ok()["health"]["status"], "running");
    let checkpoint = &api.get("/sessions/last")["checkpoints"][0]["checkpoint_id"];
    let branched = act("branch", json!({"from_checkpoint": checkpoint, "goal": "Again"})).ok();
    assert_eq!(
        (&branched["branch"]["checkpoint"], &branched["health"]["forked_from"]),
        (checkpoint, &json!("a/b c"))
    );
    assert_eq!(act("cancel", json!({})).ok()["session"]["status"], "cancelled");
    act("pause", json!({})).is(409, "already ended");
}

#[test]
fn no_route_starts_an_agent() {
    let sandbox = Sandbox::new();
    let api = Served::start(&sandbox);
    let about = json!({"agent": "claude", "cwd": sandbox.home, "status": "failed", "resume_command": "touch ran"});
    api.post("/events", event("s", "session", about));
    api.send("POST /sessions/s/resume", json!({"prompt": "Go", "detach": true}))
        .is(409, "nothing to resume");
    assert_eq!(
        api.post("/sessions/s/branch", json!({"goal": "Go", "prompt": "Go"}))["branch"]["is_started"],
        false
    );
    api.post("/sessions/start", json!({"engine": "claude", "goal": "Go", "command": "touch ran"}));
    let logs = std::fs::read_dir(sandbox.state_dir().join("logs"))
        .unwrap()
        .map(|file| file.unwrap().file_name());
    assert_eq!(logs.filter(|name| name.to_string_lossy().starts_with("launch")).count(), 0);
    assert!(!sandbox.path("ran").exists());
}

#[test]
fn a_policy_is_changed_or_replaced_at_each_scope() {
    let sandbox = Sandbox::new();
    let api = Served::start(&sandbox);
    api.send("PATCH /policy", json!({"max_cost": 5})).is(400, "did you mean `max_cost_usd`?");
    api.send("PATCH /policy", json!({"max_cost_usd": 5})).ok();
    api.send("PATCH /projects/%2Fwork%2Fshop%2F/policy", json!({"max_total_tokens": 70})).ok();
    api.send("PATCH /sessions/s/policy", json!({"max_cost_usd": "off", "action": "pause"})).ok();
    api.post("/events", event("s", "session", json!({"cwd": "/work/shop"})));
    let view = api.get("/sessions/s/policy");
    assert_eq!(view, sandbox.json("policy show s"));
    assert_eq!(
        (&view["policy"]["max_cost_usd"], &view["policy"]["max_total_tokens"]),
        (&Value::Null, &json!(70))
    );
    assert_eq!(api.send("PUT /sessions/s/policy", json!({})).ok()["policy"]["max_cost_usd"], 5);
}

#[test]
fn every_list_pages_to_its_end_with_no_repeat() {
    let sandbox = Sandbox::new();
    let api = Served::start(&sandbox);
    api.send("PATCH /policy", json!({"max_total_tokens": 1})).ok();
    let turn = |number| {
        [event(&format!("s{number}"), "turn_start", json!({})), usage(&format!("s{number}"), 5)]
    };
    api.post("/events", (0..7).flat_map(turn).collect());
    (0..5).for_each(|number| {
        drop(api.post(&format!("/sessions/s{number}/gate?timeout=0"), json!({})))
    });
    for (path, list, key, count) in [
        ("/sessions?", "sessions", "session_id", 7),
        ("/sessions?status=awaiting_approval&", "sessions", "session_id", 5),
        ("/runs?", "runs", "run_id", 7),
        ("/traces?session_id=s3&", "traces", "trace_id", 1),
        ("/approvals?", "approvals", "request_id", 5),
        ("/quality/runs?", "runs", "session_id", 7),
        ("/sessions/s0/events?", "events", "event_id", 8),
    ] {
        let mut seen = Vec::new();
        let mut cursor = Some(String::new());
        while let Some(query) = cursor {
            let page = api.get(&format!("{path}limit=2{query}"));
            seen.extend(page[list].as_array().unwrap().iter().map(|item| item[key].to_string()));
            cursor = page["next_cursor"].as_str().map(|cursor| format!("&cursor={cursor}"));
        }
        assert_eq!(
            (seen.len(), std::collections::BTreeSet::from_iter(&seen).len()),
            (count, count),
            "{path}"
        );
    }
    api.ask("GET /sessions?cursor=2", &[], "").is(400, "no cursor");
    api.ask("GET /sessions?status=busy", &[], "").is(400, "one of queued");
}

#[test]
fn traces_and_quality_are_those_of_the_commands_and_logs_are_followed() {
    let sandbox = Sandbox::new();
    let api = Served::start(&sandbox);
    Claude::new(&sandbox, "s1")
        .prompt("Go")
        .calls("c1", "make", 5)
        .gets("c1", Ok("built"))
        .answers("Done", 5);
    wait_for("the log", || (api.get("/runs")["runs"][0]["status"] == "completed").then_some(()));
    assert_eq!(api.get("/traces/s1")["trace"], sandbox.json("trace s1"));
    assert_eq!(api.get("/sessions/s1/tools"), sandbox.json("sessions tools s1"));
    assert_eq!(
        api.get("/quality/summary?period=all")["total"],
        sandbox.json("quality summary --all")["total"]
    );
    api.ask("GET /quality/gates/latest", &[], "").is(404, "no verdict");
    let verdict = sandbox.run("--json quality gate").json();
    assert_eq!(api.get("/quality/gates/latest"), verdict);
    api.send("POST /sessions/s1/pause", json!({})).is(409, "only watched");
}

#[test]
fn the_daemon_serves_it_when_told_to() {
    let sandbox = Sandbox::new();
    let address = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    sandbox.write(
        ".config/sb-cockpit/config.toml",
        format!("[api]\nin_daemon = true\nlisten = '{address}'"),
    );
    let process = sandbox.start("daemon run", "");
    wait_for("the port", || std::net::TcpStream::connect(address).ok());
    let api = Served {
        process,
        url: format!("http://{address}"),
        token: sandbox.read(".local/state/sb-cockpit/api-token"),
    };
    assert_eq!(api.get("/sessions")["sessions"], json!([]));
    sandbox.run("serve").fails(1, "cannot listen on");
}
