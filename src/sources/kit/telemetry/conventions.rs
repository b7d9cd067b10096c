//! Spans in the GenAI conventions, in OpenInference and from the AI SDK.

use serde_json::Value;

use super::item::Item;
use super::work::{ToolRun, respond};
use crate::model::event::Kind;
use crate::model::event::payload::{Failure, Usage};
use crate::sources::kit::json::Loose;
use crate::sources::kit::thread::{Ending, FINISHED, Writer};

const PROMPT_TOKENS: &[&str] = &[
    "gen_ai.usage.input_tokens",
    "gen_ai.usage.prompt_tokens",
    "llm.token_count.prompt",
    "ai.usage.inputTokens",
    "ai.usage.promptTokens",
];
const OUTPUT_TOKENS: &[&str] = &[
    "gen_ai.usage.output_tokens",
    "gen_ai.usage.completion_tokens",
    "llm.token_count.completion",
    "ai.usage.outputTokens",
    "ai.usage.completionTokens",
];
const CACHE_READS: &[&str] = &[
    "gen_ai.usage.cache_read.input_tokens",
    "gen_ai.usage.cache_read_input_tokens",
    "gen_ai.usage.input_tokens.cached",
    "llm.token_count.prompt_details.cache_read",
    "ai.usage.inputTokenDetails.cacheReadTokens",
    "ai.usage.cachedInputTokens",
];
const CACHE_WRITES: &[&str] = &[
    "gen_ai.usage.cache_creation.input_tokens",
    "gen_ai.usage.cache_write.input_tokens",
    "gen_ai.usage.cache_creation_input_tokens",
    "llm.token_count.prompt_details.cache_write",
    "ai.usage.inputTokenDetails.cacheWriteTokens",
];
const MODELS: &[&str] = &[
    "gen_ai.response.model",
    "llm.model_name",
    "gen_ai.request.model",
    "ai.model.id",
    "embedding.model_name",
];
const OPERATIONS: &[&str] = &["openinference.span.kind", "gen_ai.operation.name", "ai.operationId"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Model,
    Tool,
    Retrieval,
    /// An agent, a chain or any other span around those. Its usage repeats theirs.
    Container,
}

pub fn role(item: &Item) -> Role {
    let operation = item.get(OPERATIONS).text().unwrap_or_default().to_ascii_lowercase();
    match operation.rsplit('.').next().unwrap_or_default() {
        "chat" | "text_completion" | "generate_content" | "embeddings" | "embedding" | "llm"
        | "llm_call" => Role::Model,
        "dostream" | "dogenerate" => Role::Model,
        "execute_tool" | "tool" | "tool_call" | "toolcall" => Role::Tool,
        "retriever" | "retrieval" => Role::Retrieval,
        "" if item.text("gen_ai.agent.name").is_none() && usage(item).has_tokens() => Role::Model,
        "" if item.text("gen_ai.tool.name").is_some() => Role::Tool,
        _ => Role::Container,
    }
}

pub fn is_about_agent(item: &Item) -> bool {
    role(item) != Role::Container
        || !item.get(OPERATIONS).is_null()
        || item.text("gen_ai.agent.name").is_some()
}

fn usage(item: &Item) -> Usage {
    let [prompt, output, read, write] = [PROMPT_TOKENS, OUTPUT_TOKENS, CACHE_READS, CACHE_WRITES]
        .map(|keys| item.get(keys).count());
    let read = read.unwrap_or(0);
    let write = write.unwrap_or(0);
    // The prompt count holds the cached tokens. One that is too small to has left them out.
    let whole_prompt = prompt
        .map_or(0, |prompt| if prompt < read + write { prompt + read + write } else { prompt });
    let counts = prompt
        .or(output)
        .map(|_| Usage::from_prompt(whole_prompt, read, write, output.unwrap_or(0)));
    Usage {
        model: item.get(MODELS).owned(),
        provider: item
            .get(&["gen_ai.provider.name", "llm.provider", "gen_ai.system", "llm.system"])
            .owned(),
        estimated_cost_usd: item
            .get(&["llm.cost.total", "gen_ai.usage.cost"])
            .as_f64()
            .filter(|cost| *cost > 0.0),
        ..counts.unwrap_or_default()
    }
}

