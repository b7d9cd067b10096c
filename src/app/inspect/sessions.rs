//! Snapshots of one session.

use crate::app::context::Context;
use crate::error::{Error, Result};
use crate::model::health::{Snapshot, snapshot};
use crate::store::SessionKey;

/// A subagent's snapshot is the one inside its parent's, so that the two always agree.
fn pick(snapshot: Snapshot, id: &str) -> Option<Snapshot> {
    if snapshot.session_id == id {
        Some(snapshot)
    } else {
        snapshot.subagents.into_iter().find_map(|child| pick(child, id))
    }
}

/// For one who follows a session, which may be pruned meanwhile. No prefix will do.
pub fn exact_session(context: &Context, id: &str) -> Result<SessionKey> {
    Ok(context
        .store
        .session(id)?
        .ok_or_else(|| Error::NotFound(format!("{id} is no longer stored")))?
        .key)
}

pub fn health(context: &Context, session: SessionKey) -> Result<Snapshot> {
    let store = &context.store;
    store.read(|| {
        let row = store.session_by_key(session)?;
        let root = store.root_of(row.clone())?;
        let mut family = store.family(&root)?;
        super::surroundings::add(context, &root, &mut family)?;
        let whole = snapshot(&family, &context.policy(&family)?, context.now());
        pick(whole, &row.id).ok_or_else(|| Error::NotFound(format!("no session `{}`", row.id)))
    })
}

/// The snapshot as it was when event `seq` had just been stored.
pub fn health_at(context: &Context, session: SessionKey, seq: i64) -> Result<Snapshot> {
    let store = &context.store;
    store.read(|| {
        let row = store.session_by_key(session)?;
        let family = store.family_at(&store.root_of(row.clone())?, seq)?;
        let marks =
            family.members().into_iter().filter_map(|member| member.trail.events.latest.as_ref());
        let then = marks.max_by_key(|mark| mark.seq).map(|mark| (mark.seq, mark.ts));
        let too_early = || {
            Error::NotFound(format!(
                "{} has no event at or before {seq}; `sb sessions events` shows them",
                row.id
            ))
        };
        let (seq, ts) = then.ok_or_else(too_early)?;
        let whole = snapshot(
            &family,
            &store.policy_at(&family, seq)?,
            context.setup.fixed_now.unwrap_or(ts),
        );
        pick(whole, &row.id).ok_or_else(too_early)
    })
}
