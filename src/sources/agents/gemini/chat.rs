//! Turns a chat into events. It is one document or, in newer versions, a log of updates to one.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{calls, chats_folder};
use crate::model::event::payload::{LoopReport, SessionInfo, TurnEnd};
use crate::model::event::{Kind, Timestamp, stable_hash};
use crate::sources::kit::json::{self, Loose};
use crate::sources::kit::responses::Responses;
use crate::sources::kit::rewinds::time_of;
use crate::sources::kit::thread::{FINISHED, Thread, Writer, recall};
use crate::sources::{Fault, LineReader, LogFile, Record};

/// Every message is first written without its calls, which follow within milliseconds.
const CALLS_FOLLOW_MS: u64 = 1000;

/// What it puts before words that were typed in mid-turn.
const STEERING: &str = "User steering update:\n<user_input>\n";

#[derive(Default, Serialize, Deserialize)]
struct Memory {
    responses: Responses,
    /// The latest message, while it has words and no calls: it may be the turn's last.
    answer: Option<(String, Timestamp)>,
    last_ts: Option<Timestamp>,
    /// `--session-file` opens a chat with copies, which are older than this.
    imported_at: Option<Timestamp>,
}

pub struct Chat {
    path: PathBuf,
    modified: Timestamp,
    thread: Option<Thread>,
    memory: Memory,
}

impl LineReader for Chat {
    fn read(&mut self, text: &str, records: &mut Vec<Record>) -> Result<(), Fault> {
        let mut record = json::object(text)?;
        if record["$set"].is_object() {
            record = record.remove("$set");
        }
        let stamp = record["startTime"].time().or(record["timestamp"].time());
        let ts = stamp.or(self.memory.last_ts).unwrap_or(self.modified);
        let is_first = self.thread.is_none();
        let thread = self.thread.take().map_or_else(|| thread_of(&self.path, &record), Ok)?;
        let mut out = Writer { records, thread: self.thread.insert(thread), ts, key: "" };
        if is_first {
            let cwd = project_root(&self.path).or(record["directories"][0].owned());
            out.introduce(super::introduction(&out.thread.id, cwd.as_deref()));
        }
        if record["type"].is_string() {
            return self.memory.message(record, &mut out);
        }
        // A subagent's summary is its result.
        if let Some(title) = record["summary"].owned()
            && out.thread.parent.is_none()
        {
            out.describe(SessionInfo { title: Some(title), ..SessionInfo::default() });
        }
        if let Some(id) = record["$rewindTo"].text() {
            self.memory.end_answered_turn(out.thread, out.records);
            Writer { key: id, ..out }.rewind(time_of(&self.path, "id", id));
            return Ok(());
        }
        // Patches change what the model is shown, not what it did or spent.
        let is_whole_chat = is_first && record["messages"].is_array();
        let mut checked = Ok(());
        for message in record.remove("messages").into_items() {
            // A rewind cuts a chat that is one document.
            if is_whole_chat
                && message["type"] == "user"
                && let Some((key, at)) = message["id"].text().zip(message["timestamp"].time())
            {
                let previous = self.memory.last_ts.unwrap_or(ts.minus_millis(1));
                Writer { records: out.records, thread: out.thread, ts: at, key }.follow(previous);
            }
            checked = checked.and(self.memory.message(message, &mut out));
        }
        checked
    }

    fn settle(&mut self, now: Timestamp, records: &mut Vec<Record>) -> bool {
        let (Some(thread), Some((_, ts))) = (&self.thread, &self.memory.answer) else {
            return true;
        };
        if *ts <= now && now.millis_since(*ts) < CALLS_FOLLOW_MS {
            return false;
        }
        self.memory.end_answered_turn(thread, records);
        true
    }

    fn save(&self) -> Vec<u8> {
        postcard::to_stdvec(&(&self.thread, &self.memory)).unwrap_or_default()
    }
}

impl Chat {
    pub fn open(log: &LogFile<'_>, saved: Option<&[u8]>) -> Self {
        let (thread, memory) = recall(saved);
        Self { path: log.path.to_owned(), modified: log.modified, thread, memory }
    }
}

fn thread_of(log: &Path, header: &Value) -> Result<Thread, Fault> {
    let folder =
        log.parent().filter(|folder| chats_folder(log).is_some_and(|chats| chats != *folder));
    let name = log.file_stem().unwrap_or_default().to_string_lossy();
    Thread::new(
        header["sessionId"].text().unwrap_or(&name),
        folder.and_then(|folder| folder.file_name()?.to_str()),
    )
}

