//! Kimi Code: the record that it keeps for each of a session's agents.

mod config;
mod hook;
mod models;
mod tools;
mod wire;

use std::path::{Path, PathBuf};

use crate::model::call::Tool;
use crate::model::event::payload::SessionInfo;
use crate::os::system::Environment;
use crate::sources::hooks::{Hooks, flags_among};
use crate::sources::kit::json_log;
use crate::sources::kit::thread::{command_in, words};
use crate::sources::{Continuation, Layout, Source};

const NAME: &str = "kimi";

pub struct Kimi;

fn home(environment: &Environment) -> Option<PathBuf> {
    environment.folder("KIMI_CODE_HOME", ".kimi-code")
}

/// What is true of every top-level session.
fn introduction(session_id: &str, cwd: Option<&str>) -> SessionInfo {
    SessionInfo {
        agent: Some(NAME.into()),
        cwd: cwd.map(str::to_owned),
        compacts: Some(true),
        resume_command: Some(command_in(cwd, "kimi --session", session_id)),
        ..SessionInfo::default()
    }
}

impl Source for Kimi {
    fn name(&self) -> &'static str {
        NAME
    }

    fn title(&self) -> &'static str {
        "Kimi Code"
    }

    fn variables(&self) -> &'static [&'static str] {
        &["KIMI_CODE_HOME"]
    }

    fn tools(&self) -> &'static [Tool] {
        tools::TOOLS
    }

    fn hooks(&self) -> Option<&dyn Hooks> {
        Some(self)
    }

    fn log_folders(&self, environment: &Environment) -> Vec<PathBuf> {
        Vec::from_iter(home(environment).map(|home| home.join("sessions")))
    }

    fn is_log(&self, path: &Path) -> bool {
        path.ends_with("wire.jsonl")
    }

    fn recognises(&self, _: &Path, head: &str) -> bool {
        let first = head.trim_start().lines().next().unwrap_or_default();
        first.contains("\"metadata\"") && first.contains("\"protocol_version\"")
    }

    fn layout(&self, _: &Path) -> Layout {
        Layout::Lines(json_log::open::<wire::Wire>)
    }

    fn permission_flags(&self, words: &[String]) -> Vec<String> {
        flags_among(words, &["--auto", "--yolo", "-y", "--plan"], &[])
    }

    fn continuation(
        &self,
        id: &str,
        how: Continuation,
        prompt: Option<&str>,
    ) -> Option<Vec<String>> {
        let history: &[&str] = match how {
            Continuation::Resume => &["--session", id],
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
