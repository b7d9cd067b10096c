//! The one thread that reads new events and encodes them, for all streams to share.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::{Arc, Weak};
use std::time::Duration;

use axum::body::Bytes;
use serde_json::{Value, json};
use tokio::sync::broadcast;

use super::write_frame;
use crate::app::context::{Context, Setup};
use crate::error::Result;
use crate::model::event::{Envelope, Kind};
use crate::store::{EventFilter, SessionKey};

const POLL: Duration = Duration::from_millis(10);
const IDLE_POLL: Duration = Duration::from_secs(1);
/// A stream that is further behind than this reads from the store instead.
const KEPT_BATCHES: usize = 32;
const BATCH_EVENTS: usize = 1000;
const BATCH_BYTES: usize = 1 << 20;

/// The frames of all events, or of one session's, in a span of `seq`.
#[derive(Default)]
pub struct Batch {
    pub after: i64,
    pub through: i64,
    pub has_more: bool,
    bytes: Bytes,
    /// Each frame's `seq`, and where it starts.
    starts: Vec<(i64, usize)>,
    sessions: HashMap<String, Share>,
    /// The top-level sessions whose health may have changed.
    pub roots: HashSet<SessionKey>,
}

#[derive(Default)]
struct Share {
    frames: Vec<(i64, Range<usize>)>,
    may_end: bool,
}

impl Batch {
    /// To be called inside `Store::read`.
    pub fn read(context: &Context, session: Option<SessionKey>, after: i64) -> Result<Self> {
        let (store, mut events) = (&context.store, Vec::new());
        let filter = EventFilter { after_seq: after, limit: Some(BATCH_EVENTS), ..EventFilter::default() };
        match session {
            Some(key) => store.each_event(key, &filter, |envelope, _| events.push(envelope))?,
            None => events = store.tail(after, BATCH_EVENTS)?,
        }
        let (mut batch, mut bytes) = (Self { after, through: store.last_seq()?, ..Self::default() }, Vec::new());
        for mut envelope in events {
            context.restore(std::slice::from_mut(&mut envelope))?;
            let (seq, start) = (envelope.seq, bytes.len());
            write_frame(&mut bytes, seq, &frame(&envelope));
            batch.starts.push((seq, start));
            let share = batch.sessions.entry(envelope.event.session_id).or_default();
            share.frames.push((seq, start..bytes.len()));
            share.may_end |=
                matches!(envelope.event.kind, Kind::Session(_) | Kind::SessionState(_) | Kind::PolicyDecision(_));
            if bytes.len() >= BATCH_BYTES || batch.starts.len() == BATCH_EVENTS {
                (batch.through, batch.has_more) = (seq, true);
                break;
            }
        }
        Ok(Self { bytes: bytes.into(), ..batch })
    }

    pub fn frames(&self, session_id: Option<&str>, after: i64) -> Bytes {
        let Some(id) = session_id else {
            let first = self.starts.iter().find(|(seq, _)| *seq > after);
            return first.map(|(_, start)| self.bytes.slice(start..)).unwrap_or_default();
        };
        let own = self.sessions.get(id).into_iter().flat_map(|share| &share.frames).filter(|(seq, _)| *seq > after);
        own.map(|(_, range)| &self.bytes[range.clone()]).collect::<Vec<_>>().concat().into()
    }

    pub fn may_end(&self, session_id: &str) -> bool {
        self.sessions.get(session_id).is_some_and(|share| share.may_end)
    }
}

/// The envelope, with the three keys that SecondBrain's clients look for in its payload.
fn frame(envelope: &Envelope) -> Value {
    let mut frame = json!(envelope);
    for (inner, outer) in [("event_id", "seq"), ("session_id", "session_id"), ("ts", "ts")] {
        frame["payload"][inner] = frame[outer].clone();
    }
    frame
}

pub type Batches = broadcast::Receiver<Arc<Batch>>;

pub struct Feed {
    sender: Arc<broadcast::Sender<Arc<Batch>>>,
    thread: std::thread::Thread,
}

impl Feed {
    pub fn start(setup: Setup) -> Self {
        let sender = Arc::new(broadcast::Sender::new(KEPT_BATCHES));
        let for_thread = Arc::downgrade(&sender);
        Self { sender, thread: std::thread::spawn(move || keep_feeding(&setup, &for_thread)).thread().clone() }
    }

    pub fn subscribe(&self) -> Batches {
        let batches = self.sender.subscribe();
        self.thread.unpark();
        batches
    }
}

fn keep_feeding(setup: &Setup, sender: &Weak<broadcast::Sender<Arc<Batch>>>) {
    while let Some(sender) = sender.upgrade() {
        if sender.receiver_count() > 0
            && let Err(fault) = setup.open().and_then(|context| feed(&context, &sender))
        {
            tracing::error!("streams: {fault}");
        }
        std::thread::park_timeout(IDLE_POLL);
    }
}

/// For as long as anyone listens.
fn feed(context: &Context, sender: &broadcast::Sender<Arc<Batch>>) -> Result<()> {
    let store = &context.store;
    let (mut cursor, mut seen_version) = (store.last_seq()?, None);
    // Shows a stream whether anything came between its own reading and this start.
    let _ = sender.send(Arc::new(Batch { after: cursor, through: cursor, ..Batch::default() }));
    while sender.receiver_count() > 0 {
        let version = Some(store.data_version()?);
        if version == seen_version {
            std::thread::sleep(POLL);
            continue;
        }
        let batch = store.read(|| {
            let mut batch = Batch::read(context, None, cursor)?;
            for key in store.sessions_changed(cursor, batch.through)? {
                batch.roots.insert(store.root_of(store.session_by_key(key)?)?.key);
            }
            Ok(batch)
        })?;
        (cursor, seen_version) = (batch.through, version.filter(|_| !batch.has_more));
        if batch.through > batch.after {
            let _ = sender.send(Arc::new(batch));
        }
        if seen_version.is_some() {
            std::thread::sleep(POLL);
        }
    }
    Ok(())
}
