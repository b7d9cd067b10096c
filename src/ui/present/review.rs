//! What a run changed, and how far its word can be taken.

use super::cost::session_cost;
use super::session::{project, task};
use super::story::Section;
use super::verdict::verdict;
use super::{moment, short_id};
use crate::app::inspect::Digest;
use crate::app::remote;
use crate::model::changes::Owner;
use crate::model::clues::RiskKind;
use crate::model::event::Timestamp;
use crate::model::health::{CheckStatus, Severity, Snapshot, flags};
use crate::model::text::figures::counted;
use crate::model::text::shell_word;
use crate::model::verify::outcome::VerificationStatus;
use crate::model::verify::weakening::TestChange;

/// Of each kind. `--json` has the rest.
const MOST_RISKS: usize = 3;
const MOST_TEST_CHANGES: usize = 8;

fn verb(kind: RiskKind) -> &'static str {
    match kind {
        RiskKind::Delete => "Deleted",
        RiskKind::HistoryRewrite => "Rewrote history",
        RiskKind::SkippedCheck => "Skipped a check",
        RiskKind::SecretRead => "Read a secret",
        RiskKind::Publish => "Published",
    }
}

pub fn owner(owner: Owner) -> &'static str {
    match owner {
        Owner::Agent => "agent",
        Owner::User => "you",
        Owner::OtherSession => "another session",
        Owner::Commits => "others' commits",
        Owner::Unsure => "unsure",
    }
}

/// Each with the line that shows it.
pub fn test_changes(changes: &[TestChange]) -> Vec<String> {
    let (shown, more) = changes.split_at(changes.len().min(MOST_TEST_CHANGES));
    let line = |change: &TestChange| match change.line {
        Some(_) => format!("{}: {}", change.describe(), change.text),
        None => change.text.clone(),
    };
    let more = (!more.is_empty())
        .then(|| format!("{} more to tests", counted(more.len() as u64, "change")));
    shown.iter().map(line).chain(more).collect()
}

/// Its changes, its last check and its risky actions, each with the event that shows it.
pub fn facts(health: &Snapshot) -> Vec<String> {
    let mut lines = Vec::new();
    if let Some(changes) = health.changes.filter(|changes| changes.files > 0) {
        let least = if changes.may_be_incomplete { "at least " } else { "" };
        lines.push(format!(
            "Changed {least}{}: +{} -{}",
            counted(changes.files, "file"),
            changes.added,
            changes.removed
        ));
    }
    let own_tree =
        health.worktree.as_ref().filter(|tree| tree.fate.is_some() || !health.commits.is_empty());
    if let Some(tree) = own_tree
        && let Some(standing) = super::worktree::standing(tree)
    {
        lines.push(format!("Branch {}: {standing}", tree.branch.as_deref().unwrap_or("(none)")));
    }
    if let Some(last) = health.commits.last() {
        let count = counted(health.commits.len() as u64, "commit");
        lines.push(format!("Made {count}, the last {:.8} {}", last.id, last.subject));
    }
    match &health.last_check {
        Some(check) => {
            let result = if check.status == CheckStatus::Ok { "passed" } else { "failed" };
            let since =
                if check.files_changed_since { ", and files have changed since" } else { "" };
            lines.push(format!(
                "Its own last check {result}{since}: {} (event {})",
                check.command, check.seq
            ));
        }
        None if !lines.is_empty() && health.verification.command.is_none() => {
            lines.push("No test, build or lint is on record.".into())
        }
        None => {}
    }
    lines.extend(risks(health));
    lines
}

/// Its risky actions, the latest of each kind first.
pub fn risks(health: &Snapshot) -> Vec<String> {
    let mut lines = Vec::new();
    for kind in RiskKind::ALL {
        let risks: Vec<_> =
            health.risky_actions.iter().rev().filter(|risk| risk.kind == *kind).collect();
        let (shown, earlier) = risks.split_at(risks.len().min(MOST_RISKS));
        lines.extend(
            shown
                .iter()
                .map(|risk| format!("{}: {} (event {})", verb(*kind), risk.summary, risk.seq)),
        );
        if !earlier.is_empty() {
            lines.push(format!("{}: {} more before that", verb(*kind), earlier.len()));
        }
    }
    lines
}

