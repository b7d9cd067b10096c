//! Finds the assertions of a file, and tells which of them can still fail.

use std::collections::HashSet;
use std::ops::Range;

use super::code::{Code, TokenKind, is_layout};
use super::grammar::Grammar;
use super::languages::{BROAD_ERRORS, Syntax, fits};

/// Only so many tokens of an assertion are read, since one may hold others.
const LONGEST: usize = 200;
const CONSTANTS: &[&str] = &["true", "True", "false", "False", "None", "nil", "null", "1"];
/// Words that an assertion is made of, and that name nothing under test.
const NEUTRAL: &[&str] = &[
    "self", "t", "is", "not", "be", "eq", "to", "if", "await", "require", "org", "kotlin", "_",
    "Is",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Strength {
    /// It never runs, its failure is dropped, or it holds whatever happens.
    None,
    /// It holds for nearly any result.
    Vague,
    Full,
}

pub struct Assertion {
    /// The token that shows it to be one.
    pub at: usize,
    pub tokens: Range<usize>,
    pub hash: u64,
    pub strength: Strength,
}

/// A call of a function among `helpers` counts as one.
pub fn find(code: &Code<'_>, grammar: &Grammar, helpers: &HashSet<&str>) -> Vec<Assertion> {
    let mut assertions = Vec::<Assertion>::new();
    let mut last_place = None;
    for (at, token) in code.tokens.iter().enumerate() {
        let calls_helper = || helpers.contains(code.at(at)) && matches!(code.at(at + 1), "(" | "!");
        let place = Some((token.start, token.line));
        if token.kind == TokenKind::Text
            || place == last_place
            || !grammar.assertions.begin_at(code, at) && !calls_helper()
            || is_only_named(code, at)
        {
            continue;
        }
        last_place = place;
        let is_failure = grammar.failures.begin_at(code, at);
        let tokens = match token.parent {
            Some(parent) if is_failure && code.at(parent) == "if" => code.heading(parent, LONGEST),
            _ if code.at(token.start) == "if"
                && code.tokens[token.start].line == token.line
                && !is_failure =>
            {
                code.heading(token.start, LONGEST)
            }
            _ => without_inner_assertions(code, grammar, extent(code, at)),
        };
        let is_void = grammar.neutralisers.are_in(code, tokens.clone())
            || !is_failure && is_constant(code, grammar, tokens.clone())
            || grammar.syntax == Syntax::Python && asserts_a_tuple(code, at)
            || compares_with_itself(code, tokens.clone())
            || code.ancestors(at).chain([token.start]).any(|it| is_dead(code, grammar, it));
        let strength = if is_void {
            Strength::None
        } else if is_vague(code, grammar, tokens.clone()) {
            Strength::Vague
        } else {
            Strength::Full
        };
        assertions.push(Assertion { at, hash: code.hash(tokens.clone()), tokens, strength });
    }
    assertions
}

/// In an import or a definition, an assertion's name asserts nothing.
fn is_only_named(code: &Code<'_>, at: usize) -> bool {
    let token = &code.tokens[at];
    let imports = |start| {
        matches!(code.at(start), "import" | "from" | "use" | "using" | "package")
            && !matches!(code.at(start + 1), "(" | "var" | "{")
    };
    let is_bound = matches!(code.at(at + 1), "=" | "," | "}" | ")")
        || code.at(at + 1) == ":" && code.at(at + 2) == "=";
    let is_type = ["Error", "Exception"].iter().any(|end| token.text.ends_with(end))
        && token.text.starts_with("Assertion");
    imports(token.start)
        || is_type
        || token.parent.is_some_and(imports)
        || is_bound
        || matches!(
            code.at(at.wrapping_sub(1)),
            "def" | "fn" | "fun" | "func" | "function" | "void"
        )
}

/// Its statement or, where that is a long expression, its own lines of it.
fn extent(code: &Code<'_>, at: usize) -> Range<usize> {
    let token = &code.tokens[at];
    let is_chained = matches!(code.at(token.line_start), "." | ")" | "}");
    let first = if is_chained { token.start } else { token.start.max(token.line_start) };
    let first = first.max(at.saturating_sub(LONGEST / 2));
    let is_own = |next: &usize| {
        let begins_line = *next > at && code.tokens[*next].line_start == *next;
        code.tokens[*next].start == token.start && (first == token.start || !begins_line)
    };
    let last = code.outermost(at..at + LONGEST).take_while(is_own).last().unwrap_or(at);
    first..code.tokens[last].next.min(at + LONGEST)
}

/// Those in its block are assertions of their own.
fn without_inner_assertions(
    code: &Code<'_>,
    grammar: &Grammar,
    tokens: Range<usize>,
) -> Range<usize> {
    let parent = code.tokens[tokens.start].parent;
    let block = tokens.clone().find(|at| code.tokens[*at].parent != parent).unwrap_or(tokens.end);
    if grammar.assertions.are_in(code, block..tokens.end) { tokens.start..block } else { tokens }
}

/// `isNotNull()`, unless a chain goes on from there.
fn is_vague(code: &Code<'_>, grammar: &Grammar, tokens: Range<usize>) -> bool {
    let ends_it =
        |at| !code.outermost(at..tokens.end).any(|at| matches!(code.at(at), "." | "and" | "&"));
    tokens.clone().any(|at| grammar.vague.begin_at(code, at) && ends_it(at))
}

/// `assert True`, or `expect(1).toBe(1)`.
fn is_constant(code: &Code<'_>, grammar: &Grammar, tokens: Range<usize>) -> bool {
    let mut literals = Vec::new();
    for at in tokens {
        let token = &code.tokens[at];
        let is_number = token.text.starts_with(|it: char| it.is_ascii_digit());
        let is_method = code.at(at.wrapping_sub(1)) == "." || token.text.starts_with("be_");
        if token.kind == TokenKind::Sign || token.kind == TokenKind::Word && is_method && !is_number
        {
            continue;
        }
        if token.kind == TokenKind::Text || is_number || CONSTANTS.contains(&token.text) {
            literals.push(token.text);
        } else if !NEUTRAL.contains(&token.text) && !grammar.assertions.begin_at(code, at) {
            return false;
        }
    }
    match literals[..] {
        [first, second, ..] if first == second => literals.len() <= 3,
        [only] | [only, _] if CONSTANTS[..2].contains(&only) => true,
        [only] => CONSTANTS.contains(&only),
        _ => false,
    }
}

/// `assert (a == b, "why")`, which always holds.
fn asserts_a_tuple(code: &Code<'_>, at: usize) -> bool {
    if code.at(at) != "assert" || code.at(at + 1) != "(" {
        return false;
    }
    let after = code.tokens[at + 1].next;
    let is_whole = after >= code.tokens[code.tokens[at].start].end || code.at(after) == ",";
    is_whole && code.outermost(at + 2..after).take(LONGEST).any(|at| code.at(at) == ",")
}

/// `with suppress(KeyError, AssertionError):`, however it was imported.
fn suppresses_failures(code: &Code<'_>, statement: usize) -> bool {
    if code.at(statement) != "with" {
        return false;
    }
    let words = code.heading(statement, LONGEST).map(|at| code.at(at));
    let mut caught = words.skip_while(|word| *word != "suppress");
    caught.any(|word| BROAD_ERRORS.iter().any(|broad| fits(broad, word)))
}

/// `assertEqual(a, a)`, `assert a == a`, or `expect(a).toBe(a)`.
fn compares_with_itself(code: &Code<'_>, tokens: Range<usize>) -> bool {
    let is_operator = |at: &usize| {
        let word = code.at(*at);
        let is_verb =
            ["assert*", "Assert*", "expect", "*qual*", "toBe", "must_be", "Be", "Should*"]
                .iter()
                .any(|verb| fits(verb, word));
        is_verb
            || is_layout(word)
            || NEUTRAL.contains(&word)
            || matches!(word, "." | "=" | "!" | ":")
    };
    let operands: Vec<_> = tokens.filter(|at| !is_operator(at)).collect();
    let (left, right) = operands.split_at(operands.len() / 2);
    !left.is_empty() && code.hash(left.iter().copied()) == code.hash(right.iter().copied())
}

/// Whether nothing in this statement's block can fail the test.
fn is_dead(code: &Code<'_>, grammar: &Grammar, statement: usize) -> bool {
    if grammar.dead_blocks.begin_at(code, statement) || suppresses_failures(code, statement) {
        return true;
    }
    if !matches!(code.at(statement), "try" | "begin") {
        return false;
    }
    let handler = match grammar.syntax.is_indented() {
        true => code.tokens[statement].end,
        false => code.tokens.get(statement + 1).map_or(statement, |block| block.next),
    };
    if !matches!(code.at(handler), "except" | "catch" | "rescue") {
        return false;
    }
    let start = code.tokens[handler].start;
    let tokens = handler + 1..code.tokens[start].end.min(handler + LONGEST);
    let caught =
        tokens.clone().take_while(|at| code.tokens[*at].start == start).map(|at| code.at(at));
    let mut types = caught.filter(|word| word.starts_with(char::is_uppercase)).peekable();
    let is_broad =
        types.peek().is_none() || types.any(|it| BROAD_ERRORS.iter().any(|broad| fits(broad, it)));
    let passes_on = |at| matches!(code.at(at), "raise" | "throw" | "done" | "reject");
    let asserts = |at| grammar.assertions.begin_at(code, at) && !is_only_named(code, at);
    is_broad && !tokens.into_iter().any(|at| passes_on(at) || asserts(at))
}
