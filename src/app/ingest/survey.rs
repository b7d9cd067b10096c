//! Looks at every log on the disk. That needs no store, so it can go on while the store is read.

use std::cell::OnceCell;

use super::{Log, log_reader, logs_in, watched_folders};
use crate::app::context::Setup;
use crate::error::Result;
use crate::store::{LogStamp, Stamps, Store};

pub struct Survey {
    pub(super) folders: Vec<Log>,
    pub(super) logs: Vec<(Log, LogStamp)>,
    /// Those of the events' cursors, as they stood when first asked for.
    stored: OnceCell<Stamps>,
}

impl Survey {
    pub fn take(setup: &Setup) -> Self {
        let folders = watched_folders(setup);
        let stamped = |log: Log| {
            let stamp = log_reader::stamp_of(&log, &log.path.metadata().ok()?);
            Some((log, stamp))
        };
        let logs = logs_in(&folders).into_iter().filter_map(stamped).collect();
        Self { logs, folders, stored: OnceCell::new() }
    }

    pub(super) fn stored(&self, store: &Store) -> Result<&Stamps> {
        if let Some(stamps) = self.stored.get() {
            return Ok(stamps);
        }
        let stamps = store.cursors().stamps()?;
        Ok(self.stored.get_or_init(|| stamps))
    }

    /// The logs that may hold something past the cursors that have these stamps.
    pub(super) fn changed(&self, stamps: &Stamps) -> Vec<Log> {
        let changed = self.logs.iter().filter(|(log, stamp)| stamps.get(&log.path) != Some(stamp));
        changed.map(|(log, _)| log.clone()).collect()
    }
}
