//! Plays stored sessions to the live evaluator, one event at a time.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::ops::ControlFlow;

use crate::error::Result;
use crate::model::event::{Envelope, Kind, Origin, Timestamp};
use crate::model::health::{Family, State};
use crate::store::{SessionKey, SessionRow, Store};

/// A session just after one of its events, with nothing known of the next.
pub struct ReplayPoint<'a> {
    pub family: &'a Family,
    /// The member of the family that the event belongs to.
    pub state: &'a State,
    pub envelope: &'a Envelope,
    pub now: Timestamp,
}

pub struct Played {
    /// As it was when the replay ended or was stopped.
    pub family: Family,
    pub events: u64,
}

struct Member {
    key: SessionKey,
    /// Its place in the family, child by child.
    path: Vec<usize>,
    page: VecDeque<Envelope>,
    /// The last event fetched, while there may be more.
    fetched: Option<i64>,
}

impl Member {
    /// When its next event took its turn. Logs are read file by file, so their own times order them.
    fn next_turn(&mut self, store: &Store) -> Result<Option<(Timestamp, i64)>> {
        if self.page.is_empty()
            && let Some(after_seq) = self.fetched
        {
            let has_more = store.terse_events(self.key, after_seq, &mut self.page)?;
            self.fetched = if has_more { self.page.back().map(|last| last.seq) } else { None };
        }
        let is_history = |next: &Envelope| matches!(next.origin, Origin::Log | Origin::Import);
        Ok(self
            .page
            .front()
            .map(|next| (if is_history(next) { next.ts } else { next.received_at }, next.seq)))
    }
}

fn gather(
    store: &Store,
    row: &SessionRow,
    path: Vec<usize>,
    members: &mut Vec<Member>,
) -> Result<Family> {
    let rows = store.subagents(row.key)?;
    let each = rows
        .iter()
        .enumerate()
        .map(|(at, child)| gather(store, child, [&path[..], &[at]].concat(), members));
    let children = each.collect::<Result<_>>()?;
    members.push(Member { key: row.key, path, page: VecDeque::new(), fetched: Some(0) });
    Ok(Family::new(State::terse(&row.id), children))
}

/// Plays a top-level session with its subagents until `visit` breaks.
pub fn play(
    store: &Store,
    row: &SessionRow,
    mut visit: impl FnMut(&ReplayPoint) -> ControlFlow<()>,
) -> Result<Played> {
    let mut members = Vec::new();
    let mut family = gather(store, row, Vec::new(), &mut members)?;
    let mut waiting = BinaryHeap::new();
    for (at, member) in members.iter_mut().enumerate() {
        waiting.extend(member.next_turn(store)?.map(|turn| Reverse((turn, at))));
    }
    let mut events = 0;
    let mut now = Timestamp::default();
    while let Some(Reverse((_, at))) = waiting.pop() {
        let member = &mut members[at];
        let Some(envelope) = member.page.front_mut() else { continue };
        if let Kind::PolicyDecision(decision) = &mut envelope.event.kind {
            // The wait still is no runtime, but what was forgiven under another policy is not.
            decision.episodes = None;
        }
        member
            .path
            .iter()
            .fold(&mut family, |it, at| &mut it.children[*at])
            .state
            .fold(envelope, &store.prices);
        if matches!(envelope.event.kind, Kind::Session(_) | Kind::SessionState(_))
            && member.path.is_empty()
        {
            store.locate(&mut family.state)?;
        }
        events += 1;
        // These two are stamped by our clock, which may be far ahead of the agent's record.
        if envelope.origin != Origin::Control && envelope.origin != Origin::Probe {
            now = now.max(envelope.ts);
        }
        let state = &member.path.iter().fold(&family, |it, at| &it.children[*at]).state;
        if visit(&ReplayPoint { family: &family, state, envelope, now }).is_break() {
            break;
        }
        member.page.pop_front();
        waiting.extend(member.next_turn(store)?.map(|turn| Reverse((turn, at))));
    }
    Ok(Played { family, events })
}
