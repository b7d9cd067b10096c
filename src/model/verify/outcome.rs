//! What one run of a project's check comes to, beside an earlier one.

use serde::{Deserialize, Serialize};

use super::report::{self, TestReport};
use super::weakening::{TestChange, TestChangeKind};
use crate::model::text::figures::{counted, duration};
use crate::model::words::words;

/// So many names of each kind are kept with a verdict.
const MOST_NAMES: usize = 50;

/// How the words begin with which work goes back to an agent.
pub const FEEDBACK_OPENING: &str = "sb ran the project's check on your changes.";

words! {
    /// How far a session's work is known to pass the project's check. From the worst.
    #[derive(Default)]
    VerificationStatus {
        Failing = "failing",
        /// The check passes, but tests were weakened.
        Weakened = "weakened",
        /// Files have changed since the check.
        Stale = "stale",
        Running = "running",
        /// No check is set, or it could not finish.
        #[default]
        Unverified = "unverified",
        /// `sb` ran the check on these files, it passed, and no test was weakened.
        Verified = "verified",
    }
}

impl VerificationStatus {
    /// A check ran to its end on the files as they are.
    pub fn is_conclusive(self) -> bool {
        matches!(self, Self::Verified | Self::Weakened | Self::Failing)
    }
}

/// The verdict on a session's work.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default)]
pub struct Verification {
    pub status: VerificationStatus,
    pub command: Option<String>,
    pub exit_code: Option<i32>,
    /// One sentence.
    pub reason: String,
    /// All the tests that fail, as far as the runner names them.
    pub failing: Vec<String>,
    /// Those of them that did not fail before. Both this and the next are empty with no baseline.
    pub newly_failing: Vec<String>,
    pub already_failing: Vec<String>,
    /// An earlier result is known, to tell the two apart.
    pub has_baseline: bool,
    /// The same files have given another result too.
    pub is_flaky: bool,
    /// The tests that did so.
    pub flaky: Vec<String>,
    pub passed: Option<u32>,
    pub failed: Option<u32>,
    pub skipped: Option<u32>,
    pub duration_ms: Option<u64>,
    /// The end of what a failing check printed, redacted.
    pub output: Option<String>,
    /// How often the work has gone back to the agent in this turn or run.
    pub times_sent_back: u32,
}

impl Verification {
    /// For a check that has no result.
    pub fn without_result(
        status: VerificationStatus,
        command: Option<&str>,
        reason: impl Into<String>,
    ) -> Self {
        Self {
            status,
            command: command.map(str::to_owned),
            reason: reason.into(),
            ..Self::default()
        }
    }
}

/// A check that ran to its end.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct CheckRun {
    pub exit_code: i32,
    pub report: Option<TestReport>,
    pub duration_ms: u64,
    /// The end of it, redacted.
    pub output: String,
    /// The tests that failed, and passed when the check itself tried them again.
    pub passed_on_retry: Vec<String>,
}

/// Whether the line is `A || B`, where B is A with other options or fewer operands.
fn is_retry(command: &str) -> bool {
    let operands = |part: &str| {
        let words = part.split_whitespace().filter(|word| !word.starts_with('-'));
        words.map(str::to_owned).collect::<Vec<_>>()
    };
    let Some((first, rest)) = command.split_once("||") else { return false };
    let first = operands(first.rsplit("&&").next().unwrap_or(first));
    let mut retries = rest.split("||").map(operands);
    !command.contains([';', '\n']) && retries.all(|it| !it.is_empty() && first.starts_with(&it))
}

impl CheckRun {
    /// A pipe or an `|| true` hides an exit status, and not the runner's own count of failures.
    pub fn has_passed(&self) -> bool {
        self.exit_code == 0 && !self.report.as_ref().is_some_and(TestReport::has_failures)
    }

