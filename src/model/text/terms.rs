//! Words as the search index keeps them, and finding typed text in a longer one.

use std::ops::Range;

use super::folding::Folded;
use super::runs::{letters_and_digits, runs};

/// A longer word, such as a hash, is indexed by its start.
const LONGEST_WORD_BYTES: usize = 24;
/// A longer word is encoded data, whose capitals mean nothing.
const LONGEST_IDENTIFIER_BYTES: usize = 64;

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

/// Where each part of an identifier starts, bar the first: `Order` in `loadOrder`, `Server` in `HTTPServer`.
fn parts_of(word: &str) -> impl Iterator<Item = usize> {
    let bytes = word.as_bytes();
    let end = if bytes.len() <= LONGEST_IDENTIFIER_BYTES { bytes.len() } else { 0 };
    (1..end).filter(move |at| {
        let starts_lower_case = || bytes.get(at + 1).is_some_and(u8::is_ascii_lowercase);
        bytes[*at].is_ascii_uppercase()
            && (bytes[at - 1].is_ascii_lowercase() || starts_lower_case())
    })
}

/// A part of an identifier is kept with all that follows it, so that `orderBy` finds `loadOrderByCode`.
fn add_word(word: &str, words: &mut String) {
    let mut add = |word: &str| {
        words.push_str(&word[..word.ceil_char_boundary(LONGEST_WORD_BYTES)]);
        words.push(' ');
    };
    add(word);
    for start in parts_of(word) {
        add(&word[start..]);
    }
}

/// Takes a run of letters and symbols that is not all ASCII.
fn add_mixed(run: &str, words: &mut String) {
    let text = Folded::new(run).text;
    let mut found = String::new();
    let mut start = 0;
    let mut last_alone = ' ';
    for (at, letter) in text.char_indices().filter(|(_, letter)| !joins_words(*letter)) {
        if start < at {
            add_word(&text[start..at], &mut found);
        }
        start = at + letter.len_utf8();
        if stands_alone(letter) && std::mem::replace(&mut last_alone, letter) != letter {
            found.extend([letter, ' ']);
        }
    }
    if start < text.len() {
        add_word(&text[start..], &mut found);
    }
    words.extend(found.chars().map(lowered));
}

/// The words of `text` in lower case and without accents, with spaces between them and most repeats left out.
pub fn words(text: &str) -> String {
    let padded = [text, "                "].concat();
    let mut seen = Seen(vec![0; (text.len() / 4).next_power_of_two().min(1024)]);
    let mut words = String::with_capacity(text.len().min(1024) + 1);
    // A byte outside ASCII has its top bit set already.
    for run in runs(padded.as_bytes(), |bytes| letters_and_digits(bytes) | bytes) {
        if seen.is_repeat(&padded, &run) {
            continue;
        }
        let run = &padded[run];
        if run.is_ascii() { add_word(run, &mut words) } else { add_mixed(run, &mut words) }
    }
    words.make_ascii_lowercase();
    words
}

/// A word, or words that must follow each other.
struct Term {
    words: Vec<String>,
    /// It was in quotes, so its last word must end where it does.
    is_phrase: bool,
}

/// What the user typed. Only quotes around whole words have a special meaning.
pub struct Terms(Vec<Term>);

/// A text as it is looked in.
struct Haystack<'a> {
    folded: Folded<'a>,
    lower: String,
}

impl<'a> Haystack<'a> {
    fn new(text: &'a str) -> Self {
        let folded = Folded::new(text);
        let lower = match folded.text.is_ascii() {
            true => folded.text.to_ascii_lowercase(),
            false => folded.text.chars().map(lowered).collect(),
        };
        Self { folded, lower }
    }

    /// Whether a word, or a part of an identifier, starts or ends here.
    fn is_edge(&self, at: usize) -> bool {
        let (before, after) = self.folded.text.split_at(at);
        if !before.ends_with(joins_words) || !after.starts_with(joins_words) {
            return true;
        }
        let length = |letters: &mut dyn Iterator<Item = char>| -> usize {
            let word = letters.take_while(|letter| joins_words(*letter));
            word.take(LONGEST_IDENTIFIER_BYTES).map(char::len_utf8).sum()
        };
        let start = at - length(&mut before.chars().rev());
        let end = at + length(&mut after.chars());
        parts_of(&self.folded.text[start..end]).any(|part| start + part == at)
    }

