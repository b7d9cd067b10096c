//! The feed of changes: whether anything is new, and what.

use std::collections::HashSet;

use notify::{RecommendedWatcher, RecursiveMode, Watcher};
use serde::{Deserialize, Serialize};

use super::{Call, Query};
use crate::app::inspect::{self, Lookout};
use crate::config::Paths;
use crate::error::Result;
use crate::model::event::{Envelope, Status};
use crate::model::health::Snapshot;
use crate::os::platform::Platform;
use crate::store::EventFilter;

/// About this much of long fields goes into one answer.
const BODY_BYTES: usize = 1 << 20;

/// A number that is cheap to get, and differs once the answers about its subject may.
#[derive(Serialize, Deserialize)]
pub enum GetVersion {
    /// Whatever another connection stores.
    Store,
    Policies,
    /// Its events and its subagents', and the policies.
    Session(String),
    /// The same, and long fields, which come later.
    Conversation(String),
    /// The `seq` of the newest event.
    Events,
}

impl Query for GetVersion {
    type Answer = i64;

    fn answer(self, call: &Call<'_>) -> Result<i64> {
        let context = call.context()?;
        let store = &context.store;
        let of_session = |id: &str| -> Result<i64> {
            Ok(store.session(id)?.map_or(0, |row| row.family_seq) + store.policy_revision()?)
        };
        match self {
            Self::Store => store.data_version(),
            Self::Policies => store.policy_revision(),
            Self::Session(id) => of_session(&id),
            Self::Conversation(id) => Ok(of_session(&id)? + context.content()?.last_body()?),
            Self::Events => store.last_seq(),
        }
    }
}

/// The next events, whole: of one session by its exact id, or of all.
#[derive(Serialize, Deserialize)]
pub struct GetChanges {
    pub session_id: Option<String>,
    pub after_seq: i64,
    pub most: usize,
}

#[derive(Serialize, Deserialize)]
pub struct Changes {
    #[serde(with = "super::wire::envelopes")]
    pub events: Vec<Envelope>,
    /// The `seq` to go on from.
    pub through_seq: i64,
    pub has_more: bool,
    /// The top-level sessions whose health these events may have changed.
    pub roots: HashSet<String>,
    /// How the one session stands, once there is no more of it.
    pub status: Option<Status>,
}

impl Query for GetChanges {
    type Answer = Changes;

    fn answer(self, call: &Call<'_>) -> Result<Changes> {
        call.read(|context| {
            let store = &context.store;
            let session =
                self.session_id.map(|id| inspect::exact_session(context, &id)).transpose()?;
            let filter = EventFilter {
                after_seq: self.after_seq,
                limit: Some(self.most),
                ..EventFilter::default()
            };
            let mut events = Vec::new();
            match session {
                Some(key) => store.each_event(key, &filter, |envelope, _| events.push(envelope))?,
                None => events = store.tail(self.after_seq, self.most)?,
            }
            let mut bytes = 0;
            let mut taken = 0;
            while taken < events.len() && bytes < BODY_BYTES {
                if !events[taken].event.digest.bodies.is_empty() {
                    context.restore(&mut events[taken..=taken])?;
                    bytes += events[taken].event.payload().to_string().len();
                }
                taken += 1;
            }
            let has_more = taken < events.len() || taken == self.most;
            events.truncate(taken);

            let mut roots = HashSet::new();
            for id in events.iter().map(|it| &it.event.session_id).collect::<HashSet<_>>() {
                roots.insert(call.root(id)?.id);
            }
            let through_seq = match events.last() {
                Some(last) if has_more => last.seq,
                _ => store.last_seq()?,
            };
            let status = match session {
                Some(key) if !has_more => Some(inspect::health(context, key)?.status),
                _ => None,
            };
            Ok(Changes { events, through_seq, has_more, roots, status })
        })
    }
}

/// The snapshots that are news to this follower.
#[derive(Serialize, Deserialize)]
pub struct GetHealthNews(pub Lookout);

impl Query for GetHealthNews {
    /// Each with the `seq` to go on from once it is taken, and the follower for the next time.
    type Answer = (Vec<(i64, Snapshot)>, Lookout);

    fn answer(mut self, call: &Call<'_>) -> Result<Self::Answer> {
        Ok((self.0.look(call.context()?)?, self.0))
    }
}

/// Says that another process is writing, so that a reader need not poll often to be prompt.
pub struct WalWatcher {
    _watcher: RecommendedWatcher,
}

impl WalWatcher {
    /// `on_write` is called before the commit. Where there can be no watch, polling alone finds the change.
    pub fn start(paths: &Paths, on_write: impl Fn() + Send + 'static) -> Option<Self> {
        let wal = paths.sessions_db().with_extension("db-wal").file_name()?.to_owned();
        let filter = move |change: notify::Result<notify::Event>| {
            if change.is_ok_and(|change| change.paths.iter().any(|path| path.ends_with(&wal))) {
                on_write();
            }
        };
        let config = Platform::own().watch_config();
        let mut watcher = RecommendedWatcher::new(filter, config).ok()?;
        watcher.watch(&paths.state_dir, RecursiveMode::NonRecursive).ok()?;
        Some(Self { _watcher: watcher })
    }
}
