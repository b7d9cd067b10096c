//! What changed in a working tree between two snapshots, and whose change that is.
//!
//! A difference between snapshots shows only that somebody wrote. It becomes the agent's through
//! evidence ([`Activity`]), and without evidence it is [`Owner::Unsure`]. These types are stored as
//! JSON, so a field that is added needs a default.

mod activity;
pub mod content;
pub mod git_state;
mod path;
mod pattern;

use serde::{Deserialize, Serialize};

pub use self::activity::{Activity, CallSpan, OpenCall, Writer};
pub use self::path::TreePath;
pub use self::pattern::Pattern;
use crate::model::event::Timestamp;
use crate::model::words::words;

words! {
    /// Who made a change.
    #[derive(Default)]
    Owner {
        /// The session itself, or one of its subagents.
        #[default]
        Agent = "agent",
        /// It happened while the agent was held or waited for a person.
        User = "user",
        /// A call of another session names the file.
        OtherSession = "other_session",
        /// It came with commits that the session did not make.
        Commits = "commits",
        /// Nothing shows whose it is.
        Unsure = "unsure",
    }
}

/// One state of a file, link or folder.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Version {
    /// Its type and permissions, as `stat` gives them.
    pub mode: u32,
    /// Its content among the stored objects. Empty for a folder.
    pub id: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct FileChange {
    pub path: TreePath,
    pub before: Option<Version>,
    pub after: Option<Version>,
    #[serde(default)]
    pub owner: Owner,
    /// A call of the session names it, which is stronger evidence than the time of the change.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_named: bool,
    /// Its new content may be older than the change, and nowhere else.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub may_be_only_copy: bool,
    /// A checkout or a merge changed it, and the commits' part cannot be told from the rest.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_mixed_with_commits: bool,
}

words! {
    /// What became of a file that no snapshot holds.
    Fate {
        /// It is gone.
        Deleted = "deleted",
        /// It is shorter than it was, so some of it is gone.
        Shrunk = "shrunk",
        /// It differs in some other way.
        Changed = "changed",
        /// It is new.
        Created = "created",
    }
}

/// A change that is known to have happened, and that cannot be shown or undone.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Unsaved {
    pub path: String,
    pub fate: Fate,
    /// Why no snapshot holds it.
    pub reason: String,
    /// How large it was, if some of it is gone and is not known to be elsewhere in the tree.
    pub lost_bytes: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Commit {
    pub id: String,
    pub subject: String,
}

/// What happened to one working tree in one stretch of time.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct TreeChange {
    /// A path stands more than once if its change has several owners, the earlier part first.
    pub files: Vec<FileChange>,
    pub folders: Vec<FileChange>,
    pub unsaved: Vec<Unsaved>,
    /// How many more there were than `unsaved` names.
    pub more_unsaved: u64,
    /// Those that the session made.
    pub commits: Vec<Commit>,
    /// When the stretch began. Format 2 has none, and knows only git's two modes.
    pub since: Option<Timestamp>,
    /// Format 2: paths that differ too, with no versions.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub doubtful: Vec<String>,
    /// Format 2: another session worked in the same tree meanwhile.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shared_with: Option<String>,
}

impl TreeChange {
    pub fn is_empty(&self) -> bool {
        self.files.is_empty()
            && self.folders.is_empty()
            && self.unsaved.is_empty()
            && self.commits.is_empty()
    }
}
