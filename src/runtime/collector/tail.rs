//! What the elected collector does: it watches the log folders, and reads what changes.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, SyncSender};
use std::time::{Duration, Instant};

use notify::{RecommendedWatcher, RecursiveMode, Watcher};

use super::{News, QUIET_ROUND, Role, TICK};
use crate::app::context::Context;
use crate::app::control;
use crate::app::ingest::{self, Log, Pass, Report};
use crate::error::Result;
use crate::os::platform::Platform;
use crate::store::ProblemKind;

/// Watches can miss changes, so everything is compared with its cursor this often.
const RESCAN: Duration = Duration::from_secs(30);
/// Where appends are not reported, the logs that have changed within this time are polled.
const OPEN_FOR: Duration = Duration::from_secs(86_400);
/// Bodies are stored in slices this long, so that new lines never wait behind them.
const BODY_SLICE: Duration = Duration::from_millis(30);
/// After this long with no change, nothing is taken to be happening.
const QUIET_AFTER: Duration = Duration::from_secs(5);
/// Events older than this are history, which raises no warnings.
const LIVE_MS: u64 = 2 * 60_000;

pub struct Tail<'a> {
    context: &'a Context,
    role: Role,
    stop: &'a AtomicBool,
    tell: &'a dyn Fn(News),
    watcher: Option<RecommendedWatcher>,
    /// Set when the watcher has had to drop changes.
    has_overflowed: Arc<AtomicBool>,
    watched: BTreeSet<PathBuf>,
    unwatchable: BTreeSet<PathBuf>,
    /// Logs whose bodies may lag behind their events.
    lagging: Vec<Log>,
    /// Logs to read again at the next tick, changed or not.
    unsettled: BTreeSet<PathBuf>,
    /// Logs that may be held open, each with its size when it was last read.
    open_logs: BTreeMap<PathBuf, (Log, u64)>,
    /// When a log, a process or the index last changed.
    stirred_at: Instant,
}

impl<'a> Tail<'a> {
    pub(super) fn new(
        context: &'a Context,
        role: Role,
        stop: &'a AtomicBool,
        tell: &'a dyn Fn(News),
        sender: &SyncSender<Option<PathBuf>>,
    ) -> Self {
        let has_overflowed = Arc::new(AtomicBool::new(false));
        let sender = sender.clone();
        let overflow = Arc::clone(&has_overflowed);
        let forward = move |change: notify::Result<notify::Event>| {
            let paths =
                change.ok().filter(|change| !change.need_rescan()).map(|change| change.paths);
            if !paths.is_some_and(|paths| {
                paths.into_iter().all(|path| sender.try_send(Some(path)).is_ok())
            }) {
                overflow.store(true, Ordering::Relaxed);
            }
        };
        let watcher = RecommendedWatcher::new(forward, Platform::own().watch_config()).ok();
        Self {
            context,
            role,
            stop,
            tell,
            watcher,
            has_overflowed,
            watched: BTreeSet::new(),
            unwatchable: BTreeSet::new(),
            lagging: Vec::new(),
            unsettled: BTreeSet::new(),
            open_logs: BTreeMap::new(),
            stirred_at: Instant::now(),
        }
    }

    pub fn run(mut self, changes: &Receiver<Option<PathBuf>>) -> Result<()> {
        ingest::refresh_folds(self.context)?;
        let [mut next_tick, mut next_probe, mut next_rescan] = [Instant::now(); 3];
        let mut folders = Vec::new();
        while !self.stop.load(Ordering::Relaxed) {
            if Instant::now() >= next_tick {
                let is_probe_due = Instant::now() >= next_probe;
                if is_probe_due {
                    next_probe = Instant::now()
                        + if self.stirred_at.elapsed() < QUIET_AFTER {
                            2 * TICK
                        } else {
                            QUIET_ROUND
                        };
                    folders = ingest::watched_folders(&self.context.setup);
                }
                let is_rescan_due = self.has_overflowed.swap(false, Ordering::Relaxed)
                    || Instant::now() >= next_rescan;
                if is_rescan_due {
                    next_rescan = Instant::now() + RESCAN;
                }
                let unwatched: Vec<_> = folders
                    .iter()
                    .filter(|folder| !self.watch(folder) || is_rescan_due)
                    .cloned()
                    .collect();
                self.read(ingest::logs_in(&unwatched))?;
                self.read(self.grown_logs())?;
                let unsettled = std::mem::take(&mut self.unsettled);
                self.read(
                    unsettled.iter().flat_map(|path| ingest::logs_at(path, &folders)).collect(),
                )?;
                if is_probe_due && ingest::probe_processes(self.context, &folders)? {
                    self.stirred_at = Instant::now();
                }
                self.context.check_in_place()?;
                if self.role.gives_way(self.context)? {
                    break;
                }
                (self.tell)(News::Round("collector"));
                // Waking is most of what an idle collector costs, so a tick with nothing to poll is left out.
                let has_polls = !unwatched.is_empty()
                    || !self.unsettled.is_empty()
                    || !self.open_logs.is_empty();
                next_tick = if has_polls { Instant::now() + TICK } else { next_probe };
            }
            let idle_time = if self.lagging.is_empty() {
                next_tick.saturating_duration_since(Instant::now())
            } else {
                BODY_SLICE
            };
            match changes.recv_timeout(idle_time) {
                Ok(first) => {
                    let paths: BTreeSet<_> = std::iter::once(first)
                        .chain(changes.try_iter().take(4096))
                        .flatten()
                        .collect();
                    self.read(
                        paths.iter().flat_map(|path| ingest::logs_at(path, &folders)).collect(),
                    )?;
                    next_probe = next_probe.min(Instant::now() + 2 * TICK);
                    next_tick = next_tick.min(next_probe);
                }
                Err(_) if self.lagging.is_empty() && self.role == Role::Daemon => {
                    if ingest::index_slice(self.context)?.is_some() {
                        self.stirred_at = Instant::now();
                    }
                }
                Err(_) => self.store_bodies()?,
            }
        }
        Ok(())
    }

