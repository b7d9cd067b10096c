//! What a policy would have done to stored sessions.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use serde::{Deserialize, Serialize};

use super::calls::RuleFindings;
pub use super::calls::RuleMatch;
use super::candidate::{Candidate, PolicyFollower, Trial};
use super::caps::without_caps;
use super::labels::Labels;
use super::replay::play;
use super::score::{Estimate, Scorecard, Scored, gain};
use crate::app::context::Context;
use crate::app::inspect::{Memos, each_session};
use crate::error::Result;
use crate::model::health::{Breach, Family, Judge, Rule, Share, Tokens};
use crate::model::policy::{Action, Group};
use crate::store::quality::{Filed, Shelf};
use crate::store::{MemoKind, SessionRow};

/// Which top-level sessions to replay. The default is all.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ReplaySelection {
    /// Ids, or prefixes of them.
    pub sessions: Vec<String>,
    /// Only this many of the latest.
    pub latest: Option<usize>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Replayed {
    pub session_id: String,
    pub title: Option<String>,
    #[serde(flatten)]
    pub group: Group,
    pub solved: Option<bool>,
    #[serde(skip)]
    task: String,
    pub steps: u64,
    /// The responses up to the first breach, with the one that it came in.
    pub held_after_step: Option<u64>,
    /// The event that brought the breach.
    pub held_at_seq: Option<i64>,
    pub action: Option<Action>,
    pub breaches: Vec<Breach>,
    pub after_hold: Option<Spending>,
    /// Every call that a tool rule covers, also after the first breach.
    pub rule_matches: Vec<RuleMatch>,
    /// Calls that a rule may cover, whose input was not stored.
    pub unchecked_calls: u64,
    #[serde(skip)]
    events: u64,
}

