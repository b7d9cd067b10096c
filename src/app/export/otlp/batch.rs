//! What is to be sent next: the spans that new events finish, changes of health, and turns that have ended.

use std::collections::{BTreeMap, HashMap};

use super::spans::Spans;
use crate::app::context::Context;
use crate::app::inspect::{self, Pairing};
use crate::error::Result;
use crate::model::event::{Kind, stable_hash};
use crate::model::health::{Share, Snapshot, TraceStatus};
use crate::sources::otlp::wire::Span;
use crate::store::{EventFilter, ExportCursor, Filing, SessionKey, TraceKey};

/// A result's call is looked for this many events back.
const LOOK_BACK: usize = 256;
/// A turn with no recorded end is closed after this long a silence, once its session has stopped.
const SETTLED_MS: u64 = 60_000;
/// The same for a session that still seems to run, and is not held.
const GIVEN_UP_MS: u64 = 60 * 60_000;

pub struct Batch {
    pub spans: Vec<Span>,
    pub cursor: ExportCursor,
    pub has_more: bool,
}

pub fn gather(context: &Context, from: &ExportCursor, most: u32) -> Result<Batch> {
    let store = &context.store;
    let filings = store.filings(None, from.seq, most)?;
    let mut batch =
        Batch { spans: Vec::new(), cursor: from.clone(), has_more: filings.len() == most as usize };
    let mut by_session = BTreeMap::<SessionKey, HashMap<i64, Filing>>::new();
    for filing in filings {
        batch.cursor.seq = filing.seq;
        let trace = filing.trace.map(|key| store.trace(key)).transpose()?.flatten();
        batch
            .cursor
            .open_turns
            .extend(trace.filter(|it| it.summary.first_seq == filing.seq).map(|it| (it.key, 0)));
        by_session.entry(filing.session).or_default().insert(filing.seq, filing);
    }
    for (session, filings) in &by_session {
        batch.add_work(context, *session, from.seq, filings)?;
    }
    for (turn, last_health) in std::mem::take(&mut batch.cursor.open_turns) {
        batch.add_turn(context, turn, last_health)?;
    }
    Ok(batch)
}

impl Batch {
    fn add_work(
        &mut self,
        context: &Context,
        session: SessionKey,
        after: i64,
        filings: &HashMap<i64, Filing>,
    ) -> Result<()> {
        let store = &context.store;
        let health = inspect::health(context, session)?;
        let spans = Spans { health: &health, has_bodies: context.setup.config.exporter.bodies };
        let limit = Some(filings.len() + LOOK_BACK);
        let mut events = store.latest_events(
            session,
            &EventFilter { through_seq: self.cursor.seq, limit, ..EventFilter::default() },
        )?;
        if spans.has_bodies {
            context.restore(&mut events)?;
        }
        let mut pairing = Pairing::new(&store.prices);
        let mut asked_at = None;
        let mut was_open = None;
        for envelope in &events {
            let kind = &envelope.event.kind;
            if let Some(filing) = filings.get(&envelope.seq) {
                was_open.get_or_insert_with(|| {
                    Vec::from_iter(
                        pairing.calls.iter().filter(|it| it.status == "requested").map(|it| it.seq),
                    )
                });
                // Late telemetry gives an event another `seq`, but never another identity.
                let key = &filing.identity.map_or(filing.seq, |identity| identity.hash).to_string();
                self.spans.extend(match kind {
                    Kind::Usage(usage) => {
                        let model = usage.model_name().or(health.model.as_deref());
                        let share = Share::of(usage, model, envelope.ts, &store.prices);
                        Some(spans.response(envelope, key, asked_at, model, &share))
                    }
                    _ => spans.incident(envelope, key),
                });
            }
            if matches!(kind, Kind::TurnStart(_) | Kind::ToolResult(_) | Kind::Usage(_)) {
                asked_at = Some(envelope.ts);
            }
            pairing.take(envelope);
        }
        let was_open = was_open.unwrap_or_default();
        let ended = pairing.calls.iter().filter(|it| it.status != "requested");
        self.spans.extend(
            ended
                .filter(|it| it.seq > after || was_open.contains(&it.seq))
                .map(|call| spans.call(call)),
        );
        Ok(())
    }

    fn add_turn(&mut self, context: &Context, turn: TraceKey, last_health: i64) -> Result<()> {
        let Some(trace) = context.store.trace(turn)? else { return Ok(()) };
        if trace.summary.last_seq > self.cursor.seq && trace.summary.status != TraceStatus::Running
        {
            self.cursor.open_turns.insert(turn, last_health);
            return Ok(());
        }
        let health = inspect::health(context, trace.session)?;
        let now = context.now();
        let spans = Spans { health: &health, has_bodies: context.setup.config.exporter.bodies };
        let summary = trace.summary.clone();
        let line = inspect::line_of(context, trace)?;
        let is_over = summary.status != TraceStatus::Running
            || match line.status {
                TraceStatus::Running => {
                    health.status.is_working()
                        && now.millis_since(health.last_active_at) > GIVEN_UP_MS
                }
                _ => now.millis_since(summary.last_at) > SETTLED_MS,
            };
        if is_over && summary.last_seq <= self.cursor.seq {
            self.spans.push(spans.turn(&line, summary.last_at));
            return Ok(());
        }
        let current =
            if line.status == TraceStatus::Running { trouble(&health) } else { last_health };
        if current != last_health {
            self.spans.push(spans.health(&line.trace_id, now));
        }
        self.cursor.open_turns.insert(turn, current);
        Ok(())
    }
}

/// A hash of what is wrong with a session, and 0 when nothing is.
fn trouble(health: &Snapshot) -> i64 {
    let flags =
        health.risk_flags.iter().flat_map(|flag| [flag.code.as_str(), flag.severity.as_str()]);
    stable_hash(&Vec::from_iter(
        flags.chain(health.breaches.iter().map(|breach| breach.code.as_str())),
    )) as i64
}
