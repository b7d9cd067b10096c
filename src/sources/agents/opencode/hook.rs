//! The calls of our OpenCode plugin, its replies, and installing it.

use std::path::PathBuf;
use std::time::Duration;

use serde_json::{Value, json};

use super::OpenCode;
use crate::model::event::payload::SessionInfo;
use crate::model::event::{Event, ToolInput};
use crate::os::system::Environment;
use crate::sources::Source;
use crate::sources::hooks::{Caller, Edit, HookCall, Hooks, Installed, Point, Registration, Reply, SettingsFault};
use crate::sources::kit::json::Loose;

const PLUGIN: &str = include_str!("../../../../plugins/opencode.ts");
const COMMAND_LINE: &str = "const COMMAND: string = ";
const EVENTS: [&str; 5] = ["chat.message", "chat.params", "tool.execute.before", "permission.asked", "session.idle"];

fn command_in(plugin: &str) -> Option<String> {
    serde_json::from_str(plugin.lines().find_map(|line| line.strip_prefix(COMMAND_LINE)?.strip_suffix(';'))?).ok()
}

fn register(text: &str, registration: Option<&Registration<'_>>) -> Result<String, SettingsFault> {
    if !text.is_empty() && command_in(text).is_none() {
        return Err((0, "this is not sb's plugin; give it another name, then try again".into()));
    }
    Ok(registration.map_or_else(String::new, |Registration { command, fails_closed }| {
        let plugin = PLUGIN.replacen("boolean = false", &format!("boolean = {fails_closed}"), 1);
        plugin.replacen("\"sb hook opencode\"", &json!(command).to_string(), 1)
    }))
}

impl Hooks for OpenCode {
    fn read_call(&self, input: Value, environment: &Environment) -> Result<HookCall, String> {
        let event_name = input["hook_event_name"].owned().ok_or("`hook_event_name` is missing")?;
        let given = input.get("input").unwrap_or(&input["event"]["properties"]);
        let session_id = given["sessionID"].owned().ok_or("`sessionID` is missing")?;
        Event::check_session_id(&session_id)?;
        let call = |name: &Value, id: &Value, arguments: &Value| ToolInput {
            name: name.owned().unwrap_or("tool".into()),
            tool_call_id: id.owned(),
            arguments: arguments.clone(),
        };
        let point = match event_name.as_str() {
            "tool.execute.before" => Point::Tool(call(&given["tool"], &given["callID"], &input["output"]["args"])),
            // A title is no step of the work, and a compaction is never held.
            "chat.params" if !matches!(given["agent"].text(), Some("title" | "summary" | "compaction")) => Point::Step,
            "chat.message" => Point::Prompt { is_from_person: true },
            "permission.asked" => {
                let call = call(&given["permission"], &given["tool"]["callID"], &given["metadata"]);
                Point::Permission { call, is_dialog_shown: true }
            }
            _ => Point::Passing,
        };
        let agent = Caller::named(super::NAME);
        let interactive = agent.as_ref().map(|agent| !agent.has_any(&["run"]));
        let mut events = Vec::from_iter(agent.as_ref().map(|agent| Event::of(&session_id, agent.seen())));
        if let Point::Tool(ToolInput { name, tool_call_id: Some(id), arguments }) = &point {
            events.push(Event::tool_call(&session_id, id, name, arguments.clone()));
        }
        Ok(HookCall {
            logs: self.log_folders(environment).into_iter().filter(|path| path.is_file()).collect(),
            info: SessionInfo { interactive, ..super::introduction(&session_id, input["cwd"].text()) },
            event_name,
            session_id,
            point,
            events,
            agent,
            input,
        })
    }

    fn reply(&self, _: &HookCall, reply: Reply<'_>) -> Value {
        match reply {
            Reply::Stop(why) => json!({"decision": "deny", "continue": false, "reason": why}),
            Reply::Refuse(why) => json!({"decision": "deny", "reason": why}),
            Reply::Permit => json!({"decision": "allow"}),
        }
    }

    /// A plugin is never timed out.
    fn timeout(&self, _: &HookCall, _: &Environment) -> Duration {
        Duration::MAX
    }

    fn settings_files(&self, environment: &Environment) -> Vec<(PathBuf, Edit)> {
        let config = environment.folder("XDG_CONFIG_HOME", ".config");
        Vec::from_iter(config.map(|config| (config.join("opencode/plugins/sb.ts"), register as Edit)))
    }

    fn installed(&self, plugin: &str) -> Result<Installed, SettingsFault> {
        let command = command_in(plugin);
        let (events, missing_events) = EVENTS.map(str::to_owned).into_iter().partition(|_| command.is_some());
        Ok(Installed { command, events, missing_events })
    }
}
