//! `sb run`, `sb daemon`, `sb off` and `sb on`.

use clap::{Args, Subcommand};
use color_eyre::Result;
use serde_json::json;

use super::limits::LimitFlags;
use super::options::Reason;
use super::{Exit, Globals, Output};
use crate::app::door::{
    DaemonState, GetDaemonStatus, StartDaemon, StopDaemon, SwitchOff, SwitchOn,
};
use crate::model::event::Timestamp;
use crate::model::text::figures::duration;
use crate::os::platform::Platform;
use crate::os::service::Manager;
use crate::runtime::daemon;
use crate::runtime::daemon::service;
use crate::runtime::runner;
use crate::ui::present::moment;
use crate::ui::server::Server;

#[derive(Subcommand)]
#[command(defer = true)]
pub enum SuperviseCommand {
    /// Supervise any command as a session, and exit with its status
    #[command(
        after_help = "Example: sb run --max-cost-usd 5 --detach -- claude -p 'Fix the build'"
    )]
    Run(Box<RunArgs>),
    /// Collect and enforce with no cockpit open
    #[command(subcommand, after_help = "Example: sb daemon start")]
    Daemon(DaemonCommand),
    /// Switch all enforcement off and let every agent go on. Watching continues
    #[command(after_help = "Example: sb off --reason 'release day'")]
    Off(Reason),
    /// Switch enforcement on again
    #[command(after_help = "Example: sb on")]
    On(Reason),
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum OnQuota {
    Stop,
    Wait,
}

#[derive(Args)]
pub struct RunArgs {
    /// Its id. By default one is made up
    #[arg(long, value_name = "ID")]
    session: Option<String>,
    /// Run it in the background, and print its id
    #[arg(long)]
    detach: bool,
    /// Give it a git worktree and a branch of its own, from the current commit
    #[arg(long)]
    worktree: bool,
    /// What to do when the vendor's plan stops the agent: stop, or wait and go on at its reset
    #[arg(
        long,
        value_enum,
        default_value = "stop",
        ignore_case = true,
        value_name = "WHAT",
        hide_possible_values = true
    )]
    on_quota: OnQuota,
    /// Try again this many times after a failure, waiting 1s, 2s, 4s and so on up to a minute
    #[arg(long, value_name = "N", default_value_t = 0)]
    max_retries: u32,
    /// End it at this RFC 3339 time, or after a duration like 8h
    #[arg(long, value_name = "TIME", value_parser = deadline)]
    expires_at: Option<Timestamp>,
    #[arg(value_name = "CMD", required = true, trailing_var_arg = true)]
    command: Vec<String>,
    #[command(flatten)]
    limits: LimitFlags,
}

#[derive(Subcommand)]
pub enum DaemonCommand {
    /// Run it in the foreground
    #[command(after_help = "Example: sb daemon run")]
    Run,
    /// Run it in the background
    #[command(after_help = "Example: sb daemon start")]
    Start,
    /// End it
    #[command(after_help = "Example: sb daemon stop")]
    Stop,
    /// Show its heartbeat, its lag and each worker's last error
    #[command(after_help = "Example: sb daemon status --json")]
    Status,
    /// Write a systemd user unit or a launchd file that keeps it running
    #[command(after_help = "Example: sb daemon install --print")]
    Install {
        /// systemd or launchd. The default is this system's
        #[arg(long, value_name = "NAME", value_parser = |name: &str| Manager::from_word(name).ok_or("expected systemd or launchd"))]
        manager: Option<Manager>,
        /// Print the file instead of writing it
        #[arg(long)]
        print: bool,
    },
}

fn deadline(text: &str) -> Result<Timestamp, String> {
    let now = Timestamp::from(std::time::SystemTime::now());
    let from_now = |span: std::time::Duration| now.plus_millis(span.as_millis() as u64);
    let at = humantime::parse_duration(text).map(from_now).or_else(|_| text.parse())?;
    if at <= now {
        return Err("that time has passed; give a later one, or a duration like 8h".into());
    }
    Ok(at)
}

