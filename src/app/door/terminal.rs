//! Taking the user to an agent: its tmux pane, or a file that it wrote.

use std::io::Read;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Call, Command, Query};
use crate::error::{Error, Result};
use crate::model::event::Presence;
use crate::model::health::State;
use crate::os::process::{ProcessId, descendants};

const LARGEST_FILE: u64 = 64 << 20;

/// The text of a file that an agent named.
#[derive(Serialize, Deserialize)]
pub struct ReadFile(pub PathBuf);

impl Query for ReadFile {
    type Answer = String;

    fn answer(self, _: &Call<'_>) -> Result<String> {
        let path = &self.0;
        // It may be a device or a pipe.
        let metadata = path.metadata().map_err(Error::file("open", path))?;
        if !metadata.is_file() || metadata.len() > LARGEST_FILE {
            let path = path.display();
            return Err(Error::Invalid(format!("{path} is not a plain file of at most 64 MiB; open it yourself")));
        }
        let mut bytes = Vec::new();
        let read = std::fs::File::open(path).and_then(|file| file.take(LARGEST_FILE).read_to_end(&mut bytes));
        read.map_err(Error::file("read", path))?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }
}

/// Switches tmux to the pane in which a session's agent runs.
#[derive(Serialize, Deserialize)]
pub struct ShowPane(pub String);

impl Command for ShowPane {
    /// The pane's id.
    type Answer = String;
    const LOOSENS_CONTROL_AS: &'static [&'static str] = &[];

    fn carry_out(self, call: &Call<'_>) -> Result<String> {
        if call.setup().environment.get("TMUX").is_none() {
            return Err(Error::Invalid("This cockpit is not in tmux; run it there, beside your agents.".into()));
        }
        let state = call.context()?.store.state(&call.root(&self.0)?)?;
        let pid = live_pid(&state).ok_or_else(|| Error::NotFound("sb knows of no running process for it.".into()))?;
        let panes = tmux(&["list-panes", "-a", "-F", "#{pane_pid} #{pane_id}"])?;
        let holds_it = |shell: u32| shell == pid || descendants(shell).iter().any(|process| process.id.pid == pid);
        let pane =
            panes.lines().filter_map(|line| line.split_once(' ')).find(|(shell, _)| shell.parse().is_ok_and(holds_it));
        let (_, pane) = pane.ok_or_else(|| Error::NotFound("It runs in no pane of this tmux server.".into()))?;
        tmux(&["select-window", "-t", pane, ";", "select-pane", "-t", pane, ";", "switch-client", "-t", pane])?;
        Ok(pane.to_owned())
    }
}

fn live_pid(state: &State) -> Option<u32> {
    let seen = state.life.sighting.as_ref().filter(|seen| seen.presence != Presence::Gone)?;
    let process =
        seen.process.as_deref().and_then(ProcessId::parse).or_else(|| ProcessId::of(seen.pid?.try_into().ok()?))?;
    Some(process.find()?.id.pid)
}

fn tmux(arguments: &[&str]) -> Result<String> {
    let output = std::process::Command::new("tmux").args(arguments).output();
    let output = output.map_err(Error::file("run", Path::new("tmux")))?;
    if !output.status.success() {
        return Err(Error::Invalid(format!("tmux: {}", String::from_utf8_lossy(&output.stderr).trim())));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
