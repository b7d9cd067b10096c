//! How far each log has been read, and what in it could not be.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use foldhash::HashMap;
use rusqlite::params;
use serde::{Deserialize, Serialize};

use super::Store;
use super::database::Database;
use crate::error::Result;
use crate::model::event::words;

/// A file's size and time of change. A log with the same stamp has nothing new.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LogStamp {
    pub size: i64,
    pub modified: i64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Cursor {
    pub source: String,
    pub stamp: LogStamp,
    /// The reader's own account of where it stopped.
    pub position: Vec<u8>,
}

pub struct Stamps(HashMap<Vec<u8>, LogStamp>);

impl Stamps {
    pub fn get(&self, path: &Path) -> Option<&LogStamp> {
        self.0.get(key(path))
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }
}

/// The cursors of one file: usage, events and bodies are read at their own pace.
pub struct Cursors<'a>(pub(super) &'a Database);

fn key(path: &Path) -> &[u8] {
    path.as_os_str().as_bytes()
}

impl Cursors<'_> {
    pub fn get(&self, path: &Path) -> Result<Option<Cursor>> {
        self.0.one(
            "SELECT source, size, modified, position FROM cursors WHERE path = ?",
            [key(path)],
            |row| {
                Ok(Cursor {
                    source: row.get(0)?,
                    stamp: LogStamp { size: row.get(1)?, modified: row.get(2)? },
                    position: row.get(3)?,
                })
            },
        )
    }

    pub fn has_stamp(&self, path: &Path, stamp: LogStamp) -> Result<bool> {
        let sql = "SELECT 1 FROM cursors WHERE path = ? AND size = ? AND modified = ?";
        Ok(self.0.one(sql, params![key(path), stamp.size, stamp.modified], |_| Ok(()))?.is_some())
    }

    /// Every log's stamp. One scan takes less than asking for each.
    pub fn stamps(&self) -> Result<Stamps> {
        let stamps = self.0.all("SELECT path, size, modified FROM cursors", [], |row| {
            Ok((row.get(0)?, LogStamp { size: row.get(1)?, modified: row.get(2)? }))
        })?;
        Ok(Stamps(HashMap::from_iter(stamps)))
    }

    pub fn save(&self, path: &Path, cursor: &Cursor) -> Result<()> {
        let row = params![
            key(path),
            cursor.source,
            cursor.stamp.size,
            cursor.stamp.modified,
            cursor.position
        ];
        self.0.run("INSERT OR REPLACE INTO cursors VALUES (?, ?, ?, ?, ?)", row)?;
        Ok(())
    }
}

words! {
    ProblemKind {
        /// The record was left out.
        Skipped = "skipped",
        /// The record was kept, with its bad characters replaced.
        Repaired = "repaired",
        UnknownType = "unknown_type",
        /// The last line has had no end for a while. It is read if it ever gets one.
        CutShort = "cut_short",
        /// The last line has no end yet.
        Unfinished = "unfinished",
    }
}

/// Something wrong in a file, with the first line that has it and how many do.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Problem {
    #[serde(rename = "file", serialize_with = "lossy_path")]
    pub path: PathBuf,
    pub line: i64,
    pub kind: ProblemKind,
    pub cause: String,
    pub count: i64,
}

fn lossy_path<S: serde::Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&path.display())
}

impl Problem {
    /// False for a line that an agent may be writing this moment.
    pub fn is_lasting(&self) -> bool {
        self.kind != ProblemKind::Unfinished
    }
}

impl std::fmt::Display for Problem {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.line {
            0 => write!(f, "{}: {}", self.path.display(), self.cause)?,
            line => write!(f, "{}:{line}: {}", self.path.display(), self.cause)?,
        }
        if self.count > 1 { write!(f, " ({} more like it)", self.count - 1) } else { Ok(()) }
    }
}

impl Store {
    pub fn add_problem(&self, problem: &Problem) -> Result<()> {
        let sql = "INSERT INTO problems VALUES (?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET count = count + excluded.count";
        self.db.run(
            sql,
            params![
                key(&problem.path),
                problem.cause,
                problem.kind.as_str(),
                problem.line,
                problem.count
            ],
        )?;
        Ok(())
    }

    pub fn forget_problems(&self, path: &Path) -> Result<()> {
        self.db.run("DELETE FROM problems WHERE path = ?", [key(path)])?;
        Ok(())
    }

    /// A log has grown, so its last line is another one.
    pub fn forget_cut_line(&self, path: &Path) -> Result<()> {
        self.db.run("DELETE FROM problems WHERE path = ? AND kind = 'cut_short'", [key(path)])?;
        Ok(())
    }

    pub fn problems(&self) -> Result<Vec<Problem>> {
        self.db.all(
            "SELECT path, line, kind, cause, count FROM problems ORDER BY path, line",
            [],
            |row| {
                Ok(Problem {
                    path: OsStr::from_bytes(row.get_ref(0)?.as_blob()?).into(),
                    line: row.get(1)?,
                    kind: ProblemKind::from_word(row.get_ref(2)?.as_str()?)
                        .unwrap_or(ProblemKind::Skipped),
                    cause: row.get(3)?,
                    count: row.get(4)?,
                })
            },
        )
    }
}
