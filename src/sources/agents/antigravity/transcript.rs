//! Turns the steps of a transcript into events, each response with its usage from the database.

use std::collections::VecDeque;
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::usage::Bill;
use super::{Conversation, tools};
use crate::model::event::payload::{Compaction, Note, SessionInfo, TurnEnd};
use crate::model::event::{Kind, Timestamp};
use crate::sources::kit::json::Loose;
use crate::sources::kit::json_log::{Dialect, Line};
use crate::sources::kit::rewinds::LivePrompts;
use crate::sources::kit::thread::{Ending, FINISHED, Thread, Writer};
use crate::sources::{Fault, Record};

/// A request's row is written within this long of its step.
const LAG_MS: u64 = 10_000;
/// A summary is written beside the conversation, so its row may come after a later response's.
const DISORDER_MS: u64 = 120_000;
const MOST_OPEN_CALLS: usize = 64;

#[derive(Default, Serialize, Deserialize)]
pub struct Steps {
    thread: Option<Thread>,
    is_in_turn: bool,
    /// Calls have no ids. Their results follow in order.
    open_calls: VecDeque<String>,
    prompts: LivePrompts,
    /// The time of the latest request that is counted.
    counted_until: Timestamp,
    #[serde(skip)]
    bill: Option<Bill>,
}

impl Dialect for Steps {
    fn read(&mut self, mut step: Value, line: &mut Line<'_>) -> Result<(), Fault> {
        let kind = step["type"]
            .owned()
            .ok_or_else(|| Fault::Invalid("the record has no `type`".into()))?;
        let path = line.path;
        let thread = match self.thread.clone() {
            Some(thread) => thread,
            None => self.introduce(line)?,
        };
        if self.bill(path).is_copy(line.ts) {
            return Ok(());
        }
        let out = &mut line.writer(&thread);
        let content = step.remove("content").into_words();
        match kind.as_str() {
            "USER_INPUT" => self.prompt(&content, step["step_index"].count(), out),
            "PLANNER_RESPONSE" => {
                // A step's time is cut to the second.
                self.count(path, Some(out.ts.plus_millis(1000)), out);
                self.respond(step, content, out);
            }
            // Most of them only name the conversation.
            "CHECKPOINT" if content.starts_with("# Resuming from a compaction") => {
                out.add(Kind::ContextCompacted(Compaction::default()), "")
            }
            "ERROR_MESSAGE" if self.open_calls.is_empty() => out.provider_trouble(content),
            "ERROR_MESSAGE" => self.answer(Ending::of_error(&content), content, out),
            "SYSTEM_MESSAGE"
                if !self.is_in_turn
                    && content.contains(" sender=")
                    && !content.contains(" sender=system ") =>
            {
                self.is_in_turn = true;
                out.open_turn(
                    Note::of(
                        between(&content, " content=", "</SYSTEM_MESSAGE>").unwrap_or(&content),
                    )
                    .automatic(),
                );
            }
            // Each tool has a type of its own for its result.
            _ if step["source"] == "MODEL" => {
                if kind == "INVOKE_SUBAGENT" {
                    adopt_subagents(&content, out)?;
                }
                let ending = match step["status"].text() {
                    Some("CANCELED" | "INTERRUPTED") => Ending::DeniedByUser,
                    Some("ERROR") => Ending::of_error(&content),
                    _ => Ending::failed_if(
                        kind == "RUN_COMMAND"
                            && without_times(&content).starts_with("The command failed"),
                    ),
                };
                self.answer(ending, without_times(&content).to_owned(), out);
            }
            _ => {}
        }
        Ok(())
    }

    fn settle(&mut self, now: Timestamp, path: &Path, records: &mut Vec<Record>) -> bool {
        let Some(thread) = &self.thread.clone() else { return true };
        self.count(path, None, &mut Writer { records, thread, ts: now, key: "" });
        let written = path.metadata().and_then(|it| it.modified());
        let is_fresh = written.is_ok_and(|at| now.millis_since(at.into()) < LAG_MS);
        !(is_fresh && Conversation::of(path).database().exists())
    }
}

