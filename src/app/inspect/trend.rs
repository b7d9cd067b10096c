//! How a session's score and spending have moved, and how fast it spends now.

use serde::{Deserialize, Serialize};

use super::cost::{CacheWatch, Warmth};
use crate::app::context::Context;
use crate::error::Result;
use crate::model::event::{Kind, Timestamp};
use crate::model::health::{Family, Share, State, Tokens, snapshot};
use crate::store::{EventFilter, SessionKey, SessionRow, Store};

const POINTS: usize = 30;
const PACE_WINDOW_MS: u64 = 10 * 60_000;
/// A shorter run says too little about its pace.
const SHORTEST_WINDOW_MS: u64 = 5000;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Trend {
    /// At evenly spaced events, oldest first, under the policy in force now.
    pub scores: Vec<u8>,
    /// The dollars spent between those events, or the tokens where there are no prices.
    pub spending: Vec<f64>,
    pub pace: Option<Pace>,
    pub cache: Option<Warmth>,
}

/// What is used in a minute, going by the last ten.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pace {
    pub tokens: f64,
    pub processed_tokens: f64,
    pub usd: f64,
}

/// Folds a family's events, a stretch at a time.
struct Walk<'a> {
    store: &'a Store,
    since: Timestamp,
    lately: Share,
    session: SessionKey,
    cache: CacheWatch,
}

impl Walk<'_> {
    fn advance(&mut self, family: &mut Family, row: &SessionRow, through_seq: i64) -> Result<()> {
        let store = self.store;
        let state = &mut family.state;
        store.each_event(
            row.key,
            &EventFilter { after_seq: state.last_seq(), through_seq, ..EventFilter::default() },
            |envelope, _| {
                state.fold(&envelope, &store.prices);
                if row.key == self.session {
                    self.cache.take(&envelope, state.about.model.as_deref(), &store.prices);
                }
                if let Kind::Usage(usage) = &envelope.event.kind
                    && envelope.ts >= self.since
                {
                    self.lately.add(&Share::of(
                        usage,
                        state.about.model.as_deref(),
                        envelope.ts,
                        &store.prices,
                    ));
                }
            },
        )?;
        let mut known = std::mem::take(&mut family.children);
        for row in store.subagents(row.key)? {
            let at = known.iter().position(|child| child.state.id == row.id);
            let mut child = at.map_or_else(|| unstarted(&row), |at| known.swap_remove(at));
            self.advance(&mut child, &row, through_seq)?;
            family.children.extend((child.state.last_seq() > 0).then_some(child));
        }
        Ok(())
    }
}

fn unstarted(row: &SessionRow) -> Family {
    Family::new(State::new(&row.id), Vec::new())
}

/// It reads each event once.
pub fn trend(context: &Context, session: SessionKey) -> Result<Trend> {
    let store = &context.store;
    let now = context.now();
    store.read(|| {
        let row = store.session_by_key(session)?;
        let policy = store.policy(&store.family(&store.root_of(row.clone())?)?)?;
        let seqs = store.seqs(session)?;
        let points = POINTS.min(seqs.len());
        let ends = (1..points).map(|point| seqs[point * seqs.len() / points - 1]).chain([i64::MAX]);
        let mut walk = Walk {
            store,
            since: now.minus_millis(PACE_WINDOW_MS),
            lately: Share::default(),
            session,
            cache: CacheWatch::default(),
        };
        let mut family = unstarted(&row);
        let mut scores = Vec::new();
        let mut totals = vec![Share::default()];
        for end in ends {
            walk.advance(&mut family, &row, end)?;
            scores.push(
                snapshot(
                    &family,
                    &policy,
                    if end == i64::MAX { now } else { family.last_active_at() },
                )
                .score,
            );
            totals.push(family.spend().total());
        }
        let has_prices = totals.iter().any(|total| total.known_cost.is_some());
        let tokens = |share: &Share, count: fn(Tokens) -> u64| share.tokens.map_or(0, count) as f64;
        let usd = |share: &Share| share.known_cost.unwrap_or_default().usd();
        let size =
            |share: &Share| if has_prices { usd(share) } else { tokens(share, Tokens::total) };
        let window = now.millis_since(family.state.started_at.unwrap_or(now)).min(PACE_WINDOW_MS);
        let lately = &walk.lately;
        let minutes = window as f64 / 60_000.0;
        let pace = (window >= SHORTEST_WINDOW_MS).then(|| Pace {
            tokens: tokens(lately, Tokens::total) / minutes,
            processed_tokens: tokens(lately, Tokens::processed) / minutes,
            usd: usd(lately) / minutes,
        });
        Ok(Trend {
            scores,
            spending: totals.windows(2).map(|pair| size(&pair[1]) - size(&pair[0])).collect(),
            pace,
            cache: walk.cache.warmth(&store.prices),
        })
    })
}
