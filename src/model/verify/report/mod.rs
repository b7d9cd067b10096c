//! Reads what a test runner printed, or its JUnit XML, for the totals and the tests that failed.

use serde::{Deserialize, Serialize};

/// What one run of the tests reported. A count that the runner did not give is `None`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct TestReport {
    pub passed: Option<u32>,
    /// With those that ended in an error.
    pub failed: Option<u32>,
    /// With those that are expected to fail.
    pub skipped: Option<u32>,
    /// Sorted, and named alike in every run.
    pub failing: Vec<String>,
}

/// `None` if the output is of no runner that is known.
pub fn parse(_output: &str) -> Option<TestReport> {
    None
}

/// `None` if the text is not a JUnit report.
pub fn parse_junit(_xml: &str) -> Option<TestReport> {
    None
}
