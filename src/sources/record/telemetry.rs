//! An event from telemetry, and how far it is trusted.

use super::entry::Entry;

/// Who told of a run. Each tells all of it under its own ids, so a session keeps only the best.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SourceRank {
    Spans = 1,
    LogRecords = 2,
    OwnLog = 3,
}

/// An event from telemetry, which may come late, out of order or twice.
#[derive(Debug)]
pub struct Telemetry {
    pub entry: Entry,
    /// None for what no other telemetry tells.
    pub witness: Option<SourceRank>,
    /// It comes from a span with nothing about an agent, and counts only if others in its trace do.
    pub is_frame: bool,
}

impl Telemetry {
    /// Its span names no session, so it stands under its trace's id until another span does.
    pub fn lacks_session(&self) -> bool {
        self.entry.event.trace_id.as_ref() == Some(&self.entry.event.session_id)
    }
}
