//! What differs between two snapshots of one working tree. It says nothing of who did it.
//!
//! A path that a git tree lacks may be absent, left out or unlisted. Only the listings tell which,
//! and only a path that was absent counts as new.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::entry::Omission;
use super::listing::{Listing, Omitted};
use super::take::LISTING;
use super::{Objects, TreeSnapshot};
use crate::error::{Error, Result};
use crate::model::changes::{Fate, FileChange, TreeChange, TreePath, Unsaved, Version};
use crate::os::git::fields;

const MOST_UNSAVED: usize = 50;

/// The versions of a path in an earlier and a later git tree.
pub type Sides = [Option<Version>; 2];

/// Reads what `git diff-tree -r -z` or `git diff --raw -z` prints.
pub fn read_raw_diff(printed: &[u8]) -> BTreeMap<TreePath, Sides> {
    let fields: Vec<_> = fields(printed).collect();
    let change = |[facts, path]: &[&[u8]; 2]| {
        let facts: Vec<_> =
            str::from_utf8(facts).ok()?.trim_start_matches(':').split(' ').collect();
        let version = |at: usize| {
            let mode = u32::from_str_radix(facts.get(at)?, 8).ok().filter(|mode| *mode != 0)?;
            Some(Version { mode, id: (*facts.get(at + 2)?).to_owned() })
        };
        Some((TreePath(path.to_vec()), [version(0), version(1)]))
    };
    fields.as_chunks().0.iter().filter_map(change).collect()
}

/// What one snapshot knows of a path.
enum Known<'a> {
    Absent,
    Saved(Version),
    LeftOut(&'a Omitted),
    Unlisted,
}

fn known<'a>(listing: &'a Listing, path: &TreePath, in_tree: Option<Version>) -> Known<'a> {
    match (in_tree, listing.omitted.get(path)) {
        (Some(version), _) => Known::Saved(listing.with_real_mode(path, version)),
        (None, Some(omitted)) => omitted.version().map_or(Known::LeftOut(omitted), Known::Saved),
        (None, None) if listing.hides(path) => Known::Unlisted,
        (None, None) => Known::Absent,
    }
}

impl Objects {
    /// What the snapshot has no copy of and no build brings back, each with the reason.
    pub fn irreplaceable(&self, top: &str, snapshot: &TreeSnapshot) -> Result<Vec<String>> {
        let mut lacking = Vec::new();
        for (path, omitted) in
            self.listings(&[&snapshot.notes])?.into_iter().flat_map(|it| it.omitted)
        {
            // Such a file only points to where git keeps a worktree or a submodule.
            let is_pointer = omitted.why == Omission::GitFolder
                && std::path::Path::new(top).join(path.as_path()).is_file();
            if omitted.copy.is_none() && omitted.why != Omission::Rebuilt && !is_pointer {
                lacking.push(format!("{path} ({})", omitted.why.explain()));
            }
        }
        Ok(lacking)
    }

    /// The listings in these trees of notes. A snapshot of format 2 has none, and gives an empty one.
    pub(super) fn listings(&self, notes: &[&str]) -> Result<Vec<Listing>> {
        let names: Vec<_> =
            notes.iter().filter(|it| !it.is_empty()).map(|it| format!("{it}:{LISTING}")).collect();
        let mut texts = self.read(&Vec::from_iter(names.iter().map(String::as_str)))?.into_iter();
        let parse = |notes: &&str| {
            if notes.is_empty() {
                return Ok(Listing::default());
            }
            serde_json::from_slice(&texts.next().unwrap_or_default())
                .map_err(|error| Error::Store(format!("a snapshot's listing is damaged: {error}")))
        };
        notes.iter().map(parse).collect()
    }

    pub(super) fn diff_trees(
        &self,
        before: &str,
        after: &str,
    ) -> Result<BTreeMap<TreePath, Sides>> {
        if before == after {
            return Ok(BTreeMap::new());
        }
        let arguments = ["diff-tree", "-r", "-z", "--no-renames", before, after];
        Ok(read_raw_diff(&self.git().run(&arguments, &[])?))
    }

