//! Appends events inside one write transaction, keeping the folds and traces in step with them.

mod open_session;
mod restore;
mod stated;
mod telemetry;

use std::collections::{BTreeSet, HashMap};

use self::open_session::{OpenSession, belongs_to_turn};
use crate::app::context::Context;
use crate::error::Result;
use crate::model::event::payload::Note;
use crate::model::event::{Envelope, Event, Identity, Kind, Origin, Timestamp};
use crate::model::health::{State, fold_with_trace};
use crate::sources::hooks::WAKING_WORDS;
use crate::sources::{Entry, Record, SourceRank};
use crate::store::{NewEvent, SessionKey, Store, UsageBuffer};

/// Subagents nested deeper than this are kept as sessions of their own.
const DEEPEST_NESTING: usize = 16;

/// The id of a subagent whose own is taken by another session's.
pub(super) fn name_under(id: &str, parent: &str) -> String {
    format!("{id}@{parent}")
}

pub struct Recorder<'a> {
    store: &'a Store,
    now: Timestamp,
    /// `now` is only the time as of which the user asks.
    is_now_pretended: bool,
    stores_bodies: bool,
    last_seq: Option<i64>,
    sessions: Vec<OpenSession>,
    by_id: HashMap<String, usize>,
}

impl<'a> Recorder<'a> {
    /// To be used inside `Store::write`, and finished before that ends.
    pub fn new(context: &'a Context) -> Self {
        Self {
            store: &context.store,
            now: context.now(),
            is_now_pretended: !context.may_enforce(),
            stores_bodies: context.stores_bodies(),
            last_seq: None,
            sessions: Vec::new(),
            by_id: HashMap::new(),
        }
    }

    /// The state of a session, which is created if it does not exist.
    pub fn state(&mut self, session_id: &str) -> Result<&State> {
        let at = self.open(session_id)?;
        Ok(&self.sessions[at].state)
    }

    /// Stores a sealed event and returns its `seq`, or None if it was stored before.
    pub fn record(&mut self, entry: Entry) -> Result<Option<i64>> {
        let at = self.open_under(&entry.event.session_id, entry.parent.as_deref())?;
        if entry.origin == Origin::Log
            && entry.claim >= 0
            && !matches!(entry.event.kind, Kind::Session(_))
        {
            self.hear(at, SourceRank::OwnLog)?;
        }
        // Most events are new, and trying to store one is cheaper than asking first.
        let is_tried_first = self.sessions[at].simply_continues(&entry);
        let identity = self.identity_of(&entry)?;
        let Entry { mut event, origin, claim, .. } = entry;
        self.name_waking_turn(at, &mut event)?;
        if !self.stores_bodies && origin != Origin::Control {
            event.withhold();
        }
        let seq = 1 + self.last_seq.map_or_else(|| self.store.last_seq(), Ok)?;
        let ts = event.ts.unwrap_or(self.now);
        let received_at = if self.is_now_pretended { self.now.max(ts) } else { self.now };
        let envelope = Envelope { seq, ts, received_at, origin, event };
        let store = self.store;
        let append = |session: &mut OpenSession| {
            session.choose_trace(store, &envelope)?;
            let trace = if belongs_to_turn(&envelope) { session.row.trace } else { None };
            store.append(&NewEvent {
                session: session.row.key,
                trace,
                identity,
                claim,
                envelope: &envelope,
            })
        };
        let mut is_stored = false;
        if is_tried_first {
            is_stored = append(&mut self.sessions[at])?;
        }
        if !is_stored && self.is_new(at, &envelope, identity, claim)? {
            is_stored = append(&mut self.sessions[at])?;
        }
        if !is_stored {
            return Ok(None);
        }
        self.last_seq = Some(seq);
        let session = &mut self.sessions[at];
        let summary = if belongs_to_turn(&envelope) {
            session.trace.as_mut().map(|trace| &mut trace.summary)
        } else {
            None
        };
        fold_with_trace(&mut session.state, summary, &envelope, &store.prices);
        session.ledger.enter(&envelope, &session.state, &store.prices);
        session.has_changed = true;
        let may_name_parent =
            matches!(envelope.event.kind, Kind::Session(_) | Kind::SessionState(_));
        if !matches!(origin, Origin::Derived | Origin::Retold) {
            session.latest = Some(envelope);
        }
        if let Some(parent) = may_name_parent.then(|| session.state.about.parent.clone()).flatten()
        {
            self.link(at, &parent)?;
        }
        Ok(Some(seq))
    }

