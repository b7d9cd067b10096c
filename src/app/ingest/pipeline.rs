//! Reads changed logs on several threads and stores them on this one.

use std::sync::mpsc::{self, Receiver};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use super::chunk::Chunk;
use super::log_reader;
use super::{Log, Pass, Recorder, Report};
use crate::app::context::Context;
use crate::error::Result;
use crate::model::event::Timestamp;
use crate::store::{Cursor, Cursors, LockName, LongWrite, PackedBody, Problem, ProblemKind, Stamp, Write};

/// Less than this is read on the calling thread.
const WORTH_THREADS_BYTES: u64 = 1 << 20;
const MOST_THREADS: usize = 4;
/// Readers get this many chunks ahead, so that they go on during a commit.
const WAITING_CHUNKS: usize = 32;
/// Chunks are committed together, up to about this many records. The first batches are small, so
/// that something shows soon.
const FIRST_BATCH_RECORDS: usize = 1000;
const BATCH_RECORDS: usize = 8000;
/// Each commit rewrites pages all over the indexes, so batches grow with what has been stored, up to this.
const LARGEST_BATCH_RECORDS: usize = 40_000;
/// A transaction waits no longer for its next chunk.
const PATIENCE: Duration = Duration::from_millis(5);
/// Each time another process gets to a file first, what is left of it is read again.
const MOST_ROUNDS: usize = 8;

/// Told the bytes done and the bytes in all. Returning false stops the reading, which a later
/// one takes up.
pub type Progress<'a> = &'a dyn Fn(Pass, u64, u64) -> bool;

struct Job<'a> {
    log: &'a Log,
    cursor: Option<Cursor>,
}

/// A chunk with its bodies packed.
struct Parcel {
    chunk: Chunk,
    bodies: Vec<PackedBody>,
    /// The session and the time of its last record, which tell whose the bodies are.
    occasion: Option<(String, Option<Timestamp>)>,
}

/// Or why its file could not be read.
type Delivery = Result<Parcel, Problem>;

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
pub fn read_logs(context: &Context, logs: &[Log], pass: Pass, progress: Progress<'_>) -> Result<Report> {
    let report = Report { files: logs.len(), ..Report::default() };
    let pass = match pass {
        Pass::Bodies if !context.stores_bodies() => return Ok(report),
        Pass::Both if !context.stores_bodies() => Pass::Events,
        pass => pass,
    };
    super::notice_sleep(context)?;
    let mut writer =
        Writer { context, pass, progress, total_bytes: 0, report, was_overtaken: false, is_stopped: false };
    for _ in 0..MOST_ROUNDS {
        let (jobs, bytes) = context.store.read(|| changed(logs, &writer.cursors()?))?;
        writer.total_bytes = writer.report.bytes_read + bytes;
        writer.report.files_read = writer.report.files_read.max(jobs.len());
        if bytes < WORTH_THREADS_BYTES { writer.run_here(jobs) } else { writer.run_in_parallel(jobs) }?;
        if !std::mem::take(&mut writer.was_overtaken) || writer.is_stopped {
            break;
        }
    }
    Ok(writer.report)
}

/// The logs that have changed, the latest first so that live sessions show soonest.
fn changed<'a>(logs: &'a [Log], cursors: &Cursors<'_>) -> Result<(Vec<Job<'a>>, u64)> {
    let (mut jobs, mut bytes) = (Vec::new(), 0);
    for log in logs {
        let Some(metadata) = log.path.metadata().ok().filter(|metadata| metadata.is_file()) else { continue };
        let stamp = log_reader::stamp_of(log, &metadata);
        if !cursors.has_stamp(&log.path, stamp)? {
            let cursor = cursors.get(&log.path)?;
            bytes += log_reader::unread_bytes(cursor.as_ref(), metadata.len());
            jobs.push((stamp.modified, Job { log, cursor }));
        }
    }
    jobs.sort_by_key(|(modified, _)| std::cmp::Reverse(*modified));
    Ok((jobs.into_iter().map(|(_, job)| job).collect(), bytes))
}

/// Moves the cursor past `chunk`, unless it no longer stands where the chunk was read from.
fn advance(cursors: &Cursors<'_>, chunk: &Chunk) -> Result<bool> {
    if cursors.get(&chunk.path)?.map(|cursor| cursor.position) != chunk.from {
        return Ok(false);
    }
    cursors.save(&chunk.path, &chunk.to).map(|()| true)
}

impl Job<'_> {
    /// Returns false once `deliver` has.
    fn read(self, pass: Pass, mut deliver: impl FnMut(Delivery) -> bool) -> bool {
        let unreadable = |cause: String| Problem {
            path: self.log.path.clone(),
            line: 0,
            kind: ProblemKind::Skipped,
            cause,
            count: 1,
        };
        let mut is_wanted = true;
        let outcome = log_reader::read(self.log, self.cursor, pass, |mut chunk| {
            let mut bodies = std::mem::take(&mut chunk.bodies);
            let occasion = chunk.records.last().and_then(|last| last.occasion()).map(|(id, ts)| (id.to_owned(), ts));
            if pass == Pass::Bodies {
                chunk.records = Vec::new();
            }
            bodies.retain(|_| pass.needs_bodies());
            let packed = PackedBody::pack_all(bodies).map_err(|error| unreadable(error.to_string()));
            is_wanted = deliver(packed.map(|bodies| Parcel { chunk, bodies, occasion }));
            is_wanted
        });
        outcome.map_or_else(|error| deliver(Err(unreadable(format!("cannot be read: {error}")))), |()| is_wanted)
    }
}

