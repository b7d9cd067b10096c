//! The supervisor that runs with no cockpit open: starting it, stopping it, and asking how it is.

pub mod service;

use std::collections::BTreeMap;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use crate::app::context::Context;
use crate::app::control::install::own_command;
use crate::error::{Error, Result};
use crate::model::event::Timestamp;
use crate::os::process::{ProcessId, Signal};
use crate::os::system::read_text;
use crate::runtime::collector::{Collector, News};
use crate::sources::secondbrain;
use crate::store::LockName;

const HEARTBEAT: Duration = Duration::from_secs(2);
/// A daemon that has missed this many heartbeats is stale.
const MISSED_BEATS: u64 = 5;
const PATIENCE: Duration = Duration::from_secs(10);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Worker {
    /// When it last finished a round.
    pub last_round_at: Option<Timestamp>,
    pub errors: u64,
    pub last_error: Option<String>,
    pub last_error_at: Option<Timestamp>,
}

/// What the daemon writes down at each heartbeat.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Beat {
    pub pid: u32,
    process: String,
    pub started_at: Timestamp,
    pub heartbeat_at: Timestamp,
    pub workers: BTreeMap<String, Worker>,
}

#[derive(Debug, Serialize)]
pub struct Status {
    /// `running`, `stale`, `stopped`, or `crashed` if it ended without being told to.
    pub status: &'static str,
    pub running: bool,
    #[serde(flatten)]
    pub beat: Option<Beat>,
    /// How long ago the slowest worker last finished a round.
    pub lag_ms: Option<u64>,
    pub enforcing: bool,
    pub secondbrain_daemon: Option<secondbrain::Daemon>,
}

pub fn status(context: &Context) -> Result<Status> {
    let (running, now) = (context.store.is_locked(LockName::Daemon)?, context.now());
    let beat: Option<Beat> =
        read_text(&context.setup.paths.daemon_file())?.and_then(|text| serde_json::from_str(&text).ok());
    let is_stale = |beat: &Beat| now.millis_since(beat.heartbeat_at) > MISSED_BEATS * HEARTBEAT.as_millis() as u64;
    let lag = |beat: &Beat| {
        beat.workers.values().map(|it| now.millis_since(it.last_round_at.unwrap_or(beat.started_at))).max()
    };
    Ok(Status {
        status: match (running, &beat) {
            (true, Some(beat)) if is_stale(beat) => "stale",
            (true, _) => "running",
            (false, Some(_)) => "crashed",
            (false, None) => "stopped",
        },
        running,
        lag_ms: beat.as_ref().filter(|_| running).and_then(lag),
        beat,
        enforcing: !context.is_switched_off(),
        secondbrain_daemon: secondbrain::daemon(&context.setup.environment, now, context.may_enforce()),
    })
}

/// Collects and supervises until it is told to stop.
pub fn run(context: &Context) -> Result<()> {
    let mut _only_one = context
        .store
        .claim(LockName::Daemon)?
        .ok_or_else(|| Error::Invalid("the daemon is running already; `sb daemon stop` ends it".into()))?;
    // Leaves the terminal of `sb daemon start`. It fails, harmlessly, in a shell's foreground.
    let _ = rustix::process::setsid();
    crate::os::logging::start(&context.setup.paths.log_dir());
    let is_stopping = Arc::new(AtomicBool::new(false));
    for signal in [SIGTERM, SIGINT, SIGHUP] {
        signal_hook::flag::register(signal, Arc::clone(&is_stopping))
            .map_err(Error::file("take signals in", Path::new("the daemon")))?;
    }
    let api = &context.setup.config.api;
    let server =
        api.in_daemon.then(|| crate::ui::server::Server::start(&context.setup, &api.listen, None)).transpose()?;
    let workers = ["collector", "supervisor"].map(|name| (name.to_owned(), Worker::default()));
    let workers = Arc::new(Mutex::new(BTreeMap::from(workers)));
    let (told, clock) = (Arc::clone(&workers), context.setup.clone());
    let collector = Collector::start_for_daemon(context.setup.clone(), move |news| {
        let (mut workers, now) = (told.lock().unwrap_or_else(PoisonError::into_inner), Some(clock.now()));
        match news {
            News::Round(name) => workers.entry(name.into()).or_default().last_round_at = now,
            News::Trouble(name, fault) => {
                let worker = workers.entry(name.into()).or_default();
                (worker.errors, worker.last_error, worker.last_error_at) = (worker.errors + 1, Some(fault), now);
            }
            News::Changed | News::Importing(_) => {}
        }
    });
    tracing::info!("daemon started");
    let (pid, started_at, file) = (std::process::id(), context.now(), context.setup.paths.daemon_file());
    let (process, mut next_beat) = (ProcessId::of(pid).map(|id| id.to_string()).unwrap_or_default(), Instant::now());
    while !is_stopping.load(Ordering::Relaxed) {
        if Instant::now() >= next_beat {
            next_beat = Instant::now() + HEARTBEAT;
            // If the folder was deleted, the lock by which others find the daemon went with it.
            if context.store.check_in_place().is_err() {
                _only_one = context.store.try_own(LockName::Daemon).ok().flatten().unwrap_or(_only_one);
            }
            let workers = workers.lock().unwrap_or_else(PoisonError::into_inner).clone();
            let beat = Beat { pid, process: process.clone(), started_at, heartbeat_at: context.now(), workers };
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

fn wait_until(mut is_done: impl FnMut() -> Result<bool>, failure: &str) -> Result<()> {
    let deadline = Instant::now() + PATIENCE;
    while !is_done()? {
        if Instant::now() >= deadline {
            return Err(Error::Invalid(failure.into()));
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    Ok(())
}

/// Starts it in the background. False if it was running already.
pub fn start(context: &Context) -> Result<bool> {
    if status(context)?.running {
        return Ok(false);
    }
    let words = own_command(&context.setup, &["daemon", "run"])?;
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]).current_dir("/").stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    command.env("SB_COCKPIT_DIR", &context.setup.paths.state_dir).env_remove("SB_COCKPIT_CONFIG");
    let before = context.now();
    let mut daemon = command.spawn().map_err(Error::file("start", Path::new(&words[0])))?;
    std::thread::spawn(move || daemon.wait());
    let has_begun = || status(context).map(|it| it.running && it.beat.is_some_and(|beat| beat.heartbeat_at >= before));
    wait_until(has_begun, "the daemon did not start; `sb daemon run` shows why").map(|()| true)
}

/// False if it was not running.
pub fn stop(context: &Context) -> Result<bool> {
    let Status { running, beat, .. } = status(context)?;
    if !running {
        let _ = std::fs::remove_file(context.setup.paths.daemon_file());
        return Ok(false);
    }
    beat.and_then(|beat| ProcessId::parse(&beat.process)).inspect(|process| _ = process.signal(Signal::TERM));
    wait_until(|| status(context).map(|it| !it.running), "the daemon did not stop; `sb daemon status` gives its pid")
        .map(|()| true)
}
