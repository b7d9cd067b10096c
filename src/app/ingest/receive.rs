//! What agents send over the network: native events, and telemetry.

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::value::RawValue;

use super::Recorder;
use super::chunk::seal;
use super::lines::Problems;
use crate::app::context::Context;
use crate::error::Result;
use crate::model::event::Event;
use crate::sources::{Record, read_event};
use crate::store::{PackedBody, Problem, SessionKey, Write};

/// This many go into one transaction, which a hook may have to wait for.
const BATCH_RECORDS: usize = 2000;

/// One event, a list of them, or one to a line. In a list, a problem's line is its item's number.
pub fn read_events(body: &[u8]) -> (Vec<Event>, Vec<Problem>) {
    let body = crate::os::system::without_bom(body);
    let mut events = Vec::new();
    let mut problems = Problems::new(Path::new("body"));
    let mut take = |(number, line): (i64, &[u8])| {
        problems.take_line(number, line, |text| {
            let (event, drift) = read_event(text)?;
            events.push(event);
            drift.map_or(Ok(()), Err)
        });
    };
    if let Ok(items) = serde_json::from_slice::<Vec<&RawValue>>(body) {
        (1..).zip(items.iter().map(|item| item.get().as_bytes())).for_each(take);
    } else if serde_json::from_slice::<&RawValue>(body).is_ok() {
        take((1, body));
    } else {
        (1..).zip(body.split(|byte| *byte == b'\n')).for_each(take);
    }
    (events, problems.found)
}

/// Returns the top-level sessions that changed.
pub fn store_records(context: &Context, mut records: Vec<Record>) -> Result<BTreeSet<SessionKey>> {
    // There is no log to come back to, so the bodies go first.
    let bodies = PackedBody::pack_all(seal(&mut records).collect())?;
    if !bodies.is_empty() && context.stores_bodies() {
        let content = context.content()?;
        content.write(|| content.add(&bodies))?;
    }
    let mut records = records.into_iter();
    let mut sessions = BTreeSet::new();
    while records.len() > 0 {
        super::notice_sleep(context)?;
        sessions.extend(context.store.write(Write::Bulk, || {
            let mut recorder = Recorder::new(context);
            recorder.take_all(records.by_ref().take(BATCH_RECORDS).collect())?;
            recorder.finish()
        })?);
    }
    // Spans may have stood under their trace's id until their session was named.
    sessions.retain(|key| context.store.session_by_key(*key).is_ok());
    Ok(sessions)
}
