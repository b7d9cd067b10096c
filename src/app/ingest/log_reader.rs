//! Reads one log from its cursor to its end, a chunk at a time.

use std::fs::{File, Metadata};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::os::unix::fs::FileExt;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::chunk::{self, CHUNK_BYTES, CHUNK_RECORDS, Chunk, stamp};
use super::lines::{CR_ALONE, Problems, read_line, through_newline};
use super::whole_reader::Chunker;
use super::{Log, Pass};
use crate::os::system::without_bom;
use crate::sources::{Layout, LineReader, LogFile, Open, Record};
use crate::store::{Cursor, LogStamp, Packer, ProblemKind};

/// This much from each end of what was read shows whether the file is still the same one.
const CHECKED_BYTES: u64 = 512;
/// A last line that has been unfinished for this long is not still being written.
const SETTLED_SECONDS: u64 = 5;

#[derive(Default, Serialize, Deserialize)]
struct Position {
    offset: u64,
    /// Newlines before the offset.
    lines: i64,
    check: u64,
    /// The offset is inside a line that is too long.
    is_skipping: bool,
    reader: Option<Vec<u8>>,
}

/// What a thread keeps from one log to the next.
pub struct Workspace {
    packer: Option<Packer>,
    /// For a line that is not read where it lies. Fresh memory for a long one costs more than reading it.
    line: Vec<u8>,
    /// For a chunk's records while they are gathered.
    records: Vec<Record>,
}

impl Workspace {
    pub fn new(packer: Option<Packer>) -> Self {
        Self { packer, line: Vec::new(), records: Vec::new() }
    }
}

/// A log with the stamp that its cursor has holds nothing new.
pub fn stamp_of(log: &Log, metadata: &Metadata) -> LogStamp {
    match log.source.layout(&log.path) {
        Layout::Batches(_) => super::whole_reader::database_stamp(&log.path, metadata),
        Layout::Lines(_) | Layout::CompressedLines(_) | Layout::Document(_) => stamp(metadata),
    }
}

/// How much of a file of `size` bytes lies past its cursor.
pub fn unread_bytes(cursor: Option<&Cursor>, size: u64) -> u64 {
    let position =
        cursor.and_then(|cursor| postcard::from_bytes::<Position>(&cursor.position).ok());
    position.and_then(|position| size.checked_sub(position.offset)).unwrap_or(size)
}

fn check(file: &File, offset: u64) -> io::Result<u64> {
    let length = offset.min(CHECKED_BYTES) as usize;
    let mut ends = vec![0; 2 * length];
    file.read_exact_at(&mut ends[..length], 0)?;
    file.read_exact_at(&mut ends[length..], offset - length as u64)?;
    Ok(xxh3_64(&ends))
}

/// Gives each chunk to `deliver`, until that returns false. A file that was replaced or cut
/// short is read from its start; what was stored before is recognised and not stored again.
pub fn read(
    log: &Log,
    cursor: Option<Cursor>,
    pass: Pass,
    workspace: &mut Workspace,
    deliver: impl FnMut(Chunk) -> bool,
) -> io::Result<()> {
    let from = cursor.map(|cursor| cursor.position);
    let path = &log.path;
    let source = log.source.name();
    let packer = &mut workspace.packer;
    match log.source.layout(path) {
        Layout::Lines(open) => read_lines(log, open, from, pass, workspace, deliver),
        Layout::Document(open) => {
            let file = File::open(path)?;
            let metadata = file.metadata()?;
            let mut reader = open(&describe(log, &metadata)?, None);
            Chunker { path, source, from, packer, deliver }.read_document(
                &file,
                &metadata,
                &mut *reader,
            )
        }
        Layout::CompressedLines(open) => {
            let metadata = path.metadata()?;
            let mut reader = open(&describe(log, &metadata)?, None);
            Chunker { path, source, from, packer, deliver }.read_compressed(&metadata, &mut *reader)
        }
        Layout::Batches(open) => {
            let metadata = path.metadata()?;
            let mut reader = open(&describe(log, &metadata)?, from.as_deref());
            Chunker { path, source, from, packer, deliver }.read_batches(&metadata, &mut *reader)
        }
    }
}

fn describe<'a>(log: &'a Log, metadata: &Metadata) -> io::Result<LogFile<'a>> {
    let created = metadata.created().ok().map(Into::into);
    let modified = metadata.modified()?.into();
    Ok(LogFile { path: &log.path, size: metadata.len(), created, modified })
}

