//! What holds for every agent. One that has hooks and no sample here fails the first test.

use serde_json::{Value, json};

use super::budget;
use super::logs::*;
use crate::support::Sandbox;

/// As the program itself lists them.
pub fn agents() -> Vec<String> {
    let refusal = Sandbox::new().run("hooks status nobody").stderr;
    let listed = refusal.split("sb has hooks for: ").nth(1).unwrap().lines().next().unwrap();
    listed.split(", ").map(str::to_owned).collect()
}

/// Writes three responses of session `s` where the agent would. False for an agent that keeps no log.
fn write_sample(agent: &str, sandbox: &Sandbox) -> bool {
    match agent {
        "cursor" => return false,
        "cline" => drop(sandbox.write(CLINE, cline_document().to_string())),
        "antigravity" => {
            antigravity_database(sandbox, 0, &[(1, 100), (2, 100), (3, 100)]);
            sandbox.write(
                ANTIGRAVITY,
                lines([1, 2, 3].map(|n| antigravity_step(n, n, "PLANNER_RESPONSE", "WORDS"))),
            );
        }
        "goose" => drop(goose_database(sandbox, b"[]")),
        "opencode" | "kilo" => drop(opencode2_database(
            &sandbox.write(&format!(".local/share/{agent}/{agent}.db"), ""),
            "",
        )),
        _ => {
            let (file, header, responses) =
                line_logs().into_iter().find(|log| log.0[1..].starts_with(agent)).expect(agent);
            sandbox.write(file, lines([header].into_iter().chain(responses)));
        }
    }
    true
}

/// The agent's call before it runs `command` in session `s`.
fn before_command(agent: &str, command: &str) -> Value {
    let input = json!({"command": command});
    let like_claudes = |event: &str, tool: &str| json!({"hook_event_name": event, "session_id": "s", "tool_name": tool, "tool_input": input});
    match agent {
        "claude" | "codex" | "copilot" | "kimi" => like_claudes("PreToolUse", "Bash"),
        "qwen" => like_claudes("PreToolUse", "run_shell_command"),
        "gemini" => like_claudes("BeforeTool", "run_shell_command"),
        "grok" => {
            json!({"hookEventName": "pre_tool_use", "sessionId": "s", "toolName": "run_terminal_command", "toolInput": input})
        }
        "antigravity" => {
            json!({"conversationId": "s", "toolCall": {"name": "run_command", "args": {"CommandLine": command}}})
        }
        "cursor" => {
            json!({"hook_event_name": "preToolUse", "conversation_id": "s", "tool_name": "Shell", "tool_input": input})
        }
        "goose" => {
            json!({"event": "PreToolUse", "session_id": "s", "tool_name": "shell", "tool_input": input})
        }
        "pi" => {
            json!({"hook_event_name": "tool_call", "session_id": "s", "event": {"toolName": "bash", "input": input}})
        }
        "cline" => json!({"hookName": "tool_call", "sessionContext": {"rootSessionId": "s"},
            "tool_call": {"name": "run_commands", "input": {"commands": ["ls", command]}}}),
        "opencode" | "kilo" => json!({"hook_event_name": "tool.execute.before",
            "input": {"sessionID": "s", "tool": "bash"}, "output": {"args": input}}),
        _ => panic!("{agent} has no sample call"),
    }
}

#[test]
fn its_log_is_found_with_no_set_up_and_counts_once_from_anywhere() {
    assert!(agents().len() >= 12);
    for agent in agents() {
        let sandbox = Sandbox::new();
        if write_sample(&agent, &sandbox) {
            assert_eq!(budget(&sandbox, "s", ["output_tokens"]), [300], "{agent}");
            let other = Sandbox::new();
            other.copy(&sandbox.home, "copy");
            other.ok("import copy");
            sandbox.ok(&format!("import {}", other.path("copy").display()));
            for store in [&sandbox, &other] {
                assert_eq!(
                    (budget(store, "s", ["output_tokens"]), &store.json("health s")["agent"]),
                    ([300], &json!(agent))
                );
            }
        }
    }
}

#[test]
fn its_first_call_makes_its_session_and_one_rule_refuses_its_shell() {
    for agent in agents() {
        let sandbox = Sandbox::new();
        sandbox.ok("policy set --default --deny 'Bash(git push*)'");
        let reply = |command| {
            sandbox
                .feed(&format!("hook {agent}"), before_command(&agent, command).to_string())
                .ok()
                .stdout
        };
        assert_eq!(reply("git status"), "", "{agent}");
        let health = sandbox.json("health s");
        assert_eq!((&health["agent"], &health["control"]), (&json!(agent), &json!("gated")));
        let refusal = reply("cd shop && git push");
        assert!(
            ["\"deny\"", "\"block\"", "\"cancel\":true"].iter().any(|word| refusal.contains(word)),
            "{agent}: {refusal}"
        );
    }
}

#[test]
fn its_hooks_install_once_and_leave_no_file_behind() {
    for agent in agents() {
        let sandbox = Sandbox::new();
        let installed = sandbox.json(&format!("hooks install {agent} --yes"));
        assert_eq!(
            installed["problems"].as_array().unwrap().len(),
            usize::from(agent == "codex"),
            "{installed}"
        );
        assert_eq!(sandbox.json(&format!("hooks status {agent}"))["installed"], true, "{agent}");
        assert_eq!(
            sandbox.json(&format!("hooks install {agent} --yes"))["changed"],
            false,
            "{agent}"
        );
        sandbox.ok(&format!("hooks uninstall {agent} --yes"));
        let files = walkdir::WalkDir::new(&sandbox.home)
            .into_iter()
            .flatten()
            .filter(|it| it.file_type().is_file());
        let left: Vec<_> =
            files.filter(|file| !file.path().starts_with(sandbox.state_dir())).collect();
        assert!(left.is_empty(), "{left:?}");
    }
}

/// The manual's table of guarantees has a row for each, which names the file that holds its hooks and the longest that it waits.
#[test]
fn the_manual_tells_its_file_and_its_longest_hold() {
    let manual = include_str!("../../../docs/agents.md")
        .split("\n## ")
        .find(|it| it.starts_with("What is guaranteed"))
        .unwrap();
    for agent in agents() {
        let row =
            manual.lines().find(|row| row.starts_with(&format!("| `{agent}` "))).expect(&agent);
        let sandbox = Sandbox::new();
        sandbox.ok(&format!("hooks install {agent} --yes"));
        let status = sandbox.json(&format!("hooks status {agent}"));
        let file =
            status["settings_file"].as_str().unwrap().replace(sandbox.home.to_str().unwrap(), "~");
        let longest = status["longest_hold_seconds"]
            .as_u64()
            .map(|seconds| humantime::format_duration(std::time::Duration::from_secs(seconds)));
        let longest = longest.map_or("no limit".into(), |it| it.to_string().replace("1day", "24h"));
        assert!(row.contains(&format!("| `{file}` | {longest} |")), "{row} {file} {longest}");
    }
}
