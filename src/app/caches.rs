//! What the use cases remember between calls on one connection. The door's queries have `door/caches.rs`.
//!
//! Each cache checks what it holds against the store or the clock, so a new connection gives the
//! same answers, only more slowly.

use std::cell::Cell;
use std::collections::{BTreeSet, HashMap};

use crate::model::event::Timestamp;
use crate::model::health::Sighting;
use crate::store::{SessionKey, SessionRow};

#[derive(Default)]
pub(super) struct Caches {
    pub writers: Cache<Writers>,
    /// What is stored of each live session's process, as of its `family_seq`, so that an idle one's fold is not read again.
    pub sightings: Cache<HashMap<String, (i64, Option<Sighting>)>>,
    /// As `ingest::notice_sleep` last saw it.
    pub clock_offset: Cell<Option<i64>>,
}

/// Who is at work on which files.
#[derive(Default)]
pub(super) struct Writers {
    pub known: HashMap<SessionKey, Author>,
    /// The sessions that were active lately, as of this event.
    pub recent: (i64, Vec<SessionRow>),
}

/// A live session that may have changed files.
pub(super) struct Author {
    pub family_seq: i64,
    /// None if it is not live, or has changed nothing.
    pub top: Option<String>,
    pub paths: Option<(i64, Timestamp, BTreeSet<String>)>,
}

#[derive(Default)]
pub(super) struct Cache<C>(Cell<C>);

impl<C: Default> Cache<C> {
    /// The value is taken out meanwhile, so work that comes round to it again finds an empty one.
    pub fn with<T>(&self, work: impl FnOnce(&mut C) -> T) -> T {
        let mut cache = self.0.take();
        let outcome = work(&mut cache);
        self.0.set(cache);
        outcome
    }
}
