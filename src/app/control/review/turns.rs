//! Takes a snapshot as each turn starts and ends, and works out which differences are the agent's.

use std::path::Path;

use crate::app::context::Context;
use crate::app::control::{case::SessionView, snapshots};
use crate::error::Result;
use crate::model::event::Timestamp;
use crate::store::{FileChange, LockName, Occasion, SnapshotRow, TreeChange};

/// A file may be stamped this much later than the result of the call that wrote it.
const SLACK_MS: u64 = 1000;

#[derive(Clone, Copy, PartialEq)]
pub enum Moment {
    Prompt,
    /// The agent is about to act.
    Call,
    TurnEnd,
    /// The turn has been over for some time, and a person may have edited files since.
    Later,
}

/// A snapshot that fails is never a reason to stop an agent.
pub fn follow(context: &Context, case: &SessionView, moment: Moment) {
    if let Err(error) = try_to_follow(context, case, moment) {
        tracing::warn!("no snapshot for {}: {error}", case.row.id);
    }
}

fn try_to_follow(context: &Context, case: &SessionView, moment: Moment) -> Result<()> {
    let store = &context.store;
    let session = case.row.key;
    let starts = matches!(moment, Moment::Prompt | Moment::Call);
    let is_under_way = |open: &SnapshotRow| {
        moment == Moment::Call
            && case
                .family
                .conversation()
                .trail
                .turn_end
                .as_ref()
                .is_none_or(|end| end.ts <= open.taken_at)
    };
    let Some(site) = case.state().about.site.as_ref() else {
        return Ok(());
    };
    if store.open_turn(session)?.map_or(!starts, |open| is_under_way(&open))
        || !snapshots::is_covered(context, site)
    {
        return Ok(());
    }
    // Calls that start together must all wait for the one snapshot.
    let _alone = store.own(LockName::Turn(session))?;
    match store.open_turn(session)? {
        Some(open) if is_under_way(&open) => return Ok(()),
        Some(open) => end_turn(context, case, &open, moment)?,
        None => {}
    }
    if starts
        && let Err(error) =
            store.take_snapshot(session, &site.top, Occasion::TurnStart, context.now())
    {
        store.note_failed_snapshot(session, &site.top, Occasion::TurnStart, context.now())?;
        return Err(error);
    }
    Ok(())
}

fn end_turn(
    context: &Context,
    case: &SessionView,
    start: &SnapshotRow,
    moment: Moment,
) -> Result<()> {
    let store = &context.store;
    let session = case.row.key;
    let taken = (!start.tree.is_empty())
        .then(|| store.take_snapshot(session, &start.top, Occasion::TurnEnd, context.now()));
    let Some(Ok(end)) = taken else {
        return store.note_failed_snapshot(session, &start.top, Occasion::TurnEnd, context.now());
    };
    let stopped_at = (moment != Moment::TurnEnd)
        .then(|| last_act(case).max(start.taken_at).plus_millis(SLACK_MS));
    let change = change_since(context, case, start, &end.id, stopped_at)?;
    store.save_tree_change(end.row, &change)?;
    super::spans::save_totals(context, case, end.row, &change)
}

/// The last time at which a call of the session or a subagent can have been running.
fn last_act(case: &SessionView) -> Timestamp {
    let moments = case.family.members().into_iter().flat_map(|state| {
        let marks =
            [&state.trail.outcome, &state.trail.turn_end].into_iter().flatten().map(|mark| mark.ts);
        marks.chain(state.calls.recent.last().map(|call| call.at))
    });
    moments.max().unwrap_or_default()
}

/// From `start` to the snapshot `tree`, which has just been taken. What changed after `stopped_at` is not the agent's.
pub fn change_since(
    context: &Context,
    case: &SessionView,
    start: &SnapshotRow,
    tree: &str,
    stopped_at: Option<Timestamp>,
) -> Result<TreeChange> {
    let store = &context.store;
    let top = Path::new(&start.top);
    let files = store.objects().compare(&start.tree, tree)?;
    let may_have_moved = files.iter().any(|it| it.after.is_none())
        && !files.iter().any(|it| it.path.ends_with(".gitignore"));
    let is_doubtful = |file: &FileChange| {
        let path = top.join(&file.path);
        let facts = path.symlink_metadata().ok().filter(|it| !it.is_dir());
        // A file also enters or leaves the snapshots when its size or the rules for ignoring change.
        let born_at = facts.as_ref().and_then(|it| it.created().ok()).map(Timestamp::from);
        let was_there = file.before.is_none()
            && !may_have_moved
            && born_at.is_some_and(|at| at.plus_millis(20) < start.taken_at);
        let changed_at = path
            .ancestors()
            .find_map(|it| it.symlink_metadata().ok()?.modified().ok())
            .map(Timestamp::from);
        was_there
            || file.after.is_none() && facts.is_some()
            || stopped_at.is_some_and(|at| changed_at > Some(at))
    };
    let (doubtful, files): (Vec<_>, Vec<_>) = files.into_iter().partition(is_doubtful);
    let mut change = TreeChange {
        files,
        doubtful: doubtful.into_iter().map(|it| it.path).collect(),
        shared_with: None,
    };
    if change.files.is_empty() {
        return Ok(change);
    }
    for session in store.sessions_that_acted(start.after_seq, start.taken_at)? {
        let other = SessionView::read(context, session)?;
        if other.row.key != case.row.key
            && other.state().about.site.as_ref().is_some_and(|it| it.top == start.top)
        {
            change.shared_with = Some(other.row.id);
        }
    }
    Ok(change)
}
