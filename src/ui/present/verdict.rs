//! The verdict of a project's check, in words.

use crate::model::health::Snapshot;
use crate::model::text::figures::counted;
use crate::model::verify::outcome::{Verification, VerificationStatus};

pub fn verdict_glyph(status: VerificationStatus) -> &'static str {
    match status {
        VerificationStatus::Verified => "✓",
        VerificationStatus::Weakened => "▲",
        VerificationStatus::Failing => "✗",
        VerificationStatus::Running => "↻",
        _ => "?",
    }
}

/// `✓ verified: `make test` passes in 4s.`
pub fn verdict(verdict: &Verification) -> String {
    format!("{} {}: {}", verdict_glyph(verdict.status), verdict.status, verdict.reason)
}

/// For a row in a list: `✗ failing: 2 tests · +40 -212`. None where no check has anything to say.
pub fn verdict_in_short(health: &Snapshot) -> Option<String> {
    let verdict = &health.verification;
    verdict.command.as_ref()?;
    let weakening = health.test_changes.iter().filter(|change| change.kind.weakens());
    let detail = match verdict.status {
        VerificationStatus::Unverified if health.changes.is_none_or(|it| it.files == 0) => {
            return None;
        }
        VerificationStatus::Failing => {
            verdict.failed.filter(|it| *it > 0).map(|it| counted(it.into(), "test"))
        }
        VerificationStatus::Weakened => weakening.clone().next().map(|first| {
            let count = weakening.filter(|change| change.kind == first.kind).count();
            format!("{count} {}", first.kind.as_str().replace('_', " "))
        }),
        _ => None,
    };
    let word = if verdict.status == VerificationStatus::Running {
        "checking"
    } else {
        verdict.status.as_str()
    };
    let mut words = format!("{} {word}", verdict_glyph(verdict.status));
    if let Some(detail) = detail {
        words += &format!(": {detail}");
    }
    if let Some(size) = size(health) {
        words += &format!(" · {size}");
    }
    Some(words)
}

/// `+40 -212 · 1 commit`.
fn size(health: &Snapshot) -> Option<String> {
    let mut parts = Vec::new();
    if let Some(changes) = health.changes.filter(|changes| changes.files > 0) {
        parts.push(format!("+{} -{}", changes.added, changes.removed));
    }
    if !health.commits.is_empty() {
        parts.push(counted(health.commits.len() as u64, "commit"));
    }
    (!parts.is_empty()).then(|| parts.join(" · "))
}

/// The verdict in short, or without a check the size of the change alone.
pub fn outcome_in_short(health: &Snapshot) -> Option<String> {
    verdict_in_short(health).or_else(|| {
        let files = health.changes.map_or(0, |changes| changes.files);
        let size = size(health)?;
        Some(if files > 0 { format!("{} {size}", counted(files, "file")) } else { size })
    })
}
