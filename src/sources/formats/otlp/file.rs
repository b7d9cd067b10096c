//! Files of requests: one JSON document, a request to a line, or protobuf.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use super::{Encoding, Signal, protobuf, read_body};
use crate::sources::kit::thread::recall;
use crate::sources::{
    Batch, BatchReader, Fault, LONGEST_RECORD, Layout, LineReader, Open, Record, has_extension,
};

/// A request starts with this byte, and the length that a collector writes before one does not.
const REQUEST_TAG: u8 = b'\n';

pub fn is_protobuf(path: &Path) -> bool {
    ["pb", "binpb", "protobuf", "bin"].iter().any(|known| has_extension(path, known))
}

pub fn layout(path: &Path) -> Layout {
    let text: Open<dyn LineReader> = |_, _| Box::new(JsonText);
    if is_protobuf(path) {
        Layout::Batches(|log, saved| {
            Box::new(Binary { path: log.path.to_owned(), size: log.size, offset: recall(saved) })
        })
    } else if is_one_document(path) {
        Layout::Document(text)
    } else {
        Layout::Lines(text)
    }
}

/// A collector writes lines whatever the file is called, so only the start of it can tell.
fn is_one_document(path: &Path) -> bool {
    let mut start = Vec::new();
    let _ = File::open(path).and_then(|file| file.take(256).read_to_end(&mut start));
    let start = crate::os::system::decode(&start);
    let first_line = start.trim_start().lines().next().unwrap_or_default().trim_end();
    first_line.starts_with('[') || first_line.len() < 40 && first_line.ends_with(['{', '['])
}

struct JsonText;

impl LineReader for JsonText {
    fn read(&mut self, line: &str, records: &mut Vec<Record>) -> Result<(), Fault> {
        read_body(line.as_bytes(), Encoding::Json, Signal::Traces)
            .map(|found| records.extend(found))
    }

    fn save(&self) -> Vec<u8> {
        Vec::new()
    }
}

/// One bare request, or several that each follow their length.
struct Binary {
    path: PathBuf,
    size: u64,
    /// Where the next of several starts. It is 0 again once all are read, as the file may be replaced.
    offset: u64,
}

impl Binary {
    /// A request, and where the one after it starts.
    fn next_request(&self) -> std::io::Result<(Vec<u8>, u64)> {
        let mut file = File::open(&self.path)?;
        let mut prefix = [0; 4];
        file.seek(SeekFrom::Start(self.offset))?;
        file.read_exact(&mut prefix)?;
        let (start, length) = match prefix {
            [REQUEST_TAG, ..] => (self.offset, self.size.saturating_sub(self.offset)),
            _ => (self.offset + 4, u32::from_be_bytes(prefix).into()),
        };
        if length > LONGEST_RECORD {
            return Err(std::io::Error::other("a request is over the limit of 32 MiB"));
        }
        let mut body = vec![0; length as usize];
        file.seek(SeekFrom::Start(start))?;
        file.read_exact(&mut body).map(|()| (body, start + length))
    }
}

impl BatchReader for Binary {
    fn next_batch(&mut self) -> Result<Batch, Fault> {
        let at = self.offset;
        let request = self.next_request().and_then(|(body, next)| match body.is_empty() {
            true => Err(std::io::Error::other("not an OTLP request")),
            false => Ok((body, next)),
        });
        self.offset =
            request.as_ref().map_or(0, |(_, next)| if *next < self.size { *next } else { 0 });
        let request = request.map_err(|error| Fault::Invalid(format!("from byte {at}: {error}")));
        let batch = Batch { has_more: self.offset > 0, ..Batch::default() };
        Ok(
            match request.and_then(|(body, _)| {
                read_body(&body, Encoding::Protobuf, protobuf::signal_of(&body))
            }) {
                Ok(records) => Batch { records, ..batch },
                Err(fault) => Batch { faults: vec![fault], ..batch },
            },
        )
    }

    fn save(&self) -> Vec<u8> {
        postcard::to_stdvec(&self.offset).unwrap_or_default()
    }
}
