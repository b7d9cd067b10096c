//! Qwen Code: its chat files.

mod chat;
mod hook;
mod tools;

use std::path::{Path, PathBuf};

use crate::model::call::Tool;
use crate::model::event::payload::SessionInfo;
use crate::os::system::Environment;
use crate::sources::has_extension;
use crate::sources::hooks::{Hooks, flags_among, read_settings};
use crate::sources::kit::files::folder_setting;
use crate::sources::kit::thread::{command_in, words};
use crate::sources::kit::{json, json_log};
use crate::sources::{Continuation, Layout, Source, UnreadLogs};

const NAME: &str = "qwen";

/// It only sums up the chats.
const TOTALS: &str = "usage_record.jsonl";

pub struct Qwen;

fn home(environment: &Environment) -> Option<PathBuf> {
    environment.folder("QWEN_HOME", ".qwen")
}

/// What is true of every top-level session.
fn introduction(session_id: &str, cwd: Option<&str>) -> SessionInfo {
    SessionInfo {
        agent: Some(NAME.into()),
        cwd: cwd.map(str::to_owned),
        compacts: Some(true),
        resume_command: Some(command_in(cwd, "qwen --resume", session_id)),
        branch_command: Some(command_in(cwd, "qwen --fork-session --resume", session_id)),
        ..SessionInfo::default()
    }
}

impl Source for Qwen {
    fn name(&self) -> &'static str {
        NAME
    }

    fn title(&self) -> &'static str {
        "Qwen Code"
    }

    fn variables(&self) -> &'static [&'static str] {
        &["QWEN_HOME", "QWEN_RUNTIME_DIR"]
    }

    fn tools(&self) -> &'static [Tool] {
        tools::TOOLS
    }

    fn hooks(&self) -> Option<&dyn Hooks> {
        Some(self)
    }

    fn log_folders(&self, environment: &Environment) -> Vec<PathBuf> {
        let elsewhere = environment.get("QWEN_RUNTIME_DIR").map(PathBuf::from);
        let settings =
            home(environment).and_then(|home| read_settings(&home.join("settings.json")));
        let chosen = settings
            .and_then(|it| folder_setting(&it["advanced"]["runtimeOutputDir"], environment));
        let folders = [home(environment), elsewhere, chosen].into_iter().flatten();
        folders.map(|folder| folder.join("projects")).collect()
    }

    fn unread_logs(&self, environment: &Environment) -> Vec<UnreadLogs> {
        let old = home(environment).map(|home| home.join("tmp"));
        Vec::from_iter(old.map(|folder| {
            UnreadLogs::new("the chats of an early Qwen Code", folder, "session-*.json")
        }))
    }

    fn is_log(&self, path: &Path) -> bool {
        let is_placed = path
            .ancestors()
            .take(3)
            .any(|folder| folder.ends_with("chats") || folder.ends_with("subagents"));
        is_placed && has_extension(path, "jsonl")
    }

    /// Its records have the keys of Claude Code's, around messages in Gemini's shape.
    fn recognises(&self, path: &Path, head: &str) -> bool {
        let is_in_place = path.parent().is_some_and(|it| it.ends_with("chats"))
            && path.ancestors().nth(3).is_some_and(|it| it.ends_with("projects"));
        if path.ends_with(TOTALS) || is_in_place && self.is_log(path) {
            return true;
        }
        let mut records =
            head.lines().take(8).filter_map(|line| json::mended_object(line.as_bytes()).ok());
        records.any(|it| {
            it["uuid"].is_string()
                && (it["message"]["parts"].is_array() || it["systemPayload"].is_object())
        })
    }

    fn layout(&self, log: &Path) -> Layout {
        Layout::Lines(if log.ends_with(TOTALS) {
            json_log::open::<()>
        } else {
            json_log::open::<chat::Chat>
        })
    }

    fn permission_flags(&self, words: &[String]) -> Vec<String> {
        flags_among(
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
            Continuation::Fork => &["--resume", id, "--fork-session"],
            // It looks for a session only among those of the folder that it starts in.
            Continuation::ForkElsewhere => return None,
            Continuation::Afresh => &[],
        };
        Some(words(&[
            &[NAME],
            history,
            &prompt.map(|prompt| vec!["--prompt", prompt]).unwrap_or_default(),
        ]))
    }
}
