//! Applies today's rules for secrets to all that is already stored.

use crate::app::context::Context;
use crate::app::ingest::streams::Streams;
use crate::error::Result;
use crate::model::event::{Body, Envelope};
use crate::model::text::secrets::redact_in_place;
use crate::store::{PackedBody, Write};

const EVENTS_AT_ONCE: usize = 200;

/// It can be interrupted and run again. The caches and the index are to be made afresh after it.
pub fn redact_store(context: &Context) -> Result<()> {
    let store = &context.store;
    let content = context.content()?;
    let mut streams = Streams::default();
    let mut after_seq = 0;
    loop {
        let page = store.tail(after_seq, EVENTS_AT_ONCE)?;
        let Some(last) = page.last() else { break };
        after_seq = last.seq;
        let mut events = Vec::new();
        let mut bodies = Vec::new();
        for stored in page {
            let mut whole = [stored.clone()];
            context.restore(&mut whole)?;
            let [whole] = whole;
            let clean = redacted(whole.clone(), &mut streams)?;
            if clean != whole {
                let restored = stored
                    .event
                    .digest
                    .bodies
                    .iter()
                    .filter(|body| !whole.event.digest.bodies.contains(body));
                bodies.extend(
                    restored.map(|(field, hash)| Body::new(*hash, clean.event.field(field))),
                );
            }
            let mut cut = clean;
            cut.event.cut_like(&stored.event);
            if cut != stored {
                events.push(cut);
            }
        }
        store.write(Write::Bulk, || {
            events.iter().try_for_each(|envelope| store.rewrite_event(envelope))
        })?;
        let bodies = PackedBody::pack_all(bodies)?;
        content.write(|| bodies.iter().try_for_each(|body| content.replace(body)))?;
    }
    store.write(Write::Prompt, || store.redact_records())
}

fn redacted(mut envelope: Envelope, streams: &mut Streams) -> Result<Envelope> {
    let event = &mut envelope.event;
    if envelope.origin == crate::Origin::Emit {
        streams.redact(event, |_, _| Ok(String::new()))?;
    }
    event.redact();
    if let Some(target) = &mut event.digest.target {
        redact_in_place(target);
    }
    Ok(envelope)
}
