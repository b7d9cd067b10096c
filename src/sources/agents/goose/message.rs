//! Turns a message, or a row of the ledger, into events.

use serde_json::Value;

use crate::model::event::Kind;
use crate::model::event::payload::{Compaction, Usage};
use crate::sources::kit::json::Loose;
use crate::sources::kit::thread::{Ending, FINISHED, Writer};

pub fn spend(row: &Value, out: &mut Writer<'_>) {
    let [prompt, read, write, output] =
        ["input_tokens", "cache_read_tokens", "cache_write_tokens", "output_tokens"]
            .map(|key| row[key].count().unwrap_or(0));
    let is_compaction = row["is_compaction"] == 1;
    out.spend(Usage {
        model: row["model"].owned(),
        estimated_cost_usd: row["cost"].as_f64().filter(|cost| *cost > 0.0),
        aside: is_compaction.then_some(true),
        ..Usage::from_prompt(prompt, read, write, output)
    });
    if is_compaction {
        out.add(Kind::ContextCompacted(Compaction::default()), "");
    }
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
        if is_answer {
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