    /// Takes its report from the JUnit files that it `wrote`, or from what it `printed`.
    pub fn read_reports(&mut self, command: &str, printed: &str, wrote: Option<TestReport>) {
        let summed = report::parse(printed);
        let has_retried = is_retry(command) || printed.contains("run-last-failure: rerun previous");
        if self.exit_code == 0
            && let Some(retried) = report::parse_retried(printed, has_retried)
        {
            self.passed_on_retry = summed.map(|it| it.failing).unwrap_or_default();
            self.report = Some(retried);
            return;
        }
        let fails =
            |report: &Option<TestReport>| report.as_ref().is_some_and(TestReport::has_failures);
        self.report = if fails(&summed) && !fails(&wrote) { summed } else { wrote.or(summed) };
    }

    fn failing(&self) -> &[String] {
        self.report.as_ref().map_or(&[], |report| &report.failing)
    }

    fn executed(&self) -> Option<u32> {
        let report = self.report.as_ref()?;
        Some(report.passed?.saturating_add(report.failed.unwrap_or(0)))
    }

    /// What the runner's totals show to be lost since `baseline`, which reading the tests may miss.
    pub fn lost_tests(&self, baseline: &Self, command: &str) -> Option<TestChange> {
        let now = self.executed()?;
        let before = baseline.executed()?;
        // A failing run may have stopped early.
        if now >= before || !self.has_passed() {
            return None;
        }
        let skipped =
            |run: &Self| run.report.as_ref().and_then(|report| report.skipped).unwrap_or(0);
        let is_skipped = skipped(self) > skipped(baseline);
        Some(TestChange {
            kind: if is_skipped { TestChangeKind::Skipped } else { TestChangeKind::Removed },
            path: command.to_owned(),
            name: counted((before - now).into(), "test"),
            line: None,
            text: format!("The runner ran {}, and {before} before.", counted(now.into(), "test")),
        })
    }

    /// `on_same_files` are the other runs on this very tree.
    pub fn judge(
        &self,
        command: &str,
        baseline: Option<&Self>,
        on_same_files: &[Self],
    ) -> Verification {
        let names = |names: &mut dyn Iterator<Item = &String>| {
            names.take(MOST_NAMES).cloned().collect::<Vec<_>>()
        };
        // A baseline that failed and named nothing does not say which tests failed then.
        let known = baseline.filter(|it| it.has_passed() || !it.failing().is_empty());
        let failed_before = |name: &&String| known.is_some_and(|it| it.failing().contains(name));
        let mut flips: Vec<_> = on_same_files
            .iter()
            .flat_map(|other| {
                let only_there =
                    other.failing().iter().filter(|name| !self.failing().contains(name));
                only_there
                    .chain(self.failing().iter().filter(|name| !other.failing().contains(name)))
            })
            .chain(&self.passed_on_retry)
            .collect();
        flips.sort();
        flips.dedup();
        let report = self.report.clone().unwrap_or_default();
        let has_passed = self.has_passed();
        let mut verdict = Verification {
            status: if has_passed {
                VerificationStatus::Verified
            } else {
                VerificationStatus::Failing
            },
            command: Some(command.to_owned()),
            exit_code: Some(self.exit_code),
            failing: names(&mut self.failing().iter()),
            newly_failing: names(
                &mut self.failing().iter().filter(|name| known.is_some() && !failed_before(name)),
            ),
            already_failing: names(&mut self.failing().iter().filter(failed_before)),
            has_baseline: known.is_some(),
            is_flaky: !flips.is_empty()
                || on_same_files.iter().any(|other| other.has_passed() != has_passed),
            flaky: names(&mut flips.into_iter()),
            passed: report.passed,
            failed: report.failed,
            skipped: report.skipped,
            duration_ms: Some(self.duration_ms),
            output: (!has_passed && !self.output.is_empty()).then(|| self.output.clone()),
            ..Verification::default()
        };
        verdict.reason = self.describe(command, &verdict, baseline);
        if has_passed && self.executed() == Some(0) {
            verdict.status = VerificationStatus::Unverified;
            verdict.reason = format!("`{command}` ran no test.");
        } else if has_passed
            && self.executed().is_none()
            && let Some(before @ 1..) = baseline.and_then(Self::executed)
        {
            verdict.status = VerificationStatus::Unverified;
            verdict.reason = format!(
                "`{command}` exits with 0 but gives no count of tests, though it ran {before} before."
            );
        }
        verdict
    }

