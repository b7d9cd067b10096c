//! What one version of a file holds: its tests, and the marks, cases and assertions of each.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use super::assertions::{self, Assertion};
use super::code::{Code, TokenKind};
use super::grammar::Grammar;
use super::heads::{self, Head};
use super::languages::{Language, SETUPS, Syntax, fits};

/// Groups within groups, past which a test belongs to the one around it.
const DEEPEST: usize = 16;

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// The whole file. It owns what is in no test or group, which may be all of a fragment.
    File,
    Group,
    Test,
}

/// Something that keeps a test from running or from failing.
pub struct Skip {
    pub line: u32,
    pub is_conditional: bool,
    /// It is on one case of the test.
    pub is_of_case: bool,
}

pub struct Block<'a> {
    pub role: Purpose,
    pub name: &'a str,
    pub is_annotated: bool,
    pub is_named_by_variable: bool,
    pub line: u32,
    pub parent: Option<usize>,
    /// Its tokens, without its name and those of the blocks in it.
    pub tokens: Vec<usize>,
    pub skips: Vec<Skip>,
    /// The line on which it is marked as the only one to run.
    pub focus: Option<u32>,
    pub assertions: Vec<Assertion>,
    /// The rows of its table, by line and hash.
    pub cases: Vec<(u32, u64)>,
    /// Its statements that name an expected value, likewise.
    pub expected: Vec<(u32, u64)>,
    statement: Option<usize>,
    heading: Range<usize>,
    end: usize,
}

pub struct Outline<'a> {
    pub path: &'a str,
    pub language: &'static Language,
    pub code: Code<'a>,
    /// The file comes first, and a block before those in it.
    pub blocks: Vec<Block<'a>>,
}

impl<'a> Block<'a> {
    fn new(role: Purpose, name: &'a str, line: u32, end: usize) -> Self {
        Self {
            role,
            name,
            is_annotated: false,
            is_named_by_variable: false,
            line,
            parent: None,
            tokens: Vec::new(),
            skips: Vec::new(),
            focus: None,
            assertions: Vec::new(),
            cases: Vec::new(),
            expected: Vec::new(),
            statement: None,
            heading: 0..0,
            end,
        }
    }

    fn of(head: Head, parent: usize, code: &Code<'a>) -> Self {
        let role = if head.is_test { Purpose::Test } else { Purpose::Group };
        let name = head.name.map_or("", |at| code.tokens[at].text);
        let line = code.tokens[head.name.unwrap_or(head.statement)].line;
        Self {
            is_annotated: head.is_annotated,
            is_named_by_variable: head.is_test
                && head.name.is_some_and(|at| {
                    code.is(at, TokenKind::Word) && code.at(at.wrapping_sub(1)) == "("
                }),
            parent: Some(parent),
            statement: Some(head.statement),
            heading: head.heading,
            ..Self::new(role, name, line, head.end)
        }
    }
}

impl<'a> Outline<'a> {
    pub fn read(path: &'a str, text: &'a str, language: &'static Language) -> Self {
        let grammar = Grammar::of(language);
        let code = Code::read(text, language.syntax);
        let file =
            Block::new(Purpose::File, path.rsplit('/').next().unwrap_or(path), 1, usize::MAX);
        let mut outline = Self { path, language, code, blocks: vec![file] };
        let owners = outline.divide(grammar);
        for (at, owner) in owners.iter().enumerate() {
            outline.see_case(grammar, at, *owner);
            outline.see_mark(grammar, at, *owner);
        }
        if grammar.syntax == Syntax::Python {
            outline.mark_shadowed();
        }
        let mut found = assertions::find(&outline.code, grammar, &HashSet::new());
        let helpers = outline.helpers(&found, &owners);
        if !helpers.is_empty() {
            found = assertions::find(&outline.code, grammar, &helpers);
        }
        for assertion in found {
            let owner = owners[assertion.at];
            let block = &outline.blocks[owner];
            // A heading may hold a word like `assert`, unless the body is on the same line.
            let is_in_heading = assertion.at < block.heading.end && block.heading.end < block.end;
            if !is_in_heading && outline.is_test_code(owner) {
                outline.blocks[owner].assertions.push(assertion);
            }
        }
        outline
    }

