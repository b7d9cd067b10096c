//! Who started a turn, with scripts in place of the agents.

use serde_json::{Value, json};

use crate::support::{Claude, Sandbox, Terminal, codes};

fn status(sandbox: &Sandbox) -> Value {
    sandbox.json("health s1")["status"].take()
}

#[test]
fn with_no_evidence_of_a_person_no_agents_prompt_lifts_a_pause() {
    let common = |event| json!({"hook_event_name": event, "session_id": "s1", "prompt": "Go on"});
    let plugin =
        json!({"hook_event_name": "chat.message", "input": {"sessionID": "s1", "text": "Go on"}});
    let typed = json!({"source": "interactive", "text": "Go on"});
    for (agent, input) in [
        ("claude", common("UserPromptSubmit")),
        ("codex", common("UserPromptSubmit")),
        ("gemini", common("BeforeAgent")),
        ("copilot", common("UserPromptSubmit")),
        ("qwen", common("UserPromptSubmit")),
        ("kimi", common("UserPromptSubmit")),
        ("cursor", common("beforeSubmitPrompt")),
        ("opencode", plugin.clone()),
        ("kilo", plugin),
        (
            "pi",
            json!({"hook_event_name": "input", "session_id": "s1", "event": typed, "arguments": ["pi"]}),
        ),
    ] {
        let sandbox = Sandbox::new();
        let prompt = || sandbox.feed(&format!("hook {agent}"), input.to_string()).ok().stdout;
        assert_eq!(prompt(), "", "{agent}");
        sandbox.ok("sessions pause s1");
        assert!(prompt().contains("sb sessions resume s1"), "{agent}");
        assert_eq!(status(&sandbox), "paused", "{agent}");
    }
}

/// A Claude Code that sends each line typed into it, and then sends itself one more prompt.
const TERMINAL_AGENT: &str = r#"send() {
    printf '{"hook_event_name": "UserPromptSubmit", "session_id": "s1", "prompt": "%s", "transcript_path": "%s"}' "$1" "$HOME/log" |
        CLAUDE_PID=$$ sb hook claude >reply
    if [ -s reply ]; then echo "refused $1"; else echo "took $1"; fi
}
echo ready
while read -r line; do
    send "$line"
    sb sessions pause s1 >/dev/null
    send "what follows $line"
done"#;

#[test]
fn a_key_vouches_for_one_prompt_and_not_for_a_flags_or_a_schedules() {
    let sandbox = Sandbox::new();
    Claude::new(&sandbox, "s1").prompt("Go").before_tool("t1", "ls").finish().ok();
    sandbox.ok("sessions pause s1");
    sandbox.write("agent.sh", TERMINAL_AGENT);
    let schedule =
        json!({"type": "tool_use", "name": "CronCreate", "input": {"prompt": "scheduled"}});
    sandbox.write(
        "log",
        format!("{}\n", json!({"type": "progress", "message": {"content": [schedule]}})),
    );
    let mut terminal = Terminal::of_program("sh".as_ref(), &sandbox, "agent.sh given", 90, 30);
    terminal
        .expect("ready")
        .press("typed\r")
        .expect("took typed")
        .expect("refused what follows typed");
    terminal.press("given\r").expect("refused given").expect("refused what follows given");
    terminal
        .press("scheduled\r")
        .expect("refused scheduled")
        .expect("refused what follows scheduled");
    terminal.press("again\r").expect("took again");
}

#[test]
fn turns_that_another_hook_or_a_schedule_forces_are_a_loop_and_typed_ones_are_not() {
    for (marks, words, is_loop) in [
        (json!({"isMeta": true}), "Stop hook feedback:\nNot yet.", true),
        (json!({"isMeta": true, "turnOrigin": "scheduled"}), "Check the device", true),
        (json!({"turnOrigin": "a kind that is new"}), "Check the device", true),
        (json!({"turnOrigin": "human"}), "Check the device", false),
    ] {
        let sandbox = Sandbox::new();
        let mut claude = Claude::new(&sandbox, "s1");
        claude.prompt("Get it to pass").answers("It is offline.", 10);
        for _ in 0..8 {
            let record = claude.record("user", json!({"role": "user", "content": words}));
            let mut record: serde_json::Map<_, _> = serde_json::from_str(&record).unwrap();
            record.extend(marks.as_object().unwrap().clone());
            claude.write(format!("{}\n", Value::from(record))).answers("It is offline.", 10);
        }
        let health = sandbox.json("health s1");
        assert_eq!(codes(&health["risk_flags"]).contains(&"loop_warning"), is_loop, "{marks}");
    }
}

#[test]
fn copilots_forced_turns_are_a_loop_too() {
    for (decision, is_loop) in [("block", true), ("allow", false)] {
        let sandbox = Sandbox::new();
        let output = json!({"decision": decision, "reason": "Keep going"});
        let turn = [
            ("user.message", json!({"content": "Keep going"})),
            ("assistant.message", json!({"content": "It is offline."})),
            ("hook.end", json!({"hookType": "agentStop", "output": output})),
        ];
        let now = sb_cockpit::Timestamp::from(std::time::SystemTime::now());
        for (at, (kind, data)) in turn.iter().cycle().take(24).enumerate() {
            let line = json!({"type": kind, "data": data, "id": at.to_string(), "timestamp": now});
            sandbox.append(".copilot/session-state/s1/events.jsonl", format!("{line}\n"));
        }
        let health = sandbox.json("health s1");
        assert_eq!(codes(&health["risk_flags"]).contains(&"loop_warning"), is_loop, "{decision}");
    }
}
