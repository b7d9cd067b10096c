//! Codex's hook calls, the replies that it obeys, and how its turn is ended, which no reply can do.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use serde_json::Value;

use super::{Codex, config, daemon};
use crate::model::call::questions::Answers;
use crate::model::event::payload::SessionInfo;
use crate::model::event::prompt::PromptOrigin;
use crate::model::event::{Event, Presence};
use crate::os::process::Signal;
use crate::os::system::Environment;
use crate::sources::hooks::{
    self, Caller, Capabilities, Common, Dialog, Edit, HookCall, HookTable, Hooks, Injection,
    Installed, Launch, Point, Refusal, Reply, SettingsFault, WAKING_WORDS, Woken,
};
use crate::sources::kit::files::last_lines;

const TABLE: HookTable = HookTable {
    agent: super::NAME,
    holding: &["UserPromptSubmit", "PreToolUse", "PostToolUse"],
    waiting: &["PermissionRequest", "Stop"],
    passing: &["SessionStart", "SubagentStop", "SessionEnd"],
    default_seconds: 600.0,
    exit_seconds: 3,
    status_field: Some("statusMessage"),
    failure_field: Some("onFailure"),
    ..HookTable::USUAL
};
const EXEC: &[&str] = &["exec", "e"];
const DAEMON: &[&str] = &["app-server"];

fn is_in_daemon(call: &HookCall) -> bool {
    call.agent.as_ref().is_some_and(|agent| agent.has_any(DAEMON) && daemon::listens(&agent.words))
}

impl Hooks for Codex {
    fn capabilities(&self) -> Capabilities {
        Capabilities {
            takes_messages: true,
            starts_turns_unasked: true,
            continues_while_held: true,
            counts_after_calls: true,
            ..Capabilities::PLAIN
        }
    }

