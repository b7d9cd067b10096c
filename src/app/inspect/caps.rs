//! What all sessions together have spent lately, and how near that is to the caps.

use serde::{Deserialize, Serialize};

use crate::app::context::Context;
use crate::config::Calendar;
use crate::error::Result;
use crate::model::event::Timestamp;
use crate::model::health::Share;
use crate::model::policy::{Cap, Policy};
use crate::store::Whose;

/// A cap of the default policy, in its present period.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CapUse {
    pub cap: Cap,
    /// With what approvals have added for this period.
    pub limit_usd: f64,
    /// What the limit is compared with, which has a guess for any model with no price.
    pub counted_usd: f64,
    pub known_cost_usd: f64,
    pub cost_is_estimate: bool,
    pub cost_is_lower_bound: bool,
}

impl CapUse {
    /// How much of the cap is used, where 1 is all.
    pub fn share(&self) -> f64 {
        if self.limit_usd > 0.0 { self.counted_usd / self.limit_usd } else { 1.0 }
    }
}

/// Whether `spent`, which is all spending from `since` on, is known to be too low.
pub fn is_lower_bound(context: &Context, spent: &Share, since: Timestamp) -> Result<bool> {
    if spent.has_unpriced || !spent.is_estimated {
        return Ok(spent.has_unpriced);
    }
    context.store.has_undercounted_since(since)
}

pub fn caps(context: &Context) -> Result<Vec<CapUse>> {
    let mut policy: Policy = context.store.policy_for(&Whose::folder(None, None))?;
    let mut caps = Vec::new();
    for cap in Cap::ALL.iter().copied() {
        if policy.limit(cap.setting()).is_none() {
            continue;
        }
        policy = context.with_raised(policy, cap)?;
        let Some(limit_usd) = policy.limit(cap.setting()) else { continue };
        let since = Calendar::Local.start_of(cap, context.now());
        let spent = context.store.spent_between(since, context.now())?;
        caps.push(CapUse {
            cap,
            limit_usd,
            counted_usd: spent.cost_for_limits().usd(),
            known_cost_usd: spent.known_cost.unwrap_or_default().usd(),
            cost_is_estimate: spent.is_estimated,
            cost_is_lower_bound: is_lower_bound(context, &spent, since)?,
        });
    }
    Ok(caps)
}
