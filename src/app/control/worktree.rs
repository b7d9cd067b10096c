//! Snapshots of a git working tree, and new worktrees made from them.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use crate::error::{Error, Result};

/// An agent or a person waits for a snapshot, so a huge tree goes without.
const LONGEST_SNAPSHOT: Duration = Duration::from_secs(10);
const LONGEST_CHECKOUT: Duration = Duration::from_secs(600);

struct Git<'a> {
    folder: &'a Path,
    /// An index of our own, so that the user's is left alone.
    index: Option<&'a Path>,
    deadline: Instant,
}

impl<'a> Git<'a> {
    fn new(folder: &'a Path, timeout: Duration) -> Self {
        Self { folder, index: None, deadline: Instant::now() + timeout }
    }

    fn run(&self, arguments: &[&str]) -> Result<String> {
        let failed =
            |cause: &str| Error::Invalid(format!("git {} in {}: {cause}", arguments[0], self.folder.display()));
        let run = || {
            let (out, errors) = (tempfile::NamedTempFile::new()?, tempfile::NamedTempFile::new()?);
            let mut command = Command::new("git");
            command.args([
                "-c",
                "core.fsmonitor=false",
                "-c",
                "core.hooksPath=/dev/null",
                "-c",
                "core.splitIndex=false",
            ]);
            command.args(["-c", "user.name=sb", "-c", "user.email=sb@localhost"]).args(arguments);
            command
                .current_dir(self.folder)
                .env_remove("GIT_DIR")
                .env_remove("GIT_WORK_TREE")
                .env_remove("GIT_INDEX_FILE");
            command.envs(self.index.map(|index| ("GIT_INDEX_FILE", index)));
            let mut child = command.stdin(Stdio::null()).stdout(out.reopen()?).stderr(errors.reopen()?).spawn()?;
            while child.try_wait()?.is_none() {
                if Instant::now() >= self.deadline {
                    return child.kill().and_then(|()| child.wait()).map(|_| Err(failed("it took too long")));
                }
                std::thread::sleep(Duration::from_millis(1));
            }
            let is_done = child.wait()?.success();
            let printed = std::fs::read(if is_done { out.path() } else { errors.path() })?;
            let printed = String::from_utf8_lossy(&printed).trim_end_matches('\n').to_owned();
            Ok(if is_done { Ok(printed) } else { Err(failed(&printed)) })
        };
        run().map_err(|error: std::io::Error| failed(&error.to_string()))?
    }
}

/// Commits every file that git does not ignore, and leaves the index, HEAD and files alone.
/// None outside a git project.
pub fn snapshot(folder: &Path) -> Result<Option<String>> {
    if !folder.ancestors().any(|folder| folder.join(".git").exists()) {
        return Ok(None);
    }
    let scratch = tempfile::tempdir().map_err(Error::file("create a folder in", &std::env::temp_dir()))?;
    let (git, index) = (Git::new(folder, LONGEST_SNAPSHOT), scratch.path().join("index"));
    // A copy of the index spares reading the files that have not changed. It keeps its time,
    // by which git tells which of its entries to trust.
    let own_index = folder.join(git.run(&["rev-parse", "--git-path", "index"])?);
    if let Ok(modified) = own_index.metadata().and_then(|metadata| metadata.modified()) {
        let copied = std::fs::copy(&own_index, &index).and_then(|_| std::fs::File::open(&index));
        copied.and_then(|copy| copy.set_modified(modified)).map_err(Error::file("copy", &own_index))?;
    }
    let git = Git { index: Some(&index), ..git };
    git.run(&["add", "--all", "--", ":/"])?;
    let (tree, head) = (git.run(&["write-tree"])?, git.run(&["rev-parse", "--verify", "HEAD"]).ok());
    let mut arguments = vec!["commit-tree", "--no-gpg-sign", "-m", "sb checkpoint", &tree];
    arguments.extend(head.iter().flat_map(|head| ["-p", head]));
    let commit = git.run(&arguments)?;
    git.run(&["update-ref", &format!("refs/sb/checkpoints/{commit}"), &commit]).map(|_| Some(commit))
}

/// The files that differ between two snapshots, from the top of the project.
pub fn changed_files(folder: &Path, before: &str, after: &str) -> Result<Vec<String>> {
    let names = Git::new(folder, LONGEST_SNAPSHOT).run(&["diff-tree", "-r", "-z", "--name-only", before, after])?;
    Ok(names.split_terminator('\0').map(str::to_owned).collect())
}

/// Makes a worktree at `target` as `folder` was at the snapshot, with what was uncommitted then
/// uncommitted again. Returns the folder in it that stands for `folder`.
pub fn check_out(folder: &Path, snapshot: &str, target: &Path) -> Result<std::path::PathBuf> {
    if !snapshot.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        return Err(Error::Invalid("the checkpoint's snapshot is not a git commit".into()));
    }
    let git = Git::new(folder, LONGEST_CHECKOUT);
    git.run(&["worktree", "add", "--detach", "--", &target.to_string_lossy(), snapshot])?;
    if let Ok(head) = git.run(&["rev-parse", "--verify", &format!("{snapshot}^")]) {
        Git::new(target, LONGEST_CHECKOUT).run(&["reset", "--quiet", &head])?;
    }
    Ok(target.join(git.run(&["rev-parse", "--show-prefix"])?).components().collect())
}

/// Lets git collect a snapshot. The project may be long gone.
pub fn release(folder: &Path, snapshot: &str) {
    let _ = Git::new(folder, LONGEST_SNAPSHOT).run(&["update-ref", "-d", &format!("refs/sb/checkpoints/{snapshot}")]);
}
