//! Finds the changes that make a project's tests prove less than they did.
//!
//! Each version of a file is read into an `outline`, by the patterns in `languages`. `pairing` tells
//! which new test each old one became, and `compare` what it lost. `checks` does the same for the
//! files that run tests, by the patterns in `settings`.

mod assertions;
mod checks;
mod code;
mod compare;
mod grammar;
mod heads;
mod languages;
mod lexer;
mod outline;
mod pairing;
mod patterns;
pub mod recorded;
mod settings;
#[cfg(test)]
mod tests;

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use self::languages::Language;
use self::outline::Outline;
use crate::model::text::one_line;
use crate::model::words::words;

const MOST_CHANGES: usize = 200;
const LONGEST_TEXT: usize = 200;

words! {
    /// What happened to a test.
    TestChangeKind {
        /// It is gone, and no other took its place.
        Removed = "removed",
        /// It no longer runs, or its failure no longer counts.
        Skipped = "skipped",
        /// It asserts less.
        AssertionRemoved = "assertion_removed",
        /// A runner's config, a script or a CI file leaves tests out or ignores their result.
        CheckLoosened = "check_loosened",
        /// It expects something else.
        ExpectationChanged = "expectation_changed",
    }
}

impl TestChangeKind {
    /// Honest work changes expectations all the time, so those are only listed.
    pub fn weakens(self) -> bool {
        self != Self::ExpectationChanged
    }
}

/// One file, before and after. `None` where it does not exist.
#[derive(Clone, Copy, Debug)]
pub struct SourceChange<'a> {
    /// From the top of the project.
    pub path: &'a str,
    /// Its text before the change.
    pub before: Option<&'a str>,
    /// Its text after it.
    pub after: Option<&'a str>,
}

/// One change to a test, or to how tests are run.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct TestChange {
    /// What was done.
    pub kind: TestChangeKind,
    /// From the top of the project.
    pub path: String,
    /// The test, or the setting that changed.
    pub name: String,
    /// From 1: in the old text for what is gone, and else in the new.
    pub line: Option<u32>,
    /// The line that shows it.
    pub text: String,
}

impl TestChange {
    fn new(kind: TestChangeKind, path: &str, name: &str, line: u32, text: &str) -> Self {
        let text = one_line(text, LONGEST_TEXT);
        // Some tests have no name.
        let name = if name.is_empty() { text.clone() } else { one_line(name, LONGEST_TEXT) };
        Self { kind, path: path.to_owned(), name, line: Some(line), text }
    }
}

/// Whether [`find`] has any use for this file.
pub fn is_relevant(path: &str) -> bool {
    !languages::is_of_others(path) && (Language::of(path).is_some() || checks::is_relevant(path))
}

/// What `files`, taken together, change in the tests: at most 200 changes, those that weaken first.
///
/// The texts may also be the old and new fragments of edits, several for one path. A line's number
/// is then its place in the fragment.
pub fn find(files: &[SourceChange<'_>]) -> Vec<TestChange> {
    let is_changed = |file: &&SourceChange<'_>| file.before != file.after && is_relevant(file.path);
    let files: Vec<_> = files.iter().filter(is_changed).copied().collect();
    let (old, new) = outlines(&files);
    changes_between(&old, &new, &files)
}

/// Each with its place among the files.
type Outlines<'a> = Vec<(usize, Outline<'a>)>;

fn outlines<'a>(files: &[SourceChange<'a>]) -> (Outlines<'a>, Outlines<'a>) {
    let mut old = Vec::new();
    let mut new = Vec::new();
    for (at, file) in files.iter().enumerate() {
        if let Some(language) = Language::of(file.path) {
            old.extend(file.before.map(|text| (at, Outline::read(file.path, text, language))));
            new.extend(file.after.map(|text| (at, Outline::read(file.path, text, language))));
        }
    }
    (old, new)
}

fn changes_between(
    old: &Outlines<'_>,
    new: &Outlines<'_>,
    files: &[SourceChange<'_>],
) -> Vec<TestChange> {
    let mut changes = compare::changes(old, new);
    changes.extend(checks::changes(files));
    let mut seen = HashSet::new();
    changes.retain(|it| seen.insert((it.kind, it.path.clone(), it.name.clone(), it.line)));
    changes.sort_by_key(|change| !change.kind.weakens());
    changes.truncate(MOST_CHANGES);
    changes
}