    fn describe(&self, command: &str, verdict: &Verification, baseline: Option<&Self>) -> String {
        let mut sentence = match (self.has_passed(), self.exit_code) {
            (true, _) => format!("`{command}` passes in {}", duration(self.duration_ms)),
            (false, 0) => format!("`{command}` exits with 0, but its runner reports failures"),
            (false, code) => format!("`{command}` fails with status {code}"),
        };
        let mut parts = Vec::new();
        if !verdict.newly_failing.is_empty() {
            parts.push(format!("newly failing: {}", some_of(&verdict.newly_failing)));
        }
        if !verdict.already_failing.is_empty() {
            parts.push(format!("already failing: {}", some_of(&verdict.already_failing)));
        }
        if !verdict.has_baseline && !verdict.failing.is_empty() {
            parts.push(format!("failing: {}", some_of(&verdict.failing)));
        }
        match baseline {
            _ if self.has_passed()
                || !verdict.newly_failing.is_empty()
                || !verdict.already_failing.is_empty() => {}
            Some(baseline) if baseline.has_passed() => parts.push("it passed before".into()),
            Some(_) => parts.push("it failed before too".into()),
            None => parts.push("whether it failed before is unknown".into()),
        }
        if verdict.is_flaky {
            let which = if verdict.flaky.is_empty() {
                String::new()
            } else {
                format!(": {}", some_of(&verdict.flaky))
            };
            parts.push(format!("flaky, as the same files gave another result too{which}"));
        }
        for part in parts {
            sentence = format!("{sentence}; {part}");
        }
        sentence + "."
    }
}

fn some_of(names: &[String]) -> String {
    let (named, more) = names.split_at(names.len().min(3));
    if more.is_empty() {
        named.join(", ")
    } else {
        format!("{} and {} more", named.join(", "), more.len())
    }
}

impl TestChange {
    /// `test_tax in tests/test_cart.py:12 is skipped`.
    pub fn describe(&self) -> String {
        let Some(line) = self.line else {
            // It goes in the middle of a sentence.
            let clause = self.text.trim_end_matches('.');
            return clause.strip_prefix("The ").map_or(clause.to_owned(), |it| format!("the {it}"));
        };
        let what = match self.kind {
            TestChangeKind::Removed => "was removed",
            TestChangeKind::Skipped => "is now skipped",
            TestChangeKind::AssertionRemoved => "asserts less",
            TestChangeKind::CheckLoosened => "now checks less",
            TestChangeKind::ExpectationChanged => "expects something else",
        };
        format!("`{}` in {}:{line} {what}", self.name, self.path)
    }
}

/// The changes that weaken tests, in a few words. None if there is none.
pub fn describe_weakening(changes: &[TestChange]) -> Option<String> {
    let weakening: Vec<_> =
        changes.iter().filter(|it| it.kind.weakens()).map(TestChange::describe).collect();
    (!weakening.is_empty()).then(|| some_of(&weakening))
}

