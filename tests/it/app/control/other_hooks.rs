//! Each agent gets the reply that stops it, and its settings back as they were.

use serde_json::{Value, json};

use crate::support::Sandbox;

fn reply_when_paused(agent: &str, input: &Value) -> Value {
    let sandbox = Sandbox::new();
    let call = || sandbox.feed(&format!("hook {agent}"), input.to_string()).ok();
    assert_eq!(call().stdout, "");
    assert_eq!(
        [&sandbox.json("health s1")["control"], &sandbox.json("health s1")["agent"]],
        ["gated", agent]
    );
    sandbox.ok("sessions pause s1");
    call().json()
}

#[test]
fn codex_is_never_told_not_to_continue_which_would_run_the_tool() {
    let reply = reply_when_paused(
        "codex",
        &json!({"session_id": "s1", "hook_event_name": "PreToolUse", "tool_name": "Bash"}),
    );
    assert_eq!(
        (&reply["hookSpecificOutput"]["permissionDecision"], reply.get("continue")),
        (&json!("deny"), None)
    );
}

#[test]
fn gemini_and_opencode_are_told_not_to_continue() {
    let gemini = json!({"session_id": "s1", "hook_event_name": "BeforeModel"});
    let opencode = json!({"hook_event_name": "tool.execute.before", "input": {"sessionID": "s1", "tool": "bash"}});
    for (agent, input) in [("gemini", gemini), ("opencode", opencode)] {
        assert_eq!(reply_when_paused(agent, &input)["continue"], false);
    }
}

#[test]
fn every_install_is_safe_to_repeat_and_is_undone_whole() {
    let own = [
        (
            ".codex/config.toml",
            "# Mine.\r\nmodel = 'x'\r\n\r\n[features]\r\ncode_mode = true # keep\r\n",
        ),
        (".gemini/settings.json", "{ /* mine */ \"theme\": \"dark\" }"),
    ];
    let sandbox = Sandbox::new();
    own.iter().for_each(|(file, text)| drop(sandbox.write(file, text)));
    for agent in ["codex", "gemini", "opencode"] {
        assert_eq!(sandbox.json(&format!("hooks install {agent} --yes"))["changed"], true);
        assert_eq!(sandbox.json(&format!("hooks install {agent} --yes"))["changed"], false);
        assert_eq!(sandbox.json(&format!("hooks status {agent}"))["installed"], true);
    }
    assert!(
        sandbox.read(".gemini/settings.json").contains("86400000"),
        "its time-outs are in milliseconds"
    );
    let config: toml::Value = toml::from_str(&sandbox.read(".codex/config.toml")).unwrap();
    assert_eq!(config["features"]["code_mode"]["enabled"].as_bool(), Some(true));
    for agent in ["codex", "gemini", "opencode"] {
        sandbox.ok(&format!("hooks uninstall {agent} --yes"));
    }
    own.iter().for_each(|(file, text)| assert_eq!(sandbox.read(file), *text));
    assert!(
        !sandbox.path(".codex/hooks.json").exists()
            && !sandbox.path(".config/opencode/plugins/sb.ts").exists()
    );
}

#[test]
fn codex_users_are_told_until_they_have_reviewed_the_hooks() {
    let sandbox = Sandbox::new();
    assert!(sandbox.ok("hooks install codex --yes").contains("reviewed"));
    for event in ["user_prompt_submit", "pre_tool_use", "post_tool_use"] {
        let key = format!("{}:{event}:0:0", sandbox.path(".codex/hooks.json").display());
        sandbox.append(
            ".codex/config.toml",
            format!("[hooks.state.'{key}']\ntrusted_hash = 'sha256:0'\n"),
        );
    }
    assert_eq!(sandbox.json("hooks status codex")["problems"], json!([]));
    sandbox.ok("hooks uninstall codex --yes");
    assert!(!sandbox.read(".codex/config.toml").contains("code_mode"));
}
