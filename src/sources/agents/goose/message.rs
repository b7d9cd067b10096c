//! Turns a message, or a row of the ledger, into events.

use serde_json::Value;

use crate::model::event::Kind;
use crate::model::event::payload::{Compaction, Usage};
use crate::sources::kit::json::Loose;
use crate::sources::kit::spent::Spent;
use crate::sources::kit::thread::{Ending, FINISHED, Writer};

pub fn spend(row: &Value, provider: Option<&str>, out: &mut Writer<'_>) {
    // It stands for what the session had spent before it had a ledger, which the session's total has too.
    if row["cost_source"] == "carried_forward" {
        return;
    }
    let keys = ["input_tokens", "cache_read_tokens", "cache_write_tokens", "output_tokens"];
    let is_compaction = row["is_compaction"] == 1;
    out.spend(Usage {
        provider: provider.map(str::to_owned),
        model: row["model"].owned(),
        aside: is_compaction.then_some(true),
        ..Spent::named(row, keys, "cost").usage()
    });
    if is_compaction {
        out.add(Kind::ContextCompacted(Compaction::default()), "");
    }
}

/// What a row of `sessions` says that it has spent. Its plain counts are only the latest response's.
pub fn total(session: &Value) -> Usage {
    let keys = [
        "accumulated_input_tokens",
        "accumulated_cache_read_tokens",
        "accumulated_cache_write_tokens",
        "accumulated_output_tokens",
    ];
    Usage {
        provider: session["provider_name"].owned(),
        model: model_of(session),
        ..Spent::named(session, keys, "accumulated_cost").usage()
    }
}

pub fn model_of(session: &Value) -> Option<String> {
    session["model_config_json"].clone().decoded()["model_name"].owned()
}

pub fn write(role: &Value, content: Value, metadata: &Value, out: &mut Writer<'_>) {
    // What Goose itself tells the model.
    if metadata["userVisible"] == false {
        return;
    }
    let mut words = Vec::new();
    let mut has_calls = false;
    let mut calls = Vec::new();
    for (at, mut block) in content.into_items().into_iter().enumerate() {
        match block["type"].text().unwrap_or_default() {
            "text" => words.push(block.remove("text").into_words()),
            "thinking" => {
                out.say(Kind::Thinking, block.remove("thinking").into_words(), &at.to_string())
            }
            "toolRequest" | "frontendToolRequest" => calls.push(block),
            "toolResponse" => {
                has_calls = true;
                answer(block, out);
            }
            _ => {}
        }
    }
    let is_answer = !has_calls && calls.is_empty() && !words.is_empty();
    if role != "assistant" {
        if is_answer && metadata["steer"] == true {
            out.interject(words.join("\n"));
        } else if is_answer {
            out.start_turn(Some(words.join("\n")));
        }
        return;
    }
    out.say(Kind::Response, words.join("\n"), "");
    for mut block in calls {
        let mut call = block.remove("toolCall").remove("value");
        let arguments = call.remove("arguments");
        out.call(
            block["id"].text().unwrap_or(out.key),
            call["name"].text().unwrap_or("tool"),
            arguments,
        );
    }
    if is_answer {
        out.end_turn(FINISHED);
    }
}

fn answer(mut block: Value, out: &mut Writer<'_>) {
    let mut result = block.remove("toolResult");
    let (has_failed, text) = match result.remove("value") {
        Value::Null => (true, result.remove("error").into_words()),
        mut value if value.is_object() => {
            (value["isError"] == true, value.remove("content").into_words())
        }
        list => (false, list.into_words()),
    };
    let ending = match has_failed {
        true if result["status"] == "error" && text.contains("hook") => Ending::DeniedByHook,
        _ if text.starts_with("The user has declined") => Ending::DeniedByUser,
        true => Ending::of_error(&text),
        false => Ending::Succeeded,
    };
    out.result(block["id"].text().unwrap_or_default(), ending, text);
}
