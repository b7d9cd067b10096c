//! What each of Cline's tools is.

use serde_json::Value;

use crate::model::call::CallKind::*;
use crate::model::call::Meaning;
use crate::model::call::Tool;
use crate::model::shell::Access;
use crate::model::text::{head, shell_word};

pub const TOOLS: &[Tool] = &[
    Tool::new("run_commands", Shell).refined_by(run_commands),
    Tool::new("read_files", Read).refined_by(read_files),
    Tool::new("editor", Edit),
    Tool::new("search_codebase", Search),
    Tool::new("fetch_web_content", Fetch),
    Tool::new("spawn_agent", Subagent),
    Tool::new("team_spawn_teammate", Subagent),
    Tool::new("team_run_task", Subagent),
    Tool::new("team_await_runs", Wait),
    Tool::new("ask_question", Question),
    Tool::new("submit_and_exit", Other),
];

/// One value, or each of a list.
fn each(given: &Value) -> &[Value] {
    given.as_array().map_or(std::slice::from_ref(given), Vec::as_slice)
}

/// Each command is a shell line, or a program with its arguments.
fn run_commands(input: &Value, meaning: &mut Meaning) {
    let mut lines = Vec::new();
    for command in each(input.get("commands").unwrap_or(input)) {
        let arguments = each(&command["args"])
            .iter()
            .filter_map(Value::as_str)
            .map(|word| format!(" {}", shell_word(word)));
        let start = command.as_str().or(command["command"].as_str()).or(command["cmd"].as_str());
        lines.extend(start.map(|start| start.to_owned() + &String::from_iter(arguments)));
    }
    if !lines.is_empty() {
        meaning.target = Some(head(&lines.join("; "), 4096).to_owned());
        meaning.line = Some(lines.join("\n"));
    }
}

fn read_files(input: &Value, meaning: &mut Meaning) {
    let files = each(input.get("files").unwrap_or(input)).iter();
    meaning
        .name_files(files.filter_map(|file| file["path"].as_str().or(file.as_str())), Access::Read);
    meaning.target = meaning.files.first().map(|file| file.path.clone());
}
