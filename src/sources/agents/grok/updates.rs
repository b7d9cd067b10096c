//! Turns the lines of `updates.jsonl` into events. They are notifications of the Agent Client Protocol.

use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::responses::ResponseRows;
use super::subagents;
use super::totals::{COUNTS, Totals};
use crate::model::event::payload::{Compaction, Note, SessionInfo, TurnEnd, Usage};
use crate::model::event::{Kind, Timestamp};
use crate::sources::kit::files::name_of;
use crate::sources::kit::json::{self, Loose};
use crate::sources::kit::json_log::{Dialect, Line};
use crate::sources::kit::rewinds::LivePrompts;
use crate::sources::kit::thread::{Ending, FINISHED, Thread, Writer};
use crate::sources::{Fault, Record};

/// A response's row can come while this file stays as it is. It is looked for until the turn has been silent this long.
const LONGEST_RESPONSE_MS: u64 = 15 * 60_000;
/// What it puts before words that were typed in mid-turn.
const INTERJECTION: &str = "The user sent a message while you were working:";

#[derive(Default, Serialize, Deserialize)]
pub struct Updates {
    thread: Option<Thread>,
    model: Option<String>,
    /// Of the open turn's prompt, and the time of that turn's latest line.
    turn: Option<(Option<u64>, Timestamp)>,
    /// The size of the context, as the latest line gives it.
    context_tokens: Option<u64>,
    /// Grok has given up on the provider, which has ended the turn already.
    has_failed: bool,
    prompts: LivePrompts,
    rows: ResponseRows,
    totals: Totals,
}

impl Dialect for Updates {
    fn read(&mut self, mut record: Value, line: &mut Line<'_>) -> Result<(), Fault> {
        let mut params = record.remove("params");
        let mut update = params.remove("update");
        let kind = update["sessionUpdate"]
            .owned()
            .ok_or_else(|| Fault::Invalid("the record has no `sessionUpdate`".into()))?;
        line.ts = params["_meta"]["agentTimestampMs"].time().unwrap_or(line.ts);
        let path = line.path;
        let folder = path.parent().unwrap_or(path);
        let thread = match self.thread.clone() {
            Some(thread) => thread,
            None => {
                self.introduce(params["sessionId"].text().unwrap_or(name_of(folder)), folder, line)?
            }
        };
        if super::is_copy(&params, &thread.id) {
            return Ok(());
        }
        let out = &mut line.writer(&thread);
        let checked = self.rows.take(path, Some(out.ts), self.model.as_deref(), out);
        self.context_tokens = params["_meta"]["totalTokens"].count().or(self.context_tokens);
        if let Some((_, latest)) = &mut self.turn {
            *latest = out.ts;
        }
        // It has dozens of kinds of update, of which these tell of the work.
        match kind.as_str() {
            "user_message_chunk" => self.hear(&update, out),
            "agent_message_chunk" => {
                out.say(Kind::Response, update.remove("content").into_words(), "")
            }
            "agent_thought_chunk" => {
                out.say(Kind::Thinking, update.remove("content").into_words(), "")
            }
            "tool_call" => {
                let arguments = update.remove("rawInput");
                let name = update["_meta"]["x.ai/tool"]["name"].text().or(update["title"].text());
                out.call(
                    update["toolCallId"].text().unwrap_or(out.key),
                    name.unwrap_or("tool"),
                    arguments,
                );
                answer(update, out);
            }
            "tool_call_update" => answer(update, out),
            "retry_state" if update["type"] == "retrying" => {
                out.provider_trouble(update.remove("reason").into_words())
            }
            "retry_state" => {
                self.has_failed = true;
                out.fail_turn(
                    update["message"].owned().or(update["reason"].owned()).unwrap_or(kind),
                );
            }
            "auto_compact_completed" => {
                let tokens_before = update["tokens_before"].count();
                let tokens_after = update["tokens_after"].count();
                out.add(
                    Kind::ContextCompacted(Compaction {
                        tokens_before,
                        tokens_after,
                        ..Compaction::default()
                    }),
                    "",
                );
            }
            "rewind_marker" => {
                let target = update["target_prompt_index"].count().unwrap_or(u64::MAX);
                out.rewind(self.prompts.take_back_from(|index| index >= target));
            }
            "model_changed" | "model_auto_switched" => {
                self.model = update["model_id"]
                    .owned()
                    .or(update["new_model_id"].owned())
                    .or(self.model.take());
            }
            "subagent_spawned" => self.spawn(&update, out)?,
            "subagent_finished" => {
                self.totals.see_finish(update["child_session_id"].text().unwrap_or_default())
            }
            "turn_completed" => return self.end_turn(&update, folder, out).and(checked),
            _ => {}
        }
        checked
    }

    fn settle(&mut self, now: Timestamp, path: &Path, records: &mut Vec<Record>) -> bool {
        let (Some(thread), Some((_, ts))) = (&self.thread, self.turn) else { return true };
        // A bad count is reported with the line that follows it, if there is one.
        let _ = self.rows.take(
            path,
            None,
            self.model.as_deref(),
            &mut Writer { records, thread, ts, key: "" },
        );
        let written = path.metadata().and_then(|it| it.modified());
        !written.is_ok_and(|at| now.millis_since(at.into()) < LONGEST_RESPONSE_MS)
    }
}