/// A figure that is not known is None.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Spending {
    pub steps: u64,
    pub total_tokens: Option<u64>,
    pub cost_usd: Option<f64>,
    pub cost_is_estimate: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Totals {
    pub policy: String,
    pub replayed: usize,
    /// Those that had to be read: none after a hold, and none of a session that never came to a limit.
    pub events_read: u64,
    /// Sessions that breached the policy, and those among them that it would only have warned.
    pub held: usize,
    pub only_warned: usize,
    pub by_breach: BTreeMap<Rule, usize>,
    /// The sum of what is known; `unpriced` held sessions add no cost to it.
    pub after_hold: Spending,
    pub unpriced: usize,
    /// None when no session has an outcome.
    pub score: Option<Scorecard>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Simulation {
    #[serde(flatten)]
    pub totals: Totals,
    /// The sections of the policy file that fit none of these sessions, as a misspelt name would.
    pub unused_sections: Vec<Group>,
    pub sessions: Vec<Replayed>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Comparison {
    #[serde(flatten)]
    pub candidate: Simulation,
    pub against: Simulation,
    /// In points, candidate less the other.
    pub steps_saved_gain: Option<Estimate>,
}

impl ReplaySelection {
    fn rows(&self, context: &Context) -> Result<Vec<SessionRow>> {
        let store = &context.store;
        if self.sessions.is_empty() {
            return store.recent_sessions(self.latest);
        }
        let mut seen = std::collections::HashSet::new();
        let named = self.sessions.iter().map(|typed| store.root_of(store.find_session(typed)?));
        named.filter(|row| row.as_ref().map_or(true, |row| seen.insert(row.key))).collect()
    }
}

/// With [`ReplaySelection::latest`] it is cheap enough to run as a limit is typed.
pub fn simulate(
    context: &Context,
    candidate: &Candidate,
    selection: &ReplaySelection,
) -> Result<Simulation> {
    simulate_rows(context, candidate, &selection.rows(context)?)
}

pub fn compare(
    context: &Context,
    candidate: &Candidate,
    other: &Candidate,
    selection: &ReplaySelection,
) -> Result<Comparison> {
    let rows = selection.rows(context)?;
    let candidate = simulate_rows(context, candidate, &rows)?;
    let against = simulate_rows(context, other, &rows)?;
    let steps_saved_gain = gain(&scored(&candidate.sessions), &scored(&against.sessions));
    Ok(Comparison { candidate, against, steps_saved_gain })
}

pub fn record(context: &Context, totals: &Totals) -> Result<()> {
    super::archive(context)?.file(Shelf::Simulations, &totals.policy, context.now(), totals)?;
    Ok(())
}

/// The newest first.
pub fn history(context: &Context, most: u32) -> Result<Vec<Filed<Totals>>> {
    super::archive(context)?.newest(Shelf::Simulations, None, most)
}

pub(super) fn simulate_rows(
    context: &Context,
    candidate: &Candidate,
    rows: &[SessionRow],
) -> Result<Simulation> {
    let trial = Trial::new(&context.store, candidate)?;
    let labels = Labels::load(context)?;
    let memos = Memos::open(context, MemoKind::RuleMatches, rows)?;
    let known = memos.read();
    let replays = each_session(context, rows, |context, row| {
        let whole = context.store.family(row)?;
        let known = known.get(&row.key);
        let found = RuleFindings::of(context, row, &whole, &trial.policy(&whole), known)?;
        Ok((replay(context, row, &whole, &found, &trial, &labels)?, found))
    })?;
    let findings = rows.iter().map(|row| row.key).zip(replays.iter().map(|(_, found)| found));
    memos.keep(findings.filter(|(key, found)| found.is_worth_keeping(known.get(key))));
    let sessions = Vec::from_iter(replays.into_iter().map(|(replayed, _)| replayed));
    let groups = candidate
        .instead
        .iter()
        .flat_map(|(_, layer)| &layer.sections)
        .map(|section| &section.group);
    let unused_sections = groups
        .filter(|group| !sessions.iter().any(|it| group.includes(&it.group)))
        .cloned()
        .collect();
    Ok(Simulation { totals: totals(candidate, &sessions), unused_sections, sessions })
}

fn replay(
    context: &Context,
    row: &SessionRow,
    whole: &Family,
    found: &RuleFindings,
    trial: &Trial,
    labels: &Labels,
) -> Result<Replayed> {
    let mut follower = PolicyFollower::default();
    let mut breaches = Vec::new();
    let mut held_at_seq = None;
    let mut at_hold = None;
    let mut events = 0;
    let has_one_policy = trial.is_uniform && whole.state.is_ours();
    let policy = trial.policy(whole);
    let rule_matches = found.matches.clone();
    let mut caps = trial.ledger.follower(&context.store, whole, &policy)?;
    let may_be_cleared = has_one_policy && rule_matches.is_empty() && caps.is_none();
    if !(may_be_cleared && Judge::new(without_caps(policy)).clears(whole)) {
        let played = play(&context.store, row, |moment| {
            let judge = follower.at(moment, trial);
            if let Some(caps) = &mut caps {
                caps.update(moment, &mut judge.policy);
            }
            breaches = judge.verdict(moment.family, moment.now);
            if let Some(found) = rule_matches.iter().find(|found| found.seq == moment.envelope.seq)
            {
                breaches.push(Breach::of_tool_rule(
                    format!("{} `{}`", found.reason, found.call),
                    found.seq,
                    &moment.state.id,
                ));
            }
            held_at_seq = (!breaches.is_empty()).then_some(moment.envelope.seq);
            if breaches.is_empty() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        })?;
        at_hold = held_at_seq.map(|_| played.family.spend().total());
        events = played.events;
    }
    let total = whole.spend().total();
    let outcome = labels.of(whole);
    Ok(Replayed {
        session_id: row.id.clone(),
        title: whole.state.about.best_title().cloned(),
        group: whole.state.about.group(),
        solved: outcome.as_ref().map(|outcome| outcome.solved),
        task: outcome.map(|outcome| outcome.task).unwrap_or_default(),
        steps: total.responses,
        held_after_step: at_hold.map(|share| share.responses),
        held_at_seq,
        action: breaches.iter().map(|breach| breach.action).max(),
        breaches,
        after_hold: at_hold.map(|before| Spending::between(&before, &total)),
        rule_matches,
        unchecked_calls: found.unchecked,
        events,
    })
}

impl Spending {
    fn between(before: &Share, total: &Share) -> Self {
        let tokens_before = before.tokens.map_or(0, Tokens::total);
        Self {
            steps: total.responses.saturating_sub(before.responses),
            total_tokens: total.tokens.map(|tokens| tokens.total().saturating_sub(tokens_before)),
            cost_usd: total
                .cost_usd()
                .map(|usd| in_dollars(usd - before.cost_usd().unwrap_or(0.0))),
            cost_is_estimate: total.is_estimated,
        }
    }

    pub(super) fn plus(self, other: Self) -> Self {
        Self {
            steps: self.steps + other.steps,
            total_tokens: [self.total_tokens, other.total_tokens]
                .into_iter()
                .flatten()
                .reduce(u64::saturating_add),
            cost_usd: [self.cost_usd, other.cost_usd]
                .into_iter()
                .flatten()
                .reduce(|a, b| in_dollars(a + b)),
            cost_is_estimate: self.cost_is_estimate || other.cost_is_estimate,
        }
    }

    pub(super) fn of(share: &Share) -> Self {
        Self::between(&Share::default(), share)
    }
}

/// Without the dust that adding floats leaves.
fn in_dollars(usd: f64) -> f64 {
    (usd.max(0.0) * 1e8).round() / 1e8
}

fn scored(sessions: &[Replayed]) -> Vec<Scored<'_>> {
    let labelled = sessions.iter().filter_map(|session| Some((session, session.solved?)));
    labelled
        .map(|(session, solved)| Scored {
            task: &session.task,
            solved,
            steps: session.steps,
            held: session.after_hold.is_some().into(),
            steps_after: session.after_hold.map_or(0.0, |after| after.steps as f64),
        })
        .collect()
}

fn totals(candidate: &Candidate, sessions: &[Replayed]) -> Totals {
    let mut by_breach = BTreeMap::new();
    for breach in sessions.iter().flat_map(|session| &session.breaches) {
        *by_breach.entry(breach.code).or_default() += 1;
    }
    let held = sessions.iter().filter_map(|session| session.after_hold);
    let scored = scored(sessions);
    Totals {
        policy: candidate.describe(),
        replayed: sessions.len(),
        events_read: sessions.iter().map(|session| session.events).sum(),
        held: held.clone().count(),
        only_warned: sessions.iter().filter(|session| session.action == Some(Action::Warn)).count(),
        by_breach,
        unpriced: held.clone().filter(|after| after.cost_usd.is_none()).count(),
        after_hold: held.fold(Spending::default(), Spending::plus),
        score: (!scored.is_empty()).then(|| Scorecard::of(&scored)),
    }
}
