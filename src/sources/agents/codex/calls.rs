//! Tool calls. In code mode the model writes a script, and the real calls show only as they end.
//! A script stands for the first call in it, and each further one is a call of its own.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::outcome::{ending_of, is_script_call};
use crate::model::event::{Kind, stable_hash};
use crate::sources::kit::json::Loose;
use crate::sources::kit::thread::{Ending, Writer};

/// A command can outlive its call, and end several calls later.
const REMEMBERED: usize = 48;
const SHELL: &str = "exec_command";
const PATCH: &str = "apply_patch";

#[derive(Serialize, Deserialize)]
struct Call {
    id: String,
    /// For a script, a hash of its first call's command or tool; 0 if that cannot be told.
    expects: Option<u64>,
    has_failed: Option<bool>,
    is_answered: bool,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Calls(Vec<Call>);

impl Calls {
    pub fn open(&mut self, mut item: Value, out: &mut Writer<'_>) {
        let id = item["call_id"].owned().unwrap_or_else(|| out.key.to_owned());
        let given = ["arguments", "input", "action"]
            .map(|key| item.remove(key))
            .into_iter()
            .find(|it| !it.is_null());
        let kind = item["type"].text().unwrap_or_default();
        let name = item["name"].text().unwrap_or(kind.trim_end_matches("_call"));
        let (tool, arguments, expects) = match given.unwrap_or_default() {
            Value::String(script) if is_script_call(name) && kind == "custom_tool_call" => {
                let (tool, arguments, expects) = unwrap_script(script);
                (tool, arguments, Some(expects))
            }
            other => (name.to_owned(), other.decoded(), None),
        };
        out.call(&id, &tool, if tool == PATCH { with_path(arguments) } else { arguments });
        // The provider runs these itself, and no output follows.
        if matches!(kind, "web_search_call" | "image_generation_call") {
            return out.add(
                Kind::ToolResult(Ending::failed_if(item["status"] == "failed").answer(&id, None)),
                &id,
            );
        }
        self.0.drain(..self.0.len().saturating_sub(REMEMBERED));
        self.0.push(Call { id, expects, has_failed: None, is_answered: false });
    }

    pub fn knows(&self, output: &Value) -> bool {
        self.0.iter().any(|call| output["call_id"] == *call.id)
    }

    pub fn answer(&mut self, mut item: Value, out: &mut Writer<'_>) {
        let (text, exit_failed) = unwrap_output(item.remove("output"));
        let id = item["call_id"].text().unwrap_or_default();
        let mut has_failed = exit_failed;
        if let Some(call) = self.0.iter_mut().rfind(|call| call.id == id) {
            call.is_answered = true;
            has_failed |= call.has_failed == Some(true);
        }
        let ending = match ending_of(&text) {
            Ending::Succeeded => Ending::failed_if(has_failed),
            other => other,
        };
        out.result(id, ending, text);
    }

