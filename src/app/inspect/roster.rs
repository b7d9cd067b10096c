//! Snapshots of many sessions, those that need a person first.

use std::collections::HashMap;
use std::sync::Arc;

use crate::app::context::Context;
use crate::error::Result;
use crate::model::event::{Status, Timestamp};
use crate::model::health::{Family, Severity, Snapshot, snapshot};
use crate::model::policy::Policy;
use crate::store::{SessionKey, SessionRow};

/// For this long, [`Roster::watch`] gives the same snapshot of a session that is at rest.
const RESTING_MS: u64 = 60_000;

/// Lower is sooner: those that wait on a person, then trouble, then work, then the rest.
fn urgency(snapshot: &Snapshot) -> u8 {
    let worst = snapshot.risk_flags.iter().map(|flag| flag.severity).max();
    match (snapshot.status, worst) {
        (Status::AwaitingApproval, _) if snapshot.approvals.pending_request_id.is_some() => 0,
        (Status::AwaitingApproval, _) => 1,
        (status, Some(Severity::Critical)) if status.is_active() => 2,
        (status, Some(Severity::Warning)) if status.is_active() => 3,
        (Status::Paused, _) => 4,
        (status, _) if status.is_active() => 5,
        _ => 6,
    }
}

/// Time alone changes nothing about it but its ages.
fn is_at_rest(snapshot: &Snapshot) -> bool {
    (snapshot.status.has_ended() || snapshot.status == Status::Idle) && snapshot.subagents.iter().all(is_at_rest)
}

enum Kept {
    Family(Box<(Family, Policy)>),
    /// With the time that it was made.
    Snapshot(Arc<Snapshot>, Timestamp),
}

/// Lists sessions. Kept between calls, it reads again only those that have changed.
#[derive(Default)]
pub struct Roster {
    /// Each with the `family_seq` and the policy revision at which it was read.
    kept: HashMap<SessionKey, ((i64, i64), Kept)>,
}

impl Roster {
    /// How many of the latest sessions a live view reads.
    pub const USUAL: usize = 100;

    /// The `limit` latest top-level sessions, any with a pending request and any in `pinned`:
    /// those that need a person first, the longest waiting at the top.
    pub fn list(
        &mut self,
        context: &Context,
        limit: Option<usize>,
        pinned: impl IntoIterator<Item = SessionRow>,
    ) -> Result<Vec<Snapshot>> {
        Ok(self.read(context, limit, pinned, false)?.into_iter().map(Arc::unwrap_or_clone).collect())
    }

    /// The same for a screen, which asks every second and works out ages for itself.
    pub fn watch(
        &mut self,
        context: &Context,
        limit: usize,
        pinned: impl IntoIterator<Item = SessionRow>,
    ) -> Result<Vec<Arc<Snapshot>>> {
        self.read(context, Some(limit), pinned, true)
    }

    fn read(
        &mut self,
        context: &Context,
        limit: Option<usize>,
        pinned: impl IntoIterator<Item = SessionRow>,
        may_reuse: bool,
    ) -> Result<Vec<Arc<Snapshot>>> {
        let store = &context.store;
        store.read(|| {
            let mut rows = store.recent_sessions(limit)?;
            let pending = store.pending_requests()?;
            let waiting = pending.iter().map(|request| store.session_by_key(request.session));
            for row in waiting.chain(pinned.into_iter().map(|row| store.root_of(row))) {
                let row = row?;
                if rows.iter().all(|listed| listed.key != row.key) {
                    rows.push(row);
                }
            }
            let (policy_revision, now) = (store.policy_revision()?, context.now());
            let mut earlier = std::mem::take(&mut self.kept);
            let mut snapshots = Vec::with_capacity(rows.len());
            let mut today: Option<(Policy, Policy)> = None;
            for row in rows {
                let version = (row.family_seq, policy_revision);
                let loaded = match earlier.remove(&row.key).filter(|(read_at, _)| *read_at == version) {
                    Some((_, Kept::Snapshot(made, at))) if may_reuse && now.millis_since(at) < RESTING_MS => {
                        snapshots.push(Arc::clone(&made));
                        self.kept.insert(row.key, (version, Kept::Snapshot(made, at)));
                        continue;
                    }
                    Some((_, Kept::Family(loaded))) => loaded,
                    _ => {
                        let family = store.family(&row)?;
                        let policy = store.policy(&family)?;
                        Box::new((family, policy))
                    }
                };
                // The day's spending is the same for all, and is added up once for each cap.
                let (_, policy) = match today.take().filter(|(base, _)| *base == loaded.1) {
                    Some(known) => today.insert(known),
                    None => today.insert((loaded.1.clone(), context.with_today(loaded.1.clone())?)),
                };
                let made = Arc::new(snapshot(&loaded.0, policy, now));
                let kept = if may_reuse && is_at_rest(&made) {
                    Kept::Snapshot(Arc::clone(&made), now)
                } else {
                    Kept::Family(loaded)
                };
                self.kept.extend(limit.map(|_| (row.key, (version, kept))));
                snapshots.push(made);
            }
            let waits_since = |it: &Snapshot| {
                let asked = pending.iter().find(|request| request.session_id == it.session_id);
                (it.status == Status::AwaitingApproval)
                    .then(|| asked.map_or(it.last_active_at, |request| request.created_at))
            };
            snapshots.sort_by_cached_key(|it| (urgency(it), waits_since(it)));
            Ok(snapshots)
        })
    }
}
