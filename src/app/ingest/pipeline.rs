//! Reads changed logs on several threads and stores them on this one.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use super::chunk::{CHUNK_RECORDS, Chunk};
use super::{Log, Pass, Recorder, Report, bodies, log_reader};
use crate::app::context::Context;
use crate::error::Result;
use crate::store::{
    Cursor, Cursors, LockName, LogStamp, LongWrite, Packer, Problem, ProblemKind, Write,
};

/// Less than this is read on the calling thread.
const WORTH_THREADS_BYTES: u64 = 1 << 20;
const MOST_THREADS: usize = 4;
/// Chunks travel in bundles of about this many records, so that the queue holds as much of short logs as of long ones.
const BUNDLE_RECORDS: usize = CHUNK_RECORDS / 2;
/// Readers get this many bundles ahead, so that they go on during a commit.
const WAITING_BUNDLES: usize = 32;
/// Chunks are committed together, up to about this many records. The first batches are small, so
/// that something shows soon.
const FIRST_BATCH_RECORDS: usize = 1000;
const BATCH_RECORDS: usize = 8000;
/// Each commit rewrites pages all over the indexes, so batches grow with what has been stored, up to this.
const LARGEST_BATCH_RECORDS: usize = 40_000;
/// A transaction that waits for its next bundle looks this often for other writers, and this many times.
const PATIENCE: Duration = Duration::from_millis(5);
const MOST_WAITS: usize = 20;
/// Each time another process gets to a file first, what is left of it is read again.
const MOST_ROUNDS: usize = 8;

/// Told the bytes done and the bytes in all. Returning false stops the reading, which a later
/// one takes up.
pub type Progress<'a> = &'a dyn Fn(Pass, u64, u64) -> bool;

struct LogJob<'a> {
    log: &'a Log,
    cursor: Option<Cursor>,
}

/// A chunk, or why its file could not be read.
type Delivery = Result<Chunk, Problem>;

struct Writer<'a> {
    context: &'a Context,
    pass: Pass,
    progress: Progress<'a>,
    total_bytes: u64,
    report: Report,
    was_overtaken: bool,
    is_stopped: bool,
}

/// Stores whatever `logs` hold past their cursors.
pub fn read_logs(
    context: &Context,
    logs: &[Log],
    pass: Pass,
    progress: Progress<'_>,
) -> Result<Report> {
    let report = Report { files: logs.len(), ..Report::default() };
    if pass == Pass::Bodies && !context.stores_bodies() {
        return Ok(report);
    }
    super::notice_sleep(context)?;
    let mut writer = Writer {
        context,
        pass,
        progress,
        total_bytes: 0,
        report,
        was_overtaken: false,
        is_stopped: false,
    };
    for _ in 0..MOST_ROUNDS {
        let (jobs, bytes) = context.store.read(|| changed(logs, &writer.cursors()?))?;
        writer.total_bytes = writer.report.bytes_read + bytes;
        writer.report.files_read = writer.report.files_read.max(jobs.len());
        if bytes < WORTH_THREADS_BYTES {
            writer.run_here(jobs)
        } else {
            writer.run_in_parallel(jobs)
        }?;
        if !std::mem::take(&mut writer.was_overtaken) || writer.is_stopped {
            break;
        }
    }
    Ok(writer.report)
}

