//! The first process on the command's own terminal. The system ignores Ctrl-Z for a process group
//! with no parent in its session, so the command runs as a job of this one, as it would of a shell.

use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitCode};
use std::sync::Arc;

use rustix::process::{Pid, Signal, kill_process_group};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};

/// The argument before the command.
pub const MARK: &str = "--lead-terminal";

/// Runs the command to its end, if this process was started for that.
pub fn lead_if_asked() -> Option<ExitCode> {
    let mut words = std::env::args_os().skip(1);
    words.next().filter(|word| word == MARK)?;
    let program = words.next()?;
    // The runner signals the command itself.
    for signal in [SIGHUP, SIGINT, SIGQUIT, SIGTERM] {
        let _ = signal_hook::flag::register(signal, Arc::default());
    }
    let mut job = match Command::new(&program).args(words).process_group(0).spawn() {
        Ok(job) => job,
        Err(error) => {
            eprintln!("sb: cannot start {}: {error}", program.display());
            return Some(ExitCode::from(super::code_for_start(&error)));
        }
    };
    let group = Pid::from_child(&job);
    let _ = rustix::termios::tcsetpgrp(std::io::stdin(), group);
    // It was stopped if it touched the terminal before it had it.
    let _ = kill_process_group(group, Signal::CONT);
    let status = job.wait().ok()?;
    if let Some(signal) = status.signal() {
        let _ = signal_hook::low_level::emulate_default_handler(signal);
    }
    Some(ExitCode::from(status.code().unwrap_or(1) as u8))
}
