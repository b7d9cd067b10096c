//! Lists a working tree, and decides what a snapshot leaves out. No file is opened.
//!
//! It goes one level at a time, so that git is asked once for all the new names of a level, and
//! not at all when the manifest knows them.

use std::collections::HashMap;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::entry::{Entry, Omission, Stamp};
use super::manifest::{Manifest, RepositoryStamp};
use super::rules::Rules;
use super::{AtRisk, Objects};
use crate::error::{Error, Result};
use crate::model::changes::TreePath;
use crate::os::repository::{common_folder, real_path};

const LONGEST_WALK: Duration = Duration::from_secs(10);
const LARGEST_UNTRACKED: u64 = 10 << 20;
const LARGEST_TRACKED: u64 = 100 << 20;
/// Ignored files are listed so that their loss can be named, which is not worth a slow hook.
const MOST_IN_IGNORED_FOLDER: usize = 2000;
const MOST_IGNORED: usize = 10_000;
/// Of a folder that a call is about to delete.
const MOST_AT_RISK: usize = 50_000;
const FOLDERS_FOR_A_THREAD: usize = 16;
const MOST_THREADS: usize = 8;

/// A folder that is yet to be read.
struct Folder {
    path: TreePath,
    /// Its place in [`Walk::rules`].
    repository: usize,
    /// An ignore file above it has changed.
    has_new_rules: bool,
}

pub struct Walk<'a> {
    objects: &'a Objects,
    top: &'a Path,
    state_dir: PathBuf,
    at_risk: &'a AtRisk,
    manifest: &'a Manifest,
    known: &'a HashMap<&'a TreePath, &'a Entry>,
    rules: Vec<Rules>,
    entries: Vec<Entry>,
    ignored_folders: Vec<Entry>,
}

/// A folder that cannot be read is an error, since it would look like one that was emptied.
fn read_folder(top: &Path, folder: &TreePath) -> std::io::Result<Vec<Entry>> {
    let mut entries = Vec::new();
    for found in fs::read_dir(top.join(folder.as_path()))? {
        let found = found?;
        let stamp = match found.metadata() {
            Ok(file) => Stamp::of(&file),
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => continue,
            Err(error) => return Err(error),
        };
        if stamp.has_content() || stamp.is_folder() {
            let path = folder.child(found.file_name().as_bytes());
            entries.push(Entry { path, stamp, ..Entry::default() });
        }
    }
    Ok(entries)
}

fn read_folders(top: &Path, folders: &[Folder]) -> Vec<std::io::Result<Vec<Entry>>> {
    let read = |some: &[Folder]| -> Vec<_> {
        some.iter().map(|folder| read_folder(top, &folder.path)).collect()
    };
    if folders.len() < 2 * FOLDERS_FOR_A_THREAD {
        return read(folders);
    }
    let threads = std::thread::available_parallelism().map_or(1, usize::from).min(MOST_THREADS);
    let share = folders.len().div_ceil(threads).max(FOLDERS_FOR_A_THREAD);
    std::thread::scope(|scope| {
        let readers: Vec<_> =
            folders.chunks(share).map(|some| scope.spawn(move || read(some))).collect();
        let join = |reader: std::thread::ScopedJoinHandle<'_, Vec<_>>| {
            reader.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        };
        readers.into_iter().flat_map(join).collect()
    })
}

fn is_git_folder(entry: &Entry) -> bool {
    entry.path.name().eq_ignore_ascii_case(b".git")
}

impl<'a> Walk<'a> {
    pub fn run(
        objects: &'a Objects,
        top: &'a Path,
        at_risk: &'a AtRisk,
        manifest: &'a Manifest,
        known: &'a HashMap<&'a TreePath, &'a Entry>,
    ) -> Result<(Vec<Entry>, Vec<RepositoryStamp>)> {
        let root = TreePath::default();
        let rules = Rules::of(objects, top, &root, &manifest.repositories);
        let mut level =
            vec![Folder { path: root, repository: 0, has_new_rules: rules.has_new_rules }];
        let mut walk = Self {
            objects,
            top,
            state_dir: real_path(objects.folder.parent().unwrap_or(&objects.folder)),
            at_risk,
            manifest,
            known,
            rules: vec![rules],
            entries: Vec::with_capacity(known.len()),
            ignored_folders: Vec::new(),
        };
        let deadline = Instant::now() + LONGEST_WALK;
        while !level.is_empty() {
            if Instant::now() > deadline {
                return Err(Error::Invalid(format!(
                    "{} has too many files to list in 10 seconds",
                    top.display()
                )));
            }
            level = walk.read_level(level)?;
        }
        walk.read_ignored_folders();
        Ok((walk.entries, walk.rules.into_iter().map(|rules| rules.stamp).collect()))
    }

