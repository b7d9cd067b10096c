//! Records verdicts, and marks them stale when the files that they are about change.

use std::path::Path;

use crate::app::context::Context;
use crate::app::ingest::Recorder;
use crate::error::Result;
use crate::model::changes::TreeChange;
use crate::model::event::payload::VerificationReport;
use crate::model::event::{Event, Kind, Origin, Timestamp};
use crate::sources::Entry;
use crate::store::{AtRisk, LockName, SessionKey, SnapshotRow, Write};

/// A list looks for changes under the verdicts of this last stretch of time, in so many trees.
const LISTED_FOR_MS: u64 = 3 * 86_400_000;
const MOST_TREES: usize = 16;

/// To be called within a write.
pub fn append(context: &Context, session_id: &str, report: VerificationReport) -> Result<()> {
    let mut event = Event::of(session_id, Kind::Verification(Box::new(report)));
    event.redact();
    let mut recorder = Recorder::new(context);
    recorder.record(Entry::new(event, Origin::Control))?;
    recorder.finish()?;
    Ok(())
}

/// The working tree at `top` is now as the snapshot `tree` has it.
pub fn notice_tree(context: &Context, top: &str, tree: &str) -> Result<()> {
    outdate(context, top, tree, None)
}

/// The same for a session's new snapshot, whose change also shows what no git tree holds, such as
/// an ignored file.
pub fn notice_snapshot(context: &Context, row: &SnapshotRow) -> Result<()> {
    let change = row.change.as_ref().filter(|change| may_affect_check(change));
    outdate(context, &row.top, &row.snapshot.id, change.and_then(|change| change.since))
}

/// A new, empty folder is taken to break nothing.
pub fn may_affect_check(change: &TreeChange) -> bool {
    !change.files.is_empty()
        || !change.unsaved.is_empty()
        || change.folders.iter().any(|folder| folder.before.is_some())
}

fn outdate(
    context: &Context,
    top: &str,
    tree: &str,
    changed_since: Option<Timestamp>,
) -> Result<()> {
    let store = &context.store;
    if tree.is_empty() || store.verdicts_outdated_by(top, tree, changed_since)?.is_empty() {
        return Ok(());
    }
    store.write(Write::Prompt, || {
        for session in store.verdicts_outdated_by(top, tree, changed_since)? {
            store.forget_verdict(session)?;
            let row = store.session_by_key(session)?;
            if let Some(latest) =
                store.state(&row)?.verdict.latest.filter(|it| it.status.is_conclusive())
            {
                append(context, &row.id, VerificationReport::of(&latest.outdated()))?;
            }
        }
        Ok(())
    })
}

/// Looks for edits that no hook has seen: under one session's verdict, or else under the recent ones.
pub fn look_for_changes(context: &Context, session: Option<SessionKey>) -> Result<()> {
    let store = &context.store;
    if !context.may_enforce() || !context.setup.config.takes_snapshots() {
        return Ok(());
    }
    let since = context.now().minus_millis(LISTED_FOR_MS);
    for top in store.trees_with_verdicts(since, session, MOST_TREES)? {
        // A worktree that is gone leaves its verdict as the last word on that work.
        if Path::new(&top).is_dir() {
            let _in_use = store.share(LockName::Snapshots)?;
            let snapshot = store.take_snapshot(&top, &AtRisk::default())?;
            notice_tree(context, &top, &snapshot.id)?;
        }
    }
    Ok(())
}