    /// Each place of `words`, with any white space between them.
    fn places(&self, words: &[String], must_end: bool) -> impl Iterator<Item = Range<usize>> {
        let first = words.first().map_or("\0", String::as_str);
        let follow = move |start: usize| {
            let mut rest = &self.lower[start + first.len()..];
            for word in words.iter().skip(1) {
                rest = rest
                    .strip_prefix(char::is_whitespace)?
                    .trim_start()
                    .strip_prefix(word.as_str())?;
            }
            let end = self.lower.len() - rest.len();
            (self.is_edge(start) && (!must_end || self.is_edge(end))).then_some(start..end)
        };
        let starts = self.lower.match_indices(first).map(|(start, _)| start);
        starts.filter_map(follow).map(|place| self.folded.original(place))
    }
}

fn is_quote(letter: char) -> bool {
    matches!(letter, '"' | '“' | '”' | '„')
}

/// A phrase that is still being typed, `conn*` and `why?` are looked for as their words.
fn without_stray_marks(word: &str) -> &str {
    let is_mark = |letter| is_quote(letter) || letter == '\'';
    let mut bare = word;
    if word.matches(is_mark).count() == 1 {
        bare = word.trim_matches(is_mark);
    }
    bare = bare.strip_suffix(['*', ',', '?']).unwrap_or(bare);
    if bare.contains(char::is_alphanumeric) { bare } else { word }
}

impl Terms {
    pub fn new(typed: &str) -> Self {
        let typed = Haystack::new(typed).lower;
        let mut rest = &Vec::from_iter(typed.split_whitespace().map(str::to_owned))[..];
        let mut terms = Vec::new();
        while let Some(first) = rest.first() {
            let closes = |(at, word): (usize, &String)| {
                word.ends_with(is_quote) && (at > 0 || word.chars().count() > 2)
            };
            let last = rest.iter().enumerate().position(closes);
            let phrase_end = if first.starts_with(is_quote) { last } else { None };
            let (words, later) = rest.split_at(phrase_end.unwrap_or(0) + 1);
            let mut words = words.to_vec();
            if phrase_end.is_some() {
                let phrase = words.join(" ");
                let mut inside = phrase.chars();
                inside.next();
                inside.next_back();
                words = inside.as_str().split_whitespace().map(str::to_owned).collect();
            } else {
                words = vec![without_stray_marks(first).to_owned()];
            }
            if !words.is_empty() {
                terms.push(Term { words, is_phrase: phrase_end.is_some() });
            }
            rest = later;
        }
        Self(terms)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn all_words(&self) -> Vec<String> {
        self.0.iter().flat_map(|term| &term.words).cloned().collect()
    }

    /// A text that has them all has, in the index, a word that starts with each of these.
    pub fn stems(&self) -> String {
        words(&self.all_words().join(" "))
    }

    /// Whether the reverse holds too, so that no text need be read.
    pub fn are_known_to_the_index(&self) -> bool {
        let is_plain = |word: &String| {
            word.len() <= Seen::LONGEST && word.bytes().all(|byte| byte.is_ascii_alphanumeric())
        };
        self.0.iter().all(|term| !term.is_phrase && term.words.iter().all(is_plain))
    }

    /// If the text has them all: where they stand together, or else the first place of each, in order.
    pub fn find(&self, text: &str) -> Option<Vec<Range<usize>>> {
        let text = Haystack::new(text);
        let first = |term: &Term| text.places(&term.words, term.is_phrase).next();
        let mut places: Vec<_> = self.0.iter().map(first).collect::<Option<_>>()?;
        if places.len() > 1
            && let Some(together) = text.places(&self.all_words(), false).next()
        {
            return Some(vec![together]);
        }
        places.sort_by_key(|place| place.start);
        (!places.is_empty()).then_some(places)
    }

    /// Every place of any of them, in order and with no overlap.
    pub fn marks(&self, text: &str) -> Vec<Range<usize>> {
        let text = Haystack::new(text);
        let mut places = Vec::new();
        for term in &self.0 {
            places.extend(text.places(&term.words, term.is_phrase));
        }
        places.sort_by_key(|place| place.start);
        places.dedup_by(|next, last| {
            let overlaps = next.start < last.end;
            if overlaps {
                last.end = last.end.max(next.end);
            }
            overlaps
        });
        places
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn found<'a>(typed: &str, text: &'a str) -> Vec<&'a str> {
        let places = Terms::new(typed).find(text).unwrap_or_default();
        places.into_iter().map(|place| &text[place]).collect()
    }

