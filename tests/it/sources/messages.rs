//! The operator's messages, on their way to an agent.

use serde_json::json;

use super::payloads;
use crate::support::Claude;
use crate::support::Sandbox;

#[test]
fn messages_reach_the_next_step_once_and_in_order_unless_taken_back() {
    let sandbox = Sandbox::new();
    let mut claude = Claude::new(&sandbox, "s");
    claude.prompt("Build it").calls("t1", "make", 10);
    claude.before_tool("t1", "make").finish().ok();
    for text in ["one-message", "two-message", "three-message"] {
        sandbox.ok(&format!("sessions send s {text}"));
    }
    assert!(sandbox.ok("sessions unsend s").contains("three-message"));
    let reply = claude.hook("PostToolBatch", json!({})).finish().ok().stdout;
    assert!(
        reply.find("one-message").unwrap() < reply.find("two-message").unwrap()
            && !reply.contains("three")
    );
    assert_eq!(claude.hook("PostToolBatch", json!({})).finish().ok().stdout, "");
    let states = payloads(&sandbox, "s", "operator_message", "state");
    assert_eq!(states, ["queued", "queued", "queued", "withdrawn", "delivered", "delivered"]);
}

#[test]
fn a_subagent_leaves_a_message_to_its_parent() {
    for (agent, event) in
        [("claude", "PostToolBatch"), ("copilot", "PostToolUse"), ("qwen", "UserPromptSubmit")]
    {
        let sandbox = Sandbox::new();
        let reply = |event: &str, subagent: Option<&str>, prompt: &str| {
            let input = json!({"hook_event_name": event, "session_id": "s", "agent_id": subagent, "prompt": prompt});
            sandbox.feed(&format!("hook {agent}"), input.to_string()).ok().stdout
        };
        reply("UserPromptSubmit", None, "Build it");
        sandbox.ok("sessions send s use-ninja");
        assert_eq!(reply(event, Some("a1"), ""), "", "{agent}");
        assert!(reply(event, None, "").contains("use-ninja"), "{agent}");
    }
}

#[test]
fn a_held_agent_goes_on_without_its_call() {
    let sandbox = Sandbox::new();
    sandbox.ok("policy set --default --ask 'Bash(make*)'");
    let mut claude = Claude::new(&sandbox, "s");
    claude.prompt("Build it");
    for (call, decision) in [
        ("t1", "sessions send s use-ninja"),
        ("t2", "approvals deny ID --continue --reason use-ninja"),
    ] {
        let hook = claude.calls(call, "make", 10).before_tool(call, "make");
        sandbox.ok(&decision.replace("ID", sandbox.request()["request_id"].as_str().unwrap()));
        let reply = hook.finish().ok();
        assert_eq!(reply.json()["hookSpecificOutput"]["permissionDecision"], "deny");
        assert!(
            reply.json()["continue"] != false && reply.stdout.contains("use-ninja"),
            "{}",
            reply.stdout
        );
        claude.gets(call, Err("refused"));
    }
    assert_eq!(claude.before_tool("t3", "ninja").finish().ok().stdout, "");
}

#[test]
fn the_gate_hands_a_message_over_once() {
    let sandbox = Sandbox::new();
    sandbox.emit("s", [("turn_start", json!({"text": "Build it"}))]);
    sandbox.ok("sessions send s use-ninja");
    assert_eq!([sandbox.ok("gate s"), sandbox.ok("gate s")], ["use-ninja\n", ""]);
}

#[test]
fn a_question_is_answered_once_with_labels_or_free_text() {
    let sandbox = Sandbox::new();
    let mut claude = Claude::new(&sandbox, "s");
    claude.prompt("Paint it");
    let options = json!([{"label": "Red"}, {"label": "Blue"}]);
    let questions = json!([{"question": "Some?", "options": options, "multiSelect": true}, {"question": "Why?", "options": options}]);
    let hook = claude.hook(
        "PermissionRequest",
        json!({"tool_name": "AskUserQuestion", "tool_input": {"questions": questions}}),
    );
    let id = sandbox.request()["request_id"].as_str().unwrap().to_owned();
    assert!(sandbox.ok("approvals show s").contains("Some? (one or more)\n    - Red"));
    sandbox.run("approvals approve s").fails(1, "is a question");
    sandbox.run("approvals answer s red").fails(1, "has 2 questions");
    sandbox.ok("approvals answer s 'red, blue' 'It is spring'");
    let input = hook.finish().ok().json()["hookSpecificOutput"]["decision"]["updatedInput"].take();
    assert_eq!(
        input,
        json!({"questions": questions, "answers": {"Some?": "Red, Blue", "Why?": "It is spring"}})
    );
    sandbox.run(&format!("approvals answer {id} red no")).fails(1, "already");
}