    /// A turn that we started for the operator's messages has those as its prompt.
    fn name_waking_turn(&self, at: usize, event: &mut Event) -> Result<()> {
        let Kind::TurnStart(note) = &mut event.kind else { return Ok(()) };
        if note.text.as_deref() != Some(WAKING_WORDS) {
            return Ok(());
        }
        let mailbox = self.store.root_of(self.sessions[at].row.clone())?.key;
        let messages = self.store.messages_due_at(mailbox, event.ts.unwrap_or(self.now))?;
        let texts: Vec<_> = messages.into_iter().filter_map(|message| message.text).collect();
        if !texts.is_empty() {
            // They are a person's words, so the turn is no longer marked as automatic.
            *note = Note::of(texts.join("\n\n"));
        }
        Ok(())
    }

    /// A sender may give a response and its usage one id, so an id names one event of each type.
    fn identity_of(&self, entry: &Entry) -> Result<Option<Identity>> {
        let (Some(id), Some(identity)) = (&entry.event.id, entry.identity) else {
            return Ok(entry.identity);
        };
        let type_name = entry.event.kind.name();
        Ok(Some(match self.store.holder_of(identity)? {
            Some(holder) if holder.type_name != type_name => {
                Identity::in_session(&entry.event.session_id, &[id, type_name])
            }
            _ => identity,
        }))
    }

    /// Stores sealed records, and returns how many were new events.
    pub fn take_all(&mut self, records: Vec<Record>) -> Result<u64> {
        let mut events = 0;
        let mut telemetry = Vec::new();
        let has_pruned = self.store.has_pruned()?;
        for record in records {
            if has_pruned
                && record.occasion().map_or(Ok(false), |(id, ts)| self.store.was_pruned(id, ts))?
            {
                continue;
            }
            match record {
                Record::Entry(entry) => events += u64::from(self.record(entry)?.is_some()),
                Record::Total(total) => events += u64::from(self.reconcile(total)?),
                Record::Gap(rewind) => events += u64::from(self.rewind_over_gap(rewind)?),
                Record::Exported(exported) => events += u64::from(self.restore(*exported)?),
                Record::Telemetry(arrival) => telemetry.push(*arrival),
                Record::WasCopied { session_id } => self.remove_copies(&session_id)?,
                Record::Request(request) => {
                    let at = self.open(&request.session_id)?;
                    self.store.mirror_request(self.sessions[at].row.key, *request)?;
                }
                Record::Quota(quota) => self.store.save_quota(&quota)?,
            }
        }
        Ok(events + self.merge(telemetry)?)
    }

    fn remove_copies(&mut self, session_id: &str) -> Result<()> {
        let at = self.open(session_id)?;
        let session = &mut self.sessions[at];
        session.needs_refold = true;
        self.store.remove_copies(session.row.key)
    }

    /// Saves the folds, and returns the top-level sessions that changed.
    pub fn finish(self) -> Result<BTreeSet<SessionKey>> {
        let mut roots = BTreeSet::new();
        for mut session in
            self.sessions.into_iter().filter(|session| session.has_changed || session.needs_refold)
        {
            session.trace.iter().try_for_each(|trace| self.store.save_trace(trace))?;
            if session.needs_refold {
                session.refold(self.store)?;
            }
            for latest in session.latest.iter() {
                session.state.describe(latest);
            }
            self.store.save_state(&session.row, &session.state)?;
            if let Some(folder) = &session.state.about.cwd
                && session.state.about.seq > session.opened_at_seq
            {
                self.store.note_folder(folder)?;
            }
            if !session.ledger.is_empty() || session.state.about.seq > session.opened_at_seq {
                self.store.save_usage(session.row.key, &session.state, session.ledger)?;
            }
            roots.insert(self.store.root_of(session.row)?.key);
        }
        Ok(roots)
    }

