//! Snapshots of many sessions, those that need a person first.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::filter::{Filter, FilteredFacts};
use crate::app::context::Context;
use crate::error::Result;
use crate::model::event::{Status, Timestamp, words};
use crate::model::health::{Family, Need, RECENT_MS, Severity, Snapshot, Standing, snapshot};
use crate::model::policy::Policy;
use crate::store::{SessionKey, SessionRow};

/// For this long, a session that is at rest keeps its snapshot.
const RESTING_MS: u64 = 60_000;
/// Any other keeps it for this share of the time that it has been silent, up to the second figure.
const SHARE_OF_SILENCE: u64 = 4;
const SILENT_MS: u64 = 10_000;

words! { #[derive(Default)] Sort { #[default] Need = "need", Activity = "activity", Cost = "cost", Score = "score" } }

impl Sort {
    /// Equals keep their order.
    pub fn apply(self, sessions: &mut [Arc<Snapshot>]) {
        let cost = |it: &Snapshot| it.budget.known_cost_usd.unwrap_or(-1.0);
        match self {
            Self::Need => sessions.sort_by_cached_key(|it| urgency(it)),
            Self::Activity => sessions.sort_by_key(|it| Reverse(it.last_active_at)),
            Self::Cost => sessions.sort_by(|a, b| cost(b).total_cmp(&cost(a))),
            Self::Score => sessions.sort_by_key(|it| it.score),
        }
    }
}

/// Lower is sooner: those that cannot go on without a person, the longest waiting first; then
/// replies, trouble, work, what has finished unseen, and the rest.
fn urgency(it: &Snapshot) -> (u8, i64) {
    let since = it.waiting.map_or(0, |wait| wait.since.micros());
    let latest_first = -it.last_active_at.micros();
    // Rows must not trade places each time that one of them does something.
    let newest_first = -it.started_at.unwrap_or_default().micros();
    let has_warning = it.risk_flags.iter().any(|flag| flag.severity > Severity::Info);
    match (it.needs, it.state) {
        (Some(Need::Approval), _) => (0, since),
        (Some(Need::Reply), _) => (3, -since),
        (Some(_), _) => (1, since),
        (_, Standing::Stuck) => (2, newest_first),
        (_, Standing::Paused | Standing::Pausing) => (4, latest_first),
        _ if it.status.is_active() => (if has_warning { 5 } else { 6 }, newest_first),
        _ if it.is_unseen => (7, latest_first),
        _ => (8, latest_first),
    }
}

/// Time alone changes little about it.
fn is_at_rest(snapshot: &Snapshot) -> bool {
    (snapshot.status.has_ended() || snapshot.status == Status::Idle)
        && snapshot.subagents.iter().all(is_at_rest)
}

/// A session's `family_seq`, and the revision of the policies.
type Version = (i64, i64);

struct Kept {
    version: Version,
    snapshot: Arc<Snapshot>,
    made_at: Timestamp,
    /// None for a session at rest, which is seldom evaluated again.
    loaded: Option<Box<(Family, Policy)>>,
}

impl Kept {
    fn is_fresh(&self, now: Timestamp) -> bool {
        let silence = self.made_at.millis_since(self.snapshot.last_active_at);
        let life = if self.loaded.is_some() {
            (silence / SHARE_OF_SILENCE).min(SILENT_MS)
        } else {
            RESTING_MS
        };
        now.millis_since(self.made_at) < life
    }
}

/// Kept between calls, it reads again only the sessions that have changed.
#[derive(Default)]
pub struct Roster {
    kept: HashMap<SessionKey, Kept>,
    /// Those that have been asked for since [`Roster::begin`].
    used: HashSet<SessionKey>,
    /// How each old session stands, and its score. Filters and sorts need no more of them.
    old: HashMap<SessionKey, (Version, FilteredFacts, u8)>,
    revision: i64,
    /// A policy, and the same with the day's spending, which is added up once for all that share it.
    today: Option<(Policy, Policy)>,
}

impl Roster {
    /// How many sessions a live view shows at first.
    pub const USUAL: usize = 100;

    /// Starts a reading, and forgets the sessions that the last one did not ask for.
    pub fn begin(&mut self, context: &Context) -> Result<()> {
        let used = std::mem::take(&mut self.used);
        self.kept.retain(|key, _| used.contains(key));
        self.revision = context.store.policy_revision()?;
        self.today = None;
        Ok(())
    }

    /// Has a session evaluated at the next asking, unless it is at rest. The one in view shows its runtime in seconds.
    pub fn expire(&mut self, key: SessionKey) {
        if let Some(kept) = self.kept.get_mut(&key).filter(|kept| kept.loaded.is_some()) {
            kept.made_at = Timestamp::default();
        }
    }

    pub fn snapshot(&mut self, context: &Context, row: &SessionRow) -> Result<Arc<Snapshot>> {
        let version = (row.family_seq, self.revision);
        let now = context.now();
        self.used.insert(row.key);
        if let Some(kept) =
            self.kept.get(&row.key).filter(|kept| kept.version == version && kept.is_fresh(now))
        {
            return Ok(Arc::clone(&kept.snapshot));
        }
        let mut loaded = match self
            .kept
            .remove(&row.key)
            .filter(|kept| kept.version == version)
            .and_then(|it| it.loaded)
        {
            Some(loaded) => loaded,
            None => {
                let family = context.store.family(row)?;
                let policy = context.store.policy(&family)?;
                Box::new((family, policy))
            }
        };
        super::surroundings::add(context, row, &mut loaded.0)?;
        let (_, policy) = match self.today.take().filter(|(base, _)| *base == loaded.1) {
            Some(known) => self.today.insert(known),
            None => self.today.insert((loaded.1.clone(), context.with_today(loaded.1.clone())?)),
        };
        let made = Arc::new(snapshot(&loaded.0, policy, now));
        let loaded = if is_at_rest(&made) { None } else { Some(loaded) };
        self.kept
            .insert(row.key, Kept { version, snapshot: Arc::clone(&made), made_at: now, loaded });
        Ok(made)
    }

    /// Every top-level session that is alive, waits on a request, or was active within a day.
    pub fn current(&mut self, context: &Context) -> Result<Vec<Arc<Snapshot>>> {
        let store = &context.store;
        let mut rows = store.live_sessions(Some(context.now().minus_millis(RECENT_MS)))?;
        rows.extend(store.open_sessions()?);
        for request in store.pending_requests()? {
            rows.push(store.session_by_key(request.session)?);
        }
        rows.sort_by_key(|row| Reverse((row.active_at, row.family_seq, row.key)));
        rows.dedup_by_key(|row| row.key);
        rows.iter().map(|row| self.snapshot(context, row)).collect()
    }

    /// The first `limit` of those in all history that fit, and how many fit.
    pub fn find(
        &mut self,
        context: &Context,
        filter: &Filter,
        sort: Sort,
        limit: usize,
    ) -> Result<(Vec<Arc<Snapshot>>, usize)> {
        let store = &context.store;
        let mut listings = filter.listings(context)?;
        if !filter.states.is_empty() || sort == Sort::Score {
            let mut scored = Vec::new();
            for listing in listings {
                let (stance, score) = self.stance(context, listing.key)?;
                if filter.takes_stance(stance) {
                    scored.push((if sort == Sort::Score { score } else { 0 }, listing));
                }
            }
            scored.sort_by_key(|(score, _)| *score);
            listings = scored.into_iter().map(|(_, listing)| listing).collect();
        }
        if sort == Sort::Cost {
            let costs = store.family_costs()?;
            let cost = |key| costs.get(&key).copied().unwrap_or(-1.0);
            listings.sort_by(|a, b| cost(b.key).total_cmp(&cost(a.key)));
        }
        let mut found = Vec::new();
        for listing in listings.iter().take(limit) {
            found.push(self.snapshot(context, &store.session_by_key(listing.key)?)?);
        }
        if sort == Sort::Need && listings.len() > limit {
            // One that has waited for days is not among the latest.
            let later: HashSet<_> = listings[limit..].iter().map(|listing| &listing.id).collect();
            found.extend(
                self.current(context)?.into_iter().filter(|it| later.contains(&it.session_id)),
            );
        }
        sort.apply(&mut found);
        found.truncate(limit);
        Ok((found, listings.len()))
    }

    fn stance(&mut self, context: &Context, key: SessionKey) -> Result<(FilteredFacts, u8)> {
        let row = context.store.session_by_key(key)?;
        let version = (row.family_seq, self.revision);
        if let Some((_, stance, score)) =
            self.old.get(&key).filter(|(read_at, ..)| *read_at == version)
        {
            return Ok((*stance, *score));
        }
        let health = self.snapshot(context, &row)?;
        if is_at_rest(&health) && context.now().millis_since(row.active_at) >= RECENT_MS {
            self.kept.remove(&key);
            self.old.insert(key, (version, FilteredFacts::from(&*health), health.score));
        }
        Ok((FilteredFacts::from(&*health), health.score))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::app::context::{Setup, TEST_CLOCK};
    use crate::config::Paths;
    use crate::model::event::Event;
    use crate::os::system::Environment;

    #[test]
    fn a_silent_session_is_evaluated_less_often_unless_it_is_in_view_or_speaks() {
        let folder = tempfile::tempdir().unwrap();
        let setup = Setup::load(Paths::within(folder.path()), Environment::with(None, [])).unwrap();
        let context = setup.open().unwrap();
        let mut roster = Roster::default();
        let start = context.now();
        let speak = || {
            crate::app::control::emit(&context, vec![Event::turn_start("s", "Go")]).unwrap();
        };
        let runtime_at = |roster: &mut Roster, seconds: u64| {
            TEST_CLOCK.set(Some(start.plus_millis(1000 * seconds)));
            (roster.current(&context).unwrap()[0].budget.runtime_minutes * 60.0).round() as u64
        };
        TEST_CLOCK.set(Some(start));
        speak();
        let shown =
            [1, 2, 20, 24, 25, 100, 109, 110].map(|seconds| runtime_at(&mut roster, seconds));
        assert_eq!(shown, [1, 2, 20, 20, 25, 100, 100, 110]);
        roster.expire(context.store().find_session("s").unwrap().key);
        assert_eq!([111, 112].map(|seconds| runtime_at(&mut roster, seconds)), [111, 111]);
        speak();
        assert_eq!(runtime_at(&mut roster, 113), 113);
    }
}
