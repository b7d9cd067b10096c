//! What each of Claude Code's tools is.

use crate::model::call::CallKind::*;
use crate::model::call::Tool;
use crate::sources::kit::tools::{announce_list, lists_names_only};

pub const TOOLS: &[Tool] = &[
    Tool::new("Bash", Shell),
    Tool::new("PowerShell", Shell),
    Tool::new("Read", Read),
    Tool::new("NotebookRead", Read),
    Tool::new("Edit", Edit),
    Tool::new("MultiEdit", Edit),
    Tool::new("Write", Edit),
    Tool::new("NotebookEdit", Edit),
    Tool::new("Grep", Search),
    Tool::new("Glob", Search).refined_by(lists_names_only),
    Tool::new("LS", Search).refined_by(lists_names_only),
    Tool::new("LSP", Search),
    Tool::new("WebFetch", Fetch),
    Tool::new("WebSearch", WebSearch),
    Tool::new("Task", Subagent),
    Tool::new("Agent", Subagent),
    Tool::new("AskUserQuestion", Question),
    Tool::new("ExitPlanMode", Plan),
    Tool::new("EnterPlanMode", Other),
    Tool::new("TodoWrite", Todo)
        .refined_by(|input, meaning| announce_list(&input["todos"], "content", meaning)),
    Tool::new("TaskCreate", Todo),
    Tool::new("TaskUpdate", Todo),
    Tool::new("TaskList", Todo),
    Tool::new("TaskGet", Todo),
    Tool::new("TaskOutput", Wait),
    Tool::new("BashOutput", Wait),
    Tool::new("Monitor", Wait),
    Tool::new("TaskStop", Other),
    Tool::new("KillShell", Other),
    Tool::new("SendMessage", Other),
    Tool::new("Skill", Other),
];
