//! How the check stood before the agent began.

use super::place::Place;
use crate::app::context::Context;
use crate::error::Result;
use crate::model::verify::outcome::CheckRun;
use crate::store::{CheckKey, Occasion, SessionRow, StoredCheck};

pub struct Baseline {
    pub run: CheckRun,
    /// It ran on the very files that the session began with, so any difference is the session's.
    pub is_exact: bool,
}

/// The one that `sb run` took, else a result on the session's first files, else an earlier pass.
/// `now` is the result that is being judged.
///
/// "Already failing" excuses the agent, so a failure counts only if nothing but the session's work
/// lies between the two.
pub fn find(
    context: &Context,
    root: &SessionRow,
    place: &Place,
    key: &CheckKey<'_>,
    now: &StoredCheck,
) -> Result<Option<Baseline>> {
    let store = &context.store;
    if let Some(stored) = store.baseline_of(key, root.key)? {
        return Ok(Some(Baseline { run: stored.run, is_exact: true }));
    }
    let rows = store.snapshots_of(root.key, 0)?;
    let first =
        rows.iter().find(|row| row.top == place.site.top && row.occasion != Occasion::Checkpoint);
    let began = store.seqs(root.key)?.first().copied().unwrap_or(0);
    if let Some(first) = first {
        let mut results = store.checks_on(key, &first.snapshot.id)?;
        results.retain(|stored| {
            let is_alike = stored.ran_with(&first.top, &first.snapshot.notes, now.environment);
            stored.run.has_passed() || is_alike && stored.last_seq < began
        });
        // The latest from before the session, else the session's own first.
        let before = results.iter().find(|stored| stored.last_seq < began);
        if let Some(stored) = before.or(results.last()) {
            return Ok(Some(Baseline { run: stored.run.clone(), is_exact: true }));
        }
    }
    let own_first = store.first_check_of(key, root.key)?.filter(|stored| stored.tree != now.tree);
    let earlier = store.check_before(key, began)?.or(own_first);
    let passed = earlier.filter(|stored| stored.run.has_passed());
    Ok(passed.map(|stored| Baseline { run: stored.run, is_exact: false }))
}
