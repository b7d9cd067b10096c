//! Many large transactions in a row, with the waits for the disk on another thread.

use super::database::Database;
use super::{SCHEMA, Store, Write};
use crate::error::Result;

/// Room for what one transaction changes.
const CACHE_KIB: i64 = 24 << 10;
/// Fewer changed rows are not worth a sync.
const CHECKPOINT_ROWS: u64 = 5000;
/// Well below the length at which any commit, such as a hook's, stops to checkpoint.
const LONGEST_WAL_BYTES: i64 = 16 << 20;

pub struct LongWrite<'a> {
    store: &'a Store,
    /// Checkpoints what earlier transactions wrote while the next is being made.
    side: Database,
    checkpointed_at: u64,
    cache_before: i64,
}

impl Store {
    pub fn long_write(&self) -> Result<LongWrite<'_>> {
        let side = self.db.open_again(&SCHEMA)?;
        let cache_before = self.db.cache(CACHE_KIB)?;
        Ok(LongWrite { store: self, side, checkpointed_at: self.own_changes(), cache_before })
    }
}

impl LongWrite<'_> {
    /// As [`Store::write`] with [`Write::Bulk`].
    pub fn write(&mut self, work: impl FnOnce() -> Result<()>) -> Result<()> {
        let store = self.store;
        let side = &mut self.side;
        if store.own_changes() - self.checkpointed_at < CHECKPOINT_ROWS {
            return store.write(Write::Bulk, work);
        }
        self.checkpointed_at = store.own_changes();
        let wal_bytes = std::thread::scope(|scope| {
            let checkpoint = scope.spawn(move || side.checkpoint());
            store.write(Write::Bulk, work)?;
            checkpoint.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })?;
        // The WAL starts again only if all of it has been copied when a write begins.
        if wal_bytes > LONGEST_WAL_BYTES {
            store.db.checkpoint()?;
            self.checkpointed_at = store.own_changes();
        }
        Ok(())
    }
}

impl Drop for LongWrite<'_> {
    fn drop(&mut self) {
        let _ = self.store.db.cache(self.cache_before);
    }
}
