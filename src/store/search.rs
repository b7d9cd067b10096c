//! The search index in `content.db`.

use rusqlite::params;
use serde_json::Value;

use super::Content;
use super::content::unpack;
use crate::error::Result;
use crate::model::event::{BodyHash, Timestamp};

/// The last event and the last body that are in the index.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Indexed {
    pub seq: i64,
    pub received_at: Timestamp,
    pub body: i64,
    /// How often it has been emptied. Words that were read before that may be of deleted text.
    pub clearings: i64,
}

impl Content {
    pub fn indexed(&self) -> Result<Indexed> {
        let read = |row: &rusqlite::Row| {
            Ok(Indexed {
                seq: row.get(0)?,
                received_at: row.get(1)?,
                body: row.get(2)?,
                clearings: row.get(3)?,
            })
        };
        Ok(self
            .0
            .one("SELECT seq, received_at, body, clearings FROM indexed", [], read)?
            .unwrap_or_default())
    }

    pub fn save_indexed(&self, indexed: Indexed) -> Result<()> {
        let sql = "UPDATE indexed SET seq = ?, received_at = ?, body = ?";
        self.0.run(sql, params![indexed.seq, indexed.received_at, indexed.body])?;
        Ok(())
    }

    pub fn last_body(&self) -> Result<i64> {
        Ok(self.0.one("SELECT max(id) FROM bodies", [], |row| row.get(0))?.flatten().unwrap_or(0))
    }

    /// Visits the bodies past `id` until `visit` returns false. One that cannot be read back is null.
    pub fn bodies_after(
        &self,
        mut id: i64,
        mut visit: impl FnMut(i64, Value) -> bool,
    ) -> Result<()> {
        let sql = "SELECT is_json, data, id FROM bodies WHERE id > ? ORDER BY id LIMIT 1";
        let mut decompressor = zstd::bulk::Decompressor::default();
        self.0.read(|| {
            while let Some((next, body)) =
                self.0.one(sql, [id], |row| Ok((row.get(2)?, unpack(row, &mut decompressor)?)))?
                && visit(next, body.unwrap_or_default())
            {
                id = next;
            }
            Ok(())
        })
    }

    pub fn index_event(&self, seq: i64, words: &str) -> Result<()> {
        self.0.run("INSERT INTO event_words (rowid, words) VALUES (?, ?)", params![seq, words])?;
        Ok(())
    }

    pub fn index_body(&self, id: i64, words: &str) -> Result<()> {
        self.0.run("INSERT INTO body_words (rowid, words) VALUES (?, ?)", params![id, words])?;
        Ok(())
    }

    pub fn note_use(&self, hash: BodyHash, seq: i64) -> Result<()> {
        self.0.run(
            "INSERT OR IGNORE INTO body_uses VALUES (?, ?)",
            params![hash.to_be_bytes(), seq],
        )?;
        Ok(())
    }

    /// Empties the index and the memos, which then fill again from what is still stored. Whatever deletes events
    /// or bodies must call it in the same write: their words are in it, and a body's id is used again.
    pub fn clear_index(&self) -> Result<()> {
        let steps = [
            "INSERT INTO event_words (event_words) VALUES ('delete-all')",
            "INSERT INTO body_words (body_words) VALUES ('delete-all')",
            "DELETE FROM body_uses",
            "DELETE FROM event_headers",
            "DELETE FROM memos",
            "UPDATE indexed SET seq = 0, received_at = 0, body = 0, clearings = clearings + 1",
        ];
        for sql in steps {
            self.0.run(sql, [])?;
        }
        Ok(())
    }

    /// The events that have, in their own text or in one body, a word starting with each of `stems`.
    pub(super) fn events_with(&self, stems: &[&str]) -> Result<Vec<i64>> {
        let quoted: Vec<_> =
            stems.iter().map(|stem| format!("\"{}\"*", stem.replace('"', "\"\""))).collect();
        let sql = "SELECT rowid FROM event_words(?1) UNION ALL SELECT seq FROM body_words(?1) w \
                   CROSS JOIN bodies b ON b.id = w.rowid CROSS JOIN body_uses u ON u.hash = b.hash";
        self.0.all(sql, [quoted.join(" ")], |row| row.get(0))
    }
}
