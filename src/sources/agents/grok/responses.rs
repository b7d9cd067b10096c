//! Each response's usage is in one log that all sessions share. It is there before the response's calls run,
//! and names no model and no cache writes. Grok drops the older half of that log when it grows large.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::model::event::Timestamp;
use crate::model::event::payload::Usage;
use crate::sources::kit::json::{self, Loose};
use crate::sources::kit::thread::Writer;
use crate::sources::{Fault, LONGEST_RECORD};

pub const FILE: &str = "logs/unified.jsonl";
const MESSAGE: &str = "shell.turn.inference_done";
const COUNTS: [&str; 3] = ["prompt_tokens", "cached_prompt_tokens", "completion_tokens"];
/// The log is searched backwards, this much at first, since a live session's rows are at its end.
const FIRST_BYTES: u64 = 32 << 10;
/// Processes write their lines a little out of order.
const DISORDER_MS: u64 = 5000;

#[derive(Default, Serialize, Deserialize)]
pub struct ResponseRows {
    /// Rows up to this time are counted, or are covered by a turn's total.
    done_until: Timestamp,
    /// The rows after that, which each reader loads once.
    #[serde(skip)]
    waiting: Option<VecDeque<(Timestamp, Value)>>,
}

impl ResponseRows {
    pub fn start_at(&mut self, ts: Timestamp) {
        self.done_until = self.done_until.max(ts);
    }

    /// Writes the session's rows up to `until`, or all of them.
    pub fn take(
        &mut self,
        updates: &Path,
        until: Option<Timestamp>,
        model: Option<&str>,
        out: &mut Writer<'_>,
    ) -> Result<(), Fault> {
        let since = self.done_until;
        let waiting = self
            .waiting
            .get_or_insert_with(|| load(updates, &out.thread.id, since).unwrap_or_default());
        let mut checked = Ok(());
        while waiting.front().is_some_and(|(ts, _)| until.is_none_or(|until| *ts <= until))
            && let Some((ts, counts)) = waiting.pop_front()
        {
            self.done_until = self.done_until.max(ts);
            let [prompt, cached, output] = COUNTS.map(|key| counts[key].count().unwrap_or(0));
            let key = &format!("response {ts} {}", counts["loop_index"]);
            let usage = Usage {
                model: model.map(str::to_owned),
                ..Usage::from_prompt(prompt, cached, 0, output)
            };
            Writer { records: out.records, thread: out.thread, ts, key }.spend(usage);
            checked = checked.and(json::check_named_counts(&counts, &COUNTS));
        }
        checked
    }
}

fn load(
    updates: &Path,
    session_id: &str,
    since: Timestamp,
) -> io::Result<VecDeque<(Timestamp, Value)>> {
    // The updates are in `sessions/<working folder>/<id>`.
    let Some(home) = updates.ancestors().nth(4) else { return Ok(VecDeque::new()) };
    let text = end_since(&mut File::open(home.join(FILE))?, since.minus_millis(DISORDER_MS))?;
    let mut rows = VecDeque::new();
    let mut line_end = 0;
    for at in memchr::memmem::find_iter(&text, session_id) {
        if at < line_end {
            continue;
        }
        let start = memchr::memrchr(b'\n', &text[..at]).map_or(0, |newline| newline + 1);
        line_end = memchr::memchr(b'\n', &text[at..]).map_or(text.len(), |length| at + length);
        let line = &text[start..line_end];
        if memchr::memmem::find(line, MESSAGE.as_bytes()).is_some()
            && let Ok(mut row) = json::mended_object(line)
            && row["sid"] == session_id
            && row["msg"] == MESSAGE
            && let Some(ts) = row["ts"].time().filter(|ts| *ts > since)
        {
            rows.push_back((ts, row.remove("ctx")));
        }
    }
    Ok(rows)
}

/// Enough of the file's end to hold every line from `since` on.
fn end_since(file: &mut File, since: Timestamp) -> io::Result<Vec<u8>> {
    let size = file.metadata()?.len();
    let mut length = FIRST_BYTES;
    loop {
        let mut text = Vec::with_capacity(length.min(size) as usize);
        file.seek(SeekFrom::Start(size.saturating_sub(length)))?;
        file.take(length).read_to_end(&mut text)?;
        let first_whole_line = text.split(|byte| *byte == b'\n').nth(1).unwrap_or_default();
        let starts_at = json::mended_object(first_whole_line).ok().and_then(|row| row["ts"].time());
        if length >= size.min(LONGEST_RECORD) || starts_at.is_some_and(|ts| ts < since) {
            return Ok(text);
        }
        length *= 16;
    }
}