#[test]
fn an_agent_that_sends_a_message_or_an_answer_through_sb_is_held() {
    for line in [
        "sb sessions send other 'go on'",
        "sb approvals answer req_1 yes",
        "sb --host lab approvals approve last",
        "sb remote serve < calls",
    ] {
        let sandbox = Sandbox::new();
        let _hook = Claude::new(&sandbox, "s").prompt("Go").before_tool("t1", line);
        assert_eq!(sandbox.request()["kind"], "self_service", "{line}");
    }
}

#[test]
fn the_api_and_the_library_hand_a_message_over_once() {
    let sandbox = Sandbox::new();
    sandbox.emit("s", [("turn_start", json!({"text": "Build it"}))]);
    let served = crate::support::Served::start(&sandbox);
    assert_eq!(served.post("/sessions/s/send", json!({"text": "by-api"}))["state"], "queued");
    assert_eq!(
        [(); 2].map(|()| served.post("/sessions/s/gate", json!({}))["messages"].take()),
        [json!(["by-api"]), json!([])]
    );
    sandbox.ok("sessions send s use-ninja");
    let cockpit = sb_cockpit::Cockpit::open(sandbox.state_dir()).unwrap();
    assert_eq!(
        [cockpit.messages("s").unwrap(), cockpit.messages("s").unwrap()],
        [vec!["use-ninja"], vec![]]
    );
}

#[test]
fn long_messages_are_never_joined_past_what_an_agent_takes() {
    let sandbox = Sandbox::new();
    let mut claude = Claude::new(&sandbox, "s");
    claude.prompt("Build it").before_tool("t1", "make").finish().ok();
    let texts = ["one ".repeat(1500) + "end", "two ".repeat(1500) + "end", "do not push".into()];
    for text in &texts {
        sandbox.ok(&format!("sessions send s '{text}'"));
    }
    let next = || {
        let reply = claude.hook("PostToolBatch", json!({})).finish().ok().json();
        let words = reply["hookSpecificOutput"]["additionalContext"].as_str().unwrap().to_owned();
        assert!(words.len() < 10_000);
        texts.each_ref().map(|text| words.contains(text))
    };
    assert_eq!(next(), [true, false, false]);
    assert_eq!(payloads(&sandbox, "s", "operator_message", "state")[3..], ["delivered"]);
    assert_eq!(next(), [false, true, true]);
}

#[test]
fn send_says_so_when_it_redacts() {
    let sandbox = Sandbox::new();
    sandbox.emit("s", [("turn_start", json!({}))]);
    let secret = format!("ghp_{}", "a1B2".repeat(9));
    for text in ["use ninja", "api_key = settings_api_key_2", &secret] {
        let sent = sandbox.json(&format!("sessions send s '{text}'"));
        let is_changed = sandbox.ok("gate s").trim() != text;
        assert_eq!(sent["is_redacted"], is_changed, "{text}");
        assert_eq!(sent["detail"].as_str().unwrap().contains("redacted"), is_changed, "{text}");
        assert!(is_changed || text != secret);
    }
}

#[test]
fn a_turn_that_a_message_wakes_has_the_message_as_its_prompt() {
    let sandbox = Sandbox::new();
    let mut claude = Claude::new(&sandbox, "s");
    claude.prompt("Build it").answers("Built.", 10);
    sandbox.ok("sessions send s use-ninja");
    let notice = "<task-notification>\n<summary>Stop hook feedback</summary>\n</task-notification>\n\
                  The operator has sent you a message through sb.";
    let reply = claude.hook("UserPromptSubmit", json!({"prompt": notice})).finish().ok();
    assert!(reply.stdout.contains("use-ninja"));
    claude.prompt(notice).answers("I will.", 10);
    assert_eq!(payloads(&sandbox, "s", "turn_start", "text"), ["Build it", "use-ninja"]);
}
