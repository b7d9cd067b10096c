//! The calls of our OpenCode plugin, its replies, and installing it.

use std::path::PathBuf;
use std::time::Duration;

use serde_json::{Map, Value, json};

use super::{BuiltOnOpenCode, Product};
use crate::model::call::questions::Answers;
use crate::model::event::payload::SessionInfo;
use crate::model::event::prompt::PromptOrigin;
use crate::model::event::{Event, ToolInput};
use crate::os::system::{Environment, read_text};
use crate::sources::Source;
use crate::sources::hooks::{
    Caller, Capabilities, Dialog, Edit, HookCall, Hooks, Injection, Installed, Launch, Plugin,
    Point, Refusal, Reply, SettingsFault, flag_against_hooks, unobstructed, variable_against_hooks,
};
use crate::sources::kit::database::{connect, has_table};
use crate::sources::kit::json::Loose;

const PLUGIN: Plugin = Plugin {
    source: include_str!("../../../../plugins/opencode.ts"),
    events: &[
        "chat.message",
        "chat.params",
        "tool.execute.before",
        "permission.asked",
        "session.idle",
    ],
};

/// Version 2 runs every session in one service, so its clients tell whether a person attends.
fn has_attended_client(name: &str) -> Option<bool> {
    let mut clients = Caller::all_named(name);
    clients.retain(|client| !client.has_any(&["serve"]));
    clients.iter().map(|client| !client.has_any(&["run"])).max()
}

impl<P: Product> Hooks for BuiltOnOpenCode<P> {
    fn capabilities(&self) -> Capabilities {
        Capabilities { takes_messages: true, ..Capabilities::PLAIN }
    }

    fn read_call(&self, input: Value, environment: &Environment) -> Result<HookCall, String> {
        let event_name = input["hook_event_name"].owned().ok_or("`hook_event_name` is missing")?;
        let given = input.get("input").unwrap_or(&input["event"]["properties"]);
        let session_id = given["sessionID"].text().ok_or("`sessionID` is missing")?;
        // Kilo asks for a session's title under an id of its own, which is no session.
        let session_id = session_id.strip_prefix("title-").unwrap_or(session_id).to_owned();
        Event::check_session_id(&session_id)?;
        let call = |name: &Value, id: &Value, arguments: &Value| ToolInput {
            name: name.owned().unwrap_or("tool".into()),
            tool_call_id: id.owned(),
            arguments: arguments.clone(),
        };
        let point = match event_name.as_str() {
            "tool.execute.before" => {
                Point::Tool(call(&given["tool"], &given["callID"], &input["output"]["args"]))
            }
            // A title is no step of the work, and a compaction is never held.
            "chat.params"
                if !matches!(given["agent"].text(), Some("title" | "summary" | "compaction")) =>
            {
                Point::Step
            }
            "chat.message" => Point::Prompt,
            "permission.asked" => {
                let call = call(&given["permission"], &given["tool"]["callID"], &given["metadata"]);
                Point::Permission { call, dialog: Dialog::Shown }
            }
            "question.asked" => {
                let arguments = json!({"questions": given["questions"]});
                let call = call(&json!("question"), &given["tool"]["callID"], &arguments);
                Point::Permission { call, dialog: Dialog::Shown }
            }
            _ => Point::Passing,
        };
        let (agent, interactive) = match Caller::named(P::NAME) {
            // Other sessions share the service, so it must never be signalled for this one.
            Some(agent) if agent.has_any(&["--service"]) => (
                None,
                if matches!(point, Point::Prompt) { has_attended_client(P::NAME) } else { None },
            ),
            agent => {
                let interactive = agent.as_ref().map(|agent| !agent.has_any(&["run"]));
                (agent, interactive)
            }
        };
        let mut events =
            Vec::from_iter(agent.as_ref().map(|agent| Event::of(&session_id, agent.seen())));
        if let Point::Tool(ToolInput { name, tool_call_id: Some(id), arguments }) = &point {
            events.push(Event::tool_call(&session_id, id, name, arguments.clone()));
        }
        Ok(HookCall {
            logs: self.log_folders(environment).into_iter().filter(|path| path.is_file()).collect(),
            info: SessionInfo {
                interactive,
                ..super::introduction(P::NAME, &session_id, input["cwd"].text())
            },
            event_name,
            session_id,
            point,
            events,
            agent,
            input,
        })
    }

    fn reply(&self, _: &HookCall, reply: Reply<'_>) -> Value {
        Plugin::reply(reply)
    }

    fn prompt_text(&self, call: &HookCall) -> Option<String> {
        call.input["input"]["text"].owned()
    }

