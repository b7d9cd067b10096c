//! A program that runs Claude Code's hooks and is no agent that `sb` knows.
//! It is held like any other, under a name of its own, so that no agent's logs or commands are used for it.

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::Value;

use super::claude::Claude;
use crate::model::event::payload::SessionInfo;
use crate::os::system::Environment;
use crate::sources::hooks::{
    self, Capabilities, Edit, HookCall, Hooks, Installed, Point, Reply, SettingsFault,
};
use crate::sources::kit::json::Loose;
use crate::sources::{Layout, Source};

const NAME: &str = "unknown";

pub struct Unknown;

impl Source for Unknown {
    fn name(&self) -> &'static str {
        NAME
    }

    fn title(&self) -> &'static str {
        "An unknown agent"
    }

    fn recognises(&self, _: &Path, _: &str) -> bool {
        false
    }

    fn layout(&self, _: &Path) -> Layout {
        Layout::Lines(crate::sources::kit::json_log::open::<()>)
    }

    fn hooks(&self) -> Option<&dyn Hooks> {
        Some(self)
    }
}

impl Hooks for Unknown {
    fn capabilities(&self) -> Capabilities {
        Capabilities::PLAIN
    }

    fn read_call(&self, input: Value, _: &Environment) -> Result<HookCall, String> {
        let field = |names: &[&str]| names.iter().find_map(|name| input[name].text());
        let session_id = field(&["session_id", "sessionId"]).ok_or("`session_id` is missing")?;
        let event =
            field(&["hook_event_name", "hookEventName"]).ok_or("`hook_event_name` is missing")?;
        let point = match event.to_lowercase().replace('_', "").as_str() {
            // A call whose tool cannot be read must not pass for a harmless one.
            "pretooluse" if !input["tool_name"].is_string() => {
                return Err("`tool_name` is missing".into());
            }
            "pretooluse" => Point::Tool(hooks::tool_input(&input)),
            "posttooluse" | "posttoolusefailure" | "posttoolbatch" => Point::Step,
            "userpromptsubmit" => Point::Prompt,
            "stop" => Point::TurnEnd { is_forced: input["stop_hook_active"] == true },
            "sessionend" => Point::Exit,
            _ => Point::Passing,
        };
        let info = SessionInfo {
            agent: Some(NAME.into()),
            cwd: input["cwd"].owned(),
            ..SessionInfo::default()
        };
        let mut call = HookCall::new(&input, event, session_id, point, info, None)?;
        hooks::tell_without_log(&mut call, &input, &input["tool_response"]);
        Ok(call)
    }

    fn reply(&self, call: &HookCall, reply: Reply<'_>) -> Value {
        Claude.reply(call, reply)
    }

    fn timeout(&self, call: &HookCall, environment: &Environment) -> Duration {
        Claude.timeout(call, environment)
    }

    fn settings_files(&self, _: &Environment) -> Vec<(PathBuf, Edit)> {
        Vec::new()
    }

    fn installed(&self, _: &str) -> Result<Installed, SettingsFault> {
        Ok(Installed::default())
    }
}