/// The logs that have changed, the latest first so that live sessions show soonest.
fn changed<'a>(logs: &'a [Log], cursors: &Cursors<'_>) -> Result<(Vec<LogJob<'a>>, u64)> {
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

impl LogJob<'_> {
    /// Returns false once `deliver` has.
    fn read(
        self,
        pass: Pass,
        packer: &mut Option<Packer>,
        mut deliver: impl FnMut(Delivery) -> bool,
    ) -> bool {
        let mut is_wanted = true;
        let outcome = log_reader::read(self.log, self.cursor, pass, packer, |mut chunk| {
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

impl<'a> Writer<'a> {
    fn cursors(&self) -> Result<Cursors<'a>> {
        Ok(if self.pass == Pass::Bodies {
            self.context.content()?.cursors()
        } else {
            self.context.store.cursors()
        })
    }

    fn stores_bodies(&self) -> bool {
        self.pass.needs_bodies() && self.context.stores_bodies()
    }

    fn packer(&self) -> Option<Packer> {
        self.stores_bodies().then(|| Packer::new(self.pass == Pass::Both))
    }

    fn run_here(&mut self, jobs: Vec<LogJob<'_>>) -> Result<()> {
        let (sender, deliveries) = mpsc::channel();
        let mut packer = self.packer();
        for job in jobs {
            job.read(self.pass, &mut packer, |delivery| sender.send(vec![delivery]).is_ok());
        }
        drop(sender);
        self.store_all(deliveries, None, None)
    }

    fn run_in_parallel(&mut self, jobs: Vec<LogJob<'_>>) -> Result<()> {
        let threads = std::thread::available_parallelism()
            .map_or(1, usize::from)
            .min(MOST_THREADS)
            .min(jobs.len());
        let queue = Mutex::new(jobs.into_iter());
        let pass = self.pass;
        let setup = &self.context.setup;
        let next_job = || queue.lock().unwrap_or_else(PoisonError::into_inner).next();
        let long = matches!(pass, Pass::Events | Pass::Both)
            .then(|| self.context.store.long_write())
            .transpose()?;
        std::thread::scope(|scope| {
            let (sender, deliveries) = mpsc::sync_channel(WAITING_BUNDLES);
            for sender in std::iter::repeat_n(sender, threads) {
                let mut packer = self.packer();
                scope.spawn(move || {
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
                    while next_job().is_some_and(|job| job.read(pass, &mut packer, &mut deliver)) {}
                    let _ = sender.send(bundle);
                });
            }
            if pass != Pass::Both {
                return self.store_all(deliveries, long, None);
            }
            let (follower, batches) = mpsc::sync_channel(1);
            let following = scope.spawn(move || bodies::store_and_index(setup, batches));
            let outcome = self.store_all(deliveries, long, Some(follower));
            outcome.and(following.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        })
    }

    /// With a `follower`, each batch goes there for its bodies.
    fn store_all(
        &mut self,
        deliveries: Receiver<Vec<Delivery>>,
        mut long: Option<LongWrite<'_>>,
        follower: Option<SyncSender<Vec<Chunk>>>,
    ) -> Result<()> {
        let store = &self.context.store;
        let pass = self.pass;
        let mut room = FIRST_BATCH_RECORDS;
        while !self.is_stopped
            && let Ok(first) = deliveries.recv()
        {
            let mut batch = Vec::new();
            let mut next = Some(first);
            let mut records = 0;
            let take_batch = || {
                let mut recorder = Recorder::new(self.context);
                while let Some(bundle) = next.take() {
                    for delivery in bundle {
                        match delivery {
                            Ok(mut chunk) => {
                                records += chunk.weight();
                                if pass != Pass::Bodies {
                                    self.store_events(&mut chunk, &mut recorder)?;
                                }
                                batch.push(chunk);
                            }
                            Err(problem) => self.report.problems.push(problem),
                        }
                    }
                    if records < room {
                        next = self.next_bundle(&deliveries)?;
                    }
                }
                recorder.finish().map(|changed| self.report.sessions.extend(changed))
            };
            match (pass, &mut long) {
                (_, Some(long)) => long.write(take_batch),
                (Pass::Bodies, _) => store.read(take_batch),
                (Pass::UrgentEvents, _) => store.write(Write::Prompt, take_batch),
                (Pass::Events | Pass::Both | Pass::Spending, _) => {
                    store.write(Write::Bulk, take_batch)
                }
            }?;
            if let Some(follower) = &follower {
                // It has ended with a fault, which the caller gets from it.
                let Ok(()) = follower.send(batch) else { break };
            } else if self.stores_bodies() {
                self.store_bodies(&batch)?;
            }
            if long.is_some() || pass == Pass::Spending {
                room = (self.report.events as usize / 10)
                    .clamp(BATCH_RECORDS, LARGEST_BATCH_RECORDS)
                    .min(2 * room);
            }
            self.is_stopped = !(self.progress)(pass, self.report.bytes_read, self.total_bytes);
        }
        Ok(())
    }

    /// None when the transaction should end. Ending it whenever the readers lag would make many small commits.
    fn next_bundle(&self, deliveries: &Receiver<Vec<Delivery>>) -> Result<Option<Vec<Delivery>>> {
        for _ in 0..MOST_WAITS {
            if self.pass != Pass::UrgentEvents && self.context.store.is_locked(LockName::Writers)? {
                break;
            }
            match deliveries.recv_timeout(PATIENCE) {
                Err(RecvTimeoutError::Timeout) => {}
                outcome => return Ok(outcome.ok()),
            }
        }
        Ok(None)
    }

    /// Counts a chunk that the cursors of this pass were, or were not, moved past.
    fn count(&mut self, chunk: &Chunk, has_moved: bool) {
        self.was_overtaken |= !has_moved;
        self.report.bytes_read += if has_moved { chunk.bytes } else { 0 };
    }

    fn store_bodies(&mut self, batch: &[Chunk]) -> Result<()> {
        let moves = bodies::store(self.context, batch)?;
        if self.pass == Pass::Bodies {
            batch.iter().zip(moves).for_each(|(chunk, has_moved)| self.count(chunk, has_moved));
        }
        Ok(())
    }

    fn store_events(&mut self, chunk: &mut Chunk, recorder: &mut Recorder<'_>) -> Result<()> {
        let store = &self.context.store;
        let records = std::mem::take(&mut chunk.records);
        let has_moved = chunk.advance(&store.cursors())?;
        self.count(chunk, has_moved);
        if !has_moved {
            return Ok(());
        }
        if chunk.is_from_start && chunk.from.is_some() {
            store.forget_problems(&chunk.path)?;
        } else if chunk.from.is_some() {
            store.forget_cut_line(&chunk.path)?;
        }
        self.report.events += recorder.take_all(records)?;
        self.report.unsettled.retain(|path| *path != chunk.path);
        self.report
            .unsettled
            .extend((chunk.to.stamp == LogStamp::default()).then(|| chunk.path.clone()));
        let mut lasting = chunk.problems.iter().filter(|problem| problem.is_lasting());
        lasting.try_for_each(|problem| store.add_problem(problem))?;
        self.report.problems.append(&mut chunk.problems);
        Ok(())
    }
}
