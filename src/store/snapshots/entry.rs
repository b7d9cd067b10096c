//! One file, link or folder, as a walk of the working tree finds it.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::model::changes::TreePath;
use crate::model::changes::content::{FILE_MODE, FOLDER_MODE, LINK_MODE, PERMISSIONS};
use crate::model::event::words;

const NANOS: i64 = 1_000_000_000;

words! {
    /// Why a path is not in a snapshot.
    Omission {
        Ignored = "ignored",
        Rebuilt = "rebuilt",
        Crowded = "crowded",
        Secret = "secret",
        LargeUntracked = "large_untracked",
        Huge = "huge",
        OverBudget = "over_budget",
        NoRoom = "no_room",
        Unreadable = "unreadable",
        Worktree = "worktree",
        GitFolder = "git_folder",
    }
}

impl Omission {
    pub fn explain(self) -> &'static str {
        match self {
            Self::Ignored => "git ignores it",
            Self::Rebuilt => "it can be built again",
            Self::Crowded => "ignored, with too many files to list",
            Self::Secret => "untracked, and named like a secret",
            Self::LargeUntracked => "untracked, and over 10 MiB",
            Self::Huge => "over 100 MiB",
            Self::OverBudget => "there was too much to store at once",
            Self::NoRoom => "the disk of the snapshots is nearly full",
            Self::Unreadable => "it cannot be read",
            Self::Worktree => "another worktree",
            Self::GitFolder => "git's own files",
        }
    }

    /// Whether git ignores it too, so that nobody expects it in a snapshot.
    pub fn is_ignored(self) -> bool {
        matches!(self, Self::Ignored | Self::Rebuilt | Self::Crowded | Self::GitFolder)
    }
}

/// What `stat` says of a file. While that stays the same, so does its content.
#[derive(Clone, Copy, Debug, Default, PartialEq, Hash, Serialize, Deserialize)]
pub struct Stamp {
    pub mode: u32,
    pub size: u64,
    pub inode: u64,
    /// In nanoseconds since 1970.
    #[serde(with = "postcard::fixint::le")]
    pub modified: i64,
    #[serde(with = "postcard::fixint::le")]
    pub changed: i64,
}

impl Stamp {
    pub fn of(file: &Metadata) -> Self {
        Self {
            mode: if file.is_symlink() { LINK_MODE } else { file.mode() },
            size: file.len(),
            inode: file.ino(),
            modified: file.mtime().saturating_mul(NANOS).saturating_add(file.mtime_nsec()),
            changed: file.ctime().saturating_mul(NANOS).saturating_add(file.ctime_nsec()),
        }
    }

    /// A number that changes when any of these files does, or comes or goes.
    pub fn of_all(files: impl IntoIterator<Item = impl AsRef<Path>>) -> u64 {
        use std::hash::{Hash, Hasher};
        let mut hasher = xxhash_rust::xxh3::Xxh3Default::new();
        for file in files {
            file.as_ref().metadata().ok().map(|it| Self::of(&it)).hash(&mut hasher);
        }
        hasher.finish()
    }

    pub fn is_folder(&self) -> bool {
        self.mode & !PERMISSIONS == FOLDER_MODE
    }

    /// It is no folder, socket, pipe or device.
    pub fn has_content(&self) -> bool {
        matches!(self.mode & !PERMISSIONS, FILE_MODE | LINK_MODE)
    }

    /// The file system's clock ticks slowly, so a second write just after `read_at` may leave the stamp as it is.
    pub fn was_settled_at(&self, read_at: i64) -> bool {
        let tick = if self.changed % NANOS == 0 { 2 * NANOS } else { NANOS / 50 };
        self.changed.abs_diff(read_at) > tick.unsigned_abs()
    }
}

/// A file, link or folder.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub path: TreePath,
    pub stamp: Stamp,
    /// An ignore rule matches it, which counts only if it is untracked.
    pub matches_rule: bool,
    /// None where it makes no difference.
    pub is_tracked: Option<bool>,
    /// Why it is not in the snapshot's tree. Such a folder is listed unless the reason says otherwise.
    pub omission: Option<Omission>,
    /// Its content among the objects, if that has been stored.
    pub id: Option<ObjectId>,
    /// It was moved here from a place that no snapshot holds.
    pub is_older: bool,
}

impl Entry {
    pub fn is_in_tree(&self) -> bool {
        self.omission.is_none() && !self.stamp.is_folder()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct ObjectId([u8; 20]);

impl ObjectId {
    pub fn parse(hex: &str) -> Option<Self> {
        let mut bytes = [0; 20];
        for (at, byte) in bytes.iter_mut().enumerate() {
            *byte = u8::from_str_radix(hex.get(2 * at..2 * at + 2)?, 16).ok()?;
        }
        Some(Self(bytes))
    }
}

impl std::fmt::Display for ObjectId {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.iter().try_for_each(|byte| write!(f, "{byte:02x}"))
    }
}