    #[test]
    fn a_term_is_found_from_the_start_of_a_word_or_of_a_part_of_an_identifier() {
        let text = "İ parse_CONFIG(É) 日本語 loadOrderByCode HTTPServer border";
        for (typed, right) in [
            ("config(é", &["CONFIG(É"][..]),
            ("本語", &["本語"]),
            ("onfig", &[]),
            ("parse nothing", &[]),
            ("server ORDER", &["Order", "Server"]),
            ("orderBy", &["OrderBy"]),
            ("rder", &[]),
        ] {
            assert_eq!(found(typed, text), right, "{typed}");
        }
    }

    #[test]
    fn accents_and_the_unicode_form_make_no_difference() {
        for (typed, word) in [
            ("cafe", "cafe\u{301}"),
            ("cafe\u{301}", "Café"),
            ("strasse", "Straße"),
            ("lodz", "Łódź"),
            ("api", "ＡＰＩ"),
            ("が", "か\u{3099}"),
            ("한", "\u{1112}\u{1161}\u{11ab}"),
        ] {
            assert_eq!(found(typed, &format!("é {word} é")), [word], "{typed}");
        }
        assert!(found("か", "が").is_empty());
    }

    #[test]
    fn a_phrase_is_its_whole_words_in_order() {
        let text = "refused: the connection\n  was lost, \"name\": 1";
        for (typed, right) in [
            ("\"connection was\"", &["connection\n  was"][..]),
            ("“the connection” ref", &["ref", "the connection"]),
            ("\"connection refused\"", &[]),
            ("\"the connect\"", &[]),
            ("\"the connection", &["the connection"]),
            ("'the connection'", &["the connection"]),
            ("conn*", &["conn"]),
            ("\"conn*\"", &[]),
            ("\"name\":", &["\"name\":"]),
        ] {
            assert_eq!(found(typed, text), right, "{typed}");
        }
        assert_eq!(Terms::new("lo los the").marks("the lost, the"), [0..3, 4..7, 10..13]);
    }

    #[test]
    fn a_word_is_kept_once_and_one_that_only_starts_like_it_is_kept_too() {
        let kept = words("Cat Cat cats abcdefghijklmnop abcdefghijklmnopq É É 日本日, (cat) ca");
        let mut distinct = Vec::from_iter(kept.split_ascii_whitespace());
        assert_eq!(distinct[..2], ["cat", "cats"]);
        distinct.sort_unstable();
        distinct.dedup();
        assert_eq!(
            distinct,
            ["abcdefghijklmnop", "abcdefghijklmnopq", "ca", "cat", "cats", "e", "日", "本"]
        );
    }

    proptest! {
        #[test]
        fn the_index_never_hides_what_is_there(text in "[aAbBéÉİßςΣ日🚀_( \u{301}\u{3099}Ⓐ…ﬁか]{0,40}", typed in "[abBéßσ日🚀_( \u{301}ⓐ.iが]{1,3}") {
            let terms = Terms::new(&typed);
            if let Some(places) = terms.find(&text) {
                prop_assert!(places.into_iter().all(|place| text.get(place).is_some()));
                let indexed = words(&text);
                for stem in terms.stems().split_ascii_whitespace() {
                    prop_assert!(indexed.split(' ').any(|word| word.starts_with(stem)), "{stem:?} in {indexed:?}");
                }
            }
        }
    }
}
