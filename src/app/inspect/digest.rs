//! What happened while nobody was looking, the worst first.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::filter::Filter;
use super::roster::{Roster, Sort};
use crate::app::context::Context;
use crate::error::Result;
use crate::model::event::Timestamp;
use crate::model::health::{CheckStatus, Need, Severity, Snapshot, flags};
use crate::model::verify::outcome::VerificationStatus;

#[derive(Clone, Debug, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Digest {
    pub since: Timestamp,
    /// Those that were active since then.
    pub sessions: Vec<Snapshot>,
    /// What all sessions have spent since then, as far as that is known.
    pub known_cost_usd: Option<f64>,
    pub cost_is_estimate: bool,
    pub has_unpriced: bool,
    /// For that reason or another, the cost is known to be too low.
    pub cost_is_lower_bound: bool,
}

/// Larger for what needs a person more.
fn gravity(health: &Snapshot) -> impl Ord + use<> {
    let is_grave = |flag: &crate::model::health::RiskFlag| {
        flag.severity == Severity::Critical || flag.code == flags::unsupported_claim::FLAG.code
    };
    (
        health.approvals.waiting || health.needs.is_some_and(|need| need != Need::Reply),
        matches!(
            health.verification.status,
            VerificationStatus::Failing | VerificationStatus::Weakened
        ),
        health.risk_flags.iter().any(is_grave),
        health.last_check.as_ref().is_some_and(|check| check.status == CheckStatus::Error),
        100u8.saturating_sub(health.score),
        health.risky_actions.len(),
        health.last_active_at,
    )
}

/// With `adds_waiting` it has all that need a person, however long they have.
pub fn digest(context: &Context, since: Timestamp, adds_waiting: bool) -> Result<Digest> {
    let filter = Filter { since: Some(since), ..Filter::default() };
    let mut roster = Roster::default();
    let (mut found, _) = roster.find(context, &filter, Sort::default(), usize::MAX)?;
    if adds_waiting {
        for health in roster.current(context)? {
            if health.needs.is_some() && found.iter().all(|it| it.session_id != health.session_id) {
                found.push(health);
            }
        }
    }
    let sessions = found.into_iter().map(Arc::unwrap_or_clone).collect();
    let spent = context.store.spent_between(since, context.now())?;
    let mut digest = Digest {
        since,
        sessions,
        known_cost_usd: spent.known_cost.map(|cost| cost.usd()),
        cost_is_estimate: spent.is_estimated,
        has_unpriced: spent.has_unpriced,
        cost_is_lower_bound: super::caps::is_lower_bound(context, &spent, since)?,
    };
    digest.sort();
    Ok(digest)
}

impl Digest {
    pub fn sort(&mut self) {
        self.sessions.sort_by_key(|health| std::cmp::Reverse(gravity(health)));
    }
}
