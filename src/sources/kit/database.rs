//! Another program's SQLite file, which is only ever read.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

use rusqlite::types::ValueRef;
use rusqlite::{Connection, OpenFlags, Params};
use serde_json::Value;

use super::json::{self, Loose};
use crate::os::system::decode;
use crate::sources::{Fault, LONGEST_RECORD};

pub fn connect(path: &Path) -> rusqlite::Result<Connection> {
    let connection = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
    connection.busy_timeout(Duration::from_secs(2)).map(|()| connection)
}

/// Whether the file that starts with `head` is a database that has all that `sql` names.
pub fn answers(path: &Path, head: &str, sql: &str) -> bool {
    head.starts_with("SQLite format 3\0")
        && connect(path).is_ok_and(|connection| connection.prepare(sql).is_ok())
}

pub fn has_table(connection: &Connection, table: &str) -> bool {
    connection.table_exists(None, table).unwrap_or(false)
}

/// Whether it is a database whose program has not yet made `table`.
pub fn is_being_made(path: &Path, table: &str) -> bool {
    connect(path)
        .and_then(|connection| connection.table_exists(None, table))
        .is_ok_and(|exists| !exists)
}

/// Each row as an object, so that a column which a version lacks is simply not there.
pub fn rows(
    connection: &Connection,
    sql: &str,
    params: impl Params,
) -> rusqlite::Result<Vec<Value>> {
    let mut statement = connection.prepare_cached(sql)?;
    let names: Vec<_> = statement.column_names().map(str::to_owned).collect();
    let mut found = Vec::new();
    let mut rows = statement.query(params)?;
    while let Some(row) = rows.next()? {
        let mut object = serde_json::Map::new();
        for (at, name) in names.iter().enumerate() {
            let value = match row.get_ref(at)? {
                ValueRef::Integer(number) => number.into(),
                ValueRef::Real(number) => number.into(),
                ValueRef::Text(bytes) | ValueRef::Blob(bytes) => decode(bytes).into(),
                ValueRef::Null => Value::Null,
            };
            object.insert(name.clone(), value);
        }
        found.push(object.into());
    }
    Ok(found)
}

/// The sessions that its tables of messages or of usage name, whatever version made those tables.
pub fn session_ids(path: &Path) -> BTreeSet<String> {
    let Ok(connection) = connect(path) else { return BTreeSet::new() };
    let sql = "SELECT t.name FROM sqlite_schema t, pragma_table_info(t.name) c WHERE t.type = 'table' \
               AND c.name = 'session_id' AND (t.name LIKE '%message%' OR t.name LIKE '%usage%')";
    let mut ids = BTreeSet::new();
    for table in rows(&connection, sql, []).unwrap_or_default() {
        let name = table["name"].as_str().unwrap_or_default().replace('"', "\"\"");
        let named = rows(&connection, &format!("SELECT DISTINCT session_id FROM \"{name}\""), []);
        ids.extend(named.unwrap_or_default().iter().filter_map(|row| row["session_id"].owned()));
    }
    ids
}

/// SQL for a column that is NULL where it is too long to read.
pub fn bounded(column: &str) -> String {
    format!("iif(octet_length({column}) <= {LONGEST_RECORD}, {column}, NULL)")
}

/// The JSON in such a column of the row `id`.
pub fn json_in(column: &Value, id: &str) -> Result<Value, Fault> {
    let fault = |cause: &str| Fault::Invalid(format!("row {id} {cause}"));
    let text = column.as_str().ok_or_else(|| fault("is over the limit of 32 MiB"))?;
    json::parse(text)
        .or_else(|_| json::parse(&json::repair(text)))
        .map_err(|_| fault("is not valid JSON"))
}

pub fn unreadable(title: &str, error: &rusqlite::Error) -> Fault {
    Fault::Invalid(format!(
        "not a database of {title} that sb can read ({error}); a newer sb may know it"
    ))
}
