//! Gemini CLI's own telemetry.

use crate::model::event::Kind;
use crate::model::event::payload::{Compaction, Usage};
use crate::sources::kit::json::Loose;
use crate::sources::kit::telemetry::{Item, Mapping, ToolRun, conventions, respond};
use crate::sources::kit::thread::{Ending, Writer};

pub const MAPPING: Mapping = Mapping {
    service: "gemini-cli",
    prefix: "gemini_cli.",
    write,
    introduction: super::introduction,
};

fn write(item: &Item, out: &mut Writer<'_>) {
    match item.name.as_str() {
        _ if item.is_span => conventions::write_work(item, out, |_| false),
        "gemini_cli.user_prompt" => out.start_turn(item.prompt("prompt")),
        "gemini_cli.api_error" => out.provider_trouble(item.cause()),
        "gemini_cli.chat_compression" => out.add(Kind::ContextCompacted(Compaction::default()), ""),
        "gemini_cli.api_response" => {
            let prompt = item.count("input_token_count") + item.count("tool_token_count");
            let output = item.count("output_token_count") + item.count("thoughts_token_count");
            let usage =
                Usage::from_prompt(prompt, item.count("cached_content_token_count"), 0, output);
            respond(None, Usage { model: item.attributes["model"].owned(), ..usage }, None, out);
        }
        "gemini_cli.tool_call" => {
            let is_refused = item.text("decision") == Some("reject");
            let ending = if is_refused {
                Ending::DeniedByUser
            } else {
                Ending::failed_if(item.has_failed())
            };
            let arguments = &item.attributes["function_args"];
            ToolRun { id: None, tool: item.text("function_name"), arguments, ending, result: None }
                .write(item, out);
        }
        _ => {}
    }
}
