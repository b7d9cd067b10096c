//! A source file as tokens, each of which knows its statement and the statement whose block it is in.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;

use super::languages::Syntax;
pub use super::lexer::TokenKind;
use super::lexer::{Lexeme, lex};

pub struct Token<'a> {
    pub text: &'a str,
    pub kind: TokenKind,
    pub line: u32,
    /// The first token on its line.
    pub line_start: usize,
    /// The first token of its statement.
    pub start: usize,
    /// The first token of the statement whose block holds it.
    pub parent: Option<usize>,
    /// The token after it or, if it opens a bracket, after the one that closes it.
    pub next: usize,
    /// For the first token of a statement: the token after that statement and its block.
    pub end: usize,
}

pub struct Code<'a> {
    pub tokens: Vec<Token<'a>>,
    lines: Vec<&'a str>,
}

/// A bracket that is open, and where the text was when it opened.
struct Open {
    at: usize,
    is_block: bool,
    start: usize,
    parent: Option<usize>,
}

#[derive(Default)]
struct Builder<'a> {
    tokens: Vec<Token<'a>>,
    brackets: Vec<Open>,
    /// Where indentation makes blocks: the statements that may still get more lines, by column.
    indented: Vec<(usize, usize)>,
    start: usize,
    parent: Option<usize>,
    line_start: usize,
}

impl<'a> Code<'a> {
    pub fn read(source: &'a str, syntax: Syntax) -> Self {
        let mut builder = Builder::default();
        for lexeme in lex(source, syntax) {
            builder.push(&lexeme, syntax);
        }
        // A fragment leaves its blocks open.
        let Builder { mut tokens, brackets, indented, .. } = builder;
        let end = tokens.len();
        for open in brackets {
            tokens[open.at].next = end;
            tokens[open.start].end = end;
        }
        for (_, start) in indented {
            tokens[start].end = end;
        }
        Self { tokens, lines: source.lines().collect() }
    }

    /// The word or sign there. Empty for a string, and past the end.
    pub fn at(&self, at: usize) -> &'a str {
        self.tokens
            .get(at)
            .filter(|token| token.kind != TokenKind::Text)
            .map_or("", |token| token.text)
    }

    pub fn is(&self, at: usize, kind: TokenKind) -> bool {
        self.tokens.get(at).is_some_and(|token| token.kind == kind)
    }

    pub fn line(&self, number: u32) -> &'a str {
        self.lines.get((number as usize).wrapping_sub(1)).copied().unwrap_or_default()
    }

    /// The tokens of `range` that are in no bracket of its own.
    pub fn outermost(&self, range: Range<usize>) -> impl Iterator<Item = usize> {
        let next = |at: &usize| self.tokens.get(*at).map(|token| token.next);
        let end = range.end.min(self.tokens.len());
        std::iter::successors(Some(range.start), next).take_while(move |at| *at < end)
    }

    /// The statements whose blocks hold this token, from the nearest. Deeper ones tell nothing more.
    pub fn ancestors(&self, at: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(self.tokens[at].parent, |at| self.tokens[*at].parent).take(8)
    }

    /// A statement up to its block, and no further than `most` tokens.
    pub fn heading(&self, start: usize, most: usize) -> Range<usize> {
        let end = self.tokens[start].end.min(start.saturating_add(most));
        start..(start..end).find(|at| self.tokens[*at].parent == Some(start)).unwrap_or(end)
    }

    /// The same however a formatter lays these tokens out.
    pub fn hash(&self, tokens: impl IntoIterator<Item = usize>) -> u64 {
        let mut hasher = DefaultHasher::new();
        for at in tokens.into_iter().filter(|at| !is_layout(self.at(*at))) {
            self.tokens[at].text.hash(&mut hasher);
        }
        hasher.finish()
    }
}

pub fn is_layout(sign: &str) -> bool {
    matches!(sign, "," | ";" | "(" | ")" | "{" | "}" | "\\")
}

impl<'a> Builder<'a> {
    fn sign(&self, at: usize) -> &'a str {
        self.tokens
            .get(at)
            .filter(|token| token.kind != TokenKind::Text)
            .map_or("", |token| token.text)
    }

    fn push(&mut self, lexeme: &Lexeme<'a>, syntax: Syntax) {
        let at = self.tokens.len();
        let sign = if lexeme.kind == TokenKind::Text { "" } else { lexeme.text };
        if lexeme.indent.is_some() {
            self.line_start = at;
            // No bracket holds a definition, so one that is still open was misread.
            if syntax.is_indented() && sign == "def" {
                self.brackets.clear();
            }
        }
        if matches!(sign, ")" | "]" | "}") {
            self.close(sign);
        } else if self.begins_statement(sign, lexeme.indent.is_some(), syntax) {
            self.start = at;
            if let Some(column) = lexeme.indent
                && syntax.is_indented()
            {
                self.indent(column);
            }
        }
        self.tokens.push(Token {
            text: lexeme.text,
            kind: lexeme.kind,
            line: lexeme.line,
            line_start: self.line_start,
            start: self.start,
            parent: self.parent,
            next: at + 1,
            end: at + 1,
        });
        self.tokens[self.start].end = at + 1;
        if matches!(sign, "(" | "[" | "{") {
            let is_value = matches!(self.sign(at.wrapping_sub(1)), "," | "(" | "[" | "=");
            let is_block = sign == "{" && !is_value && !syntax.is_indented();
            self.brackets.push(Open { at, is_block, start: self.start, parent: self.parent });
            if is_block {
                self.parent = Some(self.start);
            }
        }
    }

    fn begins_statement(&self, sign: &str, begins_line: bool, syntax: Syntax) -> bool {
        let Some(before) = self.tokens.len().checked_sub(1) else { return true };
        match self.brackets.last() {
            Some(open) if !open.is_block => return false,
            Some(open) if open.at == before => return true,
            _ => {}
        }
        let previous = self.sign(before);
        if !begins_line {
            // In Go, `if a := b(); a != c {` is one statement.
            let is_clause = syntax == Syntax::Go && matches!(self.sign(self.start), "if" | "for");
            return previous == ";" && !is_clause;
        }
        let is_arrow = previous == ">" && self.sign(before.wrapping_sub(1)) == "=";
        let goes_on = matches!(previous, "=" | "." | "\\" | "&") || is_arrow;
        if syntax.is_indented() {
            return !goes_on && previous != "," && sign != ".";
        }
        let continues = matches!(sign, "." | "?" | ":" | "=" | "&" | "|" | "throws" | "where")
            || sign == "{" && !matches!(previous, "," | ";" | "}");
        !goes_on && !continues && previous != "|"
    }

    fn indent(&mut self, column: usize) {
        let at = self.tokens.len();
        while let Some((_, start)) = self.indented.pop_if(|(deepest, _)| *deepest >= column) {
            self.tokens[start].end = at;
        }
        self.parent = self.indented.last().map(|(_, start)| *start);
        self.indented.push((column, at));
    }

    /// A bracket that closes nothing near is passed over.
    fn close(&mut self, sign: &str) {
        let opens = |open: &Open| {
            matches!((self.sign(open.at), sign), ("(", ")") | ("[", "]") | ("{", "}"))
        };
        let Some(depth) = self.brackets.iter().rev().take(3).position(opens) else { return };
        let next = self.tokens.len() + 1;
        for open in self.brackets.drain(self.brackets.len() - 1 - depth..).rev() {
            self.tokens[open.at].next = next;
            self.start = open.start;
            self.parent = open.parent;
        }
    }
}
