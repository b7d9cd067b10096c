//! Grok Build: the updates of each session, and the shared log that has each response's usage.

mod hook;
mod responses;
mod subagents;
mod tools;
mod totals;
mod updates;

use std::path::{Path, PathBuf};

use crate::model::call::Tool;
use crate::model::event::payload::SessionInfo;
use crate::os::system::Environment;
use crate::sources::hooks::{Hooks, flags_among};
use crate::sources::kit::files::read_json;
use crate::sources::kit::json::Loose;
use crate::sources::kit::json_log;
use crate::sources::kit::thread::{command_in, words};
use crate::sources::{Continuation, Layout, SeenProcess, Source, has_extension};

const NAME: &str = "grok";
const UPDATES: &str = "updates.jsonl";

pub struct Grok;

fn home(environment: &Environment) -> Option<PathBuf> {
    environment.folder("GROK_HOME", ".grok")
}

/// What is true of every top-level session.
fn introduction(session_id: &str, cwd: Option<&str>) -> SessionInfo {
    let resume = command_in(cwd, "grok --resume", session_id);
    SessionInfo {
        agent: Some(NAME.into()),
        cwd: cwd.map(str::to_owned),
        compacts: Some(true),
        branch_command: Some(format!("{resume} --fork-session")),
        resume_command: Some(resume),
        ..SessionInfo::default()
    }
}

/// Whether it is one of the other files of lines that stand beside the updates, or the shared log.
fn is_companion(path: &Path) -> bool {
    let is_shared = path.ends_with(responses::FILE) || path.ends_with("prompt_history.jsonl");
    has_extension(path, "jsonl")
        && !path.ends_with(UPDATES)
        && (is_shared
            || path.with_file_name(UPDATES).exists()
                && path.with_file_name("summary.json").exists())
}

impl Source for Grok {
    fn name(&self) -> &'static str {
        NAME
    }

    fn title(&self) -> &'static str {
        "Grok Build"
    }

    fn variables(&self) -> &'static [&'static str] {
        &["GROK_HOME"]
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
        path.ends_with(UPDATES)
    }

    fn recognises(&self, path: &Path, head: &str) -> bool {
        let is_update =
            |line: &str| line.contains("session/update\"") && line.contains("\"sessionUpdate\"");
        path.ends_with(UPDATES) && head.lines().take(3).any(is_update) || is_companion(path)
    }

    fn layout(&self, log: &Path) -> Layout {
        Layout::Lines(if self.is_log(log) {
            json_log::open::<updates::Updates>
        } else {
            json_log::open::<()>
        })
    }

    fn processes(&self, log_folder: &Path) -> Vec<SeenProcess> {
        let text = crate::os::system::read_text(&log_folder.with_file_name("active_sessions.json"));
        let listed = serde_json::Value::from(text.ok().flatten()).decoded();
        let seen = |session: &serde_json::Value| {
            let pid = session["pid"].as_u64()?.try_into().ok()?;
            SeenProcess::if_running(NAME, pid, session["session_id"].text()?)
        };
        listed.items().iter().filter_map(seen).collect()
    }

    fn permission_flags(&self, words: &[String]) -> Vec<String> {
        flags_among(
            words,
            &["--always-approve", "--yolo"],
            &["--permission-mode", "--allow", "--deny", "--sandbox"],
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
            // It files sessions by the folder that they started in.
            Continuation::ForkElsewhere => return None,
            Continuation::Afresh => &[],
        };
        Some(words(&[
            &[NAME],
            history,
            &prompt.map(|prompt| vec!["-p", prompt]).unwrap_or_default(),
        ]))
    }
}

fn summary_of(session_folder: &Path) -> serde_json::Value {
    read_json(&session_folder.join("summary.json"))
}

/// A fork's copies get its own session id, but each keeps the id of its event.
fn is_copy(params: &serde_json::Value, session_id: &str) -> bool {
    let origin = params["_meta"]["eventId"].text().and_then(|id| id.rsplit_once('-'));
    origin.is_some_and(|(origin, _)| origin != session_id)
}
