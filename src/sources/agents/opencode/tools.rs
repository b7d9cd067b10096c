//! What each of OpenCode's tools is.

use crate::model::call::CallKind::*;
use crate::model::call::Tool;
use crate::sources::kit::tools::{announce_list, lists_names_only};

pub const TOOLS: &[Tool] = &[
    Tool::new("bash", Shell),
    Tool::new("shell", Shell),
    Tool::new("read", Read),
    Tool::new("edit", Edit),
    Tool::new("multiedit", Edit),
    Tool::new("write", Edit),
    Tool::new("grep", Search),
    Tool::new("glob", Search).refined_by(lists_names_only),
    Tool::new("list", Search).refined_by(lists_names_only),
    Tool::new("webfetch", Fetch),
    Tool::new("websearch", WebSearch),
    Tool::new("task", Subagent),
    Tool::new("subagent", Subagent),
    Tool::new("question", Question),
    Tool::new("plan_exit", Plan),
    Tool::new("todoread", Todo),
    Tool::new("todowrite", Todo)
        .refined_by(|input, meaning| announce_list(&input["todos"], "content", meaning)),
];
