//! Claude Code's hook calls and the replies that it obeys.

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::{Value, json};

use super::Claude;
use crate::model::call::questions::{self, Answers};
use crate::model::event::payload::SessionInfo;
use crate::model::event::prompt::PromptOrigin;
use crate::model::event::{Event, Kind, Presence};
use crate::os::process::ProcessId;
use crate::os::system::Environment;
use crate::sources::hooks::{
    self, Caller, Capabilities, Common, Dialog, Edit, HookCall, HookTable, Hooks, Injection,
    Installed, Launch, Point, Refusal, Reply, SettingsFault, Woken,
};
use crate::sources::kit::json::Loose;
use crate::sources::kit::thread::Ending;

const TABLE: HookTable = HookTable {
    agent: super::NAME,
    holding: &["UserPromptSubmit", "PreToolUse", "PostToolBatch"],
    waiting: &["PermissionRequest", "Stop"],
    passing: &["SessionStart", "SessionEnd"],
    waking: &["SessionStart", "Stop"],
    default_seconds: 600.0,
    status_field: Some("statusMessage"),
    failure_field: Some("onFailure"),
    ..HookTable::USUAL
};

const PLUGINS_VARIABLE: &str = "CLAUDE_CODE_PLUGIN_DIRS";

fn settings_file(environment: &Environment) -> Option<PathBuf> {
    super::home(environment).map(|home| home.join("settings.json"))
}

fn call_event(tool: &Value, session_id: &str) -> Option<Event> {
    Some(Event::tool_call(
        session_id,
        tool["tool_use_id"].text()?,
        tool["tool_name"].text()?,
        tool["tool_input"].clone(),
    ))
}

fn result_event(tool: &Value, session_id: &str) -> Option<Event> {
    let result = tool.get("error").or(tool.get("tool_response"))?.clone().into_words();
    let ending = Ending::failed_if(tool.get("error").is_some() || result.starts_with("Exit code "));
    Some(Event::of(
        session_id,
        Kind::ToolResult(ending.answer(tool["tool_use_id"].text()?, Some(result))),
    ))
}

/// The transcript and those of its subagents.
fn logs(transcript: &Path) -> Vec<PathBuf> {
    [vec![transcript.to_owned()], super::subagent_logs(transcript)].concat()
}

fn events(common: &Common, input: &Value) -> Vec<Event> {
    let owner = common.agent_id.as_deref().unwrap_or(&common.session_id);
    // The log says how a call ended better than a hook does, but it can be switched off.
    let has_log = common.transcript_path.as_ref().is_some_and(|path| path.exists());
    let of_session = match common.hook_event_name.as_str() {
        "PreToolUse" => return call_event(input, owner).into_iter().collect(),
        "PostToolUse" | "PostToolUseFailure" | "PostToolBatch" if !has_log => {
            let tools = input["tool_calls"].items().iter().chain([input]);
            return tools
                .flat_map(|tool| [call_event(tool, owner), result_event(tool, owner)])
                .flatten()
                .collect();
        }
        "UserPromptSubmit" => hooks::prompted(),
        "Stop" => {
            let kinds = [hooks::finished()]
                .into_iter()
                .chain(hooks::background_work(&input["background_tasks"]));
            return kinds.map(|kind| Event::of(&common.session_id, kind)).collect();
        }
        "SessionStart" => hooks::presence(Presence::Busy),
        "SessionEnd" => hooks::presence(Presence::Gone),
        _ => return Vec::new(),
    };
    vec![Event::of(&common.session_id, of_session)]
}

/// Its transcripts are `projects/<folder>/<session>.jsonl`.
fn names_own_transcript(input: &Value) -> bool {
    let log = Path::new(input["transcript_path"].text().unwrap_or_default());
    let session_id = input["session_id"].text().unwrap_or_default();
    log.ends_with(format!("{session_id}.jsonl"))
        && log.ancestors().nth(2).is_some_and(|folder| folder.ends_with("projects"))
}

fn is_attended(environment: &Environment) -> Option<bool> {
    match environment.get("CLAUDE_CODE_SESSION_ATTENDED") {
        Some(attended) => Some(attended != "0"),
        None => environment
            .get("CLAUDE_CODE_ENTRYPOINT")
            .filter(|entry| entry.starts_with("sdk-"))
            .map(|_| false),
    }
}

impl Hooks for Claude {
    fn capabilities(&self) -> Capabilities {
        Capabilities { takes_messages: true, ..Capabilities::PLAIN }
    }