    fn read_call(&self, input: Value, _: &Environment) -> Result<HookCall, String> {
        let common = Common::read(&input)?;
        let agent = Caller::named(super::NAME);
        let is_root = common.agent_id.is_none();
        // In code mode a call has another id here than in the log, so calls come from the log alone.
        let (point, news) = match common.hook_event_name.as_str() {
            "PreToolUse" => (Point::Tool(hooks::tool_input(&input)), None),
            "PostToolUse" => (Point::Step, None),
            "UserPromptSubmit" => (Point::Prompt, is_root.then(hooks::prompted)),
            "PermissionRequest" => (
                Point::Permission { call: hooks::tool_input(&input), dialog: Dialog::Hidden },
                None,
            ),
            "Stop" => (Point::TurnEnd { is_forced: input["stop_hook_active"] == true }, None),
            "SessionEnd" => (Point::Exit, Some(hooks::presence(Presence::Gone))),
            _ => (Point::Passing, None),
        };
        let interactive = agent.as_ref().map(|agent| !agent.has_any(EXEC));
        let seen = if point == Point::Exit { None } else { agent.as_ref().map(Caller::seen) };
        let of_subagent = input["agent_transcript_path"].as_str().map(PathBuf::from);
        Ok(HookCall {
            events: seen
                .into_iter()
                .chain(news)
                .map(|kind| Event::of(&common.session_id, kind))
                .collect(),
            logs: common.transcript_path.into_iter().chain(of_subagent).collect(),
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

    /// `continue: false` is not honoured, and makes a denied tool run.
    fn reply(&self, call: &HookCall, reply: Reply<'_>) -> Value {
        hooks::shared_reply(call, reply)
    }

    /// The daemon is shared between sessions, and a signal would close the user's terminal UI.
    fn interrupt(&self, call: &HookCall, environment: &Environment) -> bool {
        let Some(agent) = &call.agent else { return true };
        let is_ending = match super::home(environment) {
            _ if agent.has_any(EXEC) => agent.id.signal(Signal::INT),
            Some(home) if agent.has_any(DAEMON) => daemon::interrupt(&home, &call.input).is_some(),
            _ => false,
        };
        // Codex kills this hook as the turn ends. A reply before that would reach the model.
        if is_ending {
            std::thread::sleep(daemon::PATIENCE);
        }
        is_ending
    }

    /// Its terminals put what is typed in them into one history. The daemon takes prompts from any client.
    fn stated_origin(&self, call: &HookCall, environment: &Environment) -> PromptOrigin {
        if call.is_from_subagent() {
            return PromptOrigin::Automatic;
        }
        if !is_in_daemon(call) {
            return PromptOrigin::Unknown;
        }
        let history = super::home(environment).unwrap_or_default().join("history.jsonl");
        let tail = last_lines(&history, 1 << 20);
        let mut entries =
            tail.lines().rev().filter_map(|it| serde_json::from_str::<Value>(it).ok());
        match entries.find(|entry| entry["session_id"] == call.session_id) {
            Some(latest) if latest["text"] == call.input["prompt"] => PromptOrigin::Unknown,
            _ => PromptOrigin::Automatic,
        }
    }

    fn front_ends(&self, call: &HookCall) -> Vec<Caller> {
        if is_in_daemon(call) {
            return Caller::all_named(super::NAME);
        }
        Vec::from_iter(call.agent.as_ref().and_then(|agent| Caller::of(&agent.id)))
    }

    fn message(&self, call: &HookCall, words: &str) -> Option<Value> {
        hooks::shared_message(call, words)
    }

    fn may_listen(&self, _: &HookCall) -> bool {
        true
    }

    fn listens_after(&self, call: &HookCall) -> bool {
        matches!(call.event_name.as_str(), "SessionStart" | "Stop")
            && call.info.interactive == Some(true)
    }

    fn wake(&self, call: &HookCall, agent: &[String]) -> Result<Woken, String> {
        let mut command = Command::new(agent.first().map_or(super::NAME, String::as_str));
        command.args([
            "queue",
            &format!("--thread={}", call.session_id),
            "--message",
            WAKING_WORDS,
        ]);
        match command.stdin(Stdio::null()).output() {
            Ok(ended) if ended.status.success() => Ok(Woken::Already),
            Ok(ended) => Err(format!(
                "`codex queue` failed: {}",
                String::from_utf8_lossy(&ended.stderr).trim()
            )),
            Err(error) => Err(format!("cannot run `codex queue`: {error}")),
        }
    }

    /// Only the daemon takes an answer from outside. Editors run a server of their own, which has no socket.
    fn question_dialog(&self, call: &HookCall) -> Option<Dialog> {
        Some(if is_in_daemon(call) { Dialog::Shown } else { Dialog::Hidden })
    }

    fn close_dialog(
        &self,
        call: &HookCall,
        answers: &Answers,
        environment: &Environment,
    ) -> Result<(), String> {
        let answered =
            super::home(environment).and_then(|home| daemon::answer(&home, &call.input, answers));
        answered.ok_or_else(|| {
            "Codex's daemon did not take the answer; give it in Codex's own terminal".into()
        })
    }

    fn timeout(&self, call: &HookCall, environment: &Environment) -> Duration {
        let project = call.info.cwd.as_deref().map(|folder| Path::new(folder).join(".codex"));
        TABLE.timeout(
            super::home(environment).into_iter().chain(project).map(|it| it.join("hooks.json")),
            &call.event_name,
            environment,
        )
    }

    fn settings_files(&self, environment: &Environment) -> Vec<(PathBuf, Edit)> {
        let edits: [(_, Edit); 2] = [
            ("hooks.json", |text, wanted| TABLE.register(text, wanted)),
            ("config.toml", config::register),
        ];
        super::home(environment)
            .iter()
            .flat_map(|home| edits.map(|(name, edit)| (home.join(name), edit)))
            .collect()
    }

    fn installed(&self, settings: &str) -> Result<Installed, SettingsFault> {
        TABLE.installed(settings)
    }

    fn obstacles(&self, environment: &Environment) -> Vec<String> {
        self.obstacles_to(&[], environment)
    }

    fn obstacles_to(&self, words: &[String], environment: &Environment) -> Vec<String> {
        super::home(environment)
            .map(|home| config::obstacles(&home, &TABLE, words, environment))
            .unwrap_or_default()
    }

    fn inject(&self, launch: &Launch<'_>) -> Result<Injection, Refusal> {
        super::one_run::inject(&TABLE, launch)
    }
}