fn project_root(log: &Path) -> Option<String> {
    let text = crate::os::system::read_text(&chats_folder(log)?.with_file_name(".project_root"))
        .ok()??;
    Some(text.trim().to_owned()).filter(|root| !root.is_empty())
}

/// The parts of a message that are words for people, not calls, results or thoughts.
fn spoken(content: Value) -> String {
    let is_spoken =
        |part: &Value| part.is_string() || part["text"].is_string() && part["thought"] != true;
    match content {
        Value::Array(parts) => parts.into_iter().filter(is_spoken).collect::<Value>().into_words(),
        part => Some(part).filter(is_spoken).unwrap_or_default().into_words(),
    }
}

impl Memory {
    fn end_answered_turn(&mut self, thread: &Thread, records: &mut Vec<Record>) {
        if let Some((key, ts)) = self.answer.take() {
            Writer { records, thread, ts, key: &key }.end_turn(FINISHED);
        }
    }

    /// Every event is named after its message, so one that is written again adds only what is new.
    fn message(&mut self, mut message: Value, out: &mut Writer<'_>) -> Result<(), Fault> {
        let key = message["id"]
            .owned()
            .unwrap_or_else(|| stable_hash(&[&message.to_string()]).to_string());
        let ts = message["timestamp"].time().unwrap_or(out.ts);
        if message["type"] == "info" && key.starts_with("import-") {
            self.imported_at = Some(ts);
        }
        if self.imported_at.is_some_and(|imported_at| ts < imported_at) {
            return Ok(());
        }
        self.last_ts = Some(ts);
        let out = &mut Writer { records: out.records, thread: out.thread, ts, key: &key };
        let has_results =
            message["content"].items().iter().any(|part| part.get("functionResponse").is_some());
        let text = spoken(message.remove("content"));
        match message["type"].text().unwrap_or_default() {
            "gemini" if text.starts_with("[The previous response was interrupted") => {
                self.interrupt(out)
            }
            "gemini" => {
                let checked = json::check_counts(&message["tokens"]);
                self.response(message, text, out);
                return checked;
            }
            "user" if text.starts_with("System: Potential loop detected") => {
                out.add(
                    Kind::LoopWarning(LoopReport { reason: Some(text), ..LoopReport::default() }),
                    "",
                );
            }
            "user" if text.contains(STEERING) => {
                let after = text.split_once(STEERING).map_or("", |(_, after)| after);
                out.interject(after.split("\n</user_input>").next().unwrap_or(after).to_owned());
            }
            "user"
                if has_results
                    || text.starts_with("<session_context>")
                    || text.starts_with("System: ") => {}
            "user" => {
                self.end_answered_turn(out.thread, out.records);
                let typed = spoken(message.remove("displayContent"));
                out.start_turn(Some(if typed.is_empty() { text } else { typed }));
            }
            "info" if text.starts_with("Request cancelled") => self.interrupt(out),
            "error" if text.contains("API Error") => {
                self.answer = None;
                out.fail_turn(text);
            }
            "info" | "warning" | "error" => {}
            other => return Err(Fault::UnknownType(other.to_owned())),
        }
        Ok(())
    }

    fn interrupt(&mut self, out: &mut Writer<'_>) {
        self.answer = None;
        out.end_turn(TurnEnd::INTERRUPTED);
    }

    fn response(&mut self, mut message: Value, text: String, out: &mut Writer<'_>) {
        let thought = |thought: &Value| {
            [&thought["subject"], &thought["description"]]
                .map(Loose::text)
                .into_iter()
                .flatten()
                .collect::<Vec<_>>()
                .join(": ")
        };
        out.say(
            Kind::Thinking,
            message["thoughts"].items().iter().map(thought).collect::<Vec<_>>().join("\n"),
            "",
        );
        let is_answer = !text.trim().is_empty() && message["toolCalls"].items().is_empty();
        self.answer = is_answer.then(|| (out.key.to_owned(), out.ts));
        out.say(Kind::Response, text, "");
        if message["tokens"].is_object() {
            let count = |key: &str| message["tokens"][key].count().unwrap_or(0);
            let input = count("input").saturating_sub(count("cached")) + count("tool");
            let counts =
                [input, count("output") + count("thoughts"), count("cached"), 0, 0, 0].map(Some);
            if let Some((usage, totals)) =
                self.responses.add(out.key, message["model"].text(), counts)
            {
                let part = if usage.continues.is_some() { totals.as_str() } else { "" };
                out.add(Kind::Usage(usage), part);
            }
        }
        if let Value::Array(list) = message.remove("toolCalls") {
            list.into_iter()
                .enumerate()
                .for_each(|(position, call)| calls::write(call, position, out));
        }
    }
}
