//! A CSV file of outcomes, as a person or a spreadsheet saves it.

use std::path::Path;

use csv::StringRecord;

use crate::error::{Error, Result};
use crate::model::text::{head, suggestion};
use crate::os::system::read_text;

/// A title and some notes may stand above the header.
const HEADER_WITHIN: usize = 10;
const COLUMNS: [&str; 4] = ["solved", "session_id", "file", "task"];

pub struct Row {
    pub solved: bool,
    pub session_id: Option<String>,
    pub file: Option<String>,
    pub task: Option<String>,
}

fn records(text: &str, delimiter: u8) -> impl Iterator<Item = (u64, StringRecord)> {
    let mut builder = csv::ReaderBuilder::new();
    builder.delimiter(delimiter).has_headers(false).flexible(true).trim(csv::Trim::All);
    // The reader places a record before any empty lines that it skipped.
    let line = |at: &csv::Position| {
        let skipped =
            text.bytes().skip(at.byte() as usize).take_while(|byte| matches!(byte, b'\r' | b'\n'));
        at.line() + skipped.filter(|byte| *byte == b'\n').count() as u64
    };
    let all = builder.from_reader(text.as_bytes()).into_records().flatten();
    all.filter(|record| record.iter().any(|cell| !cell.is_empty()))
        .map(move |record| (record.position().map_or(0, line), record))
}

fn plain(heading: &str) -> String {
    heading.trim_matches('"').to_lowercase().replace([' ', '-'], "_")
}

/// Each row that gives an outcome, with its line, or what is wrong with it.
pub fn read(path: &Path) -> Result<Vec<(u64, Result<Row, String>)>> {
    let text = read_text(path)?
        .ok_or_else(|| Error::NotFound(format!("{}: no such file", path.display())))?;
    parse(path, &text)
}

pub fn parse(path: &Path, text: &str) -> Result<Vec<(u64, Result<Row, String>)>> {
    for delimiter in *b",;\t" {
        let mut rows = records(text, delimiter);
        let places = rows.by_ref().take(HEADER_WITHIN).find_map(|(_, header)| {
            let places =
                COLUMNS.map(|name| header.iter().position(|heading| plain(heading) == name));
            places[0].and(places[1].or(places[2])).map(|_| places)
        });
        if let Some(places) = places {
            return Ok(rows
                .filter_map(|(line, record)| Some((line, row(&record, places).transpose()?)))
                .collect());
        }
    }
    let (line, header) = records(text, b',').next().unwrap_or((1, StringRecord::new()));
    let unknown = header.iter().map(plain).filter(|heading| !COLUMNS.contains(&heading.as_str()));
    let hint = unknown
        .map(|heading| suggestion(&heading, COLUMNS))
        .find(|hint| !hint.is_empty())
        .unwrap_or_default();
    let cause = "the header needs a `solved` column, and `session_id` or `file`";
    Err(Error::Invalid(format!("{}:{line}: {cause}{hint}", path.display())))
}

/// None for a row that was left unlabelled.
fn row(record: &StringRecord, places: [Option<usize>; 4]) -> Result<Option<Row>, String> {
    let cell = |place: Option<usize>| {
        record.get(place?).map(|cell| cell.trim_matches('"')).filter(|cell| !cell.is_empty())
    };
    let [solved, session_id, file, task] = places.map(|place| cell(place).map(str::to_owned));
    let Some(solved) = solved else { return Ok(None) };
    let solved = match (solved.to_lowercase().as_str(), solved.replace(',', ".").parse::<f64>()) {
        ("yes" | "y" | "true" | "solved" | "pass" | "passed", _) | (_, Ok(1.0)) => true,
        ("no" | "n" | "false" | "unsolved" | "fail" | "failed", _) | (_, Ok(0.0)) => false,
        _ => {
            return Err(format!(
                "`solved` is {:?}; write 1 or 0, yes or no, or leave it empty",
                head(&solved, 40)
            ));
        }
    };
    if session_id.is_none() && file.is_none() {
        return Err("the row has an outcome, but no `session_id` or `file`".into());
    }
    Ok(Some(Row { solved, session_id, file, task }))
}
