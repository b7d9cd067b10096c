//! Copilot's hook calls and the replies that it obeys. VS Code reads the same file of hooks.

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::{Value, json};

use super::Copilot;
use crate::model::event::Presence;
use crate::model::event::payload::SessionInfo;
use crate::os::process::Signal;
use crate::os::system::Environment;
use crate::sources::Source;
use crate::sources::hooks::{
    self, Caller, Capabilities, Edit, HookCall, HookTable, Hooks, Injection, Installed, Launch,
    Point, Refusal, Reply, SettingsFault, Shape, Syntax,
};
use crate::sources::kit::json::Loose;

/// Under these names its calls have the shape of Claude Code's.
const TABLE: HookTable = HookTable {
    agent: super::NAME,
    holding: &["UserPromptSubmit", "PreToolUse"],
    waiting: &["PostToolUse", "Stop"],
    passing: &["SessionStart", "Notification", "SessionEnd"],
    shape: Shape::Flat,
    ..HookTable::USUAL
};

/// With these it serves an editor or another program.
const SERVER: &[&str] = &["--acp", "--server", "--headless"];

fn settings_file(environment: &Environment) -> Option<PathBuf> {
    super::home(environment).map(|home| home.join("hooks/sb.json"))
}

fn switched_off(environment: &Environment) -> Option<String> {
    let home = super::home(environment)?;
    let names = [".github/copilot/settings.local.json", ".github/copilot/settings.json"];
    let mut layers = hooks::project_files(environment.home.as_deref(), &names);
    layers.extend(["settings.json", "config.json"].map(|name| home.join(name)));
    hooks::switched_off(&layers, "/disableAllHooks", &json!(true))
}

/// VS Code's own chat keeps a transcript elsewhere, with no usage in it.
fn is_from_editor(input: &Value) -> bool {
    input["transcript_path"].text().is_some_and(|log| !log.ends_with("events.jsonl"))
}

/// The CLI's log or the editor's. A project that is merely named after Copilot makes it neither.
fn is_own_log(log: &Path) -> bool {
    Copilot.log_folder_of(log).is_some()
        || log.iter().any(|part| part.eq_ignore_ascii_case("github.copilot-chat"))
}

/// A subagent's call names its own session, which the log does not start until later.
fn session_in(input: &Value) -> Option<&str> {
    ["parent_agent_id", "session_id", "sessionId"].iter().find_map(|name| input[name].text())
}

impl Hooks for Copilot {
    fn capabilities(&self) -> Capabilities {
        Capabilities {
            takes_messages: true,
            caveats: &[
                "Copilot refuses every call whose hook cannot run, so uninstall the hooks before you remove sb",
            ],
            ..Capabilities::PLAIN
        }
    }

    fn read_call(&self, input: Value, environment: &Environment) -> Result<HookCall, String> {
        let field = |names: &[&str]| names.iter().find_map(|name| input[name].text());
        let session_id = session_in(&input).ok_or("`session_id` is missing")?;
        let mut tool = hooks::tool_input(&input);
        if let Some(name) = field(&["toolName"]) {
            tool.name = name.to_owned();
            tool.arguments = input["toolArgs"].clone().decoded();
        }
        // Under its other names, a call does not say what it is.
        let unnamed = if input["toolArgs"].is_null() || !input["toolResult"].is_null() {
            ""
        } else {
            "PreToolUse"
        };
        let event = field(&["hook_event_name", "hookEventName"]).unwrap_or(unnamed);
        let is_subagents = input["agent_id"].is_string();
        let point = match event {
            "PreToolUse" => Point::Tool(tool),
            "PostToolUse" => Point::Step,
            "UserPromptSubmit" if is_subagents => Point::Step,
            "UserPromptSubmit" => Point::Prompt,
            "Stop" if !is_subagents => {
                Point::TurnEnd { is_forced: input["stop_hook_active"] == true }
            }
            "SessionEnd" if !is_subagents => Point::Exit,
            _ => Point::Passing,
        };
        let agent = Caller::named(super::NAME);
        let is_editor = is_from_editor(&input);
        let info = SessionInfo {
            interactive: agent.as_ref().map(|agent| {
                !agent.has_any(&["-p", "--prompt"]) && !agent.is_fed_by_script(SERVER)
            }),
            reports_usage: is_editor.then_some(false),
            ..super::introduction(session_id, input["cwd"].text())
        };
        // An editor's process serves other sessions too.
        let agent = agent.filter(|agent| !agent.has_any(SERVER));
        let mut call = HookCall::new(&input, event, session_id, point, info, agent)?;
        call.logs.extend(
            super::home(environment)
                .map(|home| home.join(super::SESSIONS).join(session_id).join("events.jsonl")),
        );
        if input["notification_type"] == "permission_prompt" {
            call.tell(hooks::presence(Presence::Waiting));
        }
        if is_editor {
            hooks::tell_without_log(&mut call, &input, &input["tool_response"]);
        }
        Ok(call)
    }

