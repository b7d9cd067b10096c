//! `usage.db`: what each session has spent, for as long as its events are not stored.
//!
//! Usage has its own cursors here, as bodies have in `content.db`. The file goes once the events have caught up.

use std::path::{Path, PathBuf};
use std::time::Duration;

use rusqlite::{Row, params};
use rusqlite_migration::M;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::database::{Database, Schema, bytes_column, is_damaged, to_bytes};
use super::markers::{append, remove};
use super::{Cursors, Outline, Store, Write};
use crate::error::Result;

const MIGRATIONS: &[M<'static>] = &[M::up(include_str!("../../migrations/usage/0001_initial.sql"))];
const SCHEMA: Schema = Schema { migrations: MIGRATIONS, page_bytes: 16384 };
const FILE: &str = "usage.db";

pub struct Outlines(Database);

impl Store {
    fn behind_marker(&self) -> PathBuf {
        self.state_dir.join("behind")
    }

    /// A report has been given from logs that are not stored yet, so no later command may leave them out.
    pub fn is_behind(&self) -> bool {
        self.behind_marker().exists()
    }

    /// How long that has been so. A time in the future counts as long ago.
    pub fn behind_for(&self) -> Option<Duration> {
        let since = self.behind_marker().metadata().ok()?.modified().ok()?;
        Some(since.elapsed().unwrap_or(Duration::MAX))
    }

    pub fn note_behind(&self) -> Result<()> {
        append(&self.behind_marker(), "")
    }

    /// What the outlines have counted stays in the totals, even where its log has gone since.
    pub fn note_caught_up(&self) -> Result<()> {
        let outlines = self.readable_outlines()?;
        self.write(Write::Bulk, || self.keep_lost_spending(&outlines))?;
        for ending in ["", "-wal", "-shm"] {
            remove(&self.state_dir.join(format!("{FILE}{ending}")))?;
        }
        remove(&self.behind_marker())
    }

    /// At whatever prices they were made. A file that a crash has damaged has none. Any other fault
    /// is an error, since what they have counted would else be dropped.
    pub fn readable_outlines(&self) -> Result<Vec<Outline>> {
        let path = self.state_dir.join(FILE);
        if !self.is_behind() || !path.exists() {
            return Ok(Vec::new());
        }
        let mut readable = Vec::new();
        let keep = |row: &Row| {
            readable.extend(bytes_column::<Outline>(row, 0).ok());
            Ok(())
        };
        let sql = "SELECT outline FROM outlines ORDER BY key";
        match self.open_outlines().and_then(|outlines| outlines.0.each(sql, [], keep)) {
            Err(fault) if !is_damaged(&path) => Err(fault),
            _ => Ok(readable),
        }
    }

    fn open_outlines(&self) -> Result<Outlines> {
        let db = Database::open(&self.state_dir.join(FILE), &SCHEMA)?;
        // If a crash damages it, the report is made from the events.
        db.run("PRAGMA synchronous = OFF", [])?;
        Ok(Outlines(db))
    }

    /// None if other code or other prices have made them. The events must then catch up.
    pub fn outlines(&self) -> Result<Option<Outlines>> {
        let outlines = self.open_outlines()?;
        let db = &outlines.0;
        let tag = || db.one("SELECT fold_tag = ? FROM tag", [self.fold_tag], |row| row.get(0));
        if tag()?.is_none() {
            let sql = "INSERT INTO tag SELECT ? WHERE NOT EXISTS (SELECT 1 FROM tag)";
            db.write(false, || db.run(sql, [self.fold_tag]))?;
        }
        let is_current = tag()? == Some(true);
        Ok(is_current.then_some(outlines))
    }
}

impl Outlines {
    pub fn write<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        self.0.write(false, work)
    }

    pub fn cursors(&self) -> Cursors<'_> {
        Cursors(&self.0)
    }

    /// It is then read from its start.
    pub fn forget_cursor(&self, log: &Path) -> Result<()> {
        self.0.run("DELETE FROM cursors WHERE path = ?", [log.as_os_str().as_encoded_bytes()])?;
        Ok(())
    }

    pub fn all(&self) -> Result<Vec<Outline>> {
        self.0.all("SELECT outline FROM outlines ORDER BY key", [], |row| bytes_column(row, 0))
    }

    pub fn last_key(&self) -> Result<i64> {
        Ok(self
            .0
            .one("SELECT max(key) FROM outlines", [], |row| row.get(0))?
            .flatten()
            .unwrap_or(0))
    }

    pub fn key_of(&self, session_id: &str) -> Result<Option<i64>> {
        self.0.one("SELECT key FROM outlines WHERE session_id = ?", [session_id], |row| row.get(0))
    }

    pub fn get<F: DeserializeOwned>(&self, key: i64) -> Result<Option<(Outline, F)>> {
        let sql = "SELECT outline, fold FROM outlines JOIN folds USING (key) WHERE key = ?";
        self.0.one(sql, [key], |row| Ok((bytes_column(row, 0)?, bytes_column(row, 1)?)))
    }

    pub fn save(&self, key: i64, outline: &Outline, fold: &impl Serialize) -> Result<()> {
        let row = params![key, outline.account.session_id, to_bytes(outline)?];
        self.0.run("INSERT OR REPLACE INTO outlines VALUES (?, ?, ?)", row)?;
        self.0.run("INSERT OR REPLACE INTO folds VALUES (?, ?)", params![key, to_bytes(fold)?])?;
        Ok(())
    }

    pub fn remove(&self, key: i64) -> Result<()> {
        self.0.run("DELETE FROM outlines WHERE key = ?", [key])?;
        self.0.run("DELETE FROM folds WHERE key = ?", [key])?;
        Ok(())
    }

    pub fn holders<H: DeserializeOwned>(&self, scope: i64) -> Result<Option<H>> {
        self.0
            .one("SELECT holders FROM holders WHERE scope = ?", [scope], |row| bytes_column(row, 0))
    }

    pub fn save_holders(&self, scope: i64, holders: &impl Serialize) -> Result<()> {
        let row = params![scope, to_bytes(holders)?];
        self.0.run("INSERT OR REPLACE INTO holders VALUES (?, ?)", row)?;
        Ok(())
    }
}
