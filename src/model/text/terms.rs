//! Words as the search index keeps them, and finding typed text in a longer one.

use std::ops::Range;

use xxhash_rust::xxh3::xxh3_64;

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

/// The words of `text` in lower case, with spaces between them and most repeats left out.
pub fn words(text: &str) -> String {
    // A repeat that is missed costs only time, so one slot for each hash is enough.
    let (mut words, mut seen) = (String::new(), vec![0; (text.len() / 2).next_power_of_two().min(4096)]);
    let mut add = |word: &str| {
        let (hash, last_slot) = (xxh3_64(word.as_bytes()), seen.len() - 1);
        if std::mem::replace(&mut seen[hash as usize & last_slot], hash) != hash {
            let (start, word) = (words.len(), &word[..word.ceil_char_boundary(LONGEST_WORD_BYTES)]);
            if word.is_ascii() {
                words.push_str(word);
                words[start..].make_ascii_lowercase();
            } else {
                words.extend(word.chars().map(lowered));
            }
            words.push(' ');
        }
    };
    let is_ascii = text.is_ascii();
    for run in runs(text.as_bytes(), |byte| is_letter_or_digit(byte) | (byte > 127)).map(|run| &text[run]) {
        if is_ascii || run.is_ascii() {
            add(run);
            continue;
        }
        let mut start = 0;
        for (at, c) in run.char_indices().filter(|(_, c)| !joins_words(*c)) {
            if start < at {
                add(&run[start..at]);
            }
            start = at + c.len_utf8();
            if stands_alone(c) {
                add(&run[at..start]);
            }
        }
        if start < run.len() {
            add(&run[start..]);
        }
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
            let starts_word = |at: &usize| !term.starts_with(joins_words) || !text[..*at].ends_with(joins_words);
            text.match_indices(term.as_str()).map(|(at, _)| at).find(starts_word).map(|at| at..at + term.len())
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
