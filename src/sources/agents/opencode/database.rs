//! Reads OpenCode's live database, read-only, in sweeps over the messages that have changed.

use std::path::PathBuf;
use std::time::SystemTime;

use rusqlite::{Connection, params};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::message::{Message, Session};
use super::version2;
use crate::model::event::payload::Rewind;
use crate::model::event::{Kind, Timestamp};
use crate::sources::kit::database::{
    bounded, connect, has_table, is_being_made, json_in, rows, unreadable,
};
use crate::sources::kit::json::Loose;
use crate::sources::kit::thread::{Thread, Writer, recall};
use crate::sources::{Batch, BatchReader, Fault, LogFile, Record};

const BATCH_RECORDS: usize = 400;
const BATCH_BYTES: usize = 4 << 20;
/// Unfinished messages past this many were left by killed runs.
const MOST_UNFINISHED: usize = 32;
/// A row is stamped a moment before it is committed.
const COMMIT_SLACK_MS: i64 = 2000;

/// Rows changed before this time and added up to this row have been read.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Mark {
    updated: i64,
    row: i64,
}

/// A message's time of creation and its id, by which a sweep is ordered.
type SweepKey = (i64, String);

#[derive(Clone, Default, Serialize, Deserialize)]
struct Position {
    done: Mark,
    /// Where a sweep that is under way will leave `done`, and the last message that it has read.
    sweep: Option<(Mark, SweepKey)>,
    /// Their parts change while their own rows do not.
    unfinished: Vec<String>,
}

/// An upgraded database has the tables of both.
#[derive(Clone, Copy, PartialEq)]
enum Version {
    One,
    Two,
}

impl Version {
    /// Its table of sessions and its table of messages.
    fn tables(self) -> (&'static str, &'static str) {
        match self {
            Self::One => ("session", "message"),
            Self::Two => ("session_v2", "session_message"),
        }
    }
}

pub struct Database {
    sweeps: [Sweep; 2],
}

/// The reading of one version's tables.
struct Sweep {
    agent: &'static str,
    version: Version,
    path: PathBuf,
    position: Position,
    /// What is left of the sweep, the next last.
    waiting: Option<(Connection, Mark, Vec<SweepKey>)>,
    /// A sweep that was taken up again has not seen what changed behind it.
    needs_another_sweep: bool,
    is_done: bool,
}

impl BatchReader for Database {
    fn next_batch(&mut self) -> Result<Batch, Fault> {
        let Some(sweep) = self.sweeps.iter_mut().find(|sweep| !sweep.is_done) else {
            return Ok(Batch::default());
        };
        let before = sweep.position.clone();
        let batch = sweep.read_batch().map_err(|error| {
            sweep.position = before;
            unreadable(sweep.agent, &error)
        })?;
        sweep.is_done = !batch.has_more;
        Ok(Batch { has_more: self.sweeps.iter().any(|sweep| !sweep.is_done), ..batch })
    }

    fn save(&self) -> Vec<u8> {
        postcard::to_stdvec(&(&self.sweeps[0].position, &self.sweeps[1].position))
            .unwrap_or_default()
    }
}

impl Database {
    pub fn open(agent: &'static str, log: &LogFile<'_>, saved: Option<&[u8]>) -> Self {
        let (first, second) = recall(saved);
        let has = |table| connect(log.path).is_ok_and(|connection| has_table(&connection, table));
        let has_two = has("session_v2");
        let sweep = |version, position, is_done| Sweep {
            agent,
            version,
            path: log.path.to_owned(),
            position,
            waiting: None,
            needs_another_sweep: false,
            is_done,
        };
        Self {
            sweeps: [
                sweep(
                    Version::One,
                    first,
                    !has("message") && (has_two || is_being_made(log.path, "session")),
                ),
                sweep(Version::Two, second, !has_two),
            ],
        }
    }
}

