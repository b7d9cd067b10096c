//! Claude Code: its transcripts, its process files and its hooks.

mod branches;
mod counter;
mod for_brief;
mod hook;
mod messages;
mod notices;
mod obstacles;
mod origin;
mod output;
mod own_total;
mod presence;
mod prompts;
mod schema;
mod settings;
mod status_line;
mod team;
mod telemetry;
mod tools;
mod transcript;
mod wire;

use std::path::{Path, PathBuf};

use crate::model::event::Timestamp;
use crate::model::event::payload::SessionInfo;
use crate::os::system::Environment;
use crate::sources::hooks::Hooks;
use crate::sources::kit::telemetry::Mapping;
use crate::sources::kit::thread::command_in;
use crate::sources::kit::thread::words;
use crate::sources::source::StatusReport;
use crate::sources::{Continuation, Layout, SeenProcess, Source, has_extension};

const NAME: &str = "claude";

const DESKTOP_SESSIONS: &str = "local-agent-mode-sessions";

pub struct Claude;

fn home(environment: &Environment) -> Option<PathBuf> {
    environment.folder("CLAUDE_CONFIG_DIR", ".claude")
}

/// The desktop app gives each of its sessions a config folder of its own below these.
fn desktop_folders(environment: &Environment) -> impl Iterator<Item = PathBuf> {
    let on_a_mac = environment.home.as_ref().map(|home| home.join("Library/Application Support"));
    let bases = environment.folder("XDG_CONFIG_HOME", ".config").into_iter().chain(on_a_mac);
    bases.map(|base| base.join("Claude").join(DESKTOP_SESSIONS))
}

fn subagent_logs(transcript: &Path) -> Vec<PathBuf> {
    let files = walkdir::WalkDir::new(transcript.with_extension("").join("subagents"))
        .into_iter()
        .flatten();
    files.map(walkdir::DirEntry::into_path).filter(|path| Claude.is_log(path)).collect()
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

    fn with_status_line(&self, settings: String, hook_command: Option<&str>) -> String {
        status_line::register(&settings, hook_command)
    }

    fn read_status(&self, input: &serde_json::Value, seen_at: Timestamp) -> Option<StatusReport> {
        Some(status_line::read_status(input, seen_at))
    }

    fn title(&self) -> &'static str {
        "Claude Code"
    }

    fn variables(&self) -> &'static [&'static str] {
        &["CLAUDE_CONFIG_DIR"]
    }

    fn log_folders(&self, environment: &Environment) -> Vec<PathBuf> {
        let own = home(environment).map(|home| home.join("projects"));
        own.into_iter().chain(desktop_folders(environment)).collect()
    }

    fn log_folder_of<'a>(&self, log: &'a Path) -> Option<&'a Path> {
        let holds_projects = |project: &&Path| {
            project.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"-"))
        };
        log.ancestors()
            .filter(holds_projects)
            .filter_map(Path::parent)
            .find(|folder| folder.ends_with("projects"))
    }

    /// A workflow keeps a journal beside its subagents' transcripts, and the desktop app an audit log and the user's files.
    fn is_log(&self, path: &Path) -> bool {
        let mut in_desktop_app =
            path.iter().skip_while(|part| *part != DESKTOP_SESSIONS).peekable();
        let is_in_place = in_desktop_app.peek().is_none()
            || in_desktop_app
                .skip_while(|part| *part != ".claude")
                .nth(1)
                .is_some_and(|it| it == "projects");
        has_extension(path, "jsonl") && !path.ends_with("journal.jsonl") && is_in_place
    }

    fn tools(&self) -> &'static [crate::model::call::Tool] {
        tools::TOOLS
    }

    fn recognises(&self, path: &Path, head: &str) -> bool {
        let has = |key: &str| head.contains(key);
        let is_transcript =
            has("\"parentUuid\"") || has("\"leafUuid\"") || has("\"file-history-snapshot\"");
        let is_bare_transcript = has("\"sessionId\"")
            && (has("\"assistant\"") || has("\"message\"") || has("\"queue-operation\""));
        let has_usage = has("\"assistant\"") && has("\"input_tokens\"");
        self.is_log(path) && (is_transcript || is_bare_transcript || has_usage)
    }

    fn can_be_skimmed(&self) -> bool {
        true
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

    fn lends_hooks(&self) -> bool {
        true
    }

    fn hooks(&self) -> Option<&dyn Hooks> {
        Some(self)
    }

    fn tasks(&self, calls: &[(&str, &serde_json::Value)]) -> Option<String> {
        for_brief::tasks(calls)
    }

    fn refusal_reason<'a>(&self, result: &'a str) -> Option<&'a str> {
        for_brief::refusal_reason(result)
    }

    fn permission_flags(&self, words: &[String]) -> Vec<String> {
        let valued = [
            "--permission-mode",
            "--allowedTools",
            "--allowed-tools",
            "--disallowedTools",
            "--disallowed-tools",
            "--tools",
        ];
        crate::sources::hooks::flags_among(words, &["--dangerously-skip-permissions"], &valued)
    }

    fn continuation(
        &self,
        id: &str,
        how: Continuation,
        prompt: Option<&str>,
    ) -> Option<Vec<String>> {
        let history: &[&str] = match how {
            Continuation::Resume => &["--resume", id],
            Continuation::Fork | Continuation::ForkElsewhere => &["--resume", id, "--fork-session"],
            Continuation::Afresh => &[],
        };
        Some(words(&[
            &[NAME],
            history,
            &prompt.map(|prompt| vec!["--print", prompt]).unwrap_or_default(),
        ]))
    }
}
