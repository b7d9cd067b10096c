//! Part of a log on its way to the store, and the stamp that says whether a log has more.

use std::fs::Metadata;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use crate::error::Result;
use crate::model::event::{Body, Timestamp};
use crate::sources::Record;
use crate::store::{Cursor, Cursors, LogStamp, PackedBody, Packer, Problem};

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
    pub bodies: Vec<PackedBody>,
    /// The session and the time of its last record, which tell whose the bodies are.
    pub occasion: Option<(String, Option<Timestamp>)>,
    pub problems: Vec<Problem>,
}

impl Chunk {
    /// Moves the cursor past it, unless that no longer stands where it was read from.
    pub fn advance(&self, cursors: &Cursors<'_>) -> Result<bool> {
        if cursors.get(&self.path)?.map(|cursor| cursor.position) != self.from {
            return Ok(false);
        }
        cursors.save(&self.path, &self.to).map(|()| true)
    }

    /// The work of storing it, in records.
    pub fn weight(&self) -> usize {
        4 + self.records.len() + self.bodies.len() + (self.bytes >> 14) as usize
    }
}

pub fn occasion(records: &[Record]) -> Option<(String, Option<Timestamp>)> {
    records.last()?.occasion().map(|(id, ts)| (id.to_owned(), ts))
}

/// Seals `records`. Their long fields are added to `bodies` if there is a packer, and else dropped.
pub fn seal_and_pack(
    records: &mut [Record],
    packer: &mut Option<Packer>,
    bodies: &mut Vec<PackedBody>,
) -> io::Result<()> {
    for body in seal(records) {
        if let Some(packer) = packer {
            bodies.push(packer.pack(body)?);
        }
    }
    Ok(())
}

/// Makes the events fit to store, and yields their long fields.
pub fn seal(records: &mut [Record]) -> impl Iterator<Item = Body> {
    let each = |record: &mut Record| match record {
        Record::Entry(entry) | Record::Total(entry) => {
            entry.event.seal(crate::sources::vocabulary())
        }
        Record::Exported(exported) => exported.seal(crate::sources::vocabulary()),
        Record::Telemetry(telemetry) => telemetry.entry.event.seal(crate::sources::vocabulary()),
        _ => Vec::new(),
    };
    records.iter_mut().flat_map(each)
}

pub fn stamp(metadata: &Metadata) -> LogStamp {
    LogStamp {
        size: metadata.len() as i64,
        modified: metadata.mtime().wrapping_mul(1_000_000_000).wrapping_add(metadata.mtime_nsec()),
    }
}
