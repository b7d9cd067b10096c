//! Reads OpenCode's live database, read-only, in sweeps over the messages that have changed.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use rusqlite::{Connection, OpenFlags, OptionalExtension, Row, params};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::message::{Message, Session};
use crate::model::event::Timestamp;
use crate::sources::kit::json;
use crate::sources::kit::thread::{Thread, recall};
use crate::sources::{Batch, BatchReader, Fault, LONGEST_RECORD, LogFile};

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
type Place = (i64, String);

#[derive(Clone, Default, Serialize, Deserialize)]
struct Position {
    done: Mark,
    /// Where a sweep that is under way will leave `done`, and the last message that it has read.
    sweep: Option<(Mark, Place)>,
    /// Their parts change while their own rows do not.
    unfinished: Vec<String>,
}

pub struct Database {
    path: PathBuf,
    position: Position,
    /// What is left of the sweep, the next last.
    waiting: Option<(Connection, Mark, Vec<Place>)>,
    /// A sweep that was taken up again has not seen what changed behind it.
    needs_another_sweep: bool,
}

fn connect(path: &Path) -> rusqlite::Result<Connection> {
    let connection = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
    connection.busy_timeout(Duration::from_secs(2)).map(|()| connection)
}

pub fn is_opencodes(path: &Path) -> bool {
    let sql = "SELECT part.data, message.data, session.directory FROM part, message, session";
    connect(path).is_ok_and(|connection| connection.prepare(sql).is_ok())
}

impl BatchReader for Database {
    fn next_batch(&mut self) -> Result<Batch, Fault> {
        let before = self.position.clone();
        self.read_batch().map_err(|error| {
            self.position = before;
            Fault::Invalid(format!("not an OpenCode database that sb can read ({error}); a newer sb may know it"))
        })
    }

    fn save(&self) -> Vec<u8> {
        postcard::to_stdvec(&self.position).unwrap_or_default()
    }
}

impl Database {
    pub fn open(log: &LogFile<'_>, saved: Option<&[u8]>) -> Self {
        Self { path: log.path.to_owned(), position: recall(saved), waiting: None, needs_another_sweep: false }
    }

    fn start_sweep(&self) -> rusqlite::Result<(Connection, Mark, Vec<Place>)> {
        let (connection, Position { done, sweep, unfinished }) = (connect(&self.path)?, &self.position);
        let now = Timestamp::from(SystemTime::now()).micros() / 1000;
        let sql = "SELECT time_created, id, time_updated, rowid FROM message \
                   WHERE time_updated >= ? OR rowid > ? OR id IN (SELECT value FROM json_each(?))";
        let (mut next, mut places) = (*done, Vec::new());
        let mut statement = connection.prepare(sql)?;
        let mut rows = statement.query(params![done.updated, done.row, Value::from(unfinished.clone()).to_string()])?;
        while let Some(row) = rows.next()? {
            places.push((row.get(0)?, row.get(1)?));
            next.updated = next.updated.max(row.get::<_, i64>(2)?.saturating_add(1).min(now - COMMIT_SLACK_MS));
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
        let (mut connection, next, mut places) = self.waiting.take().map_or_else(|| self.start_sweep(), Ok)?;
        let mut reading = Reading { batch: Batch::default(), bytes: 0, session: None };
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
        drop(view);
        self.needs_another_sweep |= is_resumed;
        if places.is_empty() {
            (self.position.done, self.position.sweep) = (next, None);
        } else {
            self.waiting = Some((connection, next, places));
        }
        let has_more = self.waiting.is_some() || std::mem::take(&mut self.needs_another_sweep);
        Ok(Batch { has_more, ..reading.batch })
    }
}

struct Reading {
    batch: Batch,
    bytes: usize,
    session: Option<Session>,
}

impl Reading {
    /// The JSON in a row whose columns are an id and its data. A bad row is reported.
    fn data(&mut self, row: &Row) -> rusqlite::Result<(String, Option<Value>)> {
        let id: String = row.get(0)?;
        let parsed = match row.get_ref(1)?.as_bytes_or_null()? {
            Some(bytes) => {
                self.bytes += bytes.len();
                json::mended_object(bytes).map_err(|_| "is not valid JSON")
            }
            None => Err("is over the limit of 32 MiB"),
        };
        let data = parsed.map_err(|cause| self.batch.faults.push(Fault::Invalid(format!("row {id} {cause}")))).ok();
        Ok((id, data))
    }

    /// Returns whether the message is finished.
    fn message(&mut self, view: &Connection, id: &str) -> rusqlite::Result<bool> {
        let given = params![id, LONGEST_RECORD as i64];
        let sql = "SELECT id, iif(octet_length(data) <= ?2, data, NULL), session_id FROM message WHERE id = ?1";
        let found = view.prepare_cached(sql)?.query_row(given, |row| Ok((self.data(row)?, row.get::<_, String>(2)?)));
        let Some(((id, Some(data)), session_id)) = found.optional()? else { return Ok(true) };
        let sql = "SELECT id, iif(octet_length(data) <= ?2, data, NULL) FROM part WHERE message_id = ?1 ORDER BY id";
        let parts: Vec<_> =
            view.prepare_cached(sql)?.query_map(given, |row| self.data(row))?.collect::<Result<_, _>>()?;
        let parts = parts.into_iter().filter_map(|(id, part)| Some((id, part?))).collect();
        if self.session.as_ref().is_none_or(|session| session.thread.id != session_id) {
            self.session = self.find_session(view, &session_id)?;
            self.session.iter().for_each(|session| session.introduce(&mut self.batch));
        }
        Ok(self.session.as_ref().is_none_or(|session| session.write(Message { id, data, parts }, &mut self.batch)))
    }

    fn find_session(&mut self, view: &Connection, id: &str) -> rusqlite::Result<Option<Session>> {
        let sql = "SELECT parent_id, directory, title, time_created FROM session WHERE id = ?";
        let found = view.prepare_cached(sql)?.query_row([id], |row| {
            let text =
                |column: usize| Some(String::from_utf8_lossy(row.get_ref(column).ok()?.as_bytes().ok()?).into_owned());
            let created = Timestamp::from_millis(row.get(3)?);
            Ok(Thread::new(id, text(0).as_deref()).map(|thread| Session {
                thread,
                directory: text(1),
                title: text(2),
                created,
            }))
        });
        Ok(found.optional()?.and_then(|session| session.map_err(|fault| self.batch.faults.push(fault)).ok()))
    }
}
