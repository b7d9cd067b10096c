//! Gemini CLI: its chat files.

mod calls;
mod chat;
mod hook;
mod settings;
mod telemetry;
mod tools;

use std::path::{Path, PathBuf};

use crate::model::event::payload::SessionInfo;
use crate::os::system::Environment;
use crate::sources::hooks::Hooks;
use crate::sources::kit::telemetry::Mapping;
use crate::sources::kit::thread::command_in;
use crate::sources::kit::thread::words;
use crate::sources::{Continuation, Layout, Open, Source, has_extension};

const NAME: &str = "gemini";
/// What Gemini CLI itself takes any Gemini model's window to be.
const WINDOW: u64 = 1 << 20;

pub struct Gemini;

fn home(environment: &Environment) -> Option<PathBuf> {
    Some(environment.folder("GEMINI_CLI_HOME", "")?.join(".gemini"))
}

/// What is true of every top-level session. It has no command to branch one.
fn introduction(session_id: &str, cwd: Option<&str>) -> SessionInfo {
    SessionInfo {
        agent: Some(NAME.into()),
        provider: Some("google".into()),
        cwd: cwd.map(str::to_owned),
        compacts: Some(true),
        assumed_context_window: Some(WINDOW),
        resume_command: Some(command_in(cwd, "gemini --resume", session_id)),
        ..SessionInfo::default()
    }
}

/// A subagent's file is one level down, in a folder named after its parent.
fn chats_folder(log: &Path) -> Option<&Path> {
    log.ancestors().take(3).find(|folder| folder.ends_with("chats"))
}

impl Source for Gemini {
    fn name(&self) -> &'static str {
        NAME
    }

    fn title(&self) -> &'static str {
        "Gemini CLI"
    }

    fn variables(&self) -> &'static [&'static str] {
        &["GEMINI_CLI_HOME"]
    }

    fn log_folders(&self, environment: &Environment) -> Vec<PathBuf> {
        // Its sandbox on macOS lets it write only to the cache folder.
        let sandboxed = environment.home.as_ref().map(|home| home.join(".cache/.gemini"));
        home(environment).into_iter().chain(sandboxed).map(|home| home.join("tmp")).collect()
    }

    fn log_folder_of<'a>(&self, log: &'a Path) -> Option<&'a Path> {
        chats_folder(log)?.ancestors().nth(2).filter(|folder| folder.ends_with("tmp"))
    }

    fn is_log(&self, path: &Path) -> bool {
        (has_extension(path, "jsonl") || has_extension(path, "json"))
            && chats_folder(path).is_some()
    }

    fn tools(&self) -> &'static [crate::model::call::Tool] {
        tools::TOOLS
    }

    fn recognises(&self, _: &Path, head: &str) -> bool {
        let first_line = head.trim_start().lines().next().unwrap_or_default();
        let header = if first_line.trim_end().ends_with('}') { first_line } else { head };
        header.contains("\"projectHash\"") && header.contains("\"sessionId\"")
    }

    fn layout(&self, log: &Path) -> Layout {
        let open: Open<dyn crate::sources::LineReader> =
            |log, saved| Box::new(chat::Chat::open(log, saved));
        if has_extension(log, "json") { Layout::Document(open) } else { Layout::Lines(open) }
    }

    fn telemetry(&self) -> Option<&'static Mapping> {
        Some(&telemetry::MAPPING)
    }

    fn hooks(&self) -> Option<&dyn Hooks> {
        Some(self)
    }

    fn permission_flags(&self, words: &[String]) -> Vec<String> {
        crate::sources::hooks::flags_among(
            words,
            &["--yolo", "-y", "--sandbox", "-s"],
            &["--approval-mode", "--allowed-tools"],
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
