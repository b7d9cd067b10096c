//! Claude Code's own telemetry. Its token counts do not overlap.

use serde_json::Value;

use crate::model::event::Kind;
use crate::model::event::payload::{SessionInfo, Usage};
use crate::sources::kit::json::Loose;
use crate::sources::kit::telemetry::{Item, Mapping, ToolRun, respond};
use crate::sources::kit::thread::{Ending, FINISHED, Writer};

pub const MAPPING: Mapping = Mapping {
    service: "claude-code",
    prefix: "claude_code.",
    write,
    introduction: super::introduction,
};

fn write(item: &Item, out: &mut Writer<'_>) {
    let is_refused = item.text("decision") == Some("reject");
    let refusal = if item.text("source") == Some("hook") {
        Ending::DeniedByHook
    } else {
        Ending::DeniedByUser
    };
    let ending = if is_refused { refusal } else { Ending::failed_if(item.has_failed()) };
    let id = item.text("tool_use_id");
    let tool = item.text("tool_name");
    match item.name.trim_start_matches("claude_code.") {
        "user_prompt" => out.start_turn(item.prompt("prompt")),
        "interaction" => {
            out.start_turn(item.prompt("user_prompt"));
            out.ts = item.end;
            out.end_turn(FINISHED);
        }
        "api_error" => out.provider_trouble(item.cause()),
        "llm_request" if item.has_failed() => out.provider_trouble(item.cause()),
        "api_request" | "llm_request" => write_response(item, out),
        name if name == "tool_result" || name == "tool_decision" && is_refused => {
            let arguments = item.get(&["tool_input", "tool_parameters"]);
            ToolRun { id, tool, arguments, ending, result: None }.write(item, out);
        }
        "tool" => out.call(id.unwrap_or(&item.span_id), tool.unwrap_or("tool"), Value::Null),
        // Only the spans inside a call's own say how it ended.
        name if name == "tool.execution" || name == "tool.blocked_on_user" && is_refused => {
            out.ts = item.end;
            out.add(Kind::ToolResult(ending.answer(id.unwrap_or(&item.parent_span_id), None)), "");
        }
        _ => {}
    }
}

fn write_response(item: &Item, out: &mut Writer<'_>) {
    let count = |key: &str| item.attributes[key].count();
    let usage = Usage {
        model: item.attributes["model"].owned(),
        input_tokens: count("input_tokens"),
        output_tokens: count("output_tokens"),
        cache_read_tokens: count("cache_read_tokens"),
        cache_creation_tokens: count("cache_creation_tokens"),
        cache_creation_1h_tokens: count("cache_creation_1h_tokens"),
        ..Usage::default()
    };
    out.ts = item.end;
    if let Some(window) = count("context_window_size") {
        out.describe(SessionInfo {
            assumed_context_window: Some(window),
            ..SessionInfo::default()
        });
    }
    respond(item.text("request_id"), usage, None, out);
}