impl Steps {
    fn introduce(&mut self, line: &mut Line<'_>) -> Result<Thread, Fault> {
        let conversation = Conversation::of(line.path);
        let thread = Thread::new(conversation.id, None)?;
        line.writer(&thread)
            .introduce(super::introduction(conversation.id, conversation.workspace().as_deref()));
        Ok(self.thread.insert(thread).clone())
    }

    /// The database's own reader reports what cannot be read in it.
    fn bill(&mut self, transcript: &Path) -> &mut Bill {
        let since = self.counted_until.minus_millis(DISORDER_MS);
        self.bill.get_or_insert_with(|| {
            let mut bill = Bill::read(&Conversation::of(transcript).database()).unwrap_or_default();
            bill.requests.retain(|request| request.at >= since);
            bill
        })
    }

    /// Writes the requests that began before `until`, or all of them.
    fn count(&mut self, transcript: &Path, until: Option<Timestamp>, out: &mut Writer<'_>) {
        while self
            .bill(transcript)
            .requests
            .front()
            .is_some_and(|next| until.is_none_or(|until| next.at < until))
            && let Some(request) = self.bill(transcript).requests.pop_front()
        {
            self.counted_until = self.counted_until.max(request.at);
            request.write(out);
        }
    }

    fn prompt(&mut self, content: &str, index: Option<u64>, out: &mut Writer<'_>) {
        // Steps are numbered by their place, so a prompt that takes an earlier one's number has replaced it.
        if let Some(index) = index {
            out.rewind(self.prompts.take_back_from(|earlier| earlier >= index));
            self.prompts.add(index, out.ts);
        }
        // An interruption leaves no step.
        if std::mem::replace(&mut self.is_in_turn, true) {
            out.end_turn(TurnEnd::INTERRUPTED);
        }
        self.open_calls.clear();
        out.start_turn(Some(
            between(content, "<USER_REQUEST>", "</USER_REQUEST>").unwrap_or(content).to_owned(),
        ));
    }

    fn respond(&mut self, mut step: Value, words: String, out: &mut Writer<'_>) {
        out.say(Kind::Thinking, step.remove("thinking").into_words(), "");
        out.say(Kind::Response, words, "");
        let calls = step.remove("tool_calls").into_items();
        self.is_in_turn = !calls.is_empty();
        if calls.is_empty() {
            out.end_turn(FINISHED);
        }
        self.open_calls.clear();
        for (at, mut call) in calls.into_iter().enumerate() {
            let id = format!("{}-{at}", out.key);
            let arguments = tools::with_usual_names(tools::unquoted(call.remove("args")));
            out.call(&id, call["name"].text().unwrap_or("tool"), arguments);
            if at < MOST_OPEN_CALLS {
                self.open_calls.push_back(id);
            }
        }
    }

    fn answer(&mut self, ending: Ending, text: String, out: &mut Writer<'_>) {
        if let Some(id) = self.open_calls.pop_front() {
            let is_denied =
                ending == Ending::Failed && text.contains("denied") && text.contains("hook");
            out.result(&id, if is_denied { Ending::DeniedByHook } else { ending }, text);
        }
    }
}

fn between<'a>(text: &'a str, start: &str, end: &str) -> Option<&'a str> {
    Some(text.split_once(start)?.1.rsplit_once(end)?.0.trim())
}

/// A result opens with its times, which would hide a loop.
fn without_times(result: &str) -> &str {
    let mut rest = result;
    while rest.starts_with("Created At: ") || rest.starts_with("Completed At: ") {
        rest = rest.split_once('\n').map_or("", |(_, rest)| rest);
    }
    rest.trim()
}

/// Each subagent is a conversation of its own, which only this result ties to its parent.
fn adopt_subagents(result: &str, out: &mut Writer<'_>) -> Result<(), Fault> {
    for id in result.split("\"conversationId\":").skip(1).filter_map(|rest| rest.split('"').nth(1))
    {
        let thread = &Thread::new(id, Some(&out.thread.id))?;
        Writer { records: out.records, thread, ..*out }
            .introduce(SessionInfo { agent: Some(super::NAME.into()), ..SessionInfo::default() });
    }
    Ok(())
}
