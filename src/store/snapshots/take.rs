//! Takes one snapshot: walks the tree, stores what changed, and says what it had to leave out.
//!
//! An agent waits meanwhile, so the work has a budget. What does not fit is left out and named,
//! which makes every snapshot end, with nothing half-written. The user's repository is only read.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::{Duration, Instant, SystemTime};

use super::entry::{Entry, Omission, Stamp};
use super::head::Head;
use super::import::Import;
use super::listing::Listing;
use super::manifest::Manifest;
use super::walk::Walk;
use super::{AtRisk, Objects, TreeSnapshot};
use crate::error::{Error, Result};
use crate::model::changes::TreePath;
use crate::model::changes::content::{LINK_MODE, git_mode};
use crate::model::event::stable_hash;
use crate::os::system::{open_private, read_text, write_private};
use crate::store::database::to_json;

const TIME_FOR_FILES: Duration = Duration::from_secs(5);
/// For small files that an earlier snapshot had no time for.
const TIME_FOR_BACKLOG: Duration = Duration::from_millis(100);
const TIME_FOR_COPIES: Duration = Duration::from_secs(15);
const LONGEST_WAIT_FOR_TURN: Duration = Duration::from_secs(20);
const SMALL_FILE: u64 = 1 << 20;
const MOST_BYTES_IN_LARGE_FILES: u64 = 128 << 20;
const MOST_BYTES_COPIED: u64 = 200 << 20;
/// A tree that took too long is left alone for this long.
const REST_AFTER_FAILURE: Duration = Duration::from_secs(3600);
const SLOW_FAILURE: Duration = Duration::from_secs(5);
const MOST_NAMED: usize = 50;
/// In the tree of notes, beside the copies that it lists.
pub const LISTING: &str = "listing.json";

/// The order in which files are stored.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Priority {
    /// A call is about to destroy it.
    AtRisk,
    Changed,
    Backlog,
}

pub fn take(objects: &Objects, top: &Path, at_risk: &AtRisk) -> Result<TreeSnapshot> {
    let name = format!("manifests/{:016x}", stable_hash(&[&top.to_string_lossy()]));
    let file = objects.folder.join(name);
    let turn = open_private(&file.with_extension("turn"))?;
    let waiting_since = Instant::now();
    // Whoever has it may have been frozen.
    while turn.try_lock().is_err() {
        if waiting_since.elapsed() > LONGEST_WAIT_FOR_TURN {
            return Err(Error::Invalid(format!(
                "another snapshot of {} does not end",
                top.display()
            )));
        }
        std::thread::sleep(Duration::from_millis(2));
    }
    let failure = file.with_extension("failure");
    let failed_at = failure.metadata().and_then(|it| it.modified());
    if failed_at.is_ok_and(|at| at.elapsed().is_ok_and(|age| age < REST_AFTER_FAILURE)) {
        return Err(Error::Invalid(read_text(&failure)?.unwrap_or_default()));
    }
    let started = Instant::now();
    update(objects, top, at_risk, &file).inspect_err(|error| {
        if started.elapsed() > SLOW_FAILURE {
            let _ = write_private(&failure, format!("{error}; it is tried again within an hour"));
        }
    })
}

fn nanos(time: SystemTime) -> i64 {
    time.duration_since(SystemTime::UNIX_EPOCH).map_or(0, |since| since.as_nanos() as i64)
}

