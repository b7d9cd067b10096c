//! Why a session cost what it did. Each breakdown adds up to the total.

mod cache;
mod filling;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub use self::cache::{CacheWatch, Cause, Miss, Warmth};
use self::filling::{Bill, Filling, Part, Portion, WHOLE};
use crate::app::context::Context;
use crate::error::Result;
use crate::model::event::{Kind, Timestamp};
use crate::model::health::{Share, State, Tokens};
use crate::model::pricing::Money;
use crate::model::text::markdown::plain;
use crate::store::{EventFilter, SessionRow};

/// Less than this is what adding floats leaves.
const DUST_USD: f64 = 1e-9;

#[derive(Debug, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Cost {
    pub session_id: String,
    /// With its subagents. None if some model has no price; the breakdowns then add up to `known_cost_usd`.
    pub cost_usd: Option<f64>,
    pub known_cost_usd: Option<f64>,
    pub cost_is_estimate: bool,
    pub cost_is_lower_bound: bool,
    pub by_kind: BTreeMap<String, f64>,
    /// The dearest first. Each is an estimate.
    pub contributors: Vec<Contributor>,
    /// With its subagents'.
    pub cache_misses: Vec<Miss>,
    /// The prompt of each of its own responses.
    pub context: Vec<ContextPoint>,
    pub cache: Option<Warmth>,
}

#[derive(Debug, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Contributor {
    pub label: String,
    /// What it put into the context, counted once. For output and subagents, their tokens without the cache.
    pub tokens: u64,
    /// For every response that carried it.
    pub cost_usd: f64,
    /// The event that it is, if it is one.
    pub seq: Option<i64>,
}

#[derive(Debug, Serialize, Deserialize, schemars::JsonSchema)]
pub struct ContextPoint {
    pub seq: i64,
    pub ts: Timestamp,
    pub tokens: u64,
}

/// One response, and who pays for it.
struct Charge<'a> {
    seq: i64,
    ts: Timestamp,
    model: Option<&'a str>,
    /// Its prompt, if it is a step of the conversation.
    context_tokens: Option<u64>,
    share: Share,
    bill: Bill,
    portions: Vec<(Part, Portion)>,
}