    fn open(&mut self, id: &str) -> Result<usize> {
        if let Some(at) = self.by_id.get(id) {
            return Ok(*at);
        }
        let row = self.store.session(id)?.map_or_else(|| self.store.create_session(id), Ok)?;
        let cached = self.store.cached_state(row.key)?;
        let trace = row.trace.map(|key| self.store.trace(key)).transpose()?.flatten();
        let is_stale = cached.is_none();
        let mut session = OpenSession {
            row,
            witness: None,
            latest: None,
            ledger: UsageBuffer::default(),
            opened_at_seq: cached.as_ref().map_or(0, State::last_seq),
            state: cached.unwrap_or_default(),
            trace,
            has_changed: is_stale,
            needs_refold: false,
        };
        if is_stale {
            session.refold(self.store)?;
        }
        self.by_id.insert(id.to_owned(), self.sessions.len());
        self.sessions.push(session);
        Ok(self.sessions.len() - 1)
    }

    /// Subagents' ids can be short, so two sessions may each have one of the same name.
    fn open_under(&mut self, id: &str, parent: Option<&str>) -> Result<usize> {
        let mut at = self.open(id)?;
        let Some(parent) = parent else { return Ok(at) };
        let parent_at = self.open(parent)?;
        if self.sessions[at]
            .row
            .parent
            .is_some_and(|known| known != self.sessions[parent_at].row.key)
        {
            at = self.open(&name_under(id, parent))?;
        }
        self.link(at, parent).map(|()| at)
    }

    fn link(&mut self, child: usize, parent: &str) -> Result<()> {
        if self.sessions[child].row.parent.is_some() {
            return Ok(());
        }
        let parent = self.open(parent)?;
        let child_key = self.sessions[child].row.key;
        let parent_key = self.sessions[parent].row.key;
        let mut ancestor = Some(parent_key);
        for _ in 0..DEEPEST_NESTING - self.height(child_key, DEEPEST_NESTING)? {
            match ancestor {
                Some(key) if key == child_key => break,
                Some(key) => ancestor = self.store.session_by_key(key)?.parent,
                None => {
                    self.sessions[child].row.parent = Some(parent_key);
                    return self.store.set_parent(child_key, parent_key);
                }
            }
        }
        Ok(())
    }

    /// How many levels of subagents a session has, counting no further than `most`.
    fn height(&self, key: SessionKey, most: usize) -> Result<usize> {
        let children = if most == 0 { Vec::new() } else { self.store.subagents(key)? };
        children
            .iter()
            .try_fold(0, |height, child| Ok(height.max(1 + self.height(child.key, most - 1)?)))
    }

    /// False for an event that is stored already, unless that was a fork's copy of this one.
    fn is_new(
        &mut self,
        at: usize,
        entry: &Envelope,
        identity: Option<Identity>,
        claim: i64,
    ) -> Result<bool> {
        if let Some(holder) =
            identity.map(|identity| self.store.holder_of(identity)).transpose()?.flatten()
        {
            if holder.session == self.sessions[at].row.key || holder.claim >= claim {
                return Ok(false);
            }
            let copier = self.open(&self.store.session_by_key(holder.session)?.id)?;
            self.sessions[copier].needs_refold = true;
            self.store.remove_copy(holder.seq)?;
        }
        // A hook and the log both report a call, and either may be first.
        let (id, is_result) = match (&entry.event.kind, entry.origin) {
            (Kind::ToolCall(call), Origin::Log | Origin::Hook) => (&call.tool_call_id, false),
            (Kind::ToolResult(answer), Origin::Log | Origin::Hook) => (&answer.tool_call_id, true),
            _ => return Ok(true),
        };
        let mut calls = self.sessions[at].state.calls.recent.iter();
        let Some(known) = calls
            .rfind(|call| call.id == *id && (call.is_from_hook || entry.origin == Origin::Hook))
        else {
            return Ok(true);
        };
        if !is_result && let Some(identity) = identity {
            self.store.identify(known.seq, identity)?;
        }
        Ok(is_result && !known.has_result)
    }
}
