//! Text that comes in pieces. A secret may lie across any number of them.

use std::collections::HashMap;

use crate::app::context::Context;
use crate::error::Result;
use crate::model::event::{Envelope, Event};
use crate::model::text::secrets::{STREAM_MEMORY, redact_piece};

/// No secret is spread over more pieces.
const MOST_PIECES: usize = 256;

/// The end of each stream so far, by session and type of event.
#[derive(Default)]
pub struct Streams(HashMap<(String, String), String>);

impl Streams {
    /// Redacts the event if it is a piece. `earlier` gives what was kept before the first that it sees.
    pub fn redact(
        &mut self,
        event: &mut Event,
        earlier: impl FnOnce(&str, &str) -> Result<String>,
    ) -> Result<()> {
        let key = (event.session_id.clone(), event.type_name().to_owned());
        let Some(piece) = event.kind.piece_mut() else { return Ok(()) };
        let mut before = match self.0.remove(&key) {
            Some(before) => before,
            None => earlier(&key.0, &key.1)?,
        };
        *piece = redact_piece(&before, piece);
        before.push_str(piece);
        before.drain(..before.floor_char_boundary(before.len().saturating_sub(STREAM_MEMORY)));
        self.0.insert(key, before);
        Ok(())
    }
}

pub fn redact_pieces(context: &Context, events: &mut [Event]) -> Result<()> {
    let mut streams = Streams::default();
    let pieces =
        events.iter_mut().filter_map(|event| event.kind.piece_mut().is_some().then_some(event));
    pieces.into_iter().try_for_each(|event| {
        streams.redact(event, |session_id, kind| stored_end(context, session_id, kind))
    })
}

fn stored_end(context: &Context, session_id: &str, kind: &str) -> Result<String> {
    let Some(row) = context.store.session(session_id)? else { return Ok(String::new()) };
    let mut end = String::new();
    for seq in context.store.latest_pieces(row.key, kind, MOST_PIECES)? {
        let mut piece: Vec<Envelope> = context.store.event(seq)?.into_iter().collect();
        context.restore(&mut piece)?;
        end.insert_str(
            0,
            piece.first_mut().and_then(|it| it.event.kind.piece_mut()).map_or("", |text| text),
        );
        if end.len() >= STREAM_MEMORY {
            break;
        }
    }
    Ok(end.split_off(end.floor_char_boundary(end.len().saturating_sub(STREAM_MEMORY))))
}
