//! Codex's hook calls, the replies that it obeys, and how its turn is ended, which no reply can do.

use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::{Value, json};

use super::{Codex, config};
use crate::model::event::payload::SessionInfo;
use crate::model::event::{Event, Presence};
use crate::os::process::Signal;
use crate::os::system::Environment;
use crate::sources::hooks::{
    self, Caller, Common, Edit, HookCall, HookTable, Hooks, Installed, Point, Reply, SettingsFault,
};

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
const DAEMON_PATIENCE: Duration = Duration::from_secs(2);

impl Hooks for Codex {
    fn read_call(&self, input: Value, _: &Environment) -> Result<HookCall, String> {
        let (common, agent) = (Common::read(&input)?, Caller::named(super::NAME));
        let is_root = common.agent_id.is_none();
        // In code mode a call has another id here than in the log, so calls come from the log alone.
        let (point, news) = match common.hook_event_name.as_str() {
            "PreToolUse" => (Point::Tool(hooks::tool_input(&input)), None),
            "PostToolUse" => (Point::Step, None),
            "UserPromptSubmit" => (Point::Prompt { is_from_person: is_root }, is_root.then(hooks::prompted)),
            "PermissionRequest" => {
                (Point::Permission { call: hooks::tool_input(&input), is_dialog_shown: false }, None)
            }
            "Stop" => (Point::TurnEnd { is_forced: input["stop_hook_active"] == true }, None),
            "SessionEnd" => (Point::Exit, Some(hooks::presence(Presence::Gone))),
            _ => (Point::Passing, None),
        };
        let interactive = agent.as_ref().map(|agent| !agent.has_any(EXEC));
        let seen = agent.as_ref().filter(|_| point != Point::Exit).map(Caller::seen);
        let of_subagent = input["agent_transcript_path"].as_str().map(PathBuf::from);
        Ok(HookCall {
            events: seen.into_iter().chain(news).map(|kind| Event::of(&common.session_id, kind)).collect(),
            logs: common.transcript_path.into_iter().chain(of_subagent).collect(),
            info: SessionInfo { interactive, ..super::introduction(&common.session_id, common.cwd.as_deref()) },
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
            Some(home) if agent.has_any(&["app-server"]) => interrupt_through_daemon(&home, &call.input).is_some(),
            _ => false,
        };
        // Codex kills this hook as the turn ends. A reply before that would reach the model.
        if is_ending {
            std::thread::sleep(DAEMON_PATIENCE);
        }
        is_ending
    }

    fn starts_turns_unasked(&self) -> bool {
        true
    }

    fn continues_while_held(&self) -> bool {
        true
    }

    fn counts_after_calls(&self) -> bool {
        true
    }

    fn takes_messages(&self) -> bool {
        true
    }

    fn message(&self, call: &HookCall, words: &str) -> Option<Value> {
        hooks::shared_message(call, words)
    }

    fn timeout(&self, call: &HookCall, environment: &Environment) -> Duration {
        let project = call.info.cwd.as_deref().map(|folder| Path::new(folder).join(".codex"));
        TABLE.timeout(
            super::home(environment).into_iter().chain(project).map(|it| it.join("hooks.json")),
            &call.event_name,
        )
    }

    fn settings_files(&self, environment: &Environment) -> Vec<(PathBuf, Edit)> {
        let edits: [(_, Edit); 2] =
            [("hooks.json", |text, wanted| TABLE.register(text, wanted)), ("config.toml", config::register)];
        super::home(environment).iter().flat_map(|home| edits.map(|(name, edit)| (home.join(name), edit))).collect()
    }

    fn installed(&self, settings: &str) -> Result<Installed, SettingsFault> {
        TABLE.installed(settings)
    }

    fn obstacles(&self, environment: &Environment) -> Vec<String> {
        super::home(environment).map(|home| config::obstacles(&home, &TABLE, environment)).unwrap_or_default()
    }
}

fn interrupt_through_daemon(home: &Path, call: &Value) -> Option<()> {
    let stream = UnixStream::connect(home.join("app-server-control/app-server-control.sock")).ok()?;
    stream.set_read_timeout(Some(DAEMON_PATIENCE)).ok()?;
    let (mut socket, _) = tungstenite::client("ws://localhost/", stream).ok()?;
    let mut ask = |method: &str, params: Value| {
        socket.send(json!({"id": method, "method": method, "params": params}).to_string().into()).ok()?;
        let mut answers = std::iter::from_fn(|| socket.read().ok())
            .filter_map(|it| serde_json::from_slice::<Value>(&it.into_data()).ok());
        answers.find(|answer| answer["id"] == method)?.get("result").map(drop)
    };
    ask("initialize", json!({"clientInfo": {"name": "sb", "version": env!("CARGO_PKG_VERSION")}}))?;
    // A goal would start the next turn by itself. This fails where there is none.
    ask("thread/goal/set", json!({"threadId": call["session_id"], "status": "paused"}));
    let thread = call.get("agent_id").unwrap_or(&call["session_id"]);
    ask("turn/interrupt", json!({"threadId": thread, "turnId": call["turn_id"]}))
}
