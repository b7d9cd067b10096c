//! OpenCode: its database, and the JSON files of versions before that.

mod database;
mod hook;
mod message;
mod storage;
mod telemetry;
mod tools;

use std::path::{Path, PathBuf};

use crate::model::event::payload::SessionInfo;
use crate::os::system::Environment;
use crate::sources::hooks::Hooks;
use crate::sources::kit::telemetry::Mapping;
use crate::sources::kit::thread::command_in;
use crate::sources::kit::thread::words;
use crate::sources::{Continuation, Layout, Source};

const NAME: &str = "opencode";

pub struct OpenCode;

/// What is true of every top-level session.
fn introduction(session_id: &str, cwd: Option<&str>) -> SessionInfo {
    let resume = command_in(cwd, "opencode --session", session_id);
    SessionInfo {
        agent: Some(NAME.into()),
        cwd: cwd.map(str::to_owned),
        compacts: Some(true),
        branch_command: Some(format!("{resume} --fork")),
        resume_command: Some(resume),
        ..SessionInfo::default()
    }
}

/// The usual database, the one that the environment names, and those of other release channels.
fn databases(data: &Path, environment: &Environment) -> Vec<PathBuf> {
    let is_channel = |name: &str| name.starts_with("opencode-") && name.ends_with(".db");
    let files = std::fs::read_dir(data).into_iter().flatten().flatten();
    let mut found: Vec<_> =
        files.filter(|file| file.file_name().to_str().is_some_and(is_channel)).map(|file| file.path()).collect();
    found.extend(["opencode.db"].into_iter().chain(environment.get("OPENCODE_DB")).map(|name| data.join(name)));
    found.sort();
    found.dedup();
    found
}

fn is_json(path: &Path) -> bool {
    crate::sources::has_extension(path, "json")
}

impl Source for OpenCode {
    fn name(&self) -> &'static str {
        NAME
    }

    fn title(&self) -> &'static str {
        "OpenCode"
    }

    fn variables(&self) -> &'static [&'static str] {
        &["XDG_DATA_HOME", "XDG_CONFIG_HOME", "OPENCODE_DB"]
    }

    fn log_folders(&self, environment: &Environment) -> Vec<PathBuf> {
        let Some(data) = environment.folder("XDG_DATA_HOME", ".local/share").map(|data| data.join(NAME)) else {
            return Vec::new();
        };
        [databases(&data, environment), vec![data.join("storage/session")]].concat()
    }

    /// A database is named by its own path, and may be called anything.
    fn is_log(&self, path: &Path) -> bool {
        is_json(path) == storage::root_of(path).is_some()
    }

    fn tools(&self) -> &'static [crate::model::call::Tool] {
        tools::TOOLS
    }

    fn recognises(&self, path: &Path, head: &str) -> bool {
        let is_database = head.starts_with("SQLite format 3\0") && database::is_opencodes(path);
        is_database || is_json(path) && storage::root_of(path).is_some()
    }

    fn layout(&self, log: &Path) -> Layout {
        if is_json(log) {
            Layout::Batches(|log, saved| Box::new(storage::Storage::open(log, saved)))
        } else {
            Layout::Batches(|log, saved| Box::new(database::Database::open(log, saved)))
        }
    }

    fn telemetry(&self) -> Option<&'static Mapping> {
        Some(&telemetry::MAPPING)
    }

    fn hooks(&self) -> Option<&dyn Hooks> {
        Some(self)
    }

    fn permission_flags(&self, words: &[String]) -> Vec<String> {
        crate::sources::hooks::flags_among(words, &[], &["--agent"])
    }

    fn continuation(&self, id: &str, how: Continuation, prompt: Option<&str>) -> Option<Vec<String>> {
        let history: &[&str] = match how {
            Continuation::Resume => &["--session", id],
            Continuation::Fork => &["--session", id, "--fork"],
            // Its fork goes on in the first session's folder, even with `--dir`.
            Continuation::ForkElsewhere => return None,
            Continuation::Afresh => &[],
        };
        Some(words(&[&[NAME], &prompt.map(|prompt| vec!["run", prompt]).unwrap_or_default(), history]))
    }
}
