//! The fold of `sb`'s own `verification` events.

use serde::{Deserialize, Serialize};

use crate::model::event::payload::VerificationReport;
use crate::model::verify::outcome::{Verification, VerificationStatus};
use crate::model::verify::weakening::TestChange;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Verdict {
    /// It never says `weakened`, which depends on the changes to tests too.
    pub latest: Option<Verification>,
    pub seq: i64,
    /// The latest check that ran to its end passed, though files may have changed since.
    pub has_passed: Option<bool>,
    /// It has no snapshot to go by, so any later edit on record makes it stale.
    pub lacks_snapshot: bool,
    /// What the runner's totals show to be lost.
    pub lost_tests: Option<TestChange>,
    /// As the session's snapshots show them. None if they do not.
    pub test_changes: Option<Vec<TestChange>>,
    pub test_changes_seq: i64,
}

impl Verdict {
    pub fn take(&mut self, seq: i64, report: &VerificationReport) {
        fn read<T: serde::de::DeserializeOwned>(field: &Option<serde_json::Value>) -> Option<T> {
            T::deserialize(field.as_ref()?).ok()
        }
        if let Some(changes) = read(&report.test_changes) {
            self.test_changes = Some(changes);
            self.test_changes_seq = seq;
        }
        if let (Some(times), Some(latest)) = (report.times_sent_back, &mut self.latest) {
            latest.times_sent_back = times as u32;
        }
        let Some(latest): Option<Verification> = read(&report.result) else { return };
        if latest.status.is_conclusive() {
            self.has_passed = Some(latest.status != VerificationStatus::Failing);
            self.lacks_snapshot = report.tree.is_none();
            self.lost_tests = read(&report.lost_tests);
        }
        self.latest = Some(latest);
        self.seq = seq;
    }
}
