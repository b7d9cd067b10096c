//! A session's snapshots as stretches of work, and what they add up to.

use std::collections::BTreeMap;

use super::files::{self, Step, count};
use crate::app::context::Context;
use crate::app::control::case::SessionView;
use crate::error::Result;
use crate::model::event::Timestamp;
use crate::model::health::Changes;
use crate::store::{Occasion, SnapshotRow, TreeChange};

/// With more, the totals are not worth an agent's wait at the end of its turn.
const MOST_CHANGES_TOTALLED: usize = 1000;

pub struct Span {
    /// None for an undo.
    pub turn: Option<usize>,
    pub start: SnapshotRow,
    pub end_head: Option<String>,
    pub ended_at: Timestamp,
    /// None if one of its snapshots could not be taken.
    pub change: Option<TreeChange>,
}

/// Those that have ended.
pub fn stored(context: &Context, case: &SessionView) -> Result<Vec<Span>> {
    let rows = context.store.turn_snapshots(case.row.key)?;
    let mut spans = Vec::new();
    for (start, end) in rows.iter().zip(rows.iter().skip(1)) {
        if matches!(
            (start.occasion, end.occasion),
            (Occasion::TurnStart, Occasion::TurnEnd) | (Occasion::BeforeUndo, Occasion::AfterUndo)
        ) {
            let turn = (start.occasion == Occasion::TurnStart).then_some(0);
            spans.push(Span {
                turn,
                start: start.clone(),
                end_head: end.head.clone(),
                ended_at: end.taken_at,
                change: end.change.clone(),
            });
        }
    }
    Ok(spans)
}

pub fn own_change(span: &Span) -> Option<&TreeChange> {
    span.change.as_ref().filter(|change| change.shared_with.is_none())
}

pub fn joined(context: &Context, spans: &[Span]) -> Result<BTreeMap<String, Vec<Step>>> {
    let changes = spans.iter().filter_map(own_change).flat_map(|change| &change.files);
    Ok(files::load(&context.store.objects(), changes)?
        .into_iter()
        .map(|(path, steps)| (path, files::join(steps)))
        .collect())
}

pub fn doubts(spans: &[Span]) -> Option<String> {
    let paths: Vec<_> = spans
        .iter()
        .flat_map(|span| &span.change)
        .flat_map(|it| &it.doubtful)
        .map(String::as_str)
        .collect();
    let (named, more) = paths.split_at(paths.len().min(10));
    let more = if more.is_empty() { String::new() } else { format!(" and {} more", more.len()) };
    (!paths.is_empty()).then(|| {
        format!("Left out, as the change may not be the agent's: {}{more}.", named.join(", "))
    })
}

/// Keeps the session's figures with the snapshot in `row`, which has just brought `latest`.
pub fn save_totals(
    context: &Context,
    case: &SessionView,
    row: i64,
    latest: &TreeChange,
) -> Result<()> {
    if latest.files.is_empty() && case.state().work.measured.is_some() {
        return Ok(());
    }
    let spans = stored(context, case)?;
    let count_of_changes: usize =
        spans.iter().filter_map(own_change).map(|change| change.files.len()).sum();
    if count_of_changes > MOST_CHANGES_TOTALLED
        || spans.iter().any(|span| own_change(span).is_none())
    {
        return context.store.save_changes(row, None);
    }
    let mut totals = Changes { may_be_incomplete: doubts(&spans).is_some(), ..Changes::default() };
    for steps in joined(context, &spans)?.values().filter(|steps| !steps.is_empty()) {
        totals.files += 1;
        for (added, removed) in steps.iter().map(count) {
            (totals.added, totals.removed) = (totals.added + added, totals.removed + removed);
        }
    }
    context.store.save_changes(row, Some(totals))
}
