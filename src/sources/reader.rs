//! The ways in which a log is read.

use std::path::Path;

use super::record::{Fault, Record};
use crate::model::event::Timestamp;

/// The providers accept requests of about this size, so no useful record is longer.
pub const LONGEST_RECORD: u64 = 32 << 20;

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
    /// The same, packed with zstd once nothing more is appended.
    CompressedLines(Open<dyn LineReader>),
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

    /// For a reading of usage alone: takes what it needs of a line that spends nothing, such as a
    /// tool's result, without parsing it. Returns false for a line that must be read.
    fn skim(&mut self, _line: &[u8]) -> bool {
        false
    }

    /// Gives what follows from there being no more lines. Returns false if it is too early to say.
    fn settle(&mut self, _now: Timestamp, _records: &mut Vec<Record>) -> bool {
        true
    }

    /// What a later reader needs in order to go on from here.
    fn save(&self) -> Vec<u8>;
}
