//! Use cases that look after the store itself.

mod prune;

use std::path::{Path, PathBuf};

pub use prune::{Selection, prune};

use crate::app::context::Context;
use crate::app::ingest;
use crate::error::{Error, Result};
use crate::os::system::create_private_dir;
use crate::store;

/// Copies each database as of one moment, while others go on writing. Returns the copies.
pub fn back_up(context: &Context, folder: &Path) -> Result<Vec<PathBuf>> {
    let state_dir = &context.setup.paths.state_dir;
    // Bodies come after events, so that the copy has the bodies of all its events.
    let names = ["sessions.db", "content.db", "quality.db"].into_iter().filter(|name| state_dir.join(name).exists());
    let copies: Vec<_> = names.map(|name| (state_dir.join(name), folder.join(name))).collect();
    if let Some((_, taken)) = copies.iter().find(|(_, copy)| copy.exists()) {
        return Err(Error::Invalid(format!("{} exists; name a new folder", taken.display())));
    }
    create_private_dir(folder)?;
    copies.into_iter().map(|(original, copy)| store::copy_database(&original, &copy).map(|()| copy)).collect()
}

/// Works out again, from the events, everything that is derived from them.
pub fn rebuild(context: &Context) -> Result<()> {
    context.store.write(store::Write::Prompt, || context.store.forget_derived())?;
    ingest::refresh_folds(context)?;
    ingest::forget_index(context)?;
    ingest::complete_index(context, &|_| true).map(drop)
}
