//! Finds the changes that make a project's tests prove less than they did.

use serde::{Deserialize, Serialize};

use crate::model::words::words;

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
pub struct FileChange<'a> {
    pub path: &'a str,
    pub before: Option<&'a str>,
    pub after: Option<&'a str>,
}

/// One change to a test, or to how tests are run.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct TestChange {
    pub kind: TestChangeKind,
    pub path: String,
    /// The test, or the setting that changed.
    pub name: String,
    /// From 1: in the old text for what is gone, and else in the new.
    pub line: Option<u32>,
    /// The line that shows it.
    pub text: String,
}

/// Whether [`find`] has any use for this file.
pub fn is_relevant(_path: &str) -> bool {
    false
}

/// What `files`, taken together, change in the tests.
pub fn find(_files: &[FileChange<'_>]) -> Vec<TestChange> {
    Vec::new()
}
