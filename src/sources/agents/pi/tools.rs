//! What each of Pi's tools is.

use crate::model::call::CallKind::*;
use crate::model::call::Tool;
use crate::sources::kit::tools::lists_names_only;

pub const TOOLS: &[Tool] = &[
    Tool::new("bash", Shell),
    Tool::new("read", Read),
    Tool::new("edit", Edit),
    Tool::new("write", Edit),
    Tool::new("grep", Search),
    Tool::new("find", Search).refined_by(lists_names_only),
    Tool::new("ls", Search).refined_by(lists_names_only),
];
