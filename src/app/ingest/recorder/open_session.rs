//! A session while a transaction adds to it: its fold, its current turn and its unsaved spending.

use std::collections::HashSet;

use crate::error::Result;
use crate::model::event::{Envelope, Event, Kind, Origin, stable_hash};
use crate::model::health::{State, TraceStatus};
use crate::sources::Entry;
use crate::store::{Replay, Rewound, SessionRow, Store, TraceKey, TraceRow, UsageBuffer};

pub struct OpenSession {
    pub row: SessionRow,
    pub state: State,
    pub trace: Option<TraceRow>,
    pub ledger: UsageBuffer,
    /// The last event that was stored before it was opened.
    pub opened_at_seq: i64,
    /// The rank of its best witness, once that has been looked up.
    pub witness: Option<u8>,
    /// The latest event that counts as one, which the state has yet to describe.
    pub latest: Option<Envelope>,
    pub has_changed: bool,
    /// Some of its events were removed.
    pub needs_refold: bool,
}

pub fn belongs_to_turn(envelope: &Envelope) -> bool {
    let event = &envelope.event;
    event.trace_id.is_some()
        || event.turn_id.is_some()
        || !matches!(event.kind, Kind::Session(_) | Kind::Process(_) | Kind::Heartbeat(_))
}

impl OpenSession {
    /// Whether `entry` is a log's next event in the current turn, and nothing that a hook has shown.
    pub fn simply_continues(&self, entry: &Entry) -> bool {
        let Event { kind, turn_id, trace_id, .. } = &entry.event;
        let names_a_turn =
            turn_id.is_some() || trace_id.is_some() || matches!(kind, Kind::TurnStart(_));
        entry.origin == Origin::Log
            && self.trace.is_some()
            && !names_a_turn
            && !self.state.calls.recent.iter().any(|call| call.is_from_hook)
    }

    /// Makes the turn that `envelope` belongs to the current one.
    pub fn choose_trace(&mut self, store: &Store, envelope: &Envelope) -> Result<()> {
        let event = &envelope.event;
        let is_start = matches!(event.kind, Kind::TurnStart(_));
        let is_work = matches!(
            event.kind,
            Kind::ToolCall(_) | Kind::Thinking(_) | Kind::Token(_) | Kind::Retrieval(_)
        );
        let generated =
            |turn: &str| format!("tr_{:012x}", stable_hash(&[&self.row.id, turn]) >> 16);
        let next = || store.last_seq().map(|seq| generated(&seq.to_string()));
        let trace_id = match (&mut self.trace, &event.trace_id, &event.turn_id) {
            (Some(current), Some(named), _) if current.trace_id == *named => return Ok(()),
            (_, Some(named), _) => named.clone(),
            (Some(current), None, Some(_)) if current.turn_id == event.turn_id => return Ok(()),
            // A hook showed a call of this turn before the log showed its prompt.
            (Some(current), None, _)
                if is_start && envelope.origin == Origin::Log && current.summary.awaits_start() =>
            {
                current.turn_id.clone_from(&event.turn_id);
                return Ok(());
            }
            (_, None, Some(turn)) => generated(turn),
            _ if is_start => next()?,
            (Some(current), ..)
                if is_work
                    && envelope.origin != Origin::Log
                    && current.summary.status != TraceStatus::Running
                    && !self.state.is_working() =>
            {
                next()?
            }
            (None, ..)
                if is_work
                    || matches!(
                        event.kind,
                        Kind::Usage(_)
                            | Kind::Response(_)
                            | Kind::ToolResult(_)
                            | Kind::ToolOutcome(_)
                    ) =>
            {
                next()?
            }
            _ => return Ok(()),
        };
        self.trace.iter().try_for_each(|trace| store.save_trace(trace))?;
        let known = store.trace_named(self.row.key, &trace_id)?;
        let trace =
            known.map_or_else(|| store.create_trace(self.row.key, &trace_id, envelope), Ok)?;
        self.row.trace = Some(trace.key);
        self.trace = Some(trace);
        Ok(())
    }

    /// Folds all its events again, and drops the traces that no longer have any.
    pub fn refold(&mut self, store: &Store) -> Result<()> {
        store.drop_marks(self.row.key, 0)?;
        store.clear_usage(self.row.key)?;
        self.adopt(
            store,
            store.replay(&self.row, i64::MAX)?,
            store.traces(Some(self.row.key), None)?,
        )
    }

    /// The same when only events after `mark` were removed, which were in `turns`.
    pub fn refold_from(&mut self, store: &Store, mark: i64, turns: &[TraceKey]) -> Result<()> {
        self.save_progress(store)?;
        let rewound = store.rewind(self.row.key, mark, turns)?;
        if self.needs_refold {
            return self.refold(store);
        }
        let Some(Rewound { replay, since }) = rewound else { return self.refold(store) };
        store.drop_marks(self.row.key, mark)?;
        store.clear_usage_since(self.row.key, since)?;
        let keys: HashSet<_> = turns.iter().chain(&replay.last_trace).copied().collect();
        let traces = keys
            .into_iter()
            .filter_map(|key| store.trace(key).transpose())
            .collect::<Result<_>>()?;
        self.adopt(store, replay, traces)
    }

    /// Saves the fold as a point to go back to, if the last is far enough behind.
    pub fn mark(&mut self, store: &Store) -> Result<()> {
        if !store.is_mark_due(self.row.key, &self.state)? {
            return Ok(());
        }
        for latest in self.latest.iter() {
            self.state.describe(latest);
        }
        self.save_progress(store)?;
        store.save_mark(&self.row, &self.state)
    }

    fn save_progress(&mut self, store: &Store) -> Result<()> {
        self.trace.iter().try_for_each(|trace| store.save_trace(trace))?;
        store.save_usage(self.row.key, &self.state, std::mem::take(&mut self.ledger))
    }

    fn adopt(&mut self, store: &Store, mut replay: Replay, traces: Vec<TraceRow>) -> Result<()> {
        self.state = replay.state;
        self.trace = None;
        self.row.trace = replay.last_trace;
        self.ledger = replay.ledger;
        self.opened_at_seq = 0;
        self.has_changed = true;
        for trace in traces {
            let Some(summary) = replay.traces.remove(&trace.key) else {
                store.remove_trace(trace.key)?;
                continue;
            };
            let trace = TraceRow { summary, ..trace };
            store.save_trace(&trace)?;
            if self.row.trace == Some(trace.key) {
                self.trace = Some(trace);
            }
        }
        Ok(())
    }
}