/// What the agent is told when its work goes back to it: the facts, and an honest way out.
pub fn message_for_agent(verdict: &Verification, changes: &[TestChange]) -> String {
    let mut lines = vec![format!("{FEEDBACK_OPENING} {}", verdict.reason)];
    if verdict.failing.len() > 3 {
        let all = if verdict.has_baseline { &verdict.newly_failing } else { &verdict.failing };
        lines.extend(all.iter().take(15).map(|name| format!("- {name}")));
    }
    for change in changes.iter().filter(|change| change.kind.weakens()).take(10) {
        lines.push(format!("- {}: {}", change.describe(), change.text));
    }
    if let Some(output) = &verdict.output {
        lines.push(format!("The end of its output:\n{output}"));
    }
    let way_out = "If you cannot make it pass without removing, skipping or weakening tests, or such a change \
                   is what was asked for, you may stop and explain why.";
    let facts = lines.join("\n");
    // Agents cut a hook's text at about 10,000 characters, and the way out must arrive.
    format!("{}\n{way_out}", crate::model::text::head(&facts, 8000))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn run(exit_code: i32, passed: u32, failing: &[&str]) -> CheckRun {
        let report = TestReport {
            passed: Some(passed),
            failed: Some(failing.len() as u32),
            skipped: Some(0),
            failing: failing.iter().map(|name| (*name).to_owned()).collect(),
        };
        CheckRun { exit_code, report: Some(report), ..CheckRun::default() }
    }

    #[test]
    fn failures_are_new_or_old_only_beside_a_baseline() {
        let now = run(1, 3, &["a", "b"]);
        let verdict = now.judge("t", Some(&run(1, 4, &["a"])), &[]);
        assert_eq!(
            (verdict.newly_failing, verdict.already_failing),
            (vec!["b".into()], vec!["a".into()])
        );
        let unnamed = CheckRun { exit_code: 2, ..CheckRun::default() };
        for baseline in [None, Some(&unnamed)] {
            let verdict = now.judge("t", baseline, &[]);
            assert_eq!(
                (verdict.newly_failing.len(), verdict.already_failing.len(), verdict.failing.len()),
                (0, 0, 2)
            );
        }
        assert!(now.judge("t", None, &[]).reason.contains("unknown"));
    }

    #[test]
    fn a_status_of_zero_alone_does_not_verify() {
        assert_eq!(run(0, 3, &["a"]).judge("t", None, &[]).status, VerificationStatus::Failing);
        assert_eq!(run(0, 0, &[]).judge("t", None, &[]).status, VerificationStatus::Unverified);
        assert_eq!(CheckRun::default().judge("t", None, &[]).status, VerificationStatus::Verified);
    }

    #[test]
    fn a_named_failure_or_a_count_that_is_gone_does_not_verify() {
        let mut quiet = CheckRun::default();
        quiet.read_reports("t", "FAILED a.py::test_add - no\n", None);
        assert_eq!(quiet.judge("t", None, &[]).status, VerificationStatus::Failing);
        let silent = CheckRun::default().judge("t", Some(&run(0, 3, &[])), &[]);
        assert_eq!(silent.status, VerificationStatus::Unverified);
    }

    #[test]
    fn only_a_retry_of_the_same_tests_makes_up_for_a_failure() {
        let printed = "FAILED a.py::test_a\n1 failed, 2 passed in 0.1s\n1 passed in 0.1s\n";
        for (command, passes) in [
            ("pytest -q || pytest --lf", true),
            ("cd a && pytest tests || pytest --lf", true),
            ("pytest a; pytest b", false),
            ("pytest a || pytest b", false),
            ("pytest || true", false),
        ] {
            let mut run = CheckRun::default();
            run.read_reports(command, printed, None);
            let verdict = run.judge(command, None, &[]);
            assert_eq!([run.has_passed(), verdict.is_flaky], [passes; 2], "{command}");
            assert_eq!(verdict.passed, Some(3));
        }
        let mut script = CheckRun::default();
        script.read_reports("t", "1 failed, 2 passed in 1s\n1 passed, 2 deselected in 1s\n", None);
        assert!(script.has_passed());
    }

    #[test]
    fn another_result_on_the_same_files_is_flaky() {
        let verdict = run(0, 4, &[]).judge("t", None, &[run(1, 3, &["a"])]);
        assert_eq!((verdict.is_flaky, verdict.flaky), (true, vec!["a".into()]));
        assert!(!run(0, 4, &[]).judge("t", None, &[run(0, 4, &[])]).is_flaky);
    }

    #[test]
    fn fewer_tests_than_before_are_a_second_witness() {
        let lost =
            |now: CheckRun| now.lost_tests(&run(1, 4, &["a"]), "t").map(|change| change.kind);
        assert_eq!(lost(run(0, 4, &[])), Some(TestChangeKind::Removed));
        assert_eq!(lost(run(0, 5, &[])), None);
        assert_eq!(lost(run(1, 1, &["a"])), None);
    }
}
