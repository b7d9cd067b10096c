//! Stores what the logs hold past their cursors, in batches that keep no other writer waiting.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::time::Duration;

use super::chunk::Chunk;
use super::readers::{self, Delivery, LogJob, MOST_ROUNDS, WORTH_THREADS_BYTES};
use super::{Log, Pass, Recorder, Report, bodies};
use crate::app::context::Context;
use crate::error::Result;
use crate::store::{Cursors, LockName, LogStamp, LongWrite, Packer, Write};

/// Chunks are committed together, up to about this many records. The first batches are small, so
/// that something shows soon.
const FIRST_BATCH_RECORDS: usize = 1000;
const BATCH_RECORDS: usize = 8000;
/// Each commit rewrites pages all over the indexes, so batches grow with what has been stored, up to this.
const LARGEST_BATCH_RECORDS: usize = 40_000;
/// A transaction that waits for its next bundle looks this often for other writers, and this many times.
const PATIENCE: Duration = Duration::from_millis(5);
const MOST_WAITS: usize = 20;

/// Told the bytes done and the bytes in all. Returning false stops the reading, which a later
/// one takes up.
pub type Progress<'a> = &'a dyn Fn(Pass, u64, u64) -> bool;

struct BatchWriter<'a> {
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
    let mut writer = BatchWriter {
        context,
        pass,
        progress,
        total_bytes: 0,
        report,
        was_overtaken: false,
        is_stopped: false,
    };
    // Each time another process gets to a file first, what is left of it is read again.
    for _ in 0..MOST_ROUNDS {
        let (jobs, bytes) = context.store.read(|| readers::changed(logs, &writer.cursors()?))?;
        writer.total_bytes = writer.report.bytes_read + bytes;
        writer.report.files_read = writer.report.files_read.max(jobs.len());
        writer.run(jobs, bytes)?;
        if !std::mem::take(&mut writer.was_overtaken) || writer.is_stopped {
            break;
        }
    }
    Ok(writer.report)
}

impl<'a> BatchWriter<'a> {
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

    fn run(&mut self, jobs: Vec<LogJob<'_>>, bytes: u64) -> Result<()> {
        let context = self.context;
        let pass = self.pass;
        let stores_bodies = self.stores_bodies();
        let make_packer = || stores_bodies.then(|| Packer::new(pass == Pass::Both));
        let mut long = None;
        if bytes >= WORTH_THREADS_BYTES && matches!(pass, Pass::Events | Pass::Both) {
            long = Some(context.store.long_write()?);
        }
        readers::read(jobs, bytes, pass, &make_packer, |deliveries| {
            if pass != Pass::Both || long.is_none() {
                return self.store_all(deliveries, long, None);
            }
            std::thread::scope(|scope| {
                let setup = &context.setup;
                let (follower, batches) = mpsc::sync_channel(1);
                let following = scope.spawn(move || bodies::store_and_index(setup, batches));
                let outcome = self.store_all(deliveries, long, Some(follower));
                let followed = following.join();
                outcome.and(followed.unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            })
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
                _ => store.write(Write::Bulk, take_batch),
            }?;
            if let Some(follower) = &follower {
                // It has ended with a fault, which the caller gets from it.
                let Ok(()) = follower.send(batch) else { break };
            } else if self.stores_bodies() {
                self.store_bodies(&batch)?;
            }
            if long.is_some() {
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
