//! Finds where each test, and each group of tests, begins and ends.

use std::ops::Range;

use super::code::{Code, TokenKind};
use super::grammar::Grammar;
use super::languages::{MODIFIERS, Syntax};

/// No function's name comes later than this in its declaration.
const LONGEST_DECLARATION: usize = 24;

pub struct Head {
    pub is_test: bool,
    /// An annotation is what makes it one.
    pub is_annotated: bool,
    /// The token that names it.
    pub name: Option<usize>,
    /// The statement whose block is its body.
    pub statement: usize,
    /// From its first annotation to its body.
    pub heading: Range<usize>,
    pub end: usize,
}

/// In the order in which they begin.
pub fn find(code: &Code<'_>, grammar: &Grammar) -> Vec<Head> {
    let mut heads = Vec::new();
    let mut at = 0;
    while at < code.tokens.len() {
        if code.tokens[at].start != at {
            at += 1;
            continue;
        }
        let mut own = at;
        while let Some(next) = after_annotation(code, own, grammar.syntax) {
            own = next;
        }
        // A fragment may end with an annotation.
        let last = code.tokens.len() - 1;
        let statement = code.tokens[own.min(last)].start;
        let is_annotated = grammar.test_annotations.are_in(code, at..own);
        let found = if is_annotated {
            Some((true, function_name(code, own)))
        } else {
            declared(code, grammar, own).or_else(|| called(code, grammar, own))
        };
        if let Some((is_test, name)) = found {
            let end = code.tokens[statement].end;
            let heading = at..code.heading(statement, usize::MAX).end;
            heads.push(Head { is_test, is_annotated, name, statement, heading, end });
        }
        at = own + 1;
    }
    heads
}

fn after_annotation(code: &Code<'_>, at: usize, syntax: Syntax) -> Option<usize> {
    match (code.at(at), code.at(at + 1), syntax) {
        ("#", "[", Syntax::Rust) => Some(code.tokens[at + 1].next),
        ("[", _, Syntax::CSharp) => Some(code.tokens[at].next),
        ("@", _, Syntax::Python | Syntax::Jvm) => {
            let mut next = at + 2;
            while matches!(code.at(next), "." | ":") {
                next += 2;
            }
            let next = if code.at(next) == "(" { code.tokens[next].next } else { next };
            Some(next.min(code.tokens.len()))
        }
        _ => None,
    }
}

fn function_name(code: &Code<'_>, from: usize) -> Option<usize> {
    let mut tokens = from..from + LONGEST_DECLARATION;
    let keyword = tokens.clone().take(4).find(|at| matches!(code.at(*at), "fn" | "fun"));
    let name = keyword.map(|at| at + 1).or_else(|| tokens.find(|at| code.at(at + 1) == "("));
    name.filter(|at| *at < code.tokens.len())
}

/// `def test_a`, or `public final class A`.
fn declared(code: &Code<'_>, grammar: &Grammar, from: usize) -> Option<(bool, Option<usize>)> {
    let start = code.tokens.get(from)?.start;
    let is_own = |at: &usize| code.is(*at, TokenKind::Word) && code.tokens[*at].start == start;
    (from..from + 5).take_while(is_own).find_map(|at| {
        let test = grammar.named_tests.end_at(code, at).map(|end| (true, Some(end - 1)));
        test.or_else(|| Some((false, Some(grammar.named_groups.end_at(code, at)? - 1))))
    })
}

/// `it("a", …)`, `it.each([…])("a", …)`, or Ruby's `it "a" do`.
fn called(code: &Code<'_>, grammar: &Grammar, from: usize) -> Option<(bool, Option<usize>)> {
    let callee = from + usize::from(matches!(code.at(from), "await" | "return"));
    let group = grammar.called_groups.end_at(code, callee);
    let mut at = group.or_else(|| grammar.called_tests.end_at(code, callee))?;
    let mut argument = None;
    loop {
        match code.at(at) {
            "." if MODIFIERS.contains(&code.at(at + 1)) => at += 2,
            "(" if code.tokens[at].start == from => {
                argument = Some(at + 1);
                at = code.tokens[at].next;
            }
            // A table of cases as a template.
            "" if code.at(at - 1) == "each" => at += 1,
            _ => break,
        }
    }
    if argument.is_none() && grammar.syntax == Syntax::Ruby {
        if matches!(code.at(at), "do" | "{") {
            return Some((group.is_none(), None));
        }
        argument = (!code.is(at, TokenKind::Sign)).then_some(at);
    }
    let argument = argument.filter(|at| *at < code.tokens.len())?;
    // Within a test, `test.skip(isSlow)` is a statement.
    let has_body = code.heading(from, 200).end < code.tokens[from].end;
    let is_titled = code.is(argument, TokenKind::Text) && grammar.syntax != Syntax::Jvm;
    (is_titled || has_body).then_some((group.is_none(), Some(argument)))
}
