//! The calls of our extension for Pi.

use std::path::PathBuf;
use std::time::Duration;

use serde_json::Value;

use super::Pi;
use crate::model::event::ToolInput;
use crate::model::event::payload::SessionInfo;
use crate::model::event::prompt::{PromptOrigin, is_among};
use crate::os::system::Environment;
use crate::sources::hooks::{
    Caller, Capabilities, Common, Edit, HookCall, Hooks, Injection, Installed, Launch, Plugin,
    Point, Refusal, Reply, SettingsFault, flag_against_hooks,
};
use crate::sources::kit::json::Loose;

const EXTENSION: Plugin = Plugin {
    source: include_str!("../../../../plugins/pi.ts"),
    events: &["input", "context", "tool_call", "agent_end", "session_shutdown"],
};

impl Hooks for Pi {
    fn capabilities(&self) -> Capabilities {
        Capabilities { takes_messages: true, ..Capabilities::PLAIN }
    }

    fn read_call(&self, input: Value, _: &Environment) -> Result<HookCall, String> {
        let common = Common::read(&input)?;
        let event = &input["event"];
        let point = match common.hook_event_name.as_str() {
            "tool_call" => Point::Tool(ToolInput {
                name: event["toolName"].owned().unwrap_or("tool".into()),
                tool_call_id: event["toolCallId"].owned(),
                arguments: event["input"].clone(),
            }),
            "context" => Point::Step,
            "input" => Point::Prompt,
            "session_shutdown" => Point::Exit,
            _ => Point::Passing,
        };
        let info = SessionInfo {
            interactive: input["has_ui"].as_bool(),
            context_window: input["context_window"].count(),
            ..super::introduction(&common.session_id, common.cwd.as_deref())
        };
        let mut call = HookCall::new(
            &input,
            &common.hook_event_name,
            &common.session_id,
            point,
            info,
            Caller::named(super::NAME),
        )?;
        call.logs.extend(common.transcript_path);
        call.tell_of_tool();
        Ok(call)
    }

    fn reply(&self, _: &HookCall, reply: Reply<'_>) -> Value {
        Plugin::reply(reply)
    }

    /// It overwrites its command line, so the extension passes that on.
    fn stated_origin(&self, call: &HookCall, _: &Environment) -> PromptOrigin {
        let event = &call.input["event"];
        let arguments: Vec<_> =
            call.input["arguments"].items().iter().filter_map(Loose::owned).collect();
        // An older extension does not pass them, and so cannot show that the prompt was none.
        let may_be_typed = event["source"] == "interactive"
            && !arguments.is_empty()
            && !is_among(event["text"].text().unwrap_or_default(), &arguments);
        if may_be_typed { PromptOrigin::Unknown } else { PromptOrigin::Automatic }
    }

    /// An extension is never timed out.
    fn timeout(&self, _: &HookCall, _: &Environment) -> Duration {
        Duration::MAX
    }

    fn message(&self, call: &HookCall, words: &str) -> Option<Value> {
        let can_carry = matches!(call.point, Point::Tool(_) | Point::Step | Point::Idle);
        can_carry.then(|| serde_json::json!({"message": words}))
    }

    fn may_listen(&self, call: &HookCall) -> bool {
        call.info.interactive == Some(true)
    }

    fn settings_files(&self, environment: &Environment) -> Vec<(PathBuf, Edit)> {
        let edit: Edit = |text, wanted| EXTENSION.register(text, wanted);
        Vec::from_iter(super::home(environment).map(|home| (home.join("extensions/sb.ts"), edit)))
    }

    fn installed(&self, extension: &str) -> Result<Installed, SettingsFault> {
        Ok(EXTENSION.installed(extension))
    }

    fn obstacles_to(&self, words: &[String], _: &Environment) -> Vec<String> {
        Vec::from_iter(flag_against_hooks(words, &["--no-extensions", "-ne", "--agent-dir"]))
    }

    fn inject(&self, launch: &Launch<'_>) -> Result<Injection, Refusal> {
        let file = launch.folder.join("sb.ts");
        Ok(Injection {
            arguments: vec!["--extension".into(), file.display().to_string()],
            files: vec![(file, EXTENSION.register("", Some(&launch.registration))?)],
            variables: Vec::new(),
        })
    }
}
