//! Turns a session's documents into events. Cline writes each again in full at every change.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::model::event::Kind;
use crate::model::event::payload::{Compaction, SessionInfo, TurnEnd, Usage};
use crate::sources::Fault;
use crate::sources::kit::files::{name_of, read_json};
use crate::sources::kit::json::{self, Loose};
use crate::sources::kit::json_log::{Dialect, Line};
use crate::sources::kit::spent::Spent;
use crate::sources::kit::thread::{Ending, FINISHED, Thread, Writer};

const USAGE_KEYS: [&str; 4] =
    ["inputTokens", "cacheReadTokens", "cacheWriteTokens", "outputTokens"];
/// A first prompt may be this much older than its session.
const COPY_SLACK_MS: u64 = 10_000;

#[derive(Default, Serialize, Deserialize)]
pub struct Messages;

impl Dialect for Messages {
    /// Either of a session's two files gives the events of both, so that their order does not matter.
    fn read(&mut self, document: Value, line: &mut Line<'_>) -> Result<(), Fault> {
        let folder = line.path.parent().unwrap_or(line.path);
        let status_file = super::status_file(folder);
        let (status, mut document) = if line.path == status_file {
            (document, read_json(&status_file.with_extension("messages.json")))
        } else {
            (read_json(&status_file), document)
        };
        let id =
            document["sessionId"].text().or(status["session_id"].text()).unwrap_or(name_of(folder));
        let thread = Thread::new(id, document["origin"]["parentThreadId"].text())?;
        let messages = document.remove("messages").into_items();
        line.ts = status["started_at"]
            .time()
            .or(messages.first().and_then(|first| first["ts"].time()))
            .unwrap_or(line.ts);
        let is_main = thread.parent.is_none();
        line.writer(&thread).introduce(SessionInfo {
            title: if is_main { status["metadata"]["title"].owned() } else { None },
            interactive: status["interactive"].as_bool(),
            ..super::introduction(&thread.id, status["cwd"].text())
        });
        let started = line.ts;
        let metadata = &status["metadata"];
        let origin = metadata["fork"]["forkedFromSessionId"]
            .owned()
            .or(metadata["restoredFromSessionId"].owned());
        // A fork, or a return to a checkpoint, is a new session that opens with copies. They keep their times.
        let is_copy = |message: &Value| {
            is_main
                && status["started_at"].is_string()
                && message["ts"].time().is_some_and(|ts| ts < started.minus_millis(COPY_SLACK_MS))
                || origin.is_some() && message["ts"].time().is_none_or(|ts| ts < started)
        };
        let has_copies = origin.is_some() || messages.iter().any(is_copy);
        if is_main && origin.is_some() {
            line.writer(&thread)
                .describe(SessionInfo { forked_from: origin.clone(), ..SessionInfo::default() });
        }
        let model =
            messages.iter().rev().find_map(|it| it.get("modelInfo")).cloned().unwrap_or_default();
        let mut total = Spent::default();
        let mut checked = Ok(());
        for (at, message) in messages.into_iter().enumerate() {
            if is_copy(&message) {
                continue;
            }
            line.ts = message["ts"].time().unwrap_or(line.ts);
            line.key = message["id"].owned().unwrap_or_else(|| at.to_string());
            total.add(Spent::named(&message["metrics"], USAGE_KEYS, "cost"));
            // A compaction strips the metrics of the messages that it folds, and keeps their sum.
            total.add(Spent::named(&message["metadata"]["usageBefore"], USAGE_KEYS, "cost"));
            checked = checked.and(write(message, &mut line.writer(&thread)));
        }
        let total_of = |spent: Spent| Usage {
            provider: model["provider"].owned().or(status["provider"].owned()),
            model: model["id"].owned().or(status["model"].owned()),
            ..spent.usage()
        };
        line.writer(&thread).state_total(total_of(total));
        // Its status may be ahead of its messages until it has ended, and a fork's starts as its origin's.
        if is_main && !has_copies && status["ended_at"].time().is_some_and(|ended| ended >= line.ts)
        {
            let stated = Spent::named(&metadata["usage"], USAGE_KEYS, "totalCost");
            line.writer(&thread).state_total(total_of(stated));
        }
        if let Some(ended) = status["ended_at"].time().filter(|ended| is_main && *ended >= line.ts)
        {
            line.ts = ended;
            line.key = format!("end {ended}");
            match status["status"].text() {
                Some("cancelled") => line.writer(&thread).end_turn(TurnEnd::INTERRUPTED),
                Some("failed") => {
                    line.writer(&thread).fail_turn("Cline ended the run with an error".into())
                }
                _ => {}
            }
        }
        checked
    }
}

