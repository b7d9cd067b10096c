//! Shares a report's spending among the tools that brought it about.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde::{Deserialize, Serialize};

use super::cost::each_tool_share;
use super::each_session::{Memo, each_changed_session, each_session};
use crate::app::context::Context;
use crate::error::Result;
use crate::model::event::Timestamp;
use crate::model::health::Share;
use crate::store::{MemoKind, SessionKey, SessionRow, Spending};

pub const NOT_ITEMISED: &str = "(not itemised)";

/// What a report has taken of one session's spending.
pub struct Taken {
    pub account: i64,
    /// Each with its model.
    pub minutes: Vec<(Timestamp, Option<String>, Share)>,
}

#[derive(Serialize, Deserialize)]
struct ToolShare {
    /// Of a sum, the latest.
    minute: Timestamp,
    model: Option<String>,
    tool: String,
    share: Share,
}

#[derive(Serialize, Deserialize)]
struct Itemised {
    minutes: BTreeSet<Timestamp>,
    shares: Vec<ToolShare>,
}

fn start_of_minute(at: Timestamp) -> Timestamp {
    Timestamp::from_micros(at.micros() - at.micros().rem_euclid(60_000_000))
}

fn itemise(context: &Context, row: &SessionRow, by_minute: bool) -> Result<Memo<Itemised>> {
    let mut minutes = BTreeSet::new();
    let mut sums = BTreeMap::<_, (Timestamp, Share)>::new();
    let had_every_body = each_tool_share(context, row, |at, model, tool, share| {
        let minute = start_of_minute(at);
        minutes.insert(minute);
        let key = (by_minute.then_some(minute), model.map(str::to_owned), tool.to_owned());
        let (latest, sum) = sums.entry(key).or_insert((minute, Share::default()));
        *latest = minute.max(*latest);
        sum.add(share);
    })?;
    let shares = sums.into_iter().map(|((_, model, tool), (minute, share))| ToolShare {
        minute,
        model,
        tool,
        share,
    });
    let value = Itemised { minutes, shares: shares.collect() };
    Ok(Memo { value, is_lasting: had_every_body || !context.stores_bodies() })
}

/// Visits each tool's share. `is_one_period` tells whether two minutes fall into the same row of the report.
pub fn share_out(
    context: &Context,
    taken: &BTreeMap<SessionKey, Taken>,
    is_one_period: &dyn Fn(Timestamp, Timestamp) -> bool,
    visit: &mut dyn FnMut(&Spending<'_>, &str),
) -> Result<()> {
    let rows: Vec<_> =
        taken.keys().map(|key| context.store.session_by_key(*key)).collect::<Result<_>>()?;
    let sums = each_changed_session(context, MemoKind::ToolShares, &rows, |context, row| {
        itemise(context, row, false)
    })?;
    // A session's sums will do, unless the report takes only a part of it or cuts it into periods.
    let mut found = HashMap::new();
    let mut cut = Vec::new();
    for (row, sums) in rows.into_iter().zip(sums) {
        let minutes =
            BTreeSet::from_iter(taken[&row.key].minutes.iter().map(|(minute, ..)| *minute));
        let ends = sums.minutes.first().zip(sums.minutes.last());
        if sums.minutes.is_subset(&minutes) && ends.is_none_or(|(a, b)| is_one_period(*a, *b)) {
            found.insert(row.key, sums);
        } else {
            cut.push(row);
        }
    }
    let by_minute = each_session(context, &cut, |context, row| itemise(context, row, true))?;
    for (row, Memo { mut value, .. }) in cut.iter().zip(by_minute) {
        let minutes =
            BTreeSet::from_iter(taken[&row.key].minutes.iter().map(|(minute, ..)| *minute));
        value.shares.retain(|share| minutes.contains(&share.minute));
        found.insert(row.key, value);
    }
    for (key, Taken { account, minutes }) in taken {
        let Some(itemised) = found.get(key) else { continue };
        let mut add = |minute: &Timestamp, model: &Option<String>, share: &Share, tool: &str| {
            let model = model.as_deref();
            visit(&Spending { account: *account, minute: *minute, model, share: *share }, tool);
        };
        for ToolShare { minute, model, tool, share } in &itemised.shares {
            add(minute, model, share, tool);
        }
        // Some agents give only a sum at the end.
        for (minute, model, share) in minutes {
            if !itemised.minutes.contains(minute) {
                add(minute, model, share, NOT_ITEMISED);
            }
        }
    }
    Ok(())
}
