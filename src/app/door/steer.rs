//! Acting on a session, or on all of them. A subagent stands for its top-level session.

use serde::{Deserialize, Serialize};

use super::{Call, Command};
use crate::app::control::{self, Branch, Enforcement, Resumption};
use crate::app::inspect;
use crate::error::Result;
use crate::model::event::payload::Checkpoint;
use crate::model::event::{Envelope, Kind};
use crate::model::health::Snapshot;
use crate::model::policy::Layer;

/// Stops it at its next gate.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Pause {
    pub session: String,
    pub reason: Option<String>,
}

impl Command for Pause {
    type Answer = Snapshot;
    const LOOSENS_CONTROL_AS: &'static [&'static str] = &[];

    fn carry_out(self, call: &Call<'_>) -> Result<Snapshot> {
        let context = call.context()?;
        let key = call.root(&self.session)?.key;
        control::pause(context, key, &call.actor(), self.reason.as_deref())?;
        inspect::health(context, key)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Cancel {
    pub session: String,
    pub reason: Option<String>,
}

impl Command for Cancel {
    type Answer = Snapshot;
    const LOOSENS_CONTROL_AS: &'static [&'static str] = &[];

    fn carry_out(self, call: &Call<'_>) -> Result<Snapshot> {
        let context = call.context()?;
        let key = call.root(&self.session)?.key;
        control::cancel(context, key, &call.actor(), self.reason.as_deref())?;
        inspect::health(context, key)
    }
}

/// Lets it go on, and forgives like an approval.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Resume {
    pub session: String,
    pub reason: Option<String>,
    pub limits: Layer,
    /// For an agent that has exited and is to be started again.
    pub prompt: Option<String>,
    /// Open the gate, and start nothing.
    pub stays_down: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Resumed {
    pub health: Snapshot,
    /// The agent's own resume command, if it had exited and was started again.
    pub started: Option<String>,
}

impl Command for Resume {
    type Answer = Resumed;
    const LOOSENS_CONTROL_AS: &'static [&'static str] = &["sessions resume"];

    fn carry_out(self, call: &Call<'_>) -> Result<Resumed> {
        let context = call.context()?;
        let key = call.root(&self.session)?.key;
        let reason = self.reason.as_deref();
        let prompt = self.prompt.as_deref();
        let wish = Resumption { reason, prompt, limits: self.limits, stays_down: self.stays_down };
        let started = control::resume(context, key, &call.actor(), &wish)?.started;
        Ok(Resumed { health: inspect::health(context, key)?, started })
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct PauseAll {
    pub reason: Option<String>,
}

impl Command for PauseAll {
    /// Their ids.
    type Answer = Vec<String>;
    const LOOSENS_CONTROL_AS: &'static [&'static str] = &[];

    fn carry_out(self, call: &Call<'_>) -> Result<Vec<String>> {
        control::pause_all(call.context()?, &call.actor(), self.reason.as_deref())
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct ResumeAll {
    pub reason: Option<String>,
}

impl Command for ResumeAll {
    /// Their ids.
    type Answer = Vec<String>;
    const LOOSENS_CONTROL_AS: &'static [&'static str] = &["sessions resume"];

    fn carry_out(self, call: &Call<'_>) -> Result<Vec<String>> {
        control::resume_all(call.context()?, &call.actor(), self.reason.as_deref())
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct MakeCheckpoint {
    pub session: String,
    pub note: Option<String>,
}

/// The event that records it.
#[derive(Serialize, Deserialize)]
pub struct Checkpointed(#[serde(with = "super::wire::envelope")] pub Envelope);

impl Checkpointed {
    pub fn checkpoint(&self) -> Option<&Checkpoint> {
        match &self.0.event.kind {
            Kind::Checkpoint(checkpoint) => Some(checkpoint),
            _ => None,
        }
    }
}

impl Command for MakeCheckpoint {
    type Answer = Checkpointed;
    const LOOSENS_CONTROL_AS: &'static [&'static str] = &[];

    fn carry_out(self, call: &Call<'_>) -> Result<Checkpointed> {
        let key = call.root(&self.session)?.key;
        control::checkpoint(call.context()?, key, &call.actor(), self.note.as_deref())
            .map(Checkpointed)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct MakeBranch {
    pub session: String,
    /// The checkpoint at or before this event. By default a new one is made.
    pub from: Option<i64>,
    /// With one, it is started too.
    pub prompt: Option<String>,
}

impl Command for MakeBranch {
    type Answer = Branch;
    const LOOSENS_CONTROL_AS: &'static [&'static str] = &[];

    fn carry_out(self, call: &Call<'_>) -> Result<Branch> {
        let key = call.root(&self.session)?.key;
        control::branch(call.context()?, key, &call.actor(), self.from, self.prompt.as_deref())
    }
}

/// Switches all enforcement off.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SwitchOff {
    pub reason: Option<String>,
}

impl Command for SwitchOff {
    /// Whether that changed anything.
    type Answer = bool;
    const LOOSENS_CONTROL_AS: &'static [&'static str] = &["off"];

    fn carry_out(self, call: &Call<'_>) -> Result<bool> {
        switch(call, Enforcement::Off, self.reason.as_deref())
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SwitchOn {
    pub reason: Option<String>,
}

impl Command for SwitchOn {
    type Answer = bool;
    const LOOSENS_CONTROL_AS: &'static [&'static str] = &[];

    fn carry_out(self, call: &Call<'_>) -> Result<bool> {
        switch(call, Enforcement::On, self.reason.as_deref())
    }
}

fn switch(call: &Call<'_>, to: Enforcement, reason: Option<&str>) -> Result<bool> {
    control::switch(call.setup(), to, &call.actor(), reason, &|warning| {
        call.tell(super::Notice::Warning(warning))
    })
}
