//! The snapshots at the start and the end of each turn, and what differs between them.

use rusqlite::{Row, params};
use serde::{Deserialize, Serialize};

use super::{Objects, Occasion};
use crate::error::{Error, Result};
use crate::model::event::Timestamp;
use crate::model::health::{Changes, State};
use crate::store::database::{json_column, to_json};
use crate::store::{SessionKey, Store, Write};

/// A file's content, by its id among the objects.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Version {
    pub mode: u32,
    pub id: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FileChange {
    pub path: String,
    pub before: Option<Version>,
    pub after: Option<Version>,
}

/// What a turn, or an undo, did to the working tree.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct TreeChange {
    pub files: Vec<FileChange>,
    /// Paths that differ too, and that may be somebody else's doing.
    pub doubtful: Vec<String>,
    /// Another session worked in the same tree meanwhile.
    pub shared_with: Option<String>,
}

#[derive(Clone, Debug)]
pub struct SnapshotRow {
    pub after_seq: i64,
    pub occasion: Occasion,
    /// Empty if it could not be taken.
    pub tree: String,
    pub top: String,
    pub head: Option<String>,
    pub taken_at: Timestamp,
    /// Since the snapshot before, for one that ends a turn or an undo.
    pub change: Option<TreeChange>,
}

macro_rules! select_rows {
    ($rest:literal) => {
        concat!(
            "SELECT after_seq, occasion, tree, top, head, taken_at, change FROM snapshots ",
            "WHERE session = ? AND occasion != 'checkpoint' ",
            $rest
        )
    };
}

fn read_row(row: &Row) -> rusqlite::Result<SnapshotRow> {
    Ok(SnapshotRow {
        after_seq: row.get(0)?,
        occasion: Occasion::from_word(&row.get::<_, String>(1)?).unwrap_or(Occasion::Checkpoint),
        tree: row.get(2)?,
        top: row.get(3)?,
        head: row.get(4)?,
        taken_at: row.get(5)?,
        change: json_column(row, 6)?,
    })
}

impl Store {
    /// All but its checkpoints, the oldest first.
    pub fn turn_snapshots(&self, session: SessionKey) -> Result<Vec<SnapshotRow>> {
        self.db.all(select_rows!("ORDER BY id"), [session.0], read_row)
    }

    /// The start of a turn whose end has no snapshot yet.
    pub fn open_turn(&self, session: SessionKey) -> Result<Option<SnapshotRow>> {
        let latest =
            self.db.one(select_rows!("ORDER BY id DESC LIMIT 1"), [session.0], read_row)?;
        Ok(latest.filter(|row| row.occasion == Occasion::TurnStart))
    }

    /// So that it is not tried again at every call of the turn.
    pub fn note_failed_snapshot(
        &self,
        session: SessionKey,
        top: &str,
        occasion: Occasion,
        at: Timestamp,
    ) -> Result<()> {
        let sql = "INSERT INTO snapshots (session, after_seq, occasion, tree, top, taken_at) VALUES (?, ?, ?, '', ?, ?)";
        self.write(Write::Prompt, || {
            self.db
                .run(sql, params![session.0, self.last_seq()?, occasion.as_str(), top, at])
                .map(drop)
        })
    }

    pub fn save_tree_change(&self, row: i64, change: &TreeChange) -> Result<()> {
        self.write(Write::Prompt, || {
            self.db
                .run("UPDATE snapshots SET change = ? WHERE id = ?", params![to_json(change)?, row])
                .map(drop)
        })
    }

    /// The whole session's, as of this snapshot. None if its snapshots do not tell.
    pub fn save_changes(&self, row: i64, changes: Option<Changes>) -> Result<()> {
        self.write(Write::Prompt, || {
            self.db
                .run(
                    "UPDATE snapshots SET totals = ? WHERE id = ?",
                    params![to_json(&changes)?, row],
                )
                .map(drop)
        })
    }

    pub(in crate::store) fn recall_changes(
        &self,
        session: SessionKey,
        state: &mut State,
    ) -> Result<()> {
        let sql = "SELECT totals FROM snapshots WHERE session = ? AND totals IS NOT NULL ORDER BY id DESC LIMIT 1";
        state.work.measured = self.db.one(sql, [session.0], |row| json_column(row, 0))?.flatten();
        Ok(())
    }

    /// The sessions that made a call which may have changed a file, after one event and since that time.
    pub fn sessions_that_acted(&self, after_seq: i64, since: Timestamp) -> Result<Vec<SessionKey>> {
        let sql = "SELECT DISTINCT session FROM session_events \
                   WHERE seq > ? AND ts >= ? AND type = 'tool_call' AND effect IS NOT 'context'";
        self.db.all(sql, params![after_seq, since], |row| row.get(0).map(SessionKey))
    }

    /// The `seq` and time of each of its events of one type.
    pub fn moments_of(
        &self,
        session: SessionKey,
        type_name: &str,
    ) -> Result<Vec<(i64, Timestamp)>> {
        let sql = "SELECT seq, ts FROM session_events WHERE session = ? AND type = ? ORDER BY seq";
        self.db.all(sql, params![session.0, type_name], |row| Ok((row.get(0)?, row.get(1)?)))
    }
}

impl Objects {
    /// A path that is no text cannot be named to a person, and is passed over.
    pub fn compare(&self, before: &str, after: &str) -> Result<Vec<FileChange>> {
        if before == after {
            return Ok(Vec::new());
        }
        let fields =
            self.git().fields(&["diff-tree", "-r", "-z", "--no-renames", before, after])?;
        let change = |[facts, path]: &[Vec<u8>; 2]| {
            let facts: Vec<_> =
                str::from_utf8(facts).ok()?.trim_start_matches(':').split(' ').collect();
            let version = |at: usize| {
                let mode = u32::from_str_radix(facts.get(at)?, 8).ok().filter(|mode| *mode != 0)?;
                Some(Version { mode, id: (*facts.get(at + 2)?).to_owned() })
            };
            Some(FileChange {
                path: String::from_utf8(path.clone()).ok()?,
                before: version(0),
                after: version(1),
            })
        };
        Ok(fields.as_chunks().0.iter().filter_map(change).collect())
    }

    /// The contents with these ids, in order.
    pub fn read(&self, ids: &[&str]) -> Result<Vec<Vec<u8>>> {
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        let printed = self
            .git()
            .run(&["cat-file", "--batch=%(objectsize)"], (ids.join("\n") + "\n").as_bytes())?;
        let mut rest = &printed[..];
        let mut next = || {
            let (size, after) = rest.split_at(rest.iter().position(|byte| *byte == b'\n')? + 1);
            let (content, after) =
                after.split_at_checked(str::from_utf8(size).ok()?.trim().parse().ok()?)?;
            rest = after.get(1..)?;
            Some(content.to_vec())
        };
        ids.iter()
            .map(|id| {
                next().ok_or_else(|| Error::Store(format!("the snapshots lack the object {id}")))
            })
            .collect()
    }
}
