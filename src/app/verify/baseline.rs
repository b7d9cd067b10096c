//! How the check stood before the agent began.

use super::place::Place;
use crate::app::context::Context;
use crate::error::Result;
use crate::model::verify::outcome::CheckRun;
use crate::store::{CheckKey, Occasion, SessionRow};

pub struct Baseline {
    pub run: CheckRun,
    /// It ran on the very files that the session began with, so any difference is the session's.
    pub is_exact: bool,
}

/// The result on the session's first files, else the latest before it began, else its own first.
/// `tree` is the one that is being checked.
pub fn find(
    context: &Context,
    root: &SessionRow,
    place: &Place,
    key: &CheckKey<'_>,
    tree: &str,
) -> Result<Option<Baseline>> {
    let store = &context.store;
    let rows = store.snapshots_of(root.key, 0)?;
    let first =
        rows.iter().find(|row| row.top == place.site.top && row.occasion != Occasion::Checkpoint);
    if let Some(first) = first
        && let Some(stored) = store.checks_on(key, &first.snapshot.id)?.pop()
    {
        return Ok(Some(Baseline { run: stored.run, is_exact: true }));
    }
    let own_first = store.first_check_of(key, root.key)?;
    // With no snapshots, only its place at the start marks the baseline that `sb run` takes.
    if let Some(stored) = own_first.as_ref().filter(|stored| stored.is_baseline) {
        return Ok(Some(Baseline { run: stored.run.clone(), is_exact: true }));
    }
    let began = store.seqs(root.key)?.first().copied().unwrap_or(0);
    let earlier =
        store.check_before(key, began)?.or(own_first.filter(|stored| stored.tree != tree));
    Ok(earlier.map(|stored| Baseline { run: stored.run, is_exact: false }))
}
