//! The record: appending events and reading them back by `seq`.

use rusqlite::{Row, params};

use super::database::{json_column, to_json, unreadable};
use super::{SessionKey, Store, TraceKey};
use crate::error::Result;
use crate::model::event::payload::OperatorMessage;
use crate::model::event::{
    BodyHash, Digest, Effect, Envelope, Event, Identity, Kind, MessageState, Origin, Timestamp,
};

pub struct NewEvent<'a> {
    pub session: SessionKey,
    pub trace: Option<TraceKey>,
    pub identity: Option<Identity>,
    pub claim: i64,
    pub envelope: &'a Envelope,
}

/// The stored event that has some identity.
pub struct Holder {
    pub seq: i64,
    pub session: SessionKey,
    pub claim: i64,
    pub type_name: String,
}

#[derive(Clone, Copy)]
pub struct EventFilter {
    pub after_seq: i64,
    pub through_seq: i64,
    pub trace: Option<TraceKey>,
    pub limit: Option<usize>,
}

impl Default for EventFilter {
    fn default() -> Self {
        Self { after_seq: 0, through_seq: i64::MAX, trace: None, limit: None }
    }
}

macro_rules! select_events {
    ($rest:literal) => {
        concat!(
            "SELECT e.seq, s.session_id, e.ts, e.received_at, e.origin, e.type, e.payload, e.event_id, ",
            "e.fingerprint, e.effect, e.target, e.bodies, t.turn_id, t.trace_id, t.parent_trace_id, e.trace, e.clues ",
            "FROM session_events e CROSS JOIN sessions s ON s.id = e.session LEFT JOIN traces t ON t.id = e.trace ",
            $rest
        )
    };
}

/// The same with no ids, no more of a digest than the target and the bodies, and then the session's key.
macro_rules! select_bare_events {
    ($rest:literal) => {
        concat!(
            "SELECT e.seq, '', e.ts, e.received_at, e.origin, e.type, e.payload, NULL, ",
            "NULL, NULL, e.target, e.bodies, NULL, NULL, NULL, NULL, NULL, e.session FROM session_events e ",
            $rest
        )
    };
}

fn read_envelope(row: &Row) -> rusqlite::Result<Envelope> {
    let word = |column: usize| {
        row.get_ref(column).and_then(|value| Ok(value.as_str_or_null()?.unwrap_or_default()))
    };
    let bodies: Option<Vec<(String, String)>> = json_column(row, 11)?;
    let bodies = bodies
        .into_iter()
        .flatten()
        .filter_map(|(field, hash)| Some((field, u128::from_str_radix(&hash, 16).ok()?)));
    let kind = Kind::read(word(5)?, json_column(row, 6)?).map_err(|cause| unreadable(6, cause))?;
    let call_kind = kind.call().map(|call| crate::sources::vocabulary().kind_of(call.tool()));
    let event = Event {
        session_id: row.get(1)?,
        kind,
        ts: Some(row.get(2)?),
        id: row.get(7)?,
        turn_id: row.get(12)?,
        trace_id: row.get(13)?,
        parent_trace_id: row.get(14)?,
        digest: Digest {
            fingerprint: row.get::<_, Option<i64>>(8)?.map(|bits| bits as u64),
            kind: call_kind,
            effect: Effect::from_word(word(9)?),
            target: row.get(10)?,
            clues: json_column::<Option<_>>(row, 16)?.unwrap_or_default(),
            bodies: bodies.collect(),
        },
    };
    let origin = Origin::from_word(word(4)?).unwrap_or(Origin::Import);
    Ok(Envelope { seq: row.get(0)?, ts: row.get(2)?, received_at: row.get(3)?, origin, event })
}

fn limit(filter: &EventFilter) -> i64 {
    filter.limit.and_then(|limit| i64::try_from(limit).ok()).unwrap_or(-1)
}

impl Store {
    /// Returns false, and stores nothing, if an event has its identity.
    pub fn append(&self, new: &NewEvent<'_>) -> Result<bool> {
        let Envelope { seq, ts, received_at, origin, event, .. } = new.envelope;
        let digest = &event.digest;
        let bodies: Vec<_> =
            digest.bodies.iter().map(|(field, hash)| (field, format!("{hash:x}"))).collect();
        let sql = "INSERT INTO session_events (seq, session, trace, ts, received_at, origin, type, id_scope, id_hash, \
                   claim, fingerprint, effect, target, bodies, event_id, payload, clues) \
                   VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) \
                   ON CONFLICT (id_scope, id_hash) WHERE id_scope IS NOT NULL DO NOTHING";
        let row = params![
            seq,
            new.session.0,
            new.trace.map(|trace| trace.0),
            ts,
            received_at,
            origin.as_str(),
            event.kind.name(),
            new.identity.map(|identity| identity.scope),
            new.identity.map(|identity| identity.hash),
            new.claim,
            digest.fingerprint.map(|bits| bits as i64),
            digest.effect.map(Effect::as_str),
            digest.target,
            (!bodies.is_empty()).then(|| to_json(&bodies)).transpose()?,
            event.id,
            to_json(&event.kind)?,
            (!digest.clues.is_empty()).then(|| to_json(&digest.clues)).transpose()?,
        ];
        Ok(self.db.run(sql, row)? > 0)
    }

