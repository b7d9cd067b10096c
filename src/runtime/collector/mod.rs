//! The long-lived watcher that tails the agents' logs. A file lock elects one for each store.

mod tail;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, SyncSender};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use self::tail::Tail;
use crate::app::context::{Context, Setup};
use crate::app::control;
use crate::error::Result;
use crate::store::LockName;

/// How often what cannot be watched is polled. Processes and deadlines are looked at half as often.
const TICK: Duration = Duration::from_millis(500);
/// They are looked at this often while nothing happens.
const QUIET_ROUND: Duration = Duration::from_secs(2);

pub enum News {
    /// Something was stored.
    Changed,
    /// A long reading has got this far, in percent. None when it is over.
    Importing(Option<u8>),
    /// This worker has finished a round.
    Round(&'static str),
    /// This worker met a fault.
    Trouble(&'static str, String),
}

/// Stops the collector when dropped.
pub struct Collector {
    is_stopping: Arc<AtomicBool>,
    wake: SyncSender<Option<PathBuf>>,
    thread: Option<JoinHandle<()>>,
}

impl Collector {
    pub fn start_as(setup: Setup, role: Role, tell: impl Fn(News) + Send + Sync + 'static) -> Self {
        let is_stopping = Arc::new(AtomicBool::new(false));
        let (wake, changes) = mpsc::sync_channel(1024);
        let stop = Arc::clone(&is_stopping);
        let sender = wake.clone();
        let thread = std::thread::spawn(move || {
            let setup = &setup;
            let stop = &*stop;
            let tell = &tell;
            std::thread::scope(|scope| {
                let supervise = move || {
                    keep_at("supervisor", setup, stop, tell, |context| {
                        supervise(context, role, stop, tell)
                    })
                };
                let supervisor = (role != Role::Watcher).then(|| scope.spawn(supervise));
                let export = move || {
                    keep_at("exporter", setup, stop, tell, |context| export(context, stop, tell))
                };
                let exports = role != Role::Watcher && setup.config.exporter.endpoint.is_some();
                let exporter = exports.then(|| scope.spawn(export));
                keep_at("collector", setup, stop, tell, |context| {
                    let elected = if role.gives_way(context)? {
                        None
                    } else {
                        context.elect(LockName::Collector)?
                    };
                    elected.iter().try_for_each(|_| {
                        Tail::new(context, role, stop, tell, &sender).run(&changes)
                    })
                });
                for worker in supervisor.iter().chain(&exporter) {
                    worker.thread().unpark();
                }
            });
        });
        Self { is_stopping, wake, thread: Some(thread) }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Daemon,
    /// It does the daemon's work while there is none.
    StandIn,
    /// The same, but it acts on no session.
    Watcher,
}

impl Role {
    fn gives_way(self, context: &Context) -> Result<bool> {
        Ok(self != Self::Daemon && context.has_daemon()?)
    }
}

/// Runs `work` again whenever it ends, fails or panics, on a store that is opened afresh.
fn keep_at(
    worker: &'static str,
    setup: &Setup,
    stop: &AtomicBool,
    tell: &dyn Fn(News),
    work: impl Fn(&Context) -> Result<()>,
) {
    let mut last_fault = None;
    while !stop.load(Ordering::Relaxed) {
        let outcome = catch_unwind(AssertUnwindSafe(|| work(&setup.open()?)));
        let fault = outcome.map_or(Some("it crashed; please report it".into()), |it| {
            it.err().map(|error| error.to_string())
        });
        if let Some(fault) = fault.filter(|fault| last_fault.as_ref() != Some(fault)) {
            tracing::error!("{worker}: {fault}");
            tell(News::Trouble(worker, last_fault.insert(fault).clone()));
        }
        if !stop.load(Ordering::Relaxed) {
            std::thread::park_timeout(2 * TICK);
        }
    }
}

/// It has a thread of its own, so that no import keeps a limit on time waiting.
fn supervise(context: &Context, role: Role, stop: &AtomicBool, tell: &dyn Fn(News)) -> Result<()> {
    let mut supervisor = control::Supervisor::default();
    let mut reported = Vec::new();
    while !stop.load(Ordering::Relaxed) && !role.gives_way(context)? {
        context.check_in_place()?;
        let faults: Vec<_> = supervisor.round(context)?.iter().map(ToString::to_string).collect();
        for fault in faults.iter().filter(|fault| !reported.contains(*fault)) {
            tracing::error!("supervisor: {}", crate::model::text::escape(fault));
            tell(News::Trouble("supervisor", fault.clone()));
        }
        reported = faults;
        tell(News::Round("supervisor"));
        std::thread::park_timeout(if supervisor.is_at_rest() { QUIET_ROUND } else { 2 * TICK });
    }
    Ok(())
}

fn export(context: &Context, stop: &AtomicBool, tell: &dyn Fn(News)) -> Result<()> {
    crate::app::export::otlp::keep_sending(
        context,
        stop,
        &|| tell(News::Round("exporter")),
        &|fault| {
            tracing::warn!("exporter: {}", crate::model::text::escape(&fault));
            tell(News::Trouble("exporter", fault));
        },
    )
}

impl Drop for Collector {
    fn drop(&mut self) {
        self.is_stopping.store(true, Ordering::Relaxed);
        let _ = self.wake.try_send(None);
        if let Some(thread) = &self.thread {
            thread.thread().unpark();
        }
        // One that waits on a locked database is not worth waiting for: it has nothing uncommitted.
        let timeout = Instant::now() + TICK;
        while self.thread.as_ref().is_some_and(|thread| !thread.is_finished())
            && Instant::now() < timeout
        {
            std::thread::sleep(Duration::from_millis(2));
        }
    }
}
