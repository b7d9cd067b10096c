//! The calls and replies that several agents have in common, mostly after Claude Code's.

use std::path::PathBuf;

use serde::Deserialize;
use serde_json::{Value, json};

use super::{HookCall, Point, Reply, finished};
use crate::model::event::payload::Note;
use crate::model::event::{Event, Kind, ToolInput};
use crate::sources::kit::json::Loose;
use crate::sources::kit::thread::Ending;

/// What Claude Code's calls share with those of the agents that took their shape.
#[derive(Deserialize)]
pub struct Common {
    pub session_id: String,
    pub hook_event_name: String,
    pub transcript_path: Option<PathBuf>,
    pub cwd: Option<String>,
    pub agent_id: Option<String>,
}

impl Common {
    pub fn read(input: &Value) -> Result<Self, String> {
        let common = Self::deserialize(input).map_err(|error| error.to_string())?;
        Event::check_session_id(&common.session_id).map(|()| common)
    }
}

pub fn tool_input(input: &Value) -> ToolInput {
    ToolInput {
        name: input["tool_name"].as_str().unwrap_or("tool").to_owned(),
        tool_call_id: input["tool_call_id"]
            .as_str()
            .or(input["tool_use_id"].as_str())
            .map(str::to_owned),
        arguments: input["tool_input"].clone(),
    }
}

/// Those of an agent's `words` that are among the flags listed, each with its value after `=`.
pub fn flags_among(words: &[String], switches: &[&str], valued: &[&str]) -> Vec<String> {
    let mut kept = Vec::new();
    for (at, word) in words.iter().enumerate().take_while(|(_, word)| *word != "--") {
        let name = word.split('=').next().unwrap_or_default();
        match words.get(at + 1) {
            _ if switches.contains(&name) || valued.contains(&name) && name != word => {
                kept.push(word.clone())
            }
            Some(value) if valued.contains(&name) && name.starts_with("--") => {
                kept.push(format!("{name}={value}"))
            }
            Some(value) if valued.contains(&name) => kept.extend([word.clone(), value.clone()]),
            _ => {}
        }
    }
    kept
}

/// For an agent with no log that `sb` reads: the prompt, the call, its result or the turn's end, from the hook alone.
pub fn tell_without_log(call: &mut HookCall, input: &Value, result: &Value) {
    call.tell_of_tool();
    match (&call.point, tool_input(input).tool_call_id) {
        (Point::Prompt, _) => {
            call.tell(Kind::TurnStart(Note { text: input["prompt"].owned(), ..Note::default() }))
        }
        (Point::TurnEnd { .. }, _) => call.tell(finished()),
        (Point::Step, Some(id)) => {
            let has_failed = call.event_name.ends_with("Failure")
                || result.clone().decoded()["exitCode"].as_i64().is_some_and(|code| code != 0);
            let text = result.clone().into_words();
            let ending = if has_failed { Ending::of_error(&text) } else { Ending::Succeeded };
            call.events.push(Event::tool_call(
                &call.session_id,
                &id,
                &tool_input(input).name,
                input["tool_input"].clone(),
            ));
            call.tell(Kind::ToolResult(ending.answer(&id, Some(text))));
        }
        _ => {}
    }
}

/// The replies in which Claude Code and Codex agree.
pub fn shared_reply(call: &HookCall, reply: Reply<'_>) -> Value {
    let specific = |mut fields: Value| {
        fields["hookEventName"] = call.event_name.clone().into();
        json!({"hookSpecificOutput": fields})
    };
    match (&call.point, reply) {
        (_, Reply::Permit) => specific(json!({"decision": {"behavior": "allow"}})),
        (Point::Permission { .. }, Reply::Stop(why) | Reply::Refuse(why)) => {
            specific(json!({"decision": {"behavior": "deny", "message": why}}))
        }
        (Point::Tool(_), Reply::Stop(why) | Reply::Refuse(why)) => {
            specific(json!({"permissionDecision": "deny", "permissionDecisionReason": why}))
        }
        (Point::Prompt, Reply::Stop(why) | Reply::Refuse(why)) => {
            json!({"decision": "block", "reason": why})
        }
        // At a turn's end, any words would start another.
        (Point::TurnEnd { .. }, Reply::Stop(why) | Reply::Refuse(why)) => {
            json!({"continue": false, "stopReason": why})
        }
        // This is what the model reads when it goes on.
        (_, Reply::Stop(why) | Reply::Refuse(why)) => specific(json!({"additionalContext": why})),
    }
}

/// A message, in the way of Claude Code and those that took its shape.
pub fn shared_message(call: &HookCall, words: &str) -> Option<Value> {
    match call.point {
        Point::Step | Point::Prompt => Some(json!({
            "hookSpecificOutput": {"hookEventName": call.event_name, "additionalContext": words},
            "systemMessage": words,
        })),
        Point::TurnEnd { .. } => Some(json!({"decision": "block", "reason": words})),
        _ => None,
    }
}
