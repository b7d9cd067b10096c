//! What `sb hook` and `sb hooks` need to know of an agent.

mod background;
mod caller;
mod one_run;
mod plugin;
mod settings;
mod table;

use std::path::PathBuf;
use std::time::Duration;

pub use background::background_work;
pub use caller::Caller;
pub use one_run::{
    Injection, Launch, ONE_RUN_VARIABLE, Refusal, flag_against_hooks, unobstructed,
    variable_against_hooks,
};
pub use plugin::Plugin;
use serde::Deserialize;
use serde_json::{Value, json};
pub use settings::{
    Syntax, parse_toml, project_files, read_settings, switched_off, unreadable_hooks,
};
pub use table::{HookTable, Shape, runs_our_hook};

use crate::model::call::questions::Answers;
use crate::model::event::payload::{Note, Process, SessionInfo, TurnEnd};
use crate::model::event::prompt::PromptOrigin;
use crate::model::event::{Event, Kind, Presence, ToolInput};
use crate::os::system::Environment;
use crate::sources::kit::json::Loose;
use crate::sources::kit::thread::Ending;

/// Where in its work the agent has called.
#[derive(Clone, Debug, PartialEq)]
pub enum Point {
    /// Before a tool runs.
    Tool(ToolInput),
    /// After a response's tools, before the next model request.
    Step,
    /// Before a prompt is sent.
    Prompt,
    /// The agent asks its user for permission, and takes an answer from the hook too.
    Permission { call: ToolInput, dialog: Dialog },
    /// The model has finished. Another hook or a goal may make the agent go on with no prompt, and
    /// `is_forced` says that this very turn came about that way.
    TurnEnd { is_forced: bool },
    /// The agent cannot be held here.
    Passing,
    /// The agent waits for a prompt, and does not wait for this call.
    Idle,
    /// The agent is exiting.
    Exit,
}

/// Whether the agent shows its own dialog while `sb` waits for an answer.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Dialog {
    Shown,
    /// It comes only after the hook has replied.
    Hidden,
}

/// How an idle agent comes to start a turn.
#[derive(Clone, Copy, PartialEq)]
pub enum Woken {
    /// It has been told to.
    Already,
    /// By [`WAKING_WORDS`] on standard error, and this exit status.
    ByExit(u8),
    /// By the reply that carries the message.
    ByTheMessage,
}

/// The prompt of a turn that is started for a message.
pub const WAKING_WORDS: &str = "The operator has sent you a message through sb.";

impl Point {
    pub fn can_hold(&self) -> bool {
        matches!(
            self,
            Self::Tool(_) | Self::Step | Self::Prompt | Self::TurnEnd { is_forced: true }
        )
    }
}

#[derive(Debug)]
pub struct HookCall {
    /// The agent's name for this kind of call.
    pub event_name: String,
    /// The top-level session where the agent tells it, also for a call from a subagent.
    pub session_id: String,
    pub point: Point,
    /// The session's logs, its subagents' included. They need not exist yet.
    pub logs: Vec<PathBuf>,
    pub info: SessionInfo,
    /// What the call shows that the log may not yet, under the session or its subagent.
    pub events: Vec<Event>,
    /// The agent's process, if it can be found.
    pub agent: Option<Caller>,
    /// The whole call, for what only its agent knows how to use.
    pub input: Value,
}

impl HookCall {
    /// Agents that took the shape of Claude Code's calls name the subagent that makes one.
    pub fn is_from_subagent(&self) -> bool {
        self.input["agent_id"].is_string()
    }

    /// A call with no logs and no events yet, from `agent` if its process was found.
    pub fn new(
        input: &Value,
        event_name: &str,
        session_id: &str,
        point: Point,
        info: SessionInfo,
        agent: Option<Caller>,
    ) -> Result<Self, String> {
        Event::check_session_id(session_id)?;
        let event_name = event_name.to_owned();
        let session_id = session_id.to_owned();
        let mut call = Self {
            event_name,
            session_id,
            point,
            logs: Vec::new(),
            info,
            events: Vec::new(),
            agent,
            input: input.clone(),
        };
        match (&call.point, &call.agent) {
            (Point::Exit, _) => call.tell(presence(Presence::Gone)),
            (_, Some(agent)) => call.tell(agent.seen()),
            _ => {}
        }
        if matches!(call.point, Point::Prompt) {
            call.tell(prompted());
        }
        Ok(call)
    }

