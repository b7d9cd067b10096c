//! What each of Goose's tools is.

use crate::model::call::CallKind::*;
use crate::model::call::Tool;
use crate::sources::kit::tools::lists_names_only;

pub const TOOLS: &[Tool] = &[
    Tool::new("shell", Shell),
    Tool::new("developer__shell", Shell),
    Tool::new("write", Edit),
    Tool::new("edit", Edit),
    Tool::new("tree", Search).refined_by(lists_names_only),
    Tool::new("analyze", Search),
    Tool::new("read_image", Read),
    Tool::new("delegate", Subagent),
    Tool::new("todo__todo_write", Todo),
];
