//! Stores the bodies of chunks. An import does that, and indexes, on a thread of its own.

use std::sync::mpsc::Receiver;

use super::chunk::Chunk;
use super::index;
use crate::app::context::{Context, Setup};
use crate::error::Result;

/// Room for the indexes that each batch writes all over.
const CACHE_KIB: i64 = 16 << 10;

/// Returns for each chunk whether the bodies' cursor stood at its start, and has moved.
pub fn store(context: &Context, batch: &[Chunk]) -> Result<Vec<bool>> {
    let store = &context.store;
    let content = context.content()?;
    content.write(|| {
        let mut moves = Vec::new();
        let mut bodies = Vec::new();
        for chunk in batch {
            let has_moved = chunk.advance(&content.cursors())?;
            if has_moved
                && !chunk
                    .occasion
                    .as_ref()
                    .map_or(Ok(false), |(id, ts)| store.was_pruned(id, *ts))?
            {
                bodies.extend(&chunk.bodies);
            }
            moves.push(has_moved);
        }
        content.add(bodies).map(|()| moves)
    })
}

/// Follows the writer of events, batch by batch. What it leaves unindexed is for [`index::complete_index`].
pub fn store_and_index(setup: &Setup, batches: Receiver<Vec<Chunk>>) -> Result<()> {
    let context = setup.open()?;
    context.content()?.cache(CACHE_KIB)?;
    for batch in batches {
        if context.stores_bodies() {
            store(&context, &batch)?;
        }
        drop(batch);
        index::index_batch(&context)?;
    }
    Ok(())
}