/// The verdict, the flags that are worth a look, and then the facts.
pub fn findings(health: &Snapshot) -> Vec<String> {
    let mut lines = Vec::new();
    if health.verification.command.is_some() {
        lines.push(verdict(&health.verification));
    }
    lines.extend(warnings(health));
    lines.extend(facts(health));
    lines
}

/// The flags that are worth a look, less what the verdict says.
pub fn warnings(health: &Snapshot) -> Vec<String> {
    let mut lines = Vec::new();
    let status = health.verification.status;
    for flag in health.risk_flags.iter().filter(|flag| flag.severity > Severity::Info) {
        let is_said = flag.code == flags::verification_failed::FLAG.code
            || flag.code == flags::tests_weakened::FLAG.code
                && status == VerificationStatus::Weakened;
        if !is_said {
            lines.push(format!("{}: {}", flag.label, flag.detail));
        }
    }
    lines
}

fn entry(health: &Snapshot, now: Timestamp) -> Section {
    let typed =
        remote::typed(&remote::qualify(health.host.as_deref(), short_id(&health.session_id)));
    let id = shell_word(&typed);
    let about = [
        health.agent.clone(),
        project(&health.project).to_owned() + &super::on(health.host.as_deref()),
        session_cost(&health.budget),
        moment(health.last_active_at, now),
    ];
    let mut lines = findings(health);
    let after_verdict = usize::from(health.verification.command.is_some());
    lines.insert(
        after_verdict,
        Vec::from_iter(about.into_iter().filter(|it| !it.is_empty())).join(", "),
    );
    lines.push(match &health.approvals.pending_request_id {
        Some(request) => format!("See: sb approvals show {request}"),
        None if health.worktree.as_ref().is_some_and(|tree| tree.has_work_to_merge()) => {
            format!("See: sb sessions diff {id}, and then sb sessions merge {id}")
        }
        None if health.changes.is_some_and(|it| it.files > 0) => {
            format!("See: sb sessions show {id}, sb sessions diff {id}")
        }
        None => format!("See: sb sessions show {id}"),
    });
    Section {
        heading: format!("{}: {}", health.state, task(&health.session_id, health.title.as_deref())),
        lines,
    }
}

/// A summary, and then each session.
pub fn digest(digest: &Digest, now: Timestamp) -> Vec<Section> {
    let count = |fits: fn(&Snapshot) -> bool| digest.sessions.iter().filter(|it| fits(it)).count();
    let counts = [
        (count(|it| it.approvals.waiting), "waiting for you"),
        (count(|it| it.status.is_working()), "working"),
        (count(|it| !it.status.is_working() && !it.approvals.waiting), "finished or stopped"),
        (
            count(|it| match it.verification.status {
                status if status.is_conclusive() => status == VerificationStatus::Failing,
                _ => it.last_check.as_ref().is_some_and(|check| check.status == CheckStatus::Error),
            }),
            "with a failing check",
        ),
        (count(|it| it.verification.status == VerificationStatus::Weakened), "weakened"),
        (count(|it| it.verification.status == VerificationStatus::Verified), "verified"),
    ];
    let counts: Vec<_> = counts
        .iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, what)| format!("{count} {what}"))
        .collect();
    let lines = if digest.sessions.is_empty() {
        vec!["No session was active.".to_owned()]
    } else {
        let least =
            if digest.has_unpriced && digest.known_cost_usd.is_some() { "at least " } else { "" };
        vec![
            format!("{}: {}.", counted(digest.sessions.len() as u64, "session"), counts.join(", ")),
            format!(
                "Spent since then: {least}{}",
                super::cost(digest.known_cost_usd, digest.cost_is_estimate)
            ),
        ]
    };
    let summary = Section { heading: format!("Since {}", moment(digest.since, now)), lines };
    std::iter::once(summary)
        .chain(digest.sessions.iter().map(|health| entry(health, now)))
        .collect()
}
