//! Working trees as they were, in a git object store of our own. Files are kept byte for byte, so
//! nothing exports or sends them.

mod take;
mod turns;

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rusqlite::params;

pub use self::turns::{FileChange, SnapshotRow, TreeChange};
use super::{LockName, SessionKey, Store};
use crate::error::{Error, Result};
use crate::model::event::{Timestamp, words};
use crate::os::git::Git;
use crate::os::system::{create_private_dir, write_private};

/// For what a person has asked for and waits on.
const LONGEST_JOB: Duration = Duration::from_secs(600);
/// Where snapshots used to be kept, in the user's own repository.
const OLD_REFS: &str = "refs/sb/checkpoints/";

/// They win over the user's and the repository's settings, so that no filter or line ending changes a file.
const SETTINGS: &[&str] = &[
    "core.autocrlf=false",
    "core.symlinks=true",
    "core.fileMode=true",
    "core.ignoreStat=false",
    "core.sparseCheckout=false",
    "core.splitIndex=false",
    "core.untrackedCache=false",
    "core.sharedRepository=0600",
    "core.compression=1",
    "index.sparse=false",
    "index.skipHash=true",
    "gc.auto=0",
    "maintenance.auto=false",
];
const ATTRIBUTES: &str = "* -text -filter -ident !eol !diff !merge !working-tree-encoding\n";

words! {
    /// Why a snapshot was taken.
    Occasion { Checkpoint = "checkpoint", TurnStart = "turn_start", TurnEnd = "turn_end", BeforeUndo = "before_undo", AfterUndo = "after_undo" }
}

#[derive(Clone, Debug)]
pub struct TreeSnapshot {
    /// Its place among the stored ones.
    pub row: i64,
    /// A git tree.
    pub id: String,
    /// The commit that was checked out.
    pub head: Option<String>,
    /// Paths that are not ignored and still are not in it, each with the reason.
    pub left_out: Vec<String>,
}

pub struct Objects {
    folder: PathBuf,
}

impl Objects {
    fn create(&self) -> Result<()> {
        if self.folder.join("HEAD").exists() {
            return Ok(());
        }
        for part in ["objects", "refs/snapshots", "info", "indexes"] {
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
        git.run(&["-C", &target.to_string_lossy(), "checkout-index", "--all", "--force"], &[])
            .map(drop)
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
        // Git does not know our indexes, which may name what is about to go.
        let indexes = fs::read_dir(self.folder.join("indexes")).into_iter().flatten().flatten();
        for file in indexes.chain(unused).map(|entry| entry.path()) {
            fs::remove_file(&file).map_err(Error::file("remove", &file))?;
        }
        self.git().run(&["repack", "-a", "-d", "-q", "-n", "--no-write-bitmap-index"], &[])?;
        self.git().run(&["prune", "--expire=now"], &[]).map(drop)
    }

    pub fn bytes(&self) -> u64 {
        let entries = walkdir::WalkDir::new(&self.folder)
            .into_iter()
            .flatten()
            .flat_map(|entry| entry.metadata());
        entries.filter(fs::Metadata::is_file).map(|file| file.len()).sum()
    }
}

impl Store {
    pub fn objects(&self) -> Objects {
        Objects { folder: self.state_dir.join("snapshots") }
    }

    /// Takes a snapshot of the working tree at `top`, and keeps it for as long as the session.
    pub fn take_snapshot(
        &self,
        session: SessionKey,
        top: &str,
        occasion: Occasion,
        at: Timestamp,
    ) -> Result<TreeSnapshot> {
        let _in_use = self.share(LockName::Snapshots)?;
        let objects = self.objects();
        objects.create()?;
        let mut snapshot = take::take(&objects, Path::new(top), &self.state_dir)?;
        write_private(&objects.reference(&snapshot.id)?, &format!("{}\n", snapshot.id))?;
        let sql = "INSERT INTO snapshots (session, after_seq, occasion, tree, top, head, left_out, taken_at) VALUES (?, ?, ?, ?, ?, ?, ?, ?) RETURNING id";
        let left_out = super::database::to_json(&snapshot.left_out)?;
        let row = self.write(super::Write::Prompt, || {
            let row = params![
                session.0,
                self.last_seq()?,
                occasion.as_str(),
                snapshot.id,
                top,
                snapshot.head,
                left_out,
                at
            ];
            self.db.one(sql, row, |row| row.get(0))
        })?;
        snapshot.row = row.unwrap_or_default();
        Ok(snapshot)
    }

    /// The checkpoints that were kept in the repository of `folder`, and not yet here.
    pub fn snapshots_kept_in(&self, folder: &str) -> Result<Vec<String>> {
        let sql = "SELECT DISTINCT tree FROM snapshots s JOIN usage_accounts a USING (session) WHERE top IS NULL AND cwd = ?";
        self.db.all(sql, [folder], |row| row.get(0))
    }

    /// Gives back the space of those that no session has any more.
    pub fn drop_unused_snapshots(&self) -> Result<()> {
        let _alone = self.own(LockName::Snapshots)?;
        let wanted = self.db.all("SELECT DISTINCT tree FROM snapshots", [], |row| row.get(0))?;
        self.objects().keep_only(&wanted.into_iter().collect())
    }
}
