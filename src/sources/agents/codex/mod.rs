//! Codex CLI: its rollout files.

mod calls;
mod config;
mod daemon;
mod fork;
mod hook;
mod names;
mod one_run;
mod outcome;
mod review;
mod rollout;
mod telemetry;
mod tools;
mod turns;
mod usage;

use std::path::{Path, PathBuf};

use crate::model::event::payload::SessionInfo;
use crate::os::system::Environment;
use crate::sources::hooks::Hooks;
use crate::sources::kit::files::name_of;
use crate::sources::kit::telemetry::Mapping;
use crate::sources::kit::thread::command_in;
use crate::sources::kit::thread::words;
use crate::sources::{Continuation, Layout, LineReader, Open, Source, has_extension};

const NAME: &str = "codex";
const LOG_FOLDERS: [&str; 2] = ["sessions", "archived_sessions"];

pub struct Codex;

fn home(environment: &Environment) -> Option<PathBuf> {
    environment.folder("CODEX_HOME", ".codex")
}

/// Codex packs a rollout that has been left alone for a while.
fn is_compressed(path: &Path) -> bool {
    name_of(path).starts_with("rollout-") && name_of(path).ends_with(".jsonl.zst")
}

/// The thread that a rollout is named after.
fn id_in_name(path: &Path) -> &str {
    let name = name_of(path).trim_end_matches(".zst");
    let name = name.rsplit_once('.').map_or(name, |(stem, _)| stem);
    let id =
        name.strip_prefix("rollout-").and_then(|rest| rest.get("2026-01-01T00-00-00-".len()..));
    id.filter(|id| !id.is_empty()).unwrap_or(name)
}

/// Every file under a home folder's log folders.
fn rollouts(home: &Path) -> impl Iterator<Item = PathBuf> {
    let walks = LOG_FOLDERS.map(|folder| walkdir::WalkDir::new(home.join(folder)));
    walks.into_iter().flatten().flatten().map(walkdir::DirEntry::into_path)
}

/// What is true of every top-level session.
fn introduction(session_id: &str, cwd: Option<&str>) -> SessionInfo {
    SessionInfo {
        agent: Some(NAME.into()),
        cwd: cwd.map(str::to_owned),
        compacts: Some(true),
        resume_command: Some(command_in(cwd, "codex resume", session_id)),
        branch_command: Some(command_in(cwd, "codex fork", session_id)),
        ..SessionInfo::default()
    }
}

impl Source for Codex {
    fn name(&self) -> &'static str {
        NAME
    }

    fn title(&self) -> &'static str {
        "Codex CLI"
    }

    fn variables(&self) -> &'static [&'static str] {
        &["CODEX_HOME"]
    }

    fn log_folders(&self, environment: &Environment) -> Vec<PathBuf> {
        let Some(home) = home(environment) else { return Vec::new() };
        LOG_FOLDERS.iter().chain(&[names::FILE]).map(|name| home.join(name)).collect()
    }

    fn is_log(&self, path: &Path) -> bool {
        has_extension(path, "jsonl") || is_compressed(path)
    }

    fn log_folder_of<'a>(&self, log: &'a Path) -> Option<&'a Path> {
        let is_rollout = log.file_name()?.as_encoded_bytes().starts_with(b"rollout-");
        log.ancestors()
            .find(|folder| is_rollout && LOG_FOLDERS.iter().any(|name| folder.ends_with(name)))
    }

    fn tools(&self) -> &'static [crate::model::call::Tool] {
        tools::TOOLS
    }

    fn recognises(&self, path: &Path, head: &str) -> bool {
        let is_record = |line: &str| {
            crate::sources::kit::json::object(line).is_ok_and(|record| {
                let is_wrapped = ["session_meta", "response_item", "event_msg", "turn_context"]
                    .iter()
                    .any(|kind| record["type"] == *kind);
                is_wrapped && record["payload"].is_object() || record["record_type"] == "state"
            })
        };
        is_compressed(path)
            || path.ends_with(names::FILE)
            || self.is_log(path) && head.lines().take(8).any(is_record)
    }

    fn can_be_skimmed(&self) -> bool {
        true
    }

    fn layout(&self, log: &Path) -> Layout {
        let open: Open<dyn LineReader> = |log, saved| Box::new(rollout::Rollout::open(log, saved));
        if log.ends_with(names::FILE) {
            Layout::Lines(|log, _| Box::new(names::Names::open(log)))
        } else if is_compressed(log) {
            Layout::CompressedLines(open)
        } else {
            Layout::Lines(open)
        }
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
            &["--full-auto", "--yolo", "--dangerously-bypass-approvals-and-sandbox"],
            &["--sandbox", "-s", "--profile", "-p"],
        )
    }

    fn continuation(
        &self,
        id: &str,
        how: Continuation,
        prompt: Option<&str>,
    ) -> Option<Vec<String>> {
        let history: &[&str] = match how {
            Continuation::Resume => &["resume", id],
            Continuation::Fork | Continuation::ForkElsewhere => &["fork", id],
            Continuation::Afresh => &[],
        };
        let unattended: &[&str] =
            if prompt.is_some() { &["exec", "--skip-git-repo-check"] } else { &[] };
        Some(words(&[&[NAME], unattended, history, prompt.as_slice()]))
    }
}
