//! Colour codes can stand before a secret or inside it, so it is looked for with them taken out.

use std::ops::Range;

/// The escape character, and how JSON and shell scripts spell it.
const ESCAPES: &[&str] = &["\u{1b}", "\\u001b", "\\u001B", "\\x1b", "\\033", "\\e"];

pub struct Plain {
    pub text: String,
    /// Where each code stood in the plain text, and how many bytes were taken out up to there.
    gaps: Vec<(usize, usize)>,
}

impl Plain {
    /// None if the text has no such codes.
    pub fn of(text: &str) -> Option<Self> {
        let mut plain = Self { text: String::new(), gaps: Vec::new() };
        let mut copied = 0;
        for bracket in memchr::memchr_iter(b'[', text.as_bytes()) {
            let Some(escape) = ESCAPES.iter().find(|escape| text[..bracket].ends_with(*escape))
            else {
                continue;
            };
            let numbers =
                text[bracket + 1..].bytes().take_while(|byte| matches!(byte, b'0'..=b'?')).count();
            let start = bracket - escape.len();
            let end = bracket + numbers + 2;
            if start < copied || !text.as_bytes().get(end - 1).is_some_and(u8::is_ascii_alphabetic)
            {
                continue;
            }
            plain.text.push_str(&text[copied..start]);
            plain.gaps.push((plain.text.len(), end - plain.text.len()));
            copied = end;
        }
        if plain.gaps.is_empty() {
            return None;
        }
        plain.text.push_str(&text[copied..]);
        Some(plain)
    }

    /// The codes around it stay, and those inside it go with it.
    pub fn in_original(&self, range: Range<usize>) -> Range<usize> {
        let taken_out = |gaps: usize| gaps.checked_sub(1).map_or(0, |last| self.gaps[last].1);
        let start =
            range.start + taken_out(self.gaps.partition_point(|(at, _)| *at <= range.start));
        start
            ..start.max(range.end + taken_out(self.gaps.partition_point(|(at, _)| *at < range.end)))
    }
}
