//! The record of a session's snapshots: why each was taken, what ran after it, and what had changed.

use rusqlite::{Row, params};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::head::Head;
use super::{Occasion, TreeSnapshot};
use crate::error::Result;
use crate::model::changes::{Activity, TreeChange};
use crate::model::event::Timestamp;
use crate::model::health::{Changes, State};
use crate::store::database::{json_column, to_json};
use crate::store::{SessionKey, Store, Write};

/// The value of `runs_until` while no later snapshot has ended the stretch.
const OPEN: Timestamp = Timestamp::from_micros(i64::MAX);

#[derive(Clone, Debug, Default)]
pub struct SnapshotRow {
    pub id: i64,
    pub session: SessionKey,
    /// Its place among the events. One that holds anything new has a number of its own.
    pub after_seq: i64,
    pub occasion: Occasion,
    /// Its id is empty if it could not be taken, and for an undo.
    pub snapshot: TreeSnapshot,
    pub top: String,
    pub taken_at: Timestamp,
    /// Why it could not be taken.
    pub failure: Option<String>,
    /// Since the turn's previous snapshot of this tree. For an undo, what that does.
    pub change: Option<TreeChange>,
    /// A tree of the contents in `change` that no snapshot has.
    pub kept: Option<String>,
    pub activity: Activity,
    /// Until when something of the session's may have written to the tree. None while that goes on.
    pub runs_until: Option<Timestamp>,
    /// An undo that has not touched all its files yet.
    pub is_unfinished: bool,
}

macro_rules! select_rows {
    ($rest:literal) => {
        concat!(
            "SELECT id, session, after_seq, occasion, tree, notes, head, head_state, top, taken_at, ",
            "failure, change, kept, activity, runs_until, is_unfinished FROM snapshots ",
            $rest
        )
    };
}

fn read_row(row: &Row) -> rusqlite::Result<SnapshotRow> {
    let mut head: Head = json_column::<Option<_>>(row, 7)?.unwrap_or_default();
    head.commit = row.get(6)?;
    let notes = row.get::<_, Option<String>>(5)?.unwrap_or_default();
    Ok(SnapshotRow {
        id: row.get(0)?,
        session: SessionKey(row.get(1)?),
        after_seq: row.get(2)?,
        occasion: Occasion::from_word(&row.get::<_, String>(3)?).unwrap_or_default(),
        snapshot: TreeSnapshot { id: row.get(4)?, notes, head, left_out: Vec::new() },
        top: row.get::<_, Option<String>>(8)?.unwrap_or_default(),
        taken_at: row.get(9)?,
        failure: row.get(10)?,
        change: json_column(row, 11)?,
        kept: row.get(12)?,
        activity: json_column::<Option<_>>(row, 13)?.unwrap_or_default(),
        runs_until: row.get::<_, Option<Timestamp>>(14)?.filter(|until| *until != OPEN),
        is_unfinished: row.get(15)?,
    })
}

impl Store {
    /// Those after the row `after_id`, the oldest first.
    pub fn snapshots_of(&self, session: SessionKey, after_id: i64) -> Result<Vec<SnapshotRow>> {
        let sql = select_rows!("WHERE session = ? AND id > ? AND top IS NOT NULL ORDER BY id");
        self.db.all(sql, [session.0, after_id], read_row)
    }

    /// The latest that follows the session's turns, in any working tree.
    pub fn latest_snapshot(&self, session: SessionKey) -> Result<Option<SnapshotRow>> {
        let sql = select_rows!(
            "WHERE session = ? AND occasion IN ('prompt', 'turn_start', 'step', 'turn_end') ORDER BY id DESC LIMIT 1"
        );
        self.db.one(sql, [session.0], read_row)
    }

    /// The same in one tree. With `is_whole`, those that failed are passed over.
    pub fn latest_snapshot_in(
        &self,
        session: SessionKey,
        top: &str,
        is_whole: bool,
    ) -> Result<Option<SnapshotRow>> {
        let sql = select_rows!(
            "WHERE session = ? AND top = ? AND (NOT ? OR tree != '') \
             AND occasion IN ('prompt', 'turn_start', 'step', 'turn_end') ORDER BY id DESC LIMIT 1"
        );
        self.db.one(sql, params![session.0, top, is_whole], read_row)
    }

    /// The one with which the session's latest turn began.
    pub fn latest_turn_row(&self, session: SessionKey) -> Result<Option<SnapshotRow>> {
        let sql = select_rows!(
            "WHERE session = ? AND occasion IN ('prompt', 'turn_start') ORDER BY id DESC LIMIT 1"
        );
        self.db.one(sql, [session.0], read_row)
    }

