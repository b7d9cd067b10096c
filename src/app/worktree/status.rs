//! Reads `git status`.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use crate::error::Result;
use crate::model::changes::TreePath;
use crate::model::event::stable_hash;
use crate::os::git::{Git, fields};

#[derive(Default)]
pub struct Status {
    /// None before the first commit.
    pub head: Option<String>,
    pub branch: Option<String>,
    pub upstream: Option<String>,
    /// Tracked files that differ from HEAD, staged or not.
    pub changed: Vec<TreePath>,
    /// Some file has been staged, and changed again since.
    pub has_staged_versions: bool,
    /// Those that a merge or a rebase has left in conflict.
    pub unmerged: Vec<TreePath>,
    /// A repository within the tree is one entry, which ends in a slash.
    pub untracked: Vec<TreePath>,
    /// Differs once any of this does, or one of these files.
    pub fingerprint: u64,
}

impl Status {
    pub fn read(git: &Git, top: &str) -> Result<Self> {
        let printed = git.run(
            &[
                "status",
                "--porcelain=v2",
                "--branch",
                "--no-renames",
                "--ignore-submodules=dirty",
                "--untracked-files=all",
                "-z",
            ],
            &[],
        )?;
        let mut status = Self::default();
        for entry in fields(&printed) {
            let path = |words_before: usize| {
                let last = entry.splitn(words_before + 1, |byte| *byte == b' ').last();
                TreePath(last.unwrap_or_default().to_vec())
            };
            match entry[0] {
                b'#' => status.take_header(&String::from_utf8_lossy(entry)),
                b'1' => {
                    status.has_staged_versions |=
                        entry.get(2..4).is_some_and(|xy| !xy.contains(&b'.'));
                    status.changed.push(path(8));
                }
                b'u' => status.unmerged.push(path(10)),
                b'?' => status.untracked.push(path(1)),
                _ => {}
            }
        }
        let stamp = |path: &TreePath| {
            let facts = Path::new(top).join(path.as_path()).symlink_metadata().ok()?;
            Some((facts.len(), facts.ctime(), facts.ctime_nsec()))
        };
        let stamps: Vec<_> = status.paths().map(stamp).collect();
        status.fingerprint =
            stable_hash(&[&String::from_utf8_lossy(&printed), &format!("{stamps:?}")]);
        Ok(status)
    }

    fn take_header(&mut self, line: &str) {
        match line.split(' ').collect::<Vec<_>>()[..] {
            [_, "branch.oid", id] if id != "(initial)" => self.head = Some(id.into()),
            [_, "branch.head", name] if name != "(detached)" => self.branch = Some(name.into()),
            [_, "branch.upstream", name] => self.upstream = Some(name.into()),
            _ => {}
        }
    }

    pub fn paths(&self) -> impl Iterator<Item = &TreePath> {
        self.changed.iter().chain(&self.unmerged).chain(&self.untracked)
    }

    /// Takes out and returns the untracked files that no commit of ours may have: those that were
    /// `copied` in as ignored, those named like a secret, and other repositories.
    pub fn set_aside(&mut self, copied: &[TreePath]) -> Vec<TreePath> {
        let copied = std::collections::HashSet::<_>::from_iter(copied);
        let is_private = |path: &mut TreePath| {
            copied.contains(path) || path.is_named_as_secret() || path.0.ends_with(b"/")
        };
        self.untracked.extract_if(.., is_private).collect()
    }

    pub fn is_dirty(&self) -> bool {
        self.paths().next().is_some()
    }
}
