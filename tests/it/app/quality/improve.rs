//! `sb improve`.

use serde_json::{Value, json};

use crate::support::Sandbox;

fn call(sandbox: &Sandbox, session: &str, command: &str, answer: Value, usd: f64) {
    let call = json!({"name": "bash", "arguments": {"command": command}});
    sandbox.emit(
        session,
        [("usage", json!({"cost_usd": usd})), ("tool_call", call), ("tool_result", answer)],
    );
}

fn fail(sandbox: &Sandbox, session: &str, command: &str, usd: f64) {
    call(sandbox, session, command, json!({"status": "error", "result": "no"}), usd);
}

fn listed(sandbox: &Sandbox, keys: &[&str]) -> Value {
    let faults = sandbox.json("improve");
    faults["faults"]
        .as_array()
        .unwrap()
        .iter()
        .map(|fault| keys.iter().map(|key| fault[key].clone()).collect::<Value>())
        .collect()
}

#[test]
fn what_recurs_is_grouped_and_ranked_by_cost() {
    let sandbox = Sandbox::new();
    for (at, session) in ["a", "b"].into_iter().enumerate() {
        sandbox.emit(
            session,
            [(
                "transport_diagnostic",
                json!({"status": "degraded", "reason": format!("529 overloaded req_{at}00")}),
            )],
        );
        sandbox.ok(&format!("gate {session}"));
        fail(&sandbox, session, "make", 1.0);
        fail(&sandbox, session, &format!("only-{session}"), 9.0);
        call(&sandbox, session, "rm -r build", json!({"denied_by": "user"}), 0.5);
        (0..3).for_each(|_| {
            call(&sandbox, session, "ls", json!({"status": "ok", "result": "same"}), 2.0)
        });
        sandbox.ok(&format!("approvals approve {}", sandbox.request()["request_id"]));
    }
    let expected = json!([
        ["loop", "bash ls", 4.0, 2],
        ["failing_call", "bash make", 2.0, 2],
        ["denied_call", "bash rm -r build", 1.0, 2],
        ["overruled_alarm", "max_loop_warnings", null, 2],
        ["provider_error", "529 overloaded req_100", null, 2],
    ]);
    assert_eq!(listed(&sandbox, &["kind", "subject", "cost_usd", "sessions"]), expected);
    let total = &sandbox.json("quality summary")["total"];
    assert!(total["approvals"] == 2 && total["approval_wait_ms"].as_u64().unwrap() > 0);
}

#[test]
fn an_accepted_fault_is_an_eval_case_that_fails_when_it_comes_back() {
    let sandbox = Sandbox::new();
    let fail_everywhere = |session| {
        [("make", 3.0), ("lint", 2.0), ("grep x", 1.0)]
            .map(|(it, usd)| fail(&sandbox, session, it, usd))
    };
    fail_everywhere("a");
    fail_everywhere("b");
    let ids = listed(&sandbox, &["fault_id"]);
    for (at, decision) in
        ["accept --suite s.toml", "defer", "reject --reason harmless"].iter().enumerate()
    {
        sandbox.ok(&format!("improve {decision} {}", ids[at][0]));
    }
    assert_eq!(listed(&sandbox, &["status", "came_back"]), json!([["accepted", 0]]));
    sandbox.ok("eval run");
    sandbox.ok("eval run s.toml");

    fail_everywhere("c");
    assert_eq!(
        listed(&sandbox, &["status", "came_back"]),
        json!([["accepted", 1], ["deferred", 1]])
    );
    assert_eq!(
        sandbox.json(&format!("improve show {}", ids[0][0]))["evidence"][0]["session_id"],
        "c"
    );
    for line in ["eval run", "eval run s.toml"] {
        let run = sandbox.run(line);
        assert!(run.code == 3 && run.stdout.contains("It came back 1 time, last in c"), "{run:?}");
    }
}

#[test]
fn a_check_that_was_then_mended_is_no_fault_and_spellings_of_one_command_are_one() {
    let sandbox = Sandbox::new();
    for (session, deploy) in [("a", "./deploy 2>&1 | tail -3"), ("b", "cd /srv && ./deploy")] {
        fail(&sandbox, session, "npm test", 1.0);
        call(&sandbox, session, "npm test", json!({"status": "ok", "result": "passed"}), 1.0);
        fail(&sandbox, session, deploy, 1.0);
    }
    assert_eq!(listed(&sandbox, &["subject", "sessions"]), json!([["bash ./deploy", 2]]));
}
