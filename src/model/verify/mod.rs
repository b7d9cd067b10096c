//! Whether a "done" can be believed: what a test runner reported, and what changed in the tests.

pub mod outcome;
pub mod report;
pub mod weakening;
