//! Patterns over tokens, in which each language's data is written.
//!
//! A pattern is its tokens with spaces between them. `a|b` is either, `a*` and `*a` are a word's
//! start and end, `_` is any word and `"` any string. `^` before it means that it begins a statement.

use std::ops::Range;

use super::code::{Code, TokenKind};
use super::languages::fits;

pub struct Patterns(Vec<TokenPattern>);

struct TokenPattern {
    begins_statement: bool,
    tokens: Vec<Vec<&'static str>>,
}

impl Patterns {
    pub fn new(lists: &[&[&'static str]]) -> Self {
        let alternatives = |token: &'static str| match token {
            "|" => vec![token],
            _ => token.split('|').collect(),
        };
        let read = |pattern: &&'static str| TokenPattern {
            begins_statement: pattern.starts_with('^'),
            tokens: pattern.trim_start_matches("^ ").split(' ').map(alternatives).collect(),
        };
        Self(lists.iter().copied().flatten().map(read).collect())
    }

    /// The token after the first pattern that begins at `at`.
    pub fn end_at(&self, code: &Code<'_>, at: usize) -> Option<usize> {
        let start = code.tokens.get(at)?.start;
        let begins = at == start
            || at == start + 1 && matches!(code.at(start), "await" | "return" | "async" | "pub");
        let fits = |pattern: &&TokenPattern| {
            (begins || !pattern.begins_statement)
                && (at..).zip(&pattern.tokens).all(|(at, wanted)| is_one_of(code, at, wanted))
        };
        self.0.iter().find(fits).map(|pattern| at + pattern.tokens.len())
    }

    pub fn begin_at(&self, code: &Code<'_>, at: usize) -> bool {
        self.end_at(code, at).is_some()
    }

    pub fn are_in(&self, code: &Code<'_>, mut range: Range<usize>) -> bool {
        range.any(|at| self.begin_at(code, at))
    }
}

fn is_one_of(code: &Code<'_>, at: usize, wanted: &[&str]) -> bool {
    let text = code.at(at);
    wanted.iter().any(|wanted| match *wanted {
        "\"" => code.is(at, TokenKind::Text),
        "_" => code.is(at, TokenKind::Word),
        _ => fits(wanted, text),
    })
}
