//! OpenCode: its database, and the JSON files of versions before that.

mod database;
mod hook;
mod message;
mod storage;
mod telemetry;
mod tools;
mod version2;

use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::model::event::payload::SessionInfo;
use crate::os::process::output_within;
use crate::os::system::Environment;
use crate::sources::hooks::Hooks;
use crate::sources::kit::database::answers;
use crate::sources::kit::files::{entries, name_of};
use crate::sources::kit::telemetry::Mapping;
use crate::sources::kit::thread::command_in;
use crate::sources::kit::thread::words;
use crate::sources::{Continuation, Layout, Source};

const NAME: &str = "opencode";

/// What sets apart one of the agents that share OpenCode's code.
pub trait Product: Sync + 'static {
    const NAME: &str;
    const TITLE: &str;
    /// The one that names its database is first.
    const VARIABLES: &[&str];

    /// Whether this program hands its sessions to a shared service, which none of its variables reach.
    fn runs_in_service(_program: &str) -> bool {
        false
    }
}

pub struct BuiltOnOpenCode<P>(pub P);

pub struct OpenCode;

pub const OPENCODE: BuiltOnOpenCode<OpenCode> = BuiltOnOpenCode(OpenCode);

impl Product for OpenCode {
    const NAME: &str = NAME;
    const TITLE: &str = "OpenCode";
    const VARIABLES: &[&str] = &["OPENCODE_DB", "XDG_DATA_HOME", "XDG_CONFIG_HOME"];

    /// Only version 1 is known not to.
    fn runs_in_service(program: &str) -> bool {
        let mut command = std::process::Command::new(program);
        let printed = output_within(command.arg("--version"), Duration::from_secs(30));
        !printed.is_some_and(|version| version.trim().starts_with("1."))
    }
}

/// What is true of every top-level session.
fn introduction(agent: &str, session_id: &str, cwd: Option<&str>) -> SessionInfo {
    let resume = command_in(cwd, &format!("{agent} --session"), session_id);
    SessionInfo {
        agent: Some(agent.into()),
        cwd: cwd.map(str::to_owned),
        compacts: Some(true),
        branch_command: Some(format!("{resume} --fork")),
        resume_command: Some(resume),
        ..SessionInfo::default()
    }
}

/// The usual database, the one that the environment names, and those of other release channels.
fn databases<P: Product>(data: &Path, environment: &Environment) -> Vec<PathBuf> {
    let mut found = entries(data);
    found.retain(|file| {
        name_of(file).starts_with(&format!("{}-", P::NAME)) && name_of(file).ends_with(".db")
    });
    found.push(data.join(format!("{}.db", P::NAME)));
    found.extend(environment.get(P::VARIABLES[0]).map(|name| data.join(name)));
    found.sort();
    found.dedup();
    found
}

fn is_json(path: &Path) -> bool {
    crate::sources::has_extension(path, "json")
}

impl<P: Product> Source for BuiltOnOpenCode<P> {
    fn name(&self) -> &'static str {
        P::NAME
    }

    fn title(&self) -> &'static str {
        P::TITLE
    }

    fn variables(&self) -> &'static [&'static str] {
        P::VARIABLES
    }

    fn log_folders(&self, environment: &Environment) -> Vec<PathBuf> {
        let Some(data) =
            environment.folder("XDG_DATA_HOME", ".local/share").map(|data| data.join(P::NAME))
        else {
            return Vec::new();
        };
        let mut logs = databases::<P>(&data, environment);
        logs.extend((P::NAME == NAME).then(|| data.join("storage/session")));
        logs
    }

    fn databases(&self, environment: &Environment) -> Vec<PathBuf> {
        let mut found = self.log_folders(environment);
        found.retain(|path| path.is_file());
        found
    }

    /// A database is named by its own path, and may be called anything.
    fn is_log(&self, path: &Path) -> bool {
        is_json(path) == storage::root_of(path).is_some()
    }

    fn tools(&self) -> &'static [crate::model::call::Tool] {
        tools::TOOLS
    }

    fn recognises(&self, path: &Path, head: &str) -> bool {
        let queries = [
            "SELECT part.data, session.directory FROM part, message, session",
            "SELECT data FROM session_message, session_v2",
        ];
        let is_database = || queries.iter().any(|sql| answers(path, head, sql));
        // Only the file's name tells one product's database from another's.
        if P::NAME != NAME {
            return name_of(path).starts_with(P::NAME) && is_database();
        }
        is_database() || is_json(path) && storage::root_of(path).is_some()
    }

    fn layout(&self, log: &Path) -> Layout {
        if is_json(log) {
            Layout::Batches(|log, saved| Box::new(storage::Storage::open(log, saved)))
        } else {
            Layout::Batches(|log, saved| Box::new(database::Database::open(P::NAME, log, saved)))
        }
    }

    fn telemetry(&self) -> Option<&'static Mapping> {
        (P::NAME == NAME).then_some(&telemetry::MAPPING)
    }

    fn hooks(&self) -> Option<&dyn Hooks> {
        Some(self)
    }

    fn permission_flags(&self, words: &[String]) -> Vec<String> {
        crate::sources::hooks::flags_among(words, &[], &["--agent"])
    }

    fn continuation(
        &self,
        id: &str,
        how: Continuation,
        prompt: Option<&str>,
    ) -> Option<Vec<String>> {
        let history: &[&str] = match how {
            Continuation::Resume => &["--session", id],
            Continuation::Fork => &["--session", id, "--fork"],
            // Its fork goes on in the first session's folder, even with `--dir`.
            Continuation::ForkElsewhere => return None,
            Continuation::Afresh => &[],
        };
        Some(words(&[
            &[P::NAME],
            &prompt.map(|prompt| vec!["run", prompt]).unwrap_or_default(),
            history,
        ]))
    }
}