impl Sweep {
    fn start_sweep(&self) -> rusqlite::Result<(Connection, Mark, Vec<SweepKey>)> {
        let connection = connect(&self.path)?;
        let Position { done, sweep, unfinished } = &self.position;
        let now = Timestamp::from(SystemTime::now()).micros() / 1000;
        let sql = &format!(
            "SELECT time_created, id, time_updated, rowid FROM {} \
             WHERE time_updated >= ? OR rowid > ? OR id IN (SELECT value FROM json_each(?))",
            self.version.tables().1
        );
        let mut next = *done;
        let mut places = Vec::new();
        let mut statement = connection.prepare(sql)?;
        let mut rows = statement.query(params![
            done.updated,
            done.row,
            Value::from(unfinished.clone()).to_string()
        ])?;
        while let Some(row) = rows.next()? {
            places.push((row.get(0)?, row.get(1)?));
            next.updated = next
                .updated
                .max(row.get::<_, i64>(2)?.saturating_add(1).min(now - COMMIT_SLACK_MS));
            next.row = next.row.max(row.get(3)?);
        }
        drop(rows);
        drop(statement);
        if let Some((mark, last)) = sweep {
            places.retain(|place| place > last);
            next = *mark;
        }
        places.sort_by(|a, b| b.cmp(a));
        Ok((connection, next, places))
    }

    fn read_batch(&mut self) -> rusqlite::Result<Batch> {
        let is_resumed = self.waiting.is_none() && self.position.sweep.is_some();
        let (mut connection, next, mut places) =
            self.waiting.take().map_or_else(|| self.start_sweep(), Ok)?;
        let mut reading = Reading {
            agent: self.agent,
            version: self.version,
            batch: Batch::default(),
            bytes: 0,
            session: None,
        };
        let view = connection.transaction()?;
        while reading.batch.records.len() < BATCH_RECORDS
            && reading.bytes < BATCH_BYTES
            && let Some(place) = places.pop()
        {
            let unfinished = &mut self.position.unfinished;
            unfinished.retain(|id| *id != place.1);
            if !reading.message(&view, &place.1)? {
                unfinished.push(place.1.clone());
                unfinished.drain(..unfinished.len().saturating_sub(MOST_UNFINISHED));
            }
            self.position.sweep = Some((next, place));
        }
        if places.is_empty() {
            reading.undone_turns(&view, self.position.done.updated)?;
        }
        drop(view);
        self.needs_another_sweep |= is_resumed;
        if places.is_empty() {
            self.position.done = next;
            self.position.sweep = None;
        } else {
            self.waiting = Some((connection, next, places));
        }
        let has_more = self.waiting.is_some() || std::mem::take(&mut self.needs_another_sweep);
        Ok(Batch { has_more, ..reading.batch })
    }
}

struct Reading {
    agent: &'static str,
    version: Version,
    batch: Batch,
    bytes: usize,
    session: Option<Session>,
}

impl Reading {
    /// The JSON in a row that has an `id` and `data`. A bad row is reported.
    fn data(&mut self, row: &Value) -> Option<(String, Value)> {
        let id = row["id"].owned().unwrap_or_default();
        self.bytes += row["data"].as_str().map_or(0, str::len);
        let data =
            json_in(&row["data"], &id).map_err(|fault| self.batch.faults.push(fault)).ok()?;
        Some((id, data))
    }

    /// Returns whether the message is finished.
    fn message(&mut self, view: &Connection, id: &str) -> rusqlite::Result<bool> {
        let found = match self.version {
            Version::One => self.with_parts(view, id)?,
            Version::Two => self.whole(view, id)?,
        };
        let Some((session_id, message)) = found else { return Ok(true) };
        self.open(view, &session_id)?;
        let Some(session) = &self.session else { return Ok(true) };
        let created = message.data["time"]["created"].time().unwrap_or(session.created);
        let is_own = created >= session.created;
        if is_own && message.data["role"] == "user" {
            // The prompt after an undo deletes what was undone.
            let sql = format!(
                "SELECT max(time_created) AS at FROM {} WHERE session_id = ? AND time_created < ?",
                self.version.tables().1
            );
            let previous = rows(view, &sql, (&session_id, created.micros() / 1000))?.pop();
            let previous = previous.and_then(|it| it["at"].time()).unwrap_or_default();
            Writer {
                records: &mut self.batch.records,
                thread: &session.thread,
                ts: created,
                key: id,
            }
            .follow(previous);
        }
        let known = self.batch.records.len();
        let is_finished = session.write(message, &mut self.batch);
        let ends_turn = |record: &Record| matches!(record, Record::Entry(it) if matches!(it.event.kind, Kind::TurnEnd(_)));
        if self.batch.records[known..].iter().any(ends_turn) {
            Writer {
                records: &mut self.batch.records,
                thread: &session.thread,
                ts: created,
                key: "",
            }
            .state_cost(session.cost);
        }
        Ok(is_finished)
    }

