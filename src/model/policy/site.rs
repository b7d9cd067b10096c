//! Where a folder lies: in which working tree, and in which project.

use crate::model::text::paths::{below, join};

/// A project is a repository with all its worktrees, or else a folder with those below it.
#[derive(Clone, Debug, PartialEq)]
pub struct Site {
    /// As the session names it.
    pub folder: String,
    /// The same with links resolved, as are the others.
    pub real: String,
    /// The top of its working tree. Outside a repository, the folder itself.
    pub top: String,
    /// The top of the repository's main working tree. Outside a repository, the folder itself.
    pub project: String,
    pub is_repository: bool,
}

impl Site {
    /// The folder that stands for this one in the main working tree.
    pub fn in_project(&self) -> String {
        join(&self.project, below(&self.top, &self.real).unwrap_or_default())
    }

    /// The top of the working tree, spelt as the session spells its folder.
    pub fn top_as_named(&self) -> &str {
        let inner = below(&self.top, &self.real).unwrap_or_default();
        self.folder.strip_suffix(inner).map_or(&self.top, |top| top.trim_end_matches('/'))
    }
}