pub fn run(globals: &Globals, command: SuperviseCommand, output: &mut Output) -> Result<Exit> {
    match command {
        SuperviseCommand::Run(args) => supervise(globals, *args, output),
        SuperviseCommand::Daemon(command) => daemon(globals, command, output),
        SuperviseCommand::Off(reason) => {
            let changed = super::run_aloud(
                &globals.door_despite_settings()?,
                SwitchOff { reason: reason.text },
            )?;
            let said = "Enforcement is off: nothing is held until `sb on`. Watching goes on.";
            output.either(&json!({"enforcing": false, "changed": changed}), |output| {
                output.line(said)
            })
        }
        SuperviseCommand::On(reason) => {
            let changed = super::run_aloud(
                &globals.door_despite_settings()?,
                SwitchOn { reason: reason.text },
            )?;
            output.either(&json!({"enforcing": true, "changed": changed}), |output| {
                output.line("Enforcement is on.")
            })
        }
    }
}

fn supervise(globals: &Globals, args: RunArgs, output: &mut Output) -> Result<Exit> {
    let setup = globals.open()?.setup().clone();
    let job = runner::Job {
        session_id: args.session,
        words: args.command,
        limits: args.limits.0,
        max_retries: args.max_retries.into(),
        expires_at: args.expires_at,
        has_own_worktree: args.worktree,
        waits_for_quota: args.on_quota == OnQuota::Wait,
    };
    if !args.detach || runner::is_detached(&setup) {
        return Ok(Exit::Of(runner::run(&setup, &job)?));
    }
    let id = runner::detach(&setup, &job)?;
    output.either(&json!({"session_id": id}), |output| output.line(&id))
}

fn daemon(globals: &Globals, command: DaemonCommand, output: &mut Output) -> Result<Exit> {
    let door = globals.open()?;
    let done = match command {
        DaemonCommand::Run => {
            let setup = door.setup();
            let api = &door.setup().config.api;
            daemon::run(setup, || {
                api.in_daemon.then(|| Server::start(setup, &api.listen, None)).transpose()
            })?;
            return Ok(Exit::Success);
        }
        DaemonCommand::Install { manager, print } => {
            return install(globals, manager, print, output);
        }
        DaemonCommand::Start if !door.run(StartDaemon)? => Some("It was running already."),
        DaemonCommand::Stop if !door.run(StopDaemon)? => Some("It was not running."),
        _ => None,
    };
    let status = door.ask(GetDaemonStatus)?;
    let now = door.now();
    output.either(&status, |output| {
        output.lines(done)?;
        output.line(match status.status {
            DaemonState::Stopped => {
                "The daemon is stopped. To start it: sb daemon start".to_owned()
            }
            DaemonState::Crashed => {
                "The daemon has crashed. To start it again: sb daemon start".to_owned()
            }
            word => format!(
                "The daemon is {word}{}.",
                if status.enforcing { "" } else { ", and enforcement is off" }
            ),
        })?;
        if let Some(beat) = &status.beat {
            let lag =
                status.lag_ms.map(|lag| format!(", lag {}", duration(lag))).unwrap_or_default();
            let age = duration(now.millis_since(beat.heartbeat_at));
            output.line(format!(
                "pid {}, started {}, heartbeat {age} ago{lag}",
                beat.pid,
                moment(beat.started_at, now)
            ))?;
            for (name, worker) in &beat.workers {
                let error = worker.last_error.as_ref().zip(worker.last_error_at);
                output.line(format!(
                    "{name:<11}{}",
                    error.map_or("no errors".into(), |(it, at)| format!(
                        "{}: {it}",
                        moment(at, now)
                    ))
                ))?;
            }
        }
        status.secondbrain_daemon.iter().try_for_each(|theirs| {
            output.line(format!(
                "SecondBrain's daemon is {}; its last tick was at {}.",
                theirs.status,
                moment(theirs.last_tick_at, now)
            ))
        })
    })
}

fn install(
    globals: &Globals,
    manager: Option<Manager>,
    only_prints: bool,
    output: &mut Output,
) -> Result<Exit> {
    let own = if Platform::own() == Platform::Mac { Manager::Launchd } else { Manager::Systemd };
    let service = service::describe(&globals.setup()?, manager.unwrap_or(own))?;
    if only_prints {
        return output.either(&service, |output| {
            service.text.lines().try_for_each(|line| output.line(line))
        });
    }
    crate::os::system::replace_file(&service.file, &service.text)?;
    output.either(&service, |output| {
        output.line(format!("Wrote {}. To start it: {}", service.file.display(), service.enable))
    })
}
