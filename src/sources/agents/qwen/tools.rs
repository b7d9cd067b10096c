//! What each of Qwen Code's tools is.

use crate::model::call::CallKind::*;
use crate::model::call::Tool;
use crate::sources::kit::tools::{announce_list, lists_names_only};

pub const TOOLS: &[Tool] = &[
    Tool::new("run_shell_command", Shell),
    Tool::new("monitor", Wait),
    Tool::new("read_file", Read),
    Tool::new("write_file", Edit),
    Tool::new("edit", Edit),
    Tool::new("notebook_edit", Edit),
    Tool::new("grep_search", Search),
    Tool::new("glob", Search).refined_by(lists_names_only),
    Tool::new("list_directory", Search).refined_by(lists_names_only),
    Tool::new("web_fetch", Fetch),
    Tool::new("web_search", WebSearch),
    Tool::new("agent", Subagent),
    Tool::new("ask_user_question", Question),
    Tool::new("exit_plan_mode", Plan),
    Tool::new("todo_write", Todo)
        .refined_by(|input, meaning| announce_list(&input["todos"], "content", meaning)),
    Tool::new("save_memory", Remember),
];
