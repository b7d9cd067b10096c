//! Cursor's hook calls and the replies that its documents give.

use std::path::PathBuf;
use std::time::Duration;

use serde_json::{Value, json};

use super::Cursor;
use crate::model::event::payload::SessionInfo;
use crate::os::system::Environment;
use crate::sources::agents::claude::Claude;
use crate::sources::hooks::{
    self, Capabilities, Edit, HookCall, HookTable, Hooks, Installed, Point, Reply, SettingsFault,
    Shape, Syntax,
};
use crate::sources::kit::json::Loose;

const TABLE: HookTable = HookTable {
    agent: super::NAME,
    holding: &["beforeSubmitPrompt", "preToolUse"],
    waiting: &["postToolUse", "postToolUseFailure", "stop"],
    passing: &["sessionStart", "sessionEnd"],
    shape: Shape::Flat,
    ..HookTable::USUAL
};

fn settings_file(environment: &Environment) -> Option<PathBuf> {
    environment.home.as_ref().map(|home| home.join(".cursor/hooks.json"))
}

impl Hooks for Cursor {
    fn capabilities(&self) -> Capabilities {
        Capabilities {
            has_short_timeout: true,
            caveats: &[
                "Cursor reports no usage, so cost and token limits do not apply to it; rules, loops and pauses do",
                "support for Cursor follows its documents, and is untested",
            ],
            ..Capabilities::PLAIN
        }
    }

    fn read_call(&self, input: Value, _: &Environment) -> Result<HookCall, String> {
        let session_id = input["conversation_id"]
            .text()
            .or(input["session_id"].text())
            .ok_or("`conversation_id` is missing")?;
        let event = input["hook_event_name"].text().ok_or("`hook_event_name` is missing")?;
        // A call through Claude Code's settings may have that agent's name for the event.
        let point = match event.to_lowercase().as_str() {
            "pretooluse" => Point::Tool(hooks::tool_input(&input)),
            "beforeshellexecution" => Point::Tool(hooks::tool_input(
                &json!({"tool_name": "Shell", "tool_input": {"command": input["command"], "cwd": input["cwd"]}}),
            )),
            "posttooluse" | "posttoolusefailure" => Point::Step,
            "beforesubmitprompt" | "userpromptsubmit" => Point::Prompt,
            "stop" => Point::TurnEnd { is_forced: false },
            "sessionend" => Point::Exit,
            _ => Point::Passing,
        };
        let info = SessionInfo {
            agent: Some(super::NAME.into()),
            cwd: input["workspace_roots"][0].owned().or(input["cwd"].owned()),
            model: input["model"].owned(),
            interactive: Some(input["is_background_agent"] != true),
            reports_usage: Some(false),
            ..SessionInfo::default()
        };
        let mut call = HookCall::new(&input, event, session_id, point, info, None)?;
        hooks::tell_without_log(
            &mut call,
            &input,
            input.get("error_message").unwrap_or(&input["tool_output"]),
        );
        Ok(call)
    }

    fn reply(&self, call: &HookCall, reply: Reply<'_>) -> Value {
        let (Reply::Stop(why) | Reply::Refuse(why)) = reply else { return json!({}) };
        match call.point {
            Point::Tool(_) => {
                json!({"permission": "deny", "user_message": why, "agent_message": why})
            }
            Point::Prompt => json!({"continue": false, "user_message": why}),
            _ => json!({"additional_context": why}),
        }
    }

    fn is_own_call(&self, input: &Value, _: &Environment) -> bool {
        input["cursor_version"].is_string()
            || input["conversation_id"].is_string() && input["generation_id"].is_string()
    }

    fn warning(&self, _: &str) -> Option<Value> {
        None
    }

    fn timeout(&self, call: &HookCall, environment: &Environment) -> Duration {
        if settings_file(environment)
            .and_then(|file| hooks::read_settings(&file))
            .is_some_and(|it| TABLE.has(&it, &call.event_name))
        {
            return TABLE.timeout(settings_file(environment), &call.event_name, environment);
        }
        // The call came through Claude Code's settings, which give every hold the same time.
        Claude.timeout(&HookCall { info: call.info.clone(), ..Claude.unknown_call() }, environment)
    }

    fn settings_files(&self, environment: &Environment) -> Vec<(PathBuf, Edit)> {
        let edit: Edit = |text, wanted| TABLE.register(text, wanted);
        Vec::from_iter(settings_file(environment).map(|file| (file, edit)))
    }

    fn installed(&self, settings: &str) -> Result<Installed, SettingsFault> {
        TABLE.installed(settings)
    }

    fn obstacles(&self, environment: &Environment) -> Vec<String> {
        Vec::from_iter(
            settings_file(environment)
                .and_then(|file| hooks::unreadable_hooks(&file, Syntax::WithComments)),
        )
    }
}
