//! Reads the rows that have been added to Goose's database, with each response's usage beside its message.

use std::collections::{HashMap, VecDeque};
use std::path::PathBuf;

use rusqlite::Connection;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::message;
use crate::model::event::payload::SessionInfo;
use crate::model::event::{Timestamp, stable_hash};
use crate::sources::kit::database::{
    bounded, connect, has_table, is_being_made, json_in, rows, unreadable,
};
use crate::sources::kit::json::Loose;
use crate::sources::kit::thread::{Thread, Writer, recall};
use crate::sources::{Batch, BatchReader, Fault, LogFile};

const BATCH_ROWS: usize = 200;
const BATCH_BYTES: i64 = 4 << 20;
/// A prompt may be this much older than its session.
const COPY_SLACK_MS: u64 = 10_000;

/// The last row read of each table.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Position {
    message: i64,
    usage: i64,
    /// Tells this database from another in its place, whose rows have the same numbers.
    birth: u64,
    /// Sessions that changed before this second have had their totals compared.
    compared_until: i64,
}

pub struct Database {
    path: PathBuf,
    position: Position,
}

impl BatchReader for Database {
    fn next_batch(&mut self) -> Result<Batch, Fault> {
        if is_being_made(&self.path, "messages") {
            return Ok(Batch::default());
        }
        let read = connect(&self.path)
            .and_then(|mut connection| read(&*connection.transaction()?, self.position));
        let (batch, position) = read.map_err(|error| unreadable("Goose", &error))?;
        self.position = position;
        Ok(batch)
    }

    fn save(&self) -> Vec<u8> {
        postcard::to_stdvec(&self.position).unwrap_or_default()
    }
}

impl Database {
    pub fn open(log: &LogFile<'_>, saved: Option<&[u8]>) -> Self {
        Self { path: log.path.to_owned(), position: recall(saved) }
    }
}

fn number(row: &Value, column: &str) -> i64 {
    row[column].as_i64().unwrap_or(0)
}

/// For a column of `messages` that earlier versions lack.
fn column_or_null(view: &Connection, column: &'static str) -> &'static str {
    if view.column_exists(None, "messages", column).unwrap_or(false) { column } else { "NULL" }
}

/// The next messages, and whether more follow them.
fn next_messages(view: &Connection, after: i64) -> rusqlite::Result<(Vec<Value>, bool)> {
    let sql = "SELECT id, octet_length(content_json) AS bytes FROM messages WHERE id > ? ORDER BY id LIMIT ?";
    let sizes = rows(view, sql, (after, BATCH_ROWS as i64 + 1))?;
    let mut count = 0;
    let mut bytes = 0;
    while count < sizes.len().min(BATCH_ROWS) && bytes < BATCH_BYTES {
        bytes += number(&sizes[count], "bytes");
        count += 1;
    }
    let sql = format!(
        "SELECT id, {}, session_id, role, created_timestamp, {}, {} AS content \
         FROM messages WHERE id > ? ORDER BY id LIMIT ?",
        column_or_null(view, "message_id"),
        column_or_null(view, "metadata_json"),
        bounded("content_json")
    );
    Ok((rows(view, &sql, (after, count as i64))?, count < sizes.len()))
}

fn read(view: &Connection, mut position: Position) -> rusqlite::Result<(Batch, Position)> {
    let first = rows(view, "SELECT id, created_at FROM sessions ORDER BY rowid LIMIT 1", [])?;
    let birth = stable_hash(&[&Value::from(first).to_string()]);
    if birth != position.birth {
        position = Position { birth, ..Position::default() };
    }
    let (messages, has_more_messages) = next_messages(view, position.message)?;
    let until = match messages.last() {
        Some(last) if has_more_messages => number(last, "created_timestamp"),
        _ => i64::MAX,
    };
    let mut spent = Vec::new();
    if has_table(view, "usage_ledger") {
        spent = rows(
            view,
            "SELECT * FROM usage_ledger WHERE id > ? ORDER BY id LIMIT ?",
            (position.usage, BATCH_ROWS as i64),
        )?;
    }
    let has_more = has_more_messages || spent.len() == BATCH_ROWS;
    spent
        .truncate(spent.iter().take_while(|row| number(row, "created_timestamp") <= until).count());
    position.message = messages.last().map_or(position.message, |last| number(last, "id"));
    position.usage = spent.last().map_or(position.usage, |last| number(last, "id"));

    let mut reading =
        Reading { view, batch: Batch { has_more, ..Batch::default() }, sessions: HashMap::new() };
    let mut spent = VecDeque::from(spent);
    for row in messages {
        let metadata = row["metadata_json"].clone().decoded();
        // The ledger names no message, but its rows come in the order of those that note their usage.
        let is_next = |usage: &Value| usage["session_id"] == row["session_id"];
        while metadata["usage"].is_object()
            && let Some(usage) = spent.iter().position(is_next).and_then(|at| spent.remove(at))
        {
            reading.write(&usage, |session, out| {
                message::spend(&usage, session.provider.as_deref(), out)
            })?;
            if number(&usage, "is_compaction") == 0 {
                break;
            }
        }
        match json_in(&row["content"], &row["id"].to_string()) {
            Ok(content) => {
                let is_prompt = row["role"] == "user" && content[0]["type"] == "text";
                let previous = if is_prompt { previous_time(view, &row)? } else { None };
                reading.write(&row, |_, out| {
                    // Editing a prompt deletes it and all that follows.
                    if let Some(previous) = previous {
                        out.follow(previous);
                    }
                    message::write(&row["role"], content, &metadata, out)
                })?
            }
            Err(fault) => reading.batch.faults.push(fault),
        }
    }
    for usage in spent {
        reading.write(&usage, |session, out| {
            message::spend(&usage, session.provider.as_deref(), out)
        })?;
    }
    if !has_more {
        position.compared_until = reading.state_totals(position.compared_until)?;
    }
    Ok((reading.batch, position))
}

/// The time of the message before this one in its session.
fn previous_time(view: &Connection, row: &Value) -> rusqlite::Result<Option<Timestamp>> {
    let sql = "SELECT created_timestamp FROM messages WHERE session_id = ? AND id < ? ORDER BY id DESC LIMIT 1";
    let previous = rows(view, sql, (row["session_id"].text(), number(row, "id")))?.pop();
    Ok(previous.and_then(|previous| previous["created_timestamp"].time()))
}

struct Session {
    thread: Thread,
    created: Timestamp,
    provider: Option<String>,
}

struct Reading<'a> {
    view: &'a Connection,
    batch: Batch,
    sessions: HashMap<String, Option<Session>>,
}

