//! Works out what a merge would give, with an index and objects of its own, so that the repository stays as it is.

use std::fs;
use std::path::Path;

use tempfile::TempDir;

use super::status::Status;
use crate::error::{Error, Result};
use crate::model::changes::TreePath;
use crate::os::git::{Git, fields};
use crate::os::repository;

/// A copy of a working tree's index, with all its uncommitted work staged.
pub struct Staged {
    pub git: Git,
    _folder: TempDir,
}

impl Staged {
    /// Its objects go to the repository.
    pub fn for_real(git: &Git, top: &str, status: &Status) -> Result<Self> {
        Self::stage(git.clone(), scratch_folder()?, top, status)
    }

    /// Its objects go when it does.
    pub fn on_trial(git: &Git, top: &str, status: &Status) -> Result<Self> {
        let folder = scratch_folder()?;
        let objects = folder.path().join("objects");
        let real = repository::common_folder(Path::new(top)).unwrap_or_default().join("objects");
        fs::create_dir_all(objects.join("info"))
            .and_then(|()| {
                fs::write(objects.join("info/alternates"), real.as_os_str().as_encoded_bytes())
            })
            .map_err(Error::file("create", &objects))?;
        Self::stage(git.clone().with_variable("GIT_OBJECT_DIRECTORY", objects), folder, top, status)
    }

    fn stage(git: Git, folder: TempDir, top: &str, status: &Status) -> Result<Self> {
        let index = folder.path().join("index");
        let real = repository::own_folder(Path::new(top)).unwrap_or_default().join("index");
        // Git tells by the index's own time which of its entries it cannot rely on.
        let copy = || {
            let written_at = real.metadata()?.modified()?;
            fs::copy(&real, &index)?;
            fs::File::options().write(true).open(&index)?.set_modified(written_at)
        };
        copy().map_err(Error::file("copy", &real))?;
        let git = git.with_index(index);
        if status.is_dirty() {
            git.run(&["add", "--update"], &[])?;
            let names = status.untracked.iter().flat_map(|path| [&path.0[..], b"\0"].concat());
            git.run(
                &["update-index", "--add", "--replace", "-z", "--stdin"],
                &Vec::from_iter(names),
            )?;
        }
        Ok(Self { git, _folder: folder })
    }

    /// A commit that no branch gets. It is made even where git knows no user.
    pub fn commit(&self, parents: &[&str], message: &str) -> Result<String> {
        let tree = self.git.line(&["write-tree"])?;
        let mut arguments = vec!["commit-tree", "--no-gpg-sign", "-m", message];
        for parent in parents {
            arguments.extend(["-p", parent]);
        }
        arguments.push(&tree);
        self.git
            .clone()
            .with("-c", "user.name=sb")
            .with("-c", "user.email=sb@localhost")
            .line(&arguments)
    }
}

fn scratch_folder() -> Result<TempDir> {
    tempfile::tempdir().map_err(Error::file("create a folder in", &std::env::temp_dir()))
}

/// One file that a merge changes in the base.
pub struct Incoming {
    pub path: TreePath,
    pub is_new: bool,
    pub is_removed: bool,
}

pub struct Preview {
    pub conflicts: Vec<String>,
    pub incoming: Vec<Incoming>,
}

/// What merging `head`, with the uncommitted work on top of it, into the commit `base` would do.
pub fn preview(git: &Git, top: &str, status: &Status, head: &str, base: &str) -> Result<Preview> {
    let staged = Staged::on_trial(git, top, status)?;
    let work = staged.commit(&[head], "Uncommitted work")?;
    let arguments =
        ["merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", base, &work];
    let printed = staged.git.run_allowing(&arguments, &[], 1).map_err(|fault| {
        Error::Invalid(format!("cannot try the merge, which takes git 2.38 or later: {fault}"))
    })?;
    let mut names = fields(&printed).map(|name| String::from_utf8_lossy(name).into_owned());
    let tree = names.next().ok_or_else(|| Error::Invalid("git could not try the merge".into()))?;
    let changes = staged.git.fields(&[
        "diff-tree",
        "-r",
        "-z",
        "--name-status",
        "--no-renames",
        base,
        &tree,
    ])?;
    let incoming = changes.chunks_exact(2).map(|pair| Incoming {
        path: TreePath(pair[1].clone()),
        is_new: pair[0] == b"A",
        is_removed: pair[0] == b"D",
    });
    Ok(Preview { conflicts: names.collect(), incoming: incoming.collect() })
}