    fn read_call(&self, input: Value, environment: &Environment) -> Result<HookCall, String> {
        let common = Common::read(&input)?;
        // A subagent may run another model, in another folder.
        let window = input["context_window"]["context_window_size"]
            .count()
            .filter(|_| common.agent_id.is_none());
        let mode = input["permission_mode"].text().filter(|_| common.agent_id.is_none());
        let info = SessionInfo {
            interactive: is_attended(environment),
            permission_flags: mode.map(|mode| vec![format!("--permission-mode={mode}")].into()),
            context_window: window,
            ..super::introduction(&common.session_id, common.cwd.as_deref())
        };
        let point = match common.hook_event_name.as_str() {
            "PreToolUse" => Point::Tool(hooks::tool_input(&input)),
            "PostToolBatch" => Point::Step,
            "UserPromptSubmit" => Point::Prompt,
            "Stop" => Point::TurnEnd { is_forced: input["stop_hook_active"] == true },
            "PermissionRequest" => {
                Point::Permission { call: hooks::tool_input(&input), dialog: Dialog::Shown }
            }
            "SessionEnd" => Point::Exit,
            _ => Point::Passing,
        };
        let pid = environment.get("CLAUDE_PID").and_then(|pid| pid.parse().ok());
        Ok(HookCall {
            events: events(&common, &input),
            logs: common.transcript_path.as_deref().map(logs).unwrap_or_default(),
            agent: pid.map(|pid| Caller { id: ProcessId::new(pid, None, None), words: Vec::new() }),
            event_name: common.hook_event_name,
            session_id: common.session_id,
            point,
            info,
            input,
        })
    }

    /// Its calls have none of these keys. Should a release add one, its transcript still tells.
    fn is_foreign_call(&self, input: &Value) -> bool {
        let has_foreign_key =
            ["timestamp", "hookEventName", "sessionId"].iter().any(|key| !input[key].is_null());
        has_foreign_key && !names_own_transcript(input)
    }

    fn reply(&self, call: &HookCall, reply: Reply<'_>) -> Value {
        let mut fields = hooks::shared_reply(call, reply);
        // Alone, this would still let a waiting tool run.
        if let (Reply::Stop(reason), Point::Tool(_) | Point::Step) = (reply, &call.point) {
            (fields["continue"], fields["stopReason"]) = (false.into(), reason.into());
        }
        // Without these the plan's dialog stays open. Edits are still asked about, as they were.
        if matches!(reply, Reply::Permit) && call.input["tool_name"] == "ExitPlanMode" {
            let decision = &mut fields["hookSpecificOutput"]["decision"];
            decision["updatedInput"] = call.input["tool_input"].clone();
            decision["updatedPermissions"] =
                json!([{"type": "setMode", "mode": "default", "destination": "session"}]);
        }
        fields
    }

    fn answer(&self, call: &HookCall, answers: &Answers) -> Option<Value> {
        let mut input = call.input["tool_input"].as_object()?.clone();
        let asked = questions::read(&call.input["tool_input"]);
        input.insert(
            "answers".into(),
            asked.into_iter().zip(answers).map(|(it, to)| (it.text, to.join(", "))).collect(),
        );
        let mut reply = hooks::shared_reply(call, Reply::Permit);
        reply["hookSpecificOutput"]["decision"]["updatedInput"] = input.into();
        Some(reply)
    }

    fn stated_origin(&self, call: &HookCall, _: &Environment) -> PromptOrigin {
        super::origin::stated(&call.input, call.logs.first().map(PathBuf::as_path))
    }

    /// With `-p` it would wait for the call before it exits.
    fn may_listen(&self, call: &HookCall) -> bool {
        call.agent.is_some() && call.info.interactive != Some(false)
    }

    fn wake(&self, _: &HookCall, _: &[String]) -> Result<Woken, String> {
        Ok(Woken::ByExit(2))
    }

    fn message(&self, call: &HookCall, words: &str) -> Option<Value> {
        hooks::shared_message(call, words)
    }

    fn timeout(&self, call: &HookCall, environment: &Environment) -> Duration {
        let project =
            environment.get("CLAUDE_PROJECT_DIR").or(call.info.cwd.as_deref()).map(Path::new);
        let of_project = project.iter().flat_map(|it| {
            [".claude/settings.json", ".claude/settings.local.json"].map(|name| it.join(name))
        });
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
            .map(|file| super::obstacles::to_any_launch(&file, environment))
            .unwrap_or_default()
    }

    fn obstacles_to(&self, words: &[String], environment: &Environment) -> Vec<String> {
        settings_file(environment)
            .map(|file| super::obstacles::to_installed(&file, words, environment))
            .unwrap_or_default()
    }

    /// A plugin adds to the settings, where a second `--settings` would replace the user's.
    fn inject(&self, launch: &Launch<'_>) -> Result<Injection, Refusal> {
        let Launch { words, environment, registration, folder } = launch;
        let own = settings_file(environment).unwrap_or_default();
        hooks::unobstructed(super::obstacles::to_plugin(&own, words, environment))?;
        let plugin = folder.display().to_string();
        let others = environment.get(PLUGINS_VARIABLE).unwrap_or_default().split(':');
        let mut plugins: Vec<_> = others.filter(|it| !it.is_empty() && *it != plugin).collect();
        plugins.push(&plugin);
        Ok(Injection {
            files: vec![
                (folder.join(".claude-plugin/plugin.json"), json!({"name": "sb"}).to_string()),
                (folder.join("hooks/hooks.json"), TABLE.register("", Some(registration))?),
            ],
            // Older versions know only the flag. A plugin that is named both ways loads once.
            arguments: vec![format!("--plugin-dir={plugin}")],
            variables: vec![(PLUGINS_VARIABLE.into(), plugins.join(":"))],
        })
    }
}