    /// Returns the folders of the next level.
    fn read_level(&mut self, mut level: Vec<Folder>) -> Result<Vec<Folder>> {
        let listed = read_folders(self.top, &level);
        // Each entry, with its folder's place in `level`.
        let mut found = Vec::new();
        // For each repository, the places in `found` that git must be asked about.
        let mut unknown = HashMap::<usize, Vec<usize>>::new();
        for (at, (folder, entries)) in level.iter_mut().zip(listed).enumerate() {
            let entries = match entries {
                Ok(entries) => entries,
                Err(error) if folder.path.0.is_empty() => {
                    return Err(Error::file("read", self.top)(error));
                }
                Err(_) => {
                    self.leave_out(&folder.path, Omission::Unreadable);
                    continue;
                }
            };
            if let Some(why) = self.enter(folder, &entries) {
                self.leave_out(&folder.path, why);
                continue;
            }
            let has_new_index = self.rules[folder.repository].has_new_index;
            for mut entry in entries {
                let known = self.known.get(&entry.path);
                let known = known.filter(|it| it.stamp.is_folder() == entry.stamp.is_folder());
                if let Some(known) = known {
                    entry.matches_rule = known.matches_rule;
                    entry.is_tracked = if has_new_index { None } else { known.is_tracked };
                }
                if (known.is_none() || folder.has_new_rules) && !is_git_folder(&entry) {
                    unknown.entry(folder.repository).or_default().push(found.len());
                }
                found.push((at, entry));
            }
        }
        for (repository, places) in unknown {
            let paths: Vec<_> = places.iter().map(|at| &found[*at].1.path).collect();
            let answers = self.rules[repository].matches(&paths)?;
            for (at, matches_rule) in places.into_iter().zip(answers) {
                found[at].1.matches_rule = matches_rule;
            }
        }
        let mut next = Vec::new();
        for (at, mut entry) in found {
            let Folder { repository, has_new_rules, .. } = level[at];
            let is_folder = entry.stamp.is_folder();
            if is_folder && self.top.join(entry.path.as_path()) == self.state_dir {
                continue;
            }
            entry.omission = self.omission(&mut entry, repository)?;
            if is_folder && entry.omission == Some(Omission::Ignored) {
                self.ignored_folders.push(entry);
                continue;
            }
            if is_folder && entry.omission.is_none() {
                next.push(Folder { path: entry.path.clone(), repository, has_new_rules });
            }
            self.entries.push(entry);
        }
        Ok(next)
    }

    /// Takes up the folder's own rules. Returns why it is left out whole, if it is.
    fn enter(&mut self, folder: &mut Folder, entries: &[Entry]) -> Option<Omission> {
        let named = |name: &[u8]| {
            entries.iter().find(|entry| entry.path.0.ends_with(name) && entry.path.name() == name)
        };
        let ignore_file = named(b".gitignore");
        let is_top = folder.path.0.is_empty();
        // Caches and virtual environments have git ignore them from within.
        if !is_top
            && ignore_file.is_some()
            && named(b"CACHEDIR.TAG").or(named(b"pyvenv.cfg")).is_some()
        {
            return Some(Omission::Rebuilt);
        }
        let known = self.known.get(&folder.path.child(b".gitignore"));
        let is_settled = known.is_none_or(|it| it.stamp.was_settled_at(self.manifest.read_at));
        folder.has_new_rules |=
            !is_settled || ignore_file.map(|it| it.stamp) != known.map(|it| it.stamp);
        if is_top || !entries.iter().any(is_git_folder) {
            return None;
        }
        let shared = |top: &Path| common_folder(top).map(|common| real_path(&common));
        let own = shared(&self.top.join(folder.path.as_path()));
        if own.is_some() && own == shared(self.top) {
            return Some(Omission::Worktree);
        }
        let rules = Rules::of(self.objects, self.top, &folder.path, &self.manifest.repositories);
        folder.has_new_rules |= rules.has_new_rules;
        folder.repository = self.rules.len();
        self.rules.push(rules);
        None
    }

