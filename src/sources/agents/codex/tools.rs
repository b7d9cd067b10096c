//! What each of Codex's tools is.

use serde_json::Value;

use crate::model::call::CallKind::*;
use crate::model::call::{Meaning, Tool};
use crate::model::shell::patched_files;
use crate::sources::kit::tools::announce_list;

pub const TOOLS: &[Tool] = &[
    Tool::new("exec_command", Shell),
    Tool::new("shell", Shell),
    Tool::new("shell_command", Shell),
    Tool::new("local_shell", Shell),
    Tool::new("container.exec", Shell),
    Tool::new("apply_patch", Edit).refined_by(read_patch),
    Tool::new("view_image", Read),
    Tool::new("web_search", WebSearch),
    Tool::new("write_stdin", Wait),
    Tool::new("wait", Wait),
    Tool::new("wait_agent", Wait),
    Tool::new("spawn_agent", Subagent),
    Tool::new("resume_agent", Subagent),
    Tool::new("send_input", Other),
    Tool::new("close_agent", Other),
    Tool::new("request_user_input", Question),
    Tool::new("update_plan", Todo)
        .refined_by(|input, meaning| announce_list(&input["plan"], "step", meaning)),
];

/// The log, the hook and other agents with this tool each give the patch under a key of their own.
fn read_patch(arguments: &Value, meaning: &mut Meaning) {
    let texts =
        arguments.as_object().into_iter().flat_map(|fields| fields.values()).chain([arguments]);
    let patched: Vec<_> = texts.filter_map(Value::as_str).flat_map(patched_files).collect();
    if let Some(first) = patched.first() {
        meaning.target = Some(first.path.clone());
        meaning.files = patched;
    }
    let changed =
        arguments["changes"].as_object().into_iter().flat_map(|changes| changes.keys().skip(1));
    meaning.name_files(changed.map(String::as_str), crate::model::shell::Access::Write);
}
