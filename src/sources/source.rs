//! What `sb` asks of an outside system.

use std::path::{Path, PathBuf};

use super::hooks;
use super::kit::files::has_extension;
use super::kit::telemetry::Mapping;
use super::reader::Layout;
use super::unread::UnreadLogs;
use crate::model::event::payload::{Process, SessionInfo};
use crate::model::event::{Presence, Quota, Timestamp};
use crate::os::process::{ProcessId, program_name};
use crate::os::system::Environment;

pub trait Source: Sync {
    /// Its name on the command line and in a snapshot's `agent`.
    fn name(&self) -> &'static str;

    /// Its name for people.
    fn title(&self) -> &'static str;

    /// Whether a program of this name is the agent.
    fn is_program(&self, name: &str) -> bool {
        name == self.name()
    }

    /// The environment variables that move its files.
    fn variables(&self) -> &'static [&'static str] {
        &[]
    }

    /// The folders under which it keeps logs.
    fn log_folders(&self, _: &Environment) -> Vec<PathBuf> {
        Vec::new()
    }

    /// Its SQLite files whose rows name sessions, which `sb doctor` compares with the sessions that were read.
    fn databases(&self, _: &Environment) -> Vec<PathBuf> {
        Vec::new()
    }

    /// Where it may keep sessions in a format that `sb` does not read.
    fn unread_logs(&self, _: &Environment) -> Vec<UnreadLogs> {
        Vec::new()
    }

    /// The folder of that kind which holds `log`, wherever it was found.
    fn log_folder_of<'a>(&self, _log: &'a Path) -> Option<&'a Path> {
        None
    }

    /// Whether a file in one of those folders is a log.
    fn is_log(&self, path: &Path) -> bool {
        has_extension(path, "jsonl")
    }

    /// What each of its tools is. A tool that no source lists is guessed from its name.
    fn tools(&self) -> &'static [crate::model::call::Tool] {
        &[]
    }

    /// Whether a file found anywhere is one of its logs, given its first bytes.
    fn recognises(&self, path: &Path, head: &str) -> bool;

    fn layout(&self, log: &Path) -> Layout;

    /// Its logs grow large, are all that tells what it spent, and have a reader that can skim them.
    fn can_be_skimmed(&self) -> bool {
        false
    }

    /// Its running processes, as far as the folder that holds `log_folder` tells of them.
    fn processes(&self, _log_folder: &Path) -> Vec<SeenProcess> {
        Vec::new()
    }

    /// Its settings with `sb` in its status line too, or with no `hook_command` out of it.
    fn with_status_line(&self, settings: String, _hook_command: Option<&str>) -> String {
        settings
    }

    /// Reads what it gives the command of its status line, if it has one.
    fn read_status(&self, _input: &serde_json::Value, _seen_at: Timestamp) -> Option<StatusReport> {
        None
    }

    fn hooks(&self) -> Option<&dyn hooks::Hooks> {
        None
    }

    /// Other agents run the hooks in its settings too.
    fn lends_hooks(&self) -> bool {
        false
    }

    /// How to read its own OpenTelemetry, where that departs from the GenAI conventions.
    fn telemetry(&self) -> Option<&'static Mapping> {
        None
    }

    /// Its own command that goes on with a conversation: unattended if there is a prompt.
    fn continuation(
        &self,
        _session_id: &str,
        _how: Continuation,
        _prompt: Option<&str>,
    ) -> Option<Vec<String>> {
        None
    }

    /// Those of the words that started it which set what it may do without asking.
    fn permission_flags(&self, _words: &[String]) -> Vec<String> {
        Vec::new()
    }

    /// Its list of tasks, for an agent that builds that up over many calls. Each is a tool and its arguments.
    fn tasks(&self, _calls: &[(&str, &serde_json::Value)]) -> Option<String> {
        None
    }

    /// What a person typed on refusing a call, if this result is such a refusal.
    fn refusal_reason<'a>(&self, _result: &'a str) -> Option<&'a str> {
        None
    }

    /// Writes an order to the store in which it supervises a session itself.
    fn steer(
        &self,
        _store: &Path,
        _session_id: &str,
        _order: &Order<'_>,
        _now: Timestamp,
    ) -> Result<(), String> {
        Err(format!("{} takes no orders", self.title()))
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Continuation {
    Resume,
    Fork,
    /// The same, started in another folder, in which it must then work.
    ForkElsewhere,
    Afresh,
}

pub enum Order<'a> {
    Approve(&'a str),
    Deny(&'a str),
    Pause,
    /// With limits to raise.
    Resume(crate::model::policy::Layer),
    Cancel,
}

pub struct SeenProcess {
    pub session_id: String,
    pub process: Process,
    /// When it came to be in this state, if that is known.
    pub since: Option<Timestamp>,
}

impl SeenProcess {
    /// For an agent that notes its pid and no start time, so that the pid may be another program's by now.
    pub fn if_running(agent: &str, pid: u32, session_id: &str) -> Option<Self> {
        let id = ProcessId::of(pid)?;
        let process = Process {
            presence: Some(Presence::Busy),
            pid: Some(pid.into()),
            process: Some(id.to_string()),
            ..Process::default()
        };
        let is_agent = program_name(&id.find()?.words()).starts_with(agent);
        is_agent.then(|| Self { session_id: session_id.to_owned(), process, since: None })
    }
}

pub struct StatusReport {
    pub session_id: Option<String>,
    /// Its context window, and what it has cost by its own count.
    pub info: SessionInfo,
    pub context_percent: Option<f64>,
    pub quotas: Vec<Quota>,
    pub log: Option<PathBuf>,
}
