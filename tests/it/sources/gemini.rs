//! Gemini CLI's two layouts and its messages that are written again.

use serde_json::json;

use super::budget;
use super::logs::*;
use crate::support::Sandbox;

#[test]
fn documents_lines_and_subagents_are_read_side_by_side() {
    let sandbox = Sandbox::new();
    let mut old = gemini_header("old");
    old["messages"] = json!([gemini_reply(1, "m", 7)]);
    sandbox.write(".gemini/tmp/work/chats/session-old.json", old.to_string());
    sandbox.write(".gemini/tmp/work/logs.json", "[]");
    sandbox.write(
        GEMINI,
        lines([
            gemini_header("s"),
            gemini_reply(1, "m", 2),
            gemini_reply(1, "m", 100),
            json!({"$rewindTo": "m"}),
        ]),
    );
    sandbox.write(
        ".gemini/tmp/work/chats/s/y.jsonl",
        lines([gemini_header("y"), gemini_reply(2, "n", 50)]),
    );
    assert_eq!(
        budget(&sandbox, "old", ["output_tokens", "input_tokens", "cache_read_tokens"]),
        [7, 30, 20]
    );
    assert_eq!(budget(&sandbox, "s", ["output_tokens", "model_responses"]), [150, 2]);
    assert_eq!(sandbox.json("health s")["status"], "idle");
}

#[test]
fn a_failed_command_fails_although_its_status_is_success() {
    let sandbox = Sandbox::new();
    let mut reply = gemini_reply(1, "m", 9);
    let prompt = json!({"id": "u", "type": "user", "timestamp": at(0), "content": "Go"});
    sandbox.write(GEMINI, lines([gemini_header("s"), prompt, reply.clone()]));
    sandbox.ok("import");
    reply["toolCalls"] = json!([{"id": "c", "name": "run_shell_command", "args": {"command": "make"}, "status": "scheduled"}]);
    sandbox.append(GEMINI, lines([reply.clone()]));
    assert_eq!(sandbox.json(&format!("--now {} health s", at(5)))["status"], "running");
    reply["toolCalls"][0]["status"] = json!("success");
    reply["toolCalls"][0]["result"] =
        json!([{"functionResponse": {"response": {"output": "Output: no\nExit Code: 2"}}}]);
    sandbox.append(GEMINI, lines([reply]));
    assert_eq!(
        budget(&sandbox, "s", ["tool_calls", "failed_tool_calls", "output_tokens"]),
        [1, 1, 9]
    );
}
