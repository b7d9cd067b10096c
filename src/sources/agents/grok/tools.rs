//! What each of Grok Build's tools is.

use crate::model::call::CallKind::*;
use crate::model::call::Tool;
use crate::sources::kit::tools::{announce_list, lists_names_only};

pub const TOOLS: &[Tool] = &[
    Tool::new("run_terminal_command", Shell),
    Tool::new("monitor", Wait),
    Tool::new("get_command_or_subagent_output", Wait),
    Tool::new("kill_command_or_subagent", Other),
    Tool::new("read_file", Read),
    Tool::new("write", Edit),
    Tool::new("search_replace", Edit),
    Tool::new("grep", Search),
    Tool::new("list_dir", Search).refined_by(lists_names_only),
    Tool::new("web_search", WebSearch),
    Tool::new("web_fetch", Fetch),
    Tool::new("spawn_subagent", Subagent),
    Tool::new("ask_user_question", Question),
    Tool::new("exit_plan_mode", Plan),
    Tool::new("todo_write", Todo)
        .refined_by(|input, meaning| announce_list(&input["todos"], "content", meaning)),
];
