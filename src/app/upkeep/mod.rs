//! Use cases that look after the store itself.

mod backup;
mod prices;
mod prune;
mod redaction;

pub use backup::back_up;
pub use prices::{PriceUpdate, update_prices};
pub use prune::{Pruned, Selection, prune};

use crate::app::context::Context;
use crate::app::ingest;
use crate::error::Result;
use crate::store;

/// Redacts what is stored by today's rules, and works out again everything that is derived from it.
pub fn rebuild(context: &Context) -> Result<()> {
    redaction::redact_store(context)?;
    crate::app::quality::redact_archive(context)?;
    context.store.write(store::Write::Prompt, || context.store.forget_derived())?;
    ingest::refresh_folds(context)?;
    ingest::forget_index(context)?;
    ingest::complete_index(context, &|_| true)?;
    // What was blanked would stay in the files' free pages.
    context.content()?.compact()?;
    context.store.compact()
}
