//! The one thread that reads new events and encodes them, for all streams to share.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::{Arc, Weak};
use std::time::Duration;

use axum::body::Bytes;
use serde_json::{Value, json};
use tokio::sync::broadcast;

use super::write_frame;
use crate::app::context::Setup;
use crate::app::door::{Changes, Door, GetChanges, GetVersion};
use crate::error::Result;
use crate::model::event::{Envelope, Kind, Status};

const POLL: Duration = Duration::from_millis(10);
const IDLE_POLL: Duration = Duration::from_secs(1);
/// A stream that is further behind than this reads from the store instead.
const KEPT_BATCHES: usize = 32;
const BATCH_EVENTS: usize = 1000;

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
    pub roots: HashSet<String>,
    /// How the one session stands, once there is no more of it.
    pub status: Option<Status>,
}

#[derive(Default)]
struct Share {
    frames: Vec<(i64, Range<usize>)>,
    may_end: bool,
}

impl Batch {
    pub fn read(door: &Door, session_id: Option<String>, after: i64) -> Result<Self> {
        let Changes { events, through_seq: through, has_more, roots, status } =
            door.ask(GetChanges { session_id, after_seq: after, most: BATCH_EVENTS })?;
        let mut batch = Self { after, through, has_more, roots, status, ..Self::default() };
        let mut bytes = Vec::new();
        for envelope in events {
            let seq = envelope.seq;
            let start = bytes.len();
            write_frame(&mut bytes, seq, &frame(&envelope));
            batch.starts.push((seq, start));
            let share = batch.sessions.entry(envelope.event.session_id).or_default();
            share.frames.push((seq, start..bytes.len()));
            share.may_end |= matches!(
                envelope.event.kind,
                Kind::Session(_) | Kind::SessionState(_) | Kind::PolicyDecision(_)
            );
        }
        Ok(Self { bytes: bytes.into(), ..batch })
    }

    pub fn frames(&self, session_id: Option<&str>, after: i64) -> Bytes {
        let Some(id) = session_id else {
            let first = self.starts.iter().find(|(seq, _)| *seq > after);
            return first.map(|(_, start)| self.bytes.slice(start..)).unwrap_or_default();
        };
        let own = self
            .sessions
            .get(id)
            .into_iter()
            .flat_map(|share| &share.frames)
            .filter(|(seq, _)| *seq > after);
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
        Self {
            sender,
            thread: std::thread::spawn(move || keep_feeding(&setup, &for_thread)).thread().clone(),
        }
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
            && let Err(fault) = Door::open(setup.clone(), crate::ui::server::VIA)
                .and_then(|door| feed(&door, &sender))
        {
            tracing::error!("streams: {fault}");
        }
        std::thread::park_timeout(IDLE_POLL);
    }
}

/// For as long as anyone listens.
fn feed(door: &Door, sender: &broadcast::Sender<Arc<Batch>>) -> Result<()> {
    let mut cursor = door.ask(GetVersion::Events)?;
    let mut seen_version = None;
    // Shows a stream whether anything came between its own reading and this start.
    let _ = sender.send(Arc::new(Batch { after: cursor, through: cursor, ..Batch::default() }));
    while sender.receiver_count() > 0 {
        let version = Some(door.ask(GetVersion::Store)?);
        if version == seen_version {
            std::thread::sleep(POLL);
            continue;
        }
        let batch = Batch::read(door, None, cursor)?;
        cursor = batch.through;
        seen_version = if batch.has_more { None } else { version };
        if batch.through > batch.after {
            let _ = sender.send(Arc::new(batch));
        }
        if seen_version.is_some() {
            std::thread::sleep(POLL);
        }
    }
    Ok(())
}
