//! Taking the user to an agent: its tmux pane, its conversation, or a file that it wrote.

use std::io::Read;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Call, Command, Door, Query};
use crate::error::{Error, Result};
use crate::model::event::Presence;
use crate::model::health::State;
use crate::model::text::shell_line;
use crate::os::process::{ProcessId, descendants};
use crate::sources::{self, Continuation};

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
            return Err(Error::Invalid(format!(
                "{path} is not a plain file of at most 64 MiB; open it yourself"
            )));
        }
        let mut bytes = Vec::new();
        let read = std::fs::File::open(path)
            .and_then(|file| file.take(LARGEST_FILE).read_to_end(&mut bytes));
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
            return Err(Error::Invalid(
                "This cockpit is not in tmux; run it there, beside your agents.".into(),
            ));
        }
        let state = call.context()?.store.state(&call.root(&self.0)?)?;
        let pid = live_pid(&state)
            .ok_or_else(|| Error::NotFound("sb knows of no running process for it.".into()))?;
        let panes = tmux(&["list-panes", "-a", "-F", "#{pane_pid} #{pane_id}"])?;
        let holds_it = |shell: u32| {
            shell == pid || descendants(shell).iter().any(|process| process.id.pid == pid)
        };
        let pane = panes
            .lines()
            .filter_map(|line| line.split_once(' '))
            .find(|(shell, _)| shell.parse().is_ok_and(holds_it));
        let (_, pane) =
            pane.ok_or_else(|| Error::NotFound("It runs in no pane of this tmux server.".into()))?;
        tmux(&[
            "select-window",
            "-t",
            pane,
            ";",
            "select-pane",
            "-t",
            pane,
            ";",
            "switch-client",
            "-t",
            pane,
        ])?;
        Ok(pane.to_owned())
    }
}

/// Opens a conversation in its own agent again.
#[derive(Serialize, Deserialize)]
pub struct Reopen {
    pub session: String,
    /// In a new window, where this runs in tmux.
    pub may_use_tmux: bool,
}

#[derive(Serialize, Deserialize)]
pub enum Reopened {
    /// It was open already, and this pane is now shown.
    InPane(String),
    InWindow,
    /// It is for the caller to run this in its own terminal.
    ByCaller(Launch),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Launch {
    pub folder: Option<String>,
    pub words: Vec<String>,
}

impl Launch {
    pub fn line(&self) -> String {
        shell_line(self.folder.as_deref(), &self.words)
    }
}

impl Reopen {
    /// For another machine the command is made here, from the way to it, and never taken from what that says.
    pub fn through(self, door: &Door) -> Result<Reopened> {
        let Some(link) = &door.link else { return door.run(self) };
        let words =
            link.remote.words(&["-t"], &["sessions", "open", "--here", "--", &self.session]);
        Ok(Reopened::ByCaller(Launch { folder: None, words }))
    }
}

impl Command for Reopen {
    type Answer = Reopened;
    const LOOSENS_CONTROL_AS: &'static [&'static str] = &[];

    fn carry_out(self, call: &Call<'_>) -> Result<Reopened> {
        let family = call.context()?.store.family(&call.root(&self.session)?)?;
        let state = family.conversation();
        let uses_tmux = self.may_use_tmux && call.setup().environment.get("TMUX").is_some();
        // Two agents on one conversation would each lose what the other says.
        if let Some(pid) = live_pid(state) {
            let shown = if uses_tmux { ShowPane(self.session).carry_out(call).ok() } else { None };
            let open = || {
                Error::Invalid(format!(
                    "it is still open in its agent, as process {pid}; go to that terminal"
                ))
            };
            return shown.map(Reopened::InPane).ok_or_else(open);
        }
        // The command is the source's own. One that an event names could be anything.
        let agent = state.about.agent.as_deref().unwrap_or("native");
        let source = if state.id.starts_with('-') { None } else { sources::named(agent) };
        let command = |source: &dyn sources::Source| {
            let words = source.continuation(&state.id, Continuation::Resume, None)?;
            Some(crate::app::ingest::in_own_account(call.setup(), source, state, words))
        };
        let Some(words) = source.and_then(command) else {
            return Err(Error::Invalid(format!(
                "sb knows no command that reopens a session of `{agent}`"
            )));
        };
        let launch = Launch { folder: state.about.cwd.clone(), words };
        if let Some(folder) = launch.folder.as_ref().filter(|folder| !Path::new(folder).is_dir()) {
            let line = shell_line(None, &launch.words);
            return Err(Error::NotFound(format!(
                "its folder {folder} is gone; make it again, or try elsewhere: {line}"
            )));
        }
        if !uses_tmux {
            return Ok(Reopened::ByCaller(launch));
        }
        // A window closes with its command, and would take the reason for a failure along.
        let line = format!("{} || {{ printf 'Press Enter to close.'; read -r _; }}", launch.line());
        tmux(&["new-window", "-n", agent, "--", "/bin/sh", "-c", &line])?;
        Ok(Reopened::InWindow)
    }
}

fn live_pid(state: &State) -> Option<u32> {
    let seen = state.life.sighting.as_ref().filter(|seen| seen.presence != Presence::Gone)?;
    let process = seen
        .process
        .as_deref()
        .and_then(ProcessId::parse)
        .or_else(|| ProcessId::of(seen.pid?.try_into().ok()?))?;
    Some(process.find()?.id.pid)
}

fn tmux(arguments: &[&str]) -> Result<String> {
    let output = std::process::Command::new("tmux").args(arguments).output();
    let output = output.map_err(Error::file("run", Path::new("tmux")))?;
    if !output.status.success() {
        return Err(Error::Invalid(format!(
            "tmux: {}",
            String::from_utf8_lossy(&output.stderr).trim()
        )));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