    fn leave_out(&mut self, folder: &TreePath, why: Omission) {
        if let Some(entry) = self.entries.iter_mut().rfind(|entry| entry.path == *folder) {
            entry.omission = Some(why);
        }
    }

    fn omission(&self, entry: &mut Entry, repository: usize) -> Result<Option<Omission>> {
        let is_folder = entry.stamp.is_folder();
        // A name is looked at once, since the manifest has the answer after that.
        let is_plain = || {
            self.known.get(&entry.path).is_some_and(|it| it.is_tracked.is_none() && it.is_in_tree())
        };
        let if_untracked = if is_git_folder(entry) {
            return Ok(Some(Omission::GitFolder));
        } else if entry.matches_rule {
            Some(self.ignored_kind(entry))
        } else if is_folder {
            None
        } else if !is_plain() && entry.path.is_named_as_secret() {
            Some(Omission::Secret)
        } else if entry.stamp.size > LARGEST_UNTRACKED {
            Some(Omission::LargeUntracked)
        } else {
            None
        };
        if if_untracked.is_none() {
            return Ok(None);
        }
        let is_tracked = match entry.is_tracked {
            Some(is_tracked) => is_tracked,
            None => self.rules[repository].tracks(&entry.path)?,
        };
        entry.is_tracked = Some(is_tracked);
        if !is_tracked {
            return Ok(if_untracked);
        }
        Ok((!is_folder && entry.stamp.size > LARGEST_TRACKED).then_some(Omission::Huge))
    }

    fn ignored_kind(&self, entry: &Entry) -> Omission {
        let is_folder = entry.stamp.is_folder();
        if entry.path.is_named_as_rebuilt(is_folder) {
            return Omission::Rebuilt;
        }
        if !is_folder {
            return Omission::Ignored;
        }
        let folder = self.top.join(entry.path.as_path());
        let has = |name: &str| folder.join(name).exists();
        let is_output =
            entry.path.name() == b"target" && (has("../Cargo.toml") || has("../pom.xml"));
        if is_output || has("CACHEDIR.TAG") || has("pyvenv.cfg") {
            Omission::Rebuilt
        } else if folder.join(".git").is_file() {
            Omission::Worktree
        } else {
            Omission::Ignored
        }
    }

    fn read_ignored_folders(&mut self) {
        let mut room = MOST_IGNORED;
        for mut folder in std::mem::take(&mut self.ignored_folders) {
            let was_crowded = self.known.get(&folder.path).is_some_and(|known| {
                known.omission == Some(Omission::Crowded) && known.stamp == folder.stamp
            });
            let inside = if self.at_risk.reaches(&self.top.join(folder.path.as_path())) {
                self.read_ignored(&folder.path, MOST_AT_RISK)
            } else if was_crowded {
                None
            } else {
                let inside = self.read_ignored(&folder.path, room.min(MOST_IN_IGNORED_FOLDER));
                room -= inside.as_ref().map_or(0, Vec::len);
                inside
            };
            if inside.is_none() {
                folder.omission = Some(Omission::Crowded);
            }
            self.entries.push(folder);
            self.entries.extend(inside.into_iter().flatten());
        }
    }

    /// All that is in an ignored folder. None if that is more than `most`.
    fn read_ignored(&self, root: &TreePath, most: usize) -> Option<Vec<Entry>> {
        let mut entries = Vec::new();
        let mut folders = vec![root.clone()];
        while let Some(folder) = folders.pop() {
            for mut entry in read_folder(self.top, &folder).ok()? {
                if entry.stamp.is_folder() && self.top.join(entry.path.as_path()) == self.state_dir
                {
                    continue;
                }
                let why = if is_git_folder(&entry) {
                    Omission::GitFolder
                } else {
                    self.ignored_kind(&entry)
                };
                if entry.stamp.is_folder() && why == Omission::Ignored {
                    folders.push(entry.path.clone());
                }
                entry.matches_rule = true;
                entry.omission = Some(why);
                entries.push(entry);
            }
            if entries.len() > most {
                return None;
            }
        }
        Some(entries)
    }
}