    /// Other sessions' snapshots after which something of theirs ran between these times.
    pub fn busy_snapshots(
        &self,
        except: SessionKey,
        from: Timestamp,
        to: Timestamp,
    ) -> Result<Vec<SnapshotRow>> {
        let sql = select_rows!(
            "INDEXED BY snapshots_running WHERE runs_until >= ? AND taken_at <= ? AND session != ?"
        );
        self.db.all(sql, params![from, to, except.0], read_row)
    }

    /// Stores a row, and keeps its objects for as long as the session. `ended` is an earlier row
    /// of the same tree, with the time until which its calls ran.
    pub fn add_snapshot(
        &self,
        row: &SnapshotRow,
        ended: Option<(&SnapshotRow, Timestamp)>,
    ) -> Result<i64> {
        let snapshot = &row.snapshot;
        let is_repeat = ended.is_some_and(|(earlier, _)| {
            earlier.snapshot.id == snapshot.id && earlier.snapshot.notes == snapshot.notes
        });
        let objects = self.objects();
        for id in [&snapshot.id, &snapshot.notes].into_iter().chain(&row.kept) {
            if !id.is_empty() {
                objects.keep(id, row.is_unfinished)?;
            }
        }
        let sql = "INSERT INTO snapshots (session, after_seq, occasion, tree, notes, head, head_state, top, taken_at, \
                   failure, change, kept, activity, runs_until, is_unfinished) \
                   VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)";
        self.write(if row.is_unfinished { Write::Durable } else { Write::Prompt }, || {
            if let Some((earlier, until)) = ended {
                let sql =
                    "UPDATE snapshots SET runs_until = ? WHERE id = ? AND runs_until IS NOT NULL";
                self.db.run(sql, params![until, earlier.id])?;
            }
            let mut seq = self.last_seq()?;
            if !is_repeat {
                // `sb sessions restore --from` names a version by this number, so no event may take it.
                seq += 1;
                self.db.run("UPDATE highest_deleted SET seq = ?", [seq])?;
            }
            let values = params![
                row.session.0,
                seq,
                row.occasion.as_str(),
                snapshot.id,
                snapshot.notes,
                snapshot.head.commit,
                to_json(&snapshot.head)?,
                row.top,
                row.taken_at,
                row.failure,
                row.change.as_ref().map(to_json).transpose()?,
                row.kept,
                to_json(&row.activity)?,
                row.activity.may_write(&row.top).then_some(OPEN),
                row.is_unfinished,
            ];
            self.db.insert(sql, values)
        })
    }

    /// Ends an undo, which has done `change`.
    pub fn finish_rewrite(&self, row: i64, change: &TreeChange) -> Result<()> {
        let sql = "UPDATE snapshots SET change = ?, is_unfinished = 0 WHERE id = ?";
        self.write(Write::Durable, || self.db.run(sql, params![to_json(change)?, row]))?;
        Ok(())
    }

    /// The session's running count of changes, with the row up to which it reaches.
    pub fn tally<T: DeserializeOwned + Default>(&self, session: SessionKey) -> Result<(i64, T)> {
        let sql = "SELECT through_snapshot, files FROM change_tallies WHERE session = ?";
        let found = self.db.one(sql, [session.0], |row| Ok((row.get(0)?, json_column(row, 1)?)))?;
        Ok(found.unwrap_or_default())
    }

    /// `totals` are None if the snapshots do not tell.
    pub fn save_tally(
        &self,
        session: SessionKey,
        through: i64,
        files: &impl Serialize,
        totals: Option<Changes>,
    ) -> Result<()> {
        let sql = "INSERT OR REPLACE INTO change_tallies VALUES (?, ?, ?, ?)";
        let values = params![session.0, through, to_json(&totals)?, to_json(files)?];
        self.write(Write::Prompt, || self.db.run(sql, values))?;
        Ok(())
    }

    pub(in crate::store) fn recall_changes(
        &self,
        session: SessionKey,
        state: &mut State,
    ) -> Result<()> {
        let sql = "SELECT totals FROM change_tallies WHERE session = ?";
        state.work.measured = self.db.one(sql, [session.0], |row| json_column(row, 0))?.flatten();
        Ok(())
    }

    /// The `seq` of each of its events of one type.
    pub fn seqs_of(&self, session: SessionKey, type_name: &str) -> Result<Vec<i64>> {
        let sql = "SELECT seq FROM session_events WHERE session = ? AND type = ? ORDER BY seq";
        self.db.all(sql, params![session.0, type_name], |row| row.get(0))
    }
}
