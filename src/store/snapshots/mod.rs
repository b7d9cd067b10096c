//! Working trees as they were, in a git object store of our own. Files are kept byte for byte, so
//! nothing exports or sends them.
//!
//! A snapshot is two git trees: the files, and notes on what a git tree cannot hold. We walk the
//! working tree ourselves, so that a snapshot of a tree that has not changed starts no process.

mod compare;
mod entry;
mod head;
mod import;
mod listing;
mod manifest;
mod rows;
mod rules;
mod take;
mod versions;
mod walk;

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

pub use self::compare::{Sides, read_raw_diff};
use self::entry::{Entry, Omission};
pub use self::head::Head;
pub use self::import::EMPTY_TREE;
use self::import::Import;
pub use self::rows::SnapshotRow;
pub use self::versions::HeldVersion;
use super::{LockName, SessionKey, Store};
use crate::error::{Error, Result};
use crate::model::changes::content::git_mode;
use crate::model::changes::{Pattern, TreePath};
use crate::model::event::words;
use crate::os::git::Git;
use crate::os::system::{bytes_in, create_private_dir, replace_file, write_private};

/// For what a person has asked for and waits on.
const LONGEST_JOB: Duration = Duration::from_secs(600);
/// Where format 1 kept snapshots, in the user's own repository.
const OLD_REFS: &str = "refs/sb/checkpoints/";
/// Snapshots leave a tenth of the disk free, or this much on a large one. They stop when
/// less than half as much again is left.
const MOST_RESERVED: u64 = 1 << 30;
/// A temporary file that has not been written to for so long belongs to a git that was killed.
const ABANDONED_AFTER: Duration = Duration::from_secs(60);

/// They win over the user's settings, so that no filter or line ending changes a file.
const SETTINGS: &[&str] = &[
    "core.autocrlf=false",
    "core.symlinks=true",
    "core.fileMode=true",
    "core.ignoreCase=false",
    "core.protectNTFS=false",
    "core.sparseCheckout=false",
    "core.splitIndex=false",
    "core.sharedRepository=0600",
    "core.compression=1",
    "gc.auto=0",
    "maintenance.auto=false",
];
const ATTRIBUTES: &str = "* -text -filter -ident !eol !diff !merge !working-tree-encoding\n";

words! {
    /// Why a snapshot was taken.
    #[derive(Default)]
    Occasion {
        #[default]
        Checkpoint = "checkpoint",
        /// A turn begins with a prompt.
        Prompt = "prompt",
        /// The agent acts with no prompt that a hook has seen.
        TurnStart = "turn_start",
        /// Something begins or ends within a turn: a call or a hold.
        Step = "step",
        TurnEnd = "turn_end",
        Undo = "undo",
        /// An undo of some paths only.
        PartialUndo = "partial_undo",
        Restore = "restore",
    }
}

impl Occasion {
    /// Whether `sb` itself changed files then.
    pub fn rewrites_files(self) -> bool {
        matches!(self, Self::Undo | Self::PartialUndo | Self::Restore)
    }
}

#[derive(Clone, Debug, Default)]
pub struct TreeSnapshot {
    /// The git tree of its files.
    pub id: String,
    /// The git tree of its listing and its copies. Empty in format 2.
    pub notes: String,
    pub head: Head,
    /// Paths that are not ignored and still are not in it, each with the reason.
    pub left_out: Vec<String>,
}

/// What running calls would destroy. A snapshot copies those files, even if it would leave them out.
#[derive(Default)]
pub struct AtRisk {
    pub any: Vec<Pattern>,
    /// These spare the files that git ignores.
    pub untracked: Vec<Pattern>,
}

impl AtRisk {
    fn is_empty(&self) -> bool {
        self.any.is_empty() && self.untracked.is_empty()
    }

    fn reaches(&self, ignored_folder: &Path) -> bool {
        self.any.iter().any(|pattern| pattern.reaches(ignored_folder))
    }

