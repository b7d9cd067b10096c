//! Words as the search index keeps them, and finding typed text in a longer one.

use std::ops::Range;

use super::runs::{is_letter_or_digit, runs};

/// A longer word, such as a hash, is indexed by its start.
const LONGEST_WORD_BYTES: usize = 24;

/// Symbols, and the scripts that put no spaces between words, are indexed a character at a time.
fn stands_alone(c: char) -> bool {
    let is_unspaced = matches!(c, '\u{e00}'..='\u{eff}' | '\u{2e80}'..='\u{d7af}' | '\u{f900}'..);
    !c.is_ascii() && !c.is_whitespace() && (is_unspaced || !c.is_alphanumeric())
}

fn joins_words(c: char) -> bool {
    c.is_alphanumeric() && !stands_alone(c)
}

/// Lower case, where that keeps the length, so that places in the result are places in the text.
fn lowered(c: char) -> char {
    let lower = if c == 'ς' { Some('σ') } else { c.to_lowercase().next() };
    lower.filter(|lower| lower.len_utf8() == c.len_utf8()).unwrap_or(c)
}

/// The short words that were met lately. A repeat that is missed costs only time, so one slot for each hash is enough.
struct Seen(Vec<u128>);

impl Seen {
    const LONGEST: usize = size_of::<u128>();

    /// `padded` goes on for at least [`Self::LONGEST`] bytes after the word.
    fn is_repeat(&mut self, padded: &str, word: &Range<usize>) -> bool {
        if word.len() > Self::LONGEST {
            return false;
        }
        let Some(bytes) = padded.as_bytes()[word.start..].first_chunk() else {
            return false;
        };
        let key = u128::from_le_bytes(*bytes) & u128::MAX >> (8 * (Self::LONGEST - word.len()));
        let hash = (key as u64 ^ (key >> 64) as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 48;
        let slot = hash as usize & (self.0.len() - 1);
        std::mem::replace(&mut self.0[slot], key) == key
    }
}

/// The words of `text` in lower case, with spaces between them and most repeats left out.
pub fn words(text: &str) -> String {
    let mut padded = [text, "                "].concat();
    padded.make_ascii_lowercase();
    let mut seen = Seen(vec![0; (text.len() / 4).next_power_of_two().min(1024)]);
    let mut words = String::with_capacity(text.len().min(1024) + 1);
    for run in runs(padded.as_bytes(), |byte| is_letter_or_digit(byte) | (byte > 127)) {
        if seen.is_repeat(&padded, &run) {
            continue;
        }
        let whole = &padded[run.clone()];
        if whole.is_ascii() {
            words.push_str(&whole[..whole.len().min(LONGEST_WORD_BYTES)]);
            words.push(' ');
            continue;
        }
        let mut add = |part: Range<usize>| {
            if !part.is_empty() && (part == run || !seen.is_repeat(&padded, &part)) {
                let word = &padded[part];
                words.extend(
                    word[..word.ceil_char_boundary(LONGEST_WORD_BYTES)].chars().map(lowered),
                );
                words.push(' ');
            }
        };
        let mut start = run.start;
        for (at, c) in whole.char_indices().filter(|(_, c)| !joins_words(*c)) {
            let at = run.start + at;
            add(start..at);
            start = at + c.len_utf8();
            if stands_alone(c) {
                add(at..start);
            }
        }
        add(start..run.end);
    }
    words
}

/// What the user typed. No character in it has a special meaning.
pub struct Terms(Vec<String>);

impl Terms {
    pub fn new(typed: &str) -> Self {
        Self(typed.split_whitespace().map(|term| term.chars().map(lowered).collect()).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Where they stand together, or else where the first is, if each is at the start of a word.
    pub fn find(&self, text: &str) -> Option<Range<usize>> {
        let text: String = text.chars().map(lowered).collect();
        let place = |term: &String| {
            let starts_word =
                |at: &usize| !term.starts_with(joins_words) || !text[..*at].ends_with(joins_words);
            text.match_indices(term.as_str())
                .map(|(at, _)| at)
                .find(starts_word)
                .map(|at| at..at + term.len())
        };
        let places: Vec<_> = self.0.iter().map(place).collect::<Option<_>>()?;
        place(&self.0.join(" ")).or(places.into_iter().next())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_term_is_found_from_the_start_of_a_word_in_any_case() {
        let found = |typed| Terms::new(typed).find("İ parse_CONFIG(É) 日本語").map(|at| at.len());
        assert_eq!(
            [found("config(é"), found("本語"), found("onfig"), found("parse nothing")],
            [Some(9), Some(6), None, None]
        );
    }

    #[test]
    fn a_word_is_kept_once_and_one_that_only_starts_like_it_is_kept_too() {
        let kept = words("Cat cat cats abcdefghijklmnop abcdefghijklmnopq É É 日本日, (cat) ca");
        let mut distinct = Vec::from_iter(kept.split_ascii_whitespace());
        assert_eq!(distinct[..2], ["cat", "cats"]);
        distinct.sort_unstable();
        distinct.dedup();
        assert_eq!(
            distinct,
            ["abcdefghijklmnop", "abcdefghijklmnopq", "ca", "cat", "cats", "é", "日", "本"]
        );
    }

    proptest! {
        #[test]
        fn the_index_never_hides_what_is_there(text in "[aAéÉİßςΣ日🚀_( \u{301}Ⓐ]{0,40}", typed in "[aéßσ日🚀_( \u{301}ⓐ]{1,3}") {
            if let Some(place) = Terms::new(&typed).find(&text) {
                prop_assert!(text.get(place).is_some());
                let indexed = words(&text);
                for stem in words(&typed).split_ascii_whitespace() {
                    prop_assert!(indexed.split(' ').any(|word| word.starts_with(stem)), "{stem:?} in {indexed:?}");
                }
            }
        }
    }
}
