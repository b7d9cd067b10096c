//! Cline's editor extension, and those that are built on it: the document in which each keeps a task.

mod editors;
mod task;

use std::path::{Path, PathBuf};

use serde_json::Value;

pub use self::editors::{editor_settings, task_folders};
use crate::model::call::CallKind::{Edit, Fetch, Other, Read, Search, Shell, Subagent};
use crate::model::call::Tool;
use crate::model::event::Timestamp;
use crate::os::system::Environment;
use crate::sources::kit::tools::lists_names_only;
use crate::sources::{Layout, Source, UnreadLogs};

const MESSAGES: &str = "ui_messages.json";

/// As the panel names them, which is all that its document has.
const TOOLS: &[Tool] = &[
    Tool::new("execute_command", Shell),
    Tool::new("readFile", Read),
    Tool::new("editedExistingFile", Edit),
    Tool::new("newFileCreated", Edit),
    Tool::new("fileDeleted", Edit),
    Tool::new("appliedDiff", Edit),
    Tool::new("searchFiles", Search),
    Tool::new("listFilesTopLevel", Search).refined_by(lists_names_only),
    Tool::new("listFilesRecursive", Search).refined_by(lists_names_only),
    Tool::new("webFetch", Fetch),
    Tool::new("newTask", Subagent),
    Tool::new("use_mcp_server", Other),
];

/// What sets apart one of the extensions that share Cline's code.
pub trait Extension: Sync + 'static {
    const NAME: &str;
    const TITLE: &str;

    /// The folders that hold a folder for each task.
    fn task_folders(environment: &Environment) -> Vec<PathBuf>;

    /// Whether the task in this folder is its own, wherever that was found.
    fn owns(task: &Path, head: &str) -> bool;

    /// Whether a request's `tokensIn` includes its cached tokens.
    fn counts_cache_as_input(request: &Value, at: Timestamp) -> bool;

    fn unread_logs(_: &Environment) -> Vec<UnreadLogs> {
        Vec::new()
    }
}

pub struct BuiltOnCline<E>(pub E);

pub struct ClineExtension;

pub const CLINE_EXTENSION: BuiltOnCline<ClineExtension> = BuiltOnCline(ClineExtension);

impl Extension for ClineExtension {
    const NAME: &str = "cline-extension";
    const TITLE: &str = "Cline's extension";

    /// Outside VS Code it keeps its tasks beside the CLI's sessions.
    fn task_folders(environment: &Environment) -> Vec<PathBuf> {
        let mut folders = task_folders(environment, "saoudrizwan.claude-dev");
        folders.extend(super::cline::data_folder(environment).map(|data| data.join("tasks")));
        folders
    }

    fn owns(_: &Path, _: &str) -> bool {
        true
    }

    fn counts_cache_as_input(_: &Value, _: Timestamp) -> bool {
        false
    }

    /// No recording shows how these count their cached tokens.
    fn unread_logs(environment: &Environment) -> Vec<UnreadLogs> {
        let folders = task_folders(environment, "kilocode.kilo-code").into_iter();
        folders
            .map(|folder| {
                UnreadLogs::new("the tasks of Kilo's earlier extension", folder, MESSAGES)
            })
            .collect()
    }
}

impl<E: Extension> Source for BuiltOnCline<E> {
    fn name(&self) -> &'static str {
        E::NAME
    }

    fn title(&self) -> &'static str {
        E::TITLE
    }

    fn is_program(&self, _: &str) -> bool {
        false
    }

    fn tools(&self) -> &'static [Tool] {
        TOOLS
    }

    fn log_folders(&self, environment: &Environment) -> Vec<PathBuf> {
        E::task_folders(environment)
    }

    fn unread_logs(&self, environment: &Environment) -> Vec<UnreadLogs> {
        E::unread_logs(environment)
    }

    fn is_log(&self, path: &Path) -> bool {
        path.ends_with(MESSAGES)
    }

    fn recognises(&self, path: &Path, head: &str) -> bool {
        self.is_log(path)
            && head.trim_start().starts_with('[')
            && E::owns(path.parent().unwrap_or(path), head)
    }

    fn layout(&self, _: &Path) -> Layout {
        Layout::Document(|log, _| Box::new(task::TaskDocument::open::<E>(log)))
    }
}
