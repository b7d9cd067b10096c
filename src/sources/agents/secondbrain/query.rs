//! Rows of SecondBrain's tables, as JSON.

use rusqlite::Connection;
use rusqlite::types::ValueRef;
use serde_json::Value;

use crate::sources::LONGEST_RECORD;
use crate::sources::kit::json;

/// Each row as an object. Columns named `*_json` are parsed, and lose that ending.
pub fn query(
    connection: &Connection,
    sql: &str,
    params: impl rusqlite::Params,
) -> rusqlite::Result<Vec<Value>> {
    let mut statement = connection.prepare_cached(sql)?;
    let names: Vec<String> = statement.column_names().map(str::to_owned).collect();
    let cell = |name: &str, value: ValueRef<'_>| match value {
        ValueRef::Integer(number) => number.into(),
        ValueRef::Real(number) => number.into(),
        ValueRef::Text(bytes) | ValueRef::Blob(bytes) if bytes.len() as u64 <= LONGEST_RECORD => {
            let text = String::from_utf8_lossy(bytes);
            if name.ends_with("_json") {
                json::parse(&json::repair(&text)).unwrap_or_default()
            } else {
                text.into()
            }
        }
        _ => Value::Null,
    };
    let object = |row: &rusqlite::Row| {
        let each = |at: usize| {
            Ok((names[at].trim_end_matches("_json"), cell(&names[at], row.get_ref(at)?)))
        };
        (0..names.len()).map(each).collect()
    };
    statement.query_map(params, object)?.collect()
}
