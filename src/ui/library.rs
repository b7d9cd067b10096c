//! The library's front door.

use std::path::Path;
use std::time::Duration;

use crate::app::context::Setup;
use crate::app::control::Passage;
use crate::app::door::{Door, Emit, GetChanges, GetHealth, Owner, PassGate, SetPolicy};
use crate::config::Paths;
use crate::error::{Error, Result};
use crate::model::event::{Envelope, Event};
use crate::model::health::Snapshot;
use crate::model::policy::{Action, Layer};
use crate::os::system::Environment;

/// The usual settings of a policy. Those that are left unset stay as they were.
/// [`Cockpit::set_policy`] takes every other one.
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize)]
#[non_exhaustive]
pub struct Limits {
    /// Cost in US dollars, subagents included.
    pub max_cost_usd: Option<f64>,
    /// Uncached input plus output tokens, subagents included.
    pub max_total_tokens: Option<u32>,
    /// Model responses, subagents included.
    pub max_steps: Option<u32>,
    /// Minutes spent working: not idle, held or paused.
    pub max_runtime_minutes: Option<f64>,
    /// What a breach does.
    pub action: Option<Action>,
    /// Tool rules for calls that need approval, such as `Bash(git push*)`.
    pub ask: Vec<String>,
    /// Tool rules for calls that are refused.
    pub deny: Vec<String>,
}

/// A handle on one state folder. Any number of handles and processes can share the folder;
/// open one for each thread.
pub struct Cockpit {
    door: Door,
}

impl Cockpit {
    /// Opens the folder and the settings that the `sb` command uses.
    ///
    /// # Errors
    /// If the settings are invalid, or the store cannot be opened.
    pub fn open_default() -> Result<Self> {
        Self::with_paths(Paths::resolve(None, None)?)
    }

    /// Opens `state_dir`, creating it if need be. Settings come from a `config.toml` inside it.
    ///
    /// # Errors
    /// If the settings are invalid, or the store cannot be opened.
    pub fn open(state_dir: impl AsRef<Path>) -> Result<Self> {
        Self::with_paths(Paths::within(state_dir.as_ref()))
    }

    fn with_paths(paths: Paths) -> Result<Self> {
        Ok(Self { door: Door::open(Setup::load(paths, Environment::of_process())?, "library")? })
    }

    /// Stores an event and applies the session's policy. Returns its `seq`, or None if an event
    /// with its id was stored before. A breach is not an error.
    ///
    /// # Errors
    /// If the session id is invalid, or the store cannot be written.
    pub fn append(&self, event: Event) -> Result<Option<i64>> {
        Ok(self.append_all([event])?.pop().flatten())
    }

    /// The same for many events, which are stored together or not at all.
    ///
    /// # Errors
    /// As for [`Cockpit::append`].
    pub fn append_all(&self, events: impl IntoIterator<Item = Event>) -> Result<Vec<Option<i64>>> {
        self.door.run(Emit(events.into_iter().collect()))
    }

    /// Up to `limit` events of any session after `after_seq`, oldest first. Start from 0, and
    /// pass the last `seq` that you got to go on.
    ///
    /// # Errors
    /// If the store cannot be read.
    pub fn tail(&self, after_seq: i64, limit: usize) -> Result<Vec<Envelope>> {
        let mut envelopes = Vec::new();
        let mut after_seq = after_seq;
        let mut has_more = true;
        while has_more && envelopes.len() < limit {
            let changes = self.door.ask(GetChanges {
                session_id: None,
                after_seq,
                most: limit - envelopes.len(),
            })?;
            after_seq = changes.through_seq;
            has_more = changes.has_more;
            envelopes.extend(changes.events);
        }
        Ok(envelopes)
    }

    /// A session's health now, from what is stored. `session` is its id, a unique prefix or `last`.
    ///
    /// # Errors
    /// [`Error::NotFound`] if there is no such session.
    pub fn snapshot(&self, session: &str) -> Result<Snapshot> {
        self.door.ask(GetHealth::Now(session.into()))
    }

    /// Asks whether the session may go on, and waits while it is held: for `timeout`, or until
    /// its request is decided or expires. Call it before each step.
    ///
    /// # Errors
    /// [`Error::NotFound`] if there is no such session.
    pub fn gate(&self, session: &str, timeout: Option<Duration>) -> Result<Passage> {
        Ok(self.door.run(PassGate { session: session.into(), timeout })?.passage)
    }

    /// The operator's messages to the session, oldest first. Each is given once. Call it after the gate.
    ///
    /// # Errors
    /// [`Error::NotFound`] if there is no such session.
    pub fn messages(&self, session: &str) -> Result<Vec<String>> {
        self.door.run(crate::app::door::CollectMessages(session.into()))
    }

    /// Sets limits for one session, which need not exist yet. `policy` is the TOML of a policy file.
    ///
    /// # Errors
    /// [`Error::Invalid`] for an unknown setting or a value out of range.
    pub fn set_policy(&self, session_id: &str, policy: &str) -> Result<()> {
        let layer = Layer::from_toml(policy).map_err(|fault| {
            Error::in_text(Path::new("policy"), policy, fault.offset, &fault.cause)
        })?;
        self.set_layer(session_id, layer)
    }

    /// The same from [`Limits`].
    ///
    /// # Errors
    /// [`Error::Invalid`] for a value out of range, or a rule that can match nothing.
    pub fn set_limits(&self, session_id: &str, limits: &Limits) -> Result<()> {
        // Read as a file is, so that both are held to the same bounds.
        let text = toml::to_string(limits).map_err(|fault| Error::Invalid(fault.to_string()))?;
        let layer = Layer::from_toml(&text).map_err(|fault| Error::Invalid(fault.cause))?;
        self.set_layer(session_id, layer)
    }

    fn set_layer(&self, session_id: &str, layer: Layer) -> Result<()> {
        let owner = Owner::Session(session_id.into());
        self.door.run(SetPolicy { owner, layer, resets: false })?;
        Ok(())
    }
}
