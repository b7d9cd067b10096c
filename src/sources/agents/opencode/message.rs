//! Turns a message and its parts into events. Both change in place while the model works, so each
//! is read again until it is finished, and gives only what can no longer change.

use serde_json::Value;

use crate::model::event::payload::{Compaction, SessionInfo, TurnEnd, Usage};
use crate::model::event::{Kind, Timestamp};
use crate::sources::kit::json::{self, Loose};
use crate::sources::kit::thread::{Ending, FINISHED, Thread, Writer};
use crate::sources::{Batch, Fault};

const BOOKKEEPING: &[&str] = &["agent", "file", "patch", "snapshot", "subtask"];

pub struct Session {
    pub agent: &'static str,
    pub thread: Thread,
    pub directory: Option<String>,
    pub title: Option<String>,
    pub created: Timestamp,
    /// By its own count.
    pub cost: Option<f64>,
}

pub struct Message {
    pub id: String,
    pub data: Value,
    /// Each with its id, in order.
    pub parts: Vec<(String, Value)>,
}

impl Session {
    pub fn introduce(&self, batch: &mut Batch) {
        // This is its name until the model has given it one.
        let title = self.title.clone().filter(|title| !title.starts_with("New session - "));
        let info = SessionInfo {
            title,
            ..super::introduction(self.agent, &self.thread.id, self.directory.as_deref())
        };
        Writer { records: &mut batch.records, thread: &self.thread, ts: self.created, key: "" }
            .introduce(info);
    }

    /// Returns whether the message is finished.
    pub fn write(&self, message: Message, batch: &mut Batch) -> bool {
        let Message { id, data, parts } = message;
        let ts = data["time"]["created"].time().unwrap_or(self.created);
        // A fork starts with copies, which have new ids and their old times.
        if ts < self.created {
            return true;
        }
        let out = &mut Writer { records: &mut batch.records, thread: &self.thread, ts, key: &id };
        match data["role"].text().unwrap_or_default() {
            "user" => prompt(&parts, out),
            "assistant" => response(&data, parts, out, &mut batch.faults),
            "compaction" if data["status"] == "running" => false,
            "compaction" => {
                out.spend(Usage {
                    aside: Some(true),
                    ..usage_of(&data, &data).unwrap_or_default()
                });
                if data["status"] != "failed" {
                    out.add(Kind::ContextCompacted(Compaction::default()), "");
                }
                true
            }
            // A turn that was cut short between two responses has no other sign of it.
            "idle" => {
                if data["outcome"] == "interrupted" {
                    out.end_turn(TurnEnd::INTERRUPTED);
                }
                true
            }
            other => {
                batch.faults.push(Fault::UnknownType(other.to_owned()));
                true
            }
        }
    }
}

fn prompt(parts: &[(String, Value)], out: &mut Writer<'_>) -> bool {
    let of_type = |kind: &'static str| {
        parts.iter().map(|(_, part)| part).filter(move |part| part["type"] == kind)
    };
    let typed = of_type("text")
        .filter(|part| part["synthetic"] != true)
        .filter_map(|part| part["text"].text());
    let typed: Vec<_> =
        typed.chain(of_type("subtask").filter_map(|part| part["prompt"].text())).collect();
    if of_type("compaction").next().is_some() {
        out.add(Kind::ContextCompacted(Compaction::default()), "");
    } else if !typed.is_empty() {
        out.start_turn(Some(typed.join("\n")));
        for name in of_type("file").filter_map(|part| part["filename"].text()) {
            out.say(Kind::Retrieval, name.to_owned(), name);
        }
    }
    !parts.is_empty()
}

