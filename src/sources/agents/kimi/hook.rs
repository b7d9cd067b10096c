//! Kimi Code's hook calls and the replies that it obeys.

use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::{Value, json};

use super::Kimi;
use super::config;
use crate::model::event::Presence;
use crate::model::event::payload::SessionInfo;
use crate::os::process::Signal;
use crate::os::system::Environment;
use crate::os::system::read_text;
use crate::sources::hooks::{
    self, Caller, Capabilities, Common, Edit, HookCall, Hooks, Installed, Point, Reply,
    SettingsFault,
};
use crate::sources::kit::files::entries;

fn settings_file(environment: &Environment) -> Option<PathBuf> {
    super::home(environment).map(|home| home.join("config.toml"))
}

fn config_text(environment: &Environment) -> String {
    settings_file(environment).and_then(|file| read_text(&file).ok()?).unwrap_or_default()
}

/// The record of each of a session's agents, the main one first. A call does not name its workspace.
fn logs(environment: &Environment, session_id: &str) -> Vec<PathBuf> {
    let workspaces =
        super::home(environment).map(|home| entries(&home.join("sessions"))).unwrap_or_default();
    let agents =
        workspaces.iter().flat_map(|workspace| entries(&workspace.join(session_id).join("agents")));
    agents.rev().map(|agent| agent.join("wire.jsonl")).collect()
}

/// Whether a step has begun, or is about to, since the last usage or the end of a turn.
fn awaits_usage(log: &Path) -> std::io::Result<bool> {
    let mut file = std::fs::File::open(log)?;
    let mut tail = Vec::new();
    file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(64 << 10)))?;
    file.read_to_end(&mut tail)?;
    let last = |kinds: &[&str]| {
        kinds
            .iter()
            .filter_map(|kind| memchr::memmem::rfind(&tail, format!("\"{kind}\"").as_bytes()))
            .max()
    };
    let settled = last(&["usage.record", "turn.ended"]);
    Ok(settled.is_none() || last(&["turn.prompt", "step.begin", "step.end"]) > settled)
}

impl Hooks for Kimi {
    fn capabilities(&self) -> Capabilities {
        Capabilities {
            has_short_timeout: true,
            caveats: &[
                "Kimi Code waits only ten minutes for a hook, and no reply ends its turn. After that the call is refused; a run with nobody at its terminal is ended at once, and any other after three more responses",
            ],
            ..Capabilities::PLAIN
        }
    }

    fn read_call(&self, input: Value, environment: &Environment) -> Result<HookCall, String> {
        let common = Common::read(&input)?;
        let point = match common.hook_event_name.as_str() {
            "PreToolUse" => Point::Tool(hooks::tool_input(&input)),
            "UserPromptSubmit" => Point::Prompt,
            "SessionEnd" => Point::Exit,
            _ => Point::Passing,
        };
        let agent = Caller::named(super::NAME);
        // It overwrites its arguments, so `-p` cannot be seen. Its UI is up for certain only within a turn.
        let interactive = agent.as_ref().and_then(|agent| match point {
            _ if !agent.has_terminal() => Some(false),
            Point::Prompt | Point::Tool(_) => Some(agent.takes_keys()),
            _ => None,
        });
        let info = SessionInfo {
            interactive,
            ..super::introduction(&common.session_id, common.cwd.as_deref())
        };
        let mut call =
            HookCall::new(&input, &common.hook_event_name, &common.session_id, point, info, agent)?;
        call.logs = logs(environment, &common.session_id);
        if common.hook_event_name == "PermissionRequest" {
            call.tell(hooks::presence(Presence::Waiting));
        }
        Ok(call)
    }

    fn reply(&self, _: &HookCall, reply: Reply<'_>) -> Value {
        match reply {
            Reply::Stop(why) | Reply::Refuse(why) => {
                json!({"hookSpecificOutput": {"permissionDecision": "deny", "permissionDecisionReason": why}})
            }
            Reply::Permit => json!({}),
        }
    }

    fn warning(&self, _: &str) -> Option<Value> {
        None
    }

    fn log_lacks_response(&self, call: &HookCall) -> bool {
        call.logs.iter().any(|log| awaits_usage(log).unwrap_or(false))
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
        config::timeout(&config_text(environment), &call.event_name)
    }

    fn settings_files(&self, environment: &Environment) -> Vec<(PathBuf, Edit)> {
        Vec::from_iter(settings_file(environment).map(|file| (file, config::register as Edit)))
    }

    fn installed(&self, settings: &str) -> Result<Installed, SettingsFault> {
        config::installed(settings)
    }

    fn obstacles(&self, environment: &Environment) -> Vec<String> {
        config::obstacles(&config_text(environment))
    }
}
