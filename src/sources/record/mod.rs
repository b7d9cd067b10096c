//! What a reader gives.

mod entry;
mod exported;
mod telemetry;

pub use entry::Entry;
pub use exported::{Exported, Stored};
pub use telemetry::{SourceRank, Telemetry};

use crate::model::event::{Quota, Timestamp};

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
pub enum Record {
    Entry(Entry),
    /// All that this session's log has given so far was copied from the session that it forks.
    WasCopied {
        session_id: String,
    },
    /// A usage event with all that the session has spent by the agent's own count.
    /// Only what the stored usage lacks of it is stored, so it must follow the records that it covers.
    Total(Entry),
    /// A rewind over a stretch in which the log now shows nothing, for an agent that deletes what it takes back.
    /// It is stored only if a stored turn began in that stretch.
    Gap(Entry),
    Quota(Quota),
    Exported(Box<Exported>),
    Telemetry(Box<Telemetry>),
    Request(Box<ForeignRequest>),
}

impl Record {
    /// The session that it is about, and the time.
    pub fn occasion(&self) -> Option<(&str, Option<Timestamp>)> {
        match self {
            Self::Entry(entry) | Self::Total(entry) | Self::Gap(entry) => {
                Some((&entry.event.session_id, entry.event.ts))
            }
            Self::Exported(line) => Some((&line.entry.event.session_id, line.entry.event.ts)),
            Self::Telemetry(arrival) => {
                Some((&arrival.entry.event.session_id, arrival.entry.event.ts))
            }
            Self::WasCopied { session_id } => Some((session_id, None)),
            Self::Request(request) => Some((&request.session_id, Some(request.created_at))),
            Self::Quota(_) => None,
        }
    }
}
