//! Tails SecondBrain's tables by row number, and merges them in order of time.

use std::collections::{BTreeSet, VecDeque};
use std::path::PathBuf;

use rusqlite::Connection;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::query::query;
use super::rows::{self, TABLES, Table};
use super::sessions::Sessions;
use super::{KNOWN_SCHEMA, read_only, schema, unknown_schema};
use crate::model::event::{Timestamp, ToolInput};
use crate::model::text::{one_line, secrets};
use crate::sources::kit::json::Loose;
use crate::sources::kit::thread::recall;
use crate::sources::{Batch, BatchReader, Fault, ForeignRequest, LogFile, Record};

const PAGE_ROWS: usize = 300;

#[derive(Clone, Default, Serialize, Deserialize)]
struct Position {
    /// For each table, the last row read.
    rows: [i64; TABLES.len()],
    sessions: Sessions,
    last_request: i64,
    pending_requests: BTreeSet<i64>,
    has_warned: bool,
}

pub struct Reader {
    path: PathBuf,
    position: Position,
}

impl BatchReader for Reader {
    fn next_batch(&mut self) -> Result<Batch, Fault> {
        let before = self.position.clone();
        self.read().map_err(|error| {
            self.position = before;
            let is_busy = error.sqlite_error_code() == Some(rusqlite::ErrorCode::DatabaseBusy);
            Fault::Invalid(if is_busy {
                error.to_string()
            } else {
                unknown_schema(one_line(&error.to_string(), 80))
            })
        })
    }

    fn save(&self) -> Vec<u8> {
        postcard::to_stdvec(&self.position).unwrap_or_default()
    }
}

impl Reader {
    pub fn open(log: &LogFile<'_>, saved: Option<&[u8]>) -> Self {
        Self { path: log.path.to_owned(), position: recall(saved) }
    }

    fn read(&mut self) -> rusqlite::Result<Batch> {
        let mut runtime = read_only(&self.path)?;
        let runtime = runtime.transaction()?;
        let mut batch = Batch::default();
        let version = schema(&runtime)?;
        if version > KNOWN_SCHEMA && !std::mem::replace(&mut self.position.has_warned, true) {
            let cause =
                format!("what is new in {}", unknown_schema(format!("migration {version}")));
            batch.faults.push(Fault::Invalid(cause));
        }
        let mut pages = Vec::new();
        for (table, last) in TABLES.iter().zip(&mut self.position.rows) {
            let other = table.file.map(|file| self.path.with_file_name(file));
            pages.push(match other {
                None => page(&runtime, table, last)?,
                Some(path) if path.exists() => page(&read_only(&path)?, table, last)?,
                Some(_) => VecDeque::new(),
            });
        }
        // Past the end of a full page, nothing is known of what comes next in time.
        let are_full: Vec<_> = pages.iter().map(|page| page.len() == PAGE_ROWS).collect();
        while !batch.has_more {
            let heads = pages
                .iter()
                .enumerate()
                .filter_map(|(at, page)| Some((TABLES[at].place(page.front()?), at)));
            let Some((at, row)) =
                heads.min().and_then(|(_, at)| Some((at, pages[at].pop_front()?)))
            else {
                break;
            };
            self.position.rows[at] = row["row"].as_i64().unwrap_or_default();
            rows::read(
                &TABLES[at],
                row,
                &mut self.position.sessions,
                &runtime,
                &self.path,
                &mut batch,
            )?;
            batch.has_more = are_full[at] && pages[at].is_empty();
        }
        if !batch.has_more {
            self.position.sessions.bring_up_to_date(&runtime, &self.path, &mut batch)?;
            self.requests(&runtime, &mut batch)?;
        }
        Ok(batch)
    }

    /// New requests, and those that were pending and no longer are.
    fn requests(&mut self, runtime: &Connection, batch: &mut Batch) -> rusqlite::Result<()> {
        let Position { last_request, pending_requests, sessions, .. } = &mut self.position;
        let sql = "SELECT rowid AS row, * FROM approval_requests \
                   WHERE rowid > ? OR rowid IN (SELECT value FROM json_each(?)) AND status != 'pending'";
        let waiting = Value::from_iter(pending_requests.iter().copied()).to_string();
        for mut row in query(runtime, sql, (*last_request, waiting))? {
            let number = row["row"].as_i64().unwrap_or_default();
            let status = row["status"].owned().unwrap_or_default();
            *last_request = number.max(*last_request);
            if status == "pending" {
                pending_requests.insert(number)
            } else {
                pending_requests.remove(&number)
            };
            let Some((request_id, session_id)) =
                row["request_id"].owned().zip(row["session_id"].owned())
            else {
                continue;
            };
            let created_at = row["created_at"].time().unwrap_or(Timestamp::default());
            if !sessions.introduce(&session_id, created_at, runtime, &self.path, batch)? {
                continue;
            }
            let mut payload = row.remove("payload");
            secrets::redact_value("", &mut payload);
            let summary = payload["reason"]
                .text()
                .or(payload["display"].text())
                .unwrap_or("SecondBrain asks for approval.");
            let arguments = ["tool_arguments", "tool_diff", "goal"]
                .into_iter()
                .filter_map(|key| Some((key, payload.get(key)?.clone())));
            let name = row["tool_name"].owned().filter(|name| name != "health_policy");
            batch.records.push(Record::Request(Box::new(ForeignRequest {
                request_id,
                session_id,
                summary: one_line(summary, 400),
                call: name.map(|name| ToolInput {
                    name,
                    tool_call_id: None,
                    arguments: arguments.collect(),
                }),
                created_at,
                end: (status != "pending")
                    .then(|| (status, row["resolved_at"].time().unwrap_or(created_at))),
            })));
        }
        Ok(())
    }
}

/// The rows after `last`. A table that has been replaced is read from its start.
fn page(
    connection: &Connection,
    table: &Table,
    last: &mut i64,
) -> rusqlite::Result<VecDeque<Value>> {
    let Table { name, columns, filter, .. } = table;
    let newest: Option<i64> =
        connection.query_row(&format!("SELECT max(rowid) FROM {name}"), [], |row| row.get(0))?;
    *last = Some(*last).filter(|last| Some(*last) <= newest).unwrap_or(0);
    let sql = format!(
        "SELECT rowid AS row, {columns} FROM {name} WHERE rowid > ? AND {filter} ORDER BY rowid LIMIT {PAGE_ROWS}"
    );
    let rows = query(connection, &sql, [*last])?;
    // What the filter leaves out need not be looked at again.
    if rows.is_empty()
        && let Some(newest) = newest
    {
        *last = newest;
    }
    Ok(rows.into())
}