    /// Takes Codex's own account of a command, patch or MCP call that has ended.
    pub fn complete(&mut self, mut item: Value, out: &mut Writer<'_>) {
        let Some((tool, arguments, signature)) = describe_ended(&mut item) else { return };
        let id = item["call_id"].owned().or(item["id"].owned()).unwrap_or_default();
        let has_failed = item["status"] == "failed"
            || item["success"] == false
            || item["exit_code"].as_i64().is_some_and(|code| code != 0)
            || item["result"].get("Err").is_some()
            || [&item["result"], &item["result"]["Ok"]]
                .iter()
                .any(|result| result["isError"] == true);
        let awaits =
            |call: &Call, expected| call.has_failed.is_none() && call.expects == Some(expected);
        let calls = &self.0;
        let at = (calls.iter().rposition(|call| call.id == id))
            .or_else(|| calls.iter().position(|call| !call.is_answered && awaits(call, signature)))
            .or_else(|| calls.iter().position(|call| !call.is_answered && awaits(call, 0)))
            .or_else(|| calls.iter().rposition(|call| awaits(call, signature)));
        if let Some(call) = at.map(|at| &mut self.0[at]) {
            call.has_failed = Some(has_failed);
            if call.is_answered && has_failed {
                out.add(Kind::ToolOutcome(Ending::Failed.answer(&call.id, None)), &call.id);
            }
        } else if self.0.iter().any(|call| call.expects.is_some()) && item["source"] != "user_shell"
        {
            let output = ["aggregated_output", "stdout", "result"].map(|key| item.remove(key));
            out.call(&id, &tool, arguments);
            let text = output.into_iter().find(|it| !it.is_null()).unwrap_or_default().into_words();
            out.result(&id, Ending::failed_if(has_failed), text);
        }
    }
}

/// The tool, its arguments, and what a script that starts with this call expects.
fn describe_ended(item: &mut Value) -> Option<(String, Value, u64)> {
    match item["type"].text()? {
        "CommandExecution" | "exec_command_end" => {
            let command = item["command"].items().last().unwrap_or(&item["command"]).text()?;
            Some((SHELL.into(), json!({"cmd": command}), stable_hash(&[command])))
        }
        "FileChange" | "patch_apply_end" => {
            let changes = item.remove("changes");
            let path = changes.as_object().and_then(|changes| changes.keys().next());
            Some((
                PATCH.into(),
                json!({"file_path": path, "changes": changes}),
                stable_hash(&[PATCH]),
            ))
        }
        "McpToolCall" | "mcp_tool_call_end" => {
            let call = item.get("invocation").unwrap_or(item);
            let tool = format!("mcp__{}__{}", call["server"].text()?, call["tool"].text()?);
            Some((tool, call["arguments"].clone(), stable_hash(&["mcp"])))
        }
        _ => None,
    }
}

/// A script as its first call. The source is kept when that call is not all of it.
fn unwrap_script(script: String) -> (String, Value, u64) {
    let is_name = |letter: char| letter.is_ascii_alphanumeric() || letter == '_';
    let mut calls = script.match_indices("tools.").filter_map(|(at, prefix)| {
        let rest = &script[at + prefix.len()..];
        let (tool, rest) = rest.split_at(rest.find(|letter| !is_name(letter))?);
        Some((tool, rest.strip_prefix('(')?))
    });
    let Some((tool, rest)) = calls.next() else {
        return ("exec".into(), json!({"script": script}), 1);
    };
    let tool = tool.to_owned();
    let literal = literal_at(rest);
    let is_alone = calls.next().is_none();
    let expects = match literal
        .as_ref()
        .and_then(|literal| literal["cmd"].text().or(literal["command"].text()))
    {
        Some(command) => stable_hash(&[command]),
        None if tool == SHELL || tool == "shell_command" => 0,
        None => stable_hash(&[if tool.starts_with("mcp__") { "mcp" } else { &tool }]),
    };
    let arguments = match literal {
        Some(literal) if is_alone => literal,
        Some(Value::Object(mut fields)) => {
            fields.insert("script".into(), script.into());
            fields.into()
        }
        _ => json!({"script": script}),
    };
    (tool, arguments, expects)
}

/// The JavaScript object or string that `source` starts with, if it is written out in full.
fn literal_at(source: &str) -> Option<Value> {
    const MOST_TRIES: usize = 8;
    let strict = serde_json::Deserializer::from_str(source).into_iter().next()?.ok();
    strict.or_else(|| {
        let mut ends = source.match_indices("})").take(MOST_TRIES);
        ends.find_map(|(at, _)| {
            jsonc_parser::parse_to_serde_value(&source[..=at], &Default::default()).ok()
        })
    })
}

/// Names the first file that a patch changes, which makes that file the call's target.
fn with_path(arguments: Value) -> Value {
    let Some(patch) = arguments.text().or(arguments["input"].text()).or(arguments["script"].text())
    else {
        return arguments;
    };
    let named =
        patch.split_once(" File: ").and_then(|(_, rest)| rest.lines().next()?.split("\\n").next());
    json!({"file_path": named, "patch": patch})
}

/// The text, and whether an exit code beside it says failure. Old versions wrapped both in JSON.
fn unwrap_output(output: Value) -> (String, bool) {
    let is_wrapped =
        output.as_str().is_some_and(|text| text.starts_with('{') && text.contains("\"exit_code\""));
    let mut output = if is_wrapped { output.decoded() } else { output };
    let code = output["metadata"]["exit_code"].as_i64();
    let has_failed = code.is_some_and(|code| code != 0) || output["success"] == false;
    let inner = output.remove(if code.is_some() { "output" } else { "content" });
    (if inner.is_null() { output } else { inner }.into_words(), has_failed)
}