impl Reading<'_> {
    fn open(&mut self, id: &str) -> rusqlite::Result<()> {
        if !self.sessions.contains_key(id) {
            let session = self.introduce(id)?;
            self.sessions.insert(id.to_owned(), session);
        }
        Ok(())
    }

    /// Sessions from before the ledger have only their totals. Returns the time of the latest change.
    fn state_totals(&mut self, since: i64) -> rusqlite::Result<i64> {
        let sql = "SELECT *, unixepoch(updated_at) AS changed FROM sessions \
                   WHERE accumulated_input_tokens + accumulated_output_tokens > 0 AND changed >= ?";
        // The earliest versions have no such columns.
        if self.view.prepare_cached(sql).is_err() {
            return Ok(since);
        }
        let mut latest = since;
        for row in rows(self.view, sql, [since])? {
            latest = latest.max(number(&row, "changed"));
            let id = row["id"].text().unwrap_or_default();
            self.open(id)?;
            let Some(Some(Session { thread, created, .. })) = self.sessions.get(id) else {
                continue;
            };
            // What the ledger lacks was spent by the time of the last response that notes no usage.
            let sql = &format!(
                "SELECT max(created_timestamp) AS at FROM messages \
                 WHERE session_id = ? AND role = 'assistant' AND coalesce({}, '') NOT LIKE '%\"usage\"%'",
                column_or_null(self.view, "metadata_json")
            );
            let spent_at = rows(self.view, sql, [id])?.pop().and_then(|last| last["at"].time());
            // A fork has its origin's messages, and may have its totals.
            if spent_at.is_some_and(|at| at < created.minus_millis(COPY_SLACK_MS)) {
                continue;
            }
            let ts = spent_at.unwrap_or(*created);
            Writer { records: &mut self.batch.records, thread, ts, key: "" }
                .state_total(message::total(&row));
        }
        Ok(latest)
    }

    fn write(
        &mut self,
        row: &Value,
        write: impl FnOnce(&Session, &mut Writer<'_>),
    ) -> rusqlite::Result<()> {
        let id = row["session_id"].text().unwrap_or_default();
        self.open(id)?;
        let Some(Some(session)) = self.sessions.get(id) else { return Ok(()) };
        let Session { thread, created, .. } = session;
        let ts = row["created_timestamp"].time().unwrap_or(*created);
        // A compaction writes the messages again, under new numbers and their old ids.
        let key = &row["message_id"].owned().unwrap_or_else(|| format!("{} {ts}", row["id"]));
        // A fork opens with copies, which keep their times.
        if ts >= created.minus_millis(COPY_SLACK_MS) {
            write(session, &mut Writer { records: &mut self.batch.records, thread, ts, key });
        }
        Ok(())
    }

    fn introduce(&mut self, id: &str) -> rusqlite::Result<Option<Session>> {
        let row = rows(
            self.view,
            "SELECT *, unixepoch(created_at) AS made FROM sessions WHERE id = ?",
            [id],
        )?
        .pop()
        .unwrap_or_default();
        let thread = match Thread::new(id, row["parent_session_id"].text()) {
            Ok(thread) => thread,
            Err(fault) => {
                self.batch.faults.push(fault);
                return Ok(None);
            }
        };
        let created = row["made"].time().unwrap_or_default();
        let title = row["name"].owned().filter(|name| name != "CLI Session");
        Writer { records: &mut self.batch.records, thread: &thread, ts: created, key: "" }
            .introduce(SessionInfo {
                name: if number(&row, "user_set_name") == 1 { title.clone() } else { None },
                title,
                provider: row["provider_name"].owned(),
                model: message::model_of(&row),
                ..super::introduction(id, row["working_dir"].text())
            });
        Ok(Some(Session { thread, created, provider: row["provider_name"].owned() }))
    }
}