    /// `is_untouched` says whether a file in the working tree has been left alone since `before`.
    pub fn compare(
        &self,
        before: &TreeSnapshot,
        after: &TreeSnapshot,
        is_untouched: impl Fn(&TreePath) -> bool,
    ) -> Result<TreeChange> {
        if before.id == after.id && before.notes == after.notes {
            return Ok(TreeChange::default());
        }
        let (in_trees, listings) = std::thread::scope(|scope| {
            let listings = scope.spawn(|| self.listings(&[&before.notes, &after.notes]));
            (self.diff_trees(&before.id, &after.id), listings.join())
        });
        let listings = listings.unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
        let [old, new] = &listings[..] else { return Ok(TreeChange::default()) };
        let mut paths = in_trees?;
        self.add_changed_modes(&after.id, old, new, &mut paths)?;
        for (path, omitted) in old.omitted.iter().chain(&new.omitted) {
            if old.omitted.get(path) != Some(omitted) || new.omitted.get(path) != Some(omitted) {
                paths.entry(path.clone()).or_default();
            }
        }
        let mut comparison = Comparison {
            old,
            new,
            inodes: new
                .omitted
                .values()
                .map(|it| it.inode)
                .chain(new.older.values().copied())
                .collect(),
            change: TreeChange::default(),
        };
        for (path, sides) in paths {
            comparison.add_file(path, sides, &is_untouched);
        }
        comparison.add_folders();
        Ok(comparison.finish())
    }

    /// Adds the files whose permissions alone have changed, which git trees do not show.
    fn add_changed_modes(
        &self,
        tree: &str,
        old: &Listing,
        new: &Listing,
        paths: &mut BTreeMap<TreePath, Sides>,
    ) -> Result<()> {
        let mut unusual = old.unusual_modes.keys().chain(new.unusual_modes.keys());
        let is_unexplained = |path: &TreePath| {
            !paths.contains_key(path) && old.unusual_modes.get(path) != new.unusual_modes.get(path)
        };
        if !unusual.any(is_unexplained) && !old.has_other_usual_modes(new) {
            return Ok(());
        }
        for (path, [_, version]) in self.diff_trees(super::import::EMPTY_TREE, tree)? {
            let Some(version) = version else { continue };
            if old.with_real_mode(&path, version.clone())
                != new.with_real_mode(&path, version.clone())
            {
                paths.entry(path).or_insert([Some(version.clone()), Some(version)]);
            }
        }
        Ok(())
    }
}

struct Comparison<'a> {
    old: &'a Listing,
    new: &'a Listing,
    /// Of the files in the later snapshot that a left-out file may have been moved to.
    inodes: HashSet<u64>,
    change: TreeChange,
}

