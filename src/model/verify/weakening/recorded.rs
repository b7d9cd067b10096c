//! Weakened tests in a session that has only a log. Each edit is read alone, while it is still whole,
//! and the fold then sets what one edit takes away against what others bring.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::code::Code;
use super::grammar::Grammar;
use super::languages::{self, Language, Syntax};
use super::outline::{Outline, Purpose};
use super::{
    SourceChange, TestChange, TestChangeKind, changes_between, heads, is_relevant, outlines,
};
use crate::model::text::one_line;
use crate::model::text::paths::file_name;

/// For one call, and for one session.
const MOST_IN_A_CALL: usize = 20;
const MOST_CHANGES: usize = 100;
const MOST_GAINS: usize = 1000;

/// A hash of something that tests can gain or lose: a test, a line, or a whole file.
type Fingerprint = u32;

fn mark(parts: &[&str]) -> Fingerprint {
    xxhash_rust::xxh3::xxh3_64(parts.join("\0").as_bytes()) as Fingerprint
}

/// By its name alone, since one call spells a path from the root and another from its folder.
fn of_file(path: &str) -> Fingerprint {
    mark(&["file", file_name(path)])
}

fn of_test(name: &str) -> Fingerprint {
    mark(&["test", &one_line(name, super::LONGEST_TEXT)])
}

fn of_assertion(line: &str) -> Fingerprint {
    mark(&["assertion", &one_line(line, super::LONGEST_TEXT)])
}

/// What would take `change` back.
fn of_change(change: &TestChange) -> Fingerprint {
    match change.kind {
        TestChangeKind::Removed if change.text.contains(&change.name) => of_test(&change.name),
        TestChangeKind::AssertionRemoved => of_assertion(&change.text),
        // Two fragments of one place need not both show the test's name.
        _ => mark(&[file_name(&change.path), &change.text]),
    }
}

/// A change, with the marks that it had before its words were redacted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Loss {
    pub change: TestChange,
    undone_by: Fingerprint,
    test: Fingerprint,
    file: Fingerprint,
}

impl Loss {
    fn new(change: TestChange) -> Self {
        Self {
            undone_by: of_change(&change),
            test: of_test(&change.name),
            file: of_file(&change.path),
            // Its place in a fragment is not its line in the file.
            change: TestChange { line: None, ..change },
        }
    }
}

/// What one call does to tests.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TestEdits {
    #[serde(default)]
    pub losses: Vec<Loss>,
    #[serde(default)]
    gains: Vec<Fingerprint>,
    /// The files that it puts back as git has them.
    #[serde(default)]
    restored: Vec<Fingerprint>,
}

