//! Grok Build's hook calls and the replies that it obeys. It also runs Claude Code's hooks and Cursor's.

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::Value;

use super::{Grok, UPDATES, subagents};
use crate::model::event::payload::SessionInfo;
use crate::model::event::{Event, Presence, ToolInput};
use crate::os::process::Signal;
use crate::os::system::{Environment, read_text};
use crate::sources::agents::claude::Claude;
use crate::sources::hooks::{
    self, Caller, Capabilities, Edit, HookCall, HookTable, Hooks, Installed, Point, Reply,
    SettingsFault, Syntax,
};
use crate::sources::kit::files::name_of;
use crate::sources::kit::json::Loose;

const TABLE: HookTable = HookTable {
    agent: super::NAME,
    holding: &["UserPromptSubmit", "PreToolUse", "PostToolUse"],
    waiting: &["Stop"],
    passing: &["SessionStart", "Notification", "SessionEnd"],
    default_seconds: 5.0,
    ..HookTable::USUAL
};

fn settings_file(environment: &Environment) -> Option<PathBuf> {
    super::home(environment).map(|home| home.join("hooks/sb.json"))
}

/// Each field has two spellings, of which earlier versions give only the first.
fn field<'a>(input: &'a Value, own: &str, like_claudes: &str) -> &'a Value {
    input.get(own).unwrap_or(&input[like_claudes])
}

/// `pre_tool_use` as `PreToolUse`.
fn event_name(input: &Value) -> Option<String> {
    let capitalised = |word: &str| {
        let (first, rest) = word.split_at_checked(1).unwrap_or_default();
        first.to_uppercase() + rest
    };
    Some(
        field(input, "hookEventName", "hook_event_name")
            .text()?
            .split('_')
            .map(capitalised)
            .collect(),
    )
}

fn session_folder(input: &Value, session_id: &str, environment: &Environment) -> Option<PathBuf> {
    match field(input, "transcriptPath", "transcript_path").text() {
        Some(log) => Path::new(log).parent().map(Path::to_owned),
        None => subagents::folder_of(&super::home(environment)?.join("sessions"), session_id),
    }
}

fn point(event: &str, input: &Value, is_subagent: bool) -> Result<Point, String> {
    Ok(match event {
        // A call that cannot be read whole must not pass for a harmless one.
        "PreToolUse" if input["toolInputTruncated"] == true => {
            return Err("Grok has cut the tool's input".into());
        }
        "PreToolUse" => Point::Tool(ToolInput {
            name: field(input, "toolName", "tool_name").owned().ok_or("`toolName` is missing")?,
            tool_call_id: field(input, "toolUseId", "tool_use_id").owned(),
            arguments: field(input, "toolInput", "tool_input").clone(),
        }),
        "PostToolUse" => Point::Step,
        _ if is_subagent => Point::Passing,
        "UserPromptSubmit" => Point::Prompt,
        // It comes once more as Grok exits.
        "Stop" if input["reason"].text().is_none_or(|reason| reason == "end_turn") => {
            Point::TurnEnd { is_forced: input["stopHookActive"] == true }
        }
        "SessionEnd" => Point::Exit,
        _ => Point::Passing,
    })
}

impl Hooks for Grok {
    fn capabilities(&self) -> Capabilities {
        Capabilities {
            takes_messages: true,
            caveats: &[
                "no reply ends Grok Build's turn. A run with nobody at its terminal is interrupted; in its UI the hook waits out a pause",
            ],
            ..Capabilities::PLAIN
        }
    }

