//! What an agent changed, and taking that back.
//!
//! `follow` takes a snapshot whenever something that may write begins or ends, and records whose
//! each difference is. `timeline` reads those stretches back, less what other sessions may have
//! written. `diff`, `undo` and `restore` work from that, and only `rewrite` touches the user's files.

mod calls;
mod commits;
mod diff;
mod follow;
mod interval;
mod recorded;
mod restore;
mod rewrite;
mod rivals;
mod sheet;
mod steps;
mod stretch;
mod timeline;
mod totals;
mod trees;
mod undo;
pub mod verdicts;

pub use diff::{Diff, FileDiff, diff, paths_written, some_of};
pub use follow::{Moment, follow};
pub use restore::{FileVersion, Restoration, list_versions, plan_restore, restore};
pub use rewrite::check_agreed;
pub use sheet::{
    FileList, ListedFile, Mark, comments_in_words, hunks, is_on_same_line, list_files, mark,
};
pub use steps::Paths;
pub use timeline::{files_changed_since, is_at_work};
pub use totals::inherit;
pub use trees::is_covered;
pub use undo::{UndoKind, Undoing, plan_undo, undo};