    /// Returns whether the folder was being watched already, so that nothing in it was missed.
    fn watch(&mut self, folder: &Log) -> bool {
        let kind = folder.path.metadata().map(|it| it.file_type());
        if !kind.as_ref().is_ok_and(|kind| kind.is_dir()) {
            // A database is named as a file, and is polled: its WAL signals too early.
            self.watched.remove(&folder.path);
            return !kind.is_ok_and(|kind| kind.is_file());
        }
        if self.watched.contains(&folder.path) {
            return true;
        }
        if self
            .watcher
            .as_mut()
            .is_some_and(|watcher| watcher.watch(&folder.path, RecursiveMode::Recursive).is_ok())
        {
            self.watched.insert(folder.path.clone());
        } else if self.unwatchable.insert(folder.path.clone()) {
            let fix = "raise fs.inotify.max_user_watches and max_user_instances";
            (self.tell)(News::Trouble(
                "collector",
                format!("cannot watch {}, so it is polled; {fix}", folder.path.display()),
            ));
        }
        false
    }

    fn note_open(&mut self, logs: &[Log]) {
        for log in logs {
            let is_recent = |it: &std::fs::Metadata| {
                it.modified().is_ok_and(|at| at.elapsed().unwrap_or_default() < OPEN_FOR)
            };
            match log.path.metadata().ok().filter(is_recent) {
                Some(metadata) => {
                    self.open_logs.insert(log.path.clone(), (log.clone(), metadata.len()))
                }
                None => self.open_logs.remove(&log.path),
            };
        }
    }

    fn grown_logs(&self) -> Vec<Log> {
        let changed = self
            .open_logs
            .values()
            .filter(|(log, size)| log.path.metadata().ok().map(|it| it.len()) != Some(*size));
        changed.map(|(log, _)| log.clone()).collect()
    }

    fn read(&mut self, logs: Vec<Log>) -> Result<()> {
        if logs.is_empty() {
            return Ok(());
        }
        if !Platform::own().reports_appends() {
            self.note_open(&logs);
        }
        let started = Instant::now();
        let progress = |_, done: u64, total: u64| {
            let is_long = started.elapsed() > Duration::from_millis(100);
            (self.tell)(if is_long {
                News::Importing(Some((done * 100 / total.max(1)).min(99) as u8))
            } else {
                News::Changed
            });
            !self.stop.load(Ordering::Relaxed)
        };
        let report = ingest::read_logs(self.context, &logs, Pass::Events, &progress)?;
        if report.files_read > 0 {
            self.stirred_at = Instant::now();
        }
        (self.tell)(News::Importing(None));
        self.unsettled.extend(report.unsettled.iter().cloned());
        self.lagging.extend(logs);
        self.lagging.sort_by(|a, b| a.path.cmp(&b.path));
        self.lagging.dedup_by(|a, b| a.path == b.path);
        self.follow_up(&report)
    }

    fn follow_up(&self, report: &Report) -> Result<()> {
        for problem in report.problems.iter().filter(|problem| problem.is_lasting()) {
            tracing::warn!("{}", crate::model::text::escape(&problem.to_string()));
            if problem.kind == ProblemKind::Skipped {
                (self.tell)(News::Trouble("collector", problem.to_string()));
            }
        }
        if self.role != Role::Watcher {
            for session in &report.sessions {
                if self.context.millis_since_active(*session)? < LIVE_MS {
                    // One bad session must not keep the rest from being read.
                    if let Err(fault) = control::apply_policy(self.context, *session) {
                        (self.tell)(News::Trouble("collector", fault.to_string()));
                    }
                }
            }
        }
        Ok(())
    }

    fn store_bodies(&mut self) -> Result<()> {
        let until = Instant::now() + BODY_SLICE;
        while let Some(log) = self.lagging.pop() {
            ingest::read_logs(
                self.context,
                std::slice::from_ref(&log),
                Pass::Bodies,
                &|_, _, _| Instant::now() < until,
            )?;
            if Instant::now() >= until {
                self.lagging.push(log);
                break;
            }
        }
        self.lagging.shrink_to_fit();
        Ok(())
    }
}
