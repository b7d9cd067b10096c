//! Processes as the kernel of a system with no `/proc` tells of them.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use sysinfo::{
    Pid, Process, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind,
};

use super::{ProcessId, Running, is_terminal, output_within};

fn running(process: &Process) -> Running {
    let state = match process.status() {
        ProcessStatus::Zombie => 'Z',
        ProcessStatus::Stop | ProcessStatus::Tracing => 'T',
        _ => 'R',
    };
    let id = ProcessId {
        pid: process.pid().as_u32(),
        start: process.start_time().to_string(),
        namespace: String::new(),
    };
    Running { id, parent: process.parent().map_or(0, Pid::as_u32), state }
}

fn bare() -> ProcessRefreshKind {
    ProcessRefreshKind::nothing().without_tasks()
}

fn ask<T>(pid: u32, wanted: ProcessRefreshKind, read: impl FnOnce(&Process) -> T) -> Option<T> {
    let mut system = System::new();
    let pid = Pid::from_u32(pid);
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), true, wanted);
    system.process(pid).map(read)
}

fn strings(given: &[OsString]) -> Vec<String> {
    given.iter().map(|word| word.to_string_lossy().into_owned()).collect()
}

pub fn list() -> Vec<Running> {
    let mut system = System::new();
    system.refresh_processes_specifics(ProcessesToUpdate::All, true, bare());
    system.processes().values().map(running).collect()
}

pub fn look_up(pid: u32) -> Option<Running> {
    ask(pid, bare(), running)
}

pub fn words(pid: u32) -> Vec<String> {
    ask(pid, bare().with_cmd(UpdateKind::Always), |process| strings(process.cmd()))
        .unwrap_or_default()
}

pub fn program(pid: u32) -> Option<PathBuf> {
    ask(pid, bare().with_exe(UpdateKind::Always), |process| process.exe()?.canonicalize().ok())?
}

pub fn variables(pid: u32) -> Vec<String> {
    ask(pid, bare().with_environ(UpdateKind::Always), |process| strings(process.environ()))
        .unwrap_or_default()
}

/// Only `ps` names it.
pub fn terminal(pid: u32) -> Option<PathBuf> {
    let printed = std::process::Command::new("/bin/ps")
        .args(["-o", "tty=", "-p", &pid.to_string()])
        .output()
        .ok()?;
    let device = Path::new("/dev").join(String::from_utf8_lossy(&printed.stdout).trim());
    (device.exists() && !device.is_dir()).then_some(device)
}

/// Only `lsof` names it.
pub fn keyboard(pid: u32) -> Option<PathBuf> {
    let mut lsof = std::process::Command::new("/usr/sbin/lsof");
    lsof.args(["-a", "-p", &pid.to_string(), "-d", "0", "-F", "n"]);
    let printed = output_within(&mut lsof, std::time::Duration::from_secs(5))?;
    let file = PathBuf::from(printed.lines().find_map(|line| line.strip_prefix('n'))?);
    is_terminal(&file).then_some(file)
}
