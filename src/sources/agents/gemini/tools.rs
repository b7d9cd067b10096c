//! What each of Gemini CLI's tools is.

use crate::model::call::CallKind::*;
use crate::model::call::Tool;
use crate::model::shell::Access;
use crate::sources::kit::json::Loose;
use crate::sources::kit::tools::{announce_list, lists_names_only};

pub const TOOLS: &[Tool] = &[
    Tool::new("run_shell_command", Shell),
    Tool::new("read_file", Read),
    Tool::new("read_many_files", Read).refined_by(|input, meaning| {
        meaning.name_files(
            input["include"].items().iter().filter_map(|glob| glob.as_str()),
            Access::Read,
        );
    }),
    Tool::new("write_file", Edit),
    Tool::new("replace", Edit),
    Tool::new("grep_search", Search),
    Tool::new("search_file_content", Search),
    Tool::new("list_directory", Search).refined_by(lists_names_only),
    Tool::new("web_fetch", Fetch),
    Tool::new("google_web_search", WebSearch),
    Tool::new("save_memory", Remember),
    Tool::new("ask_user", Question),
    Tool::new("exit_plan_mode", Plan),
    Tool::new("invoke_agent", Subagent),
    Tool::new("delegate_to_agent", Subagent),
    Tool::new("codebase_investigator", Subagent),
    Tool::new("write_todos", Todo)
        .refined_by(|input, meaning| announce_list(&input["todos"], "description", meaning)),
];
