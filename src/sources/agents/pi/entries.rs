//! Turns the entries of a session file into events.

use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::model::event::payload::{Compaction, SessionInfo, TurnEnd, Usage};
use crate::model::event::{Kind, Timestamp};
use crate::sources::kit::files::name_of;
use crate::sources::kit::json::{self, Loose};
use crate::sources::kit::json_log::{Dialect, LikelyEnd, Line};
use crate::sources::kit::rewinds::time_of;
use crate::sources::kit::thread::{Ending, FINISHED, Thread, Writer, just_after};
use crate::sources::{Fault, Record};

const BOOKKEEPING: &[&str] = &[
    "session",
    "model_change",
    "thinking_level_change",
    "custom",
    "custom_message",
    "label",
    "usage",
    "branch_summary",
];

#[derive(Default, Serialize, Deserialize)]
pub struct Entries {
    thread: Option<Thread>,
    /// A fork opens with copies, which are older than this.
    forked_at: Option<Timestamp>,
    /// An error ends the turn, unless the request is tried again.
    end: LikelyEnd,
    /// The latest entry. Entries form a tree, and one with another parent starts a new branch.
    leaf: Option<String>,
    /// Some entry has named a parent, so one that names none starts the conversation again.
    is_linked: bool,
    /// When the latest message was written, if that was a tool's result.
    result_at: Option<Timestamp>,
}

/// A file is named `<time>_<id>.jsonl`.
fn id_in_name(path: &Path) -> &str {
    let stem = name_of(path).trim_end_matches(".jsonl");
    stem.split_once('_').map_or(stem, |(_, id)| id)
}

impl Dialect for Entries {
    fn read(&mut self, mut entry: Value, line: &mut Line<'_>) -> Result<(), Fault> {
        let kind = entry["type"]
            .owned()
            .ok_or_else(|| Fault::Invalid("the record has no `type`".into()))?;
        let thread = match self.thread.clone() {
            Some(thread) => thread,
            None => self.introduce(if kind == "session" { &entry } else { &Value::Null }, line)?,
        };
        if self.forked_at.is_some_and(|forked_at| line.ts < forked_at) {
            return Ok(());
        }
        line.key = entry["id"].owned().unwrap_or(std::mem::take(&mut line.key));
        let path = line.path;
        let out = &mut line.writer(&thread);
        if kind != "session" {
            self.follow_branch(&entry, path, out);
        }
        // Summaries and the warming of caches are billed beside the conversation.
        spend(&entry, Some(true), out)?;
        match kind.as_str() {
            "message" => return self.message(entry.remove("message"), out),
            "compaction" => {
                let tokens_before = entry["tokensBefore"].count();
                out.add(
                    Kind::ContextCompacted(Compaction { tokens_before, ..Compaction::default() }),
                    "",
                );
            }
            "context_edit" => self.end = LikelyEnd::default(),
            "session_info" => out.rename(entry["name"].owned()),
            known if BOOKKEEPING.contains(&known) => {}
            _ => return Err(Fault::UnknownType(kind)),
        }
        Ok(())
    }

    fn settle(&mut self, now: Timestamp, _: &Path, records: &mut Vec<Record>) -> bool {
        self.end.settle(now, records)
    }
}

impl Entries {
    fn introduce(&mut self, header: &Value, line: &mut Line<'_>) -> Result<Thread, Fault> {
        let thread = Thread::new(header["id"].text().unwrap_or(id_in_name(line.path)), None)?;
        let forked_from =
            header["parentSession"].text().map(|origin| id_in_name(Path::new(origin)).to_owned());
        self.forked_at = forked_from.as_ref().and(header["timestamp"].time());
        line.writer(&thread).introduce(SessionInfo {
            forked_from,
            ..super::introduction(&thread.id, header["cwd"].text())
        });
        Ok(self.thread.insert(thread).clone())
    }

    fn follow_branch(&mut self, entry: &Value, log: &Path, out: &mut Writer<'_>) {
        let parent = entry["parentId"].text();
        let leaf = std::mem::replace(&mut self.leaf, entry["id"].owned());
        if leaf.is_some() && leaf.as_deref() != parent {
            out.rewind(match parent {
                Some(parent) => time_of(log, "id", parent).map(just_after),
                None => {
                    (self.is_linked && entry.get("parentId").is_some()).then(Timestamp::default)
                }
            });
        }
        self.is_linked |= parent.is_some();
    }

    fn message(&mut self, mut message: Value, out: &mut Writer<'_>) -> Result<(), Fault> {
        let content = message.remove("content");
        let result_at = self.result_at.take();
        match message["role"].text().unwrap_or_default() {
            // A message has the time at which it was typed, and is written once the running tools have ended.
            "user" if message["timestamp"].time().is_some_and(|typed| Some(typed) <= result_at) => {
                self.result_at = result_at;
                out.interject(content.into_words());
            }
            "user" => {
                self.end.confirm(out.records);
                out.start_turn(Some(content.into_words()));
            }
            "assistant" => {
                let checked = spend(&message, None, out);
                self.respond(&message, content, out);
                return checked;
            }
            "toolResult" => {
                self.result_at = Some(out.ts);
                let text = content.into_words();
                let ending = if message["isError"] == true {
                    Ending::of_error(&text)
                } else {
                    Ending::Succeeded
                };
                out.result(message["toolCallId"].text().unwrap_or_default(), ending, text);
                return spend(&message, Some(true), out);
            }
            _ => {}
        }
        Ok(())
    }

    fn respond(&mut self, message: &Value, content: Value, out: &mut Writer<'_>) {
        for (at, mut block) in content.into_items().into_iter().enumerate() {
            match block["type"].text().unwrap_or_default() {
                "text" => {
                    out.say(Kind::Response, block.remove("text").into_words(), &at.to_string())
                }
                "thinking" => {
                    out.say(Kind::Thinking, block.remove("thinking").into_words(), &at.to_string())
                }
                "toolCall" => {
                    let arguments = block.remove("arguments");
                    out.call(
                        block["id"].text().unwrap_or(out.key),
                        block["name"].text().unwrap_or("tool"),
                        arguments,
                    );
                }
                _ => {}
            }
        }
        self.end = LikelyEnd::default();
        let error = message["errorMessage"].text().unwrap_or("a request failed");
        match message["stopReason"].text() {
            Some("aborted") => out.end_turn(TurnEnd::INTERRUPTED),
            Some("error") if error.contains("aborted") => out.end_turn(TurnEnd::INTERRUPTED),
            Some("error") => {
                out.provider_trouble(error.to_owned());
                self.end = LikelyEnd::at(out, Some(error));
            }
            Some("stop" | "length") => out.end_turn(FINISHED),
            _ => {}
        }
    }
}

fn spend(holder: &Value, aside: Option<bool>, out: &mut Writer<'_>) -> Result<(), Fault> {
    let given = &holder["usage"];
    let keys = ["input", "cacheRead", "cacheWrite", "output"];
    let [input, read, write, output] = keys.map(|key| given[key].count().unwrap_or(0));
    out.spend(Usage {
        provider: holder["provider"].owned(),
        model: holder["model"].owned(),
        cache_creation_1h_tokens: given["cacheWrite1h"].count().filter(|count| *count > 0),
        // It writes 0 for a model that it has no price for.
        estimated_cost_usd: given["cost"]["total"].as_f64().filter(|cost| *cost > 0.0),
        aside,
        ..Usage::from_prompt(input + read + write, read, write, output)
    });
    json::check_named_counts(given, &keys)
}
