//! Splits a stream into lines in bounded memory, and gets what can be got from a damaged one.

use std::borrow::Cow;
use std::io::{self, BufRead};
use std::path::Path;

use crate::model::text::{head, too_deep};
use crate::os::system::decode;
use crate::sources::{Fault, LONGEST_RECORD, repair};
use crate::store::{Problem, ProblemKind};

/// Further causes in one file are counted together.
const MOST_CAUSES: usize = 20;
/// The line of a problem that has none.
const WHOLE_FILE: i64 = 0;
pub const CR_ALONE: &str = "skipped lines that end in CR alone; save the file with LF";

/// One read from the stream. The line's bytes are in the buffer unless it is too long.
pub struct RawLine {
    pub length: u64,
    pub has_newline: bool,
    pub is_too_long: bool,
}

pub fn read_line(input: &mut impl BufRead, buffer: &mut Vec<u8>) -> io::Result<Option<RawLine>> {
    buffer.clear();
    let (length, has_newline) = through_newline(input, |piece| {
        if (buffer.len() as u64) < LONGEST_RECORD {
            buffer.extend_from_slice(piece);
        }
    })?;
    let is_too_long = length > LONGEST_RECORD;
    if is_too_long {
        *buffer = Vec::new();
    }
    Ok((length > 0).then_some(RawLine { length, has_newline, is_too_long }))
}

/// Passes on the rest of a line. Returns its length, and whether it ended in a newline.
pub fn through_newline(
    input: &mut impl BufRead,
    mut take: impl FnMut(&[u8]),
) -> io::Result<(u64, bool)> {
    let mut passed = 0;
    loop {
        let available = input.fill_buf()?;
        let newline = memchr::memchr(b'\n', available);
        let length = newline.map_or(available.len(), |at| at + 1);
        take(&available[..length]);
        input.consume(length);
        passed += length as u64;
        if newline.is_some() || length == 0 {
            return Ok((passed, newline.is_some()));
        }
    }
}

/// Collects what is wrong in one file, in bounded space.
pub struct Problems<'a> {
    path: &'a Path,
    pub found: Vec<Problem>,
}

impl<'a> Problems<'a> {
    pub fn new(path: &'a Path) -> Self {
        Self { path, found: Vec::new() }
    }

    pub fn add(&mut self, line: i64, kind: ProblemKind, cause: &str) {
        let is_full =
            self.found.len() >= MOST_CAUSES && self.found.iter().all(|known| known.cause != cause);
        let cause = if is_full { "further faults" } else { cause };
        match self.found.iter_mut().find(|known| known.cause == cause && known.kind == kind) {
            Some(known) => known.count += 1,
            None => self.found.push(Problem {
                path: self.path.to_owned(),
                line,
                kind,
                cause: cause.to_owned(),
                count: 1,
            }),
        }
    }

    pub fn add_too_long(&mut self, line: i64) {
        self.add(line, ProblemKind::Skipped, "skipped a line over the limit of 32 MiB");
    }

    /// Gives one line to `read`, again after mending it if it fails, and notes what was wrong.
    pub fn take_line(
        &mut self,
        line: i64,
        bytes: &[u8],
        mut read: impl FnMut(&str) -> Result<(), Fault>,
    ) {
        let decoded = decode(bytes);
        let text = decoded.trim_ascii();
        if text.is_empty() {
            return;
        }
        let mut mended =
            matches!(decoded, Cow::Owned(_)).then_some("replaced bytes that are not UTF-8");
        let mut outcome = read(text);
        if matches!(outcome, Err(Fault::Json(_))) {
            if let Some(cause) = other_layout(text)
                && line != WHOLE_FILE
            {
                return self.add(line, ProblemKind::Skipped, cause);
            }
            let repaired = repair(text);
            if matches!(repaired, Cow::Owned(_)) {
                outcome = read(&repaired);
                mended = Some("replaced half of a surrogate pair");
            }
            // A crash leaves half a line, and the next record is then written straight after it.
            let is_torn = line != WHOLE_FILE
                && matches!(&outcome, Err(Fault::Json(error)) if !error.is_data());
            if let Some(record) = last_object(&repaired)
                && is_torn
                && read(record).is_ok()
            {
                return self.add(
                    line,
                    ProblemKind::Skipped,
                    "skipped a half-written record and kept the one after it",
                );
            }
        }
        match outcome {
            Ok(()) => mended.into_iter().for_each(|how| self.add(line, ProblemKind::Repaired, how)),
            Err(fault) => self.add_fault(line, fault),
        }
    }