impl Comparison<'_> {
    fn add_file(
        &mut self,
        path: TreePath,
        [before, after]: Sides,
        is_untouched: impl Fn(&TreePath) -> bool,
    ) {
        let old_facts = self.old.omitted.get(&path);
        let new_facts = self.new.omitted.get(&path);
        let (fate, facts) = match (known(self.old, &path, before), known(self.new, &path, after)) {
            (Known::Unlisted, _) | (_, Known::Unlisted) | (Known::Absent, Known::Absent) => return,
            (Known::Absent, Known::Saved(after)) => return self.add_saved(path, None, Some(after)),
            (Known::Saved(before), Known::Absent) => {
                return self.add_saved(path, Some(before), None);
            }
            (Known::Saved(before), Known::Saved(after)) => {
                return self.add_saved(path, Some(before), Some(after));
            }
            (Known::Absent, Known::LeftOut(_)) if self.old.folders.contains_key(&path) => return,
            (Known::Absent, Known::LeftOut(new)) if new.why.is_ignored() => return,
            (Known::Absent, Known::LeftOut(new)) if new.why == Omission::Worktree => return,
            (Known::Absent, Known::LeftOut(new)) => (Fate::Created, new),
            (Known::LeftOut(_), Known::Absent) if self.new.folders.contains_key(&path) => return,
            (Known::LeftOut(old), Known::Absent) => (Fate::Deleted, old),
            (Known::LeftOut(facts), _) | (_, Known::LeftOut(facts)) => {
                let stamp = |it: &Omitted| (it.size, it.modified, it.inode);
                let fate = match old_facts.zip(new_facts) {
                    Some((old, new)) if stamp(old) == stamp(new) => return,
                    Some((old, new)) if new.size < old.size || new.inode != old.inode => {
                        Fate::Shrunk
                    }
                    // A log that grows is no news.
                    Some(_) if facts.why.is_ignored() && path.0.ends_with(b".log") => return,
                    None if facts.mode == 0 || is_untouched(&path) => return,
                    _ => Fate::Changed,
                };
                (fate, facts)
            }
        };
        if matches!(facts.why, Omission::Rebuilt) {
            return;
        }
        let is_gone = matches!(fate, Fate::Deleted | Fate::Shrunk)
            && !matches!(facts.why, Omission::GitFolder | Omission::Worktree)
            && old_facts.is_some_and(|old| old.copy.is_none());
        let has_moved =
            fate == Fate::Deleted && facts.inode != 0 && self.inodes.contains(&facts.inode);
        let is_shorter = old_facts.zip(new_facts).is_some_and(|(old, new)| new.size < old.size);
        self.change.unsaved.push(Unsaved {
            path: path.to_string(),
            fate: if fate == Fate::Shrunk && !is_shorter { Fate::Changed } else { fate },
            reason: facts.why.explain().to_owned(),
            lost_bytes: (is_gone && !has_moved).then_some(facts.size),
        });
    }

    fn add_saved(&mut self, path: TreePath, before: Option<Version>, after: Option<Version>) {
        if before == after {
            return;
        }
        let inode = self.new.older.get(&path);
        let may_be_only_copy = inode.is_some() && inode != self.old.older.get(&path);
        self.change.files.push(FileChange {
            path,
            before,
            after,
            may_be_only_copy,
            ..FileChange::default()
        });
    }

    fn add_folders(&mut self) {
        let paths: BTreeSet<_> = self.old.folders.keys().chain(self.new.folders.keys()).collect();
        for path in paths {
            let [before, after] = [self.old, self.new].map(|it| {
                it.folders.get(path).map(|mode| Version { mode: *mode, id: String::new() })
            });
            let is_unlisted = |it: &Listing| {
                it.hides(path) || it.omitted.get(path).is_some_and(|it| it.mode == 0)
            };
            if before != after && !is_unlisted(self.old) && !is_unlisted(self.new) {
                self.change.folders.push(FileChange {
                    path: path.clone(),
                    before,
                    after,
                    ..FileChange::default()
                });
            }
        }
    }

    fn finish(mut self) -> TreeChange {
        let change = &mut self.change;
        let has_loss = change.unsaved.iter().any(|it| it.lost_bytes.is_some());
        let earlier = change.files.iter().filter_map(|file| file.before.as_ref());
        let saved: HashSet<_> = earlier.map(|version| version.id.clone()).collect();
        for file in &mut change.files {
            // A new file may be what was lost, packed or converted.
            let is_new_content = file.after.as_ref().is_some_and(|it| !saved.contains(&it.id));
            file.may_be_only_copy |= has_loss && file.before.is_none() && is_new_content;
        }
        change.unsaved.sort_by_key(|it| it.fate);
        change.more_unsaved = change.unsaved.len().saturating_sub(MOST_UNSAVED) as u64;
        change.unsaved.truncate(MOST_UNSAVED);
        self.change
    }
}
