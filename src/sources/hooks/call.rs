//! One call of an agent's hook, in our own terms.

use std::path::PathBuf;

use serde_json::Value;

use super::Caller;
use crate::model::event::payload::{Process, SessionInfo, TurnEnd};
use crate::model::event::{Event, Kind, Presence, ToolInput};
use crate::sources::kit::json::Loose;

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
