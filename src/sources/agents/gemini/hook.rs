//! Gemini CLI's hook calls and the replies that it obeys.

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::{Value, json};

use super::Gemini;
use crate::model::event::payload::SessionInfo;
use crate::model::event::{Event, Presence};
use crate::os::system::Environment;
use crate::sources::hooks::{
    self, Caller, Capabilities, Common, Dialog, Edit, HookCall, HookTable, Hooks, Installed, Point,
    Reply, SettingsFault,
};

const TABLE: HookTable = HookTable {
    agent: super::NAME,
    holding: &["BeforeAgent", "BeforeModel", "BeforeTool"],
    waiting: &["AfterAgent"],
    passing: &["SessionStart", "Notification", "SessionEnd"],
    optional: &["AfterTool"],
    units_per_second: 1000,
    default_seconds: 60.0,
    status_field: Some("name"),
    ..HookTable::USUAL
};

fn settings_file(environment: &Environment) -> Option<PathBuf> {
    super::home(environment).map(|home| home.join("settings.json"))
}

/// The chat file, and those of its subagents in a folder named after the session.
fn logs(chat: &Path, session_id: &str) -> Vec<PathBuf> {
    let subagents =
        std::fs::read_dir(chat.with_file_name(crate::model::text::paths::file_name(session_id)));
    std::iter::once(chat.to_owned())
        .chain(subagents.into_iter().flatten().flatten().map(|file| file.path()))
        .collect()
}

impl Hooks for Gemini {
    fn capabilities(&self) -> Capabilities {
        Capabilities { takes_messages: true, ..Capabilities::PLAIN }
    }

    fn read_call(&self, input: Value, _: &Environment) -> Result<HookCall, String> {
        let common = Common::read(&input)?;
        let agent = Caller::named(super::NAME);
        let is_asking = input["notification_type"] == "ToolPermission";
        let (point, news) = match common.hook_event_name.as_str() {
            "BeforeTool" => (Point::Tool(hooks::tool_input(&input)), None),
            "BeforeModel" => (Point::Step, None),
            "BeforeAgent" => (Point::Prompt, Some(hooks::prompted())),
            "AfterAgent" => (Point::Passing, Some(hooks::finished())),
            "Notification" if is_asking => {
                (Point::Passing, Some(hooks::presence(Presence::Waiting)))
            }
            // `/clear` ends a session and not its process, which is gone for the session all the same.
            "SessionEnd" => (Point::Exit, Some(hooks::presence(Presence::Gone))),
            _ => (Point::Passing, None),
        };
        let interactive = agent.as_ref().map(|agent| {
            !agent.has_any(&["-p", "--prompt"])
                && !agent.is_fed_by_script(&["--acp", "--experimental-acp"])
        });
        let seen = if point == Point::Exit { None } else { agent.as_ref().map(Caller::seen) };
        Ok(HookCall {
            events: seen
                .into_iter()
                .chain(news)
                .map(|kind| Event::of(&common.session_id, kind))
                .collect(),
            logs: common
                .transcript_path
                .map(|chat| logs(&chat, &common.session_id))
                .unwrap_or_default(),
            info: SessionInfo {
                interactive,
                ..super::introduction(&common.session_id, common.cwd.as_deref())
            },
            event_name: common.hook_event_name,
            session_id: common.session_id,
            point,
            agent,
            input,
        })
    }

    fn reply(&self, _: &HookCall, reply: Reply<'_>) -> Value {
        match reply {
            Reply::Stop(why) => {
                json!({"continue": false, "stopReason": why, "decision": "deny", "reason": why})
            }
            Reply::Refuse(why) => json!({"decision": "deny", "reason": why}),
            Reply::Permit => json!({}),
        }
    }

    fn message(&self, call: &HookCall, words: &str) -> Option<Value> {
        let context = json!({"hookEventName": call.event_name, "additionalContext": words});
        match call.event_name.as_str() {
            "AfterTool" | "BeforeAgent" => {
                Some(json!({"hookSpecificOutput": context, "systemMessage": words}))
            }
            "AfterAgent" => Some(json!({"decision": "deny", "reason": words})),
            _ => None,
        }
    }

    fn sandbox_folder(&self, environment: &Environment) -> Option<PathBuf> {
        let is_sandboxed =
            super::settings::uses_seatbelt(&settings_file(environment)?, environment);
        if is_sandboxed { environment.home.as_ref().map(|home| home.join(".cache")) } else { None }
    }

    fn question_dialog(&self, _: &HookCall) -> Option<Dialog> {
        Some(Dialog::Hidden)
    }

    fn timeout(&self, call: &HookCall, environment: &Environment) -> Duration {
        let of_project =
            call.info.cwd.as_deref().map(|folder| Path::new(folder).join(".gemini/settings.json"));
        TABLE.timeout(
            settings_file(environment).into_iter().chain(of_project),
            &call.event_name,
            environment,
        )
    }

    fn settings_files(&self, environment: &Environment) -> Vec<(PathBuf, Edit)> {
        Vec::from_iter(
            settings_file(environment)
                .map(|file| (file, (|text, wanted| TABLE.register(text, wanted)) as Edit)),
        )
    }

    fn installed(&self, settings: &str) -> Result<Installed, SettingsFault> {
        TABLE.installed(settings)
    }

    fn obstacles(&self, environment: &Environment) -> Vec<String> {
        settings_file(environment)
            .map(|file| super::settings::obstacles(&file, environment))
            .unwrap_or_default()
    }
}
