//! Stores telemetry so that the order in which it arrives, and any repeats, change nothing.

use std::collections::{BTreeMap, BTreeSet};

use super::Recorder;
use crate::error::Result;
use crate::model::event::{Envelope, Identity, Kind, Origin, Timestamp};
use crate::sources::{Entry, SourceRank, Telemetry};
use crate::store::{SHARED_CLAIM, WITNESS_CLAIM};

/// Whether a mark is due is asked at the start of each batch, and again after this many events.
const MARK_STRIDE: usize = 128;

/// By time, then in the order of a turn, then by anything that never changes.
fn place(entry: &Entry) -> (Option<Timestamp>, u8, Option<i64>) {
    let step = match entry.event.kind {
        Kind::Session(_) => 0,
        Kind::TurnStart(_) => 1,
        Kind::Usage(_) => 2,
        Kind::Response(_) => 3,
        Kind::ToolCall(_) => 4,
        Kind::Completed(_) => 6,
        Kind::TurnEnd(_) => 7,
        _ => 5,
    };
    (entry.event.ts, step, entry.identity.map(|identity| identity.hash))
}

/// A stored event as it first came, without the turn that its place in the order gave it.
fn as_entry((envelope, identity, claim): (Envelope, Identity, i64)) -> Entry {
    let mut event = envelope.event;
    event.trace_id.take_if(|id| id.starts_with("tr_"));
    event.turn_id.take_if(|_| !matches!(event.kind, Kind::TurnStart(_)));
    Entry { event, origin: envelope.origin, identity: Some(identity), claim, parent: None }
}

