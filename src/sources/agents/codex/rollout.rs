//! Turns the lines of a rollout file into events.

use std::path::PathBuf;

use memchr::memmem::Finder;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::calls::Calls;
use super::fork::{Lineage, Stretch};
use super::turns::{Course, Turns};
use super::usage::{self, Counter, InclusiveCounts, Ledger};
use crate::model::event::payload::{Compaction, SessionInfo, TurnEnd, Usage};
use crate::model::event::{Kind, Timestamp, stable_hash};
use crate::sources::kit::json::{self, Loose};
use crate::sources::kit::signs::{Sign, has_early};
use crate::sources::kit::thread::{FINISHED, Thread, Writer, recall};
use crate::sources::{Fault, LineReader, LogFile, Record};

/// Records and items that hold nothing for `sb`.
const BOOKKEEPING: &[&str] = &[
    "additional_tools",
    "compaction",
    "compaction_summary",
    "context_compaction",
    "ghost_snapshot",
    "inter_agent_communication",
    "inter_agent_communication_metadata",
    "world_state",
];

static RESULT: Sign = Sign::new(|| Finder::new(r#"_call_output","#));
static TIME: Sign = Sign::new(|| Finder::new(r#"{"timestamp":""#));

/// What one line needs to know of those before it.
#[derive(Default, Serialize, Deserialize)]
struct Memory {
    model: Option<String>,
    window: Option<u64>,
    is_fork: bool,
    lineage: Lineage,
    turns: Turns,
    calls: Calls,
    counter: Counter,
    service_tier: Option<String>,
    /// Who serves `model`. The header names it, and says nothing of a model that is chosen later.
    provider: Option<String>,
    course: Course,
    ledger: Ledger,
}

#[derive(Default, Serialize, Deserialize)]
struct Position {
    thread: Option<Thread>,
    last_ts: Option<Timestamp>,
    /// Numbers the lines of the earliest format, which have no time to tell them apart.
    untimed_lines: u64,
    memory: Memory,
}

pub struct Rollout {
    path: PathBuf,
    modified: Timestamp,
    position: Position,
}

impl LineReader for Rollout {
    fn read(&mut self, text: &str, records: &mut Vec<Record>) -> Result<(), Fault> {
        let mut line = json::object(text)?;
        let stamp = line["timestamp"].time();
        let payload = line.remove("payload");
        // The earliest format has a bare header, then bare items.
        let (kind, payload) = match line["type"].owned() {
            Some(kind) if payload.is_object() => (kind, payload),
            Some(_) => ("bare_item".into(), line),
            None if line["id"].is_string() => ("session_meta".into(), line),
            None if line["record_type"].is_string() => return Ok(()),
            None => return Err(Fault::Invalid("the record has no `type`".into())),
        };
        let position = &mut self.position;
        let ts = stamp.or(position.last_ts).unwrap_or(self.modified);
        let is_first = position.thread.is_none();
        let header = if kind == "session_meta" { &payload } else { &Value::Null };
        let thread = match position.thread.take() {
            Some(thread) => thread,
            None => Thread::new(
                header["id"].text().unwrap_or(super::id_in_name(&self.path)),
                parent_in(header),
            )?,
        };
        position.last_ts = Some(ts);
        position.untimed_lines += u64::from(stamp.is_none());
        let key = format!("{:x}", stable_hash(&[text]).wrapping_add(position.untimed_lines));
        let mut out = Writer { records, thread: position.thread.insert(thread), ts, key: &key };
        if is_first {
            position.memory.introduce(header, &mut out);
        }
        let checked = json::check_counts(
            payload.get("usage").unwrap_or(&payload["info"]["last_token_usage"]),
        );
        position.memory.take(&kind, payload, &self.path, &mut out).and(checked)
    }

    fn skim(&mut self, line: &[u8]) -> bool {
        // Another record may have been written straight after half a result.
        let is_one_record = || TIME.find_iter(line).eq([0]);
        self.position.thread.is_some() && has_early(line, &RESULT) && is_one_record()
    }

    fn save(&self) -> Vec<u8> {
        postcard::to_stdvec(&self.position).unwrap_or_default()
    }
}

impl Rollout {
    pub fn open(log: &LogFile<'_>, saved: Option<&[u8]>) -> Self {
        Self { path: log.path.to_owned(), modified: log.modified, position: recall(saved) }
    }
}

fn parent_in(header: &Value) -> Option<&str> {
    header["parent_thread_id"]
        .text()
        .or(header["source"]["subagent"]["thread_spawn"]["parent_thread_id"].text())
}

impl Memory {
    fn introduce(&mut self, header: &Value, out: &mut Writer<'_>) {
        let forked_from = header["forked_from_id"].text();
        self.is_fork = forked_from.is_some();
        self.provider = header["model_provider"].owned();
        if let Some(origin) = forked_from.or(out.thread.parent.as_deref()) {
            self.lineage = Lineage::from(origin, out.ts);
        }
        out.introduce(SessionInfo {
            provider: header["model_provider"].owned(),
            title: header["agent_path"].owned().or(header["agent_nickname"].owned()),
            forked_from: forked_from.filter(|_| out.thread.parent.is_none()).map(str::to_owned),
            interactive: header["source"].text().map(|source| source != "exec"),
            ..super::introduction(&out.thread.id, header["cwd"].text())
        });
        out.switch_branch(header["git"]["branch"].text());
    }

    fn take(
        &mut self,
        kind: &str,
        payload: Value,
        log: &std::path::Path,
        out: &mut Writer<'_>,
    ) -> Result<(), Fault> {
        if kind == "turn_context" || payload["type"] == "task_started" {
            self.lineage.see_turn(&out.thread.id, payload["turn_id"].text());
        }
        match kind {
            "session_meta" => self.lineage.has_copied_header |= payload["id"] != *out.thread.id,
            "turn_context" => {
                let model = payload["model"].owned().or(self.model.clone());
                if self.model.is_some() && self.model != model {
                    self.provider = None;
                }
                self.model = model;
                self.service_tier =
                    payload.get("service_tier").map_or(self.service_tier.take(), Loose::owned);
            }
            "event_msg" if payload["type"] == "thread_settings_applied" => {
                self.service_tier = payload["thread_settings"]["service_tier"].owned();
            }
            "event_msg" if payload["type"] == "token_count" => self.count(&payload, log, out),
            _ if self.lineage.stretch == Stretch::Copied => {}
            "token_usage_record" => self.record_usage(&payload, out),
            "event_msg" => self.event(payload, out),
            "response_item" | "bare_item" => return self.item(payload, kind == "bare_item", out),
            "compacted" => out.add(Kind::ContextCompacted(Compaction::default()), ""),
            _ => return skip(kind),
        }
        Ok(())
    }

    fn usage(
        &self,
        [prompt, cache_read, cache_write, output]: InclusiveCounts,
        record: &Value,
    ) -> Usage {
        Usage {
            model: record["model"].owned().or(self.model.clone()),
            provider: self.provider.clone(),
            service_tier: record["service_tier"].owned().or(self.service_tier.clone()),
            ..Usage::from_prompt(prompt, cache_read, cache_write, output)
        }
    }

    fn record_usage(&mut self, record: &Value, out: &mut Writer<'_>) {
        let Some(counts) = usage::counts(&record["usage"]) else { return };
        self.counter.has_records = true;
        if self.lineage.stretch == Stretch::Undecided
            && record["thread_id"].text().is_some_and(|id| id != out.thread.id)
        {
            return self.drop_copies(out);
        }
        self.lineage.stretch = Stretch::Own;
        self.ledger.enter(counts);
        let usage = self.usage(counts, record);
        let key = record["response_id"].text().unwrap_or(out.key);
        Writer { records: out.records, key, ..*out }.add(Kind::Usage(usage), "");
    }

    fn count(&mut self, event: &Value, log: &std::path::Path, out: &mut Writer<'_>) {
        let info = &event["info"];
        let is_first = self.counter.total.is_none();
        let added = self.counter.advance(info);
        let is_undecided = self.lineage.stretch == Stretch::Undecided;
        if self.lineage.stretch == Stretch::Copied {
            return;
        }
        // A fork that copies nothing still starts with its origin's counter.
        if let Some(total) = self
            .counter
            .total
            .filter(|_| added.is_some() && (is_undecided || is_first && self.is_fork))
        {
            if self.lineage.is_inherited(total, self.is_fork, out.ts, log) {
                return if is_undecided {
                    self.drop_copies(out)
                };
            }
            self.lineage.stretch = Stretch::Own;
        }
        self.state_window(info, out);
        if let Some(counts) = added {
            self.ledger.enter(counts);
            out.add(Kind::Usage(self.usage(counts, info)), "");
        }
        // The counter of a fork or a subagent may take in what its origin has spent.
        if !self.is_fork
            && out.thread.parent.is_none()
            && let Some(counts) = self.counter.total.and_then(|total| self.ledger.unlogged(total))
        {
            let usage =
                Usage { aside: Some(true), context_tokens: Some(0), ..self.usage(counts, info) };
            out.add(Kind::Usage(usage), "unlogged");
        }
        if self.lineage.stretch == Stretch::Own {
            out.records.extend(usage::quotas(&event["rate_limits"], out.ts).map(Record::Quota));
        }
    }

    fn drop_copies(&mut self, out: &mut Writer<'_>) {
        out.records.push(Record::WasCopied { session_id: out.thread.id.clone() });
        self.turns = Turns::default();
        self.calls = Calls::default();
        self.course = Course::default();
    }

    fn state_window(&mut self, holder: &Value, out: &mut Writer<'_>) {
        if let Some(window) =
            holder["model_context_window"].count().filter(|window| self.window != Some(*window))
        {
            self.window = Some(window);
            out.add(
                Kind::Session(Box::new(SessionInfo {
                    context_window: self.window,
                    ..SessionInfo::default()
                })),
                "",
            );
        }
    }

    /// Events mostly repeat the items, so one that is not known here loses nothing.
    fn event(&mut self, mut event: Value, out: &mut Writer<'_>) {
        if event["type"] == "item_completed" {
            event = event.remove("item");
        }
        match event["type"].text().unwrap_or_default() {
            "task_started" | "turn_started" => {
                self.course.announce(&mut self.turns);
                self.state_window(&event, out);
            }
            "user_message" => {
                self.course.prompt(&mut self.turns, event.remove("message").into_words(), out)
            }
            "UserMessage" => {
                self.course.prompt(&mut self.turns, event.remove("content").into_words(), out)
            }
            "thread_rolled_back" => {
                self.course.roll_back(event["num_turns"].count().unwrap_or(0), out)
            }
            "task_complete" | "turn_complete" => match event.remove("error") {
                Value::Null => self.turns.end(FINISHED, out),
                error => self
                    .turns
                    .fail(error["message"].owned().unwrap_or_else(|| error.into_words()), out),
            },
            "turn_aborted" => self.turns.end(TurnEnd::INTERRUPTED, out),
            "error" | "stream_error" => out.provider_trouble(event.remove("message").into_words()),
            "Plan" => out.say(Kind::PlanArtifact, event.remove("text").into_words(), ""),
            "thread_name_updated" => out.rename(event["thread_name"].owned()),
            _ => self.calls.complete(event, out),
        }
    }

    fn item(&mut self, mut item: Value, is_bare: bool, out: &mut Writer<'_>) -> Result<(), Fault> {
        match item["type"].text().unwrap_or_default() {
            "message" if item["role"] == "assistant" => {
                self.turns.work(out);
                out.say(Kind::Response, item.remove("content").into_words(), "");
            }
            "message" if item["role"] == "user" => self.turns.hear(&item["content"], is_bare, out),
            "message" => {}
            "agent_message" => self.turns.hear_agent(&item["content"], out),
            "reasoning" => {
                self.turns.work(out);
                out.say(Kind::Thinking, item.remove("summary").into_words(), "");
            }
            kind if kind.ends_with("_call") => {
                self.turns.work(out);
                self.calls.open(item, out);
            }
            kind if kind.ends_with("_output") => {
                if self.lineage.stretch == Stretch::Own || self.calls.knows(&item) {
                    self.calls.answer(item, out);
                }
            }
            kind => return skip(kind),
        }
        Ok(())
    }
}

fn skip(kind: &str) -> Result<(), Fault> {
    if BOOKKEEPING.contains(&kind) { Ok(()) } else { Err(Fault::UnknownType(kind.to_owned())) }
}
