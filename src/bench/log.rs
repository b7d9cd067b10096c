//! A log in memory, read and folded as an import would, with no store.

use std::path::Path;

use crate::app::ingest::Problems;
use crate::model::event::{Envelope, Timestamp};
use crate::model::health::{Family, Snapshot, State, snapshot};
use crate::model::policy::Policy;
use crate::model::pricing::Prices;
use crate::sources::{self, Layout, LogFile, Record};

/// The events of one log.
pub struct Parsed {
    pub events: Vec<Envelope>,
    pub problems: usize,
}

impl Parsed {
    /// `source` is the name of one that keeps text, and `file` a name that its logs could have.
    #[must_use]
    pub fn read(source: &str, file: &str, bytes: &[u8]) -> Self {
        let path = Path::new(file);
        let now = Timestamp::default();
        let log = LogFile { path, size: bytes.len() as u64, created: None, modified: now };
        let mut records = Vec::new();
        let mut problems = Problems::new(path);
        match sources::named(source).map(|source| source.layout(path)) {
            Some(Layout::Lines(open) | Layout::CompressedLines(open)) => {
                let mut reader = open(&log, None);
                let mut start = 0;
                for (line, end) in (1..).zip(memchr::memchr_iter(b'\n', bytes).chain([bytes.len()]))
                {
                    problems.take_line(line, &bytes[start..end], |text| {
                        reader.read(text, &mut records)
                    });
                    start = end + 1;
                }
                reader.settle(now, &mut records);
            }
            Some(Layout::Document(open)) => {
                let mut reader = open(&log, None);
                problems.take_document(bytes, |text| reader.read(text, &mut records));
            }
            Some(Layout::Batches(_)) | None => {}
        }
        Self { problems: problems.found.len(), ..Self::of(records) }
    }

    pub(super) fn of(records: Vec<Record>) -> Self {
        let entries = records.into_iter().filter_map(|record| match record {
            Record::Entry(entry) => Some(entry),
            Record::Telemetry(telemetry) => Some(telemetry.entry),
            _ => None,
        });
        let envelopes = (1..).zip(entries).map(|(seq, mut entry)| {
            entry.event.seal(crate::sources::vocabulary());
            let ts = entry.event.ts.unwrap_or_default();
            Envelope { seq, ts, received_at: ts, origin: entry.origin, event: entry.event }
        });
        Self { events: envelopes.collect(), problems: 0 }
    }

    /// Folds all its events as those of one session.
    #[must_use]
    pub fn fold(&self) -> Snapshot {
        let mut state = State::new("session");
        let prices = Prices::default();
        self.events.iter().for_each(|envelope| state.fold(envelope, &prices));
        let now = state.last_active_at();
        snapshot(&Family::new(state, Vec::new()), &Policy::default(), now)
    }
}