    pub fn holder_of(&self, identity: Identity) -> Result<Option<Holder>> {
        let sql = "SELECT seq, session, claim, type FROM session_events WHERE id_scope = ? AND id_hash = ?";
        self.db.one(sql, [identity.scope, identity.hash], |row| {
            Ok(Holder {
                seq: row.get(0)?,
                session: SessionKey(row.get(1)?),
                claim: row.get(2)?,
                type_name: row.get(3)?,
            })
        })
    }

    /// Gives an event that a hook reported the identity that its log has for it.
    pub fn identify(&self, seq: i64, identity: Identity) -> Result<()> {
        let sql = "UPDATE session_events SET id_scope = ?, id_hash = ?, claim = ? WHERE seq = ?";
        self.db.run(sql, [identity.scope, identity.hash, i64::MAX, seq])?;
        Ok(())
    }

    /// Removes a fork's copy of an event, once the session that made it has turned up.
    pub fn remove_copy(&self, seq: i64) -> Result<()> {
        self.db.run("DELETE FROM session_events WHERE seq = ?", [seq])?;
        Ok(())
    }

    /// Removes all that a session's log has given so far, once it proves to be a copy.
    pub fn remove_copies(&self, session: SessionKey) -> Result<()> {
        let sql =
            "DELETE FROM session_events WHERE session = ? AND origin = 'log' AND type != 'session'";
        self.db.run(sql, [session.0])?;
        Ok(())
    }

    /// The hash of each body that was cut from an event, with how the event arrived.
    pub fn each_cut_body(&self, mut visit: impl FnMut(BodyHash, Option<Origin>)) -> Result<()> {
        let sql = "SELECT body.value ->> 1, origin FROM session_events, json_each(bodies) body WHERE bodies IS NOT NULL";
        self.db.each(sql, [], |row| {
            if let Ok(hash) = BodyHash::from_str_radix(row.get_ref(0)?.as_str()?, 16) {
                visit(hash, Origin::from_word(row.get_ref(1)?.as_str()?));
            }
            Ok(())
        })
    }

    /// The operator's messages that are neither delivered nor taken back, oldest first.
    pub fn queued_messages(&self, session: SessionKey) -> Result<Vec<OperatorMessage>> {
        self.messages_where(session, |_| true)
    }

    /// Those for which an agent that was woken at this time was woken.
    pub fn messages_due_at(
        &self,
        session: SessionKey,
        at: Timestamp,
    ) -> Result<Vec<OperatorMessage>> {
        // The hook that delivers them runs a moment before or after the agent logs its prompt.
        const SLACK_MS: u64 = 1500;
        self.messages_where(session, |envelope| match &envelope.event.kind {
            Kind::OperatorMessage(message) if message.is(MessageState::Delivered) => {
                envelope.ts < at.minus_millis(SLACK_MS)
            }
            _ => envelope.ts <= at.plus_millis(SLACK_MS),
        })
    }

    /// Those that are queued, going by the events that `counts`.
    fn messages_where(
        &self,
        session: SessionKey,
        counts: impl Fn(&Envelope) -> bool,
    ) -> Result<Vec<OperatorMessage>> {
        let sql = "SELECT seq FROM session_events INDEXED BY operator_messages \
                   WHERE session = ? AND type = 'operator_message' AND origin = 'control' ORDER BY seq";
        let mut queued: Vec<OperatorMessage> = Vec::new();
        for seq in self.db.all(sql, [session.0], |row| row.get(0))? {
            let Some(envelope) = self.event(seq)?.filter(&counts) else { continue };
            match envelope.event.kind {
                Kind::OperatorMessage(message) if message.is(MessageState::Queued) => {
                    queued.push(message)
                }
                Kind::OperatorMessage(ended) => {
                    queued.retain(|message| message.message_id != ended.message_id)
                }
                _ => {}
            }
        }
        Ok(queued)
    }

    /// The numbers of a session's own events, in order.
    pub fn seqs(&self, session: SessionKey) -> Result<Vec<i64>> {
        self.db.all(
            "SELECT seq FROM session_events WHERE session = ? ORDER BY seq",
            [session.0],
            |row| row.get(0),
        )
    }

    /// Of the session's last event that is older, or 0. It looks back no further than that.
    pub fn last_seq_before(&self, session: SessionKey, ts: Timestamp) -> Result<i64> {
        let sql = "SELECT seq FROM session_events WHERE session = ? AND +ts < ? ORDER BY seq DESC LIMIT 1";
        Ok(self.db.one(sql, params![session.0, ts], |row| row.get(0))?.unwrap_or(0))
    }

    /// The highest that has ever been given.
    pub fn last_seq(&self) -> Result<i64> {
        let sql = "SELECT max(seq, coalesce((SELECT max(seq) FROM session_events), 0)) FROM highest_deleted";
        Ok(self.db.one(sql, [], |row| row.get(0))?.flatten().unwrap_or(0))
    }

