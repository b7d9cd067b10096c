//! Reading much history fast: events with only what a verdict needs, and all policies at once.

use std::collections::{HashMap, VecDeque};

use rusqlite::{Row, params};
use serde::Deserialize;

use crate::error::Result;
use crate::model::event::payload::{Note, ToolAnswer, ToolCall, Usage};
use crate::model::event::{Effect, Envelope, Event, Kind, Origin};
use crate::model::policy::{Layer, Source};
use crate::store::database::{json_column, unreadable};
use crate::store::{SessionKey, Store};

/// Declares the fields of a payload that the fold reads. Its long text is skipped, not copied.
macro_rules! terse {
    ($($name:ident for $payload:ident { $($field:ident: $type:ty),* } $(+ $extra:ident)?)*) => {$(
        #[derive(Deserialize)]
        struct $name { $($field: Option<$type>,)* $($extra: Option<serde_json::Value>)? }

        impl From<$name> for $payload {
            fn from(terse: $name) -> Self {
                let payload = Self { $($field: terse.$field,)* ..Self::default() };
                $(let mut payload = payload;
                if let Some(value) = terse.$extra {
                    payload.extra.insert(stringify!($extra).into(), value);
                })?
                payload
            }
        }
    )*};
}

terse! {
    TerseCall for ToolCall { name: String, tool_name: String, tool_call_id: String }
    TerseAnswer for ToolAnswer {
        name: String, tool_name: String, tool_call_id: String, status: String, is_error: bool, denied_by: String,
        elapsed_ms: f64, latency_ms: f64, error: String
    }
    TerseUsage for Usage {
        model: String, input_tokens: u64, output_tokens: u64, cache_read_tokens: u64, cache_creation_tokens: u64,
        cache_creation_1h_tokens: u64, cache_read_input_tokens: u64, cache_creation_input_tokens: u64,
        web_searches: u64, context_tokens: u64, continues: bool, aside: bool, service_tier: String, region: String,
        provider: String, cost_usd: f64, estimated_cost_usd: f64
    } + actual_model
}

const PAYLOAD: usize = 5;

/// Read as bytes, so that the text that is skipped is not checked either.
fn payload<T: serde::de::DeserializeOwned>(row: &Row) -> rusqlite::Result<T> {
    serde_json::from_slice(row.get_ref(PAYLOAD)?.as_bytes()?)
        .map_err(|error| unreadable(PAYLOAD, error))
}

fn read_terse(row: &Row) -> rusqlite::Result<Envelope> {
    let word = |column: usize| {
        row.get_ref(column).and_then(|value| Ok(value.as_str_or_null()?.unwrap_or_default()))
    };
    let kind = match word(4)? {
        "usage" => Kind::Usage(payload::<TerseUsage>(row)?.into()),
        "tool_call" => Kind::ToolCall(payload::<TerseCall>(row)?.into()),
        "tool_result" => Kind::ToolResult(payload::<TerseAnswer>(row)?.into()),
        "tool_outcome" => Kind::ToolOutcome(payload::<TerseAnswer>(row)?.into()),
        "response" => Kind::Response(Note::default()),
        "thinking" => Kind::Thinking(Note::default()),
        "token" => Kind::Token(Note::default()),
        name => Kind::read(name, json_column(row, PAYLOAD)?)
            .map_err(|cause| unreadable(PAYLOAD, cause))?,
    };
    let mut event = Event::of(String::new(), kind);
    event.digest.fingerprint = row.get::<_, Option<i64>>(6)?.map(|bits| bits as u64);
    if matches!(event.kind, Kind::ToolCall(_)) {
        event.digest.effect = Effect::from_word(word(7)?);
        event.digest.target = row.get(8)?;
    }
    let origin = Origin::from_word(word(3)?).unwrap_or(Origin::Import);
    Ok(Envelope { seq: row.get(0)?, ts: row.get(1)?, received_at: row.get(2)?, origin, event })
}

impl Store {
    /// Adds to `page` a session's next events, without their text and ids. Returns whether there may be more.
    pub fn terse_events(
        &self,
        session: SessionKey,
        after_seq: i64,
        page: &mut VecDeque<Envelope>,
    ) -> Result<bool> {
        // A page stays in the processor's cache. With bare parameters, SQLite would plan each page anew.
        let sql = "SELECT seq, ts, received_at, origin, type, payload, fingerprint, effect, target \
                   FROM session_events WHERE session = ?1 + 0 AND seq > ?2 + 0 ORDER BY seq LIMIT 256";
        self.db.each(sql, params![session.0, after_seq], |row| {
            read_terse(row).map(|it| page.push_back(it))
        })?;
        Ok(page.len() >= 256)
    }

    /// The layer in force at every scope that has one, by the scope's source and key.
    pub fn all_layers(&self) -> Result<HashMap<(Source, String), Layer>> {
        let sql = "SELECT scope, key, layer, max(revision) FROM policies GROUP BY scope, key";
        let rows = self.db.all(sql, [], |row| {
            let source = Source::from_word(row.get_ref(0)?.as_str()?)
                .ok_or_else(|| unreadable(0, "unknown scope"))?;
            let layer =
                Layer::from_json(&json_column(row, 2)?).map_err(|cause| unreadable(2, cause))?;
            Ok(((source, row.get(1)?), layer))
        });
        rows.map(HashMap::from_iter)
    }

    /// The top-level sessions that name the file they were imported from, each with its path.
    pub fn imported_files(&self) -> Result<Vec<(String, String)>> {
        let sql = "SELECT session_id, payload ->> 'file' AS file FROM sessions s CROSS JOIN session_events e \
                   ON e.seq = (SELECT min(seq) FROM session_events WHERE session = s.id) \
                   WHERE s.parent IS NULL AND e.type = 'session' AND typeof(file) = 'text'";
        self.db.all(sql, [], |row| Ok((row.get(0)?, row.get(1)?)))
    }
}
