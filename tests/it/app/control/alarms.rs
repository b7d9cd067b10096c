//! Runaways that must be noticed, and ordinary work that must not be.

use serde_json::{Value, json};

use crate::support::{Claude, Sandbox, codes};

/// Every flag that the session has raised, cleared ones too.
fn flags(sandbox: &Sandbox, session: &str) -> Vec<String> {
    let health = sandbox.json(&format!("health {session}"));
    let cleared =
        health["audit_trail"].as_array().unwrap().iter().filter(|row| row["kind"] == "risk_flag");
    let cleared = cleared.map(|row| row["label"].as_str().unwrap());
    codes(&health["risk_flags"]).into_iter().chain(cleared).map(str::to_owned).collect()
}

fn flags_of(events: impl IntoIterator<Item = (&'static str, Value)>) -> Vec<String> {
    let sandbox = Sandbox::new();
    sandbox.emit("s", events);
    flags(&sandbox, "s")
}

fn call(name: &str, arguments: Value, answer: Value) -> [(&'static str, Value); 2] {
    [("tool_call", json!({"name": name, "arguments": arguments})), ("tool_result", answer)]
}

fn turns(
    start: &Value,
    work: impl Fn(u32) -> Vec<(&'static str, Value)>,
) -> Vec<(&'static str, Value)> {
    let end = ("turn_end", json!({"text": "Still blocked."}));
    (0..6)
        .flat_map(|at| [vec![("turn_start", start.clone())], work(at), vec![end.clone()]].concat())
        .collect()
}

#[test]
fn the_same_call_or_answer_in_turns_that_no_person_started_is_a_loop() {
    let blocked = json!({"status": "denied", "denied_by": "hook", "result": "script not found"});
    let same_call = |_| call("update_goal", json!({}), blocked.clone()).to_vec();
    let new_work = |at| {
        call(
            "bash",
            json!({"command": format!("step {at}")}),
            json!({"status": "ok", "result": "done"}),
        )
        .to_vec()
    };
    let automatic = json!({"automatic": true});
    let typed = json!({"text": "Again"});
    assert_eq!(flags_of(turns(&automatic, same_call)), ["loop_warning"]);
    assert_eq!(flags_of(turns(&automatic, |_| Vec::new())), ["loop_warning"]);
    for quiet in
        [turns(&automatic, new_work), turns(&typed, same_call), turns(&typed, |_| Vec::new())]
    {
        assert_eq!(flags_of(quiet), [""; 0]);
    }
}

#[test]
fn compactions_are_a_loop_only_with_nothing_new_between() {
    let read = |file: u32| {
        call(
            "Read",
            json!({"file_path": format!("f{file}.rs")}),
            json!({"status": "ok", "result": file}),
        )
    };
    let compaction = || [("context_compacted", json!({}))];
    assert_eq!(flags_of((0..15).flat_map(|_| compaction())), ["loop_warning"]);
    assert_eq!(flags_of((0..4).flat_map(|_| compaction())), [""; 0]);
    let silent =
        |at: u32| call("bash", json!({"command": format!("touch {at}")}), json!({"status": "ok"}));
    assert_eq!(
        flags_of((0..15).flat_map(|at| silent(at).into_iter().chain(compaction()))),
        [""; 0]
    );
    assert_eq!(flags_of((0..15).flat_map(|at| read(at).into_iter().chain(compaction()))), [""; 0]);
}

#[test]
fn waiting_on_a_live_process_or_subagent_is_no_loop_and_on_nothing_it_is() {
    for tool in ["write_stdin", "wait_agent"] {
        let waits = |millis: u32| {
            (0..40).flat_map(move |_| {
                call(
                    tool,
                    json!({"id": 7}),
                    json!({"status": "ok", "result": "running", "elapsed_ms": millis}),
                )
            })
        };
        assert_eq!(flags_of(waits(5000)), [""; 0]);
        assert_eq!(flags_of(waits(3)), ["loop_warning"]);
    }
}

#[test]
fn failures_in_one_reply_are_one_attempt_and_cancelled_siblings_are_none() {
    let sandbox = Sandbox::new();
    let mut claude = Claude::new(&sandbox, "s1");
    claude.prompt("Go");
    for at in 0..12 {
        claude.calls(&format!("c{at}"), &format!("cat f{at}"), 5);
    }
    for at in 0..12 {
        let cancelled = "<tool_use_error>Sibling tool call errored</tool_use_error>";
        claude.gets(&format!("c{at}"), Err(if at < 8 { "No such file" } else { cancelled }));
    }
    assert_eq!(flags(&sandbox, "s1"), [""; 0]);
    assert_eq!(sandbox.json("health s1")["budget"]["failed_tool_calls"], 8);
}

#[test]
fn time_that_may_have_been_a_persons_is_no_latency() {
    for (entry_point, mode, is_slow) in [
        ("cli", "default", false),
        ("cli", "bypassPermissions", true),
        ("sdk-cli", "default", true),
    ] {
        let sandbox = Sandbox::new();
        let mut claude = Claude::new(&sandbox, "s1");
        let file =
            claude.prompt("Go").calls("c1", "make", 5).gets("c1", Ok("")).answers("Done", 5).file();
        let mut log = String::new();
        for (line, minute) in sandbox.read(&file).lines().zip([0, 0, 9, 9]) {
            let mut line: Value = serde_json::from_str(line).unwrap();
            line["timestamp"] = format!("2020-01-01T00:0{minute}:00Z").into();
            (line["entrypoint"], line["permissionMode"]) = (entry_point.into(), mode.into());
            log += &format!("{line}\n");
        }
        sandbox.write(&file, log);
        assert_eq!(flags(&sandbox, "s1") == ["slow_tool_latency"], is_slow, "{entry_point} {mode}");
    }
}

#[test]
fn a_build_as_slow_as_it_always_is_in_its_project_is_no_news() {
    let sandbox = Sandbox::new();
    for (session, folder, seconds, is_news) in [
        ("first", "/a", 300, true),
        ("usual", "/a", 330, false),
        ("elsewhere", "/b", 300, true),
        ("worse", "/a", 900, true),
    ] {
        let build = call(
            "bash",
            json!({"command": "make"}),
            json!({"status": "ok", "elapsed_ms": seconds * 1000}),
        );
        sandbox.emit(session, [("session", json!({"cwd": folder}))].into_iter().chain(build));
        assert_eq!(flags(&sandbox, session) == ["slow_tool_latency"], is_news, "{session}");
    }
}

#[test]
fn one_subagent_too_many_is_held() {
    let sandbox = Sandbox::new();
    sandbox.ok("policy set --default --max-subagents 2");
    sandbox.emit("job", [("turn_start", json!({}))]);
    for (child, parent, code) in [("a", "job", 0), ("b", "a", 0), ("c", "b", 3)] {
        sandbox.emit(child, [("session", json!({"parent_session_id": parent}))]);
        assert_eq!(sandbox.run("gate job --timeout 0").code, code);
    }
    assert_eq!(codes(&sandbox.request()["breaches"]), ["subagent_budget"]);
    sandbox.ok("approvals approve job");
    sandbox.ok("gate job --timeout 0");
}

#[test]
fn a_hold_for_the_plans_allowance_ends_at_its_reset() {
    let sandbox = Sandbox::new();
    sandbox.ok("policy set --default --max-quota-pct 80");
    let store = rusqlite::Connection::open(sandbox.state_dir().join("sessions.db")).unwrap();
    store
        .execute("INSERT INTO quotas VALUES ('claude', 'five_hour', 300, 85, (unixepoch() + 3600) * 1000000, 0, '')", [])
        .unwrap();
    let hook =
        Claude::new(&sandbox, "s1").prompt("Go").calls("c1", "ls", 5).before_tool("c1", "ls");
    assert_eq!(codes(&sandbox.request()["breaches"]), ["quota_budget"]);
    store.execute("UPDATE quotas SET resets_at = 1", []).unwrap();
    assert_eq!(hook.finish().ok().stdout, "");
}
