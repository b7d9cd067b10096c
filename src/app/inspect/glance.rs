//! All sessions in a few figures, for the cockpit's header and for a status line.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::allowances::{Allowance, allowances};
use super::caps::{CapUse, caps, is_lower_bound};
use crate::app::context::Context;
use crate::error::Result;
use crate::model::event::{Status, Timestamp};
use crate::model::health::{Need, Snapshot, Standing};

/// The burn rate is that of this many whole minutes and the present one.
const BURN_MINUTES: i64 = 10;
const MINUTE_MICROS: i64 = 60_000_000;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Glance {
    /// All that need a person.
    pub need_you: usize,
    /// How many have each need.
    pub needs: BTreeMap<Need, usize>,
    /// Those of them that wait for an approval or a permission.
    pub waiting: usize,
    pub stuck: usize,
    pub running: usize,
    pub paused: usize,
    /// Runs that have ended, and that nobody has looked at.
    pub finished: usize,
    pub quotas: Vec<Allowance>,
    /// Since local midnight. None when something was used and none of it has a price.
    pub today_cost_usd: Option<f64>,
    pub burn_usd_per_hour: Option<f64>,
    pub cost_is_estimate: bool,
    /// Some of today's usage has no price, so the cost is at least this.
    pub has_unpriced: bool,
    /// For that reason or another, the cost is known to be too low.
    pub cost_is_lower_bound: bool,
    /// This machine's.
    pub caps: Vec<CapUse>,
    /// False while `sb off` is in force.
    pub enforcing: bool,
}

/// Counts `sessions`, and adds up the spending of all.
pub fn glance(context: &Context, sessions: &[Arc<Snapshot>]) -> Result<Glance> {
    let now = context.now();
    let count =
        |is_counted: fn(&Snapshot) -> bool| sessions.iter().filter(|it| is_counted(it)).count();
    let since = Timestamp::from_micros(
        (now.micros().div_euclid(MINUTE_MICROS) - BURN_MINUTES) * MINUTE_MICROS,
    );
    let today = context.store.spent_between(context.midnight(), now)?;
    let lately = context.store.spent_between(since, now)?;
    let [today_cost_usd, lately_usd] = [&today, &lately].map(|share| {
        share.known_cost.map(|cost| cost.usd()).or((!share.has_unpriced).then_some(0.0))
    });
    let mut needs = BTreeMap::from_iter(Need::ALL.iter().map(|need| (*need, 0)));
    for need in sessions.iter().filter_map(|it| it.needs) {
        *needs.entry(need).or_default() += 1;
    }
    Ok(Glance {
        need_you: needs.values().sum(),
        needs,
        quotas: allowances(context)?,
        finished: count(|it| it.is_unseen),
        waiting: count(|it| it.status == Status::AwaitingApproval),
        stuck: count(|it| it.state == Standing::Stuck),
        running: count(|it| it.state.is_working()),
        paused: count(|it| it.status == Status::Paused),
        today_cost_usd,
        burn_usd_per_hour: lately_usd.map(|usd| usd * 3.6e6 / now.millis_since(since) as f64),
        cost_is_estimate: today.is_estimated,
        has_unpriced: today.has_unpriced,
        cost_is_lower_bound: is_lower_bound(context, &today, context.midnight())?,
        caps: caps(context)?,
        enforcing: !context.is_switched_off(),
    })
}

/// The sum of those that are known.
pub fn sum_known(a: Option<f64>, b: Option<f64>) -> Option<f64> {
    a.into_iter().chain(b).reduce(|a, b| a + b)
}

impl Glance {
    /// With another machine's figures. Whether `sb` is off is each machine's own affair.
    pub fn plus(mut self, other: &Self) -> Self {
        for (need, count) in &other.needs {
            let sum = self.needs.entry(*need).or_default();
            *sum = sum.saturating_add(*count);
        }
        super::allowances::keep_latest(&mut self.quotas, &other.quotas);
        Self {
            need_you: self.need_you.saturating_add(other.need_you),
            waiting: self.waiting.saturating_add(other.waiting),
            stuck: self.stuck.saturating_add(other.stuck),
            running: self.running.saturating_add(other.running),
            paused: self.paused.saturating_add(other.paused),
            finished: self.finished.saturating_add(other.finished),
            today_cost_usd: sum_known(self.today_cost_usd, other.today_cost_usd),
            burn_usd_per_hour: sum_known(self.burn_usd_per_hour, other.burn_usd_per_hour),
            cost_is_estimate: self.cost_is_estimate || other.cost_is_estimate,
            has_unpriced: self.has_unpriced || other.has_unpriced,
            cost_is_lower_bound: self.cost_is_lower_bound || other.cost_is_lower_bound,
            ..self
        }
    }
}