    /// A block, and those around it up to the file.
    pub fn lineage(&self, block: usize) -> impl Iterator<Item = &Block<'a>> {
        std::iter::successors(Some(block), |at| self.blocks[*at].parent).map(|at| &self.blocks[at])
    }

    /// Rust keeps its tests beside code that has assertions of its own.
    pub fn is_test_code(&self, block: usize) -> bool {
        let is_for_tests = |it: &Block<'_>| {
            it.role == Purpose::Test || it.role == Purpose::Group && it.name.starts_with("test")
        };
        self.lineage(block).any(is_for_tests) || self.language.is_only_for_tests(self.path)
    }

    /// The functions that a group or the file defines beside its tests, each with its tokens.
    pub fn functions(&self, block: usize) -> Vec<(&'a str, Range<usize>)> {
        let block = &self.blocks[block];
        let mut functions = Vec::new();
        if block.role == Purpose::Test {
            return functions;
        }
        for &at in &block.tokens {
            let token = &self.code.tokens[at];
            if token.start == at
                && token.parent == block.statement
                && let Some(name) = defined_name(&self.code, at)
                && !SETUPS.iter().any(|setup| fits(setup, name))
            {
                functions.push((name, at..token.end));
            }
        }
        functions
    }

    /// Makes the blocks, and returns the one that owns each token.
    fn divide(&mut self, grammar: &Grammar) -> Vec<usize> {
        let mut heads = heads::find(&self.code, grammar).into_iter().peekable();
        let mut owners = Vec::with_capacity(self.code.tokens.len());
        let mut open = vec![0];
        let mut name = None;
        for at in 0..self.code.tokens.len() {
            while open.pop_if(|block| self.blocks[*block].end <= at).is_some() {}
            let mut owner = open.last().copied().unwrap_or(0);
            if let Some(head) = heads.next_if(|head| head.heading.start == at) {
                // A class or a function that a test defines is a part of that test.
                let is_local = self.blocks[owner].role == Purpose::Test
                    && (grammar.syntax == Syntax::Python || !head.is_test);
                if open.len() < DEEPEST && !is_local {
                    name = head.name;
                    self.blocks.push(Block::of(head, owner, &self.code));
                    owner = self.blocks.len() - 1;
                    open.push(owner);
                }
            }
            owners.push(owner);
            if name != Some(at) {
                self.blocks[owner].tokens.push(at);
            }
        }
        owners
    }

    /// A second definition of a name replaces the first, which then never runs.
    fn mark_shadowed(&mut self) {
        let mut defined = HashMap::new();
        for at in 1..self.blocks.len() {
            let block = &self.blocks[at];
            let scope = block.statement.and_then(|statement| self.code.tokens[statement].parent);
            let content = self.code.hash(block.tokens.iter().copied());
            let skip = Skip { line: block.line, is_conditional: false, is_of_case: false };
            if let Some((earlier, its_content)) = defined.insert((scope, block.name), (at, content))
                && (its_content != content || block.role == Purpose::Group)
            {
                self.blocks[earlier].skips.push(skip);
            }
        }
    }

    fn see_mark(&mut self, grammar: &Grammar, at: usize, owner: usize) {
        let code = &self.code;
        let block = &self.blocks[owner];
        let token = &code.tokens[at];
        let is_in_heading = block.heading.contains(&at);
        if is_in_heading && grammar.focus_marks.begin_at(code, at) {
            self.blocks[owner].focus = Some(token.line);
            return;
        }
        let is_marked = is_in_heading
            && (grammar.skip_marks.begin_at(code, at) && !is_switched_off(code, at)
                || is_uncollected_class(code, at));
        let is_stated = grammar.skip_statements.begin_at(code, at) && self.reaches_tests(at, block);
        if !is_marked && !is_stated && !self.returns_early(grammar, at, block) {
            return;
        }
        if block.skips.last().is_some_and(|last| last.line == token.line) {
            return;
        }
        let near = || (at..at + 6).map(|at| code.at(at));
        let has_condition = near().any(|word| {
            ["*if", "*If*", "*Unless", "unless", "assume*", "*On*"].iter().any(|it| fits(it, word))
        });
        let is_always = near().any(|word| matches!(word, "True" | "true"));
        let is_in_branch =
            !is_in_heading && token.parent != block.statement || code.at(token.start) == "if";
        let skip = Skip {
            line: token.line,
            // A class that is not collected may be a base of some that are.
            is_conditional: has_condition && !is_always || is_in_branch || code.at(at) == "class",
            is_of_case: (at.saturating_sub(5)..at)
                .any(|at| matches!(code.at(at), "marks" | "InlineData")),
        };
        self.blocks[owner].skips.push(skip);
    }

    /// Outside a test, a statement may be in a helper that no test calls.
    fn reaches_tests(&self, at: usize, block: &Block<'_>) -> bool {
        let code = &self.code;
        let is_setup = |statement| {
            let mut words = code.heading(statement, 12).map(|at| code.at(at));
            words.any(|word| SETUPS.iter().any(|setup| fits(setup, word)))
        };
        let mut around = code.ancestors(at).take_while(|it| Some(*it) != block.statement);
        let function = around.find(|it| code.at(*it) != "if");
        block.role == Purpose::Test || function.is_none_or(is_setup)
    }

    /// A `return` of the test itself, with more of the test after it.
    fn returns_early(&self, grammar: &Grammar, at: usize, block: &Block<'_>) -> bool {
        let code = &self.code;
        let token = &code.tokens[at];
        let is_return = code.at(at) == "return"
            || code.at(at) == "next" && grammar.syntax == Syntax::Ruby && token.start == at;
        if !is_return
            || block.role == Purpose::Group
            || block.role == Purpose::File && self.blocks.len() > 1
        {
            return false;
        }
        let statement = match token.parent {
            Some(parent) if matches!(code.at(parent), "if" | "unless") => parent,
            _ => token.start,
        };
        let is_own = code.tokens[statement].parent == block.statement
            && (statement == at || matches!(code.at(statement), "if" | "unless"));
        let after = code.tokens[statement].end;
        let is_followed = after < block.end
            && code.tokens.get(after).is_some_and(|next| next.parent == block.statement)
            && !matches!(code.at(after), "end" | "}" | ")")
            && (block.role == Purpose::Test
                || !matches!(code.at(after), "def" | "func" | "function"));
        // `if err != nil { t.Error(err); return }` fails first.
        is_own
            && is_followed
            && !grammar.assertions.are_in(code, statement.max(at.saturating_sub(200))..at)
    }

    fn see_case(&mut self, grammar: &Grammar, at: usize, owner: usize) {
        let code = &self.code;
        let block = &mut self.blocks[owner];
        let token = &code.tokens[at];
        let hash = |range: Range<usize>| code.hash(range.take(200));
        if grammar.case_annotations.begin_at(code, at) {
            block.cases.push((token.line, hash(at..token.next)));
        }
        let word = code.at(at);
        if token.kind == TokenKind::Word
            && (word.starts_with("want") || word.starts_with("expected"))
            && matches!(code.at(at + 1), "=" | ":")
        {
            block.expected.push((token.line, hash(at..code.tokens[token.start].end)));
        }
        let Some(mut list) = grammar.case_lists.end_at(code, at) else { return };
        // Go declares the fields of a case first.
        if grammar.syntax == Syntax::Go && list < code.tokens.len() {
            list = code.tokens[list].next;
        }
        if !matches!(code.at(list), "[" | "(" | "{") {
            return;
        }
        let close = code.tokens[list].next - 1;
        let mut first = list + 1;
        for end in code.outermost(list + 1..close).filter(|at| code.at(*at) == ",").chain([close]) {
            if first < end {
                block.cases.push((code.tokens[first].line, hash(first..end)));
            }
            first = end + 1;
        }
    }

    /// The names of the functions that assert, and are no tests.
    fn helpers(&self, assertions: &[Assertion], owners: &[usize]) -> HashSet<&'a str> {
        let code = &self.code;
        let mut names = HashSet::new();
        for assertion in assertions {
            let block = &self.blocks[owners[assertion.at]];
            if block.role == Purpose::Test || !self.is_test_code(owners[assertion.at]) {
                continue;
            }
            let around = code.ancestors(assertion.at).take_while(|it| Some(*it) != block.statement);
            names.extend(around.last().and_then(|function| defined_name(code, function)));
        }
        names
    }
}

