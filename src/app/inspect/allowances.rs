//! How much of each plan's allowance is used, and when it will run out.

use serde::{Deserialize, Serialize};

use crate::app::context::Context;
use crate::error::Result;
use crate::model::event::{Quota, Timestamp};

/// Less of a window than this says nothing about a rate.
const LEAST_SHARE_OF_WINDOW: u64 = 20;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Allowance {
    #[serde(flatten)]
    pub quota: Quota,
    /// At the rate since its window began, if that is before its reset.
    pub runs_out_at: Option<Timestamp>,
}

/// Those whose window is still open.
pub fn allowances(context: &Context) -> Result<Vec<Allowance>> {
    let open = context.store.quotas()?.into_iter().filter(|quota| is_open(quota, context.now()));
    Ok(open.map(|quota| Allowance { runs_out_at: runs_out_at(&quota), quota }).collect())
}

fn window_ms(quota: &Quota) -> Option<u64> {
    quota.window_minutes.map(|minutes| u64::from(minutes) * 60_000)
}

fn is_open(quota: &Quota, now: Timestamp) -> bool {
    let latest_reset = || Some(quota.seen_at.plus_millis(window_ms(quota)?));
    quota.seen_at <= now && quota.resets_at.or_else(latest_reset).is_some_and(|reset| now < reset)
}

fn runs_out_at(quota: &Quota) -> Option<Timestamp> {
    let window = window_ms(quota)?;
    let reset = quota.resets_at?;
    let elapsed = quota.seen_at.millis_since(reset.minus_millis(window));
    if elapsed < window / LEAST_SHARE_OF_WINDOW
        || quota.used_percent <= 0.0
        || quota.used_percent >= 100.0
    {
        return None;
    }
    let left = elapsed as f64 * (100.0 - quota.used_percent) / quota.used_percent;
    Some(quota.seen_at.plus_millis(left.min(window as f64) as u64)).filter(|at| *at < reset)
}

/// Home folders differ between machines, so an account is known by its folder's own name.
fn window_of(quota: &Quota) -> (&str, Option<&str>, &str) {
    (&quota.agent, quota.account_name(), &quota.name)
}

/// A plan is one, on however many machines it is used, so the latest word on it stands.
pub fn keep_latest(all: &mut Vec<Allowance>, others: &[Allowance]) {
    for other in others {
        match all.iter_mut().find(|it| window_of(&it.quota) == window_of(&other.quota)) {
            Some(known) if known.quota.seen_at < other.quota.seen_at => *known = other.clone(),
            Some(_) => {}
            None => all.push(other.clone()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_allowance_runs_out_only_if_its_rate_uses_it_up_before_the_reset() {
        let minute = |count: u64| Timestamp::from_micros(0).plus_millis(count * 60_000);
        let end = |used_percent, seen| {
            let agent = "a".into();
            let name = "n".into();
            runs_out_at(&Quota {
                agent,
                account: None,
                name,
                window_minutes: Some(300),
                used_percent,
                resets_at: Some(minute(300)),
                seen_at: minute(seen),
            })
        };
        assert_eq!(end(50.0, 60), Some(minute(120)));
        assert_eq!(end(80.0, 200), Some(minute(250)));
        assert_eq!([end(10.0, 60), end(0.0, 60), end(100.0, 60), end(9.0, 2)], [None; 4]);
    }
}