impl<'a> Writer<'a> {
    fn cursors(&self) -> Result<Cursors<'a>> {
        Ok(if self.pass == Pass::Bodies { self.context.content()?.cursors() } else { self.context.store.cursors() })
    }

    fn run_here(&mut self, jobs: Vec<Job<'_>>) -> Result<()> {
        let (sender, deliveries) = mpsc::channel();
        for job in jobs {
            job.read(self.pass, |delivery| sender.send(delivery).is_ok());
        }
        drop(sender);
        self.store_all(deliveries, None)
    }

    fn run_in_parallel(&mut self, jobs: Vec<Job<'_>>) -> Result<()> {
        let threads = std::thread::available_parallelism().map_or(1, usize::from).min(MOST_THREADS).min(jobs.len());
        let (queue, pass) = (Mutex::new(jobs.into_iter()), self.pass);
        let next_job = || queue.lock().unwrap_or_else(PoisonError::into_inner).next();
        let long = matches!(pass, Pass::Events | Pass::Both).then(|| self.context.store.long_write()).transpose()?;
        std::thread::scope(|scope| {
            let (sender, deliveries) = mpsc::sync_channel(WAITING_CHUNKS);
            for sender in std::iter::repeat_n(sender, threads) {
                scope.spawn(move || {
                    while next_job().is_some_and(|job| job.read(pass, |delivery| sender.send(delivery).is_ok())) {}
                });
            }
            self.store_all(deliveries, long)
        })
    }

    fn store_all(&mut self, deliveries: Receiver<Delivery>, mut long: Option<LongWrite<'_>>) -> Result<()> {
        let (store, pass) = (&self.context.store, self.pass);
        let mut room = FIRST_BATCH_RECORDS;
        while !self.is_stopped
            && let Ok(first) = deliveries.recv()
        {
            let (mut batch, mut next, mut records) = (Vec::new(), Some(first), 0);
            let take_batch = || {
                let mut recorder = Recorder::new(self.context);
                while let Some(delivery) = next.take() {
                    match delivery {
                        Ok(mut parcel) => {
                            records += parcel.weight();
                            if pass != Pass::Bodies {
                                self.store_events(&mut parcel.chunk, &mut recorder)?;
                            }
                            batch.push(parcel);
                        }
                        Err(problem) => self.report.problems.push(problem),
                    }
                    if records < room && (pass == Pass::UrgentEvents || !store.is_locked(LockName::Writers)?) {
                        next = deliveries.recv_timeout(PATIENCE).ok();
                    }
                }
                recorder.finish().map(|changed| self.report.sessions.extend(changed))
            };
            match (pass, &mut long) {
                (_, Some(long)) => long.write(take_batch),
                (Pass::Bodies, _) => store.read(take_batch),
                (Pass::UrgentEvents, _) => store.write(Write::Prompt, take_batch),
                (Pass::Events | Pass::Both | Pass::Spending, _) => store.write(Write::Bulk, take_batch),
            }?;
            if pass.needs_bodies() {
                self.store_bodies(&batch)?;
            }
            if long.is_some() || pass == Pass::Spending {
                room = (self.report.events as usize / 10).clamp(BATCH_RECORDS, LARGEST_BATCH_RECORDS).min(2 * room);
            }
            self.is_stopped = !(self.progress)(pass, self.report.bytes_read, self.total_bytes);
        }
        Ok(())
    }

    /// Counts a chunk that the cursors of this pass were, or were not, moved past.
    fn count(&mut self, chunk: &Chunk, has_moved: bool) {
        self.was_overtaken |= !has_moved;
        self.report.bytes_read += if has_moved { chunk.bytes } else { 0 };
    }

    fn store_bodies(&mut self, batch: &[Parcel]) -> Result<()> {
        let (store, content) = (&self.context.store, self.context.content()?);
        content.write(|| {
            for Parcel { chunk, bodies, occasion } in batch {
                let has_moved = advance(&content.cursors(), chunk)?;
                if self.pass == Pass::Bodies {
                    self.count(chunk, has_moved);
                }
                if has_moved && !occasion.as_ref().map_or(Ok(false), |(id, ts)| store.was_pruned(id, *ts))? {
                    content.add(bodies)?;
                }
            }
            Ok(())
        })
    }

    fn store_events(&mut self, chunk: &mut Chunk, recorder: &mut Recorder<'_>) -> Result<()> {
        let (store, records) = (&self.context.store, std::mem::take(&mut chunk.records));
        let has_moved = advance(&store.cursors(), chunk)?;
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
        self.report.unsettled.extend((chunk.to.stamp == Stamp::default()).then(|| chunk.path.clone()));
        let mut lasting = chunk.problems.iter().filter(|problem| problem.is_lasting());
        lasting.try_for_each(|problem| store.add_problem(problem))?;
        self.report.problems.append(&mut chunk.problems);
        Ok(())
    }
}

impl Parcel {
    /// The work of storing it, in records.
    fn weight(&self) -> usize {
        4 + self.chunk.records.len() + self.bodies.len() + (self.chunk.bytes >> 14) as usize
    }
}
