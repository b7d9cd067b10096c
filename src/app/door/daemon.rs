//! The supervisor that runs with no cockpit open: starting it, stopping it, and asking how it is.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Stdio;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::{Call, Command, Query};
use crate::app::install::own_command;
use crate::error::{Error, Result};
use crate::model::event::{Timestamp, words};
use crate::os::process::{ProcessId, Signal};
use crate::os::system::read_text;
use crate::sources::secondbrain;
use crate::store::LockName;

pub const HEARTBEAT: Duration = Duration::from_secs(2);
/// A daemon that has missed this many heartbeats is stale.
const MISSED_BEATS: u64 = 5;
const TIMEOUT: Duration = Duration::from_secs(10);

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
    pub process: String,
    pub started_at: Timestamp,
    pub heartbeat_at: Timestamp,
    pub workers: BTreeMap<String, Worker>,
}

words! {
    DaemonState {
        Running = "running",
        Stale = "stale",
        Stopped = "stopped",
        /// It ended without being told to.
        Crashed = "crashed",
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct DaemonStatus {
    pub status: DaemonState,
    pub running: bool,
    #[serde(flatten)]
    pub beat: Option<Beat>,
    /// How long ago the slowest worker last finished a round.
    pub lag_ms: Option<u64>,
    pub enforcing: bool,
    pub secondbrain_daemon: Option<secondbrain::SupervisorStatus>,
}

#[derive(Serialize, Deserialize)]
pub struct GetDaemonStatus;

impl Query for GetDaemonStatus {
    type Answer = DaemonStatus;

    fn answer(self, call: &Call<'_>) -> Result<DaemonStatus> {
        let context = call.context()?;
        let running = context.store.is_locked(LockName::Daemon)?;
        let now = context.now();
        let beat: Option<Beat> = read_text(&context.setup.paths.daemon_file())?
            .and_then(|text| serde_json::from_str(&text).ok());
        let is_stale = |beat: &Beat| {
            now.millis_since(beat.heartbeat_at) > MISSED_BEATS * HEARTBEAT.as_millis() as u64
        };
        let lag = |beat: &Beat| {
            beat.workers
                .values()
                .map(|it| now.millis_since(it.last_round_at.unwrap_or(beat.started_at)))
                .max()
        };
        Ok(DaemonStatus {
            status: match (running, &beat) {
                (true, Some(beat)) if is_stale(beat) => DaemonState::Stale,
                (true, _) => DaemonState::Running,
                (false, Some(_)) => DaemonState::Crashed,
                (false, None) => DaemonState::Stopped,
            },
            running,
            lag_ms: if running { beat.as_ref().and_then(lag) } else { None },
            beat,
            enforcing: !context.is_switched_off(),
            secondbrain_daemon: secondbrain::daemon(
                &context.setup.environment,
                now,
                context.may_enforce(),
            ),
        })
    }
}

fn wait_until(
    call: &Call<'_>,
    is_done: impl Fn(DaemonStatus) -> bool,
    failure: &str,
) -> Result<()> {
    let deadline = Instant::now() + TIMEOUT;
    while !is_done(GetDaemonStatus.answer(call)?) {
        if Instant::now() >= deadline {
            return Err(Error::Invalid(failure.into()));
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    Ok(())
}

#[derive(Serialize, Deserialize)]
pub struct StartDaemon;

impl Command for StartDaemon {
    /// False if it was running already.
    type Answer = bool;
    const LOOSENS_CONTROL_AS: &'static [&'static str] = &[];

    fn carry_out(self, call: &Call<'_>) -> Result<bool> {
        if GetDaemonStatus.answer(call)?.running {
            return Ok(false);
        }
        let words = own_command(call.setup(), &["daemon", "run"])?;
        let mut command = std::process::Command::new(&words[0]);
        command
            .args(&words[1..])
            .current_dir("/")
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        command
            .env("SB_COCKPIT_DIR", &call.setup().paths.state_dir)
            .env_remove("SB_COCKPIT_CONFIG");
        let before = call.setup().now();
        let mut daemon = command.spawn().map_err(Error::file("start", Path::new(&words[0])))?;
        std::thread::spawn(move || daemon.wait());
        let has_begun = |it: DaemonStatus| {
            it.running && it.beat.is_some_and(|beat| beat.heartbeat_at >= before)
        };
        wait_until(call, has_begun, "the daemon did not start; `sb daemon run` shows why")?;
        Ok(true)
    }
}

#[derive(Serialize, Deserialize)]
pub struct StopDaemon;

impl Command for StopDaemon {
    /// False if it was not running.
    type Answer = bool;
    const LOOSENS_CONTROL_AS: &'static [&'static str] = &["daemon stop"];

    fn carry_out(self, call: &Call<'_>) -> Result<bool> {
        let DaemonStatus { running, beat, .. } = GetDaemonStatus.answer(call)?;
        if !running {
            let _ = std::fs::remove_file(call.setup().paths.daemon_file());
            return Ok(false);
        }
        if let Some(process) = beat.and_then(|beat| ProcessId::parse(&beat.process)) {
            let _ = process.signal(Signal::TERM);
        }
        wait_until(
            call,
            |it| !it.running,
            "the daemon did not stop; `sb daemon status` gives its pid",
        )?;
        Ok(true)
    }
}
