//! A message's tool calls, which are written again at each change of status.

use serde_json::Value;

use crate::model::text::head;
use crate::sources::kit::json::Loose;
use crate::sources::kit::thread::{Ending, FINISHED, Writer};

/// The exit code is in the few lines that follow a command's output.
const TRAILER_LINES: usize = 5;

pub fn write(mut call: Value, position: usize, out: &mut Writer<'_>) {
    let arguments = call.remove("args");
    let result = call.remove("result");
    let id = call["id"].owned().unwrap_or_else(|| format!("{}-{position}", out.key));
    let tool = call["name"].text().unwrap_or("tool");
    let status = call["status"].text().unwrap_or_default();
    let message_ts = out.ts;
    // It comes after its message, even if that seemed to end the turn.
    out.ts = message_ts.plus_millis(1);
    out.call(&id, tool, arguments);
    if matches!(status, "success" | "error" | "cancelled") {
        out.ts = call["timestamp"].time().unwrap_or_default().max(out.ts);
        let text = result_text(result);
        let ending = ending(tool, status, &text);
        out.result(&id, ending, text);
        if tool == "complete_task" && ending == Ending::Succeeded {
            out.end_turn(FINISHED);
        }
    }
    out.ts = message_ts;
}

fn result_text(result: Value) -> String {
    let unwrap = |mut part: Value| match part.remove("functionResponse").remove("response") {
        Value::Null => part,
        mut response if response["error"].is_string() => response.remove("error"),
        mut response if response["output"].is_string() => response.remove("output"),
        response => response,
    };
    match result {
        Value::Array(parts) => parts.into_iter().map(unwrap).collect(),
        part => unwrap(part),
    }
    .into_words()
}

fn ending(tool: &str, status: &str, text: &str) -> Ending {
    let says = |words: &str| head(text, 200).contains(words);
    match status {
        "cancelled" => Ending::DeniedByUser,
        "error" if says("Tool execution blocked") || says("stopped by hook") => {
            Ending::DeniedByHook
        }
        "error" => Ending::Failed,
        _ if tool != "run_shell_command" => Ending::Succeeded,
        _ if says("automatically cancelled because it exceeded the timeout") => Ending::TimedOut,
        // A command that ran is a success to Gemini CLI, however it ended.
        _ => {
            let code = text
                .lines()
                .rev()
                .take(TRAILER_LINES)
                .find_map(|line| line.strip_prefix("Exit Code: "));
            Ending::failed_if(
                code.and_then(|code| code.trim().parse::<i64>().ok()).is_some_and(|code| code != 0),
            )
        }
    }
}