    /// An older plugin does not pass the words, and so cannot show that they were no flag's. A `run`
    /// beside a shared service may be the sender.
    fn stated_origin(&self, call: &HookCall, _: &Environment) -> PromptOrigin {
        let has_script = || Caller::all_named(P::NAME).iter().any(|it| it.has_any(&["run"]));
        if call.input["input"]["text"].is_null() || call.agent.is_none() && has_script() {
            return PromptOrigin::Automatic;
        }
        PromptOrigin::Unknown
    }

    fn front_ends(&self, call: &HookCall) -> Vec<Caller> {
        match &call.agent {
            Some(agent) if !agent.has_any(&["serve"]) => Vec::from_iter(Caller::of(&agent.id)),
            _ if Caller::named(P::NAME).is_some() => Caller::all_named(P::NAME),
            _ => Vec::new(),
        }
    }

    /// A plugin is never timed out.
    fn timeout(&self, _: &HookCall, _: &Environment) -> Duration {
        Duration::MAX
    }

    fn message(&self, call: &HookCall, words: &str) -> Option<Value> {
        // An older plugin would drop it.
        let can_carry = call.input["takes_messages"] == true
            && matches!(call.point, Point::Tool(_) | Point::Step | Point::Idle);
        can_carry.then(|| json!({"message": words}))
    }

    /// `opencode run` would wait for the call before it exits.
    fn may_listen(&self, call: &HookCall) -> bool {
        call.info.interactive != Some(false)
    }

    fn answer(&self, _: &HookCall, answers: &Answers) -> Option<Value> {
        Some(json!({"answers": answers}))
    }

    fn settings_files(&self, environment: &Environment) -> Vec<(PathBuf, Edit)> {
        let config = environment.folder("XDG_CONFIG_HOME", ".config");
        Vec::from_iter(config.map(|config| {
            (
                config.join(P::NAME).join("plugins/sb.ts"),
                (|text, wanted| PLUGIN.register(text, wanted)) as Edit,
            )
        }))
    }

    fn installed(&self, plugin: &str) -> Result<Installed, SettingsFault> {
        Ok(PLUGIN.installed(plugin))
    }

    fn obstacles(&self, environment: &Environment) -> Vec<String> {
        let plugin = self
            .settings_files(environment)
            .first()
            .and_then(|(file, _)| read_text(file).ok()?)
            .unwrap_or_default();
        let is_upgraded = |log: &PathBuf| {
            log.is_file() && connect(log).is_ok_and(|it| has_table(&it, "session_v2"))
        };
        let mut found = Vec::new();
        if !plugin.contains("export default")
            && self.log_folders(environment).iter().any(is_upgraded)
        {
            found.push(format!(
                "version 2 does not load this older plugin, so it cannot run; run `sb hooks install {}`",
                P::NAME
            ));
        }
        found.extend(switched_off(P::NAME, &[], environment));
        found
    }

    fn obstacles_to(&self, words: &[String], environment: &Environment) -> Vec<String> {
        let mut found = self.obstacles(environment);
        found.extend(flag_against_hooks(words, &["--pure"]));
        found
    }

    /// The plugins of the settings in its variable are added to those of its files.
    fn inject(&self, launch: &Launch<'_>) -> Result<Injection, Refusal> {
        let Launch { words, environment, registration, folder } = launch;
        unobstructed(switched_off(P::NAME, words, environment))?;
        let is_attached = words.iter().any(|word| word == "attach" || word.starts_with("--attach"));
        if is_attached || words.first().is_some_and(|program| P::runs_in_service(program)) {
            return Err(Refusal::NeedsInstall);
        }
        let variable = format!("{}_CONFIG_CONTENT", P::NAME.to_uppercase());
        let unreadable = || Refusal::Obstacle(format!("{variable} is not a JSON object; mend it"));
        let mut settings: Map<String, Value> =
            serde_json::from_str(environment.get(&variable).unwrap_or("{}"))
                .map_err(|_| unreadable())?;
        let file = folder.join("sb.ts");
        let ours = json!(file.display().to_string());
        let plugins = settings.entry("plugin").or_insert(json!([]));
        let plugins = plugins.as_array_mut().ok_or_else(unreadable)?;
        if !plugins.contains(&ours) {
            plugins.push(ours);
        }
        Ok(Injection {
            files: vec![(file, PLUGIN.register("", Some(registration))?)],
            arguments: Vec::new(),
            variables: vec![(variable, Value::from(settings).to_string())],
        })
    }
}

fn switched_off(name: &str, words: &[String], environment: &Environment) -> Option<String> {
    let pure = format!("{}_PURE", name.to_uppercase());
    flag_against_hooks(words, &["--pure"]).or(variable_against_hooks(environment, &[&pure]))
}
