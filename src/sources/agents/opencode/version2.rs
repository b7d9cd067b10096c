//! OpenCode 2 keeps a message with its parts in one row. This gives it the shape of version 1's.

use serde_json::{Value, json};

use super::message::Message;
use crate::sources::Fault;
use crate::sources::kit::json::Loose;

const BOOKKEEPING: &[&str] = &[
    "agent-selected",
    "agent-switched",
    "location-switched",
    "model-selected",
    "model-switched",
    "shell",
    "skill",
    "synthetic",
    "system",
];

/// None for a row that holds nothing for `sb`.
pub fn message(id: String, kind: &str, mut data: Value) -> Result<Option<Message>, Fault> {
    let mut parts = Vec::new();
    match kind {
        "user" => {
            let text = data.remove("text").into_words();
            let typed = text
                .strip_prefix("You are a subagent spawned by another session.\n")
                .unwrap_or(&text);
            parts.push(json!({"type": "text", "text": typed}));
            parts.extend(
                data["files"]
                    .items()
                    .iter()
                    .map(|file| json!({"type": "file", "filename": file["name"]})),
            );
        }
        "assistant" => parts.extend(
            data.remove("content").into_items().into_iter().map(|item| part(item, &data["time"])),
        ),
        "compaction" | "idle" => {}
        _ if BOOKKEEPING.contains(&kind) => return Ok(None),
        _ => return Err(Fault::UnknownType(kind.to_owned())),
    }
    let Some(fields) = data.as_object_mut() else { return Ok(None) };
    let model = fields.remove("model").unwrap_or_default();
    fields.extend(
        [
            ("role", kind.into()),
            ("modelID", model["id"].clone()),
            ("providerID", model["providerID"].clone()),
        ]
        .map(|(key, value)| (key.to_owned(), value)),
    );
    if let Some(error) = fields.get_mut("error").filter(|error| error.is_object()) {
        let name = if error["type"] == "aborted" {
            "MessageAbortedError".into()
        } else {
            error["type"].clone()
        };
        *error = json!({"name": name, "data": {"message": error["message"]}});
    }
    let parts = parts.into_iter().enumerate().map(|(at, part)| (at.to_string(), part)).collect();
    Ok(Some(Message { id, data, parts }))
}

fn part(mut item: Value, message_time: &Value) -> Value {
    if item["type"] != "tool" {
        return json!({"type": item["type"], "text": item["text"], "time": {"end": message_time["streamed"]}});
    }
    let mut state = item.remove("state");
    let status =
        if state["status"] == "streaming" { "pending".into() } else { state.remove("status") };
    let input = state.remove("input");
    let output = state.remove("content").into_words();
    json!({"type": "tool", "tool": item["name"], "callID": item["id"], "state": {
        "status": status, "input": input, "output": output, "error": state["error"]["message"],
        "metadata": {"exit": state["metadata"]["exit"]},
        "time": {"start": item["time"]["created"], "end": item["time"]["completed"]},
    }})
}
