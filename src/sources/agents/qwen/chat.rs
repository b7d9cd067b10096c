//! Turns the lines of a chat, or of a subagent's, into events.

use std::ops::ControlFlow;
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::model::event::payload::{Compaction, SessionInfo, TurnEnd, Usage};
use crate::model::event::{Kind, Timestamp};
use crate::sources::kit::files::{name_of, read_json, scan};
use crate::sources::kit::json::{self, Loose};
use crate::sources::kit::json_log::{Dialect, LikelyEnd, Line};
use crate::sources::kit::rewinds::time_of;
use crate::sources::kit::thread::{Ending, FINISHED, Thread, Writer, just_after};
use crate::sources::{Fault, Record};

#[derive(Default, Serialize, Deserialize)]
pub struct Chat {
    is_introduced: bool,
    branch: Option<String>,
    /// A subagent's words and its calls are on separate lines.
    end: LikelyEnd,
    /// A subagent's lines name no model.
    subagents_model: Option<String>,
}

/// Its parent's telemetry lines name it. If those are gone or late, the flags that it was started with do.
fn model_of_subagent(log: &Path, thread: &Thread) -> Option<String> {
    let parent = thread.parent.as_ref()?;
    // The log is in `<project>/subagents/<parent>`.
    let parents_log = log.ancestors().nth(3)?.join(format!("chats/{parent}.jsonl"));
    let mut model = None;
    scan(&parents_log, &[&thread.id], |line| {
        let record = json::object(line).unwrap_or_default();
        let event = &record["systemPayload"]["uiEvent"];
        if event["subagent_id"] == *thread.id {
            model = event["model"].owned();
        }
        if model.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
    model.or_else(|| {
        read_json(&log.with_extension("meta.json"))["persistedCliFlags"]["model"].owned()
    })
}

impl Dialect for Chat {
    fn read(&mut self, mut record: Value, line: &mut Line<'_>) -> Result<(), Fault> {
        let session =
            record["sessionId"].text().unwrap_or(name_of(line.path).trim_end_matches(".jsonl"));
        let thread = Thread::new(record["agentId"].text().unwrap_or(session), Some(session))?;
        line.key = record["uuid"].owned().unwrap_or(std::mem::take(&mut line.key));
        let path = line.path;
        let out = &mut line.writer(&thread);
        if !std::mem::replace(&mut self.is_introduced, true) {
            let forked_from = record["forkedFrom"]["sessionId"].owned();
            out.introduce(SessionInfo {
                forked_from,
                ..super::introduction(&thread.id, record["cwd"].text())
            });
        }
        if record["forkedFrom"].is_object() {
            return Ok(());
        }
        if record["gitBranch"].is_string() && record["gitBranch"].text() != self.branch.as_deref() {
            self.branch = record["gitBranch"].owned();
            out.switch_branch(self.branch.as_deref());
        }
        let parts = record.remove("message").remove("parts").into_items();
        match record["type"].text().unwrap_or_default() {
            "user" if record["subtype"] == "mid_turn_user_message" => {
                let typed = record["systemPayload"]["displayText"].owned();
                out.interject(typed.unwrap_or_else(|| words_of(&parts, Voice::Spoken)));
            }
            // Its parent is the last record that stays.
            "system" if record["subtype"] == "rewind" => {
                out.rewind(match record["parentUuid"].text() {
                    Some(parent) => time_of(path, "uuid", parent).map(just_after),
                    None => Some(Timestamp::default()),
                })
            }
            "user" => {
                self.end.confirm(out.records);
                out.start_turn(Some(words_of(&parts, Voice::Spoken)));
            }
            "assistant" => {
                if self.subagents_model.is_none() {
                    self.subagents_model = model_of_subagent(path, &thread);
                }
                return self.respond(&record, parts, out);
            }
            "tool_result" => answer(&record["toolCallResult"], parts, out),
            "system" => notice(&record, out),
            "" => return Err(Fault::Invalid("the record has no `type`".into())),
            other => return Err(Fault::UnknownType(other.to_owned())),
        }
        Ok(())
    }

    fn settle(&mut self, now: Timestamp, _: &Path, records: &mut Vec<Record>) -> bool {
        self.end.settle(now, records)
    }
}

#[derive(PartialEq)]
enum Voice {
    Spoken,
    Thought,
}

fn words_of(parts: &[Value], voice: Voice) -> String {
    let own = parts.iter().filter(|part| (part["thought"] == true) == (voice == Voice::Thought));
    Vec::from_iter(own.filter_map(|part| part["text"].text())).join("\n")
}

impl Chat {
    fn respond(
        &mut self,
        record: &Value,
        parts: Vec<Value>,
        out: &mut Writer<'_>,
    ) -> Result<(), Fault> {
        if let Some(window) = record["contextWindowSize"].count() {
            out.describe(SessionInfo { context_window: Some(window), ..SessionInfo::default() });
        }
        // Unlike Gemini's, its output already holds the thoughts.
        let keys = ["promptTokenCount", "cachedContentTokenCount", "candidatesTokenCount"];
        let [prompt, cached, output] =
            keys.map(|key| record["usageMetadata"][key].count().unwrap_or(0));
        out.spend(Usage {
            model: record["model"].owned().or(self.subagents_model.clone()),
            ..Usage::from_prompt(prompt, cached, 0, output)
        });
        out.say(Kind::Thinking, words_of(&parts, Voice::Thought), "");
        out.say(Kind::Response, words_of(&parts, Voice::Spoken), "");
        let calls: Vec<_> = parts
            .into_iter()
            .map(|mut part| part.remove("functionCall"))
            .filter(Value::is_object)
            .collect();
        self.end = LikelyEnd::default();
        match (calls.is_empty(), &out.thread.parent) {
            (true, None) => out.end_turn(FINISHED),
            (true, Some(_)) => self.end = LikelyEnd::at(out, None),
            (false, _) => {}
        }
        for mut call in calls {
            let arguments = call.remove("args");
            out.call(
                call["id"].text().unwrap_or(out.key),
                call["name"].text().unwrap_or("tool"),
                arguments,
            );
        }
        json::check_named_counts(&record["usageMetadata"], &keys)
    }
}

fn answer(verdict: &Value, parts: Vec<Value>, out: &mut Writer<'_>) {
    for mut result in
        parts.into_iter().map(|mut part| part.remove("functionResponse")).filter(Value::is_object)
    {
        let mut response = result.remove("response");
        let has_error = !response["error"].is_null();
        let text = response.remove(if has_error { "error" } else { "output" }).into_words();
        let ending = match verdict["status"].text() {
            _ if verdict["errorType"] == "execution_denied" => Ending::DeniedByHook,
            Some("cancelled") => Ending::DeniedByUser,
            _ if has_error => Ending::of_error(&text),
            _ => Ending::failed_if(
                verdict["resultDisplay"]["exitCode"].as_i64().is_some_and(|code| code != 0),
            ),
        };
        out.result(
            result["id"].text().or(verdict["callId"].text()).unwrap_or_default(),
            ending,
            text,
        );
    }
}

/// The lines of its telemetry also repeat each response's usage.
fn notice(record: &Value, out: &mut Writer<'_>) {
    let payload = &record["systemPayload"];
    let event = &record["systemPayload"]["uiEvent"];
    match (record["subtype"].text().unwrap_or_default(), event["event.name"].text()) {
        ("chat_compression", _) => {
            let tokens_before = payload["info"]["originalTokenCount"].count();
            let tokens_after = payload["info"]["newTokenCount"].count();
            out.add(
                Kind::ContextCompacted(Compaction {
                    tokens_before,
                    tokens_after,
                    ..Compaction::default()
                }),
                "",
            );
        }
        ("custom_title", _) if payload["titleSource"] == "auto" => {
            out.describe(SessionInfo {
                title: payload["customTitle"].owned(),
                ..SessionInfo::default()
            });
        }
        ("custom_title", _) => out.rename(payload["customTitle"].owned()),
        (_, Some("qwen-code.api_cancel")) => out.end_turn(TurnEnd::INTERRUPTED),
        (_, Some("qwen-code.api_error")) if event["subagent_name"].is_null() => {
            out.fail_turn(
                event["error_message"]
                    .owned()
                    .or(event["error"].owned())
                    .unwrap_or("a request failed".into()),
            );
        }
        _ => {}
    }
}
