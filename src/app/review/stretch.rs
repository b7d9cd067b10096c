//! Ends one stretch of time in one working tree: takes a snapshot, and gives each difference an owner.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use super::commits;
use crate::app::context::Context;
use crate::error::Result;
use crate::model::changes::{Activity, CallSpan, OpenCall, Owner, Pattern, TreeChange, TreePath};
use crate::model::event::Timestamp;
use crate::store::{AtRisk, SessionKey, SnapshotRow};

/// A file is stamped by a coarser clock than ours, which may lag by this much.
const CLOCK_TICK_MS: u64 = 20;

/// The row for a new snapshot. `opening` began the stretch, and is None if that lay between turns.
pub fn close(
    context: &Context,
    session: SessionKey,
    top: &str,
    opening: Option<&SnapshotRow>,
    next: &Activity,
    span_of: &dyn Fn(&OpenCall) -> CallSpan,
) -> Result<SnapshotRow> {
    let store = &context.store;
    // What a call has overwritten is copied once more, so that its change can be shown.
    let ending = opening.iter().flat_map(|row| row.activity.calls_in(top));
    let mut at_risk = AtRisk::default();
    for call in ending.chain(next.calls_in(top)) {
        at_risk.any.extend(call.at_risk.iter().map(|path| Pattern::new(path)));
        at_risk.untracked.extend(call.untracked_at_risk.iter().map(|path| Pattern::new(path)));
    }
    let mut row = SnapshotRow {
        session,
        top: top.to_owned(),
        taken_at: context.now(),
        activity: next.clone(),
        ..SnapshotRow::default()
    };
    match store.take_snapshot(top, &at_risk) {
        Ok(snapshot) => row.snapshot = snapshot,
        Err(error) => {
            row.failure = Some(error.to_string());
            return Ok(row);
        }
    }
    let Some(opening) = opening else { return Ok(row) };
    if let Err(error) = find_change(context, opening, &mut row, span_of) {
        row.change = None;
        row.failure = Some(error.to_string());
    }
    Ok(row)
}

/// When a path last changed. For one that is gone, that is when its folder last did.
fn changed_at(path: &Path) -> Option<Timestamp> {
    let facts = path.ancestors().find_map(|it| it.symlink_metadata().ok())?;
    let micros = facts.ctime().saturating_mul(1_000_000).saturating_add(facts.ctime_nsec() / 1000);
    Some(Timestamp::from_micros(micros))
}

fn find_change(
    context: &Context,
    opening: &SnapshotRow,
    row: &mut SnapshotRow,
    span_of: &dyn Fn(&OpenCall) -> CallSpan,
) -> Result<()> {
    let store = &context.store;
    let top = Path::new(&row.top);
    // After a failure the stretch reaches back further, over calls and pauses alike.
    let has_gap = opening.snapshot.id.is_empty();
    let whole;
    let start = if has_gap {
        whole = store.latest_snapshot_in(row.session, &row.top, true)?;
        let turn = store.latest_turn_row(row.session)?.map_or(0, |turn| turn.id);
        let Some(start) = whole.as_ref().filter(|whole| whole.id >= turn) else { return Ok(()) };
        start
    } else {
        opening
    };
    let is_untouched = |path: &TreePath| {
        changed_at(&top.join(path.as_path()))
            .is_some_and(|at| at.plus_millis(CLOCK_TICK_MS) < start.taken_at)
    };
    let mut change = store.objects().compare(&start.snapshot, &row.snapshot, is_untouched)?;
    change.since = Some(start.taken_at);
    let unknown = Activity::default();
    let activity = if has_gap { &unknown } else { &opening.activity };
    give_owners(&mut change, &row.top, activity, span_of);
    let was_at_work = activity.may_write(&row.top) && !activity.is_held;
    row.kept = commits::separate(context, start, row, &mut change, was_at_work)?;
    row.change = Some(change);
    Ok(())
}

fn give_owners(
    change: &mut TreeChange,
    top: &str,
    activity: &Activity,
    span_of: &dyn Fn(&OpenCall) -> CallSpan,
) {
    if change.is_empty() {
        return;
    }
    let judge = activity.judge(top, span_of);
    // A move from another disk makes a file that looks new.
    let moves = activity.calls_in(top).flat_map(|call| &call.moves);
    let brought_in: Vec<_> = moves
        .filter(|(source, _)| !Path::new(source).starts_with(top))
        .map(|(_, target)| Pattern::new(target))
        .collect();
    for (files, is_folder) in [(&mut change.files, false), (&mut change.folders, true)] {
        for file in files {
            let path = Path::new(top).join(file.path.as_path());
            (file.owner, file.is_named) = judge(&path, is_folder, changed_at(&path));
            let is_new = file.before.is_none() && !is_folder;
            file.may_be_only_copy |= is_new && brought_in.iter().any(|it| it.covers(&path));
        }
    }
    // What the user does to files that no snapshot holds is no gap in the agent's account.
    change.unsaved.retain(|file| {
        let path = Path::new(top).join(&file.path);
        let is_agents = judge(&path, false, changed_at(&path)).0 == Owner::Agent;
        is_agents || file.lost_bytes.is_some() && !activity.is_held
    });
    if change.unsaved.is_empty() {
        change.more_unsaved = 0;
    }
}