    /// The same for a whole file, whose faults know their own lines.
    pub fn take_document(&mut self, bytes: &[u8], read: impl FnMut(&str) -> Result<(), Fault>) {
        self.take_line(WHOLE_FILE, bytes, read);
    }

    pub fn add_fault(&mut self, line: i64, fault: Fault) {
        match fault {
            Fault::UnknownType(name) => self.add(
                line,
                ProblemKind::UnknownType,
                &format!("unknown type `{}`", head(&name, 60)),
            ),
            Fault::Invalid(cause) => {
                self.add(line, ProblemKind::Skipped, &format!("skipped: {cause}"))
            }
            Fault::Json(error) => {
                let line = if line == WHOLE_FILE { error.line() as i64 } else { line };
                if let Some(cause) = too_deep(&error) {
                    return self.add_fault(line, Fault::Invalid(cause.into()));
                }
                let message = error.to_string();
                let what =
                    message.rsplit_once(" at line ").map_or(message.as_str(), |(what, _)| what);
                let what = crate::model::text::secrets::redact(what);
                let cause = format!(
                    "skipped: not a valid record ({} at column {})",
                    head(&what, 120),
                    error.column()
                );
                self.add(line, ProblemKind::Skipped, &cause);
            }
        }
    }
}

/// What is wrong with a line that is not one record, because its file is laid out another way.
fn other_layout(line: &str) -> Option<&'static str> {
    if line.contains("}\r{") {
        return Some(CR_ALONE);
    }
    (line == "[" || line.starts_with("[{"))
        .then_some("skipped a JSON list; give one record on each line, as `jq -c '.[]'` does")
}

/// The whole object that ends the line, if something else comes before it.
fn last_object(line: &str) -> Option<&str> {
    let bytes = line.strip_suffix('}')?.as_bytes();
    let mut depth = 1u32;
    let mut is_in_string = false;
    for at in (1..bytes.len()).rev() {
        match bytes[at] {
            b'"' if bytes[..at].iter().rev().take_while(|byte| **byte == b'\\').count() % 2
                == 0 =>
            {
                is_in_string = !is_in_string
            }
            b'}' if !is_in_string => depth += 1,
            b'{' if !is_in_string && depth == 1 => return Some(&line[at..]),
            b'{' if !is_in_string => depth -= 1,
            _ => {}
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    type Fields = serde_json::Map<String, serde_json::Value>;

    #[test]
    fn only_lone_surrogates_are_replaced() {
        assert_eq!(
            repair(r#""a\ud83d b\ude00 \ud83d\ude00 \\ud83d""#),
            r#""a\ufffd b\ufffd \ud83d\ude00 \\ud83d""#
        );
        assert!(matches!(repair(r#""é\"#), Cow::Borrowed(_)));
    }

    #[test]
    fn a_list_and_lines_that_end_in_cr_are_named() {
        for (text, cause) in
            [("{}\r{}\r", "CR alone"), ("[{}, {}]", "JSON list"), ("[\n", "JSON list")]
        {
            let mut problems = Problems::new(Path::new("events"));
            problems.take_line(1, text.as_bytes(), |text| {
                serde_json::from_str::<Fields>(text)?;
                Ok(())
            });
            assert!(problems.found[0].cause.contains(cause), "{:?}", problems.found);
        }
    }

    #[test]
    fn the_record_after_a_torn_one_is_found_wherever_the_tear_is() {
        let record = r#"{"a":{"text":"a } and a \" and a \\"},"b":[{}]}"#;
        for tear in 1..record.len() {
            assert_eq!(
                last_object(&format!("{}{record}", &record[..tear])),
                Some(record),
                "{tear}"
            );
        }
        assert_eq!(last_object(record), None);
    }
}