impl Recorder<'_> {
    /// Returns how many events were new.
    pub(super) fn merge(&mut self, mut arrivals: Vec<Telemetry>) -> Result<u64> {
        let of_agents = arrivals
            .iter()
            .filter(|it| !it.is_frame)
            .filter_map(|it| it.entry.event.trace_id.clone());
        for trace in BTreeSet::from_iter(of_agents) {
            arrivals.extend(self.store.take_early(&trace)?.into_iter().map(
                |(event, identity, claim)| Telemetry {
                    entry: Entry { identity: Some(identity), ..Entry::new(event, Origin::Log) },
                    witness: (claim == WITNESS_CLAIM).then_some(SourceRank::Spans),
                    is_frame: false,
                },
            ));
        }
        let named =
            arrivals.iter().rev().filter(|it| !it.lacks_session()).map(|it| &it.entry.event);
        let named: BTreeMap<_, _> = named
            .filter_map(|event| Some((event.trace_id.clone()?, event.session_id.clone())))
            .collect();
        let mut by_session = BTreeMap::<String, Vec<Telemetry>>::new();
        // Frames come last, so that they can see what else their trace has brought.
        arrivals.sort_by_key(|it| it.is_frame);
        for mut arrival in arrivals {
            let trace = arrival.entry.event.trace_id.clone().unwrap_or_default();
            if arrival.is_frame || arrival.lacks_session() {
                let holder = self.store.session_with_trace(&trace)?;
                let is_wanted = holder.is_some()
                    || by_session.contains_key(&trace)
                    || by_session.contains_key(named.get(&trace).unwrap_or(&trace));
                if arrival.is_frame && !is_wanted {
                    self.keep_early(&trace, arrival)?;
                    continue;
                }
                if let Some(owner) = named.get(&trace).cloned().or(holder)
                    && arrival.lacks_session()
                {
                    arrival.entry.event.session_id = owner;
                }
            }
            let event = &mut arrival.entry.event;
            if let Kind::Session(_) = event.kind {
                event.trace_id = None;
                let facts = serde_json::to_string(&event.kind).unwrap_or_default();
                arrival.entry.identity = Some(Identity::in_session(&event.session_id, &[&facts]));
            }
            by_session.entry(event.session_id.clone()).or_default().push(arrival);
        }
        for (trace, owner) in &named {
            let moved = self.dissolve_stand_in(trace, owner)?;
            by_session.entry(owner.clone()).or_default().extend(moved);
        }
        let sessions = by_session.into_iter().filter(|(_, arrivals)| !arrivals.is_empty());
        sessions.map(|(id, arrivals)| self.merge_into(&id, arrivals)).sum()
    }

    /// Its children may be on their way.
    fn keep_early(&self, trace: &str, Telemetry { entry, witness, .. }: Telemetry) -> Result<()> {
        let Entry { mut event, origin, identity, .. } = entry;
        if !self.stores_bodies {
            event.withhold();
        }
        let envelope = Envelope {
            seq: 0,
            ts: event.ts.unwrap_or(self.now),
            received_at: self.now,
            origin,
            event,
        };
        let claim = if witness.is_some() { WITNESS_CLAIM } else { SHARED_CLAIM };
        identity.map_or(Ok(()), |identity| self.store.keep_early(trace, &envelope, identity, claim))
    }

    /// A trace has turned out to belong to `owner`, which gets what was stored under the trace's id.
    fn dissolve_stand_in(&mut self, trace: &str, owner: &str) -> Result<Vec<Telemetry>> {
        let Some(row) = self.store.session(trace)? else { return Ok(Vec::new()) };
        if self.store.witness(row.key)? != SourceRank::Spans as u8 {
            return Ok(Vec::new());
        }
        let taken = self.store.take_telemetry(row.key, Timestamp::from_micros(i64::MIN), 0)?;
        self.store.remove_stand_in(row.key)?;
        if let Some(at) = self.by_id.remove(trace) {
            (self.sessions[at].has_changed, self.sessions[at].needs_refold) = (false, false);
        }
        let entries = taken
            .into_iter()
            .map(as_entry)
            .filter(|entry| !matches!(entry.event.kind, Kind::Session(_)));
        let move_over = |mut entry: Entry| {
            owner.clone_into(&mut entry.event.session_id);
            Telemetry {
                witness: (entry.claim == WITNESS_CLAIM).then_some(SourceRank::Spans),
                entry,
                is_frame: false,
            }
        };
        Ok(entries.map(move_over).collect())
    }

    fn merge_into(&mut self, session_id: &str, arrivals: Vec<Telemetry>) -> Result<u64> {
        let at = self.open(session_id)?;
        let best = self.hear(
            at,
            arrivals.iter().filter_map(|it| it.witness).max().unwrap_or(SourceRank::Spans),
        )?;
        if best == SourceRank::OwnLog as u8 {
            return Ok(0);
        }
        let mut entries = BTreeMap::new();
        for Telemetry { mut entry, witness, .. } in arrivals {
            let Some(identity) = entry.identity else { continue };
            if witness.is_none_or(|witness| witness as u8 == best)
                && self.store.holder_of(identity)?.is_none()
            {
                entry.claim = if witness.is_some() { WITNESS_CLAIM } else { SHARED_CLAIM };
                entries.entry((identity.scope, identity.hash)).or_insert(entry);
            }
        }
        let mut entries: Vec<_> = entries.into_values().collect();
        let new = entries.len() as u64;
        let session = &mut self.sessions[at];
        let earliest = entries.iter().filter_map(|entry| entry.event.ts).min();
        if let Some(earliest) =
            earliest.filter(|earliest| *earliest <= session.state.last_active_at())
        {
            let mark = self.store.mark_before(session.row.key, earliest)?;
            let turns = self.store.turns_after(session.row.key, mark)?;
            let later = self.store.take_telemetry(session.row.key, earliest, mark)?;
            if !later.is_empty() {
                session.refold_from(self.store, mark, &turns)?;
            }
            entries.extend(later.into_iter().map(as_entry));
        }
        entries.sort_by_key(place);
        for (count, entry) in entries.into_iter().enumerate() {
            if count % MARK_STRIDE == 0 {
                self.sessions[at].mark(self.store)?;
            }
            self.record(entry)?;
        }
        Ok(new)
    }

    /// Drops what lesser witnesses have told of a session, and returns the rank of its best.
    pub(super) fn hear(&mut self, at: usize, witness: SourceRank) -> Result<u8> {
        let store = self.store;
        let session = &mut self.sessions[at];
        let known = session.witness.map_or_else(|| store.witness(session.row.key), Ok)?;
        if known < witness as u8 {
            store.set_witness(session.row.key, witness as u8)?;
            let claim = if witness == SourceRank::OwnLog { SHARED_CLAIM } else { WITNESS_CLAIM };
            if known > 0 && store.remove_telemetry(session.row.key, claim)? {
                session.refold(store)?;
            }
        }
        Ok(*session.witness.insert(known.max(witness as u8)))
    }
}