fn update(objects: &Objects, top: &Path, at_risk: &AtRisk, file: &Path) -> Result<TreeSnapshot> {
    let old = Manifest::read(file);
    let known: HashMap<_, _> = old.entries.iter().map(|entry| (&entry.path, entry)).collect();
    let mut new = Manifest::default();
    new.read_at = nanos(SystemTime::now());
    new.head = Head::read(top, &old.head);
    (new.entries, new.repositories) = Walk::run(objects, top, at_risk, &old, &known)?;

    let is_at_risk = |entry: &Entry| at_risk.covers(top, entry);
    let mut queue = Vec::new();
    let mut unfamiliar = Vec::new();
    for (at, entry) in new.entries.iter_mut().enumerate() {
        if entry.stamp.is_folder() {
            continue;
        }
        let known = known.get(&entry.path);
        match known {
            Some(known) if known.stamp.inode == entry.stamp.inode => {
                entry.is_older = known.is_older
            }
            _ => unfamiliar.push(at),
        }
        let unchanged = known.filter(|known| known.stamp == entry.stamp);
        entry.id = unchanged.filter(|it| it.stamp.was_settled_at(old.read_at)).and_then(|it| it.id);
        if entry.id.is_some() {
            continue;
        }
        let was_put_off = unchanged.is_some_and(|it| it.omission == Some(Omission::OverBudget));
        let priority = match entry.omission {
            _ if is_at_risk(entry) => Priority::AtRisk,
            Some(_) => continue,
            None if !was_put_off => Priority::Changed,
            None if entry.stamp.size <= SMALL_FILE => Priority::Backlog,
            None => {
                entry.omission = Some(Omission::OverBudget);
                continue;
            }
        };
        queue.push((priority, entry.stamp.size, at));
    }
    mark_older(top, &old, &mut new.entries, &unfamiliar);

    let mut import = None;
    if !queue.is_empty() {
        let room = objects.room()?;
        queue.sort_unstable();
        let import = import.insert(Import::start(objects, !at_risk.is_empty())?);
        store_files(import, top, &mut new.entries, &queue, room)?;
    }
    let is_same = new.entries == old.entries;
    let listing = Listing::of(&new.entries, is_at_risk);
    let text = to_json(&listing)?;
    new.listing_hash = stable_hash(&[&text]);
    new.tree.clone_from(&old.tree);
    new.notes.clone_from(&old.notes);
    if !is_same || new.listing_hash != old.listing_hash {
        let written = write_trees(objects, &mut import, &old, &known, &mut new, (&listing, &text));
        if written.is_err() {
            // It may name objects that are gone.
            let _ = fs::remove_file(file);
        }
        written?;
    }
    import.map(Import::finish).transpose()?;
    let is_news = !is_same
        || !queue.is_empty()
        || new.listing_hash != old.listing_hash
        || new.head != old.head
        || new.repositories != old.repositories;
    if is_news {
        new.write(file)?;
    }
    Ok(TreeSnapshot {
        id: new.tree,
        notes: new.notes,
        head: new.head,
        left_out: left_out(&listing),
    })
}

/// Marks those among the `unfamiliar` that existed before, somewhere that no snapshot holds.
fn mark_older(top: &Path, old: &Manifest, entries: &mut [Entry], unfamiliar: &[usize]) {
    if old.tree.is_empty() || unfamiliar.is_empty() {
        return;
    }
    let wanted: HashSet<_> = unfamiliar.iter().map(|at| entries[*at].stamp.inode).collect();
    let earlier = old.entries.iter().filter(|entry| wanted.contains(&entry.stamp.inode));
    let saved: HashSet<_> = earlier.filter(|it| it.id.is_some()).map(|it| it.stamp.inode).collect();
    for at in unfamiliar {
        let entry = &mut entries[*at];
        if saved.contains(&entry.stamp.inode) || entry.omission == Some(Omission::Rebuilt) {
            continue;
        }
        // Where the file system keeps no time of birth, a move still keeps the time of the last write.
        let born = top.join(entry.path.as_path()).symlink_metadata().and_then(|it| it.created());
        let born_at = born.map_or(entry.stamp.modified, nanos);
        let birth = Stamp { changed: born_at, ..entry.stamp };
        entry.is_older = born_at < old.read_at && birth.was_settled_at(old.read_at);
    }
}

fn store_files(
    import: &mut Import,
    top: &Path,
    entries: &mut [Entry],
    queue: &[(Priority, u64, usize)],
    mut room: u64,
) -> Result<()> {
    let mut sent = Vec::new();
    for group in queue.chunk_by(|a, b| a.0 == b.0) {
        let (time, mut bytes) = match group[0].0 {
            Priority::AtRisk => (TIME_FOR_COPIES, MOST_BYTES_COPIED),
            Priority::Changed => (TIME_FOR_FILES, MOST_BYTES_IN_LARGE_FILES),
            Priority::Backlog => (TIME_FOR_BACKLOG, 0),
        };
        let deadline = Instant::now() + time;
        for (priority, size, at) in group {
            let entry = &mut entries[*at];
            let counted =
                if *size > SMALL_FILE || *priority == Priority::AtRisk { *size } else { 0 };
            if *size > room {
                entry.omission.get_or_insert(Omission::NoRoom);
                continue;
            }
            if counted > bytes || Instant::now() > deadline {
                entry.omission.get_or_insert(Omission::OverBudget);
                continue;
            }
            bytes -= counted;
            room -= size;
            match send(import, &top.join(entry.path.as_path()), entry)? {
                Some(is_whole) => sent.push((*at, is_whole)),
                None => {
                    entry.omission.get_or_insert(Omission::Unreadable);
                }
            }
        }
    }
    for ((at, is_whole), id) in sent.into_iter().zip(import.ids()?) {
        if is_whole {
            entries[at].id = Some(id);
        } else {
            entries[at].omission.get_or_insert(Omission::Unreadable);
        }
    }
    Ok(())
}

