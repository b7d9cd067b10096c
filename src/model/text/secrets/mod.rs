//! Finds credentials in text and blanks them.
//!
//! The hook starts afresh before every tool call and cannot afford to compile regular
//! expressions, so the text is walked word by word, and each shape of secret is a small check.

mod colour;
mod commands;
mod named;
mod ordinary;
mod private_key;
#[cfg(test)]
mod tests;
mod tokens;

use std::borrow::Cow;
use std::ops::Range;

use serde_json::Value;

use super::runs::{between, letters_and_digits, runs};
pub use named::is_secret_name;

pub const REDACTED: &str = "[redacted]";
/// This much of a stream is enough to tell whether its next piece goes on with a secret.
pub const STREAM_MEMORY: usize = 2048;

/// Text in which secrets are looked for.
#[derive(Clone, Copy)]
struct Scan<'a> {
    text: &'a str,
    bytes: &'a [u8],
    /// More may follow, so what starts like a secret at its end is taken for one.
    is_open: bool,
}

impl Scan<'_> {
    fn run_end(&self, from: usize, belongs: impl Fn(u8) -> bool) -> usize {
        from + self.bytes[from..].iter().take_while(|byte| belongs(**byte)).count()
    }

    fn is_cut_at(&self, end: usize) -> bool {
        self.is_open && end == self.bytes.len()
    }

    /// What stands before `at` on its line, or the last few hundred bytes of that.
    fn line_before(&self, at: usize) -> &str {
        let near = &self.text[self.text.floor_char_boundary(at.saturating_sub(400))..at];
        near.rsplit('\n').next().unwrap_or_default()
    }

    /// How much of a word belongs to an escape before it: the `n` of JSON's `\n`, or the `20` of an address's `%20`.
    fn escape_at(&self, start: usize) -> usize {
        match self.bytes[start.saturating_sub(1)..] {
            [b'\\', b'n' | b'r' | b't', ..] => 1,
            [b'%', b'0'..=b'7', digit, ..] if digit.is_ascii_hexdigit() => 2,
            _ => 0,
        }
    }

    fn secrets(&self) -> Vec<Range<usize>> {
        let mut found = Vec::new();
        let mut at = 0;
        for run in runs(self.bytes, word_bytes) {
            let mut start = run.start.max(at);
            if start >= run.end {
                continue;
            }
            start += self.escape_at(start);
            let word = start..run.end;
            if word.is_empty() || ordinary::is_ordinary(self.bytes, &word) {
                continue;
            }
            if commands::may_start_at(&self.text[word.clone()]) {
                commands::find(self, &word, &mut found);
            }
            if let Some(end) = private_key::header_end(self, &word) {
                at = private_key::body(self, end, &mut found);
            } else if let Some(secret) =
                tokens::at(self, &word).or_else(|| named::after(self, &word))
            {
                at = at.max(secret.end);
                found.push(secret);
            }
        }
        found.sort_by_key(|secret| secret.start);
        found
    }
}

#[inline]
const fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-' | b'.')
}

/// The same, sixteen at a time.
#[inline(always)]
fn word_bytes(bytes: wide::u8x16) -> wide::u8x16 {
    letters_and_digits(bytes) | between(bytes, b'_', b'_') | between(bytes, b'-', b'.')
}

/// It can be part of a value that is not quoted.
fn is_value_byte(byte: u8) -> bool {
    byte > b' ' && !b"\"'`,;&|\\()<>[]{}".contains(&byte)
}

fn find(text: &str, is_open: bool) -> Vec<Range<usize>> {
    let scan = |text: &str| Scan { text, bytes: text.as_bytes(), is_open }.secrets();
    match colour::Plain::of(text) {
        Some(plain) => {
            scan(&plain.text).into_iter().map(|secret| plain.in_original(secret)).collect()
        }
        None => scan(text),
    }
}

fn blank(text: &str, secrets: Vec<Range<usize>>) -> Cow<'_, str> {
    let mut clean = String::new();
    let mut copied = 0;
    for secret in secrets.into_iter().filter(|secret| !secret.is_empty()) {
        if secret.start >= copied {
            clean.push_str(&text[copied..secret.start]);
            clean.push_str(REDACTED);
        }
        copied = copied.max(secret.end);
    }
    if copied == 0 { Cow::Borrowed(text) } else { Cow::Owned(clean + &text[copied..]) }
}

/// `text` with every credential replaced by [`REDACTED`].
pub fn redact(text: &str) -> Cow<'_, str> {
    blank(text, find(text, false))
}

/// The same for the start of a longer text, so that a secret across the cut leaves no part behind.
pub fn redact_start(text: &str) -> Cow<'_, str> {
    blank(text, find(text, true))
}

/// The same, but only where `may_hide` allows it of the text that results. A secret that cannot
/// go whole loses its first word, if that is allowed.
pub fn redact_where(text: &str, may_hide: impl Fn(&str) -> bool) -> String {
    /// Each try reads the whole text again.
    const MOST_TRIES: usize = 64;
    let secrets = find(text, false);
    let mut hidden = Vec::new();
    let whole = blank(text, secrets.clone());
    if secrets.is_empty() || may_hide(&whole) {
        return whole.into_owned();
    }
    for secret in secrets.into_iter().take(MOST_TRIES) {
        let first_word =
            text[secret.clone()].bytes().take_while(|byte| is_value_byte(*byte)).count();
        for part in [secret.clone(), secret.start..secret.start + first_word] {
            hidden.push(part);
            if may_hide(&blank(text, hidden.clone())) {
                break;
            }
            hidden.pop();
        }
    }
    blank(text, hidden).into_owned()
}

/// Redacts the next piece of a stream. `before` is the end of what was kept of the earlier ones.
pub fn redact_piece(before: &str, piece: &str) -> String {
    let in_piece = |secret: Range<usize>| {
        secret.start.saturating_sub(before.len())..secret.end.saturating_sub(before.len())
    };
    let mut secrets: Vec<_> =
        find(&[before, piece].concat(), true).into_iter().map(in_piece).collect();
    if !before.ends_with(REDACTED) {
        return blank(piece, secrets).into_owned();
    }
    // The secret that ended the last piece goes on, and has its mark already.
    secrets.insert(0, 0..piece.bytes().take_while(|byte| is_value_byte(*byte)).count());
    let clean = blank(piece, secrets);
    clean.strip_prefix(REDACTED).unwrap_or(&clean).to_owned()
}

pub fn redact_in_place(text: &mut String) {
    if let Cow::Owned(clean) = redact(text) {
        *text = clean;
    }
}

/// Redacts every string in `value`, and the whole of one stored under a secret's name.
pub fn redact_value(name: &str, value: &mut Value) {
    match value {
        Value::String(text) if named::is_secret_field(name, text) => *text = REDACTED.into(),
        Value::String(text) => redact_in_place(text),
        Value::Array(items) => {
            // A list may be a command's words, in which an option names the next.
            let mut option = None;
            for item in items {
                let next = item
                    .as_str()
                    .filter(|word| word.starts_with("--") && word.len() < 64)
                    .map(str::to_owned);
                redact_value(option.as_deref().unwrap_or(name), item);
                option = next;
            }
        }
        Value::Object(fields) => {
            let label =
                ["name", "key", "Name", "Key"].iter().find_map(|key| fields.get(*key)?.as_str());
            let label = label.filter(|label| is_secret_name(label)).map(str::to_owned);
            for (key, item) in fields {
                let name = match label.as_deref() {
                    Some(label) if key.eq_ignore_ascii_case("value") => label,
                    _ => key,
                };
                redact_value(name, item);
            }
        }
        _ => {}
    }
}
