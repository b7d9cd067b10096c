//! Groups what keeps going wrong across sessions, and keeps the operator's decision on each fault.

mod sightings;

use std::collections::{BTreeMap, HashSet};

use serde::{Deserialize, Serialize};

use self::sightings::WholeSighting;
pub use self::sightings::{Sighting, Trouble};
use super::candidate::{Candidate, Trial};
use super::runs::RunFilter;
use super::simulate::Spending;
use crate::app::context::Context;
use crate::app::control::Actor;
use crate::app::inspect::{Memo, each_changed_session};
use crate::error::{Error, Result};
use crate::model::event::{Timestamp, words};
use crate::model::health::Share;
use crate::store::MemoKind;
use crate::store::quality::{Filed, Shelf};

const MOST_EVIDENCE: usize = 20;
/// What went wrong in fewer sessions does not keep going wrong.
const FEWEST_SESSIONS: usize = 2;

words! {
    Stance { Open = "open", Accepted = "accepted", Deferred = "deferred", Rejected = "rejected" }
}

#[derive(Clone, Debug, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Decision {
    pub fault_id: String,
    pub title: String,
    pub status: Stance,
    pub reason: Option<String>,
    pub by: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Fault {
    pub fault_id: String,
    pub kind: Trouble,
    pub subject: String,
    pub status: Stance,
    pub sessions: usize,
    pub times: usize,
    /// The responses that it wasted, as far as their cost is known.
    #[serde(flatten)]
    pub cost: Spending,
    pub has_unpriced: bool,
    pub approval_wait_ms: u64,
    pub last_seen_at: Timestamp,
    pub decision: Option<Filed<Decision>>,
    /// How often it was seen after that decision.
    pub came_back: usize,
    /// The latest first.
    pub evidence: Vec<Sighting>,
}

impl Fault {
    /// It is new, or was put off and has happened again, or was accepted.
    pub fn needs_attention(&self) -> bool {
        matches!(self.status, Stance::Open | Stance::Accepted)
            || self.status == Stance::Deferred && self.came_back > 0
    }
}

/// Each fault's sightings, with the top-level session of each.
pub(super) type Sightings = BTreeMap<String, Vec<(usize, Sighting)>>;

pub(super) fn sight(context: &Context, filter: &RunFilter) -> Result<Sightings> {
    let in_force = Candidate::default();
    let trial = Trial::new(&context.store, &in_force)?;
    let rows = filter.rows(context, 0)?;
    let mut by_fault = Sightings::new();
    let decided = decisions(context)?;
    let seen = each_changed_session(context, MemoKind::Sightings, &rows, |context, row| {
        let found = sightings::sightings(context, row, &trial)?;
        Ok(Memo { value: Vec::from_iter(found.into_iter().map(WholeSighting)), is_lasting: true })
    })?;
    for (root, found) in seen.into_iter().enumerate() {
        for WholeSighting(sighting) in found {
            let narrow = Some(sighting.narrow_fault_id())
                .filter(|id| decided.iter().any(|it| it.body.fault_id == *id));
            by_fault
                .entry(narrow.unwrap_or_else(|| sighting.fault_id()))
                .or_default()
                .push((root, sighting));
        }
    }
    Ok(by_fault)
}

/// The latest decision on each fault.
pub(super) fn decisions(context: &Context) -> Result<Vec<Filed<Decision>>> {
    super::archive(context)?.standing(Shelf::Decisions)
}

/// The costliest first.
pub fn faults(context: &Context, filter: &RunFilter) -> Result<Vec<Fault>> {
    let decisions = decisions(context)?;
    let each = |(fault_id, sightings): (String, _)| {
        let decision =
            decisions.iter().find(|decision| decision.body.fault_id == fault_id).cloned();
        fault(fault_id, sightings, decision)
    };
    let mut faults: Vec<_> = sight(context, filter)?.into_iter().filter_map(each).collect();
    let weight = |fault: &Fault| {
        (fault.cost.cost_usd.unwrap_or(0.0), fault.cost.steps, fault.approval_wait_ms, fault.times)
    };
    faults.sort_by(|a, b| weight(b).partial_cmp(&weight(a)).unwrap_or(std::cmp::Ordering::Equal));
    Ok(faults)
}

fn fault(
    fault_id: String,
    sightings: Vec<(usize, Sighting)>,
    decision: Option<Filed<Decision>>,
) -> Option<Fault> {
    let (roots, mut evidence): (HashSet<_>, Vec<_>) = sightings.into_iter().unzip();
    if roots.len() < FEWEST_SESSIONS && decision.is_none() {
        return None;
    }
    evidence.sort_by_key(|sighting| std::cmp::Reverse((sighting.at, sighting.seq)));
    let mut cost = Share::default();
    for sighting in evidence.iter() {
        cost.add(&sighting.cost);
    }
    let latest = evidence.first()?;
    Some(Fault {
        fault_id,
        kind: latest.trouble,
        subject: latest.subject.clone(),
        status: decision.as_ref().map_or(Stance::Open, |decision| decision.body.status),
        sessions: roots.len(),
        times: evidence.len(),
        cost: Spending::of(&Share { has_unpriced: false, ..cost }),
        has_unpriced: evidence
            .iter()
            .any(|it| it.cost.responses > 0 && it.cost.known_cost.is_none()),
        approval_wait_ms: evidence.iter().map(|sighting| sighting.wait_ms).sum(),
        last_seen_at: latest.at,
        came_back: decision
            .as_ref()
            .map_or(0, |made| evidence.iter().filter(|it| it.at > made.created_at).count()),
        decision,
        evidence: evidence.into_iter().take(MOST_EVIDENCE).collect(),
    })
}

/// A fault by its id, or a unique prefix of it.
pub fn find(context: &Context, typed: &str) -> Result<Fault> {
    let mut found = faults(context, &RunFilter::default())?;
    found.retain(|fault| fault.fault_id.starts_with(typed));
    let typed = crate::model::text::head(typed, 80);
    if found.len() > 1 {
        return Err(Error::Invalid(format!("`{typed}` fits more than one fault; type more of it")));
    }
    found
        .pop()
        .ok_or_else(|| Error::NotFound(format!("no fault `{typed}`; `sb improve list` shows them")))
}

/// An accepted fault is from then on a case of the suite that `sb eval run` runs by itself.
pub fn decide(
    context: &Context,
    fault: &Fault,
    status: Stance,
    reason: Option<&str>,
    actor: &Actor,
) -> Result<Filed<Decision>> {
    let decision = Decision {
        fault_id: fault.fault_id.clone(),
        title: format!("{}: {}", fault.kind, fault.subject),
        status,
        reason: reason.map(|reason| crate::model::text::secrets::redact(reason).into_owned()),
        by: actor.name.clone(),
    };
    super::archive(context)?.file(Shelf::Decisions, &fault.fault_id, context.now(), decision)
}
