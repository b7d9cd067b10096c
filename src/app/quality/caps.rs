//! What all sessions together had spent at each moment of a replay, for the daily and weekly caps.
//!
//! Spending is stored by the minute. So other sessions' spending counts from the start of its
//! minute, and the replayed session's own counts event by event.

use std::collections::HashMap;
use std::sync::OnceLock;

use super::replay::ReplayPoint;
use crate::config::Calendar;
use crate::error::Result;
use crate::model::event::Timestamp;
use crate::model::health::Family;
use crate::model::policy::{Cap, Layer, Policy, SharedSpend, Source, Value};
use crate::store::Store;

const MINUTE_MICROS: i64 = 60_000_000;

struct Entry {
    minute: Timestamp,
    account: i64,
    usd: f64,
    /// The sum of the entries up to and with this one.
    total_usd: f64,
}

#[derive(Default)]
struct Ledger {
    /// In the order of time.
    entries: Vec<Entry>,
    session_ids: HashMap<i64, String>,
}

impl Ledger {
    fn read(store: &Store) -> Result<Self> {
        let mut entries = Vec::new();
        store.each_spending(None, None, |it| {
            let usd = it.share.cost_for_limits().usd();
            entries.push(Entry { minute: it.minute, account: it.account, usd, total_usd: 0.0 });
        })?;
        entries.sort_by_key(|entry| entry.minute);
        let mut total_usd = 0.0;
        for entry in &mut entries {
            total_usd += entry.usd;
            entry.total_usd = total_usd;
        }
        let session_ids = store.accounts()?.into_iter().map(|it| (it.id, it.session_id)).collect();
        Ok(Self { entries, session_ids })
    }

    fn spent_before(&self, at: Timestamp) -> f64 {
        let earlier = &self.entries[..self.entries.partition_point(|entry| entry.minute < at)];
        earlier.last().map_or(0.0, |entry| entry.total_usd)
    }

    /// What the sessions outside `family` spent in this minute.
    fn of_others(&self, minute: Timestamp, family: &Family) -> f64 {
        let members = family.members();
        let is_own = |entry: &Entry| {
            members.iter().any(|it| self.session_ids.get(&entry.account) == Some(&it.id))
        };
        let later = &self.entries[self.entries.partition_point(|entry| entry.minute < minute)..];
        let within = later.iter().take_while(|entry| entry.minute == minute);
        within.filter(|entry| !is_own(entry)).map(|entry| entry.usd).sum()
    }
}

/// Read once for a whole simulation, and only if some session is under a cap.
#[derive(Default)]
pub struct SharedLedger(OnceLock<Ledger>);

fn caps_of(policy: &Policy) -> Vec<(Cap, f64)> {
    Cap::ALL.iter().filter_map(|cap| Some((*cap, policy.limit(cap.setting())?))).collect()
}

impl SharedLedger {
    /// A follower for a session under `policy`. None if no cap can have been reached while it ran.
    pub fn follower(
        &self,
        store: &Store,
        family: &Family,
        policy: &Policy,
    ) -> Result<Option<CapFollower<'_>>> {
        let caps = caps_of(policy);
        if caps.is_empty() {
            return Ok(None);
        }
        let ledger = match self.0.get() {
            Some(ledger) => ledger,
            None => {
                let read = Ledger::read(store)?;
                self.0.get_or_init(|| read)
            }
        };
        let began = family.state.started_at.unwrap_or_default();
        let by_the_end = ledger.spent_before(family.last_active_at().plus_millis(1));
        let may_reach = |(cap, limit): &(Cap, f64)| {
            let since = Calendar::Local.start_of(*cap, began);
            rounded(by_the_end - ledger.spent_before(since)) >= *limit
        };
        let follower = CapFollower { ledger, minute: None, own_usd: 0.0, bases: Vec::new() };
        Ok(caps.iter().any(may_reach).then_some(follower))
    }
}

/// Sums of floats differ in their last digits from the store's exact ones.
fn rounded(usd: f64) -> f64 {
    (usd * 1e6).round() / 1e6
}

/// The same policy with no cap, for a session that [`SharedLedger::follower`] has cleared of them.
pub fn without_caps(policy: Policy) -> Policy {
    let values = Cap::ALL.iter().map(|cap| (cap.setting(), Value::Off)).collect();
    policy.under(&Layer { values, ..Layer::default() }, Source::Session)
}

pub struct CapFollower<'a> {
    ledger: &'a Ledger,
    minute: Option<Timestamp>,
    /// What the session had spent at the event before.
    own_usd: f64,
    /// For each cap, the figure in this minute less the session's own total.
    bases: Vec<SharedSpend>,
}

impl CapFollower<'_> {
    /// Tells `policy` what had been spent at this moment.
    pub fn update(&mut self, moment: &ReplayPoint, policy: &mut Policy) {
        let micros = moment.now.micros();
        let minute = Timestamp::from_micros(micros - micros.rem_euclid(MINUTE_MICROS));
        if self.minute.replace(minute) != Some(minute) {
            let ledger = self.ledger;
            let so_far = ledger.spent_before(minute) + ledger.of_others(minute, moment.family);
            let base = |cap: &Cap| {
                let since = Calendar::Local.start_of(*cap, minute);
                SharedSpend { since, cost_usd: so_far - ledger.spent_before(since) - self.own_usd }
            };
            self.bases = Cap::ALL.iter().map(base).collect();
        }
        self.own_usd = moment.family.spend().total().cost_for_limits().usd();
        for (cap, base) in Cap::ALL.iter().zip(&self.bases) {
            let cost_usd = rounded(base.cost_usd + self.own_usd);
            policy.set_shared_spend(*cap, SharedSpend { cost_usd, ..*base });
        }
    }
}
