//! Goose's hook calls and the replies that it obeys. Its hooks come in a plugin.

use std::path::PathBuf;
use std::time::Duration;

use serde_json::{Value, json};

use super::Goose;
use crate::model::event::payload::SessionInfo;
use crate::os::process::Signal;
use crate::os::system::Environment;
use crate::sources::Source;
use crate::sources::hooks::{
    self, Caller, Capabilities, Edit, HookCall, HookTable, Hooks, Installed, Point, Registration,
    Reply, SettingsFault, Syntax,
};
use crate::sources::kit::json::Loose;

const TABLE: HookTable = HookTable {
    agent: super::NAME,
    holding: &["PreToolUse"],
    waiting: &["UserPromptSubmit"],
    passing: &["SessionStart", "Stop", "SessionEnd"],
    failure_field: Some("on_failure"),
    ..HookTable::USUAL
};
const MANIFEST: &str = r#"{"name": "sb", "version": "1.0.0", "description": "Holds Goose when it breaches a policy of sb's"}
"#;

fn settings_file(environment: &Environment) -> Option<PathBuf> {
    environment
        .folder("GOOSE_PATH_ROOT", "")
        .map(|home| home.join(".agents/plugins/sb/hooks/hooks.json"))
}

fn manifest(text: &str, registration: Option<&Registration<'_>>) -> Result<String, SettingsFault> {
    if !text.is_empty() && text != MANIFEST {
        return Err((
            0,
            "this is not sb's plugin; give its folder another name, then try again".into(),
        ));
    }
    Ok(if registration.is_some() { MANIFEST } else { "" }.into())
}

impl Hooks for Goose {
    fn capabilities(&self) -> Capabilities {
        Capabilities {
            caveats: &[
                "Goose stores a response only after its tools have run, so a limit holds it one response late",
                "Goose's subagents call no hook, so no rule or limit stops one that has started. To be asked first: sb policy set --default --ask delegate",
            ],
            ..Capabilities::PLAIN
        }
    }

    fn read_call(&self, input: Value, environment: &Environment) -> Result<HookCall, String> {
        let session_id = input["session_id"].text().ok_or("`session_id` is missing")?;
        let event = input["event"].text().ok_or("`event` is missing")?;
        let point = match event {
            "PreToolUse" => Point::Tool(hooks::tool_input(&input)),
            "UserPromptSubmit" => Point::Prompt,
            "SessionEnd" => Point::Exit,
            _ => Point::Passing,
        };
        let agent = Caller::named(super::NAME);
        let interactive = agent
            .as_ref()
            .map(|agent| !agent.has_any(&["run"]) || agent.has_any(&["--interactive", "-s"]));
        let info = SessionInfo {
            interactive,
            ..super::introduction(session_id, input["working_dir"].text())
        };
        // The process behind its desktop app, or an editor, serves other sessions too.
        let agent = agent.filter(|agent| !agent.has_any(&["acp", "serve", "agent"]));
        let mut call = HookCall::new(&input, event, session_id, point, info, agent)?;
        call.logs = self.log_folders(environment);
        call.tell_of_tool();
        Ok(call)
    }

    fn reply(&self, _: &HookCall, reply: Reply<'_>) -> Value {
        match reply {
            Reply::Stop(why) | Reply::Refuse(why) => json!({"decision": "block", "reason": why}),
            Reply::Permit => json!({}),
        }
    }

    fn prompt_text(&self, call: &HookCall) -> Option<String> {
        call.input["message"].owned()
    }

    fn warning(&self, _: &str) -> Option<Value> {
        None
    }

    /// No reply ends its turn.
    fn interrupt(&self, call: &HookCall, _: &Environment) -> bool {
        call.interrupt_if_unattended()
    }

    fn terminate(&self, call: &HookCall) {
        if let Some(agent) = &call.agent {
            agent.id.signal(Signal::TERM);
        }
    }

    fn timeout(&self, call: &HookCall, environment: &Environment) -> Duration {
        TABLE.timeout(settings_file(environment), &call.event_name, environment)
    }

    fn settings_files(&self, environment: &Environment) -> Vec<(PathBuf, Edit)> {
        let Some(file) = settings_file(environment) else { return Vec::new() };
        let plugin = file.ancestors().nth(2).unwrap_or(&file).join("plugin.json");
        // The file is ours alone, so none of it is left.
        let edit: Edit = |text, wanted| {
            if wanted.is_some() { TABLE.register(text, wanted) } else { Ok(String::new()) }
        };
        vec![(file, edit), (plugin, manifest)]
    }

    fn installed(&self, settings: &str) -> Result<Installed, SettingsFault> {
        TABLE.installed(settings)
    }

    fn obstacles(&self, environment: &Environment) -> Vec<String> {
        let Some(file) = settings_file(environment) else { return Vec::new() };
        let mut found = Vec::from_iter(hooks::unreadable_hooks(&file, Syntax::Strict));
        let own = environment
            .folder("XDG_CONFIG_HOME", ".config")
            .map(|config| config.join("goose/settings.json"));
        let project = hooks::project_files(
            environment.home.as_deref(),
            &[".config/goose/settings.local.json", ".config/goose/settings.json"],
        );
        for layer in project.iter().chain(&own) {
            if hooks::read_settings(layer)
                .is_some_and(|it| it["disabledPlugins"].items().contains(&json!("sb")))
            {
                found.push(format!(
                    "`disabledPlugins` in {} lists sb, so the hooks cannot run; take it off",
                    layer.display()
                ));
            }
        }
        found
    }
}
