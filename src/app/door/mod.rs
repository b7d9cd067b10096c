//! The one way from a front end to the use cases: typed queries and commands, and a feed of changes.
//!
//! Each is plain data that names sessions by id, and so is its answer. Every one is listed in `app/mod.rs`.

mod agent;
mod alerts;
mod approvals;
mod caches;
mod daemon;
mod feed;
mod handover;
mod history;
mod hooks;
mod machines;
mod merge;
mod messages;
mod notes;
mod overviews;
mod policy;
mod quality;
mod removal;
mod reports;
mod review;
mod sessions;
mod spending;
mod status_line;
mod steer;
mod terminal;
mod upkeep;
mod verification;
mod wire;
mod worktrees;

use std::cell::OnceCell;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub(super) use self::wire::{pack, unpack};
pub use self::{
    agent::*, alerts::*, approvals::*, daemon::*, feed::*, handover::*, history::*, hooks::*,
    machines::*, merge::*, messages::*, notes::*, overviews::*, policy::*, quality::*, removal::*,
    reports::*, review::*, sessions::*, spending::*, status_line::*, steer::*, terminal::*,
    upkeep::*, verification::*, worktrees::*,
};
use super::context::{Context, Setup};
use super::control::Actor;
use super::remote::link::Link;
use crate::error::{Error, Result};
use crate::model::event::Timestamp;
pub use crate::store::quality::Filed;
pub use crate::store::{
    Comment, Place, Problem, ProblemKind, Request, RequestKind, RequestStatus, Scope,
};
use crate::store::{Lock, LockName, SessionRow};

/// Only the table in `app/mod.rs` implements it, so nothing can be left out of that.
pub trait Listed: Serialize + DeserializeOwned {
    /// The name under which it is sent to another machine, if it can be.
    const TRAVELS_AS: Option<&'static str> = None;
}

/// It changes nothing that a person decided or an agent did.
pub trait Query: Listed {
    type Answer: Serialize + DeserializeOwned;

    fn answer(self, call: &Call<'_>) -> Result<Self::Answer>;
}

pub trait Command: Listed {
    type Answer: Serialize + DeserializeOwned;

    /// If it can lift a hold or a limit, the `sb` commands that send it. An agent's own use of those is held.
    const LOOSENS_CONTROL_AS: &'static [&'static str];

    fn carry_out(self, call: &Call<'_>) -> Result<Self::Answer>;
}

/// What a long call tells before its answer.
#[derive(Serialize, Deserialize)]
pub enum Notice {
    /// Bytes done, and bytes in all.
    ReadingEvents(u64, u64),
    StoringBodies(u64, u64),
    /// In percent.
    Indexing(u8),
    Held(Box<Request>),
    /// One line of a long answer.
    Line(String),
    Warning(String),
}

/// The caller's side of a long call.
#[derive(Clone, Copy)]
pub struct Listener<'a> {
    pub hear: &'a dyn Fn(Notice),
    /// Asked now and then. A call that is no longer wanted ends with what it has.
    pub is_waiting: &'a dyn Fn() -> bool,
}

impl Default for Listener<'_> {
    fn default() -> Self {
        Self { hear: &drop, is_waiting: &|| true }
    }
}

/// One front end's connection. Each thread has its own.
pub struct Door {
    setup: Setup,
    /// The front end, as the audit trail names it.
    via: &'static str,
    /// Opened on first use, since `sb off` must work when the store does not.
    context: OnceCell<Context>,
    /// With one, every call goes to that machine instead.
    link: Option<Arc<Link>>,
    caches: caches::QueryCaches,
}

/// While it is kept, hooks leave it to a cockpit to tell the user of a request.
pub struct Attendance {
    _lock: Lock,
}

impl Door {
    pub fn new(setup: Setup, via: &'static str) -> Self {
        Self { setup, via, context: OnceCell::new(), link: None, caches: Default::default() }
    }

    /// Opens the store at once.
    pub fn open(setup: Setup, via: &'static str) -> Result<Self> {
        let door = Self::new(setup, via);
        door.context()?;
        Ok(door)
    }

    /// The other machine that it leads to.
    pub fn host(&self) -> Option<&str> {
        self.link.as_ref().map(|link| link.remote.name.as_str())
    }

