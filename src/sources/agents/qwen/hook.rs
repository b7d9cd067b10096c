//! Qwen Code's hook calls and the replies that it obeys.

use std::path::PathBuf;
use std::time::Duration;

use serde_json::{Value, json};

use super::Qwen;
use crate::model::event::payload::SessionInfo;
use crate::model::event::{Presence, stable_hash};
use crate::os::system::{Environment, read_text};
use crate::sources::Source;
use crate::sources::hooks::{
    self, Caller, Capabilities, Common, Edit, HookCall, HookTable, Hooks, Injection, Installed,
    Launch, Point, Refusal, Reply, SettingsFault, Syntax,
};
use crate::sources::kit::files::entries;
use crate::sources::kit::json::Loose;

/// It runs the tool after a minute whatever the time-out says, and takes 1,000 or more for milliseconds.
const TABLE: HookTable = HookTable {
    agent: super::NAME,
    holding: &["UserPromptSubmit", "PreToolUse"],
    waiting: &["Stop"],
    passing: &["SessionStart", "Notification", "SessionEnd"],
    default_seconds: 60.0,
    longest_seconds: 60,
    status_field: Some("statusMessage"),
    ..HookTable::USUAL
};

const DEFAULTS_VARIABLE: &str = "QWEN_CODE_SYSTEM_DEFAULTS_PATH";
const SYSTEM_FILE: &str = if cfg!(target_os = "macos") {
    "/Library/Application Support/QwenCode/settings.json"
} else {
    "/etc/qwen-code/settings.json"
};

fn settings_file(environment: &Environment) -> Option<PathBuf> {
    super::home(environment).map(|home| home.join("settings.json"))
}

impl Hooks for Qwen {
    fn capabilities(&self) -> Capabilities {
        Capabilities {
            takes_messages: true,
            has_short_timeout: true,
            caveats: &[
                "Qwen Code waits only a minute for a hook. If you decide later, its turn has ended with the call not run; approve, and then tell it to go on",
            ],
            ..Capabilities::PLAIN
        }
    }

    fn read_call(&self, input: Value, _: &Environment) -> Result<HookCall, String> {
        let common = Common::read(&input)?;
        let point = match common.hook_event_name.as_str() {
            "PreToolUse" => Point::Tool(hooks::tool_input(&input)),
            // It also comes before each further request of a turn, with no prompt.
            "UserPromptSubmit" if input["prompt"].text().is_none() || common.agent_id.is_some() => {
                Point::Step
            }
            "UserPromptSubmit" => Point::Prompt,
            "Stop" => Point::TurnEnd { is_forced: input["stop_hook_active"] == true },
            "SessionEnd" => Point::Exit,
            _ => Point::Passing,
        };
        let agent = Caller::named(super::NAME);
        // A prompt may be a bare argument, so its flags do not tell whether it has a UI.
        let interactive = agent.as_ref().map(|agent| {
            agent.has_any(&["--acp"]) || agent.has_terminal() && !agent.has_any(&["-p", "--prompt"])
        });
        let info = SessionInfo {
            interactive,
            ..super::introduction(&common.session_id, common.cwd.as_deref())
        };
        let mut call =
            HookCall::new(&input, &common.hook_event_name, &common.session_id, point, info, agent)?;
        if let Some(chat) = common.transcript_path {
            let subagents = chat
                .parent()
                .map(|chats| chats.with_file_name("subagents").join(&common.session_id));
            call.logs.push(chat);
            call.logs.extend(
                subagents
                    .iter()
                    .flat_map(|folder| entries(folder))
                    .filter(|file| self.is_log(file)),
            );
        }
        if input["notification_type"] == "permission_prompt" {
            call.tell(hooks::presence(Presence::Waiting));
        }
        Ok(call)
    }

    /// A denied call is followed by a request to the model, which is refused in its turn.
    fn reply(&self, call: &HookCall, reply: Reply<'_>) -> Value {
        match (&call.point, reply) {
            (Point::Step, Reply::Stop(why) | Reply::Refuse(why)) => {
                json!({"decision": "block", "reason": why})
            }
            _ => hooks::shared_reply(call, reply),
        }
    }

    fn message(&self, call: &HookCall, words: &str) -> Option<Value> {
        hooks::shared_message(call, words)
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
        self.obstacles_to(&[], environment)
    }

    fn obstacles_to(&self, words: &[String], environment: &Environment) -> Vec<String> {
        let unreadable = settings_file(environment)
            .and_then(|own| hooks::unreadable_hooks(&own, Syntax::WithComments));
        unreadable.into_iter().chain(switched_off(words, environment)).collect()
    }

    /// The hooks of its weakest layer run beside the user's. It gets a copy of that layer with ours added.
    fn inject(&self, launch: &Launch<'_>) -> Result<Injection, Refusal> {
        let Launch { words, environment, registration, folder } = launch;
        hooks::unobstructed(switched_off(words, environment))?;
        let usual = system_file(environment).with_file_name("system-defaults.json");
        let defaults = environment.get(DEFAULTS_VARIABLE).map_or(usual, PathBuf::from);
        let text = read_text(&defaults).map_err(|error| Refusal::Obstacle(error.to_string()))?;
        let text = TABLE.register(&text.unwrap_or_default(), Some(registration))?;
        // Two runs may start from different layers.
        let copy = folder.join(format!("{:016x}.json", stable_hash(&[&text])));
        Ok(Injection {
            variables: vec![(DEFAULTS_VARIABLE.into(), copy.display().to_string())],
            files: vec![(copy, text)],
            arguments: Vec::new(),
        })
    }
}

fn system_file(environment: &Environment) -> PathBuf {
    environment.get("QWEN_CODE_SYSTEM_SETTINGS_PATH").unwrap_or(SYSTEM_FILE).into()
}

/// What stops the hooks of every layer.
fn switched_off(words: &[String], environment: &Environment) -> Vec<String> {
    let mut layers = vec![system_file(environment)];
    layers.extend(hooks::project_files(environment.home.as_deref(), &[".qwen/settings.json"]));
    layers.extend(settings_file(environment));
    let found = [
        hooks::flag_against_hooks(words, &["--bare", "--safe-mode"]),
        hooks::variable_against_hooks(environment, &["QWEN_CODE_SIMPLE", "QWEN_CODE_SAFE_MODE"]),
        hooks::switched_off(&layers, "/disableAllHooks", &json!(true)),
    ];
    found.into_iter().flatten().collect()
}