    fn read_call(&self, input: Value, environment: &Environment) -> Result<HookCall, String> {
        let own_id =
            field(&input, "sessionId", "session_id").text().ok_or("`sessionId` is missing")?;
        Event::check_session_id(own_id)?;
        let event = event_name(&input).ok_or("`hookEventName` is missing")?;
        let is_subagent = input["subagentType"].is_string() && event != "SubagentStart";
        let lineage = match session_folder(&input, own_id, environment) {
            Some(folder) if is_subagent => subagents::lineage(&folder),
            folder => Vec::from_iter(folder),
        };
        let session_id =
            if lineage.len() > 1 { name_of(&lineage[lineage.len() - 1]) } else { own_id };
        let agent = Caller::named(super::NAME);
        let is_headless =
            |agent: &Caller| agent.has_any(&["-p", "--single", "--prompt-file", "--prompt-json"]);
        let info = SessionInfo {
            interactive: agent.as_ref().map(|agent| !is_headless(agent)),
            ..super::introduction(session_id, input["cwd"].text())
        };
        // The process behind an editor, or a leader, serves other sessions too.
        let agent = agent.filter(|agent| !agent.has_any(&["agent"]));
        let point = point(&event, &input, is_subagent)?;
        let mut call = HookCall::new(&input, &event, session_id, point, info, agent)?;
        if let Some(top) = lineage.last() {
            let folders = lineage.iter().rev().cloned().chain(subagents::children(top));
            for log in folders.map(|folder| folder.join(UPDATES)) {
                if !call.logs.contains(&log) {
                    call.logs.push(log);
                }
            }
        }
        if is_subagent {
            call.set_subagent(own_id);
        } else {
            call.tell_of_tool();
        }
        if matches!(call.point, Point::TurnEnd { .. })
            && let Some(work) = hooks::background_work(&input["backgroundTasks"])
        {
            call.tell(work);
        }
        if input["notificationType"] == "permission_prompt" {
            call.tell(hooks::presence(Presence::Waiting));
        }
        Ok(call)
    }

    fn is_own_call(&self, input: &Value, environment: &Environment) -> bool {
        let log =
            Path::new(field(input, "transcriptPath", "transcript_path").text().unwrap_or_default());
        input["hookEventName"].is_string()
            && (log.ends_with(UPDATES) || environment.get("GROK_HOOK_EVENT").is_some())
    }

    fn reply(&self, call: &HookCall, reply: Reply<'_>) -> Value {
        hooks::shared_reply(call, reply)
    }

    /// It drops what a hook adds to a prompt.
    fn message(&self, call: &HookCall, words: &str) -> Option<Value> {
        if call.point == Point::Prompt { None } else { hooks::shared_message(call, words) }
    }

    /// No reply ends its turn. It has no handler for Ctrl-C, so it ignores that when a script starts it with `&`.
    fn interrupt(&self, call: &HookCall, _: &Environment) -> bool {
        let is_unattended = call.info.interactive == Some(false);
        call.agent.as_ref().is_none_or(|agent| is_unattended && agent.end_by(Signal::TERM))
    }

    fn terminate(&self, call: &HookCall) {
        if let Some(agent) = &call.agent {
            agent.id.signal(Signal::TERM);
        }
    }

    fn timeout(&self, call: &HookCall, environment: &Environment) -> Duration {
        let own = settings_file(environment);
        if own
            .as_deref()
            .and_then(hooks::read_settings)
            .is_some_and(|it| TABLE.has(&it, &call.event_name))
        {
            return TABLE.timeout(own, &call.event_name, environment);
        }
        // The call came through Claude Code's settings, which give every hold the same time.
        Claude.timeout(&HookCall { info: call.info.clone(), ..Claude.unknown_call() }, environment)
    }

    fn settings_files(&self, environment: &Environment) -> Vec<(PathBuf, Edit)> {
        let edit: Edit = |text, wanted| TABLE.register(text, wanted);
        Vec::from_iter(settings_file(environment).map(|file| (file, edit)))
    }

    fn installed(&self, settings: &str) -> Result<Installed, SettingsFault> {
        TABLE.installed(settings)
    }

    fn obstacles(&self, environment: &Environment) -> Vec<String> {
        let (Some(home), Some(own)) = (super::home(environment), settings_file(environment)) else {
            return Vec::new();
        };
        let mut found = Vec::from_iter(hooks::unreadable_hooks(&own, Syntax::Strict));
        let text_of = |file: &Path| read_text(file).ok().flatten().unwrap_or_default();
        let disabled = home.join("disabled-hooks");
        if text_of(&disabled).lines().any(|name| name.trim().starts_with("global/sb:")) {
            found.push(format!(
                "{} lists sb, so the hooks cannot run; take it off",
                disabled.display()
            ));
        }
        for folder in [&home, Path::new("/etc/grok")] {
            for file in ["requirements.toml", "managed_config.toml"].map(|name| folder.join(name)) {
                let policy = hooks::parse_toml(&text_of(&file)).unwrap_or_default();
                let is_set = |key: &&str| {
                    policy.get(key).is_some_and(|value| value.as_bool() != Some(false))
                };
                if let Some(key) =
                    ["allow_managed_hooks_only", "allowManagedHooksOnly"].into_iter().find(is_set)
                {
                    found.push(format!(
                        "`{key}` is set in {}, so the hooks cannot run; ask whoever manages it",
                        file.display()
                    ));
                }
            }
        }
        found
    }
}
