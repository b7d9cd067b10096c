//! What an export needs besides the events, and how far the exporter has got.

use std::collections::HashMap;

use rusqlite::params;

use super::{SessionKey, Store, TraceKey};
use crate::error::Result;
use crate::model::event::Identity;

/// How an event is filed.
pub struct Filing {
    pub seq: i64,
    pub session: SessionKey,
    pub trace: Option<TraceKey>,
    pub identity: Option<Identity>,
    pub claim: i64,
}

/// What one endpoint has acknowledged.
#[derive(Clone, Default, PartialEq)]
pub struct ExportCursor {
    pub seq: i64,
    /// The turns whose own span is yet to be sent, each with a hash of the health last sent for it.
    pub open_turns: HashMap<TraceKey, i64>,
}

impl Store {
    /// Oldest first: of one session, or of all.
    pub fn filings(
        &self,
        session: Option<SessionKey>,
        after_seq: i64,
        most: u32,
    ) -> Result<Vec<Filing>> {
        let filter = if session.is_some() { "session = ?1" } else { "?1 IS NULL" };
        let sql = format!(
            "SELECT seq, session, trace, id_scope, id_hash, coalesce(claim, 0) FROM session_events \
             WHERE {filter} AND seq > ?2 ORDER BY seq LIMIT ?3"
        );
        self.db.all(&sql, params![session.map(|key| key.0), after_seq, most], |row| {
            let number = |column: usize| row.get::<_, Option<i64>>(column);
            Ok(Filing {
                seq: row.get(0)?,
                session: SessionKey(row.get(1)?),
                trace: number(2)?.map(TraceKey),
                identity: number(3)?.zip(number(4)?).map(|(scope, hash)| Identity { scope, hash }),
                claim: row.get(5)?,
            })
        })
    }

    pub fn export_cursor(&self, endpoint: i64) -> Result<ExportCursor> {
        let seq = self.db.one(
            "SELECT seq FROM export_cursors WHERE endpoint = ?",
            [endpoint],
            |row| row.get(0),
        )?;
        let sql = "SELECT trace, health FROM export_turns WHERE endpoint = ?";
        let turns = self.db.all(sql, [endpoint], |row| Ok((TraceKey(row.get(0)?), row.get(1)?)))?;
        Ok(ExportCursor { seq: seq.unwrap_or(0), open_turns: turns.into_iter().collect() })
    }

    pub fn save_export_cursor(&self, endpoint: i64, cursor: &ExportCursor) -> Result<()> {
        self.db
            .run("INSERT OR REPLACE INTO export_cursors VALUES (?, ?)", [endpoint, cursor.seq])?;
        self.db.run("DELETE FROM export_turns WHERE endpoint = ?", [endpoint])?;
        let sql = "INSERT INTO export_turns VALUES (?, ?, ?)";
        for (trace, health) in &cursor.open_turns {
            self.db.run(sql, [endpoint, trace.0, *health])?;
        }
        Ok(())
    }
}
