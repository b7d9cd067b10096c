//! The tools of the agents whose runs are commonly published in this format.

use serde_json::Value;

use crate::model::call::CallKind::*;
use crate::model::call::{Effect, Meaning, Tool};
use crate::model::shell::Access;

pub const TOOLS: &[Tool] = &[
    Tool::new("execute_bash", Shell),
    Tool::new("bash_command", Shell),
    Tool::new("str_replace_editor", Edit).refined_by(read_editor),
    Tool::new("str_replace_based_edit_tool", Edit).refined_by(read_editor),
    Tool::new("file_editor", Edit).refined_by(read_editor),
    Tool::new("python", Other).refined_by(read_program),
    Tool::new("execute_ipython_cell", Other).refined_by(read_program),
];

/// An editor's `command` is only the name of what it does to its `path`.
fn read_editor(arguments: &Value, meaning: &mut Meaning) {
    meaning.target = meaning.files.first().map(|file| file.path.clone());
    if arguments["command"] == "view" {
        meaning.kind = Read;
        for file in &mut meaning.files {
            file.access = Access::Read;
        }
    }
}

fn read_program(arguments: &Value, meaning: &mut Meaning) {
    if arguments["code"].as_str().is_some_and(Effect::is_written_by_python) {
        meaning.kind = Edit;
    }
}
