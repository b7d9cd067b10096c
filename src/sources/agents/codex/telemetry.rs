//! Codex's own telemetry.

use super::outcome::{ending_of, is_script_call};
use crate::model::event::payload::Usage;
use crate::sources::kit::json::Loose;
use crate::sources::kit::telemetry::{Item, Mapping, ToolRun, respond};
use crate::sources::kit::thread::{Ending, Writer};

pub const MAPPING: Mapping =
    Mapping { service: "codex", prefix: "codex.", write, introduction: super::introduction };

/// Its spans repeat the usage and name no session.
fn write(item: &Item, out: &mut Writer<'_>) {
    let tool = item.text("tool_name");
    match item.name.as_str() {
        "codex.user_prompt" => out.start_turn(item.prompt("prompt")),
        "codex.api_request"
            if item.count("http.response.status_code") >= 400
                || item.text("error.message").is_some() =>
        {
            out.provider_trouble(item.cause());
        }
        "codex.sse_event" if item.attributes["input_token_count"].count().is_some() => {
            let [prompt, read, write, output] = [
                "input_token_count",
                "cached_token_count",
                "cache_write_token_count",
                "output_token_count",
            ]
            .map(|key| item.count(key));
            respond(
                None,
                Usage {
                    model: item.attributes["model"].owned(),
                    ..Usage::from_prompt(prompt, read, write, output)
                },
                None,
                out,
            );
        }
        // The calls inside a script are told one by one as well.
        "codex.tool_result" if !tool.is_some_and(is_script_call) => {
            let result = item.attributes["output"].owned();
            let ending = match ending_of(result.as_deref().unwrap_or_default()) {
                Ending::Succeeded => Ending::failed_if(item.has_failed()),
                told => told,
            };
            ToolRun {
                id: item.text("call_id"),
                tool,
                arguments: &item.attributes["arguments"],
                ending,
                result,
            }
            .write(item, out);
        }
        _ => {}
    }
}
