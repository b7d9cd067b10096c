//! Part of a log on its way to the store, and the stamp that says whether a log has more.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use crate::model::event::Body;
use crate::sources::Record;
use crate::store::{Cursor, Problem, Stamp};

/// A chunk is written in one transaction, which a hook may have to wait for.
pub const CHUNK_RECORDS: usize = 500;
pub const CHUNK_BYTES: u64 = 4 << 20;

/// Part of a log, read and ready to be stored if the cursor is still `from`.
pub struct Chunk {
    pub path: PathBuf,
    pub from: Option<Vec<u8>>,
    pub to: Cursor,
    pub is_from_start: bool,
    pub bytes: u64,
    pub records: Vec<Record>,
    pub bodies: Vec<Body>,
    pub problems: Vec<Problem>,
}

/// Makes the events fit to store, and yields their long fields.
pub fn seal(records: &mut [Record]) -> impl Iterator<Item = Body> {
    let each = |record: &mut Record| match record {
        Record::Entry(entry) => entry.event.seal(crate::sources::vocabulary()),
        Record::Exported(exported) => exported.seal(crate::sources::vocabulary()),
        Record::Telemetry(telemetry) => telemetry.entry.event.seal(crate::sources::vocabulary()),
        _ => Vec::new(),
    };
    records.iter_mut().flat_map(each)
}

pub fn stamp(metadata: &Metadata) -> Stamp {
    Stamp {
        size: metadata.len() as i64,
        modified: metadata.mtime().wrapping_mul(1_000_000_000).wrapping_add(metadata.mtime_nsec()),
    }
}