    fn covers(&self, top: &Path, entry: &Entry) -> bool {
        if self.is_empty()
            || matches!(entry.omission, Some(Omission::Rebuilt | Omission::GitFolder))
        {
            return false;
        }
        let path = top.join(entry.path.as_path());
        let is_in = |patterns: &[Pattern]| patterns.iter().any(|pattern| pattern.covers(&path));
        is_in(&self.any)
            || !entry.omission.is_some_and(Omission::is_ignored) && is_in(&self.untracked)
    }
}

pub struct Objects {
    folder: PathBuf,
}

impl Objects {
    fn create(&self) -> Result<()> {
        if self.folder.join("HEAD").exists() && self.folder.join("manifests").exists() {
            return Ok(());
        }
        // Format 2 had a cache of another kind.
        let _ = fs::remove_dir_all(self.folder.join("indexes"));
        for part in ["objects", "refs/snapshots", "info", "manifests"] {
            create_private_dir(&self.folder.join(part))?;
        }
        write_private(&self.folder.join("info/attributes"), ATTRIBUTES)?;
        write_private(&self.folder.join("HEAD"), "ref: refs/heads/none\n")
    }

    fn git_with(&self, git: Git) -> Git {
        SETTINGS
            .iter()
            .fold(git.with("--git-dir", &self.folder), |git, setting| git.with("-c", setting))
    }

    pub fn git(&self) -> Git {
        self.git_with(Git::new(&self.folder, LONGEST_JOB))
    }