/// Reads each of one session's own events once.
fn walk(
    context: &Context,
    row: &SessionRow,
    mut visit: impl FnMut(Charge<'_>),
) -> Result<(Filling, CacheWatch)> {
    let prices = &context.store.prices;
    let mut state = State::terse(&row.id);
    let mut filling = Filling::default();
    let mut cache = CacheWatch::default();
    context.store.each_event(row.key, &EventFilter::default(), |mut envelope, _| {
        let counted_before = state.spend().seq;
        state.fold(&envelope, prices);
        cache.take(&envelope, state.about.model.as_deref(), prices);
        match &envelope.event.kind {
            // The fold leaves out usage that another supervisor's tables only retell.
            Kind::Usage(usage) if state.spend().seq > counted_before => {
                let seq = envelope.seq;
                let ts = envelope.ts;
                let model = usage.billed_model(state.about.model.as_deref());
                let share = Share::of(usage, model, ts, prices);
                let context_tokens = cache::is_step(usage).then(|| usage.prompt_tokens());
                let bill = Bill::of(usage, model, ts, &share, prices);
                let portions = filling.charge(usage);
                visit(Charge { seq, ts, model, context_tokens, share, bill, portions });
            }
            _ => {
                // A body that cannot be read leaves its preview to go by.
                let _ = context.restore(std::slice::from_mut(&mut envelope));
                filling.lacks_a_body |= !envelope.event.digest.bodies.is_empty();
                filling.add(&mut envelope);
            }
        }
    })?;
    Ok((filling, cache))
}

/// One session's own misses, as [`cost`] finds them, without reading what it said and did.
pub fn cache_misses(context: &Context, row: &SessionRow) -> Result<Vec<Miss>> {
    let prices = &context.store.prices;
    let mut state = State::terse(&row.id);
    let mut cache = CacheWatch::default();
    context.store.each_cache_event(row.key, |envelope| {
        state.fold(&envelope, prices);
        cache.take(&envelope, state.about.model.as_deref(), prices);
    })?;
    Ok(cache.misses)
}

pub fn cost(context: &Context, row: &SessionRow) -> Result<Cost> {
    let store = &context.store;
    let family = store.family(row)?;
    let total = family.spend().total();
    let mut cost = Cost {
        session_id: row.id.clone(),
        cost_usd: total.cost_usd(),
        known_cost_usd: total.known_cost.map(Money::usd),
        cost_is_estimate: total.is_estimated,
        cost_is_lower_bound: family.is_cost_lower_bound(),
        by_kind: BTreeMap::new(),
        contributors: Vec::new(),
        cache_misses: Vec::new(),
        context: Vec::new(),
        cache: None,
    };
    for member in store.family_rows(row.clone())? {
        let is_own = member.key == row.key;
        let mut by_part = BTreeMap::<Part, f64>::new();
        let mut output_tokens = 0;
        let (filling, cache) = walk(context, &member, |charge| {
            cost.add_kinds(&charge.bill);
            for (part, portion) in charge.portions {
                *by_part.entry(part).or_default() += portion.usd(&charge.bill);
            }
            output_tokens += charge.share.tokens.map_or(0, |tokens| tokens.output);
            if is_own && let Some(tokens) = charge.context_tokens {
                cost.context.push(ContextPoint { seq: charge.seq, ts: charge.ts, tokens });
            }
        })?;
        if is_own {
            cost.cache = cache.warmth(&store.prices);
            for (part, cost_usd) in by_part {
                let tokens = if part == Part::Output {
                    output_tokens
                } else {
                    filling.brought.get(&part).map_or(0, |it| it.round() as u64)
                };
                let seq = if let Part::LargeResult { seq, .. } = part { Some(seq) } else { None };
                let label = part.label().replace(
                    &format!(" {}/", family.state.about.cwd.as_deref().unwrap_or("/")),
                    " ",
                );
                cost.contributors.push(Contributor { label, tokens, cost_usd, seq });
            }
        }
        cost.cache_misses.extend(cache.misses);
    }
    for child in &family.children {
        let spent = child.spend().total();
        let title = child.state.about.best_title().unwrap_or(&child.state.id);
        cost.contributors.push(Contributor {
            label: format!("subagent: {}", plain(title)),
            tokens: spent.tokens.map_or(0, Tokens::total),
            cost_usd: spent.known_cost.unwrap_or_default().usd(),
            seq: None,
        });
    }
    cost.settle();
    Ok(cost)
}

impl Cost {
    fn add_kinds(&mut self, bill: &Bill) {
        let Bill { input, output, cache_read, cache_write, web_search } = *bill;
        for (kind, usd) in [
            ("input", input),
            ("output", output),
            ("cache_read", cache_read),
            ("cache_write", cache_write),
            ("web_search", web_search),
        ] {
            if usd > 0.0 {
                *self.by_kind.entry(kind.into()).or_default() += usd;
            }
        }
    }

    /// Names what the agent reported only as a sum, and puts the lists in order.
    fn settle(&mut self) {
        let total = self.known_cost_usd.unwrap_or(0.0);
        let rest = total - self.by_kind.values().sum::<f64>();
        if rest > DUST_USD {
            self.by_kind.insert("not_itemised".into(), rest);
        }
        let rest = total - self.contributors.iter().map(|it| it.cost_usd).sum::<f64>();
        if rest > DUST_USD {
            self.contributors.push(Contributor {
                label: Part::NotItemised.label(),
                tokens: 0,
                cost_usd: rest,
                seq: None,
            });
        }
        self.contributors.retain(|it| it.tokens > 0 || it.cost_usd > DUST_USD);
        self.contributors
            .sort_by(|a, b| b.cost_usd.total_cmp(&a.cost_usd).then(b.tokens.cmp(&a.tokens)));
        self.cache_misses.sort_by_key(|miss| (miss.ts, miss.seq));
    }
}

/// One session's own spending, as each tool's share of each response: its time, its model, the tool and the share.
/// Returns whether every long field was there to go by.
pub fn each_tool_share(
    context: &Context,
    row: &SessionRow,
    mut visit: impl FnMut(Timestamp, Option<&str>, &str, &Share),
) -> Result<bool> {
    let walked = walk(context, row, |Charge { ts, model, share, bill, portions, .. }| {
        let mut by_tool = BTreeMap::<String, Portion>::new();
        for (part, portion) in portions {
            let sum = by_tool.entry(part.tool()).or_default();
            *sum = Portion {
                fresh: sum.fresh + portion.fresh,
                read: sum.read + portion.read,
                output: sum.output + portion.output,
            };
        }
        for (tool, portion) in by_tool {
            let part = |count: u64, share: f64| (count as f64 * share).round() as u64;
            let tokens = share.tokens.map(|it| Tokens {
                input: part(it.input, portion.fresh),
                cache_creation: part(it.cache_creation, portion.fresh),
                cache_read: part(it.cache_read, portion.read),
                output: part(it.output, portion.output),
            });
            // A cost that list prices cannot take apart goes by the tokens.
            let by_tokens = |cost: Money| {
                cost.usd()
                    * tokens.zip(share.tokens).map_or(portion.output, |(own, all)| {
                        own.processed() as f64 / all.processed().max(1) as f64
                    })
            };
            let known_cost = share.known_cost.map(|cost| {
                Money::from_usd(if WHOLE.usd(&bill) > 0.0 {
                    portion.usd(&bill)
                } else {
                    by_tokens(cost)
                })
            });
            let responses = if portion.output > 0.0 { share.responses } else { 0 };
            visit(
                ts,
                model,
                &tool,
                &Share { responses, tokens, known_cost, is_estimated: true, ..share },
            );
        }
    });
    Ok(!walked?.0.lacks_a_body)
}
