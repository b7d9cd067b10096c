//! What an agent of your own sends: its events, its telemetry, and its visits to the gate.

use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::{Call, Command, Notice, Request};
use crate::app::context::Setup;
use crate::app::control::unchecked::{UncheckedStep, patience_with_lock, remains, try_to_check};
use crate::app::control::{self, GateRequest, Passage};
use crate::app::inspect;
use crate::config::Paths;
use crate::error::{Error, Result};
use crate::model::event::Event;
use crate::model::event::payload::SessionInfo;
use crate::model::health::Snapshot;
use crate::model::health::gate::Fallback;
use crate::model::policy::Layer;
use crate::os::system::Environment;
use crate::sources::otlp::{self, Encoding, Signal, Unreadable};

/// Stores live events together or not at all, and applies the policy.
#[derive(Serialize, Deserialize)]
pub struct Emit(pub Vec<Event>);

impl Command for Emit {
    /// Each event's `seq`, or None for one that was stored before.
    type Answer = Vec<Option<i64>>;
    const LOOSENS_CONTROL_AS: &'static [&'static str] = &[];

    fn carry_out(self, call: &Call<'_>) -> Result<Self::Answer> {
        control::emit(call.context()?, self.0)
    }
}

/// Makes a session known, with its limits, before its agent has reported anything.
#[derive(Serialize, Deserialize, schemars::JsonSchema)]
pub struct Announce {
    /// One is made up if there is none.
    pub session_id: Option<String>,
    #[serde(alias = "engine")]
    pub agent: Option<String>,
    pub goal: Option<String>,
    pub title: Option<String>,
    pub cwd: Option<String>,
    pub provider: Option<String>,
    pub model: Option<String>,
    #[serde(rename = "health_policy")]
    pub limits: Option<Layer>,
}

impl Command for Announce {
    type Answer = Snapshot;
    const LOOSENS_CONTROL_AS: &'static [&'static str] = &[];

    fn carry_out(self, call: &Call<'_>) -> Result<Snapshot> {
        let Self { session_id, agent, goal, title, cwd, provider, model, limits } = self;
        let info =
            SessionInfo { agent, goal, title, cwd, provider, model, ..SessionInfo::default() };
        let context = call.context()?;
        inspect::health(
            context,
            control::announce(context, session_id, info, limits, &call.actor())?,
        )
    }
}

/// Waits while the session is held.
#[derive(Serialize, Deserialize)]
pub struct PassGate {
    pub session: String,
    pub timeout: Option<Duration>,
}

#[derive(Serialize, Deserialize)]
pub struct Passed {
    pub session_id: String,
    #[serde(with = "PassageForm")]
    pub passage: Passage,
    /// Why the session could not be checked, if it could not.
    pub fault: Option<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Passage")]
enum PassageForm {
    Open,
    Closed(String),
    Refused(String),
    TimedOut(String),
}

impl Command for PassGate {
    type Answer = Passed;
    const LOOSENS_CONTROL_AS: &'static [&'static str] = &[];

    fn carry_out(self, call: &Call<'_>) -> Result<Passed> {
        let Setup { paths, environment, fixed_now, .. } = call.setup();
        if fixed_now.is_some() {
            return self.ask_gate(call);
        }
        let patience = patience_with_lock().min(self.timeout.unwrap_or(Duration::MAX));
        let outcome = try_to_check(
            Instant::now() + patience,
            || self.ask_gate(call),
            |fault| self.fallback(fault, paths, environment),
        );
        match outcome {
            Ok(passed) => Ok(passed),
            Err((fault @ Error::NotFound(_), _)) => Err(fault),
            Err((fault, fallback)) => Ok(Passed::unchecked(self.session, &fault, fallback)),
        }
    }
}

impl PassGate {
    fn ask_gate(&self, call: &Call<'_>) -> Result<Passed> {
        let row = call.session(&self.session)?;
        let on_hold = |request: &Request| {
            call.tell(Notice::Held(Box::new(request.clone())));
            self.timeout
        };
        let request = GateRequest {
            is_cancelled: &|| !call.is_wanted(),
            ..GateRequest::cooperative(row.key, &on_hold)
        };
        Ok(Passed {
            passage: control::drive_gate(call.context()?, &request, None)?,
            session_id: row.id,
            fault: None,
        })
    }

    /// The answer when the settings cannot be read, and so there is no door to ask at.
    pub fn without_settings(self, fault: &Error, paths: &Paths) -> Passed {
        let fallback = self.fallback(fault, paths, &Environment::of_process());
        Passed::unchecked(self.session, fault, fallback)
    }

    fn fallback(&self, fault: &Error, paths: &Paths, environment: &Environment) -> Fallback {
        let step = UncheckedStep {
            session_id: Some(&self.session),
            group: Default::default(),
            call: None,
        };
        remains(&step, paths, environment).fallback(&fault.to_string())
    }
}

impl Passed {
    /// The operator's messages, for an agent that may go on. After a fault they stay queued.
    pub fn collect_messages(&self, door: &super::Door) -> Vec<String> {
        if self.fault.is_some() || !matches!(self.passage, Passage::Open | Passage::Refused(_)) {
            return Vec::new();
        }
        door.run(super::CollectMessages(self.session_id.clone())).unwrap_or_default()
    }

    fn unchecked(session_id: String, fault: &Error, fallback: Fallback) -> Self {
        Self { session_id, passage: fallback.into(), fault: Some(fault.to_string()) }
    }
}

/// Stores the body of one OTLP request, and applies the policy.
#[derive(Serialize, Deserialize)]
pub struct ReceiveTelemetry {
    pub body: Vec<u8>,
    pub encoding: Encoding,
    pub signal: Signal,
}

#[derive(Serialize, Deserialize)]
pub enum Received {
    /// The body of OTLP's answer.
    Taken(Vec<u8>),
    TooMany(String),
    Unreadable(String),
}

impl Command for ReceiveTelemetry {
    type Answer = Received;
    const LOOSENS_CONTROL_AS: &'static [&'static str] = &[];

    fn carry_out(self, call: &Call<'_>) -> Result<Received> {
        let (records, rejection) = match otlp::read_request(&self.body, self.encoding, self.signal)
        {
            Ok(read) => read,
            Err(Unreadable::TooMany(cause)) => return Ok(Received::TooMany(cause)),
            Err(Unreadable::Invalid(cause)) => return Ok(Received::Unreadable(cause)),
        };
        control::report(call.context()?, records)?;
        Ok(Received::Taken(otlp::acknowledgement(rejection, self.encoding, self.signal)))
    }
}
