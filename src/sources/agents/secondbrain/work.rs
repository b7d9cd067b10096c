//! SecondBrain's own quality, eval, improvement and autotune records, which are only ever read.

use rusqlite::types::Value;
use serde::Serialize;

use super::{read_only, state_folder};
use crate::model::event::Timestamp;
use crate::model::text::{one_line, secrets::redact};
use crate::os::system::Environment;

const MOST_RECORDS: u32 = 100;

#[derive(Clone, Copy, Serialize, serde::Deserialize)]
pub enum Topic {
    Runs,
    Gates,
    Evals,
    Improvements,
    Tunings,
}

#[derive(Clone, Debug, Serialize, serde::Deserialize)]
pub struct WorkRecord {
    pub table: String,
    pub id: String,
    pub at: Option<Timestamp>,
    pub status: String,
    pub summary: String,
}

impl Topic {
    /// Its tables, each with the columns that give an id, a time, a status and some words.
    fn tables(self) -> &'static [(&'static str, &'static str)] {
        match self {
            Self::Runs => &[(
                "quality_run_summaries",
                "quality_run_id, updated_at, status, concat_ws(', ', coalesce(session_id, lane), 'score ' || overall_score)",
            )],
            Self::Gates => &[("quality_gate_decisions", "gate_id, updated_at, gate, reasons_json")],
            Self::Evals => &[
                (
                    "eval_runs",
                    "eval_run_id, started_at, status, concat_ws(' ', suite, summary_json)",
                ),
                (
                    "quality_replay_cases",
                    "case_id, updated_at, status, concat_ws(' ', session_id, failure_signatures_json)",
                ),
            ],
            Self::Improvements => &[
                ("quality_improvement_issues", "issue_id, updated_at, status, title"),
                ("improvement_cases", "improvement_case_id, created_at, source_kind, query"),
            ],
            Self::Tunings => &[(
                "autotune_runs",
                "run_id, started_at, status, concat_ws(', ', lane, idea_summary, primary_metric_name || ' ' || primary_metric_value)",
            )],
        }
    }
}

/// The latest of each table. There are none where SecondBrain, or that part of it, was never used.
pub fn work_records(environment: &Environment, topic: Topic) -> Result<Vec<WorkRecord>, String> {
    let Some(path) = state_folder(environment)
        .map(|folder| folder.join("work.db"))
        .filter(|path| path.is_file())
    else {
        return Ok(Vec::new());
    };
    let read = || -> rusqlite::Result<Vec<WorkRecord>> {
        let connection = read_only(&path)?;
        let mut records = Vec::new();
        for (table, columns) in topic.tables() {
            if !connection.table_exists(None, *table)? {
                continue;
            }
            let mut query = connection.prepare(&format!(
                "SELECT {columns} FROM {table} ORDER BY 2 DESC LIMIT {MOST_RECORDS}"
            ))?;
            let rows = query.query_map([], |row| {
                let text = |column| match row.get(column) {
                    Ok(Value::Text(text)) => one_line(&redact(&text), 300),
                    _ => String::new(),
                };
                Ok(WorkRecord {
                    table: (*table).into(),
                    id: text(0),
                    at: text(1).parse().ok(),
                    status: text(2),
                    summary: text(3),
                })
            })?;
            records.extend(rows.collect::<rusqlite::Result<Vec<_>>>()?);
        }
        Ok(records)
    };
    read()
        .map_err(|error| format!("{}: {error}; SecondBrain's records are left out", path.display()))
}
