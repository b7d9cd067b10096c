//! Antigravity's CLI and editor: each conversation's transcript, and the database that has its usage.
//! Their formats are not documented. They are read as public recordings have them.

mod hook;
mod tools;
mod transcript;
mod usage;

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use crate::model::call::Tool;
use crate::model::event::payload::SessionInfo;
use crate::os::system::Environment;
use crate::sources::hooks::Hooks;
use crate::sources::kit::database::answers;
use crate::sources::kit::files::{name_of, scan};
use crate::sources::kit::json::{self, Loose};
use crate::sources::kit::json_log;
use crate::sources::kit::thread::{command_in, words};
use crate::sources::{Continuation, Layout, Source, UnreadLogs, has_extension};

const NAME: &str = "antigravity";
const PROGRAM: &str = "agy";
const TRANSCRIPT: &str = ".system_generated/logs/transcript.jsonl";

pub struct Antigravity;

/// The CLI's folder, then the editor's and the desktop app's.
fn homes(environment: &Environment) -> impl Iterator<Item = PathBuf> {
    let names = ["antigravity-cli", "antigravity-ide", "antigravity"];
    environment.home.iter().flat_map(move |home| names.map(|name| home.join(".gemini").join(name)))
}

/// Where one conversation's files are.
struct Conversation<'a> {
    home: &'a Path,
    id: &'a str,
}

impl<'a> Conversation<'a> {
    /// From its transcript or its database. A transcript that was copied elsewhere goes by its folder.
    fn of(log: &'a Path) -> Self {
        let above = |levels| log.ancestors().nth(levels).unwrap_or(log);
        if has_extension(log, "db") {
            Self { home: above(2), id: name_of(log).trim_end_matches(".db") }
        } else if log.ends_with(TRANSCRIPT) {
            Self { home: above(5), id: name_of(above(3)) }
        } else {
            Self { home: above(1), id: name_of(above(1)) }
        }
    }

    fn transcript(&self) -> PathBuf {
        self.home.join("brain").join(self.id).join(TRANSCRIPT)
    }

    fn database(&self) -> PathBuf {
        self.home.join("conversations").join(format!("{}.db", self.id))
    }

    /// Only the history of prompts names the folder that it works in.
    fn workspace(&self) -> Option<String> {
        let mut found = None;
        scan(&self.home.join("history.jsonl"), &[self.id], |line| {
            found = json::object(line).ok().and_then(|prompt| prompt["workspace"].owned());
            if found.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
        found
    }
}

/// What is true of every top-level session.
fn introduction(session_id: &str, cwd: Option<&str>) -> SessionInfo {
    SessionInfo {
        agent: Some(NAME.into()),
        cwd: cwd.map(str::to_owned),
        compacts: Some(true),
        resume_command: Some(command_in(cwd, "agy --conversation", session_id)),
        ..SessionInfo::default()
    }
}

impl Source for Antigravity {
    fn name(&self) -> &'static str {
        NAME
    }

    fn title(&self) -> &'static str {
        "Antigravity"
    }

    fn is_program(&self, name: &str) -> bool {
        name == PROGRAM
    }

    fn tools(&self) -> &'static [Tool] {
        tools::TOOLS
    }

    fn hooks(&self) -> Option<&dyn Hooks> {
        Some(self)
    }

    fn log_folders(&self, environment: &Environment) -> Vec<PathBuf> {
        homes(environment)
            .flat_map(|home| ["brain", "conversations"].map(|name| home.join(name)))
            .collect()
    }

    fn unread_logs(&self, environment: &Environment) -> Vec<UnreadLogs> {
        let encrypted = |home: PathBuf| {
            UnreadLogs::new(
                "Antigravity's older, encrypted conversations",
                home.join("conversations"),
                "*.pb",
            )
        };
        homes(environment).map(encrypted).collect()
    }

    /// The model keeps files of its own beside the transcript.
    fn is_log(&self, path: &Path) -> bool {
        let is_placed = path.parent().is_some_and(|folder| folder.ends_with("conversations"));
        path.ends_with(TRANSCRIPT) || is_placed && has_extension(path, "db")
    }

    fn recognises(&self, path: &Path, head: &str) -> bool {
        let first = head.trim_start().lines().next().unwrap_or_default();
        let is_step = first.contains("\"step_index\"") && first.contains("\"created_at\"");
        is_step && has_extension(path, "jsonl")
            || answers(path, head, "SELECT idx, data FROM gen_metadata")
    }

    fn layout(&self, log: &Path) -> Layout {
        if has_extension(log, "db") {
            Layout::Batches(|log, _| Box::new(usage::LoneDatabase::open(log)))
        } else if log.ends_with("transcript_full.jsonl")
            && log.with_file_name("transcript.jsonl").exists()
        {
            // It has the same steps, uncut.
            Layout::Lines(json_log::open::<()>)
        } else {
            Layout::Lines(json_log::open::<transcript::Steps>)
        }
    }

    fn continuation(
        &self,
        id: &str,
        how: Continuation,
        prompt: Option<&str>,
    ) -> Option<Vec<String>> {
        let history: &[&str] = match how {
            Continuation::Resume => &["--conversation", id],
            Continuation::Fork | Continuation::ForkElsewhere => return None,
            Continuation::Afresh => &[],
        };
        Some(words(&[
            &[PROGRAM],
            history,
            &prompt.map(|prompt| vec!["--print", prompt]).unwrap_or_default(),
        ]))
    }
}
