//! The own telemetry of Codex CLI, Gemini CLI and OpenCode. Each returns whether the item gave any event.

use super::conventions::{self, Role};
use super::item::Item;
use super::report::{ToolRun, respond};
use crate::model::event::Kind;
use crate::model::event::payload::{Compaction, Usage};
use crate::sources::json::Loose;
use crate::sources::thread::{Ending, FINISHED, Writer};
use crate::sources::{codex, opencode};

fn with_model(item: &Item, usage: Usage) -> Usage {
    Usage { model: item.attributes["model"].owned(), ..usage }
}

/// Its spans repeat the usage and name no session.
pub fn codex(item: &Item, out: &mut Writer<'_>) -> bool {
    let tool = item.text("tool_name");
    match item.name.as_str() {
        "codex.user_prompt" => out.start_turn(item.prompt("prompt")),
        "codex.api_request"
            if item.count("http.response.status_code") >= 400 || item.text("error.message").is_some() =>
        {
            out.provider_trouble(item.cause());
        }
        "codex.sse_event" if item.attributes["input_token_count"].count().is_some() => {
            let [prompt, read, write, output] =
                ["input_token_count", "cached_token_count", "cache_write_token_count", "output_token_count"]
                    .map(|key| item.count(key));
            respond(None, with_model(item, Usage::from_prompt(prompt, read, write, output)), None, out);
        }
        // The calls inside a script are told one by one as well.
        "codex.tool_result" if !tool.is_some_and(codex::is_script_call) => {
            let result = item.attributes["output"].owned();
            let ending = match codex::ending_of(result.as_deref().unwrap_or_default()) {
                Ending::Succeeded => Ending::failed_if(item.has_failed()),
                told => told,
            };
            ToolRun { id: item.text("call_id"), tool, arguments: &item.attributes["arguments"], ending, result }
                .write(item, out);
        }
        _ => {}
    }
    !out.records.is_empty()
}

pub fn gemini(item: &Item, out: &mut Writer<'_>) -> bool {
    match item.name.as_str() {
        _ if item.is_span => conventions::write_work(item, out, |_| false),
        "gemini_cli.user_prompt" => out.start_turn(item.prompt("prompt")),
        "gemini_cli.api_error" => out.provider_trouble(item.cause()),
        "gemini_cli.chat_compression" => out.add(Kind::ContextCompacted(Compaction::default()), ""),
        "gemini_cli.api_response" => {
            let prompt = item.count("input_token_count") + item.count("tool_token_count");
            let output = item.count("output_token_count") + item.count("thoughts_token_count");
            let usage = Usage::from_prompt(prompt, item.count("cached_content_token_count"), 0, output);
            respond(None, with_model(item, usage), None, out);
        }
        "gemini_cli.tool_call" => {
            let is_refused = item.text("decision") == Some("reject");
            let ending = if is_refused { Ending::DeniedByUser } else { Ending::failed_if(item.has_failed()) };
            let arguments = &item.attributes["function_args"];
            ToolRun { id: None, tool: item.text("function_name"), arguments, ending, result: None }.write(item, out);
        }
        _ => {}
    }
    !out.records.is_empty()
}

pub fn opencode(item: &Item, out: &mut Writer<'_>) -> bool {
    // A request that offers no tools names the session, and is not in its history.
    let is_aside =
        item.attributes.get("ai.prompt.messages").is_some() && item.attributes.get("ai.prompt.tools").is_none();
    if item.is_span && !is_aside {
        conventions::write_work(item, out, |result| {
            opencode::ending_of_output(&result.clone().decoded()) != Ending::Succeeded
        });
        if conventions::role(item) == Role::Model && item.text("ai.response.finishReason") == Some("stop") {
            out.end_turn(FINISHED);
        }
    }
    !out.records.is_empty()
}