fn response(
    data: &Value,
    parts: Vec<(String, Value)>,
    out: &mut Writer<'_>,
    faults: &mut Vec<Fault>,
) -> bool {
    let completed = data["time"]["completed"].time();
    faults.extend(json::check_counts(&data["tokens"]).err());
    let mut has_steps = false;
    let mut has_calls = false;
    for (id, mut part) in parts {
        let ended = part["time"]["end"].time();
        out.ts = out.ts.max(ended.unwrap_or_default());
        match part["type"].text().unwrap_or_default() {
            "text" | "reasoning" if ended.or(completed).is_none() => {}
            "text" => out.say(Kind::Response, part.remove("text").into_words(), &id),
            "reasoning" => out.say(Kind::Thinking, part.remove("text").into_words(), &id),
            "tool" => {
                has_calls = true;
                tool(part, &id, out);
            }
            // Old versions ran several steps in one message, and kept only the last one's tokens there.
            "step-finish" => has_steps |= add_usage(&part, data, &id, out),
            "step-start" => has_calls = false,
            "retry" => {
                let reason =
                    part["error"]["data"]["message"].owned().unwrap_or("a request failed".into());
                Writer { records: out.records, key: &id, ..*out }.provider_trouble(reason);
            }
            kind if BOOKKEEPING.contains(&kind) => {}
            kind => faults.push(Fault::UnknownType(kind.to_owned())),
        }
    }
    let Some(completed) = completed else { return false };
    out.ts = out.ts.max(completed);
    if !has_steps {
        add_usage(data, data, "", out);
    }
    match (data["error"]["name"].text(), data["finish"].text()) {
        (Some("MessageAbortedError"), _) => out.end_turn(TurnEnd::INTERRUPTED),
        (Some(name), _) => {
            out.fail_turn(data["error"]["data"]["message"].text().unwrap_or(name).to_owned())
        }
        (None, Some("tool-calls" | "unknown")) => {}
        (None, _) if has_calls => {}
        (None, _) => out.end_turn(FINISHED),
    }
    true
}

/// Returns whether `step` had any tokens.
fn add_usage(step: &Value, message: &Value, part: &str, out: &mut Writer<'_>) -> bool {
    let Some(usage) = usage_of(step, message) else { return false };
    out.add(Kind::Usage(usage), part);
    true
}

fn usage_of(step: &Value, message: &Value) -> Option<Usage> {
    let tokens = &step["tokens"];
    let [input, output, reasoning, cache_read, cache_write] = [
        &tokens["input"],
        &tokens["output"],
        &tokens["reasoning"],
        &tokens["cache"]["read"],
        &tokens["cache"]["write"],
    ]
    .map(|count| count.count().unwrap_or(0));
    let without_reasoning = input + output + cache_read + cache_write;
    if without_reasoning + reasoning == 0 {
        return None;
    }
    // Some versions count reasoning in the output as well, which the total gives away.
    let reasoning = if tokens["total"].count() == Some(without_reasoning) { 0 } else { reasoning };
    Some(Usage {
        provider: message["providerID"].owned(),
        model: message["modelID"].owned(),
        // It writes 0 for a subscription and for a model that it has no price for.
        estimated_cost_usd: step["cost"].as_f64().filter(|cost| *cost > 0.0),
        ..Usage::from_prompt(
            input + cache_read + cache_write,
            cache_read,
            cache_write,
            output + reasoning,
        )
    })
}

fn tool(mut part: Value, part_id: &str, out: &mut Writer<'_>) {
    let mut state = part.remove("state");
    // Its arguments are still arriving.
    if state["status"] == "pending" {
        return;
    }
    let id = part["callID"].text().unwrap_or(part_id);
    out.ts = state["time"]["start"].time().unwrap_or(out.ts);
    out.call(id, part["tool"].text().unwrap_or("tool"), state.remove("input"));
    out.ts = state["time"]["end"].time().unwrap_or(out.ts);
    if state["status"] == "completed" {
        out.result(id, ending_of_output(&state), state.remove("output").into_words());
    } else if state["status"] == "error" {
        let error = state.remove("error").into_words();
        out.result(id, ending_of_error(&error), error);
    }
}

/// A command that ran is `completed`, however it ended.
pub fn ending_of_output(result: &Value) -> Ending {
    match result["metadata"].get("exit") {
        Some(Value::Null)
            if result["output"].text().is_some_and(|text| text.contains("exceeding timeout")) =>
        {
            Ending::TimedOut
        }
        exit => Ending::failed_if(exit.and_then(Value::as_i64).is_some_and(|code| code != 0)),
    }
}

fn ending_of_error(error: &str) -> Ending {
    let error = error.trim_start_matches("Error: ");
    if error.starts_with("The user rejected")
        || error.starts_with("Tool execution aborted")
        || error.starts_with("Tool execution interrupted")
    {
        Ending::DeniedByUser
    } else if error.starts_with("sb: ") {
        // A plugin denies by throwing, so only its words tell a denial from a fault.
        Ending::DeniedByHook
    } else {
        Ending::Failed
    }
}