    /// A session's events, oldest first, one at a time.
    pub fn each_event(
        &self,
        session: SessionKey,
        filter: &EventFilter,
        mut visit: impl FnMut(Envelope, Option<TraceKey>),
    ) -> Result<()> {
        let sql = select_events!(
            "WHERE e.session = ?1 AND e.seq > ?2 AND e.seq <= ?3 AND (?4 IS NULL OR e.trace = ?4) ORDER BY e.seq LIMIT ?5"
        );
        let params = params![
            session.0,
            filter.after_seq,
            filter.through_seq,
            filter.trace.map(|trace| trace.0),
            limit(filter)
        ];
        self.db.each(sql, params, |row| {
            visit(read_envelope(row)?, row.get::<_, Option<i64>>(15)?.map(TraceKey));
            Ok(())
        })
    }

    /// The events of a session that bear on its prompt cache, oldest first.
    pub fn each_cache_event(
        &self,
        session: SessionKey,
        mut visit: impl FnMut(Envelope),
    ) -> Result<()> {
        let sql = select_events!(
            "WHERE e.session = ? AND e.type IN ('usage', 'session', 'session_state', 'context_compacted') ORDER BY e.seq"
        );
        self.db.each(sql, [session.0], |row| read_envelope(row).map(&mut visit))
    }

    /// A session's calls of the tools that are wanted. No other event is decoded.
    pub fn calls_of(
        &self,
        session: SessionKey,
        is_wanted: &dyn Fn(&str) -> bool,
    ) -> Result<Vec<Envelope>> {
        #[derive(serde::Deserialize)]
        struct Named {
            name: Option<String>,
        }
        let sql = "SELECT seq, payload FROM session_events WHERE session = ? AND type = 'tool_call' ORDER BY seq";
        let mut seqs = Vec::new();
        self.db.each(sql, [session.0], |row| {
            let name = json_column::<Named>(row, 1).ok().and_then(|call| call.name);
            if name.is_none_or(|name| is_wanted(&name)) {
                seqs.push(row.get(0)?);
            }
            Ok(())
        })?;
        seqs.into_iter().filter_map(|seq| self.event(seq).transpose()).collect()
    }

    /// A session's calls and their results, past `after_seq` and up to the time `until`.
    pub fn call_events(
        &self,
        session: SessionKey,
        after_seq: i64,
        until: Timestamp,
    ) -> Result<Vec<Envelope>> {
        let sql = select_events!(
            "WHERE e.session = ? AND e.seq > ? AND (e.type = 'tool_call' AND e.ts <= ? OR e.type IN ('tool_result', 'tool_outcome', 'turn_end')) ORDER BY e.seq"
        );
        self.db.all(sql, params![session.0, after_seq, until], read_envelope)
    }

    /// The time of a session's first event.
    pub fn began_at(&self, session: SessionKey) -> Result<Option<Timestamp>> {
        let sql = "SELECT ts FROM session_events WHERE session = ? ORDER BY seq LIMIT 1";
        self.db.one(sql, [session.0], |row| row.get(0))
    }

    /// The newest of a session's events that fit the filter, oldest first.
    pub fn latest_events(
        &self,
        session: SessionKey,
        filter: &EventFilter,
    ) -> Result<Vec<Envelope>> {
        let sql = select_events!(
            "WHERE e.session = ?1 AND e.seq > ?2 AND e.seq <= ?3 AND (?4 IS NULL OR e.trace = ?4) ORDER BY e.seq DESC LIMIT ?5"
        );
        let params = params![
            session.0,
            filter.after_seq,
            filter.through_seq,
            filter.trace.map(|trace| trace.0),
            limit(filter)
        ];
        let mut events = self.db.all(sql, params, read_envelope)?;
        events.reverse();
        Ok(events)
    }

    /// Every session's events past `after_seq`, oldest first.
    pub fn tail(&self, after_seq: i64, most: usize) -> Result<Vec<Envelope>> {
        let filter = EventFilter { limit: Some(most), ..EventFilter::default() };
        self.db.all(
            select_events!("WHERE e.seq > ? ORDER BY e.seq LIMIT ?"),
            [after_seq, limit(&filter)],
            read_envelope,
        )
    }

    /// The same, bare and one at a time, without bookkeeping, which has no words to be found by.
    pub fn each_with_words(
        &self,
        after_seq: i64,
        most: usize,
        mut visit: impl FnMut(Envelope, SessionKey),
    ) -> Result<()> {
        let sql = select_bare_events!(
            "WHERE e.seq > ? AND (e.type NOT IN ('usage', 'gate', 'process') OR e.bodies IS NOT NULL) ORDER BY e.seq LIMIT ?"
        );
        self.db.each(sql, [after_seq, most as i64], |row| {
            visit(read_envelope(row)?, SessionKey(row.get(17)?));
            Ok(())
        })
    }

    pub fn event(&self, seq: i64) -> Result<Option<Envelope>> {
        self.db.one(select_events!("WHERE e.seq = ?"), [seq], read_envelope)
    }
}