fn read_lines(
    log: &Log,
    open: Open<dyn LineReader>,
    mut from: Option<Vec<u8>>,
    pass: Pass,
    Workspace { packer, line: buffer, records }: &mut Workspace,
    mut deliver: impl FnMut(Chunk) -> bool,
) -> io::Result<()> {
    let file = File::open(&log.path)?;
    let metadata = file.metadata()?;
    let saved = from.as_deref().and_then(|bytes| postcard::from_bytes::<Position>(bytes).ok());
    let mut position = saved
        .filter(|saved| check(&file, saved.offset).is_ok_and(|check| check == saved.check))
        .unwrap_or_default();
    let modified = metadata.modified()?;
    let mut reader = open(&describe(log, &metadata)?, position.reader.as_deref());

    (&file).seek(SeekFrom::Start(position.offset))?;
    let unread = metadata.len().saturating_sub(position.offset);
    let mut input =
        BufReader::with_capacity(unread.clamp(1, 128 << 10) as usize, (&file).take(unread));
    loop {
        let start = position.offset;
        let mut problems = Problems::new(&log.path);
        records.clear();
        records.reserve(CHUNK_RECORDS.min((unread >> 10) as usize) + 8);
        let mut bodies = Vec::new();
        let mut sealed = 0;
        let mut is_being_written = false;
        let mut seal_new = |records: &mut [Record]| {
            if pass == Pass::Usage {
                return Ok(());
            }
            let start = std::mem::replace(&mut sealed, records.len());
            chunk::seal_and_pack(&mut records[start..], packer, &mut bodies)
        };
        if position.is_skipping {
            let (skipped, has_newline) = through_newline(&mut input, |_| {})?;
            position.advance(skipped, has_newline, true);
        }
        let mut is_at_end = false;
        while !is_at_end && records.len() < CHUNK_RECORDS && position.offset - start < CHUNK_BYTES {
            let number = position.lines + 1;
            let available = input.fill_buf()?;
            // Most lines are read where they lie.
            if let Some(end) = memchr::memchr(b'\n', available) {
                take_line(number, &available[..=end], pass, &mut *reader, records, &mut problems);
                position.advance(end as u64 + 1, true, false);
                input.consume(end + 1);
                // Its text is still in the processor's cache.
                seal_new(records)?;
                continue;
            }
            match read_line(&mut input, buffer)? {
                None => is_at_end = true,
                Some(line) if line.is_too_long => {
                    problems.add_too_long(number);
                    position.advance(line.length, line.has_newline, true);
                }
                Some(line) if line.has_newline || is_whole(buffer) => {
                    take_line(number, buffer, pass, &mut *reader, records, &mut problems);
                    position.advance(line.length, line.has_newline, false);
                    seal_new(records)?;
                }
                Some(_) if memchr::memmem::find(buffer, b"}\r{").is_some() => {
                    problems.add(number, ProblemKind::Skipped, CR_ALONE);
                    is_at_end = true;
                }
                Some(_) => {
                    is_being_written =
                        modified.elapsed().is_ok_and(|age| age.as_secs() < SETTLED_SECONDS);
                    match is_being_written {
                        true => problems.add(
                            number,
                            ProblemKind::Unfinished,
                            "the last line is not finished yet",
                        ),
                        false => problems.add(
                            number,
                            ProblemKind::CutShort,
                            "the last line is cut short",
                        ),
                    }
                    is_at_end = true;
                }
            }
        }
        let is_settled =
            is_at_end && !is_being_written && reader.settle(SystemTime::now().into(), records);
        position.check = check(&file, position.offset)?;
        position.reader = Some(reader.save());
        let to = Cursor {
            source: log.source.name().to_owned(),
            // Only the last chunk may say that there is nothing more to read.
            stamp: if is_settled { stamp(&metadata) } else { LogStamp::default() },
            position: postcard::to_stdvec(&position).map_err(io::Error::other)?,
        };
        seal_new(records)?;
        super::accounts::attribute(records, log.source, &log.path);
        let records = match pass {
            Pass::Usage => super::pass::take_spending(records),
            _ => std::mem::take(records),
        };
        let chunk = Chunk {
            path: log.path.clone(),
            from: from.replace(to.position.clone()),
            to,
            is_from_start: start == 0,
            bytes: position.offset - start,
            occasion: chunk::occasion(&records),
            records,
            bodies,
            problems: problems.found,
        };
        if !deliver(chunk) || is_at_end {
            return Ok(());
        }
    }
}

fn take_line(
    number: i64,
    line: &[u8],
    pass: Pass,
    reader: &mut dyn LineReader,
    records: &mut Vec<Record>,
    problems: &mut Problems<'_>,
) {
    if pass != Pass::Usage || !reader.skim(line) {
        problems.take_line(number, line, |text| reader.read(text, records));
    }
}

impl Position {
    fn advance(&mut self, length: u64, has_newline: bool, is_too_long: bool) {
        self.offset += length;
        self.lines += i64::from(has_newline);
        self.is_skipping = is_too_long && !has_newline;
    }
}

/// Whether a last line with no newline is a finished record all the same.
fn is_whole(bytes: &[u8]) -> bool {
    let line = without_bom(bytes).trim_ascii();
    line.is_empty()
        || line.ends_with(b"}") && serde_json::from_slice::<serde::de::IgnoredAny>(line).is_ok()
}
