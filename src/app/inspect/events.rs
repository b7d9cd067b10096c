//! A session's events, with their long fields whole.

use serde::{Deserialize, Serialize};

use crate::app::context::Context;
use crate::error::Result;
use crate::model::event::{Envelope, Kind, Origin};
use crate::model::text::terms::Terms;
use crate::store::{EventFilter, SessionKey, SessionRow, TakenBack};

/// How many events a stretch has on each side.
const REACH: usize = 250;
const LONGEST_REACH: usize = 20_000;

/// Those after `after_seq`, oldest first, and at most `limit` of them.
pub fn events(
    context: &Context,
    session: SessionKey,
    after_seq: i64,
    limit: Option<usize>,
) -> Result<Vec<Envelope>> {
    let mut events = Vec::new();
    let filter = EventFilter { after_seq, limit, ..EventFilter::default() };
    context.store.each_event(session, &filter, |envelope, _| events.push(envelope))?;
    TakenBack::default().mark(&context.store, &mut events)?;
    context.restore(&mut events).map(|()| events)
}

pub fn whole_event(context: &Context, seq: i64) -> Result<Option<Envelope>> {
    let mut event = context.store.event(seq)?;
    context.restore(event.as_mut_slice()).map(|()| event)
}

/// A stretch of one session's events, oldest first, with long fields still cut.
pub struct Stretch {
    pub events: Vec<Envelope>,
    /// The session goes on after it.
    pub has_later: bool,
}

/// The session whose events are the conversation: under `sb run` the agent's, unless `seq` is one of the run's own.
pub fn conversation(context: &Context, row: &SessionRow, seq: Option<i64>) -> Result<SessionKey> {
    let store = &context.store;
    let named = seq.map(|seq| store.event(seq)).transpose()?.flatten();
    if named.is_some_and(|envelope| envelope.event.session_id == row.id) {
        return Ok(row.key);
    }
    let own = store.session(&store.family(row)?.conversation().id)?;
    Ok(own.map_or(row.key, |own| own.key))
}

/// The events on both sides of `seq`, or else the latest, at a cost that does not grow with the session.
pub fn stretch(context: &Context, session: SessionKey, seq: Option<i64>) -> Result<Stretch> {
    let store = &context.store;
    let middle = seq.unwrap_or(i64::MAX);
    let page = EventFilter { limit: Some(REACH), ..EventFilter::default() };
    // A streamed answer is many events and one message.
    let is_enough = |events: &[Envelope]| {
        events.len() >= LONGEST_REACH
            || events.iter().filter(|it| !matches!(it.event.kind, Kind::Token(_))).count() >= REACH
    };
    let mut events = Vec::<Envelope>::new();
    let mut later = Vec::<Envelope>::new();
    let mut has_earlier = true;
    while has_earlier && !is_enough(&events) {
        let through_seq = events.first().map_or(middle, |first| first.seq - 1);
        let earlier = store.latest_events(session, &EventFilter { through_seq, ..page })?;
        has_earlier = earlier.len() == REACH;
        events.splice(..0, earlier);
    }
    let mut has_later = true;
    while has_later && !is_enough(&later) {
        let after_seq = later.last().map_or(middle, |last| last.seq);
        let known = later.len();
        store.each_event(session, &EventFilter { after_seq, ..page }, |envelope, _| {
            later.push(envelope)
        })?;
        has_later = later.len() - known == REACH;
    }
    events.append(&mut later);
    TakenBack::default().mark(&context.store, &mut events)?;
    Ok(Stretch { events, has_later })
}

/// A hook shows a call before the log shows what led up to it. This moves each such call behind the logged
/// events that happened earlier.
pub fn put_in_log_order(events: &mut [Envelope]) {
    let is_announced = |it: &Envelope| it.origin == Origin::Hook && it.event.kind.call().is_some();
    for at in 0..events.len() {
        let Envelope { ts, origin: Origin::Log, event, .. } = &events[at] else { continue };
        if matches!(event.kind, Kind::ToolResult(_) | Kind::ToolOutcome(_)) {
            continue;
        }
        let mut place = at;
        for (before, earlier) in events[..at].iter().enumerate().rev().take(REACH) {
            if earlier.origin == Origin::Log {
                break;
            }
            if is_announced(earlier) && earlier.ts > *ts {
                place = before;
            }
        }
        events[place..=at].rotate_right(1);
    }
}

pub fn is_failure(kind: &Kind) -> bool {
    match kind {
        Kind::ToolResult(answer) | Kind::ToolOutcome(answer) => {
            answer.end().is_some_and(|end| end.is_failure())
        }
        Kind::Error(_) | Kind::ToolValidationError(_) | Kind::LoopWarning(_) => true,
        _ => false,
    }
}

/// A kind of place in a session that a key goes to.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Landmark {
    Failure,
    Prompt,
    /// An event that holds these words.
    Match(String),
}

/// Their `seq`s, oldest first.
pub fn landmarks(context: &Context, session: SessionKey, landmark: &Landmark) -> Result<Vec<i64>> {
    let terms = Terms::new(if let Landmark::Match(text) = landmark { text } else { "" });
    let mut seqs = Vec::new();
    context.store.each_event(session, &EventFilter::default(), |mut envelope, _| {
        let is_one = match landmark {
            Landmark::Failure => is_failure(&envelope.event.kind),
            Landmark::Prompt => {
                matches!(envelope.event.kind, Kind::TurnStart(_) | Kind::Interjection(_))
            }
            Landmark::Match(_)
                if matches!(envelope.event.kind, Kind::Session(_) | Kind::Usage(_)) =>
            {
                false
            }
            Landmark::Match(_) => {
                // A body that cannot be read leaves its preview to look in.
                let _ = context.restore(std::slice::from_mut(&mut envelope));
                terms.find(&envelope.event.prose()).is_some()
            }
        };
        if is_one {
            seqs.push(envelope.seq);
        }
    })?;
    Ok(seqs)
}
