//! What a run changed, and how far its word can be taken.

use super::cost::session_cost;
use super::facts::{self, Fact};
use super::session::{project, task};
use super::story::Section;
use super::verdict::verdict;
use super::{moment, short_id};
use crate::app::inspect::Digest;
use crate::app::remote;
use crate::model::changes::Owner;
use crate::model::event::Timestamp;
use crate::model::health::{CheckStatus, Snapshot, Standing};
use crate::model::text::figures::counted;
use crate::model::text::shell_word;
use crate::model::verify::outcome::VerificationStatus;
use crate::model::verify::weakening::TestChange;

const MOST_TEST_CHANGES: usize = 8;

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
    let all = facts::work(health).into_iter().chain(facts::own_check(health));
    all.chain(facts::risks(health)).map(Fact::cited).collect()
}

/// The verdict, the flags that are worth a look, and then the facts.
pub fn findings(health: &Snapshot) -> Vec<String> {
    let mut lines = Vec::new();
    if health.verification.command.is_some() {
        lines.push(verdict(&health.verification));
    }
    lines.extend(facts::warnings(health).into_iter().map(|fact| fact.text));
    lines.extend(facts(health));
    lines
}

fn entry(health: &Snapshot, now: Timestamp) -> Section {
    let typed =
        remote::Address::new(health.host.as_deref(), short_id(&health.session_id)).to_string();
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
    let entries = digest.sessions.iter().map(|health| entry(health, now));
    std::iter::once(digest_summary(digest, now)).chain(entries).collect()
}

/// It counts as the cockpit's header does.
pub fn digest_summary(digest: &Digest, now: Timestamp) -> Section {
    let count = |fits: fn(&Snapshot) -> bool| digest.sessions.iter().filter(|it| fits(it)).count();
    let need_you = count(|it| it.needs.is_some());
    let counts = [
        (need_you, if need_you == 1 { "needs you" } else { "need you" }),
        (count(|it| it.state == Standing::Stuck), "stuck"),
        (count(|it| it.state.is_working()), "working"),
        (count(|it| !it.status.is_working() && it.needs.is_none()), "finished or stopped"),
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
        let spent = super::amount(
            digest.known_cost_usd,
            digest.cost_is_estimate,
            digest.cost_is_lower_bound,
        );
        vec![
            format!("{}: {}.", counted(digest.sessions.len() as u64, "session"), counts.join(", ")),
            format!("Spent since then: {spent}"),
        ]
    };
    Section { heading: format!("Since {}", moment(digest.since, now)), lines }
}