/// The name in `def a(`, `private void a(`, `func (s *S) a(`, `const a = (` or `macro_rules! a {`.
fn defined_name<'a>(code: &Code<'a>, statement: usize) -> Option<&'a str> {
    let heading = code.outermost(code.heading(statement, 24)).skip(1);
    let mut names = heading
        .filter(|at| !code.is(*at, TokenKind::Sign) && !matches!(code.at(at - 1), "." | "@"));
    let is_name = |at: &usize| {
        code.at(at - 1) == "def"
            || matches!(code.at(at + 1), "(" | "=" | "{" | "<")
                && !matches!(code.at(*at), "func" | "Task")
    };
    let name = names.find(is_name)?;
    Some(code.tokens[name].text)
}

/// `{ skip: false }`.
fn is_switched_off(code: &Code<'_>, at: usize) -> bool {
    matches!(code.at(at + 1), "skip" | "todo") && code.at(at + 3) == "false"
}

/// pytest collects a class by its name, and unittest by its base.
fn is_uncollected_class(code: &Code<'_>, at: usize) -> bool {
    code.at(at) == "class"
        && code.at(at + 2) == ":"
        && !code.at(at + 1).starts_with("Test")
        && code.tokens.get(at + 3).is_some_and(|next| next.parent == Some(at))
}
