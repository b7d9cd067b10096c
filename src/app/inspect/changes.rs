//! Following health: which snapshots are news.

use std::collections::{BTreeSet, HashMap};

use serde::{Deserialize, Serialize};

use crate::app::context::Context;
use crate::error::Result;
use crate::model::event::{Status, Timestamp};
use crate::model::health::{Rule, Severity, Snapshot};

/// A new follower is shown this many of the latest sessions.
const FIRST_SHOWN: usize = 50;
/// One look covers this many `seq`s.
const STRIDE: i64 = 5000;
const RECHECK_MS: u64 = 1000;

/// The part of a snapshot whose change is news. Ages and runtime grow by themselves, and are not.
#[derive(PartialEq, Serialize, Deserialize)]
pub struct Gist {
    seq: i64,
    status: Status,
    flags: Vec<(String, Severity)>,
    breaches: Vec<Rule>,
    policy: serde_json::Value,
}

impl Gist {
    pub fn of(health: &Snapshot) -> Self {
        Self {
            seq: health.seq,
            status: health.status,
            flags: health
                .risk_flags
                .iter()
                .map(|flag| (flag.code.to_string(), flag.severity))
                .collect(),
            breaches: health.breaches.iter().map(|breach| breach.code).collect(),
            policy: serde_json::json!(health.policy.health),
        }
    }
}

/// Follows every top-level session.
#[derive(Serialize, Deserialize)]
pub struct Lookout {
    cursor: Option<i64>,
    pub is_behind: bool,
    /// Those that time alone may change.
    active: HashMap<String, Gist>,
    rechecked_at: Option<Timestamp>,
}

impl Lookout {
    pub fn new(after_seq: Option<i64>) -> Self {
        Self { cursor: after_seq, is_behind: false, active: HashMap::new(), rechecked_at: None }
    }

    /// The snapshots that are news, in order, each with the `seq` to go on from once it is taken.
    pub fn look(&mut self, context: &Context) -> Result<Vec<(i64, Snapshot)>> {
        let store = &context.store;
        let now = context.now();
        store.read(|| {
            let last = store.last_seq()?;
            let after = self.cursor.unwrap_or(0).max(0);
            let through = self.cursor.map_or(last, |_| last.min(after.saturating_add(STRIDE)));
            let mut keys = BTreeSet::new();
            if self.rechecked_at.is_none() {
                keys.extend(store.recent_sessions(Some(FIRST_SHOWN))?.iter().map(|row| row.key));
            }
            if self.rechecked_at.is_none_or(|at| now < at || now.millis_since(at) >= RECHECK_MS) {
                self.rechecked_at = Some(now);
                for (id, gist) in std::mem::take(&mut self.active) {
                    if let Some(row) = store.session(&id)? {
                        keys.insert(row.key);
                        self.active.insert(id, gist);
                    }
                }
            }
            for key in self
                .cursor
                .map(|_| store.sessions_changed(after, through))
                .transpose()?
                .unwrap_or_default()
            {
                keys.insert(store.root_of(store.session_by_key(key)?)?.key);
            }
            let mut news = Vec::new();
            for key in keys {
                let health = super::health(context, key)?;
                // One that has changed again further on is taken when the look gets there.
                if health.seq <= through && self.is_news(&health, after) {
                    news.push((health.seq.max(after.min(last)), health));
                }
            }
            news.sort_by_key(|(seq, _)| *seq);
            self.cursor = Some(through);
            self.is_behind = through < last;
            Ok(news)
        })
    }

    fn is_news(&mut self, health: &Snapshot, after: i64) -> bool {
        let gist = Gist::of(health);
        let before = self.active.remove(&health.session_id);
        let is_news = health.seq > after || before.is_some_and(|before| before != gist);
        if health.status.is_active() {
            self.active.insert(health.session_id.clone(), gist);
        }
        is_news
    }
}
