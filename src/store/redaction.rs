//! Rewriting what is stored, which only redaction does.

use rusqlite::params;
use serde_json::Value;

use super::database::{Database, to_json};
use super::{Content, PackedBody, SessionKey, Store};
use crate::error::Result;
use crate::model::event::Envelope;
use crate::model::text::secrets::{redact, redact_value};

/// Rewrites each text of a column that `clean` changes.
fn rewrite(db: &Database, table: &str, column: &str, clean: impl Fn(&str) -> String) -> Result<()> {
    let mut changed = Vec::new();
    db.each(
        &format!("SELECT rowid, {column} FROM {table} WHERE typeof({column}) = 'text'"),
        [],
        |row| {
            let text = row.get_ref(1)?.as_str()?;
            let cleaned = clean(text);
            if cleaned != text {
                changed.push((row.get::<_, i64>(0)?, cleaned));
            }
            Ok(())
        },
    )?;
    let sql = format!("UPDATE {table} SET {column} = ? WHERE rowid = ?");
    for (id, text) in changed {
        db.run(&sql, params![text, id])?;
    }
    Ok(())
}

fn in_json(text: &str, clean: impl Fn(&mut Value)) -> String {
    let Ok(original) = serde_json::from_str::<Value>(text) else { return text.to_owned() };
    let mut json = original.clone();
    clean(&mut json);
    if json == original { text.to_owned() } else { json.to_string() }
}

/// For a column of JSON.
pub(super) fn redact_column(db: &Database, table: &str, column: &str) -> Result<()> {
    rewrite(db, table, column, |text| in_json(text, |json| redact_value("", json)))
}

impl Store {
    /// The latest events of one type that have any text, the latest first.
    pub fn latest_pieces(&self, session: SessionKey, kind: &str, most: usize) -> Result<Vec<i64>> {
        let sql = "SELECT seq FROM (SELECT seq, type, payload FROM session_events WHERE session = ? ORDER BY seq DESC LIMIT 4096) \
                   WHERE type = ? AND payload NOT LIKE '%:\"\"}' LIMIT ?";
        self.db.all(sql, params![session.0, kind, most as i64], |row| row.get(0))
    }

    pub fn rewrite_event(&self, envelope: &Envelope) -> Result<()> {
        let sql = "UPDATE session_events SET payload = ?, target = ? WHERE seq = ?";
        let event = &envelope.event;
        self.db.run(sql, params![to_json(&event.kind)?, event.digest.target, envelope.seq])?;
        Ok(())
    }

    /// Redacts all text but the events, and drops the caches that quote those.
    pub fn redact_records(&self) -> Result<()> {
        for (table, column) in [("approvals", "reason"), ("usage_accounts", "title")] {
            rewrite(&self.db, table, column, |text| redact(text).into_owned())?;
        }
        let question = |json: &mut Value| {
            let mut call = json.get_mut("tool_call").map(Value::take).unwrap_or_default();
            redact_value("", json);
            if let (Some(name), Some(arguments)) =
                (call["name"].as_str().map(str::to_owned), call.get_mut("arguments"))
            {
                crate::sources::vocabulary().redact_call(&name, arguments);
            }
            json["tool_call"] = call;
        };
        rewrite(&self.db, "approvals", "question", |text| in_json(text, question))?;
        redact_column(&self.db, "early_frames", "event")?;
        self.db.run("DELETE FROM fold_marks", [])?;
        Ok(())
    }
}

impl Content {
    pub fn replace(&self, body: &PackedBody) -> Result<()> {
        self.0.run(
            "UPDATE bodies SET data = ? WHERE hash = ?",
            params![body.data, body.hash.to_be_bytes()],
        )?;
        Ok(())
    }
}
