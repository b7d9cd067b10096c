//! How a call ended, from the text that Codex gave the model.

use crate::model::text::head;
use crate::sources::kit::thread::Ending;

const FAILURES: &[&str] = &[
    "Script failed",
    "apply_patch verification failed",
    "exec_command failed",
    "write_stdin failed",
    "execution error",
    "failed to parse function arguments",
    "failed in sandbox",
    "unsupported call",
    "unsupported custom tool call",
    "tool call error",
];

/// Whether this is code mode's one tool, whose script calls the real ones.
pub fn is_script_call(tool: &str) -> bool {
    tool == "exec"
}

pub fn ending_of(output: &str) -> Ending {
    let start = head(output, 400);
    // What a command printed comes after the header, and may say anything.
    let header = start.split_once("Output:").map_or(start, |(header, _)| header);
    let message = if start.starts_with("Script failed") { start } else { header };
    let code = header.lines().find_map(|line| {
        let code = line
            .strip_prefix("Exit code: ")
            .or_else(|| line.strip_prefix("Process exited with code "))?;
        code.trim().parse::<i64>().ok()
    });
    let is_refusal = |words: &str| code.is_none() && message.contains(words);
    if is_refusal("blocked by PreToolUse hook") {
        Ending::DeniedByHook
    } else if is_refusal("rejected by user") || is_refusal("aborted by user") || output == "aborted"
    {
        Ending::DeniedByUser
    } else if code == Some(124) && start.contains("command timed out") {
        Ending::TimedOut
    } else {
        Ending::failed_if(code.map_or_else(
            || FAILURES.iter().any(|words| start.starts_with(words)),
            |code| code != 0,
        ))
    }
}
