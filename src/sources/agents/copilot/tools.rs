//! What each of Copilot CLI's tools is.

use crate::model::call::CallKind::*;
use crate::model::call::Tool;
use crate::sources::kit::tools::lists_names_only;

pub const TOOLS: &[Tool] = &[
    Tool::new("bash", Shell),
    Tool::new("powershell", Shell),
    Tool::new("run_in_terminal", Shell),
    Tool::new("write_bash", Shell)
        .refined_by(|input, meaning| meaning.line = input["input"].as_str().map(str::to_owned)),
    Tool::new("read_bash", Wait),
    Tool::new("read_agent", Wait),
    Tool::new("stop_bash", Other),
    Tool::new("list_bash", Other),
    Tool::new("list_agents", Other),
    Tool::new("view", Read),
    Tool::new("create", Edit),
    Tool::new("edit", Edit),
    Tool::new("grep", Search),
    Tool::new("rg", Search),
    Tool::new("glob", Search).refined_by(lists_names_only),
    Tool::new("web_fetch", Fetch),
    Tool::new("web_search", WebSearch),
    Tool::new("task", Subagent),
    Tool::new("ask_user", Question),
    Tool::new("exit_plan_mode", Plan),
    Tool::new("update_todo", Todo),
    Tool::new("report_intent", Other),
    Tool::new("store_memory", Remember),
];
