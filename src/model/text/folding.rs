//! Text without its accents and in one Unicode form, with the way back to places in the original.

use std::borrow::Cow;
use std::ops::Range;

use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

pub struct Folded<'a> {
    /// It keeps its letter case.
    pub text: Cow<'a, str>,
    /// Each letter that has changed its length: where it lies in `text`, and in the original.
    changes: Vec<(Range<usize>, Range<usize>)>,
}

/// The marks of other scripts, such as those of kana, make another letter and stay.
fn is_accent(letter: &char) -> bool {
    matches!(letter, '\u{300}'..='\u{36f}' | '\u{fe00}'..='\u{fe0f}')
}

/// With the vowels and finals of decomposed Hangul, and the marks of half-width kana.
fn belongs_to_the_one_before(letter: char) -> bool {
    is_combining_mark(letter) || matches!(letter, '\u{1160}'..='\u{11ff}' | '\u{ff9e}' | '\u{ff9f}')
}

fn add_plain(letters: &str, text: &mut String) {
    for letter in letters.nfkd().filter(|it| !is_accent(it)).nfc() {
        // Unicode does not take a stroke or a ligature of these for an accent.
        match letter {
            'ß' => text.push_str("ss"),
            'æ' => text.push_str("ae"),
            'Æ' => text.push_str("Ae"),
            'œ' => text.push_str("oe"),
            'Œ' => text.push_str("Oe"),
            'ø' => text.push('o'),
            'Ø' => text.push('O'),
            'ł' => text.push('l'),
            'Ł' => text.push('L'),
            'đ' => text.push('d'),
            'Đ' => text.push('D'),
            'ı' => text.push('i'),
            '’' => text.push('\''),
            other => text.push(other),
        }
    }
}

impl<'a> Folded<'a> {
    pub fn new(original: &'a str) -> Self {
        if original.is_ascii() {
            return Self { text: original.into(), changes: Vec::new() };
        }
        let mut text = String::with_capacity(original.len());
        let mut changes = Vec::new();
        let mut letters = original.char_indices().peekable();
        while let Some((start, first)) = letters.next() {
            let mut end = start + first.len_utf8();
            let is_part =
                |(_, next): &(usize, char)| !next.is_ascii() && belongs_to_the_one_before(*next);
            while let Some((at, mark)) = letters.next_if(is_part) {
                end = at + mark.len_utf8();
            }
            let from = text.len();
            if end == start + 1 {
                text.push(first);
                continue;
            }
            add_plain(&original[start..end], &mut text);
            if text[from..] != original[start..end] {
                changes.push((from..text.len(), start..end));
            }
        }
        Self { text: text.into(), changes }
    }

    /// The whole letters of the original that this part of `text` comes from.
    pub fn original(&self, place: Range<usize>) -> Range<usize> {
        let find = |at: usize, is_end: bool| {
            let earlier = self.changes.partition_point(|(folded, _)| folded.start < at);
            match self.changes[..earlier].last() {
                None => at,
                Some((folded, original)) if at >= folded.end => original.end + at - folded.end,
                Some((_, original)) if is_end => original.end,
                Some((_, original)) => original.start,
            }
        };
        find(place.start, false)..find(place.end, true)
    }
}
