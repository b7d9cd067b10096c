//! A session's spans up to this moment, each with its turn's number.

use super::spans::{Span, stored};
use super::turns::{self, Moment};
use crate::app::context::Context;
use crate::app::control::case::SessionView;
use crate::error::{Error, Result};
use crate::model::event::Timestamp;
use crate::store::Occasion;

/// When each turn of the agent's own conversation began.
pub fn turn_starts(context: &Context, case: &SessionView) -> Result<Vec<Timestamp>> {
    let row = context.store.session(&case.family.conversation().id)?;
    let starts = context.store.moments_of(row.map_or(case.row.key, |row| row.key), "turn_start")?;
    Ok(starts.into_iter().map(|(_, at)| at).collect())
}

/// With the turn that is under way, and numbered.
pub fn up_to_now(context: &Context, case: &SessionView) -> Result<Vec<Span>> {
    let store = &context.store;
    let is_working = is_at_work(case);
    if !is_working {
        turns::follow(context, case, Moment::Later);
    }
    let mut spans = stored(context, case)?;
    let open = store
        .open_turn(case.row.key)?
        .filter(|open| !open.tree.is_empty() && std::path::Path::new(&open.top).is_dir());
    if let Some(start) = open.filter(|_| is_working && context.may_enforce()) {
        let now =
            store.take_snapshot(case.row.key, &start.top, Occasion::Checkpoint, context.now())?;
        let change = Some(turns::change_since(context, case, &start, &now.id, None)?);
        spans.push(Span {
            turn: Some(0),
            start,
            end_head: now.head,
            ended_at: context.now(),
            change,
        });
    }
    // A prompt is logged a moment before or after its snapshot, so the middle of a span tells best whose it is.
    let starts = turn_starts(context, case)?;
    let mut previous = 0;
    for span in spans.iter_mut().filter(|span| span.turn.is_some()) {
        let middle =
            span.start.taken_at.plus_millis(span.ended_at.millis_since(span.start.taken_at) / 2);
        let logged = starts.partition_point(|at| *at <= middle);
        let next_has_begun =
            starts.get(previous).is_none_or(|at| *at <= span.ended_at) && starts.len() != previous;
        previous = if logged > previous {
            logged
        } else {
            previous + usize::from(starts.is_empty() || next_has_begun)
        };
        span.turn = Some(previous.max(1));
    }
    Ok(spans)
}

/// It is in a turn, and nothing has stopped it.
pub fn is_at_work(case: &SessionView) -> bool {
    fn works(health: &crate::model::health::Snapshot) -> bool {
        let is_live = health.status.is_working()
            || health.status == crate::model::event::Status::AwaitingApproval;
        is_live || health.status.is_active() && health.subagents.iter().any(works)
    }
    let health = case.snapshot();
    let state = case.state();
    let stop_is_ahead = state.hold_state.pause.as_ref().is_some_and(|pause| !pause.is_reached)
        && state.life.is_working();
    works(&health) || stop_is_ahead
}

pub fn no_such_turn(turn: usize, turns: usize) -> Error {
    Error::NotFound(format!(
        "there is no turn {turn}; they count from 1, and this session has {turns}"
    ))
}
