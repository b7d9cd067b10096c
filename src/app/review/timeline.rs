//! A session's stretches of change, each with its turn's number and its owners as they are now known.

use std::collections::{BTreeMap, BTreeSet};

use super::follow::{Moment, follow, look};
use super::interval::Interval;
use super::rivals;
use crate::app::context::Context;
use crate::error::{Error, Result};
use crate::model::changes::Owner;
use crate::model::event::{Status, Timestamp};
use crate::model::health::{Family, Snapshot, snapshot};
use crate::store::{Occasion, SessionRow};

pub struct Timeline {
    pub family: Family,
    pub spans: Vec<Interval>,
    pub turns: usize,
    /// The `seq` at which each logged turn began.
    pub logged_starts: Vec<i64>,
    /// The `seq` of each turn's first snapshot.
    pub first_seqs: BTreeMap<usize, i64>,
    /// Each turn in which a snapshot could not be taken, with the cause.
    pub failures: BTreeMap<usize, String>,
}

impl Timeline {
    /// Up to this moment, with the turn that is under way.
    pub fn read(context: &Context, root: &SessionRow) -> Result<Self> {
        let store = &context.store;
        let family = store.family(root)?;
        let mut live = Vec::new();
        if is_at_work(context, &family)? {
            live = look(context, root)?;
        } else {
            follow(context, root.key, None, Moment::Later);
        }
        let conversation =
            store.session(&family.conversation().id)?.map_or(root.key, |row| row.key);
        let starts = store.seqs_of(conversation, "turn_start")?;
        let ends = store.seqs_of(conversation, "turn_end")?;
        let begun_by = |seq: i64| starts.partition_point(|start| *start <= seq);
        let mut spans = Vec::new();
        let mut first_seqs = BTreeMap::new();
        let mut failures = BTreeMap::new();
        let mut turn = 0;
        let mut previous_at = Timestamp::default();
        // Events give the order, since the clock may have been set back.
        for row in store.snapshots_of(root.key, 0)?.into_iter().chain(live) {
            let seq = row.after_seq;
            turn = match row.occasion {
                Occasion::Checkpoint | Occasion::Restore => continue,
                Occasion::Undo | Occasion::PartialUndo => turn,
                Occasion::TurnStart if starts.is_empty() => turn + 1,
                Occasion::Prompt => begun_by(seq).max(turn + 1),
                // When an end is seen late, the next prompt may be in the log already.
                Occasion::TurnEnd => {
                    let last_end = ends[..ends.partition_point(|end| *end <= seq)].last();
                    last_end.map_or(0, |end| begun_by(*end)).max(turn)
                }
                _ => begun_by(seq).max(turn),
            };
            turn = turn.max(1);
            first_seqs.entry(turn).or_insert(seq);
            if let Some(cause) = &row.failure {
                failures.insert(turn, cause.clone());
            }
            let taken_at = row.taken_at;
            spans.extend(Interval::of(row, turn, previous_at));
            previous_at = taken_at;
        }
        rivals::discount(context, root, &mut spans)?;
        let turns = turn.max(starts.len()).max(1);
        Ok(Self { family, spans, turns, logged_starts: starts, first_seqs, failures })
    }

    /// Whether snapshots tell what happened in it.
    pub fn has_snapshots_of(&self, turn: usize) -> bool {
        self.spans.iter().any(|span| span.turn == turn && !span.occasion.rewrites_files())
    }

    pub fn check_turn(&self, turn: usize) -> Result<()> {
        if (1..=self.turns).contains(&turn) {
            return Ok(());
        }
        let turns = self.turns;
        Err(Error::NotFound(format!(
            "there is no turn {turn}; they count from 1, and this session has {turns}"
        )))
    }
}

/// It is in a turn, and nothing has stopped it.
pub fn is_at_work(context: &Context, family: &Family) -> Result<bool> {
    fn works(health: &Snapshot) -> bool {
        let is_live = health.status.is_working() || health.status == Status::AwaitingApproval;
        is_live || health.status.is_active() && health.subagents.iter().any(works)
    }
    let health = snapshot(family, &context.policy(family)?, context.now());
    let state = &family.state;
    let stop_is_ahead = state.hold_state.pause.as_ref().is_some_and(|pause| !pause.is_reached)
        && state.life.is_working();
    Ok(works(&health) || stop_is_ahead)
}

/// The paths that the session is known to have changed since then.
pub fn files_changed_since(
    context: &Context,
    root: &SessionRow,
    since: Timestamp,
) -> Result<Vec<String>> {
    let rows = context.store.snapshots_of(root.key, 0)?.into_iter();
    let turns = rows.filter(|row| row.taken_at >= since && !row.occasion.rewrites_files());
    let mut spans: Vec<_> = turns.filter_map(|row| Interval::of(row, 0, since)).collect();
    rivals::discount(context, root, &mut spans)?;
    let files =
        spans.iter().flat_map(|span| &span.change.files).filter(|file| file.owner == Owner::Agent);
    Ok(BTreeSet::from_iter(files.map(|file| file.path.to_string())).into_iter().collect())
}