    /// Marks it as a subagent's, for an agent that says so in another way.
    pub fn set_subagent(&mut self, id: &str) {
        self.input["agent_id"] = id.into();
    }

    pub fn tell(&mut self, kind: Kind) {
        self.events.push(Event::of(&self.session_id, kind));
    }

    /// Shows the waiting call before the log does, where both give it the same id.
    pub fn tell_of_tool(&mut self) {
        if let Point::Tool(ToolInput { name, tool_call_id: Some(id), arguments }) = &self.point {
            self.events.push(Event::tool_call(&self.session_id, id, name, arguments.clone()));
        }
    }

    /// The ids of the calls whose end a [`Point::Step`] follows. Empty if it names none.
    pub fn ended_calls(&self) -> Vec<String> {
        let calls = self.input["tool_calls"].items().iter().chain([&self.input]);
        calls
            .filter_map(|call| call["tool_call_id"].owned().or(call["tool_use_id"].owned()))
            .collect()
    }

    /// Whether the turn that ends went on only because a hook had sent it back.
    pub fn is_forced_on(&self) -> bool {
        matches!(self.point, Point::TurnEnd { is_forced: true })
            || self.input["stop_hook_active"] == true
    }

    pub fn tells_of_turn_end(&self) -> bool {
        self.events.iter().any(|event| matches!(event.kind, Kind::TurnEnd(_)))
    }

    /// Interrupts an agent that nobody attends. The same signal would close a person's UI.
    pub fn interrupt_if_unattended(&self) -> bool {
        match &self.agent {
            Some(agent) => self.info.interactive == Some(false) && agent.interrupt(),
            None => true,
        }
    }
}

/// What Claude Code's calls share with those of the agents that took their shape.
#[derive(Deserialize)]
pub struct Common {
    pub session_id: String,
    pub hook_event_name: String,
    pub transcript_path: Option<PathBuf>,
    pub cwd: Option<String>,
    pub agent_id: Option<String>,
}

impl Common {
    pub fn read(input: &Value) -> Result<Self, String> {
        let common = Self::deserialize(input).map_err(|error| error.to_string())?;
        Event::check_session_id(&common.session_id).map(|()| common)
    }
}

pub fn tool_input(input: &Value) -> ToolInput {
    ToolInput {
        name: input["tool_name"].as_str().unwrap_or("tool").to_owned(),
        tool_call_id: input["tool_call_id"]
            .as_str()
            .or(input["tool_use_id"].as_str())
            .map(str::to_owned),
        arguments: input["tool_input"].clone(),
    }
}

/// Those of an agent's `words` that are among the flags listed, each with its value after `=`.
pub fn flags_among(words: &[String], switches: &[&str], valued: &[&str]) -> Vec<String> {
    let mut kept = Vec::new();
    for (at, word) in words.iter().enumerate().take_while(|(_, word)| *word != "--") {
        let name = word.split('=').next().unwrap_or_default();
        match words.get(at + 1) {
            _ if switches.contains(&name) || valued.contains(&name) && name != word => {
                kept.push(word.clone())
            }
            Some(value) if valued.contains(&name) && name.starts_with("--") => {
                kept.push(format!("{name}={value}"))
            }
            Some(value) if valued.contains(&name) => kept.extend([word.clone(), value.clone()]),
            _ => {}
        }
    }
    kept
}

/// For an agent with no log that `sb` reads: the prompt, the call, its result or the turn's end, from the hook alone.
pub fn tell_without_log(call: &mut HookCall, input: &Value, result: &Value) {
    call.tell_of_tool();
    match (&call.point, tool_input(input).tool_call_id) {
        (Point::Prompt, _) => {
            call.tell(Kind::TurnStart(Note { text: input["prompt"].owned(), ..Note::default() }))
        }
        (Point::TurnEnd { .. }, _) => call.tell(finished()),
        (Point::Step, Some(id)) => {
            let has_failed = call.event_name.ends_with("Failure")
                || result.clone().decoded()["exitCode"].as_i64().is_some_and(|code| code != 0);
            let text = result.clone().into_words();
            let ending = if has_failed { Ending::of_error(&text) } else { Ending::Succeeded };
            call.events.push(Event::tool_call(
                &call.session_id,
                &id,
                &tool_input(input).name,
                input["tool_input"].clone(),
            ));
            call.tell(Kind::ToolResult(ending.answer(&id, Some(text))));
        }
        _ => {}
    }
}

