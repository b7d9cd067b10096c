//! Turns the lines of `<session>/agents/<agent>/wire.jsonl` into events.

use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::models::Models;
use crate::model::event::payload::{Compaction, Note, TurnEnd, Usage};
use crate::model::event::{Kind, Timestamp};
use crate::sources::Fault;
use crate::sources::kit::files::{name_of, read_json};
use crate::sources::kit::json::{self, Loose};
use crate::sources::kit::json_log::{Dialect, Line};
use crate::sources::kit::rewinds::LivePrompts;
use crate::sources::kit::thread::{Ending, FINISHED, Thread, Writer};

#[derive(Default, Serialize, Deserialize)]
pub struct Wire {
    thread: Option<Thread>,
    /// A fork opens with copies, which are older than this.
    forked_at: Option<Timestamp>,
    /// That of the latest request. A usage record has only its alias in the config file.
    model: Option<String>,
    models: Models,
    is_in_turn: bool,
    prompts: LivePrompts,
}

impl Dialect for Wire {
    fn read(&mut self, mut record: Value, line: &mut Line<'_>) -> Result<(), Fault> {
        let kind = record["type"]
            .owned()
            .ok_or_else(|| Fault::Invalid("the record has no `type`".into()))?;
        let thread = match self.thread.clone() {
            // The title is made during a turn.
            Some(thread) if kind != "turn.ended" => thread,
            _ => self.introduce(line)?,
        };
        if self.forked_at.is_some_and(|forked_at| line.ts < forked_at) {
            return Ok(());
        }
        let path = line.path;
        if kind == "turn.ended" {
            self.is_in_turn = false;
            // The next turn may be run by a version that logs no requests.
            self.model = None;
        }
        let out = &mut line.writer(&thread);
        // It has dozens of types of record, most of which repeat these.
        match kind.as_str() {
            "turn.prompt" | "turn.steer" => self.hear(record, out),
            "context.undo" => {
                out.rewind(self.prompts.take_back_last(record["count"].count().unwrap_or(0)))
            }
            "llm.request" => self.model = record["model"].owned().or(self.model.take()),
            "usage.record" => return self.spend(&record, path, out),
            "context.append_loop_event" => step(record.remove("event"), out),
            "turn.step.retrying" => {
                out.provider_trouble(record.remove("errorMessage").into_words())
            }
            "context.apply_compaction" => {
                let tokens_before = record["tokensBefore"].count();
                let tokens_after = record["tokensAfter"].count();
                out.add(
                    Kind::ContextCompacted(Compaction {
                        tokens_before,
                        tokens_after,
                        ..Compaction::default()
                    }),
                    "",
                );
            }
            "turn.ended" => match record["reason"].text() {
                Some("cancelled") => out.end_turn(TurnEnd::INTERRUPTED),
                Some("blocked") => out.end_turn(TurnEnd::STOPPED_BY_HOOK),
                Some("failed") => out.fail_turn(
                    record["error"]["message"].owned().unwrap_or("a request failed".into()),
                ),
                _ => out.end_turn(FINISHED),
            },
            _ if !kind.contains('.') && kind != "metadata" && kind != "forked" => {
                return Err(Fault::UnknownType(kind));
            }
            _ => {}
        }
        Ok(())
    }
}

impl Wire {
    fn introduce(&mut self, line: &mut Line<'_>) -> Result<Thread, Fault> {
        let agent_folder = line.path.parent().unwrap_or(line.path);
        let session_folder =
            agent_folder.parent().filter(|it| it.ends_with("agents")).and_then(|it| it.parent());
        let folder = session_folder.unwrap_or(agent_folder);
        let state = read_json(&folder.join("state.json"));
        let session = name_of(folder);
        let agent = name_of(agent_folder);
        let thread = Thread::new(if agent == "main" { session } else { agent }, Some(session))?;
        let mut info =
            super::introduction(&thread.id, state["cwd"].text().or(state["workDir"].text()));
        if thread.parent.is_none() {
            info.title = state["title"].owned();
            info.forked_from = state["forkedFrom"].owned();
            info.name = if state["isCustomTitle"] == true { info.title.clone() } else { None };
        }
        self.forked_at = state["forkedFrom"].text().and(state["createdAt"].time());
        line.writer(&thread).introduce(info);
        Ok(self.thread.insert(thread).clone())
    }

    /// A steer joins the turn that is under way, and starts one otherwise. Background tasks send them too.
    fn hear(&mut self, mut record: Value, out: &mut Writer<'_>) {
        let origin = &record["origin"];
        let is_typed =
            origin.is_null() || origin["kind"] == "user" || origin["trigger"] == "user-slash";
        let is_steer = record["type"] == "turn.steer";
        let words = record.remove("input").into_words();
        if is_typed {
            self.prompts.add(0, out.ts);
        }
        match (is_steer, std::mem::replace(&mut self.is_in_turn, true), is_typed) {
            (true, true, true) => out.interject(words),
            (true, true, false) => {}
            (true, false, false) => out.open_turn(Note::of(words).automatic()),
            _ => out.start_turn(Some(words)),
        }
    }

    fn spend(&mut self, record: &Value, log: &Path, out: &mut Writer<'_>) -> Result<(), Fault> {
        let alias = record["model"].text().unwrap_or_default();
        let provider = self.models.configured(log, alias).provider;
        let model = self.model.clone().or_else(|| self.models.meant_by(log, alias, out.ts));
        let keys = ["inputOther", "inputCacheRead", "inputCacheCreation", "output"];
        let [input, read, write, output] =
            keys.map(|key| record["usage"][key].count().unwrap_or(0));
        out.spend(Usage {
            model: model.or(record["model"].owned()),
            provider,
            // A compaction is billed to the session, and to no turn.
            aside: (record["usageScope"] == "session").then_some(true),
            ..Usage::from_prompt(input + read + write, read, write, output)
        });
        json::check_named_counts(&record["usage"], &keys)
    }
}

fn step(mut event: Value, out: &mut Writer<'_>) {
    let id = event["toolCallId"].owned().unwrap_or_default();
    match event["type"].text().unwrap_or_default() {
        "content.part" => {
            let mut part = event.remove("part");
            out.say(Kind::Thinking, part.remove("think").into_words(), "");
            out.say(Kind::Response, part.remove("text").into_words(), "");
        }
        "tool.call" => {
            let arguments = event.remove("args");
            out.call(&id, event["name"].text().unwrap_or("tool"), arguments);
        }
        "tool.result" => {
            let mut result = event.remove("result");
            let mut text = result.remove("output").into_words();
            // It adds a reminder that changes to a repeated result, which would hide the loop.
            if let Some(at) = text.rfind("\n\n<system-reminder>") {
                text.truncate(at);
            }
            out.result(
                &id,
                if result["isError"] == true { Ending::of_error(&text) } else { Ending::Succeeded },
                text,
            );
        }
        _ => {}
    }
}