    fn open(&mut self, view: &Connection, id: &str) -> rusqlite::Result<()> {
        if self.session.as_ref().is_none_or(|session| session.thread.id != id) {
            self.session = self.find_session(view, id)?;
            if let Some(session) = &self.session {
                session.introduce(&mut self.batch);
            }
        }
        Ok(())
    }

    /// An undo is only noted on its session until the next prompt, and a redo takes the note away.
    fn undone_turns(&mut self, view: &Connection, changed_since: i64) -> rusqlite::Result<()> {
        let (sessions, messages) = self.version.tables();
        let sql = format!(
            "SELECT s.id, s.time_updated, m.time_created FROM {sessions} s CROSS JOIN {messages} m \
             ON m.id = s.revert ->> 'messageID' WHERE json_valid(s.revert) AND s.time_updated >= ?"
        );
        // Not every version has the column.
        for row in rows(view, &sql, [changed_since]).unwrap_or_default() {
            self.open(view, row["id"].text().unwrap_or_default())?;
            let Some(session) = &self.session else { continue };
            let rewind = Rewind {
                since: row["time_created"].time(),
                provisional: Some(true),
                ..Rewind::default()
            };
            let ts = row["time_updated"].time().unwrap_or(session.created);
            let key = &row["time_created"].to_string();
            Writer { records: &mut self.batch.records, thread: &session.thread, ts, key }
                .add(Kind::Rewind(rewind), "");
        }
        Ok(())
    }

    /// A message of version 1, and its session.
    fn with_parts(
        &mut self,
        view: &Connection,
        id: &str,
    ) -> rusqlite::Result<Option<(String, Message)>> {
        let sql =
            format!("SELECT id, {} AS data, session_id FROM message WHERE id = ?", bounded("data"));
        let Some(row) = rows(view, &sql, [id])?.pop() else { return Ok(None) };
        let Some((id, data)) = self.data(&row) else { return Ok(None) };
        let sql = format!(
            "SELECT id, {} AS data FROM part WHERE message_id = ? ORDER BY id",
            bounded("data")
        );
        let parts = rows(view, &sql, [&id])?.iter().filter_map(|row| self.data(row)).collect();
        Ok(row["session_id"].owned().map(|session| (session, Message { id, data, parts })))
    }

    /// The same of version 2, unless it is one of the copies that the upgrade made.
    fn whole(
        &mut self,
        view: &Connection,
        id: &str,
    ) -> rusqlite::Result<Option<(String, Message)>> {
        if has_table(view, "message")
            && view.prepare_cached("SELECT 1 FROM message WHERE id = ?")?.exists([id])?
        {
            return Ok(None);
        }
        let sql = format!(
            "SELECT id, {} AS data, session_id, type FROM session_message WHERE id = ?",
            bounded("data")
        );
        let Some(row) = rows(view, &sql, [id])?.pop() else { return Ok(None) };
        let Some((id, data)) = self.data(&row) else { return Ok(None) };
        let message = version2::message(id, row["type"].text().unwrap_or_default(), data);
        Ok(row["session_id"]
            .owned()
            .zip(message.map_err(|fault| self.batch.faults.push(fault)).ok().flatten()))
    }

    fn find_session(&mut self, view: &Connection, id: &str) -> rusqlite::Result<Option<Session>> {
        let (sessions, messages) = self.version.tables();
        let sql = format!(
            "SELECT *, time_created > (SELECT min(time_created) FROM {messages} WHERE session_id = ?1) AS has_copies \
             FROM {sessions} WHERE id = ?1"
        );
        // Messages whose session has lost its row were paid for all the same.
        let row = rows(view, &sql, [id])?.pop().unwrap_or_default();
        // A fork's total includes what it copied.
        let is_fork = row["has_copies"] == 1 || row["fork_session_id"].is_string();
        let thread = Thread::new(id, row["parent_id"].text())
            .map_err(|fault| self.batch.faults.push(fault))
            .ok();
        Ok(thread.map(|thread| Session {
            agent: self.agent,
            thread,
            directory: row["directory"].owned(),
            title: row["title"].owned(),
            cost: if is_fork { None } else { row["cost"].as_f64() },
            created: Timestamp::from_millis(row["time_created"].as_i64().unwrap_or(0)),
        }))
    }
}