    fn reply(&self, call: &HookCall, reply: Reply<'_>) -> Value {
        let mut fields = hooks::shared_reply(call, reply);
        if let (Point::Tool(_), Reply::Stop(why) | Reply::Refuse(why)) = (&call.point, reply) {
            (fields["permissionDecision"], fields["permissionDecisionReason"]) =
                (json!("deny"), json!(why));
        }
        // Only the editor ends a turn for this.
        if let Reply::Stop(why) = reply
            && call.info.reports_usage == Some(false)
        {
            (fields["continue"], fields["stopReason"]) = (json!(false), json!(why));
        }
        fields
    }

    /// It runs the hooks in a project's settings for Claude Code, whose own calls have no time.
    /// Other programs' calls have one too, so its log, its folder or its process must show as well.
    fn is_own_call(&self, input: &Value, environment: &Environment) -> bool {
        if input["timestamp"].is_null() {
            return false;
        }
        if let Some(log) = input["transcript_path"].text() {
            return is_own_log(Path::new(log));
        }
        let folder = super::home(environment).zip(session_in(input));
        folder.is_some_and(|(home, id)| home.join(super::SESSIONS).join(id).is_dir())
            || Caller::named(super::NAME).is_some()
    }

    /// It gathers lines for a tenth of a second, and then writes them together.
    fn log_lacks_response(&self, call: &HookCall) -> bool {
        let Some(log) = call.logs.first().filter(|log| log.parent().is_some_and(Path::is_dir))
        else {
            return false;
        };
        log.metadata().and_then(|it| it.modified()).ok().map(Into::into)
            < call.input["timestamp"].time()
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

    fn message(&self, call: &HookCall, words: &str) -> Option<Value> {
        match call.point {
            Point::Step if call.event_name == "PostToolUse" => {
                Some(json!({"additionalContext": words}))
            }
            Point::TurnEnd { .. } => hooks::shared_message(call, words),
            _ => None,
        }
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
        let unreadable = settings_file(environment)
            .and_then(|file| hooks::unreadable_hooks(&file, Syntax::WithComments));
        unreadable.into_iter().chain(switched_off(environment)).collect()
    }

    fn inject(&self, launch: &Launch<'_>) -> Result<Injection, Refusal> {
        hooks::unobstructed(switched_off(launch.environment))?;
        let folder = launch.folder;
        let manifest = json!({"name": "sb", "hooks": "hooks.json"});
        Ok(Injection {
            files: vec![
                (folder.join("plugin.json"), manifest.to_string()),
                (folder.join("hooks.json"), TABLE.register("", Some(&launch.registration))?),
            ],
            arguments: vec![format!("--plugin-dir={}", folder.display())],
            variables: Vec::new(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tool_waits_until_the_log_has_been_written_since_its_call() {
        let home = tempfile::tempdir().unwrap();
        let environment = Environment::with(Some(home.path().into()), []);
        let waits = |timestamp: &str| {
            let input =
                json!({"hook_event_name": "PreToolUse", "session_id": "s", "timestamp": timestamp});
            Copilot.log_lacks_response(&Copilot.read_call(input, &environment).unwrap())
        };
        let past = "2020-01-01T00:00:00.000Z";
        let future = "2200-01-01T00:00:00.000Z";
        assert!(!waits(past), "no log will come for a session with no folder");
        let folder = home.path().join(".copilot/session-state/s");
        std::fs::create_dir_all(&folder).unwrap();
        assert!(waits(past));
        std::fs::write(folder.join("events.jsonl"), "").unwrap();
        assert_eq!((waits(past), waits(future)), (false, true));
    }
}
