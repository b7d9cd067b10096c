//! Use cases that act on agents. Anyone may evaluate a session; only this module acts on it.

mod adoption;
mod announce;
mod attached;
mod case;
mod checkpoint;
pub mod courier;
mod decide;
mod enforce;
mod freeze;
mod gate;
mod grants;
pub mod handover;
pub mod keeping;
pub mod launch;
pub mod messages;
pub mod notice;
mod pause;
mod plan_limit;
mod policies;
mod policy_check;
mod prompt;
pub mod run;
mod run_check;
mod screening;
mod self_service;
mod snapshots;
mod supervise;
mod switch;
pub mod unchecked;
pub mod visit;
pub mod waking;

pub use announce::announce;
pub use case::SessionView;
pub use checkpoint::{Branch, branch, checkpoint};
pub use decide::{Approval, answer, approve, deny, deny_and_continue, settle};
pub use enforce::{apply_policy, check_in_background};
pub use gate::{GateRequest, drive_gate, enrol, let_go};
pub use grants::{Grant, grants};
pub use keeping::place;
pub use pause::{Resumption, cancel, pause, pause_all, resume, resume_all};
pub use policies::{PolicyEdit, set_policy, write_starter};
pub use policy_check::check_layer;
pub use prompt::relay;
pub use self_service::loosening_command;
pub use supervise::{GRACE_MS, Supervisor, last_words, whole_words};
pub use switch::{Enforcement, switch};

use crate::app::context::Context;
use crate::app::{ingest, install};
use crate::error::Result;
use crate::model::event::Event;
pub use crate::model::health::gate::Passage;

/// Who made a decision, and through what.
#[derive(Clone, Debug)]
pub struct Actor {
    pub name: String,
    pub via: &'static str,
}

impl Actor {
    pub fn operator(context: &Context, via: &'static str) -> Self {
        Self { name: context.setup.environment.user(), via }
    }

    pub fn policy() -> Self {
        Self { name: "sb".into(), via: "policy" }
    }
}

/// Stores an agent's live events, then applies the policy to the sessions that they touched.
/// Returns each event's `seq`, or None for one that was stored before.
pub fn emit(context: &Context, events: Vec<Event>) -> Result<Vec<Option<i64>>> {
    let announced = |event: &Event| Some((event.session_id.clone(), event.kind.call()?.input()));
    let calls: Vec<_> = events.iter().map(announced).collect();
    let appended = ingest::append_events(context, events)?;
    let mut by_session = std::collections::BTreeMap::<_, Vec<_>>::new();
    for (seq, (session_id, call)) in
        appended.seqs.iter().zip(calls).filter_map(|(seq, call)| seq.zip(call))
    {
        by_session.entry(session_id).or_default().push((seq, call));
    }
    for (session_id, calls) in by_session {
        screening::screen_announced(context, &session_id, &calls)?;
    }
    for session in appended.sessions {
        apply_policy(context, session)?;
    }
    Ok(appended.seqs)
}

/// The same for what an agent's telemetry tells.
pub fn report(context: &Context, records: Vec<crate::sources::Record>) -> Result<()> {
    ingest::receive::store_records(context, records)?
        .into_iter()
        .try_for_each(|session| apply_policy(context, session))
}
