//! What is worth knowing of a run, each fact with its weight and its evidence.

use crate::model::clues::RiskKind;
use crate::model::health::{CheckStatus, Severity, Snapshot, flags};
use crate::model::text::figures::counted;
use crate::model::verify::outcome::VerificationStatus;

/// Of each kind. `--json` has the rest.
const MOST_RISKS: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Weight {
    Good,
    Plain,
    Warning,
    Grave,
}

pub struct Fact {
    pub weight: Weight,
    pub text: String,
    /// The event that shows it.
    pub seq: Option<i64>,
}

impl Fact {
    fn plain(text: String) -> Self {
        Self { weight: Weight::Plain, text, seq: None }
    }

    /// With the number of its event, where no key can go there.
    pub fn cited(self) -> String {
        match self.seq {
            Some(seq) => format!("{} (event {seq})", self.text),
            None => self.text,
        }
    }
}

fn describe(kind: RiskKind) -> (&'static str, Weight) {
    match kind {
        RiskKind::Delete => ("Deleted", Weight::Warning),
        RiskKind::HistoryRewrite => ("Rewrote history", Weight::Grave),
        RiskKind::SkippedCheck => ("Skipped a check", Weight::Warning),
        RiskKind::SecretRead => ("Read a secret", Weight::Grave),
        RiskKind::Publish => ("Published", Weight::Warning),
    }
}

/// The size of its change, its branch and its commits.
pub fn work(health: &Snapshot) -> Vec<Fact> {
    let mut lines = Vec::new();
    if let Some(changes) = health.changes.filter(|changes| changes.files > 0) {
        let least = if changes.may_be_incomplete { "at least " } else { "" };
        let files = counted(changes.files, "file");
        lines.push(format!("Changed {least}{files}: +{} -{}", changes.added, changes.removed));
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
    lines.into_iter().map(Fact::plain).collect()
}

/// The last check that the agent itself ran, or that work was done with none.
pub fn own_check(health: &Snapshot) -> Option<Fact> {
    let Some(check) = &health.last_check else {
        let is_unchecked = health.verification.command.is_none() && !work(health).is_empty();
        return is_unchecked.then(|| Fact::plain("No test, build or lint is on record.".into()));
    };
    let (result, weight) = match check.status {
        CheckStatus::Ok if check.files_changed_since => ("passed", Weight::Plain),
        CheckStatus::Ok => ("passed", Weight::Good),
        _ => ("failed", Weight::Grave),
    };
    let since = if check.files_changed_since { ", and files have changed since" } else { "" };
    let text = format!("Its own last check {result}{since}: {}", check.command);
    Some(Fact { weight, text, seq: Some(check.seq) })
}

/// Its risky actions, the latest of each kind first.
pub fn risks(health: &Snapshot) -> Vec<Fact> {
    let mut facts = Vec::new();
    for (verb, weight, risks) in by_kind(health) {
        let (shown, earlier) = risks.split_at(risks.len().min(MOST_RISKS));
        for (summary, seq) in shown {
            facts.push(Fact { weight, text: format!("{verb}: {summary}"), seq: Some(*seq) });
        }
        if !earlier.is_empty() {
            let text = format!("{verb}: {} more before that", earlier.len());
            facts.push(Fact { weight, text, seq: None });
        }
    }
    facts
}

/// The same in one line for each kind, with its count and the latest, the gravest first.
pub fn risks_in_short(health: &Snapshot) -> Vec<Fact> {
    let mut facts = Vec::new();
    for (verb, weight, risks) in by_kind(health) {
        let Some((summary, seq)) = risks.first() else { continue };
        let text = match risks.len() {
            1 => format!("{verb}: {summary}"),
            times => format!("{verb} ({times}): {summary}"),
        };
        facts.push(Fact { weight, text, seq: Some(*seq) });
    }
    facts.sort_by_key(|fact| std::cmp::Reverse(fact.weight));
    facts
}

type Risks<'a> = Vec<(&'a str, i64)>;

fn by_kind(health: &Snapshot) -> impl Iterator<Item = (&'static str, Weight, Risks<'_>)> {
    RiskKind::ALL.iter().map(|kind| {
        let (verb, weight) = describe(*kind);
        let risks = health.risky_actions.iter().rev().filter(|risk| risk.kind == *kind);
        (verb, weight, risks.map(|risk| (risk.summary.as_str(), risk.seq)).collect())
    })
}

/// The flags that are worth a look, less what the verdict or an earlier flag says.
pub fn warnings(health: &Snapshot) -> Vec<Fact> {
    let mut facts = Vec::<Fact>::new();
    let is_weakened = health.verification.status == VerificationStatus::Weakened;
    for flag in health.risk_flags.iter().filter(|flag| flag.severity > Severity::Info) {
        let is_said = flag.code == flags::verification_failed::FLAG.code
            || flag.code == flags::tests_weakened::FLAG.code && is_weakened
            || facts.iter().any(|earlier| earlier.text.contains(&flag.detail));
        if !is_said {
            facts.push(Fact {
                weight: if flag.severity == Severity::Critical {
                    Weight::Grave
                } else {
                    Weight::Warning
                },
                text: format!("{}: {}", flag.label, flag.detail),
                seq: flag.evidence.last().copied(),
            });
        }
    }
    facts
}
