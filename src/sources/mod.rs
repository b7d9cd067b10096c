//! One folder for each outside system: its records as events, its hooks and its processes.

mod atif;
mod claude;
mod codex;
mod exported;
mod gemini;
pub mod hooks;
mod json;
mod native;
mod opencode;
pub mod otlp;
mod responses;
pub mod secondbrain;
mod thread;

use std::path::{Path, PathBuf};

use crate::model::event::payload::Process;
use crate::model::event::{Event, Identity, Origin, Quota, Timestamp};
use crate::os::system::Environment;

pub use exported::{Exported, Stored};
pub use json::repair;
pub use native::read_event;
pub use otlp::{SourceRank, Telemetry};

/// The providers accept requests of about this size, so no useful record is longer.
pub const LONGEST_RECORD: u64 = 32 << 20;

/// Every source, in the order in which each is asked whether a file is its own.
pub const SOURCES: &[&dyn Source] = &[
    &otlp::Otlp,
    &atif::Atif,
    &native::Native,
    &codex::Codex,
    &gemini::Gemini,
    &opencode::OpenCode,
    &secondbrain::SecondBrain,
    &claude::Claude,
];

pub fn named(name: &str) -> Option<&'static dyn Source> {
    SOURCES.iter().copied().find(|source| source.name().eq_ignore_ascii_case(name))
}

fn has_extension(path: &Path, wanted: &str) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case(wanted))
}

pub trait Source: Sync {
    /// Its name on the command line and in a snapshot's `agent`.
    fn name(&self) -> &'static str;

    /// Its name for people.
    fn title(&self) -> &'static str;

    /// The folders under which it keeps logs.
    fn log_folders(&self, _: &Environment) -> Vec<PathBuf> {
        Vec::new()
    }

    /// The folder of that kind which holds `log`, wherever it was found.
    fn log_folder_of<'a>(&self, _log: &'a Path) -> Option<&'a Path> {
        None
    }

    /// Whether a file in one of those folders is a log.
    fn is_log(&self, path: &Path) -> bool {
        has_extension(path, "jsonl")
    }

    /// Whether a file found anywhere is one of its logs, given its first bytes.
    fn recognises(&self, path: &Path, head: &str) -> bool;

    fn layout(&self, log: &Path) -> Layout;

    /// Its running processes, as far as the folder that holds `log_folder` tells of them.
    fn processes(&self, _log_folder: &Path) -> Vec<SeenProcess> {
        Vec::new()
    }

    fn hooks(&self) -> Option<&dyn hooks::Hooks> {
        None
    }

    /// Its own command that goes on with a conversation: unattended if there is a prompt.
    fn continuation(&self, _session_id: &str, _how: Continuation, _prompt: Option<&str>) -> Option<Vec<String>> {
        None
    }

    /// Writes an order to the store in which it supervises a session itself.
    fn steer(&self, _store: &Path, _session_id: &str, _order: &Order<'_>, _now: Timestamp) -> Result<(), String> {
        Err(format!("{} takes no orders", self.title()))
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Continuation {
    Resume,
    Fork,
    /// The same, started in another folder, in which it must then work.
    ForkElsewhere,
    Afresh,
}

pub enum Order<'a> {
    Approve(&'a str),
    Deny(&'a str),
    Pause,
    /// With limits to raise.
    Resume(crate::model::policy::Layer),
    Cancel,
}

/// A request in another supervisor's store, as it stands.
#[derive(Debug)]
pub struct ForeignRequest {
    pub request_id: String,
    pub session_id: String,
    pub summary: String,
    pub call: Option<crate::model::event::ToolInput>,
    pub created_at: Timestamp,
    /// Its status and the time, once it is no longer pending.
    pub end: Option<(String, Timestamp)>,
}

pub struct LogFile<'a> {
    pub path: &'a Path,
    pub size: u64,
    pub created: Option<Timestamp>,
    pub modified: Timestamp,
}

/// Makes a reader that goes on from what an earlier one saved, or from the start.
pub type Open<R> = fn(&LogFile<'_>, Option<&[u8]>) -> Box<R>;

/// How a log is to be read.
pub enum Layout {
    /// Records are appended, one to a line.
    Lines(Open<dyn LineReader>),
    /// One text document, which is given to the reader as a single line.
    Document(Open<dyn LineReader>),
    /// A database or a binary file, which the reader opens itself.
    Batches(Open<dyn BatchReader>),
}

#[derive(Default)]
pub struct Batch {
    /// A few hundred at most: they are stored in one transaction.
    pub records: Vec<Record>,
    /// One for each row that could not be read.
    pub faults: Vec<Fault>,
    pub has_more: bool,
}

pub trait BatchReader {
    /// Fails if nothing can be read, and is then unchanged.
    fn next_batch(&mut self) -> Result<Batch, Fault>;

    /// False while more may come without any change to the log's own file.
    fn is_settled(&self) -> bool {
        true
    }

    /// What a later reader needs in order to go on from here.
    fn save(&self) -> Vec<u8>;
}

pub trait LineReader {
    /// Turns one whole line into records. A line that fails must leave the reader unchanged.
    fn read(&mut self, line: &str, records: &mut Vec<Record>) -> Result<(), Fault>;

    /// Gives what follows from there being no more lines. Returns false if it is too early to say.
    fn settle(&mut self, _now: Timestamp, _records: &mut Vec<Record>) -> bool {
        true
    }

    /// What a later reader needs in order to go on from here.
    fn save(&self) -> Vec<u8>;
}

#[derive(Debug)]
pub enum Fault {
    Json(serde_json::Error),
    Invalid(String),
    /// Any records that it gave are kept.
    UnknownType(String),
}

impl From<serde_json::Error> for Fault {
    fn from(error: serde_json::Error) -> Self {
        Self::Json(error)
    }
}

#[derive(Debug)]
#[expect(clippy::large_enum_variant, reason = "nearly every record is an entry")]
pub enum Record {
    Entry(Entry),
    /// All that this session's log has given so far was copied from the session that it forks.
    WasCopied {
        session_id: String,
    },
    Quota(Quota),
    Exported(Box<Exported>),
    Telemetry(Box<Telemetry>),
    Request(Box<ForeignRequest>),
}

impl Record {
    /// The session that it is about, and the time.
    pub fn occasion(&self) -> Option<(&str, Option<Timestamp>)> {
        match self {
            Self::Entry(entry) => Some((&entry.event.session_id, entry.event.ts)),
            Self::Exported(line) => Some((&line.entry.event.session_id, line.entry.event.ts)),
            Self::Telemetry(arrival) => Some((&arrival.entry.event.session_id, arrival.entry.event.ts)),
            Self::WasCopied { session_id } => Some((session_id, None)),
            Self::Request(request) => Some((&request.session_id, Some(request.created_at))),
            Self::Quota(_) => None,
        }
    }
}

/// An event on its way into the store.
#[derive(Debug)]
pub struct Entry {
    pub event: Event,
    pub origin: Origin,
    pub identity: Option<Identity>,
    /// Of two sessions that give an event with one identity, the higher claim made it.
    pub claim: i64,
    /// For a subagent, the session that it belongs to.
    pub parent: Option<String>,
}

impl Entry {
    pub fn new(event: Event, origin: Origin) -> Self {
        let identity = event.id.as_deref().map(|id| Identity::in_session(&event.session_id, &[id]));
        Self { event, origin, identity, claim: 0, parent: None }
    }
}

pub struct SeenProcess {
    pub session_id: String,
    pub process: Process,
    /// When it came to be in this state, if that is known.
    pub since: Option<Timestamp>,
}
