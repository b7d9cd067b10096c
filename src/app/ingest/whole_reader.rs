//! Reads a log that has no lines to follow: one document, a compressed log, or another program's database.

use std::fs::{File, Metadata};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::chunk::{self, CHUNK_RECORDS, Chunk};
use super::lines::{Problems, read_line};
use crate::sources::{Batch, BatchReader, LineReader, Record, open_lines};
use crate::store::{Cursor, LogStamp, Packer, ProblemKind};

/// A document is parsed whole. The longest real ones are some tens of megabytes.
const LARGEST_DOCUMENT: u64 = 256 << 20;
/// A commit shows in the WAL file before readers can see it, so a stamp this young proves nothing.
const COMMIT_SETTLES: Duration = Duration::from_secs(2);

/// Cuts what a reader gives into chunks, each of which follows the one before.
pub struct Chunker<'a, D> {
    pub path: &'a Path,
    pub source: &'static str,
    pub from: Option<Vec<u8>>,
    pub packer: &'a mut Option<Packer>,
    pub deliver: D,
}

/// Where a database's changes go first.
fn wal_of(path: &Path) -> Option<Metadata> {
    let mut name = path.as_os_str().to_owned();
    name.push("-wal");
    PathBuf::from(name).metadata().ok().filter(|wal| wal.len() > 0)
}

/// Changes with the file or its WAL.
pub fn database_stamp(path: &Path, metadata: &Metadata) -> LogStamp {
    let own = chunk::stamp(metadata);
    let wal = wal_of(path).map(|wal| chunk::stamp(&wal)).unwrap_or_default();
    LogStamp { size: own.size + wal.size, modified: own.modified.max(wal.modified) }
}

impl<D: FnMut(Chunk) -> bool> Chunker<'_, D> {
    /// It is read from its start at each change; what was stored before is not stored again.
    pub fn read_document(
        mut self,
        file: &File,
        metadata: &Metadata,
        reader: &mut dyn LineReader,
    ) -> io::Result<()> {
        let mut problems = Problems::new(self.path);
        let mut records = Vec::new();
        if metadata.len() > LARGEST_DOCUMENT {
            problems.add(0, ProblemKind::Skipped, "skipped a document over the limit of 256 MiB");
        } else {
            let mut bytes = Vec::new();
            file.take(LARGEST_DOCUMENT).read_to_end(&mut bytes)?;
            problems.take_document(&bytes, |text| reader.read(text, &mut records));
        }
        let is_settled = reader.settle(SystemTime::now().into(), &mut records);
        let stamp = chunk::stamp(metadata);
        let mut rest = records.into_iter();
        let mut problems = Some(problems.found);
        loop {
            let records = rest.by_ref().take(CHUNK_RECORDS).collect();
            let is_last = rest.len() == 0;
            let position = postcard::to_stdvec(&(stamp.size, stamp.modified, rest.len()))
                .map_err(io::Error::other)?;
            let mut chunk =
                self.chunk(records, position, (is_last && is_settled).then_some(stamp))?;
            chunk.bytes = if is_last { metadata.len() } else { 0 };
            chunk.is_from_start = problems.is_some();
            chunk.problems = problems.take().unwrap_or_default();
            if !(self.deliver)(chunk) || is_last {
                return Ok(());
            }
        }
    }

    /// It is unpacked as it is read, from its start.
    pub fn read_compressed(
        mut self,
        metadata: &Metadata,
        reader: &mut dyn LineReader,
    ) -> io::Result<()> {
        let mut input = open_lines(self.path)?;
        let mut buffer = Vec::new();
        let mut number = 0;
        let stamp = chunk::stamp(metadata);
        loop {
            let mut problems = Problems::new(self.path);
            let mut records = Vec::new();
            let is_first = number == 0;
            let mut bytes = 0;
            let mut is_last = false;
            while !is_last && records.len() < CHUNK_RECORDS && bytes < chunk::CHUNK_BYTES {
                number += 1;
                match read_line(&mut input, &mut buffer) {
                    Ok(Some(line)) if line.is_too_long => problems.add_too_long(number),
                    Ok(Some(_)) => {
                        problems.take_line(number, &buffer, |text| reader.read(text, &mut records))
                    }
                    Ok(None) => is_last = true,
                    Err(error) => {
                        problems.add(
                            number,
                            ProblemKind::Skipped,
                            &format!("the rest cannot be unpacked: {error}"),
                        );
                        is_last = true;
                    }
                }
                bytes += buffer.len() as u64;
            }
            let position = postcard::to_stdvec(&(stamp.size, stamp.modified, number))
                .map_err(io::Error::other)?;
            let mut chunk = self.chunk(records, position, is_last.then_some(stamp))?;
            chunk.bytes = if is_last { metadata.len() } else { 0 };
            chunk.is_from_start = is_first;
            chunk.problems = problems.found;
            if !(self.deliver)(chunk) || is_last {
                return Ok(());
            }
        }
    }

    pub fn read_batches(
        mut self,
        metadata: &Metadata,
        reader: &mut dyn BatchReader,
    ) -> io::Result<()> {
        let is_young = |wal: Metadata| {
            wal.modified().is_ok_and(|at| at.elapsed().is_ok_and(|age| age < COMMIT_SETTLES))
        };
        let stamp = database_stamp(self.path, metadata);
        let stamp = if wal_of(self.path).is_some_and(is_young) { None } else { Some(stamp) };
        loop {
            let mut problems = Problems::new(self.path);
            // What cannot be read is reported once, and tried again when the file changes.
            let batch = reader
                .next_batch()
                .unwrap_or_else(|fault| Batch { faults: vec![fault], ..Batch::default() });
            for fault in batch.faults {
                problems.add_fault(0, fault);
            }
            let mut chunk = self.chunk(
                batch.records,
                reader.save(),
                if !batch.has_more && reader.is_settled() { stamp } else { None },
            )?;
            chunk.bytes = if batch.has_more { 0 } else { metadata.len() };
            chunk.problems = problems.found;
            if !(self.deliver)(chunk) || !batch.has_more {
                return Ok(());
            }
        }
    }

    /// Only a chunk with a stamp says that there is nothing more to read.
    fn chunk(
        &mut self,
        mut records: Vec<Record>,
        position: Vec<u8>,
        stamp: Option<LogStamp>,
    ) -> io::Result<Chunk> {
        let mut bodies = Vec::new();
        chunk::seal_and_pack(&mut records, self.packer, &mut bodies)?;
        Ok(Chunk {
            path: self.path.to_owned(),
            from: self.from.replace(position.clone()),
            to: Cursor {
                source: self.source.to_owned(),
                stamp: stamp.unwrap_or_default(),
                position,
            },
            is_from_start: false,
            bytes: 0,
            bodies,
            occasion: chunk::occasion(&records),
            records,
            problems: Vec::new(),
        })
    }
}
