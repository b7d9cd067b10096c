//! Antigravity's hook calls and the replies that its documents give. No call names its event.

use std::path::PathBuf;
use std::time::Duration;

use serde_json::{Value, json};

use super::{Antigravity, tools};
use crate::model::event::payload::Note;
use crate::model::event::{Kind, ToolInput};
use crate::model::text::paths::from_home;
use crate::os::system::Environment;
use crate::sources::hooks::{
    self, Capabilities, Edit, HookCall, HookTable, Hooks, Installed, Point, Reply, SettingsFault,
    Shape, Syntax,
};
use crate::sources::kit::json::Loose;

/// `PreInvocation` has the input of `PostInvocation` and cannot stop anything, so it is left out.
const TABLE: HookTable = HookTable {
    agent: super::NAME,
    key: "sb",
    holding: &["PreToolUse", "PostInvocation"],
    passing: &["Stop"],
    shape: Shape::GroupedForTools,
    ..HookTable::USUAL
};

fn settings_file(environment: &Environment) -> Option<PathBuf> {
    environment.home.as_ref().map(|home| home.join(".gemini/config/hooks.json"))
}

impl Hooks for Antigravity {
    fn capabilities(&self) -> Capabilities {
        Capabilities {
            has_short_timeout: true,
            caveats: &[
                "support for Antigravity's hooks follows its documents, and is untested",
                "Antigravity lets no hook refuse a prompt, so each one that you send to a stopped session costs one response",
            ],
            ..Capabilities::PLAIN
        }
    }

    fn read_call(&self, input: Value, environment: &Environment) -> Result<HookCall, String> {
        let session_id = input["conversationId"].text().ok_or("`conversationId` is missing")?;
        let tool = &input["toolCall"];
        let (event, point) = if tool.is_object() {
            let name = tool["name"].owned().ok_or("`toolCall.name` is missing")?;
            let arguments = tools::with_usual_names(tool["args"].clone());
            ("PreToolUse", Point::Tool(ToolInput { name, tool_call_id: None, arguments }))
        } else if input.get("terminationReason").or(input.get("fullyIdle")).is_some() {
            ("Stop", Point::Passing)
        } else {
            ("PostInvocation", Point::Step)
        };
        let info = super::introduction(session_id, input["workspacePaths"][0].text());
        let mut call = HookCall::new(&input, event, session_id, point, info, None)?;
        let home = environment.home.as_deref().and_then(|home| home.to_str());
        call.logs
            .extend(input["transcriptPath"].text().map(|log| PathBuf::from(from_home(log, home))));
        if event == "Stop" {
            call.tell(hooks::finished());
            if input["fullyIdle"] == false {
                call.tell(Kind::BackgroundWork(Note::of("its background tasks")));
            }
        }
        Ok(call)
    }

    /// A refused call is followed by `PostInvocation`, which can end the turn.
    fn reply(&self, call: &HookCall, reply: Reply<'_>) -> Value {
        match (&call.point, reply) {
            (_, Reply::Permit) => json!({"decision": "allow"}),
            (Point::Tool(_), Reply::Stop(why) | Reply::Refuse(why)) => {
                json!({"decision": "deny", "reason": why})
            }
            (_, Reply::Stop(_)) => json!({"terminationBehavior": "terminate"}),
            (_, Reply::Refuse(why)) => json!({"injectSteps": [{"ephemeralMessage": why}]}),
        }
    }

    /// It takes any object with no decision for a refusal.
    fn warning(&self, _: &str) -> Option<Value> {
        None
    }

    fn timeout(&self, call: &HookCall, environment: &Environment) -> Duration {
        TABLE.timeout(settings_file(environment), &call.event_name, environment)
    }

    fn settings_files(&self, environment: &Environment) -> Vec<(PathBuf, Edit)> {
        let edit: Edit = |text, wanted| TABLE.register(text, wanted);
        Vec::from_iter(settings_file(environment).map(|file| (file, edit)))
    }

    fn installed(&self, settings: &str) -> Result<Installed, SettingsFault> {
        TABLE.installed(settings)
    }

    fn obstacles(&self, environment: &Environment) -> Vec<String> {
        let Some(file) = settings_file(environment) else { return Vec::new() };
        let unreadable = hooks::unreadable_hooks(&file, Syntax::Strict);
        unreadable
            .into_iter()
            .chain(hooks::switched_off(&[file], "/sb/enabled", &json!(false)))
            .collect()
    }
}
