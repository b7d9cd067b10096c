//! Matching a few typed letters against short texts.

use nucleo_matcher::pattern::{AtomKind, CaseMatching, Normalization, Pattern};
use nucleo_matcher::{Matcher, Utf32Str};

/// Letters that are found far apart score less than this for each, and are no match.
const LEAST_SCORE_A_LETTER: usize = 16;

pub struct Fuzzy {
    pattern: Pattern,
    least_score: usize,
    matcher: Matcher,
    buffer: Vec<char>,
}

impl Fuzzy {
    pub fn new(typed: &str) -> Self {
        Self {
            pattern: Pattern::new(
                typed,
                CaseMatching::Ignore,
                Normalization::Smart,
                AtomKind::Fuzzy,
            ),
            least_score: LEAST_SCORE_A_LETTER
                * typed.chars().filter(char::is_ascii_graphic).count(),
            matcher: Matcher::default(),
            buffer: Vec::new(),
        }
    }

    /// Higher is better.
    pub fn score(&mut self, text: &str) -> Option<u32> {
        let score = self.pattern.score(Utf32Str::new(text, &mut self.buffer), &mut self.matcher);
        score.filter(|score| *score as usize >= self.least_score)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_part_or_an_abbreviation_fits_and_scattered_letters_do_not() {
        let fits = |typed| {
            super::Fuzzy::new(typed).score("shop: Fix the flaky checkout test 日本語").is_some()
        };
        assert_eq!(
            ["", "HECK", "chkout shop", "本語", "hxlu", "cart"].map(fits),
            [true, true, true, true, false, false]
        );
    }
}
