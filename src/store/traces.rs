//! Trace rows: one for each turn, with its cached summary.

use rusqlite::{Row, params};

use super::database::to_bytes;
use super::sessions::only;
use super::{SessionKey, Store, TraceKey};
use crate::error::Result;
use crate::model::event::Envelope;
use crate::model::health::TraceSummary;

#[derive(Clone, Debug, PartialEq)]
pub struct TraceRow {
    pub key: TraceKey,
    pub session: SessionKey,
    pub trace_id: String,
    pub turn_id: Option<String>,
    pub parent_trace_id: Option<String>,
    pub summary: TraceSummary,
}

macro_rules! select_traces {
    ($rest:literal) => {
        concat!(
            "SELECT id, session, trace_id, turn_id, parent_trace_id, summary FROM traces ",
            $rest
        )
    };
}

fn read_row(row: &Row) -> rusqlite::Result<TraceRow> {
    let summary = row.get_ref(5)?.as_blob().ok().and_then(|bytes| postcard::from_bytes(bytes).ok());
    Ok(TraceRow {
        key: TraceKey(row.get(0)?),
        session: SessionKey(row.get(1)?),
        trace_id: row.get(2)?,
        turn_id: row.get(3)?,
        parent_trace_id: row.get(4)?,
        summary: summary.unwrap_or_default(),
    })
}

impl Store {
    pub fn trace(&self, key: TraceKey) -> Result<Option<TraceRow>> {
        self.db.one(select_traces!("WHERE id = ?"), [key.0], read_row)
    }

    pub fn trace_named(&self, session: SessionKey, trace_id: &str) -> Result<Option<TraceRow>> {
        self.db.one(
            select_traces!("WHERE trace_id = ? AND session = ?"),
            params![trace_id, session.0],
            read_row,
        )
    }

    /// Opens a trace for the turn that `first` begins.
    pub fn create_trace(
        &self,
        session: SessionKey,
        trace_id: &str,
        first: &Envelope,
    ) -> Result<TraceRow> {
        let turn_id = first.event.turn_id.clone();
        let parent_trace_id = first.event.parent_trace_id.clone();
        let sql = "INSERT INTO traces (session, trace_id, turn_id, parent_trace_id, started_at) VALUES (?, ?, ?, ?, ?)";
        let key = TraceKey(
            self.db
                .insert(sql, params![session.0, trace_id, turn_id, parent_trace_id, first.ts])?,
        );
        Ok(TraceRow {
            key,
            session,
            trace_id: trace_id.to_owned(),
            turn_id,
            parent_trace_id,
            summary: TraceSummary::default(),
        })
    }

    pub fn save_trace(&self, trace: &TraceRow) -> Result<()> {
        let sql = "UPDATE traces SET summary = ?, turn_id = ?, parent_trace_id = ? WHERE id = ?";
        self.db.run(
            sql,
            params![to_bytes(&trace.summary)?, trace.turn_id, trace.parent_trace_id, trace.key.0],
        )?;
        Ok(())
    }

    pub fn remove_trace(&self, key: TraceKey) -> Result<()> {
        self.db.run("DELETE FROM traces WHERE id = ?", [key.0])?;
        Ok(())
    }

    /// The newest first: of one session, or of all.
    pub fn traces(
        &self,
        session: Option<SessionKey>,
        limit: Option<usize>,
    ) -> Result<Vec<TraceRow>> {
        let limit = limit.map_or(-1, |limit| limit as i64);
        match session {
            Some(session) => self.db.all(
                select_traces!("WHERE session = ? ORDER BY id DESC LIMIT ?"),
                [session.0, limit],
                read_row,
            ),
            None => self.db.all(
                select_traces!("ORDER BY started_at DESC, id DESC LIMIT ?"),
                [limit],
                read_row,
            ),
        }
    }

    /// An id that a session shares with its subagents names the first to use it.
    pub fn trace_by_id(&self, trace_id: &str) -> Result<Option<TraceRow>> {
        self.db.one(select_traces!("WHERE trace_id = ? ORDER BY id LIMIT 1"), [trace_id], read_row)
    }

    /// A trace by its id, a unique prefix of it, or its turn's id.
    pub fn find_trace(&self, typed: &str) -> Result<TraceRow> {
        let mut found = Vec::from_iter(self.trace_by_id(typed)?);
        if found.is_empty() && !typed.is_empty() {
            let sql = select_traces!(
                "WHERE trace_id > ?1 AND trace_id < ?1 || char(1114111) OR turn_id = ?1 LIMIT 4"
            );
            found = self.db.all(sql, [typed], read_row)?;
        }
        only(found, "trace", typed, "sb traces list", |row| &row.trace_id)
    }
}
