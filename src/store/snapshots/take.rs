//! Takes one snapshot. An index of our own for each working tree spares reading what has not
//! changed, and the user's repository is only read.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::{Objects, TreeSnapshot};
use crate::error::{Error, Result};
use crate::model::event::stable_hash;
use crate::os::git::Git;
use crate::os::repository::{common_folder, own_folder, real_path};
use crate::os::system::{open_private, write_private};

/// An agent or a person waits. What was stored by then is kept, so a huge tree gets there in a few tries.
const LONGEST_SNAPSHOT: Duration = Duration::from_secs(10);
const LARGEST_UNTRACKED: u64 = 10 << 20;
const FILES_AT_ONCE: usize = 5000;
/// So many new files go into one pack, which is much faster than a file for each.
const FILES_FOR_A_PACK: usize = 200;
const MOST_NAMED: usize = 50;

/// A path from the top, as git spells it.
type Name = Vec<u8>;

struct Taking<'a> {
    objects: &'a Objects,
    top: &'a Path,
    ours: Git,
    /// None outside a repository.
    theirs: Option<Git>,
    index: PathBuf,
    /// The option for the repository's own list of what to ignore.
    excludes: Option<String>,
    changed: BTreeSet<Name>,
    gone: BTreeSet<Name>,
    left_out: Vec<String>,
}

pub fn take(objects: &Objects, top: &Path, state_dir: &Path) -> Result<TreeSnapshot> {
    let index =
        objects.folder.join(format!("indexes/{:016x}", stable_hash(&[&top.to_string_lossy()])));
    let turn = open_private(&index.with_extension("turn"))?;
    turn.lock().map_err(Error::file("lock", &index))?;
    // Only a git that was killed leaves this behind, since we have the turn.
    let _ = fs::remove_file(index.with_extension("lock"));

    let plain = Git::new(top, LONGEST_SNAPSHOT);
    let common = common_folder(top);
    let settings =
        common.iter().map(|common| format!("include.path={}", common.join("config").display()));
    let ours =
        objects.git_with(settings.fold(plain.clone(), |git, setting| git.with("-c", setting)));
    let excludes =
        common.as_ref().map(|common| common.join("info/exclude")).filter(|file| file.is_file());
    let mut taking = Taking {
        objects,
        top,
        ours: ours.with("--work-tree", top).with_index(index.clone()),
        theirs: common.map(|_| plain),
        index,
        excludes: excludes.map(|file| format!("--exclude-from={}", file.display())),
        changed: BTreeSet::new(),
        gone: BTreeSet::new(),
        left_out: Vec::new(),
    };
    let head = taking.find_changes()?;
    let stamp = taking.follow_ignore_rules()?;
    taking.leave_out(&real_path(state_dir))?;
    taking.store()?;
    let id = taking.ours.line(&["write-tree"])?;
    if let Some(stamp) = stamp {
        write_private(&taking.index.with_extension("stamp"), &stamp)?;
    }
    let more = taking.left_out.len().saturating_sub(MOST_NAMED);
    taking.left_out.truncate(MOST_NAMED);
    if more > 0 {
        taking.left_out.push(format!("{more} more"));
    }
    Ok(TreeSnapshot { row: 0, id, head, left_out: taking.left_out })
}

