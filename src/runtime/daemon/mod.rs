//! The supervisor that runs with no cockpit open.

pub mod service;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use crate::app::context::Setup;
use crate::app::door::{Beat, HEARTBEAT, Worker};
use crate::error::{Error, Result};
use crate::os::process::ProcessId;
use crate::runtime::collector::{Collector, News, Role};
use crate::store::LockName;

/// Collects and supervises until it is told to stop. What `serve` starts is kept for as long.
pub fn run<S>(setup: &Setup, serve: impl FnOnce() -> Result<S>) -> Result<()> {
    let context = setup.open()?;
    let mut _only_one = context.elect(LockName::Daemon)?.ok_or_else(|| {
        Error::Invalid("the daemon is running already; `sb daemon stop` ends it".into())
    })?;
    // Leaves the terminal of `sb daemon start`. It fails, harmlessly, in a shell's foreground.
    let _ = rustix::process::setsid();
    crate::os::logging::start(&context.setup.paths.log_dir());
    let is_stopping = Arc::new(AtomicBool::new(false));
    for signal in [SIGTERM, SIGINT, SIGHUP] {
        signal_hook::flag::register(signal, Arc::clone(&is_stopping))
            .map_err(Error::file("take signals in", Path::new("the daemon")))?;
    }
    let server = serve()?;
    let workers = ["collector", "supervisor"].map(|name| (name.to_owned(), Worker::default()));
    let workers = Arc::new(Mutex::new(BTreeMap::from(workers)));
    let told = Arc::clone(&workers);
    let clock = context.setup.clone();
    let collector = Collector::start_as(context.setup.clone(), Role::Daemon, move |news| {
        let mut workers = told.lock().unwrap_or_else(PoisonError::into_inner);
        let now = Some(clock.now());
        match news {
            News::Round(name) => workers.entry(name.into()).or_default().last_round_at = now,
            News::Trouble(name, fault) => {
                let worker = workers.entry(name.into()).or_default();
                worker.errors += 1;
                worker.last_error = Some(fault);
                worker.last_error_at = now;
            }
            News::Changed | News::Importing(_) => {}
        }
    });
    tracing::info!("daemon started");
    let pid = std::process::id();
    let started_at = context.now();
    let file = context.setup.paths.daemon_file();
    let process = ProcessId::of(pid).map(|id| id.to_string()).unwrap_or_default();
    let mut next_beat = Instant::now();
    while !is_stopping.load(Ordering::Relaxed) {
        if Instant::now() >= next_beat {
            next_beat = Instant::now() + HEARTBEAT;
            // If the folder was deleted, the lock by which others find the daemon went with it.
            if context.check_in_place().is_err() {
                _only_one = context.elect(LockName::Daemon).ok().flatten().unwrap_or(_only_one);
            }
            let workers = workers.lock().unwrap_or_else(PoisonError::into_inner).clone();
            let beat = Beat {
                pid,
                process: process.clone(),
                started_at,
                heartbeat_at: context.now(),
                workers,
            };
            let staged = file.with_extension("new");
            // A full disk must not end the daemon; its status turns stale.
            let _ = std::fs::write(&staged, serde_json::json!(beat).to_string())
                .and_then(|()| std::fs::rename(&staged, &file));
        }
        std::thread::sleep(Duration::from_millis(100));
    }
    drop((server, collector));
    tracing::info!("daemon stopped");
    std::fs::remove_file(&file).map_err(Error::file("remove", &file))
}
