//! Goose: its database of sessions.

mod database;
mod hook;
mod message;
mod tools;

use std::path::{Path, PathBuf};

use crate::model::call::Tool;
use crate::model::event::payload::SessionInfo;
use crate::os::system::Environment;
use crate::sources::has_extension;
use crate::sources::hooks::Hooks;
use crate::sources::kit::database::answers;
use crate::sources::kit::thread::{command_in, words};
use crate::sources::{Continuation, Layout, Source, UnreadLogs};

const NAME: &str = "goose";

pub struct Goose;

fn home(environment: &Environment) -> Option<PathBuf> {
    match environment.get("GOOSE_PATH_ROOT") {
        Some(root) => Some(Path::new(root).join("data")),
        None => Some(environment.folder("XDG_DATA_HOME", ".local/share")?.join(NAME)),
    }
}

/// What is true of every top-level session.
fn introduction(session_id: &str, cwd: Option<&str>) -> SessionInfo {
    SessionInfo {
        agent: Some(NAME.into()),
        cwd: cwd.map(str::to_owned),
        compacts: Some(true),
        resume_command: Some(command_in(cwd, "goose session --resume --session-id", session_id)),
        ..SessionInfo::default()
    }
}

impl Source for Goose {
    fn name(&self) -> &'static str {
        NAME
    }

    /// Its npm package adds the platform to the name.
    fn is_program(&self, name: &str) -> bool {
        name == NAME || name.starts_with("goose-binary-")
    }

    fn title(&self) -> &'static str {
        "Goose"
    }

    fn variables(&self) -> &'static [&'static str] {
        &["XDG_DATA_HOME", "GOOSE_PATH_ROOT"]
    }

    fn tools(&self) -> &'static [Tool] {
        tools::TOOLS
    }

    fn hooks(&self) -> Option<&dyn Hooks> {
        Some(self)
    }

    fn log_folders(&self, environment: &Environment) -> Vec<PathBuf> {
        Vec::from_iter(home(environment).map(|home| home.join("sessions/sessions.db")))
    }

    fn databases(&self, environment: &Environment) -> Vec<PathBuf> {
        self.log_folders(environment)
    }

    /// A version with the database takes these files into it at its first start.
    fn unread_logs(&self, environment: &Environment) -> Vec<UnreadLogs> {
        let folder = home(environment).map(|home| home.join("sessions"));
        let old = folder.filter(|folder| !folder.join("sessions.db").exists());
        Vec::from_iter(old.map(|folder| {
            UnreadLogs::new("the sessions of a Goose from before its database", folder, "*.jsonl")
        }))
    }

    fn is_log(&self, path: &Path) -> bool {
        has_extension(path, "db")
    }

    fn recognises(&self, path: &Path, head: &str) -> bool {
        answers(
            path,
            head,
            "SELECT messages.content_json, sessions.working_dir FROM messages, sessions",
        )
    }

    fn layout(&self, _: &Path) -> Layout {
        Layout::Batches(|log, saved| Box::new(database::Database::open(log, saved)))
    }

    fn continuation(
        &self,
        id: &str,
        how: Continuation,
        prompt: Option<&str>,
    ) -> Option<Vec<String>> {
        let history: &[&str] = match how {
            Continuation::Resume => &["--resume", "--session-id", id],
            Continuation::Fork | Continuation::ForkElsewhere => return None,
            Continuation::Afresh => &[],
        };
        Some(words(&[
            &[NAME],
            &prompt.map_or(vec!["session"], |prompt| vec!["run", "--text", prompt]),
            history,
        ]))
    }
}
