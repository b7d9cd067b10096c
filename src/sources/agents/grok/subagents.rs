//! A subagent's folder is a sibling of its parent's. Only the parent's says that the two belong together.

use std::path::{Path, PathBuf};

use crate::sources::kit::files::{entries, name_of, recent_folders};

/// Subagents start subagents, but not this deep.
const DEEPEST: usize = 8;

/// The folder of a session. One in a worktree is filed under another working folder than its parent.
pub fn folder_of(sessions: &Path, id: &str) -> Option<PathBuf> {
    entries(sessions).into_iter().map(|project| project.join(id)).find(|folder| folder.is_dir())
}

/// The folder of the live session that started the subagent in `folder`.
pub fn parent_of(folder: &Path) -> Option<PathBuf> {
    let own_project = folder.parent()?;
    let projects = [own_project.to_owned()].into_iter().chain(entries(own_project.parent()?));
    let mut sessions = projects.flat_map(|project| recent_folders(&project).collect::<Vec<_>>());
    sessions.find(|session| session.join("subagents").join(name_of(folder)).is_dir())
}

pub fn is_subagent(summary: &serde_json::Value) -> bool {
    summary["session_kind"].as_str().is_some_and(|kind| kind.starts_with("subagent"))
}

/// `folder` and those of the sessions above it, the top-level one last.
pub fn lineage(folder: &Path) -> Vec<PathBuf> {
    let above = |folder: &PathBuf| {
        if is_subagent(&super::summary_of(folder)) { parent_of(folder) } else { None }
    };
    std::iter::successors(Some(folder.to_owned()), above).take(DEEPEST).collect()
}

/// The folders of the subagents that the session in `folder` has started.
pub fn children(folder: &Path) -> Vec<PathBuf> {
    entries(&folder.join("subagents"))
        .iter()
        .filter_map(|noted| child(folder, name_of(noted)))
        .collect()
}

pub fn child(parent: &Path, id: &str) -> Option<PathBuf> {
    let sibling = parent.with_file_name(id);
    if sibling.is_dir() { Some(sibling) } else { folder_of(parent.parent()?.parent()?, id) }
}
