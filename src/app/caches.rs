//! All that one connection remembers between calls.
//!
//! Each cache checks what it holds against the store or the clock, so a new connection gives the
//! same answers, only more slowly.

use std::cell::Cell;

use super::door::{KnownSteps, KnownWords, LastLook, SnapshotHashes};
use super::ingest::KnownSightings;
use super::inspect::{Roster, Writers};

#[derive(Default)]
pub(super) struct Caches {
    pub roster: Cache<Roster>,
    pub snapshot_hashes: Cache<SnapshotHashes>,
    pub last_words: Cache<KnownWords>,
    pub latest_steps: Cache<KnownSteps>,
    pub last_look_at_files: Cache<LastLook>,
    pub writers: Cache<Writers>,
    pub sightings: Cache<KnownSightings>,
    /// As `ingest::notice_sleep` last saw it.
    pub clock_offset: Cell<Option<i64>>,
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
