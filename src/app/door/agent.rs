//! What an agent of your own sends: its events, its telemetry, and its visits to the gate.

use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::{Call, Command, Notice, Request};
use crate::app::context::Setup;
use crate::app::control::unchecked::{PASSING_FAULT, Ruling, Step, rule_on};
use crate::app::control::{self, GateRequest, Passage};
use crate::app::inspect;
use crate::config::Paths;
use crate::error::{Error, Result};
use crate::model::event::Event;
use crate::model::event::payload::SessionInfo;
use crate::model::health::Snapshot;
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
        let started = Instant::now();
        loop {
            let fault = match self.pass(call) {
                Err(fault)
                    if !matches!(fault, Error::NotFound(_)) && call.setup().fixed_now.is_none() =>
                {
                    fault
                }
                outcome => return outcome,
            };
            let Setup { paths, environment, .. } = call.setup();
            let cause = fault.to_string();
            let ruling = rule_on_gate(&self.session, &cause, paths, environment);
            let has_time =
                started.elapsed() < PASSING_FAULT.min(self.timeout.unwrap_or(Duration::MAX));
            if !(fault.may_pass() && matches!(ruling, Ruling::Unsure(_)) && has_time) {
                return Ok(Passed::unchecked(self.session, &cause, ruling));
            }
        }
    }
}

impl PassGate {
    fn pass(&self, call: &Call<'_>) -> Result<Passed> {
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
            passage: control::pass(call.context()?, &request)?,
            session_id: row.id,
            fault: None,
        })
    }

    /// The answer when the settings cannot be read, and so there is no door to ask at.
    pub fn without_settings(self, fault: &Error, paths: &Paths) -> Passed {
        let cause = fault.to_string();
        let ruling = rule_on_gate(&self.session, &cause, paths, &Environment::of_process());
        Passed::unchecked(self.session, &cause, ruling)
    }
}

fn rule_on_gate(session: &str, fault: &str, paths: &Paths, environment: &Environment) -> Ruling {
    rule_on(
        &Step { session_id: Some(session), group: Default::default(), call: None },
        fault,
        paths,
        environment,
    )
}

impl Passed {
    /// The operator's messages, for an agent that may go on. After a fault they stay queued.
    pub fn collect_messages(&self, door: &super::Door) -> Vec<String> {
        if self.fault.is_some() || !matches!(self.passage, Passage::Open | Passage::Refused(_)) {
            return Vec::new();
        }
        door.run(super::CollectMessages(self.session_id.clone())).unwrap_or_default()
    }

    fn unchecked(session_id: String, fault: &str, ruling: Ruling) -> Self {
        let passage = match ruling {
            Ruling::GoOn => Passage::Open,
            Ruling::Refuse(why) => Passage::Refused(why),
            Ruling::Stopped(why) | Ruling::Unsure(why) => Passage::Closed(why),
        };
        Self { session_id, passage, fault: Some(fault.to_owned()) }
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
