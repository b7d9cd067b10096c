//! Copies the store to another folder. Until the copy is whole, nothing will open it.

use std::fs;
use std::path::{Path, PathBuf};

use crate::app::context::Context;
use crate::error::{Error, Result};
use crate::os::system::{create_private_dir, open_private};
use crate::store::{UNFINISHED_BACKUP, copy_database, forget_inputs_in};

/// Bodies come after events, so that the copy has the bodies of all its events.
const FILES: [&str; 3] = ["sessions.db", "content.db", "quality.db"];

/// Copies each database as of one moment, while others go on writing. Returns the copies.
pub fn back_up(context: &Context, folder: &Path) -> Result<Vec<PathBuf>> {
    let state_dir = &context.setup.paths.state_dir;
    let marker = folder.join(UNFINISHED_BACKUP);
    let staged = |name: &str| folder.join(format!("{name}.partial"));
    if let Some(taken) =
        FILES.iter().map(|name| folder.join(name)).find(|copy| copy.exists() && !marker.exists())
    {
        return Err(Error::Invalid(format!("{} exists; name a new folder", taken.display())));
    }
    create_private_dir(folder)?;
    open_private(&marker)?;
    let clear = || {
        for name in FILES {
            for ending in ["", ".partial", ".partial-journal", ".partial-wal", ".partial-shm"] {
                let _ = fs::remove_file(folder.join(format!("{name}{ending}")));
            }
        }
    };
    clear();
    let names: Vec<_> = FILES.into_iter().filter(|name| state_dir.join(name).exists()).collect();
    for name in &names {
        copy_database(&state_dir.join(name), &staged(name)).inspect_err(|_| clear())?;
        if *name == FILES[0] && !context.stores_bodies() {
            forget_inputs_in(&staged(name)).inspect_err(|_| clear())?;
        }
        fs::File::open(staged(name))
            .and_then(|copy| copy.sync_all())
            .map_err(Error::file("write", &staged(name)))?;
    }
    // The events go last, since they are what makes the folder a store.
    for name in names.iter().rev() {
        fs::rename(staged(name), folder.join(name)).map_err(Error::file("write to", folder))?;
    }
    fs::remove_file(&marker).map_err(Error::file("remove", &marker))?;
    Ok(names.iter().map(|name| folder.join(name)).collect())
}