/// Whether the blob that it has sent is the whole file. None if it has sent none.
fn send(import: &mut Import, path: &Path, entry: &mut Entry) -> Result<Option<bool>> {
    if entry.stamp.mode == LINK_MODE {
        let Ok(target) = fs::read_link(path) else { return Ok(None) };
        let target = target.as_os_str().as_bytes();
        return import.blob(target.len() as u64, target).map(Some);
    }
    // It may have become a link or a pipe since the walk.
    let flags = rustix::fs::OFlags::NOFOLLOW | rustix::fs::OFlags::NONBLOCK;
    let opened = File::options().read(true).custom_flags(flags.bits() as i32).open(path);
    let Ok((Ok(facts), file)) = opened.map(|file| (file.metadata(), file)) else { return Ok(None) };
    if !facts.is_file() {
        return Ok(None);
    }
    entry.stamp = Stamp::of(&facts);
    import.blob(entry.stamp.size, file).map(Some)
}

/// Writes the tree of files and the tree of notes, each only if it has changed.
fn write_trees(
    objects: &Objects,
    import: &mut Option<Import>,
    old: &Manifest,
    known: &HashMap<&TreePath, &Entry>,
    new: &mut Manifest,
    (listing, text): (&Listing, &str),
) -> Result<()> {
    let mut added = Vec::new();
    let mut kept = 0;
    for entry in new.entries.iter().filter(|entry| entry.is_in_tree()) {
        let mode = git_mode(entry.stamp.mode);
        let known = known.get(&entry.path).filter(|known| known.is_in_tree());
        kept += usize::from(known.is_some());
        if let Some(id) = entry.id
            && known.is_none_or(|it| it.id != entry.id || git_mode(it.stamp.mode) != mode)
        {
            added.push((&entry.path, mode, id.to_string()));
        }
    }
    let in_old_tree = || old.entries.iter().filter(|it| it.is_in_tree()).map(|it| &it.path);
    let mut removed = Vec::new();
    if kept < in_old_tree().count() {
        let in_tree = new.entries.iter().filter(|it| it.is_in_tree());
        let staying: HashSet<_> = in_tree.map(|it| &it.path).collect();
        removed.extend(in_old_tree().filter(|path| !staying.contains(path)));
    }
    let has_new_files = old.tree.is_empty() || !added.is_empty() || !removed.is_empty();
    let has_new_listing = new.listing_hash != old.listing_hash;
    if !has_new_files && !has_new_listing {
        return Ok(());
    }
    let import = match import {
        Some(import) => import,
        None => import.insert(Import::start(objects, false)?),
    };
    if has_new_files {
        new.tree = import.tree(&old.tree, removed, added)?;
    }
    if has_new_listing {
        import.blob(text.len() as u64, text.as_bytes())?;
        let mut files: Vec<_> =
            import.ids()?.iter().map(|id| (LISTING.into(), id.to_string())).collect();
        let copies = listing.omitted.values().filter_map(|omitted| omitted.copy.clone());
        files.extend(copies.map(|id| (TreePath::from(id.as_str()), id)));
        let files = files.iter().map(|(path, id)| (path, git_mode(0), id.clone()));
        new.notes = import.tree("", [], files)?;
    }
    Ok(())
}

/// The paths that git does not ignore and the snapshot lacks, each with the reason.
fn left_out(listing: &Listing) -> Vec<String> {
    let mut lacking = listing.omitted.iter().filter(|(_, it)| !it.why.is_ignored());
    let named = lacking.by_ref().take(MOST_NAMED);
    let mut lines: Vec<_> =
        named.map(|(path, it)| format!("{path} ({})", it.why.explain())).collect();
    let more = lacking.count();
    if more > 0 {
        lines.push(format!("{more} more"));
    }
    lines
}
