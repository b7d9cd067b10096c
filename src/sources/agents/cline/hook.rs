//! Cline's hook calls and the replies that it obeys. A hook is a script that is named after its event.

use std::path::PathBuf;
use std::time::Duration;

use serde_json::{Value, json};

use super::Cline;
use crate::model::event::ToolInput;
use crate::model::event::payload::SessionInfo;
use crate::os::system::Environment;
use crate::sources::Source;
use crate::sources::hooks::{
    Caller, Capabilities, Edit, HookCall, Hooks, Installed, Point, Registration, Reply,
    SettingsFault,
};
use crate::sources::kit::files::{entries, read_json};
use crate::sources::kit::json::Loose;
use std::os::unix::fs::PermissionsExt;

/// Each has an extension, so that it runs beside a script of the user's that has none.
const EVENTS: [&str; 3] = ["PreToolUse", "TaskStart", "TaskResume"];
const HEADER: &str = "#!/bin/sh\n# Written by `sb hooks install cline`, and removed by `sb hooks uninstall cline`.\nexec ";

fn command_in(script: &str) -> Option<&str> {
    Some(script.strip_prefix(HEADER)?.trim_end())
}

fn register(
    script: &str,
    registration: Option<&Registration<'_>>,
) -> Result<String, SettingsFault> {
    match registration {
        _ if script.is_empty() || command_in(script).is_some() => Ok(registration
            .map(|wanted| format!("{HEADER}{}\n", wanted.command))
            .unwrap_or_default()),
        Some(_) => Err((
            0,
            "sb needs this name; take `.sh` off the name of your own script, then try again".into(),
        )),
        None => Ok(script.to_owned()),
    }
}

impl Hooks for Cline {
    fn capabilities(&self) -> Capabilities {
        Capabilities {
            has_short_timeout: true,
            caveats: &[
                "Cline waits only two minutes for a hook. If you decide later, its run has ended with the call not run; approve, and then tell it to go on",
                "a call that a rule denies also ends Cline's run, which shows no reason; `sb health last` has it",
                "Cline lets no hook refuse a prompt, so each one that you send to a stopped session costs one response",
            ],
            ..Capabilities::PLAIN
        }
    }

    fn read_call(&self, input: Value, environment: &Environment) -> Result<HookCall, String> {
        let session_id = input["sessionContext"]["rootSessionId"]
            .text()
            .or(input["taskId"].text())
            .ok_or("`sessionContext` is missing")?;
        let event = input["hookName"].text().unwrap_or_default();
        let tool = &input["tool_call"];
        let folder = self.log_folders(environment).pop().unwrap_or_default().join(session_id);
        let interactive = read_json(&super::status_file(&folder))["interactive"].as_bool();
        let point = match event {
            "tool_call" => Point::Tool(ToolInput {
                name: tool["name"].owned().unwrap_or("tool".into()),
                tool_call_id: tool["id"].owned(),
                arguments: tool["input"].clone(),
            }),
            // Cline does not wait for these, but they are its only sign that a person has typed a prompt.
            "agent_start" | "agent_resume"
                if interactive == Some(true) && input["parent_agent_id"].is_null() =>
            {
                Point::Prompt
            }
            _ => Point::Passing,
        };
        let info = SessionInfo {
            interactive,
            ..super::introduction(session_id, input["workspaceRoots"][0].text())
        };
        let mut call = HookCall::new(&input, event, session_id, point, info, None)?;
        call.logs.extend(
            entries(&folder)
                .into_iter()
                .filter(|file| self.is_log(file) && *file != super::status_file(&folder)),
        );
        Ok(call)
    }

    fn front_ends(&self, _: &HookCall) -> Vec<Caller> {
        match Caller::named(super::NAME) {
            Some(hub) if hub.has_any(&["--cline-hub-daemon"]) => Caller::all_named(super::NAME),
            own => Vec::from_iter(own),
        }
    }

    /// It has one refusal, which ends the run.
    fn reply(&self, _: &HookCall, reply: Reply<'_>) -> Value {
        match reply {
            Reply::Stop(why) | Reply::Refuse(why) => json!({"cancel": true, "errorMessage": why}),
            Reply::Permit => json!({}),
        }
    }

    fn warning(&self, _: &str) -> Option<Value> {
        None
    }

    fn timeout(&self, _: &HookCall, _: &Environment) -> Duration {
        Duration::from_secs(120)
    }

    fn settings_files(&self, environment: &Environment) -> Vec<(PathBuf, Edit)> {
        let Some(home) = super::home(environment) else { return Vec::new() };
        EVENTS.map(|event| (home.join(format!("hooks/{event}.sh")), register as Edit)).to_vec()
    }

    fn installed(&self, script: &str) -> Result<Installed, SettingsFault> {
        let command = command_in(script).map(str::to_owned);
        let (events, missing_events) =
            EVENTS.map(str::to_owned).into_iter().partition(|_| command.is_some());
        Ok(Installed { command, events, missing_events })
    }

    fn obstacles(&self, environment: &Environment) -> Vec<String> {
        let can_run =
            |file: &PathBuf| file.metadata().is_ok_and(|it| it.permissions().mode() & 0o100 != 0);
        let broken =
            self.settings_files(environment).into_iter().filter(|(file, _)| !can_run(file));
        broken
            .map(|(file, _)| {
                format!(
                    "{} is missing or cannot run; uninstall the hooks and install them again",
                    file.display()
                )
            })
            .collect()
    }
}
