//! What `sb`'s own check and its reading of the tests say of a session's work.

use super::family::Family;
use crate::model::policy::Policy;
use crate::model::verify::outcome::{Verification, VerificationStatus, describe_weakening};
use crate::model::verify::weakening::TestChange;

impl Family {
    /// What the session has changed in tests, and the event that shows it.
    pub fn test_changes(&self) -> (Vec<TestChange>, i64) {
        let verdict = &self.state.verdict;
        let (mut changes, mut seq) = match &verdict.test_changes {
            Some(measured) => (measured.clone(), verdict.test_changes_seq),
            None => {
                let recorded = self.recorded_test_changes();
                let seq = recorded.first().map_or(0, |(seq, _)| *seq);
                (recorded.into_iter().map(|(_, change)| change).collect(), seq)
            }
        };
        if !changes.iter().any(|change| change.kind.weakens())
            && let Some(lost) = &verdict.lost_tests
        {
            changes.insert(0, lost.clone());
            seq = verdict.seq;
        }
        (changes, seq)
    }

    /// What its recorded edits changed in tests, each with its call. Those that weaken come first.
    pub fn recorded_test_changes(&self) -> Vec<(i64, TestChange)> {
        let members = self.members();
        let mut changes: Vec<_> = members.iter().flat_map(|it| it.work.tests.changes()).collect();
        changes.sort_by_key(|(seq, change)| (!change.kind.weakens(), *seq));
        changes
    }

    /// Whether its latest finished check verified the work as it was then. None if none has finished.
    pub fn was_verified(&self) -> Option<bool> {
        let has_passed = self.state.verdict.has_passed?;
        Some(has_passed && !self.test_changes().0.iter().any(|change| change.kind.weakens()))
    }

    pub fn verification(&self, policy: &Policy) -> Verification {
        let verdict = &self.state.verdict;
        let Some(mut latest) = verdict.latest.clone() else { return Verification::not_yet(policy) };
        let is_edited =
            || self.members().iter().any(|member| member.work.changed_seq > verdict.seq);
        if latest.status.is_conclusive() && verdict.lacks_snapshot && is_edited() {
            return latest.outdated();
        }
        if latest.status == VerificationStatus::Verified
            && let Some(weakening) = describe_weakening(&self.test_changes().0)
        {
            latest.status = VerificationStatus::Weakened;
            latest.reason = format!("{}, but {weakening}.", latest.reason.trim_end_matches('.'));
        }
        latest
    }
}

impl Verification {
    /// The same verdict, once files have changed.
    pub fn outdated(self) -> Self {
        let then = if self.status == VerificationStatus::Failing { "failed" } else { "passed" };
        let reason = format!(
            "Files have changed since `{}` {then}.",
            self.command.as_deref().unwrap_or_default()
        );
        Self { status: VerificationStatus::Stale, reason, output: None, ..self }
    }

    pub fn running(command: &str) -> Self {
        Self::without_result(
            VerificationStatus::Running,
            Some(command),
            format!("`{command}` is running."),
        )
    }

    /// For a session that no check has run for.
    pub fn not_yet(policy: &Policy) -> Self {
        let reason = match (&policy.check.command, &policy.check.untrusted) {
            (Some(_), _) => "The check has not run yet. It runs after a turn that changes files.",
            (None, Some(_)) => {
                "The repository names a check that nobody has trusted; run `sb policy trust` there."
            }
            (None, None) => "No check is set.",
        };
        let command = policy.check.command.as_ref().or(policy.check.untrusted.as_ref());
        Self::without_result(VerificationStatus::Unverified, command.map(String::as_str), reason)
    }
}