    pub fn ask<Q: Query>(&self, query: Q) -> Result<Q::Answer> {
        self.ask_with(query, Listener::default())
    }

    pub fn ask_with<Q: Query>(&self, query: Q, listener: Listener<'_>) -> Result<Q::Answer> {
        if let Some(link) = &self.link {
            return send(link, &query, listener);
        }
        wire::carry(query).answer(&Call { door: self, listener }).map(wire::carry)
    }

    pub fn run<C: Command>(&self, command: C) -> Result<C::Answer> {
        self.run_with(command, Listener::default())
    }

    pub fn run_with<C: Command>(&self, command: C, listener: Listener<'_>) -> Result<C::Answer> {
        debug_assert!(
            self.via != "cli" || C::LOOSENS_CONTROL_AS.is_empty() || is_own_command_line_guarded()
        );
        if let Some(link) = &self.link {
            return send(link, &command, listener);
        }
        wire::carry(command).carry_out(&Call { door: self, listener }).map(wire::carry)
    }

    pub fn setup(&self) -> &Setup {
        &self.setup
    }

    pub fn now(&self) -> Timestamp {
        self.setup.now()
    }

    /// False once its store has been deleted or replaced.
    pub fn is_in_place(&self) -> bool {
        self.context.get().is_none_or(|context| context.store.check_in_place().is_ok())
    }

    pub fn attend(&self) -> Result<Attendance> {
        Ok(Attendance { _lock: self.context()?.store.share(LockName::Cockpit)? })
    }

    fn context(&self) -> Result<&Context> {
        if let Some(context) = self.context.get() {
            return Ok(context);
        }
        let opened = self.setup.open()?;
        Ok(self.context.get_or_init(|| opened))
    }
}

fn send<T: Listed, A: DeserializeOwned>(
    link: &Arc<Link>,
    call: &T,
    listener: Listener<'_>,
) -> Result<A> {
    let host = &link.remote.name;
    // As a constant, this keeps the code for reading its answer out of the program.
    if const { T::TRAVELS_AS.is_none() } {
        return Err(Error::Invalid(format!(
            "this cannot be done from another machine; run it on {host}"
        )));
    }
    let hear = |notice: &_| unpack(notice).into_iter().for_each(listener.hear);
    let answer =
        link.call(T::TRAVELS_AS.unwrap_or_default(), pack(call)?, &hear, listener.is_waiting)?;
    unpack(&answer).map_err(|fault| Error::Remote(format!("{host}: {fault}")))
}

/// The tests run every `sb` command, and so fail for one that `LOOSENS_CONTROL_AS` leaves out.
fn is_own_command_line_guarded() -> bool {
    let arguments: Vec<_> =
        std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned()).collect();
    super::control::loosening_command(&Vec::from_iter(arguments.iter().map(String::as_str)))
        .is_some()
}

/// What a query or a command is handed. Nothing outside this module can look into it.
pub struct Call<'a> {
    door: &'a Door,
    listener: Listener<'a>,
}

impl Call<'_> {
    fn context(&self) -> Result<&Context> {
        self.door.context()
    }

    fn setup(&self) -> &Setup {
        &self.door.setup
    }

    fn caches(&self) -> &caches::QueryCaches {
        &self.door.caches
    }

    fn actor(&self) -> Actor {
        Actor { name: self.setup().environment.user(), via: self.door.via }
    }

    fn tell(&self, notice: Notice) {
        (self.listener.hear)(notice);
    }

    fn is_wanted(&self) -> bool {
        (self.listener.is_waiting)()
    }

    /// A session as a person names it.
    fn session(&self, typed: &str) -> Result<SessionRow> {
        self.context()?.store.find_session(typed)
    }

    /// The top-level session that it is, or is a subagent of.
    fn root(&self, typed: &str) -> Result<SessionRow> {
        self.context()?.store.root_of(self.session(typed)?)
    }

    /// Runs `work` against one consistent view of the store.
    fn read<T>(&self, work: impl FnOnce(&Context) -> Result<T>) -> Result<T> {
        let context = self.context()?;
        context.store.read(|| work(context))
    }
}