fn write(mut message: Value, out: &mut Writer<'_>) -> Result<(), Fault> {
    let blocks = match message.remove("content") {
        Value::String(text) => vec![serde_json::json!({"type": "text", "text": text})],
        list => list.into_items(),
    };
    let has = |kind: &str| blocks.iter().any(|block| block["type"] == kind);
    let is_response = message["role"] == "assistant";
    if !is_response && !has("tool_result") {
        let typed: Vec<_> =
            blocks.iter().filter_map(|block| block["text"].text()).map(without_wrapper).collect();
        let typed = typed.join("\n");
        let metadata = &message["metadata"];
        if metadata["kind"] == "compaction" || metadata["usageBefore"].is_object() {
            let key = &format!("{} {}", out.key, metadata["messagesRemoved"]);
            Writer { records: out.records, key, ..*out }
                .add(Kind::ContextCompacted(Compaction::default()), "");
        }
        if metadata["userRunSpan"] != 0 {
            out.start_turn(Some(typed));
        } else if metadata["displayRole"] != "system" && !typed.starts_with("[SYSTEM]") {
            out.interject(typed);
        }
        return Ok(());
    }
    out.spend(Usage {
        provider: message["modelInfo"]["provider"].owned(),
        model: message["modelInfo"]["id"].owned(),
        ..Spent::named(&message["metrics"], USAGE_KEYS, "cost").usage()
    });
    let ends_turn = is_response && !has("tool_use")
        || blocks.iter().any(|it| it["type"] == "tool_result" && it["name"] == "submit_and_exit");
    for (at, mut block) in blocks.into_iter().enumerate() {
        match block["type"].text().unwrap_or_default() {
            "text" if is_response => {
                out.say(Kind::Response, block.remove("text").into_words(), &at.to_string())
            }
            "thinking" => {
                out.say(Kind::Thinking, block.remove("thinking").into_words(), &at.to_string())
            }
            "tool_use" => {
                let input = block.remove("input");
                out.call(
                    block["id"].text().unwrap_or(out.key),
                    block["name"].text().unwrap_or("tool"),
                    input,
                );
            }
            "tool_result" => answer(block, out),
            _ => {}
        }
    }
    if ends_turn {
        out.end_turn(FINISHED);
    }
    json::check_named_counts(&message["metrics"], &USAGE_KEYS)
}

fn without_wrapper(text: &str) -> &str {
    let inner =
        || text.strip_prefix("<user_input")?.split_once('>')?.1.strip_suffix("</user_input>");
    inner().unwrap_or(text)
}

/// A call may do several things, each with an item of its own.
fn answer(mut block: Value, out: &mut Writer<'_>) {
    let items = match block.remove("content").decoded() {
        Value::Array(items) => items,
        item => vec![item],
    };
    let has_failed = block["is_error"] == true || items.iter().any(|item| item["success"] == false);
    let words = |item: Value| {
        item["result"].owned().or(item["error"].owned()).unwrap_or_else(|| item.into_words())
    };
    let text = Vec::from_iter(items.into_iter().map(words)).join("\n");
    let ending = if has_failed { Ending::of_error(&text) } else { Ending::Succeeded };
    out.result(block["tool_use_id"].text().unwrap_or_default(), ending, text);
}
