//! Looks at every log on the disk. That needs no store, so it can go on while the store is read.

use super::{Log, log_reader, logs_in, watched_folders};
use crate::app::context::{Context, Setup};
use crate::error::Result;
use crate::store::LogStamp;

pub struct Survey {
    pub(super) folders: Vec<Log>,
    logs: Vec<(Log, LogStamp)>,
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

    pub(super) fn bytes(&self) -> u64 {
        self.logs.iter().map(|(_, stamp)| stamp.size.unsigned_abs()).sum()
    }

    /// The logs that may hold something past their cursors.
    pub(super) fn changed(&self, context: &Context) -> Result<Vec<Log>> {
        context.store.read(|| {
            let cursors = context.store.cursors();
            let mut changed = Vec::new();
            for (log, stamp) in &self.logs {
                if !cursors.has_stamp(&log.path, *stamp)? {
                    changed.push(log.clone());
                }
            }
            Ok(changed)
        })
    }
}
