//! Cline CLI: the documents in which it keeps each session.

mod hook;
mod messages;
mod tools;

use std::path::{Path, PathBuf};

use crate::model::call::Tool;
use crate::model::event::payload::SessionInfo;
use crate::os::process::ProcessId;
use crate::os::system::Environment;
use crate::sources::SeenProcess;
use crate::sources::hooks::{Hooks, flags_among};
use crate::sources::kit::files::{name_of, read_json, recent_folders};
use crate::sources::kit::json_log;
use crate::sources::kit::thread::{command_in, words};
use crate::sources::{Continuation, Layout, Source};

const NAME: &str = "cline";

pub struct Cline;

fn home(environment: &Environment) -> Option<PathBuf> {
    environment.folder("CLINE_DIR", ".cline")
}

pub fn data_folder(environment: &Environment) -> Option<PathBuf> {
    let moved = environment.get("CLINE_DATA_DIR").map(PathBuf::from);
    moved.or(home(environment).map(|home| home.join("data")))
}

/// What is true of every top-level session.
fn introduction(session_id: &str, cwd: Option<&str>) -> SessionInfo {
    SessionInfo {
        agent: Some(NAME.into()),
        cwd: cwd.map(str::to_owned),
        compacts: Some(true),
        resume_command: Some(command_in(cwd, "cline --id", session_id)),
        ..SessionInfo::default()
    }
}

/// The file that says where a session runs and how it ended.
fn status_file(session_folder: &Path) -> PathBuf {
    session_folder.join(format!("{}.json", name_of(session_folder)))
}

fn is_hub(pid: u32) -> bool {
    ProcessId::of(pid)
        .and_then(|id| id.find())
        .is_some_and(|it| it.words().iter().any(|word| word.contains("hub-daemon")))
}

impl Source for Cline {
    fn name(&self) -> &'static str {
        NAME
    }

    fn title(&self) -> &'static str {
        "Cline CLI"
    }

    fn variables(&self) -> &'static [&'static str] {
        &["CLINE_DIR", "CLINE_DATA_DIR", "CLINE_SESSION_DATA_DIR"]
    }

    fn tools(&self) -> &'static [Tool] {
        tools::TOOLS
    }

    fn hooks(&self) -> Option<&dyn Hooks> {
        Some(self)
    }

    fn log_folders(&self, environment: &Environment) -> Vec<PathBuf> {
        let data = data_folder(environment);
        let elsewhere = environment.get("CLINE_SESSION_DATA_DIR").map(PathBuf::from);
        data.map(|data| data.join("sessions")).into_iter().chain(elsewhere).collect()
    }

    fn is_log(&self, path: &Path) -> bool {
        name_of(path).ends_with(".messages.json")
            || path.parent().is_some_and(|folder| status_file(folder) == path)
    }

    fn recognises(&self, path: &Path, head: &str) -> bool {
        let has_keys = head.contains("\"messages_path\"")
            || head.contains("\"sessionId\"") && head.contains("\"messages\"");
        self.is_log(path) && has_keys
    }

    fn layout(&self, _: &Path) -> Layout {
        Layout::Document(json_log::open::<messages::Messages>)
    }

    fn processes(&self, log_folder: &Path) -> Vec<SeenProcess> {
        let seen = |folder: PathBuf| {
            let status =
                Some(read_json(&status_file(&folder))).filter(|it| it["ended_at"].is_null())?;
            // A session that its hub runs names that process, which other sessions share.
            let pid = status["pid"].as_u64()?.try_into().ok().filter(|pid| !is_hub(*pid))?;
            SeenProcess::if_running(NAME, pid, name_of(&folder))
        };
        recent_folders(log_folder).filter_map(seen).collect()
    }

    fn permission_flags(&self, words: &[String]) -> Vec<String> {
        flags_among(words, &["--plan", "--act", "--yolo"], &["--auto-approve"])
    }

    fn continuation(
        &self,
        id: &str,
        how: Continuation,
        prompt: Option<&str>,
    ) -> Option<Vec<String>> {
        let history: &[&str] = match how {
            // It resumes a session only in its UI.
            Continuation::Resume if prompt.is_some() => return None,
            Continuation::Resume => &["--id", id],
            Continuation::Fork | Continuation::ForkElsewhere => return None,
            Continuation::Afresh => &[],
        };
        Some(words(&[&[NAME], history, prompt.as_slice()]))
    }
}
