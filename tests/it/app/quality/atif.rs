//! Importing ATIF trajectories.

use serde_json::{Value, json};

use super::runs::{import, public_runs, step, trajectory};
use crate::support::{Sandbox, shared};

fn calls(sandbox: &Sandbox, session: &str) -> Vec<String> {
    let listed = sandbox.json(&format!("sessions tools {session}"));
    let calls = listed.as_object().unwrap().values().find_map(Value::as_array).unwrap();
    calls
        .iter()
        .map(|call| format!("{} {}", call["name"], call["status"]).replace('"', ""))
        .collect()
}

fn turns(sandbox: &Sandbox, session: &str) -> usize {
    sandbox.json(&format!("traces list --all --session {session}"))["traces"]
        .as_array()
        .unwrap()
        .len()
}

#[test]
fn a_run_gives_its_turns_calls_and_tokens_once() {
    let sandbox = Sandbox::new();
    let mut copied = step("make", Err("no rule"));
    copied["is_copied_context"] = true.into();
    let submit = json!({
        "source": "agent", "message": [{"type": "text", "text": "Done"}],
        "tool_calls": [{"tool_call_id": "z", "function_name": "submit", "arguments": {}}],
        "metrics": {"prompt_tokens": 1000, "cached_tokens": 800, "completion_tokens": 5, "cost_usd": 0.5},
    });
    let again = json!({"source": "user", "message": "And the docs"});
    let run = trajectory(
        "one",
        "bot",
        [copied, step("make", Err("no rule")), step("ls", Ok("a")), again, submit],
    );
    import(&sandbox, [run.clone()]);
    let health = sandbox.json("health one");
    let budget = &health["budget"];
    assert_eq!(
        json!([health["agent"], health["status"], health["risk_flags"]]),
        json!(["bot", "completed", []])
    );
    assert_eq!(
        json!([budget["model_responses"], budget["input_tokens"], budget["cache_read_tokens"]]),
        json!([3, 380, 800])
    );
    assert_eq!(json!([budget["cost_usd"], budget["max_tool_latency_ms"]]), json!([0.52, null]));
    assert_eq!(calls(&sandbox, "one"), ["bash error", "bash ok", "submit requested"]);
    assert_eq!(turns(&sandbox, "one"), 2);

    sandbox.write("copy.json", format!("\u{feff}{run:#}").replace('\n', "\r\n"));
    assert_eq!(sandbox.json("import runs copy.json")["events"], 0);
}

#[test]
fn a_longer_copy_adds_only_its_new_steps() {
    let sandbox = Sandbox::new();
    let steps = [step("ls", Ok("a")), step("pwd", Ok("/")), step("id", Ok("me"))];
    import(&sandbox, [trajectory("grows", "bot", steps[..2].to_vec())]);
    import(&sandbox, [trajectory("grows", "bot", steps)]);
    assert_eq!(sandbox.json("health grows")["budget"]["total_tokens"], 300);
}

#[test]
fn results_find_their_calls_wherever_a_writer_left_them() {
    let sandbox = Sandbox::new();
    let call = |id: &str| json!({"id": id, "name": id, "arguments": "{\"path\": \"a\"}"});
    let steps = [
        json!({"source": "system", "message": "Result of early", "observation": {"content": "no", "result": {"success": false}}}),
        json!({"source": "agent", "tool_calls": [call("early"), call("late")]}),
        json!({"source": "agent", "llm_call_count": 0, "observation": {"results": [{"content": {"rows": 2}}]}}),
        json!({"source": "agent", "tool_calls": [call("keys"), call("enter")], "observation": {"results": [{"content": "$"}]}}),
    ];
    let mut run = trajectory("loose", "bot", steps);
    run["schema_version"] = "1.4".into();
    run["final_metrics"] = json!({"total_prompt_tokens": 70, "total_completion_tokens": 30});
    import(&sandbox, [run]);
    assert_eq!(calls(&sandbox, "loose"), ["early error", "late ok", "keys ok", "enter ok"]);
    let budget = &sandbox.json("health loose")["budget"];
    assert_eq!(
        json!([budget["model_responses"], budget["total_tokens"], budget["cost_usd"]]),
        json!([2, 100, null])
    );
}

#[test]
fn an_embedded_subagent_counts_toward_its_parent() {
    let sandbox = Sandbox::new();
    let mut child = trajectory("parent", "helper", [step("ls", Ok("a"))]);
    child["trajectory_id"] = "child".into();
    let mut parent = trajectory("parent", "bot", [step("delegate", Ok("done"))]);
    parent["subagent_trajectories"] = json!([child]);
    import(&sandbox, [parent]);
    let health = sandbox.json("health parent");
    assert_eq!(
        json!([health["budget"]["total_tokens"], health["subagents"][0]["session_id"]]),
        json!([200, "child"])
    );
}

#[test]
fn a_cut_file_is_named_with_its_line() {
    let sandbox = Sandbox::new();
    sandbox.write("cut.json", "{\n\"schema_version\": \"ATIF-v1.7\",\n\"steps\": [{");
    let run = sandbox.run("import cut.json");
    assert!(run.stderr.contains("cut.json:3"), "{run:?}");
}

#[test]
#[ignore = "needs the public test data"]
fn real_trajectories_import_whole() {
    let sandbox = Sandbox::new();
    assert_eq!(
        sandbox.json(&format!("import {}", shared("data/wild/atif").display()))["problems"],
        json!([])
    );
    for (session, expected) in
        [("tbench", [3, 5, 2]), ("t2-add", [7, 6, 0]), ("NORMALIZED", [10, 7, 0])]
    {
        let budget = &sandbox.json(&format!("health {session}"))["budget"];
        assert_eq!(
            json!([budget["model_responses"], budget["tool_calls"], budget["failed_tool_calls"]]),
            json!(expected)
        );
        assert!(
            calls(&sandbox, session)
                .iter()
                .all(|call| call.ends_with("ok") || call.ends_with("error"))
        );
    }
    assert_eq!(sandbox.json("health NORMALIZED")["budget"]["total_tokens"], 7802 + 1030);
    assert_eq!(sandbox.json("sessions list --all")["sessions"].as_array().unwrap().len(), 3);
}

#[test]
#[ignore = "needs the public test data"]
fn every_labelled_run_has_its_steps_and_calls() {
    let sandbox = public_runs();
    let sessions = sandbox.json("sessions list --all");
    assert_eq!(sessions["sessions"].as_array().unwrap().len(), 937);
    for session in sessions["sessions"].as_array().unwrap() {
        let id = session["session_id"].as_str().unwrap();
        let run: Value = serde_json::from_str(&sandbox.read(&format!("dev/{id}.json"))).unwrap();
        let steps: Vec<_> = run["steps"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|step| step["source"] == "agent")
            .collect();
        let calls: usize =
            steps.iter().filter_map(|step| step["tool_calls"].as_array()).map(Vec::len).sum();
        let budget = &session["budget"];
        assert_eq!(
            json!([budget["model_responses"], budget["tool_calls"]]),
            json!([steps.len(), calls]),
            "{id}"
        );
    }
    assert_eq!(sandbox.json("import dev")["events"], 0);
}
