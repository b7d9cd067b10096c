//! Live events that an agent sends itself.

use std::collections::BTreeSet;
use std::io::{BufReader, Read};
use std::path::Path;

use super::Recorder;
use super::lines::{Problems, read_line};
use crate::app::context::Context;
use crate::error::{Error, Result};
use crate::model::event::{Event, Origin};
use crate::sources::{Entry, read_event, vocabulary};
use crate::store::{PackedBody, Problem, SessionKey, Write};

const BATCH_EVENTS: usize = 1000;

pub struct Appended {
    /// For each event its `seq`, or None if it was stored before.
    pub seqs: Vec<Option<i64>>,
    /// The top-level sessions that changed.
    pub sessions: BTreeSet<SessionKey>,
}

/// Stores `events` together or not at all.
pub fn append_events(context: &Context, mut events: Vec<Event>) -> Result<Appended> {
    for event in &events {
        Event::check_session_id(&event.session_id).map_err(Error::Invalid)?;
    }
    super::streams::redact_pieces(context, &mut events)?;
    // There is no log to come back to, so the bodies go first.
    let bodies = PackedBody::pack_all(
        events.iter_mut().flat_map(|event| event.seal(vocabulary())).collect(),
    )?;
    super::notice_sleep(context)?;
    if !bodies.is_empty() && context.stores_bodies() {
        let content = context.content()?;
        content.write(|| content.add(&bodies))?;
    }
    context.store.write(Write::Prompt, || {
        let mut recorder = Recorder::new(context);
        let seqs = events
            .into_iter()
            .map(|event| recorder.record(Entry::new(event, Origin::Emit)))
            .collect::<Result<_>>()?;
        Ok(Appended { seqs, sessions: recorder.finish()? })
    })
}

/// Reads native events until `input` ends. `deliver` gets them and their lines' problems
/// whenever the sender pauses, so that a long-lived pipe is live.
pub fn read_stream(
    input: impl Read,
    name: &Path,
    mut deliver: impl FnMut(Vec<Event>, Vec<Problem>) -> Result<()>,
) -> Result<()> {
    let mut input = BufReader::with_capacity(256 << 10, input);
    let mut buffer = Vec::new();
    let mut events = Vec::new();
    let mut found = Vec::new();
    for number in 1.. {
        let line = read_line(&mut input, &mut buffer).map_err(Error::file("read", name))?;
        let mut problems = Problems::new(name);
        match &line {
            Some(line) if line.is_too_long => problems.add_too_long(number),
            _ => problems.take_line(number, &buffer, |text| {
                let (event, drift) = read_event(text)?;
                events.push(event);
                drift.map_or(Ok(()), Err)
            }),
        }
        found.append(&mut problems.found);
        let would_wait = !input.buffer().contains(&b'\n');
        if would_wait || events.len() + found.len() >= BATCH_EVENTS {
            deliver(std::mem::take(&mut events), std::mem::take(&mut found))?;
        }
        if line.is_none() {
            break;
        }
    }
    Ok(())
}
