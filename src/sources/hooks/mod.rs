//! What `sb hook` and `sb hooks` need to know of an agent.

mod background;
mod call;
mod caller;
mod common;
mod one_run;
mod plugin;
mod settings;
mod table;

use std::path::PathBuf;
use std::time::Duration;

pub use background::background_work;
pub use call::{Dialog, HookCall, Point, WAKING_WORDS, Woken, finished, presence, prompted};
pub use caller::Caller;
pub use common::{Common, flags_among, shared_message, shared_reply, tell_without_log, tool_input};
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
use crate::model::event::payload::SessionInfo;
use crate::model::event::prompt::PromptOrigin;
use crate::os::system::Environment;
use crate::sources::kit::json::Loose;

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
