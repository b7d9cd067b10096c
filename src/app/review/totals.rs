//! A session's count of changed files and lines, for lists and digests.
//!
//! An agent waits for it at each turn's end. So a count is kept for each file, and only the files
//! of that turn are counted again, however many turns came before.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::span::Span;
use super::{rivals, steps};
use crate::app::context::Context;
use crate::error::Result;
use crate::model::changes::content::{count, join};
use crate::model::changes::{FileChange, Owner};
use crate::model::health::Changes;
use crate::store::{Occasion, SessionRow};

/// With more, the totals are not worth an agent's wait.
const MOST_FILES: usize = 5000;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Tally {
    /// By whole path.
    files: BTreeMap<String, FileTally>,
    may_be_incomplete: bool,
    /// A snapshot failed, or there were too many files.
    is_unknown: bool,
}

#[derive(Default, Serialize, Deserialize)]
struct FileTally {
    /// Lines added and removed before somebody else last changed the file.
    settled: Option<(u64, u64)>,
    /// The session's changes since then, as one, and their lines.
    latest: Option<(FileChange, (u64, u64))>,
}

impl FileTally {
    fn lines(&self) -> Option<(u64, u64)> {
        let parts = self.settled.into_iter().chain(self.latest.as_ref().map(|(_, lines)| *lines));
        parts.reduce(sum)
    }
}

fn sum(a: (u64, u64), b: (u64, u64)) -> (u64, u64) {
    (a.0 + b.0, a.1 + b.1)
}

/// Adds what has been recorded since the last time.
pub fn extend(context: &Context, root: &SessionRow) -> Result<()> {
    let (through, tally) = context.store.tally(root.key)?;
    add(context, root, through, tally)
}

/// Counts from the start, as an undo calls for.
pub fn recount(context: &Context, root: &SessionRow) -> Result<()> {
    add(context, root, 0, Tally::default())
}

fn add(context: &Context, root: &SessionRow, mut through: i64, mut tally: Tally) -> Result<()> {
    let store = &context.store;
    let mut spans = Vec::new();
    for row in store.snapshots_of(root.key, through)? {
        through = row.id;
        tally.is_unknown |= row.failure.is_some();
        if row.occasion != Occasion::Restore {
            let taken_at = row.taken_at;
            spans.extend(Span::of(row, 0, taken_at));
        }
    }
    rivals::discount(context, root, &mut spans)?;
    tally.may_be_incomplete |= spans.iter().any(|Span { change, .. }| {
        !change.unsaved.is_empty()
            || !change.doubtful.is_empty()
            || change.files.iter().any(|file| file.owner == Owner::Unsure)
    });
    let new = steps::by_file(&spans, Owner::Agent);
    tally.is_unknown |= tally.files.len() + new.len() > MOST_FILES;
    if tally.is_unknown {
        tally.files.clear();
        return store.save_tally(root.key, through, &tally, None);
    }
    let mut changes = BTreeMap::new();
    for ((top, path), mut own) in new {
        let key = format!("{top}/{path}");
        let file = tally.files.entry(key.clone()).or_default();
        match file.latest.take() {
            Some((latest, _)) if latest.after == own[0].before => own.insert(0, latest),
            Some((_, lines)) => file.settled = Some(sum(file.settled.unwrap_or_default(), lines)),
            None => {}
        }
        changes.insert(key, steps::collapse(own));
    }
    let only_changes: BTreeMap<_, _> = changes
        .iter()
        .filter(|(_, own)| own.len() == 1)
        .map(|(key, own)| (key.clone(), own[0].clone()))
        .collect();
    for (key, steps) in steps::load(&store.objects(), changes)? {
        let lines = join(steps).iter().map(count).reduce(sum);
        let file = tally.files.entry(key.clone()).or_default();
        match (only_changes.get(&key), lines) {
            (Some(change), Some(lines)) => file.latest = Some((change.clone(), lines)),
            _ => file.settled = file.settled.into_iter().chain(lines).reduce(sum),
        }
    }
    tally.files.retain(|_, file| file.lines().is_some());
    let (added, removed) = tally.files.values().filter_map(FileTally::lines).fold((0, 0), sum);
    let files = tally.files.len() as u64;
    let totals = Changes { files, added, removed, may_be_incomplete: tally.may_be_incomplete };
    store.save_tally(root.key, through, &tally, Some(totals))
}
