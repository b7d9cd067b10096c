//! Private keys in PEM form. Only what can be part of the key is blanked, never the text around it.

use std::ops::Range;

use super::{REDACTED, Scan};

/// The key has ended, or was never there, after this many bytes of anything else.
const LONGEST_GAP: usize = 200;
const SHORTEST_LINE: usize = 20;

/// Where the header ends, if `word` is the `PRIVATE` of one.
pub fn header_end(scan: &Scan<'_>, word: &Range<usize>) -> Option<usize> {
    if &scan.bytes[word.clone()] != b"PRIVATE" {
        return None;
    }
    let rest = [" KEY-----", " KEY BLOCK-----"]
        .iter()
        .find(|rest| scan.text[word.end..].starts_with(*rest))?;
    let mut words_before = scan.line_before(word.start).rsplit(' ').take(4);
    words_before.any(|word| word.ends_with("BEGIN")).then_some(word.end + rest.len())
}

fn is_base64(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/' | b'=')
}

fn is_line_break(between: &str) -> bool {
    between.replace("\\n", "").replace("\\r", "").trim().is_empty()
}

/// Adds the lines of the key that starts at `from`, and returns where to read on.
pub fn body(scan: &Scan<'_>, from: usize, found: &mut Vec<Range<usize>>) -> usize {
    let mut at = from;
    let mut last_line = from;
    while at < scan.bytes.len()
        && at - last_line <= LONGEST_GAP
        && !scan.bytes[at..].starts_with(b"-----")
    {
        if scan.bytes[at..].starts_with(REDACTED.as_bytes()) {
            at += REDACTED.len();
            last_line = at;
            continue;
        }
        if !is_base64(scan.bytes[at]) {
            let is_escape =
                scan.bytes[at] == b'\\' && matches!(scan.bytes.get(at + 1), Some(b'n' | b'r'));
            at += 1 + usize::from(is_escape);
            continue;
        }
        let run = at..scan.run_end(at, is_base64);
        at = run.end;
        let gap_after = scan.run_end(at, |byte| {
            byte != b'-' && !byte.is_ascii_alphabetic() || matches!(byte, b'n' | b'r')
        });
        let is_last = scan.bytes[gap_after..].starts_with(b"-----END")
            && !scan.bytes[run.clone()].iter().all(u8::is_ascii_digit);
        let follows_line = is_line_break(&scan.text[last_line..run.start]);
        let fills_line = follows_line
            && scan.is_open
            && matches!(scan.bytes.get(at), None | Some(b'\n' | b'\r'));
        if run.len() < SHORTEST_LINE && !is_last && !fills_line {
            continue;
        }
        match found.last_mut().filter(|line| line.end == last_line && follows_line) {
            Some(lines) => lines.end = at,
            None => found.push(run),
        }
        last_line = at;
    }
    last_line
}
