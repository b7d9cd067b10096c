//! Looks at every log on the disk. That needs no store, so it can go on while the store is read.

use super::{Log, log_reader, logs_in, watched_folders};
use crate::app::context::Setup;
use crate::error::Result;
use crate::store::{Cursors, LogStamp};

pub struct Survey {
    pub(super) folders: Vec<Log>,
    pub(super) logs: Vec<(Log, LogStamp)>,
}

impl Survey {
    pub fn take(setup: &Setup) -> Self {
        let folders = watched_folders(setup);
        let stamped = |log: Log| {
            let stamp = log_reader::stamp_of(&log, &log.path.metadata().ok()?);
            Some((log, stamp))
        };
        Self { logs: logs_in(&folders).into_iter().filter_map(stamped).collect(), folders }
    }

    /// The logs that may hold something past these cursors.
    pub(super) fn changed(&self, cursors: &Cursors<'_>) -> Result<Vec<Log>> {
        let stamps = cursors.stamps()?;
        let changed = self.logs.iter().filter(|(log, stamp)| stamps.get(&log.path) != Some(stamp));
        Ok(changed.map(|(log, _)| log.clone()).collect())
    }
}
