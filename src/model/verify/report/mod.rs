//! Reads what a test runner printed, or its JUnit XML, for the totals and the tests that failed.

mod go;
mod javascript;
mod junit;
mod python;
mod rust;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::model::text::one_line;

const MOST_FAILING: usize = 500;
const LONGEST_NAME: usize = 300;
/// Each looks through all the lines for its own, since one check may run several.
const RUNNERS: &[fn(&[&str], &mut TestCounts)] = &[
    python::pytest,
    python::unittest,
    rust::cargo_test,
    rust::nextest,
    go::go_test,
    javascript::jest,
    javascript::vitest,
    javascript::node_test,
];

/// What one run of the tests reported. A count that the runner did not give is `None`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct TestReport {
    pub passed: Option<u32>,
    /// With those that ended in an error.
    pub failed: Option<u32>,
    /// With those that are expected to fail.
    pub skipped: Option<u32>,
    /// Sorted, named alike in every run, and at most 500. A file or a package that could not be
    /// loaded is named too.
    pub failing: Vec<String>,
}

impl TestReport {
    /// A quiet runner names its failures and gives no count.
    pub fn has_failures(&self) -> bool {
        self.failed.is_some_and(|failed| failed > 0) || !self.failing.is_empty()
    }
}

/// The sum of all the runs in `output`. `None` if it is of no runner that is known.
pub fn parse(output: &str) -> Option<TestReport> {
    tally(output).report()
}

/// What `output` comes to if its last run tried the failures before it again, and passed them.
/// Unless that `is_known` to be a retry, its counts must show it, as those of `pytest --lf` do.
pub fn parse_retried(output: &str, is_known: bool) -> Option<TestReport> {
    let tally = tally(output);
    let [.., before, last] = tally.runs[..] else { return None };
    let first = tally.runs[0];
    let leaves_out_the_passed = tally.runs.len() == 2
        && before.skipped == 0
        && before.passed > 0
        && last.skipped == before.passed
        && last.passed == before.failed;
    let has_recovered = (is_known || leaves_out_the_passed)
        && before.failed > 0
        && last.failed == 0
        && last.passed >= before.failed;
    has_recovered.then(|| TestReport {
        passed: Some(first.passed.saturating_add(first.failed).max(last.passed)),
        failed: Some(0),
        skipped: Some(first.skipped),
        failing: Vec::new(),
    })
}

fn tally(output: &str) -> TestCounts {
    let plain: Vec<_> = output.trim_start_matches('\u{feff}').lines().map(without_colour).collect();
    let lines: Vec<_> = plain.iter().map(|line| without_label(line.trim_end())).collect();
    let mut tally = TestCounts::default();
    for read in RUNNERS {
        read(&lines, &mut tally);
    }
    tally
}

/// `None` if the text is not a whole JUnit report.
pub fn parse_junit(xml: &str) -> Option<TestReport> {
    junit::read(xml)?.report()
}

/// What a terminal would show of a line that is coloured, or drawn over.
fn without_colour(line: &str) -> String {
    let line = line.trim_end_matches('\r').rsplit('\r').next().unwrap_or_default();
    if !line.contains('\u{1b}') {
        return line.to_owned();
    }
    strip_ansi_escapes::strip_str(line.replace('\t', " "))
}

/// Tools that run several packages put a label before each line: `web:test: ` (Turborepo),
/// `apps/web test: ` (pnpm), `[web] ` (concurrently, mise) or `web-1  | ` (Compose).
fn without_label(line: &str) -> &str {
    let Some((first, rest)) = line.split_once(' ') else { return line };
    let is_bracketed = first.starts_with('[') && first.ends_with(']');
    if is_bracketed || first.ends_with(':') && first.contains(":test") {
        return rest;
    }
    let is_package = first.contains('/') || first == ".";
    let is_service = first.rsplit_once('-').is_some_and(|(_, copy)| copy.parse::<u8>().is_ok());
    match rest.trim_start().split_once(' ') {
        Some((task, own)) if is_package && task.starts_with("test") && task.ends_with(':') => own,
        Some(("|", own)) if is_service => own,
        _ => line,
    }
}

/// The totals of one run.
#[derive(Clone, Copy, Default)]
struct Counts {
    passed: u32,
    failed: u32,
    skipped: u32,
}

impl Counts {
    /// Reads `2 failed, 3 passed`. `None` if the text has no such count.
    fn read(text: &str) -> Option<Self> {
        let words: Vec<_> = text.split([' ', ',', ';']).filter(|word| !word.is_empty()).collect();
        let mut counts = None::<Self>;
        for pair in words.windows(2) {
            if let Ok(count) = pair[0].parse() {
                let mut more = counts.unwrap_or_default();
                if more.add(pair[1], count) {
                    counts = Some(more);
                }
            }
        }
        counts
    }

    /// Whether `outcome` is any runner's word for one.
    fn add(&mut self, outcome: &str, count: u32) -> bool {
        let total = match outcome {
            "passed" | "pass" | "xpassed" => &mut self.passed,
            "failed" | "fail" | "error" | "errors" | "cancelled" | "timed" => &mut self.failed,
            "skipped" | "ignored" | "xfailed" | "todo" | "expected" | "deselected" => {
                &mut self.skipped
            }
            _ => return false,
        };
        *total = total.saturating_add(count);
        true
    }
}

#[derive(Default)]
struct TestCounts {
    counts: Option<Counts>,
    runs: Vec<Counts>,
    /// Some run named only its failures.
    lacks_passes: bool,
    failing: BTreeSet<String>,
}

impl TestCounts {
    fn count(&mut self, run: Counts) {
        self.runs.push(run);
        let total = self.counts.get_or_insert_default();
        total.passed = total.passed.saturating_add(run.passed);
        total.failed = total.failed.saturating_add(run.failed);
        total.skipped = total.skipped.saturating_add(run.skipped);
    }

    /// Which names are kept does not depend on the order in which the tests ran.
    fn name(&mut self, failing: &str) {
        self.failing.insert(one_line(failing, LONGEST_NAME));
        if self.failing.len() > MOST_FAILING {
            self.failing.pop_last();
        }
    }

    fn report(self) -> Option<TestReport> {
        if self.counts.is_none() && self.failing.is_empty() {
            return None;
        }
        let whole = if self.lacks_passes { None } else { self.counts };
        Some(TestReport {
            passed: whole.map(|counts| counts.passed),
            failed: self.counts.map(|counts| counts.failed),
            skipped: whole.map(|counts| counts.skipped),
            failing: self.failing.into_iter().collect(),
        })
    }
}

/// `name (12 ms)` without its timing.
fn without_timing(name: &str) -> &str {
    let Some((own, timing)) = name.rsplit_once(" (") else { return name };
    let is_timing = timing.starts_with(|it: char| it.is_ascii_digit())
        && (timing.ends_with("s)") || timing.ends_with("heap size)"));
    if is_timing { own } else { name }
}
