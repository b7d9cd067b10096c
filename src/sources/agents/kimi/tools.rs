//! What each of Kimi Code's tools is.

use crate::model::call::CallKind::*;
use crate::model::call::Tool;
use crate::sources::kit::tools::{announce_list, lists_names_only};

pub const TOOLS: &[Tool] = &[
    Tool::new("Bash", Shell),
    Tool::new("Read", Read),
    Tool::new("ReadMediaFile", Read),
    Tool::new("Write", Edit),
    Tool::new("Edit", Edit),
    Tool::new("Grep", Search),
    Tool::new("Glob", Search).refined_by(lists_names_only),
    Tool::new("FetchURL", Fetch),
    Tool::new("WebSearch", WebSearch),
    Tool::new("Agent", Subagent),
    Tool::new("AgentSwarm", Subagent),
    Tool::new("AskUserQuestion", Question),
    Tool::new("ExitPlanMode", Plan),
    Tool::new("TodoList", Todo)
        .refined_by(|input, meaning| announce_list(&input["todos"], "title", meaning)),
    Tool::new("TaskOutput", Wait),
    Tool::new("WaitFor", Wait),
    Tool::new("NotifyUser", Other),
];
