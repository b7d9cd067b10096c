//! What a git tree cannot say of a working tree: permissions, folders, and the files that it leaves out.
//!
//! Without it, a file that a snapshot lacks could not be told from one that did not exist. It is
//! stored as JSON beside each snapshot, so a field that is added needs a default.

use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};

use super::entry::{Entry, Omission};
use crate::model::changes::content::{LINK_MODE, git_mode};
use crate::model::changes::{TreePath, Version};

/// A file that is left out, or a folder whose files are not listed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Omitted {
    pub why: Omission,
    /// Zero, like the next three, where changes are not followed.
    pub mode: u32,
    pub size: u64,
    pub modified: i64,
    pub inode: u64,
    /// Its content, if a call put it at risk.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub copy: Option<String>,
}

impl Omitted {
    pub fn version(&self) -> Option<Version> {
        Some(Version { mode: self.mode, id: self.copy.clone()? })
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Listing {
    /// The commonest mode for each that git knows.
    usual_modes: BTreeMap<u32, u32>,
    #[serde(with = "pairs")]
    pub unusual_modes: BTreeMap<TreePath, u32>,
    /// Those whose files are listed, with their modes.
    #[serde(with = "pairs")]
    pub folders: BTreeMap<TreePath, u32>,
    #[serde(with = "pairs")]
    pub omitted: BTreeMap<TreePath, Omitted>,
    /// Files that were moved in from a place that no snapshot holds, with their inodes.
    #[serde(with = "pairs")]
    pub older: BTreeMap<TreePath, u64>,
}

impl Listing {
    /// `is_copied` says which of the omitted files it is to have the content of.
    pub fn of(entries: &[Entry], is_copied: impl Fn(&Entry) -> bool) -> Self {
        let mut counts = HashMap::<u32, usize>::new();
        // Neighbours mostly agree, which spares a look-up for each file.
        for run in entries.chunk_by(|a, b| a.stamp.mode == b.stamp.mode) {
            if run[0].stamp.has_content() && run[0].stamp.mode != LINK_MODE {
                *counts.entry(run[0].stamp.mode).or_default() += run.len();
            }
        }
        let mut modes: Vec<_> = counts.into_iter().map(|(mode, count)| (count, mode)).collect();
        modes.sort_unstable();
        let mut listing = Self {
            usual_modes: modes.into_iter().map(|(_, mode)| (git_mode(mode), mode)).collect(),
            ..Self::default()
        };
        for entry in entries {
            listing.add(entry, &is_copied);
        }
        listing
    }

    fn add(&mut self, entry: &Entry, is_copied: impl Fn(&Entry) -> bool) {
        let stamp = entry.stamp;
        let path = || entry.path.clone();
        if entry.is_older {
            self.older.insert(path(), stamp.inode);
        }
        match entry.omission {
            None | Some(Omission::Ignored) if stamp.is_folder() => {
                self.folders.insert(path(), stamp.mode);
            }
            None if stamp.mode == self.usual_mode(git_mode(stamp.mode)) => {}
            None => {
                self.unusual_modes.insert(path(), stamp.mode);
            }
            Some(why)
                if stamp.is_folder() || matches!(why, Omission::Rebuilt | Omission::GitFolder) =>
            {
                let omitted = Omitted { why, mode: 0, size: 0, modified: 0, inode: 0, copy: None };
                self.omitted.insert(path(), omitted);
            }
            Some(why) => {
                let copy = if is_copied(entry) { entry.id.map(|id| id.to_string()) } else { None };
                let omitted = Omitted {
                    why,
                    mode: stamp.mode,
                    size: stamp.size,
                    modified: stamp.modified,
                    inode: stamp.inode,
                    copy,
                };
                self.omitted.insert(path(), omitted);
            }
        }
    }

    fn usual_mode(&self, in_git: u32) -> u32 {
        self.usual_modes.get(&in_git).copied().unwrap_or(in_git)
    }

    /// Whether any file in both trees may have other permissions with no word of it in either.
    pub fn has_other_usual_modes(&self, other: &Self) -> bool {
        self.usual_modes.iter().any(|(in_git, mode)| {
            other.usual_modes.get(in_git).is_some_and(|others| others != mode)
        })
    }

    /// A version from the git tree, with its real permissions.
    pub fn with_real_mode(&self, path: &TreePath, version: Version) -> Version {
        let unusual = self.unusual_modes.get(path).copied();
        Version { mode: unusual.unwrap_or_else(|| self.usual_mode(version.mode)), ..version }
    }

    /// Whether it lies in a folder whose files are not listed, so that nothing is known of it.
    pub fn hides(&self, path: &TreePath) -> bool {
        path.parents().any(|folder| self.omitted.get(&folder).is_some_and(|it| it.mode == 0))
    }
}

/// A map as a list, since a key in JSON cannot be bytes.
mod pairs {
    use super::*;

    pub fn serialize<S: serde::Serializer, T: Serialize>(
        map: &BTreeMap<TreePath, T>,
        serializer: S,
    ) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(map)
    }

    pub fn deserialize<'de, D: serde::Deserializer<'de>, T: Deserialize<'de>>(
        deserializer: D,
    ) -> Result<BTreeMap<TreePath, T>, D::Error> {
        Vec::<(TreePath, T)>::deserialize(deserializer).map(BTreeMap::from_iter)
    }
}