    fn reference(&self, id: &str) -> Result<PathBuf> {
        if id.is_empty() || !id.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            return Err(Error::Invalid("the checkpoint's snapshot is not a git object".into()));
        }
        Ok(self.folder.join("refs/snapshots").join(id))
    }

    pub fn has(&self, id: &str) -> Result<bool> {
        Ok(self.reference(id)?.exists())
    }

    /// Keeps a tree from being pruned while a row names it.
    fn keep(&self, id: &str, is_durable: bool) -> Result<()> {
        let reference = self.reference(id)?;
        if reference.exists() {
            Ok(())
        } else if is_durable {
            replace_file(&reference, &format!("{id}\n"))
        } else {
            write_private(&reference, format!("{id}\n"))
        }
    }

    /// How many bytes may still be stored. Fails if none, well before the disk is full.
    fn room(&self) -> Result<u64> {
        let disk = rustix::fs::statvfs(&self.folder)
            .map_err(|cause| Error::file("measure", &self.folder)(cause.into()))?;
        let reserved = (disk.f_blocks.saturating_mul(disk.f_frsize) / 10).min(MOST_RESERVED);
        let free = disk.f_bavail.saturating_mul(disk.f_frsize);
        // Git may hold a file twice for a moment, in a pack and loose.
        let spare = free.checked_sub(reserved).filter(|spare| *spare > reserved / 2);
        spare.map(|spare| spare / 2).ok_or_else(|| {
            Error::Invalid(format!(
                "snapshots have stopped, since the disk of {} has only {} free",
                self.folder.display(),
                bytesize::ByteSize(free).display().si()
            ))
        })
    }

    /// Why no snapshot can be taken now, if the disk is the cause.
    pub fn lack_of_room(&self) -> Option<Error> {
        if self.folder.exists() { self.room().err() } else { None }
    }

    /// Removes what a git that was killed has left behind.
    fn sweep(&self) {
        let folders = [self.folder.clone(), self.folder.join("objects/pack")];
        for file in folders.iter().flat_map(fs::read_dir).flatten().flatten() {
            let name = file.file_name();
            let is_temporary = ["tmp_", "fast_import_crash_"]
                .iter()
                .any(|it| name.to_string_lossy().starts_with(it));
            let written_at = || file.metadata().and_then(|it| it.modified());
            if is_temporary
                && written_at().is_ok_and(|at| at.elapsed().is_ok_and(|age| age > ABANDONED_AFTER))
            {
                let _ = fs::remove_file(file.path());
            }
        }
    }

    /// Puts contents on the disk for good. Returns their ids, and a tree that has them all.
    pub fn store(&self, contents: &[&[u8]]) -> Result<(Vec<String>, String)> {
        self.create()?;
        let mut import = Import::start(self, true)?;
        for content in contents {
            import.blob(content.len() as u64, *content)?;
        }
        let ids: Vec<_> = import.ids()?.iter().map(ToString::to_string).collect();
        let names: Vec<_> = ids.iter().map(|id| TreePath::from(id.as_str())).collect();
        let files = names.iter().zip(&ids).map(|(name, id)| (name, git_mode(0), id.clone()));
        let tree = import.tree("", [], files)?;
        import.finish()?;
        Ok((ids, tree))
    }

    /// The contents with these ids, in order.
    pub fn read(&self, ids: &[&str]) -> Result<Vec<Vec<u8>>> {
        let contents = self.git().contents(ids)?.into_iter().zip(ids);
        contents
            .map(|(content, id)| {
                content.ok_or_else(|| Error::Store(format!("the snapshots lack the object {id}")))
            })
            .collect()
    }

    /// The commit that was checked out, for a snapshot that is itself a commit on top of that.
    pub fn parent_of(&self, id: &str) -> Option<String> {
        let text =
            String::from_utf8(self.git().run(&["cat-file", "commit", id], &[]).ok()?).ok()?;
        text.lines().find_map(|line| line.strip_prefix("parent ")).map(str::to_owned)
    }

    /// Writes every file of a snapshot into `target`.
    pub fn restore(&self, id: &str, target: &Path) -> Result<()> {
        let scratch = tempfile::tempdir_in(&self.folder)
            .map_err(Error::file("create a folder in", &self.folder))?;
        let git = self.git().with("--work-tree", target).with_index(scratch.path().join("index"));
        git.run(&["read-tree", id], &[])?;
        git.run(&["-C", &target.to_string_lossy(), "checkout-index", "--all", "--force"], &[])?;
        Ok(())
    }

    /// Takes those of `wanted` that the repository at `folder` has, and then removes all our refs from it.
    pub fn move_from(&self, folder: &Path, wanted: &[String]) -> Result<()> {
        let theirs = Git::new(folder, LONGEST_JOB);
        let found =
            theirs.run(&["cat-file", "--batch-check"], (wanted.join("\n") + "\n").as_bytes())?;
        let found = String::from_utf8_lossy(&found);
        let commits: Vec<_> =
            found.lines().filter_map(|line| Some(line.split_once(" commit ")?.0)).collect();
        if !commits.is_empty() {
            self.create()?;
            let source = folder.join(theirs.line(&["rev-parse", "--git-common-dir"])?);
            let refspecs: String =
                commits.iter().map(|id| format!("{id}:refs/snapshots/{id}\n")).collect();
            let git = self
                .git()
                .with("-c", "protocol.file.allow=always")
                .with("-c", "protocol.version=2");
            git.run(
                &[
                    "fetch",
                    "--quiet",
                    "--depth=1",
                    "--no-tags",
                    "--stdin",
                    &source.to_string_lossy(),
                ],
                refspecs.as_bytes(),
            )?;
        }
        let deletions =
            theirs.run(&["for-each-ref", "--format=delete %(refname)", OLD_REFS], &[])?;
        if !deletions.is_empty() {
            theirs.run(&["update-ref", "--stdin"], &deletions)?;
        }
        Ok(())
    }

    fn keep_only(&self, wanted: &HashSet<String>) -> Result<()> {
        let references =
            fs::read_dir(self.folder.join("refs/snapshots")).into_iter().flatten().flatten();
        let (kept, unused): (Vec<_>, Vec<_>) =
            references.partition(|it| wanted.contains(&*it.file_name().to_string_lossy()));
        if kept.is_empty() && self.folder.exists() {
            // Without this file it is no store, so a deletion that is cut short leaves none that seems whole.
            let _ = fs::remove_file(self.folder.join("HEAD"));
            return fs::remove_dir_all(&self.folder).map_err(Error::file("remove", &self.folder));
        }
        if kept.is_empty() {
            return Ok(());
        }
        // Git does not know our manifests, which may name what is about to go.
        let manifests = fs::read_dir(self.folder.join("manifests")).into_iter().flatten().flatten();
        for file in manifests.chain(unused).map(|entry| entry.path()) {
            fs::remove_file(&file).map_err(Error::file("remove", &file))?;
        }
        self.git().run(&["repack", "-a", "-d", "-q", "-n", "--no-write-bitmap-index"], &[])?;
        self.git().run(&["prune", "--expire=now"], &[])?;
        Ok(())
    }

    pub fn bytes(&self) -> u64 {
        bytes_in(&self.folder)
    }

    /// The size on disk of the objects that these trees hold, and the `others` do not.
    pub fn bytes_only_in(&self, trees: &[String], others: &[String]) -> Result<u64> {
        let held = |trees: &[String]| -> Result<HashSet<String>> {
            let stored = trees.iter().filter(|id| self.has(id).unwrap_or(false));
            let input: String = stored.map(|id| format!("{id}\n")).collect();
            if input.is_empty() {
                return Ok(HashSet::new());
            }
            let arguments = ["rev-list", "--objects", "--no-object-names", "--stdin"];
            let printed = self.git().run(&arguments, input.as_bytes())?;
            Ok(String::from_utf8_lossy(&printed).lines().map(str::to_owned).collect())
        };
        let own = held(trees)?;
        if own.is_empty() {
            return Ok(0);
        }
        let input: String = own.difference(&held(others)?).map(|id| format!("{id}\n")).collect();
        let sizes =
            self.git().run(&["cat-file", "--batch-check=%(objectsize:disk)"], input.as_bytes())?;
        Ok(String::from_utf8_lossy(&sizes)
            .lines()
            .filter_map(|size| size.parse::<u64>().ok())
            .sum())
    }
}

