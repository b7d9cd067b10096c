//! Places where agents keep sessions that `sb` does not read, so that `sb doctor` can say what the totals lack.

use std::path::PathBuf;

use wildmatch::WildMatch;

use super::kit::files::name_of;
use crate::os::system::Environment;

/// Enough to reach any of these logs, and few enough for a quick look.
const DEEPEST: usize = 5;
const MOST_ENTRIES: usize = 20_000;

/// Agents with no source: whose sessions, their folder in the home folder, and the names of their files.
const OTHER_AGENTS: &[(&str, &str, &str)] = &[
    ("Amp's threads", ".local/share/amp/threads", "*.json"),
    ("Continue's sessions", ".continue/sessions", "*.json"),
    ("Droid's sessions", ".factory/sessions", "*.jsonl"),
    ("Hermes' sessions", ".hermes", "state.db"),
    ("the sessions of Kimi CLI, which Kimi Code replaced", ".kimi/sessions", "*.jsonl"),
    ("Mistral Vibe's sessions", ".vibe/logs/session", "*.json*"),
    ("OpenClaw's sessions", ".openclaw/agents", "*.jsonl"),
    ("OpenHands' conversations", ".openhands/conversations", "*.json"),
];

pub struct UnreadLogs {
    pub what: &'static str,
    pub folder: PathBuf,
    /// The names of the files, with wildcards.
    names: &'static str,
}

impl UnreadLogs {
    pub fn new(what: &'static str, folder: PathBuf, names: &'static str) -> Self {
        Self { what, folder, names }
    }

    pub fn exist(&self) -> bool {
        let names = WildMatch::new(self.names);
        let entries = walkdir::WalkDir::new(&self.folder).max_depth(DEEPEST).into_iter().flatten();
        entries
            .take(MOST_ENTRIES)
            .any(|it| it.file_type().is_file() && names.matches(name_of(it.path())))
    }
}

pub fn of_other_agents(environment: &Environment) -> Vec<UnreadLogs> {
    let Some(home) = &environment.home else { return Vec::new() };
    OTHER_AGENTS
        .iter()
        .map(|(what, folder, names)| UnreadLogs::new(what, home.join(folder), names))
        .collect()
}