pub fn presence(presence: Presence) -> Kind {
    let waiting_for = (presence == Presence::Waiting).then(|| "permission prompt".to_owned());
    Kind::Process(Process { presence: Some(presence), waiting_for, ..Process::default() })
}

pub fn prompted() -> Kind {
    Kind::SessionState(Box::new(SessionInfo {
        status: Some("running".into()),
        ..SessionInfo::default()
    }))
}

pub fn finished() -> Kind {
    Kind::TurnEnd(TurnEnd::because(crate::sources::kit::thread::FINISHED))
}

/// What the agent is to do.
#[derive(Clone, Copy)]
pub enum Reply<'a> {
    /// End the turn, without running a waiting tool.
    Stop(&'a str),
    /// Leave out this call, and go on.
    Refuse(&'a str),
    /// Take this as the user's yes to its own prompt.
    Permit,
}

/// The replies in which Claude Code and Codex agree.
pub fn shared_reply(call: &HookCall, reply: Reply<'_>) -> Value {
    let specific = |mut fields: Value| {
        fields["hookEventName"] = call.event_name.clone().into();
        json!({"hookSpecificOutput": fields})
    };
    match (&call.point, reply) {
        (_, Reply::Permit) => specific(json!({"decision": {"behavior": "allow"}})),
        (Point::Permission { .. }, Reply::Stop(why) | Reply::Refuse(why)) => {
            specific(json!({"decision": {"behavior": "deny", "message": why}}))
        }
        (Point::Tool(_), Reply::Stop(why) | Reply::Refuse(why)) => {
            specific(json!({"permissionDecision": "deny", "permissionDecisionReason": why}))
        }
        (Point::Prompt, Reply::Stop(why) | Reply::Refuse(why)) => {
            json!({"decision": "block", "reason": why})
        }
        // At a turn's end, any words would start another.
        (Point::TurnEnd { .. }, Reply::Stop(why) | Reply::Refuse(why)) => {
            json!({"continue": false, "stopReason": why})
        }
        // This is what the model reads when it goes on.
        (_, Reply::Stop(why) | Reply::Refuse(why)) => specific(json!({"additionalContext": why})),
    }
}

/// A message, in the way of Claude Code and those that took its shape.
pub fn shared_message(call: &HookCall, words: &str) -> Option<Value> {
    match call.point {
        Point::Step | Point::Prompt => Some(json!({
            "hookSpecificOutput": {"hookEventName": call.event_name, "additionalContext": words},
            "systemMessage": words,
        })),
        Point::TurnEnd { .. } => Some(json!({"decision": "block", "reason": words})),
        _ => None,
    }
}

/// How `sb` wants to be registered.
pub struct Registration<'a> {
    pub command: &'a str,
    /// The agent is to stop if the hook cannot run.
    pub fails_closed: bool,
}

/// What an agent's settings say of `sb`.
#[derive(Debug, Default, PartialEq, serde::Serialize, Deserialize)]
pub struct Installed {
    pub command: Option<String>,
    pub events: Vec<String>,
    pub missing_events: Vec<String>,
}

/// A fault at a byte offset in the agent's settings.
pub type SettingsFault = (usize, String);

/// A file's text with `sb` registered as given or, with None, not at all. No text is no file.
pub type Edit = fn(&str, Option<&Registration<'_>>) -> Result<String, SettingsFault>;

/// What is always true of one agent's hooks.
#[derive(Clone, Copy)]
pub struct Capabilities {
    /// Whether any of its calls can carry the operator's words.
    pub takes_messages: bool,
    /// It gives up on a hook long before a request expires, so a request must outlive its call.
    pub has_short_timeout: bool,
    /// It can start a turn without calling the hook for a prompt, so the end of one is the place to hold it.
    pub starts_turns_unasked: bool,
    /// It may call its model again while a hook holds a tool.
    pub continues_while_held: bool,
    /// It writes a response's usage only after the calls that the response makes.
    pub counts_after_calls: bool,
    /// What its hooks leave uncovered, to be said when they are installed.
    pub caveats: &'static [&'static str],
}

impl Capabilities {
    /// It waits for its hooks, calls them before each turn, and takes no messages.
    pub const PLAIN: Self = Self {
        takes_messages: false,
        has_short_timeout: false,
        starts_turns_unasked: false,
        continues_while_held: false,
        counts_after_calls: false,
        caveats: &[],
    };
}

pub trait Hooks {
    fn capabilities(&self) -> Capabilities;

    fn read_call(&self, input: Value, environment: &Environment) -> Result<HookCall, String>;

