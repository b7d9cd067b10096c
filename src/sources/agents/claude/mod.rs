//! Claude Code: its transcripts, its process files and its hooks.

mod hook;
mod notices;
mod output;
mod presence;
mod prompts;
mod settings;
mod telemetry;
mod tools;
mod transcript;
mod wire;

use std::path::{Path, PathBuf};

use crate::model::event::payload::SessionInfo;
use crate::os::system::Environment;
use crate::sources::hooks::Hooks;
use crate::sources::kit::telemetry::Mapping;
use crate::sources::kit::thread::command_in;
use crate::sources::kit::thread::words;
use crate::sources::{Continuation, Layout, SeenProcess, Source, has_extension};

const NAME: &str = "claude";

pub struct Claude;

fn home(environment: &Environment) -> Option<PathBuf> {
    environment.folder("CLAUDE_CONFIG_DIR", ".claude")
}

/// What is true of every top-level session.
fn introduction(session_id: &str, cwd: Option<&str>) -> SessionInfo {
    let resume = command_in(cwd, "claude --resume", session_id);
    SessionInfo {
        agent: Some(NAME.into()),
        provider: Some("anthropic".into()),
        cwd: cwd.map(str::to_owned),
        compacts: Some(true),
        branch_command: Some(format!("{resume} --fork-session")),
        resume_command: Some(resume),
        ..SessionInfo::default()
    }
}

impl Source for Claude {
    fn name(&self) -> &'static str {
        NAME
    }

    fn title(&self) -> &'static str {
        "Claude Code"
    }

    fn variables(&self) -> &'static [&'static str] {
        &["CLAUDE_CONFIG_DIR"]
    }

    fn log_folders(&self, environment: &Environment) -> Vec<PathBuf> {
        home(environment).map(|home| home.join("projects")).into_iter().collect()
    }

    fn log_folder_of<'a>(&self, log: &'a Path) -> Option<&'a Path> {
        let holds_projects =
            |project: &&Path| project.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"-"));
        log.ancestors().filter(holds_projects).filter_map(Path::parent).find(|folder| folder.ends_with("projects"))
    }

    /// A workflow keeps a journal beside its subagents' transcripts.
    fn is_log(&self, path: &Path) -> bool {
        has_extension(path, "jsonl") && !path.ends_with("journal.jsonl")
    }

    fn tools(&self) -> &'static [crate::model::call::Tool] {
        tools::TOOLS
    }

    fn recognises(&self, path: &Path, head: &str) -> bool {
        let has = |key: &str| head.contains(key);
        let is_transcript = has("\"parentUuid\"") || has("\"leafUuid\"") || has("\"file-history-snapshot\"");
        let is_bare_transcript =
            has("\"sessionId\"") && (has("\"assistant\"") || has("\"message\"") || has("\"queue-operation\""));
        let has_usage = has("\"assistant\"") && has("\"input_tokens\"");
        self.is_log(path) && (is_transcript || is_bare_transcript || has_usage)
    }

    fn layout(&self, _: &Path) -> Layout {
        Layout::Lines(|log, saved| Box::new(transcript::Transcript::open(log, saved)))
    }

    fn processes(&self, log_folder: &Path) -> Vec<SeenProcess> {
        presence::processes(&log_folder.with_file_name("sessions"))
    }

    fn telemetry(&self) -> Option<&'static Mapping> {
        Some(&telemetry::MAPPING)
    }

    fn hooks(&self) -> Option<&dyn Hooks> {
        Some(self)
    }

    fn continuation(&self, id: &str, how: Continuation, prompt: Option<&str>) -> Option<Vec<String>> {
        let history: &[&str] = match how {
            Continuation::Resume => &["--resume", id],
            Continuation::Fork | Continuation::ForkElsewhere => &["--resume", id, "--fork-session"],
            Continuation::Afresh => &[],
        };
        Some(words(&[&[NAME], history, &prompt.map(|prompt| vec!["--print", prompt]).unwrap_or_default()]))
    }
}
