//! Pi: its session files.

mod entries;
mod hook;
mod tools;

use std::path::{Path, PathBuf};

use crate::model::call::Tool;
use crate::model::event::payload::SessionInfo;
use crate::os::system::Environment;
use crate::sources::hooks::{Hooks, flags_among};
use crate::sources::kit::files::{folder_setting, read_json};
use crate::sources::kit::thread::{command_in, words};
use crate::sources::kit::{json, json_log};
use crate::sources::{Continuation, Layout, Source};

const NAME: &str = "pi";

pub struct Pi;

fn home(environment: &Environment) -> Option<PathBuf> {
    environment.folder("PI_CODING_AGENT_DIR", ".pi/agent")
}

fn folder_in_settings(environment: &Environment) -> Option<PathBuf> {
    folder_setting(&read_json(&home(environment)?.join("settings.json"))["sessionDir"], environment)
}

/// What is true of every top-level session.
fn introduction(session_id: &str, cwd: Option<&str>) -> SessionInfo {
    SessionInfo {
        agent: Some(NAME.into()),
        cwd: cwd.map(str::to_owned),
        compacts: Some(true),
        resume_command: Some(command_in(cwd, "pi --session", session_id)),
        branch_command: Some(command_in(cwd, "pi --fork", session_id)),
        ..SessionInfo::default()
    }
}

impl Source for Pi {
    fn name(&self) -> &'static str {
        NAME
    }

    fn title(&self) -> &'static str {
        "Pi"
    }

    fn variables(&self) -> &'static [&'static str] {
        &["PI_CODING_AGENT_DIR", "PI_CODING_AGENT_SESSION_DIR"]
    }

    fn tools(&self) -> &'static [Tool] {
        tools::TOOLS
    }

    fn hooks(&self) -> Option<&dyn Hooks> {
        Some(self)
    }

    fn log_folders(&self, environment: &Environment) -> Vec<PathBuf> {
        let elsewhere = environment.get("PI_CODING_AGENT_SESSION_DIR").map(PathBuf::from);
        let usual = home(environment).map(|home| home.join("sessions"));
        let mut folders = Vec::new();
        for folder in [usual, elsewhere, folder_in_settings(environment)].into_iter().flatten() {
            if !folders.contains(&folder) {
                folders.push(folder);
            }
        }
        folders
    }

    fn recognises(&self, _: &Path, head: &str) -> bool {
        let header =
            json::mended_object(head.trim_start().lines().next().unwrap_or_default().as_bytes())
                .unwrap_or_default();
        header["type"] == "session" && header["id"].is_string() && header["cwd"].is_string()
    }

    fn layout(&self, _: &Path) -> Layout {
        Layout::Lines(json_log::open::<entries::Entries>)
    }

    fn permission_flags(&self, words: &[String]) -> Vec<String> {
        flags_among(words, &["--no-tools"], &["--tools"])
    }

    fn continuation(
        &self,
        id: &str,
        how: Continuation,
        prompt: Option<&str>,
    ) -> Option<Vec<String>> {
        let history: &[&str] = match how {
            Continuation::Resume => &["--session", id],
            Continuation::Fork | Continuation::ForkElsewhere => &["--fork", id],
            Continuation::Afresh => &[],
        };
        Some(words(&[
            &[NAME],
            history,
            &prompt.map(|prompt| vec!["--print", prompt]).unwrap_or_default(),
        ]))
    }
}
