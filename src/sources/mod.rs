//! Outside systems: one folder for each agent and each format, and the kit that they share.

mod agents;
mod formats;
pub mod hooks;
mod kit;
mod reader;
mod record;
mod source;

pub use agents::{AGENTS, secondbrain};
pub use formats::native::read_event;
pub use formats::otlp;
pub use kit::files::open_lines;
pub use kit::json::repair;
pub use kit::tools::vocabulary;
pub use reader::{Batch, BatchReader, LONGEST_RECORD, Layout, LineReader, LogFile, Open};
pub use record::{Entry, Exported, Fault, ForeignRequest, Record, SourceRank, Stored, Telemetry};
use source::has_extension;
pub use source::{Continuation, Order, SeenProcess, Source};

use self::formats::FORMATS;

/// Every source, in the order in which each is asked whether a file is its own.
pub const SOURCES: &[&dyn Source] = &{
    let mut all = [FORMATS[0]; FORMATS.len() + AGENTS.len()];
    let (formats, agents) = all.split_at_mut(FORMATS.len());
    formats.copy_from_slice(FORMATS);
    agents.copy_from_slice(AGENTS);
    all
};

pub fn named(name: &str) -> Option<&'static dyn Source> {
    SOURCES.iter().copied().find(|source| source.name().eq_ignore_ascii_case(name))
}