impl Taking<'_> {
    fn path(&self, name: &[u8]) -> PathBuf {
        self.top.join(OsStr::from_bytes(name))
    }

    fn list(&self, git: &Git, which: &[&str]) -> Result<Vec<Name>> {
        let arguments =
            [&["ls-files", "-z", "--exclude-standard"], which, self.excludes.as_deref().as_slice()]
                .concat();
        git.fields(&arguments)
    }

    /// Returns the commit that is checked out.
    fn find_changes(&mut self) -> Result<Option<String>> {
        let (differences, new, head) = std::thread::scope(|scope| {
            let differences =
                scope.spawn(|| self.ours.fields(&["diff-files", "-z", "--name-status"]));
            let head = scope.spawn(|| {
                self.theirs.as_ref()?.line(&["rev-parse", "--quiet", "--verify", "HEAD"]).ok()
            });
            let new = self.list(&self.ours, &["--others"]);
            (differences.join(), new, head.join().unwrap_or_default())
        });
        let differences = differences.unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
        for [status, name] in differences.as_chunks().0 {
            if status == b"D" { &mut self.gone } else { &mut self.changed }.insert(name.clone());
        }
        let mut new = new?;
        while let Some(name) = new.pop() {
            if name.ends_with(b"/") {
                new.extend(self.in_nested_repository(&name)?);
            } else {
                self.changed.insert(name);
            }
        }
        Ok(head)
    }

    /// Git stops at a repository within the tree. Its files are kept as any others are.
    fn in_nested_repository(&mut self, name: &[u8]) -> Result<Vec<Name>> {
        let folder = self.path(name);
        let shared = |top: &Path| common_folder(top).map(|common| real_path(&common));
        if shared(&folder).is_some_and(|common| Some(common) == shared(self.top)) {
            self.left_out.push(format!("{} (another worktree)", String::from_utf8_lossy(name)));
            return Ok(Vec::new());
        }
        let git =
            self.objects.git_with(Git::new(&folder, LONGEST_SNAPSHOT)).with("--work-tree", &folder);
        let inner = self.list(&git.with_index(self.index.with_extension("none")), &["--others"])?;
        Ok(inner.iter().map(|inner| [name, inner].concat()).collect())
    }

    /// Drops what has become ignored, and adds what is tracked though it is ignored. That takes long,
    /// so it is done only when it may find anything. Returns what tells that next time.
    fn follow_ignore_rules(&mut self) -> Result<Option<String>> {
        let files = [
            own_folder(self.top).map(|it| it.join("index")),
            common_folder(self.top).map(|it| it.join("info/exclude")),
        ];
        let stamp =
            format!("{:?}", files.map(|file| file?.metadata().and_then(|it| it.modified()).ok()));
        let has_new_rules =
            self.changed.iter().chain(&self.gone).any(|name| name.ends_with(b".gitignore"));
        if !has_new_rules
            && fs::read_to_string(self.index.with_extension("stamp"))
                .is_ok_and(|known| known == stamp)
        {
            return Ok(None);
        }
        let ignored = ["--cached", "--ignored"];
        let tracked = self
            .theirs
            .as_ref()
            .map(|theirs| self.list(theirs, &ignored))
            .transpose()?
            .unwrap_or_default();
        for name in self.list(&self.ours, &ignored)? {
            self.changed.remove(&name);
            self.gone.insert(name);
        }
        for name in tracked {
            self.gone.remove(&name);
            self.changed.insert(name);
        }
        Ok(Some(stamp))
    }

    fn leave_out(&mut self, state_dir: &Path) -> Result<()> {
        let mut large = Vec::new();
        for name in std::mem::take(&mut self.changed) {
            let path = self.path(&name);
            match path.symlink_metadata() {
                Ok(_) if path.starts_with(state_dir) => {}
                Ok(file) if file.is_symlink() => drop(self.changed.insert(name)),
                Ok(file) if file.is_file() && File::open(&path).is_err() => {
                    self.omit(name, "it cannot be read")
                }
                Ok(file) if file.is_file() && file.len() > LARGEST_UNTRACKED => large.push(name),
                Ok(file) if file.is_file() => drop(self.changed.insert(name)),
                _ => drop(self.gone.insert(name)),
            }
        }
        let tracked = self.theirs.as_ref().filter(|_| !large.is_empty());
        let tracked = tracked
            .map(|theirs| theirs.fields(&["ls-files", "-z", "--recurse-submodules"]))
            .transpose()?
            .unwrap_or_default();
        for name in large {
            if tracked.contains(&name) {
                self.changed.insert(name);
            } else {
                self.omit(name, "untracked, and over 10 MiB");
            }
        }
        Ok(())
    }

    fn omit(&mut self, name: Name, why: &str) {
        self.left_out.push(format!("{} ({why})", String::from_utf8_lossy(&name)));
        self.gone.insert(name);
    }

    fn store(&self) -> Result<()> {
        let listed = |names: &[&Name]| {
            names.iter().flat_map(|name| name.iter().copied().chain([0])).collect::<Vec<u8>>()
        };
        if !self.gone.is_empty() {
            self.ours.run(
                &["update-index", "--force-remove", "-z", "--stdin"],
                &listed(&Vec::from_iter(&self.gone)),
            )?;
        }
        let changed = Vec::from_iter(&self.changed);
        let threshold = if changed.len() >= FILES_FOR_A_PACK { "1" } else { "16m" };
        let git = self.ours.clone().with("-c", format!("core.bigFileThreshold={threshold}"));
        for names in changed.chunks(FILES_AT_ONCE) {
            git.run(
                &["update-index", "--add", "--remove", "--replace", "-z", "--stdin"],
                &listed(names),
            )?;
        }
        Ok(())
    }
}
