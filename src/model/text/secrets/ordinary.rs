//! A quick test that spares most words the checks, none of which could take them.
//!
//! Every word of every body comes here. So it looks up tables, where a branch would mostly be guessed wrong.

use std::ops::Range;

use super::{commands, is_word_byte, tokens};

/// With a space after them, these may come before a secret.
const KEYWORDS: &[&str] = &["Bearer", "bearer", "PRIVATE"];
/// A name that is this long may have its value after a mere space.
const SHORTEST_BARE_NAME: usize = 8;

/// For each first byte, a bit for each length at which a word is checked whatever follows it.
static CHECKED_LENGTHS: [u32; 256] = {
    let mut lengths = [u32::MAX << tokens::SHORTEST; 256];
    lengths[b'-' as usize] = u32::MAX;
    with_words(with_words(lengths, KEYWORDS), commands::TELLING_WORDS)
};

/// No value follows a word that ends with one of these.
static CLOSES: [bool; 256] = among(b"(),;{}[*<!?`", false);
/// After a word and a space, none of these assigns or quotes a value.
static GOES_ON: [bool; 256] = among(b"({}*+`", true);

const fn with_words(mut lengths: [u32; 256], mut words: &[&str]) -> [u32; 256] {
    while let [word, rest @ ..] = words {
        lengths[word.as_bytes()[0] as usize] |= 1 << word.len();
        words = rest;
    }
    lengths
}

const fn among(mut bytes: &[u8], with_word_bytes: bool) -> [bool; 256] {
    let mut table = [false; 256];
    let mut at = 0;
    while at < table.len() {
        table[at] = with_word_bytes && is_word_byte(at as u8);
        at += 1;
    }
    while let [byte, rest @ ..] = bytes {
        table[*byte as usize] = true;
        bytes = rest;
    }
    table
}

#[inline(always)]
pub fn is_ordinary(text: &[u8], word: &Range<usize>) -> bool {
    let byte = |at: usize| text.get(at).copied().unwrap_or(0);
    let length = word.end - word.start;
    let after = byte(word.end);
    let is_checked = CHECKED_LENGTHS[usize::from(byte(word.start))] >> length.min(31) & 1 == 1;
    let goes_on = GOES_ON[usize::from(byte(word.end + 1))];
    let is_in_prose = (after == b' ') & goes_on & (length < SHORTEST_BARE_NAME);
    // After `name: `, the value may be on the next line.
    let ends_line = (after == b'\n') & (byte(word.start.wrapping_sub(2)) != b':');
    if !is_checked & (CLOSES[usize::from(after)] | is_in_prose | ends_line) {
        return true;
    }
    // The number of a line.
    after == b'\t' && !is_checked && text[word.clone()].iter().all(u8::is_ascii_digit)
}