impl TestEdits {
    /// `edits` are the fragments that a call replaces. One with nothing before it is a whole file.
    pub fn read(edits: &[SourceChange<'_>]) -> Self {
        let mut own = Self::default();
        let mut fragments = Vec::new();
        for edit in edits.iter().filter(|edit| may_matter(edit)) {
            match (edit.before, edit.after) {
                (None, Some(text)) => own.see_whole_file(edit.path, text),
                _ => fragments.push(*edit),
            }
        }
        let (old, new) = outlines(&fragments);
        let losses = changes_between(&old, &new, &fragments).into_iter();
        own.losses = losses.take(MOST_IN_A_CALL).map(Loss::new).collect();
        // Read backwards, an edit loses just what it gains.
        for fragment in &mut fragments {
            std::mem::swap(&mut fragment.before, &mut fragment.after);
        }
        let mut gains = changes_between(&new, &old, &fragments);
        gains.retain(|gain| gain.kind.weakens());
        if !gains.is_empty() {
            // One mark for each, since many assertions read alike.
            let had: HashSet<_> = assertions(&old).collect();
            own.gains.extend(assertions(&new).filter(|it| !had.contains(it)));
        }
        let counted: HashSet<_> = own.gains.iter().copied().collect();
        own.gains.extend(gains.iter().map(of_change).filter(|it| !counted.contains(it)));
        own.gains.truncate(MOST_GAINS);
        own
    }

    fn see_whole_file(&mut self, path: &str, text: &str) {
        self.creates(path);
        let Some(language) = Language::of(path) else { return };
        let code = Code::read(text, language.syntax);
        let tests = heads::find(&code, Grammar::of(language)).into_iter().filter(|it| it.is_test);
        self.gains.extend(tests.filter_map(|test| Some(of_test(code.tokens[test.name?].text))));
    }

    pub fn creates(&mut self, path: &str) {
        if is_test_file(path) {
            self.gains.push(of_file(path));
        }
    }

    pub fn restores(&mut self, path: &str) {
        if is_relevant(path) && self.restored.len() < MOST_IN_A_CALL {
            self.restored.push(of_file(path));
        }
    }

    /// `command` is what shows it.
    pub fn deletes(&mut self, path: &str, command: &str) {
        let name = file_name(path);
        let is_folder =
            matches!(name, "tests" | "__tests__" | "spec") && !languages::is_of_others(path);
        if (is_folder || is_test_file(path)) && self.losses.len() < MOST_IN_A_CALL {
            let change = TestChange::new(TestChangeKind::Removed, path, name, 1, command);
            self.losses.push(Loss { undone_by: of_file(path), ..Loss::new(change) });
        }
    }
}

fn is_test_file(path: &str) -> bool {
    is_relevant(path) && Language::of(path).is_some_and(|language| language.is_named_as_test(path))
}

/// Any Rust file may hold tests, but most edits of one are nowhere near them. A test there has an
/// attribute, of which a fragment may lack the start, or is in a module.
fn may_matter(edit: &SourceChange<'_>) -> bool {
    let mut texts = edit.before.into_iter().chain(edit.after);
    let is_source = Language::of(edit.path)
        .is_some_and(|it| it.syntax == Syntax::Rust && !it.is_only_for_tests(edit.path));
    let signs = ["#", "mod", "test]", "test(", "test_case"];
    let may_show_test =
        |text: &str| text.contains("test") && signs.iter().any(|sign| text.contains(sign));
    (!is_source || texts.any(may_show_test)) && is_relevant(edit.path)
}

fn assertions<'a>(outlines: &'a [(usize, Outline<'a>)]) -> impl Iterator<Item = Fingerprint> {
    outlines.iter().flat_map(|(_, outline)| {
        let blocks = outline.blocks.iter().filter(|block| block.role != Purpose::Group);
        let lines = blocks.flat_map(|block| &block.assertions).map(|it| it.tokens.start);
        lines.map(|at| of_assertion(outline.code.line(outline.code.tokens[at].line)))
    })
}

/// What a session's edits add up to, in bounded space.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TestLedger {
    losses: Vec<(i64, Loss)>,
    /// What it has added and not yet taken out again, the oldest first.
    gains: Vec<Fingerprint>,
}

impl TestLedger {
    pub fn take(&mut self, seq: i64, edits: TestEdits) {
        self.losses.retain(|(_, loss)| !edits.restored.contains(&loss.file));
        // One line may make a file and delete it.
        let (made, gains): (Vec<_>, Vec<_>) = edits.gains.into_iter().partition(|gain| {
            edits.losses.iter().any(|loss| loss.undone_by == *gain && loss.file == *gain)
        });
        self.gains.extend(made);
        for loss in edits.losses {
            if let Some(at) = self.gains.iter().position(|gain| *gain == loss.undone_by) {
                self.gains.remove(at);
            } else if !self.gains.contains(&loss.test) && !self.gains.contains(&loss.file) {
                self.add(seq, loss);
            }
        }
        for gain in gains {
            match self.losses.iter().position(|(_, loss)| loss.undone_by == gain) {
                Some(at) => {
                    self.losses.remove(at);
                }
                None => self.gains.push(gain),
            }
        }
        self.gains.drain(..self.gains.len().saturating_sub(MOST_GAINS));
    }

    /// When there are too many, a changed expectation makes room for a weakening.
    fn add(&mut self, seq: i64, loss: Loss) {
        if self.losses.len() >= MOST_CHANGES {
            let Some(at) = self.losses.iter().position(|it| !it.1.change.kind.weakens()) else {
                return;
            };
            self.losses.remove(at);
        }
        self.losses.push((seq, loss));
    }

    /// Each with the call that made it.
    pub fn changes(&self) -> impl Iterator<Item = (i64, TestChange)> {
        self.losses.iter().map(|(seq, loss)| (*seq, loss.change.clone()))
    }
}