/// A trace is a turn, which its root span starts and ends.
pub fn write(item: &Item, out: &mut Writer<'_>) {
    if !item.is_span {
        // The same response as its span tells, if that is sent too.
        if item.name == "gen_ai.client.inference.operation.details" {
            let key = if item.span_id.is_empty() { out.key } else { &item.span_id };
            write_response(item, &mut Writer { records: out.records, key, ..*out });
        }
        return;
    }
    let is_root = item.parent_span_id.bytes().all(|digit| digit == b'0');
    if is_root {
        out.start_turn(last_words(item.get(&[
            "gen_ai.input.messages",
            "input.value",
            "ai.prompt",
        ])));
    }
    write_work(item, out, |_| false);
    out.ts = item.end;
    if is_root {
        let summary = usage(item);
        if role(item) == Role::Container && summary.has_tokens() {
            out.add(Kind::Completed(summary), "");
        }
        if item.has_failed() {
            out.add(Kind::Error(Failure { message: Some(item.cause()), ..Failure::default() }), "");
        }
        out.end_turn(if item.has_failed() { "it ended with an error" } else { FINISHED });
    }
}

/// `shows_failure` looks at the result of a tool whose span reports none.
pub fn write_work(item: &Item, out: &mut Writer<'_>, shows_failure: fn(&Value) -> bool) {
    match role(item) {
        Role::Model => write_response(item, out),
        Role::Retrieval => {
            let query = item.get(&["gen_ai.retrieval.query.text", "input.value"]).owned();
            out.say(Kind::Retrieval, query.unwrap_or_else(|| item.name.clone()), "");
        }
        Role::Tool => {
            let result =
                item.get(&["gen_ai.tool.call.result", "output.value", "ai.toolCall.result"]);
            let run = ToolRun {
                id: item
                    .get(&[
                        "gen_ai.tool.call.id",
                        "gen_ai.tool.call_id",
                        "tool.id",
                        "ai.toolCall.id",
                    ])
                    .text(),
                tool: item
                    .get(&["gen_ai.tool.name", "tool.name", "ai.toolCall.name"])
                    .text()
                    .or(Some(&item.name)),
                arguments: item.get(&[
                    "gen_ai.tool.call.arguments",
                    "input.value",
                    "ai.toolCall.args",
                ]),
                ending: Ending::failed_if(item.has_failed() || shows_failure(result)),
                result: (!result.is_null())
                    .then(|| result.clone().into_words())
                    .or(item.has_failed().then(|| item.cause())),
            };
            run.write(item, out);
        }
        Role::Container => {}
    }
}

fn write_response(item: &Item, out: &mut Writer<'_>) {
    out.ts = item.end;
    let usage = usage(item);
    if item.has_failed() {
        out.provider_trouble(item.cause());
    }
    if usage.has_tokens() || !item.has_failed() {
        let text = last_words(item.get(&[
            "gen_ai.output.messages",
            "llm.output_messages.0.message.content",
            "ai.response.text",
        ]));
        respond(item.get(&["gen_ai.response.id", "ai.response.id"]).text(), usage, text, out);
    }
}

/// Plain text, or the text of the last in a list of messages.
fn last_words(given: &Value) -> Option<String> {
    let decoded = given.clone().decoded();
    let Some(last) = decoded.get("messages").unwrap_or(&decoded).items().last() else {
        return given.owned();
    };
    let parts = last.get("parts").unwrap_or(&last["content"]);
    let texts = parts.items().iter().filter(|part| part["type"] == "text");
    let texts: Vec<_> = texts
        .filter_map(|part| part["content"].text().or(part["text"].text()))
        .chain(parts.text())
        .collect();
    (!texts.is_empty()).then(|| texts.join("\n"))
}
