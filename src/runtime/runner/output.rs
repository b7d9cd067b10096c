//! Keeps what the command prints, in bounded space.

use std::sync::{Mutex, PoisonError};

/// Of what is printed between two saves, this much is kept, from the end.
const MOST_AT_ONCE: usize = 256 << 10;
/// Past this much in all, only the end of the output is kept.
const MOST_IN_ALL: usize = 32 << 20;

#[derive(Default)]
pub struct Capture(Mutex<Unsaved>);

#[derive(Default)]
struct Unsaved {
    bytes: Vec<u8>,
    dropped: usize,
    saved: usize,
}

impl Capture {
    pub fn add(&self, bytes: &[u8]) {
        let mut unsaved = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        unsaved.bytes.extend(bytes);
        if unsaved.bytes.len() > 2 * MOST_AT_ONCE {
            // The cut falls between lines if it can, so that it leaves no half of a secret.
            let least = unsaved.bytes.len() - MOST_AT_ONCE;
            let cut =
                memchr::memchr(b'\n', &unsaved.bytes[least..]).map_or(least, |at| least + at + 1);
            unsaved.bytes.drain(..cut);
            unsaved.dropped += cut;
        }
    }

    /// The whole lines printed since the last call, as plain text.
    pub fn take_lines(&self) -> Option<String> {
        self.take(|unsaved| {
            if unsaved.saved <= MOST_IN_ALL {
                Some(memchr::memrchr(b'\n', &unsaved.bytes)? + 1)
            } else {
                None
            }
        })
    }

    /// All that is left at the end.
    pub fn take_all(&self) -> Option<String> {
        self.take(|unsaved| Some(unsaved.bytes.len()).filter(|length| *length > 0))
    }

    fn take(&self, length: impl FnOnce(&Unsaved) -> Option<usize>) -> Option<String> {
        let mut unsaved = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let length = length(&unsaved)?;
        unsaved.saved += length;
        let plain = strip_ansi_escapes::strip(unsaved.bytes.drain(..length).as_slice());
        let gap = Some(std::mem::take(&mut unsaved.dropped)).filter(|dropped| *dropped > 0);
        Some(
            gap.map(|gap| format!("[{gap} bytes not kept]\n")).unwrap_or_default()
                + &String::from_utf8_lossy(&plain),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_keeps_its_end_and_says_what_is_missing() {
        let capture = Capture::default();
        for line in 0..200_000 {
            capture.add(format!("\u{1b}[1mline {line}\u{1b}[0m\n").as_bytes());
        }
        capture.add(b"no newline");
        let text = capture.take_lines().unwrap();
        assert!(
            text.len() <= 2 * MOST_AT_ONCE
                && text.contains(" bytes not kept]\nline ")
                && text.ends_with("line 199999\n")
        );
        assert_eq!(
            (capture.take_lines(), capture.take_all().unwrap().as_str()),
            (None, "no newline")
        );
    }
}
