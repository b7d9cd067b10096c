//! Saved points of a session's fold, so that late telemetry folds again only what came after one.

use rusqlite::params;
use serde::{Deserialize, Serialize};

use super::database::to_bytes;
use super::{EventFilter, Replay, SessionKey, SessionRow, Store, TraceKey, UsageBuffer};
use crate::error::Result;
use crate::model::event::Timestamp;
use crate::model::health::{State, TraceSummary};

/// Marks are at least this many events apart.
const SPACING: u64 = 128;
/// A mark keeps this many of the latest turns, which may yet go on.
const TURNS: usize = 16;

#[derive(Serialize, Deserialize)]
struct Mark {
    state: State,
    turns: Vec<(i64, TraceSummary)>,
    last_turn: Option<i64>,
    /// What was spent from the minute of the mark on.
    ledger: UsageBuffer,
}

/// A session's fold from a mark on. It has only the turns and the minutes that may have changed.
pub struct Rewound {
    pub replay: Replay,
    pub since: Timestamp,
}

impl Store {
    pub fn is_mark_due(&self, session: SessionKey, state: &State) -> Result<bool> {
        let sql = "SELECT events FROM fold_marks WHERE session = ? ORDER BY seq DESC";
        let marked = self.db.one(sql, [session.0], |row| row.get(0))?.map_or(0, i64::unsigned_abs);
        Ok(state.trail.events.count >= marked + SPACING)
    }

    /// The session's turns and spending must be saved first.
    pub fn save_mark(&self, row: &SessionRow, state: &State) -> Result<()> {
        let turns = self
            .traces(Some(row.key), Some(TURNS))?
            .into_iter()
            .map(|it| (it.key.0, it.summary))
            .collect();
        let at = state.last_active_at();
        let last_turn = row.trace.map(|key| key.0);
        let mark = to_bytes(&Mark {
            state: state.clone(),
            turns,
            last_turn,
            ledger: self.usage_since(row.key, at)?,
        })?;
        let values =
            params![row.key.0, state.last_seq(), at, state.trail.events.count as i64, mark];
        self.db.run("INSERT OR REPLACE INTO fold_marks VALUES (?, ?, ?, ?, ?)", values)?;
        Ok(())
    }

    /// The `seq` of the latest mark that has nothing from `ts` on in it, or 0.
    pub fn mark_before(&self, session: SessionKey, ts: Timestamp) -> Result<i64> {
        let sql = "SELECT seq FROM fold_marks WHERE session = ? AND ts < ? ORDER BY seq DESC";
        Ok(self.db.one(sql, params![session.0, ts], |row| row.get(0))?.unwrap_or(0))
    }

    pub fn drop_marks(&self, session: SessionKey, after_seq: i64) -> Result<()> {
        self.db
            .run("DELETE FROM fold_marks WHERE session = ? AND seq > ?", [session.0, after_seq])?;
        Ok(())
    }

    /// The turns that have an event after `seq`.
    pub fn turns_after(&self, session: SessionKey, seq: i64) -> Result<Vec<TraceKey>> {
        let sql = "SELECT DISTINCT trace FROM session_events WHERE session = ? AND seq > ? AND trace IS NOT NULL";
        self.db.all(sql, [session.0, seq], |row| row.get(0).map(TraceKey))
    }

    /// None if what follows the mark reaches back to a turn or a minute that the mark does not have.
    pub fn rewind(
        &self,
        session: SessionKey,
        after_seq: i64,
        turns: &[TraceKey],
    ) -> Result<Option<Rewound>> {
        let decode =
            |row: &rusqlite::Row| Ok(postcard::from_bytes::<Mark>(row.get_ref(0)?.as_blob()?).ok());
        let sql = "SELECT mark FROM fold_marks WHERE session = ? AND seq = ?";
        let Some(mark) = self.db.one(sql, [session.0, after_seq], decode)?.flatten() else {
            return Ok(None);
        };
        let since = mark.state.last_active_at();
        let traces =
            mark.turns.into_iter().map(|(key, summary)| (TraceKey(key), summary)).collect();
        let mut replay = Replay {
            state: mark.state,
            traces,
            last_trace: mark.last_turn.map(TraceKey),
            ledger: mark.ledger,
        };
        for key in turns.iter().filter(|key| !replay.traces.contains_key(key)) {
            if self.trace(*key)?.is_none_or(|trace| trace.summary.first_seq <= after_seq) {
                return Ok(None);
            }
        }
        self.each_event(
            session,
            &EventFilter { after_seq, ..EventFilter::default() },
            |envelope, trace| replay.take(&envelope, trace, &self.prices),
        )?;
        Ok(replay.ledger.is_all_since(since).then_some(Rewound { replay, since }))
    }
}
