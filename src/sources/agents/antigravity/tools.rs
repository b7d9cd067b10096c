//! What each of Antigravity's tools is. Their arguments have names that no other agent uses.

use serde_json::Value;

use crate::model::call::CallKind::*;
use crate::model::call::Tool;
use crate::sources::kit::json::Loose;

pub const TOOLS: &[Tool] = &[
    Tool::new("run_command", Shell),
    Tool::new("view_file", Read),
    Tool::new("write_to_file", Edit),
    Tool::new("replace_file_content", Edit),
    Tool::new("multi_replace_file_content", Edit),
    Tool::new("find_by_name", Search).refined_by(crate::sources::kit::tools::lists_names_only),
    Tool::new("grep_search", Search),
    Tool::new("search_web", WebSearch),
    Tool::new("read_url_content", Fetch),
    Tool::new("invoke_subagent", Subagent),
    Tool::new("define_subagent", Other),
    Tool::new("manage_subagents", Other),
    Tool::new("manage_task", Wait),
    Tool::new("ask_question", Question),
];

const USUAL_NAMES: &[(&str, &str)] = &[
    ("CommandLine", "command"),
    ("Cwd", "cwd"),
    ("AbsolutePath", "file_path"),
    ("TargetFile", "file_path"),
    ("CodeContent", "content"),
    ("TargetContent", "old_string"),
    ("ReplacementContent", "new_string"),
    ("ReplacementChunks", "edits"),
    ("DirectoryPath", "path"),
    ("SearchDirectory", "path"),
    ("SearchPath", "path"),
    ("Includes", "include"),
    ("Pattern", "pattern"),
    ("Query", "pattern"),
    ("Url", "url"),
];

/// The arguments under the names that rules and diffs know. The model's captions, which would hide a loop, are left out.
pub fn with_usual_names(arguments: Value) -> Value {
    match arguments {
        Value::Object(fields) => {
            let usual = |name: String| {
                USUAL_NAMES
                    .iter()
                    .find(|(own, _)| *own == name)
                    .map_or(name, |(_, usual)| (*usual).to_owned())
            };
            let kept = fields
                .into_iter()
                .filter(|(name, _)| !matches!(name.as_str(), "toolAction" | "toolSummary"));
            kept.map(|(name, value)| (usual(name), with_usual_names(value))).collect()
        }
        Value::Array(items) => items.into_iter().map(with_usual_names).collect(),
        other => other,
    }
}

/// A transcript has each argument as the text of its JSON.
pub fn unquoted(mut arguments: Value) -> Value {
    for value in arguments.as_object_mut().into_iter().flat_map(|fields| fields.values_mut()) {
        if let Some(parsed) =
            value.text().and_then(|text| crate::sources::kit::json::parse(text).ok())
        {
            *value = parsed;
        }
    }
    arguments
}
