//! What a screen shows of another machine's sessions, and of all machines' together.

use std::collections::HashMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Call, Door, GetOverview, Overview, Query};
use crate::app::inspect::Sort;
use crate::app::remote::Address;
use crate::error::Result;
use crate::model::health::Snapshot;

/// The overview, without the snapshots that the asker has already.
#[derive(Serialize, Deserialize)]
pub struct GetOverviewNews {
    asked: GetOverview,
    known: Vec<u64>,
}

impl Query for GetOverviewNews {
    /// The overview with no sessions; then the hash of each, with the snapshot if it is news.
    type Answer = (Overview, Vec<(u64, Option<Arc<Snapshot>>)>);

    fn answer(self, call: &Call<'_>) -> Result<Self::Answer> {
        let mut overview = self.asked.answer(call)?;
        let sessions = call.caches().snapshot_hashes.with(|hashes| {
            let earlier = std::mem::take(hashes);
            let each = |health: Arc<Snapshot>| {
                let same =
                    earlier.get(&health.session_id).filter(|(_, then)| Arc::ptr_eq(then, &health));
                let hash =
                    || xxhash_rust::xxh3::xxh3_64(&serde_json::to_vec(&health).unwrap_or_default());
                let hash = same.map_or_else(hash, |(hash, _)| *hash);
                hashes.insert(health.session_id.clone(), (hash, Arc::clone(&health)));
                (hash, if self.known.contains(&hash) { None } else { Some(health) })
            };
            std::mem::take(&mut overview.sessions).into_iter().map(each).collect()
        });
        Ok((overview, sessions))
    }
}

/// The snapshots that another machine last sent, each labelled with its host.
#[derive(Default)]
pub struct RemoteOverview(HashMap<u64, Arc<Snapshot>>);

impl RemoteOverview {
    pub fn refresh(&mut self, door: &Door, asked: GetOverview) -> Result<Overview> {
        let host = door.host();
        let (mut overview, news) =
            door.ask(GetOverviewNews { asked, known: self.0.keys().copied().collect() })?;
        let earlier = std::mem::take(&mut self.0);
        overview.sessions.clear();
        for (hash, health) in news {
            let fresh = health.map(|health| Arc::new(Arc::unwrap_or_clone(health).on(host)));
            let Some(health) = fresh.or_else(|| earlier.get(&hash).cloned()) else { continue };
            self.0.insert(hash, Arc::clone(&health));
            overview.sessions.push(health);
        }
        overview.last_words = overview.last_words.on(host);
        overview.followed = overview.followed.map(|it| Address::new(host, &it.id));
        Ok(overview)
    }
}

impl Overview {
    /// Adds the others' sessions to this machine's. The figures of one that is out of reach are not added.
    pub fn merge<'a>(
        &mut self,
        others: impl Iterator<Item = (&'a Self, bool)>,
        asked: &GetOverview,
        selected: Option<&Address>,
    ) {
        let mut unlisted = self.sessions.split_off(self.listed.min(self.sessions.len()));
        for (other, is_in_reach) in others {
            let (listed, rest) = other.sessions.split_at(other.listed.min(other.sessions.len()));
            self.sessions.extend_from_slice(listed);
            unlisted.extend_from_slice(rest);
            self.more = self.more.saturating_add(other.more.min(u32::MAX as usize));
            self.old = self.old.saturating_add(other.old.min(other.more).min(u32::MAX as usize));
            self.last_words.extend(other.last_words.clone());
            self.followed = self.followed.take().or_else(|| other.followed.clone());
            if is_in_reach {
                self.glance = std::mem::take(&mut self.glance).plus(&other.glance);
            }
        }
        asked.sort.apply(&mut self.sessions);
        self.listed = self.sessions.len().min(asked.limit);
        self.more += self.sessions.len() - self.listed;
        unlisted.extend(self.sessions.drain(self.listed..));
        Sort::Need.apply(&mut unlisted);
        let is_pinned = |it: &Snapshot| {
            self.followed.iter().chain(selected).any(|address| it.member(address).is_some())
        };
        for (at, health) in unlisted.into_iter().enumerate() {
            if at < asked.limit && health.needs.is_some() || is_pinned(&health) {
                self.sessions.push(health);
            }
        }
    }
}