impl Updates {
    fn introduce(&mut self, id: &str, folder: &Path, line: &mut Line<'_>) -> Result<Thread, Fault> {
        let summary = super::summary_of(folder);
        let mut info = super::introduction(id, summary["info"]["cwd"].text());
        let mut parent = None;
        if subagents::is_subagent(&summary) {
            info.resume_command = None;
            info.branch_command = None;
            // The parent's log makes the link too, but a live one may be behind.
            let is_live = Timestamp::from(std::time::SystemTime::now()).millis_since(line.ts)
                < LONGEST_RESPONSE_MS;
            parent = if is_live { subagents::parent_of(folder) } else { None };
        } else {
            info.forked_from = summary["parent_session_id"].owned();
            info.interactive = summary["session_kind"].text().map(|kind| kind != "headless");
        }
        let thread = Thread::new(id, parent.as_deref().map(name_of))?;
        self.model = summary["current_model_id"].owned();
        self.rows.start_at(summary["created_at"].time().unwrap_or_default());
        line.writer(&thread).introduce(info);
        line.writer(&thread).switch_branch(summary["head_branch"].text());
        Ok(self.thread.insert(thread).clone())
    }

    fn hear(&mut self, update: &Value, out: &mut Writer<'_>) {
        let facts = &update["_meta"];
        self.model = facts["modelId"].owned().or(self.model.take());
        let content = &update["content"];
        let Some(text) = content["_meta"]["displayText"].text().or(content["text"].text()) else {
            return;
        };
        let index = facts["promptIndex"].count();
        if let Some(wrapped) = text.strip_prefix(INTERJECTION) {
            let inner = wrapped
                .split_once("<user_query>")
                .and_then(|(_, rest)| rest.rsplit_once("</user_query>"));
            let words = inner.map_or(wrapped, |(words, _)| words).trim().to_owned();
            if self.turn.is_some() && index.is_none() {
                return out.interject(words);
            }
            return self.start_turn(Note::of(words), index, out);
        }
        match self.turn {
            // Further parts of the prompt, and reminders of Grok's own.
            Some((Some(open), _)) if index.is_none_or(|index| index == open) => {}
            _ if facts["hideFromScrollback"] == true => {
                self.start_turn(Note::of(text).automatic(), index, out)
            }
            _ => self.start_turn(Note::of(text), index, out),
        }
    }

    fn start_turn(&mut self, request: Note, index: Option<u64>, out: &mut Writer<'_>) {
        self.turn = Some((index, out.ts));
        self.has_failed = false;
        if let Some(index) = index {
            self.prompts.add(index, out.ts);
        }
        out.open_turn(request);
    }

    fn spawn(&mut self, update: &Value, out: &mut Writer<'_>) -> Result<(), Fault> {
        let Some(id) = update["child_session_id"].text() else { return Ok(()) };
        let thread = &Thread::new(id, Some(&out.thread.id))?;
        self.totals.see_start(id);
        let info = SessionInfo {
            agent: Some(super::NAME.into()),
            title: update["description"].owned(),
            ..SessionInfo::default()
        };
        Writer { records: out.records, thread, ..*out }.introduce(info);
        Ok(())
    }

    fn end_turn(
        &mut self,
        update: &Value,
        folder: &Path,
        out: &mut Writer<'_>,
    ) -> Result<(), Fault> {
        let usage = &update["usage"];
        self.turn = None;
        self.rows.start_at(out.ts);
        self.totals.see_turn_end(usage, folder);
        // What the rows lack is whole responses, which the shared log no longer has.
        out.state_total(Usage {
            model: self.model.clone(),
            aside: Some(false),
            context_tokens: self.context_tokens,
            ..self.totals.own.usage()
        });
        out.state_cost(self.totals.own.cost());
        match update["stop_reason"].text() {
            _ if std::mem::take(&mut self.has_failed) => {}
            Some("cancelled") => out.end_turn(TurnEnd::INTERRUPTED),
            Some(reason @ ("error" | "rate_limit")) => {
                out.fail_turn(update["agent_result"].text().unwrap_or(reason).to_owned())
            }
            _ => out.end_turn(FINISHED),
        }
        json::check_named_counts(usage, &COUNTS)
    }
}

/// A command that ran is `completed`, however it ended.
fn answer(mut update: Value, out: &mut Writer<'_>) {
    let has_failed = match update["status"].text() {
        Some("completed") => false,
        Some("failed") => true,
        _ => return,
    };
    let blocks = update.remove("content").into_items().into_iter();
    let words = |mut block: Value| match block["path"].text() {
        Some(path) => format!("Changed {path}"),
        None => block.remove("content").into_words(),
    };
    let text = Vec::from_iter(blocks.map(words)).join("\n");
    let output = &update["rawOutput"];
    let ending = match has_failed {
        true if text.starts_with("Hook denied") => Ending::DeniedByHook,
        true if text.starts_with("User rejected") || text.starts_with("User cancelled") => {
            Ending::DeniedByUser
        }
        true => Ending::of_error(&text),
        false if output["timed_out"] == true => Ending::TimedOut,
        false => Ending::failed_if(output["exit_code"].as_i64().is_some_and(|code| code != 0)),
    };
    out.result(update["toolCallId"].text().unwrap_or_default(), ending, text);
}
