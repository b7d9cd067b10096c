//! `quality.db`, and the queries over `sessions.db` that only judging history needs.

mod history;

use std::collections::HashMap;

use rusqlite::params;
use rusqlite_migration::M;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::database::{Database, Schema, json_column, to_json};
use crate::config::Paths;
use crate::error::Result;
use crate::model::event::{Timestamp, words};

const MIGRATIONS: &[M<'static>] =
    &[M::up(include_str!("../../../migrations/quality/0001_initial.sql"))];

words! {
    /// The kinds of record.
    Shelf {
        Gates = "gate",
        Simulations = "simulation",
        Evals = "eval",
        Decisions = "improvement",
        Tunings = "autotune",
        Applications = "autotune_applied",
    }
}

words! {
    LabelSource { Operator = "operator", Csv = "csv", ExitStatus = "exit_status", Verification = "verification" }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Label {
    pub solved: bool,
    pub task: Option<String>,
    pub source: LabelSource,
}

/// A stored result.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Filed<T> {
    pub id: i64,
    pub created_at: Timestamp,
    #[serde(flatten)]
    pub body: T,
}

pub struct Archive(Database);

impl Archive {
    pub fn open(paths: &Paths) -> Result<Self> {
        Database::open(
            &paths.state_dir.join("quality.db"),
            &Schema { migrations: MIGRATIONS, page_bytes: 4096 },
        )
        .map(Self)
    }

    /// Sets or, for None, removes each label, all at once. A label with no task keeps the one it had.
    pub fn set_labels(
        &self,
        labels: &[(String, Option<Label>)],
        by: &str,
        at: Timestamp,
    ) -> Result<()> {
        let upsert = "INSERT INTO labels VALUES (?1, ?2, ?3, ?4, ?5, ?6) ON CONFLICT DO UPDATE \
                      SET solved = ?2, task = coalesce(?3, task), source = ?4, labelled_by = ?5, labelled_at = ?6";
        let set = |(id, label): &(String, Option<Label>)| match label {
            Some(label) => self
                .0
                .run(upsert, params![id, label.solved, label.task, label.source.as_str(), by, at]),
            None => self.0.run("DELETE FROM labels WHERE session_id = ?", [id]),
        };
        self.0.write(true, || {
            for label in labels {
                set(label)?;
            }
            Ok(())
        })
    }

    pub fn redact(&self) -> Result<()> {
        self.0.write(false, || super::redaction::redact_column(&self.0, "records", "body"))?;
        self.0.compact()
    }

    pub fn labels(&self) -> Result<HashMap<String, Label>> {
        let rows = self.0.all("SELECT session_id, solved, task, source FROM labels", [], |row| {
            let source =
                LabelSource::from_word(row.get_ref(3)?.as_str()?).unwrap_or(LabelSource::Operator);
            Ok((row.get(0)?, Label { solved: row.get(1)?, task: row.get(2)?, source }))
        });
        rows.map(HashMap::from_iter)
    }

    pub fn file<T: Serialize>(
        &self,
        shelf: Shelf,
        subject: &str,
        at: Timestamp,
        body: T,
    ) -> Result<Filed<T>> {
        let sql = "INSERT INTO records (shelf, subject, created_at, body) VALUES (?, ?, ?, ?)";
        let id = self.0.insert(sql, params![shelf.as_str(), subject, at, to_json(&body)?])?;
        Ok(Filed { id, created_at: at, body })
    }

    /// The newest first: about one subject, or about any.
    pub fn newest<T: DeserializeOwned>(
        &self,
        shelf: Shelf,
        subject: Option<&str>,
        most: u32,
    ) -> Result<Vec<Filed<T>>> {
        let sql = "SELECT id, created_at, body FROM records WHERE shelf = ?1 AND (?2 IS NULL OR subject = ?2) \
                   ORDER BY id DESC LIMIT ?3";
        self.0.all(sql, params![shelf.as_str(), subject, most], read_filed)
    }

    /// The newest about each subject.
    pub fn standing<T: DeserializeOwned>(&self, shelf: Shelf) -> Result<Vec<Filed<T>>> {
        let sql = "SELECT max(id), created_at, body FROM records WHERE shelf = ? GROUP BY subject ORDER BY 1 DESC";
        self.0.all(sql, [shelf.as_str()], read_filed)
    }

    pub fn by_id<T: DeserializeOwned>(&self, shelf: Shelf, id: i64) -> Result<Option<Filed<T>>> {
        let sql = "SELECT id, created_at, body FROM records WHERE shelf = ? AND id = ?";
        self.0.one(sql, params![shelf.as_str(), id], read_filed)
    }
}

fn read_filed<T: DeserializeOwned>(row: &rusqlite::Row) -> rusqlite::Result<Filed<T>> {
    Ok(Filed { id: row.get(0)?, created_at: row.get(1)?, body: json_column(row, 2)? })
}