impl Store {
    pub fn objects(&self) -> Objects {
        Objects { folder: self.state_dir.join("snapshots") }
    }

    /// Takes a snapshot of the working tree at `top`. It is kept only once a row names it, so the
    /// caller shares [`LockName::Snapshots`] until then.
    pub fn take_snapshot(&self, top: &str, at_risk: &AtRisk) -> Result<TreeSnapshot> {
        let objects = self.objects();
        objects.create()?;
        take::take(&objects, Path::new(top), at_risk)
    }

    /// Every tree that a row names, with the session of that row.
    pub fn snapshot_trees(&self) -> Result<Vec<(SessionKey, String)>> {
        let sql = "SELECT session, tree FROM snapshots WHERE tree != '' \
                   UNION SELECT session, notes FROM snapshots WHERE notes != '' \
                   UNION SELECT session, kept FROM snapshots WHERE kept IS NOT NULL";
        self.db.all(sql, [], |row| Ok((SessionKey(row.get(0)?), row.get(1)?)))
    }

    /// The checkpoints that were kept in the repository of `folder`, and not yet here.
    pub fn snapshots_kept_in(&self, folder: &str) -> Result<Vec<String>> {
        let sql = "SELECT DISTINCT tree FROM snapshots s JOIN usage_accounts a USING (session) WHERE top IS NULL AND cwd = ?";
        self.db.all(sql, [folder], |row| row.get(0))
    }

    /// Gives back the space of those that no session has any more.
    pub fn drop_unused_snapshots(&self) -> Result<()> {
        let _alone = self.own(LockName::Snapshots)?;
        let wanted = self.snapshot_trees()?.into_iter().map(|(_, tree)| tree).collect();
        self.objects().keep_only(&wanted)
    }
}
