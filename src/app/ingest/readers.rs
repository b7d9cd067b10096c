//! Reads the logs that have changed, on several threads where that pays, and hands their chunks to the caller's.

use std::sync::mpsc::{self, Receiver, SyncSender};
use std::sync::{Mutex, PoisonError};

use super::chunk::{CHUNK_RECORDS, Chunk};
use super::log_reader::Workspace;
use super::{Log, Pass, log_reader};
use crate::error::Result;
use crate::store::{Cursor, Cursors, Packer, Problem, ProblemKind};

/// Less than this is read on the calling thread.
pub const WORTH_THREADS_BYTES: u64 = 1 << 20;
const MOST_THREADS: usize = 4;
/// Chunks travel in bundles of about this many records, so that the queue holds as much of short logs as of long ones.
const BUNDLE_RECORDS: usize = CHUNK_RECORDS / 2;
/// Readers get this many bundles ahead, so that they go on during a commit. Usage has none to wait for.
const WAITING_BUNDLES: usize = 32;
/// How often one reading goes back to logs that it could not finish.
pub const MOST_ROUNDS: usize = 8;

pub struct LogJob<'a> {
    log: &'a Log,
    cursor: Option<Cursor>,
}

/// A chunk, or why its file could not be read.
pub type Delivery = Result<Chunk, Problem>;

/// The logs that have changed, the latest first so that live sessions show soonest, and their unread bytes.
pub fn changed<'a>(logs: &'a [Log], cursors: &Cursors<'_>) -> Result<(Vec<LogJob<'a>>, u64)> {
    let mut jobs = Vec::new();
    let mut bytes = 0;
    for log in logs {
        let Some(metadata) = log.path.metadata().ok().filter(|metadata| metadata.is_file()) else {
            continue;
        };
        let stamp = log_reader::stamp_of(log, &metadata);
        if !cursors.has_stamp(&log.path, stamp)? {
            let cursor = cursors.get(&log.path)?;
            bytes += log_reader::unread_bytes(cursor.as_ref(), metadata.len());
            jobs.push((stamp.modified, LogJob { log, cursor }));
        }
    }
    jobs.sort_by_key(|(modified, _)| std::cmp::Reverse(*modified));
    Ok((jobs.into_iter().map(|(_, job)| job).collect(), bytes))
}

/// Each log's chunks reach `take` in order. The reading ends early if `take` returns.
pub fn read<T>(
    jobs: Vec<LogJob<'_>>,
    bytes: u64,
    pass: Pass,
    make_packer: &dyn Fn() -> Option<Packer>,
    take: impl FnOnce(Receiver<Vec<Delivery>>) -> T,
) -> T {
    if bytes < WORTH_THREADS_BYTES {
        let (sender, bundles) = mpsc::channel();
        let mut workspace = Workspace::new(make_packer());
        for job in jobs {
            job.read(pass, &mut workspace, &mut |delivery| sender.send(vec![delivery]).is_ok());
        }
        drop(sender);
        return take(bundles);
    }
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let threads = cores.min(MOST_THREADS).min(jobs.len());
    let queue = &Mutex::new(jobs.into_iter());
    std::thread::scope(|scope| {
        let (sender, bundles) =
            mpsc::sync_channel(if pass == Pass::Usage { threads } else { WAITING_BUNDLES });
        for sender in std::iter::repeat_n(sender, threads) {
            let workspace = Workspace::new(make_packer());
            let next_job = || queue.lock().unwrap_or_else(PoisonError::into_inner).next();
            scope.spawn(move || read_in_bundles(next_job, pass, workspace, &sender));
        }
        take(bundles)
    })
}

fn read_in_bundles<'a>(
    next_job: impl Fn() -> Option<LogJob<'a>>,
    pass: Pass,
    mut workspace: Workspace,
    sender: &SyncSender<Vec<Delivery>>,
) {
    let mut bundle = Vec::new();
    let mut records = 0;
    let mut deliver = |delivery: Delivery| {
        records += delivery.as_ref().map_or(0, Chunk::weight);
        bundle.push(delivery);
        if records < BUNDLE_RECORDS {
            return true;
        }
        records = 0;
        sender.send(std::mem::take(&mut bundle)).is_ok()
    };
    while next_job().is_some_and(|job| job.read(pass, &mut workspace, &mut deliver)) {}
    let _ = sender.send(bundle);
}

impl LogJob<'_> {
    /// Returns false once `deliver` has.
    fn read(
        self,
        pass: Pass,
        workspace: &mut Workspace,
        deliver: &mut dyn FnMut(Delivery) -> bool,
    ) -> bool {
        let mut is_wanted = true;
        let outcome = log_reader::read(self.log, self.cursor, pass, workspace, |mut chunk| {
            if pass == Pass::Bodies {
                chunk.records = Vec::new();
            }
            is_wanted = deliver(Ok(chunk));
            is_wanted
        });
        let Err(error) = outcome else { return is_wanted };
        let path = self.log.path.clone();
        let cause = format!("cannot be read: {error}");
        deliver(Err(Problem { path, line: 0, kind: ProblemKind::Skipped, cause, count: 1 }))
    }
}
