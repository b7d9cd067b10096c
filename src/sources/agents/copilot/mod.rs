//! Copilot CLI: its event logs, and the database in which older versions keep usage.

mod events;
mod hook;
mod older_usage;
mod tools;

use std::path::{Path, PathBuf};

use crate::model::call::Tool;
use crate::model::event::payload::SessionInfo;
use crate::os::system::Environment;
use crate::sources::hooks::{Hooks, flags_among};
use crate::sources::kit::files::{entries, name_of, recent_folders};
use crate::sources::kit::json_log;
use crate::sources::kit::thread::{command_in, words};
use crate::sources::{Continuation, Layout, Source, UnreadLogs};
use crate::sources::{SeenProcess, has_extension};

const SESSIONS: &str = "session-state";
const NAME: &str = "copilot";

pub struct Copilot;

fn home(environment: &Environment) -> Option<PathBuf> {
    environment.folder("COPILOT_HOME", ".copilot")
}

/// What is true of every top-level session.
fn introduction(session_id: &str, cwd: Option<&str>) -> SessionInfo {
    SessionInfo {
        agent: Some(NAME.into()),
        cwd: cwd.map(str::to_owned),
        compacts: Some(true),
        resume_command: Some(command_in(cwd, "copilot --resume", session_id)),
        ..SessionInfo::default()
    }
}

impl Source for Copilot {
    fn name(&self) -> &'static str {
        NAME
    }

    fn title(&self) -> &'static str {
        "Copilot CLI"
    }

    fn variables(&self) -> &'static [&'static str] {
        &["COPILOT_HOME"]
    }

    fn tools(&self) -> &'static [Tool] {
        tools::TOOLS
    }

    fn hooks(&self) -> Option<&dyn Hooks> {
        Some(self)
    }

    fn log_folders(&self, environment: &Environment) -> Vec<PathBuf> {
        Vec::from_iter(home(environment).map(|home| home.join(SESSIONS)))
    }

    fn databases(&self, environment: &Environment) -> Vec<PathBuf> {
        Vec::from_iter(home(environment).map(|home| home.join("session-store.db")))
    }

    fn unread_logs(&self, environment: &Environment) -> Vec<UnreadLogs> {
        let old = home(environment).map(|home| home.join("history-session-state"));
        Vec::from_iter(old.map(|folder| {
            UnreadLogs::new("the sessions of an early Copilot CLI", folder, "*.json")
        }))
    }

    fn log_folder_of<'a>(&self, log: &'a Path) -> Option<&'a Path> {
        log.ancestors().take(3).find(|folder| folder.ends_with(SESSIONS))
    }

    /// Early versions kept one file for each session, with no folder.
    fn is_log(&self, path: &Path) -> bool {
        let is_bare = has_extension(path, "jsonl")
            && path.parent().is_some_and(|folder| folder.ends_with(SESSIONS));
        is_bare || path.ends_with("events.jsonl")
    }

    fn recognises(&self, _: &Path, head: &str) -> bool {
        head.lines()
            .take(3)
            .any(|line| line.contains("\"session.start\"") && line.contains("\"copilotVersion\""))
    }

    fn layout(&self, _: &Path) -> Layout {
        Layout::Lines(json_log::open::<events::Events>)
    }

    fn processes(&self, log_folder: &Path) -> Vec<SeenProcess> {
        let mut seen = Vec::new();
        for session in recent_folders(log_folder) {
            let pid_in = |lock: &PathBuf| {
                name_of(lock).strip_prefix("inuse.")?.strip_suffix(".lock")?.parse().ok()
            };
            let pids: Vec<u32> = entries(&session).iter().filter_map(pid_in).collect();
            seen.extend(
                pids.into_iter()
                    .filter_map(|pid| SeenProcess::if_running(NAME, pid, name_of(&session))),
            );
        }
        seen
    }

    fn permission_flags(&self, words: &[String]) -> Vec<String> {
        flags_among(
            words,
            &[
                "--allow-all",
                "--yolo",
                "--allow-all-tools",
                "--allow-all-paths",
                "--allow-all-urls",
                "--plan",
            ],
            &["--allow-tool", "--deny-tool", "--add-dir", "--mode"],
        )
    }

    fn continuation(
        &self,
        id: &str,
        how: Continuation,
        prompt: Option<&str>,
    ) -> Option<Vec<String>> {
        let history: &[&str] = match how {
            Continuation::Resume => &["--resume", id],
            Continuation::Fork | Continuation::ForkElsewhere => return None,
            Continuation::Afresh => &[],
        };
        Some(words(&[
            &[NAME],
            history,
            &prompt.map(|prompt| vec!["--prompt", prompt]).unwrap_or_default(),
        ]))
    }
}
