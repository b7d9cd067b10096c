//! Processes as `/proc` shows them.

use std::fs;
use std::path::PathBuf;

use super::{ProcessId, Running, is_terminal, own_namespace};

pub fn list() -> Vec<Running> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| look_up(entry.file_name().to_str()?.parse().ok()?)).collect()
}

pub fn look_up(pid: u32) -> Option<Running> {
    let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
    let stat = String::from_utf8_lossy(&stat);
    let mut fields = stat.rsplit_once(')')?.1.split_ascii_whitespace();
    let state = fields.next()?.chars().next()?;
    let parent = fields.next()?.parse().ok()?;
    Some(Running {
        id: ProcessId { pid, start: fields.nth(17)?.into(), namespace: own_namespace() },
        parent,
        state,
    })
}

fn strings_in(pid: u32, file: &str) -> Vec<String> {
    let block = fs::read(format!("/proc/{pid}/{file}")).unwrap_or_default();
    String::from_utf8_lossy(&block).split_terminator('\0').map(str::to_owned).collect()
}

pub fn words(pid: u32) -> Vec<String> {
    strings_in(pid, "cmdline")
}

pub fn program(pid: u32) -> Option<PathBuf> {
    fs::read_link(format!("/proc/{pid}/exe")).ok()
}

pub fn variables(pid: u32) -> Vec<String> {
    strings_in(pid, "environ")
}

/// The path holds from outside the process's container too.
fn terminal_at(pid: u32, stream: u8) -> Option<PathBuf> {
    let stream = PathBuf::from(format!("/proc/{pid}/fd/{stream}"));
    is_terminal(&fs::read_link(&stream).ok()?).then_some(stream)
}

pub fn terminal(pid: u32) -> Option<PathBuf> {
    terminal_at(pid, 2).or_else(|| keyboard(pid))
}

pub fn keyboard(pid: u32) -> Option<PathBuf> {
    terminal_at(pid, 0)
}