    fn reply(&self, call: &HookCall, reply: Reply<'_>) -> Value;

    /// What input that cannot be read is taken for: a call of some tool, in some session.
    fn unknown_call(&self) -> HookCall {
        HookCall {
            event_name: "PreToolUse".into(),
            session_id: String::new(),
            point: Point::Tool(tool_input(&Value::Null)),
            logs: Vec::new(),
            info: SessionInfo::default(),
            events: Vec::new(),
            agent: None,
            input: Value::Null,
        }
    }

    /// Shows the user some words, and changes nothing.
    fn warning(&self, words: &str) -> Option<Value> {
        Some(json!({"systemMessage": words}))
    }

    /// Ends an agent that goes on calling its model however it is answered.
    fn terminate(&self, _call: &HookCall) {}

    /// The words of the prompt that this call is about.
    fn prompt_text(&self, call: &HookCall) -> Option<String> {
        Some(call.input.get("prompt")?.clone().into_words())
    }

    /// What the agent itself says of who sent that prompt. It may read its records for this.
    fn stated_origin(&self, _call: &HookCall, _environment: &Environment) -> PromptOrigin {
        PromptOrigin::Unknown
    }

    /// The processes at whose terminals a person could have typed it.
    fn front_ends(&self, call: &HookCall) -> Vec<Caller> {
        Vec::from_iter(call.agent.as_ref().and_then(|agent| Caller::of(&agent.id)))
    }

    /// The reply that lets this call pass and gives the model these words. None where it cannot.
    fn message(&self, _call: &HookCall, _words: &str) -> Option<Value> {
        None
    }

    /// Whether this call, made in the background, may wait until there is a message to wake the agent for.
    fn may_listen(&self, _call: &HookCall) -> bool {
        false
    }

    /// It makes no call in the background, so this one is to start it.
    fn listens_after(&self, _call: &HookCall) -> bool {
        false
    }

    /// `agent` is the command line of its process, if that is known.
    fn wake(&self, _call: &HookCall, _agent: &[String]) -> Result<Woken, String> {
        Ok(Woken::ByTheMessage)
    }

    /// For an agent that tells of a question only as a tool that is about to run: whether it can be answered, and how.
    fn question_dialog(&self, _call: &HookCall) -> Option<Dialog> {
        None
    }

    /// The reply that answers its question. With None, the call is refused with the answers as the reason.
    fn answer(&self, _call: &HookCall, _answers: &Answers) -> Option<Value> {
        None
    }

    /// Answers a question that it shows after its hook has replied.
    fn close_dialog(
        &self,
        _call: &HookCall,
        _answers: &Answers,
        _environment: &Environment,
    ) -> Result<(), String> {
        Ok(())
    }

    /// Whether input that came through another agent's settings is from this one.
    fn is_own_call(&self, _input: &Value, _environment: &Environment) -> bool {
        false
    }

    /// Whether input that came through its own settings is from some other program.
    fn is_foreign_call(&self, _input: &Value) -> bool {
        false
    }

    /// The one lasting folder that its sandbox lets a hook write to, if it runs in one.
    fn sandbox_folder(&self, _environment: &Environment) -> Option<PathBuf> {
        None
    }

    /// For an agent whose turn no reply can end: ends it another way. False if there is none.
    fn interrupt(&self, _call: &HookCall, _environment: &Environment) -> bool {
        true
    }

    /// The response that made this call of a tool is yet to reach the log, which is written a moment later.
    fn log_lacks_response(&self, _call: &HookCall) -> bool {
        false
    }

    /// How long the agent will wait for this call.
    fn timeout(&self, call: &HookCall, environment: &Environment) -> Duration;

    /// The files to change, the one that holds the hooks first.
    fn settings_files(&self, environment: &Environment) -> Vec<(PathBuf, Edit)>;

    fn installed(&self, settings: &str) -> Result<Installed, SettingsFault>;

    /// What would keep installed hooks from holding the agent, each with its fix.
    fn obstacles(&self, _environment: &Environment) -> Vec<String> {
        Vec::new()
    }

    /// The same for an agent that is about to be started with these words.
    fn obstacles_to(&self, _words: &[String], environment: &Environment) -> Vec<String> {
        self.obstacles(environment)
    }

    /// What gives it the hooks for one run. That must switch off none of its own protections.
    fn inject(&self, _launch: &Launch<'_>) -> Result<Injection, Refusal> {
        Err(Refusal::NeedsInstall)
    }
}
