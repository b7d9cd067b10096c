//! The only code that changes the user's files, for an undo or a restore.
//!
//! It first stores what is there and what is to be there, and records both. So it can be killed at
//! any point: the record lets it be finished, and nothing that it replaced is lost.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::fs;
use std::io::Write;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::Path;

use super::steps;
use crate::app::context::Context;
use crate::error::{Error, Result};
use crate::model::changes::content::{Content, File, LINK_MODE, PERMISSIONS, Step};
use crate::model::changes::{FileChange, Owner, TreeChange, TreePath, Version};
use crate::model::event::stable_hash;
use crate::store::{Occasion, SessionKey, SnapshotRow};

/// A file is written under this name and then moved. The name is fixed, so that one that a kill
/// leaves behind is replaced when the work is finished.
const STAGING_NAME: &str = ".sb-undo.tmp";

/// What is to happen in one working tree.
#[derive(Default)]
pub struct Rewrite {
    /// From each file as it is to the file as it will be, with the owner of what that takes back.
    pub files: BTreeMap<TreePath, (Owner, Step)>,
    pub folders: Vec<FileChange>,
}

/// By the top of each working tree.
pub type Rewrites = BTreeMap<String, Rewrite>;

/// What stands at a path now.
pub enum Found {
    File(File),
    /// A folder or a device is there, or something that is no folder stands above it.
    InTheWay,
}

/// `will_go` says which files are to be removed first.
pub fn read(top: &Path, path: &TreePath, will_go: impl Fn(&TreePath) -> bool) -> Result<Found> {
    for folder in Vec::from_iter(path.parents()).iter().rev() {
        // Nothing is ever read or written through a link.
        if top.join(folder.as_path()).symlink_metadata().is_ok_and(|it| !it.is_dir()) {
            return Ok(if will_go(folder) { Found::File(None) } else { Found::InTheWay });
        }
    }
    let file = top.join(path.as_path());
    let content = match file.symlink_metadata() {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => return Ok(Found::File(None)),
        Err(error) => Err(error),
        Ok(it) if it.is_symlink() => fs::read_link(&file)
            .map(|to| Content { mode: LINK_MODE, bytes: to.into_os_string().into_vec() }),
        Ok(it) if it.is_file() => fs::read(&file).map(|bytes| Content { mode: it.mode(), bytes }),
        Ok(it) => {
            let goes = |entry: walkdir::DirEntry| {
                entry.file_type().is_dir()
                    || entry.path().strip_prefix(top).is_ok_and(|it| will_go(&it.into()))
            };
            let is_emptied = it.is_dir()
                && walkdir::WalkDir::new(&file).into_iter().all(|it| it.is_ok_and(goes));
            return Ok(if is_emptied { Found::File(None) } else { Found::InTheWay });
        }
    };
    content.map(|content| Found::File(Some(content))).map_err(Error::file("read", &file))
}

/// Differs once what a rewrite would do differs.
pub fn fingerprint(rewrites: &Rewrites) -> String {
    let mut parts = Vec::new();
    for (top, rewrite) in rewrites {
        for (path, (_, step)) in &rewrite.files {
            let sides = [&step.before, &step.after].map(|file| {
                file.as_ref().map(|it| (it.mode, xxhash_rust::xxh3::xxh3_64(&it.bytes)))
            });
            parts.push(format!("{top} {path} {sides:?}"));
        }
    }
    format!("{:016x}", stable_hash(&Vec::from_iter(parts.iter().map(String::as_str))))
}

/// Fails if a person has agreed to another plan than the one with this fingerprint.
pub fn check_agreed(fingerprint: &str, agreed: Option<&str>) -> Result<()> {
    if agreed.is_some_and(|agreed| agreed != fingerprint) {
        return Err(Error::Invalid(
            "the files have changed since you were asked. Nothing was changed; try again".into(),
        ));
    }
    Ok(())
}

/// Records all, and then does all. Returns the paths that somebody changed meanwhile, which it has left.
pub fn carry_out(
    context: &Context,
    session: SessionKey,
    occasion: Occasion,
    rewrites: Rewrites,
) -> Result<Vec<String>> {
    let store = &context.store;
    let taken_at = context.now();
    let mut rows = Vec::new();
    for (top, Rewrite { files, folders }) in rewrites {
        if files.is_empty() && folders.is_empty() {
            continue;
        }
        let contents = files.values().flat_map(|(_, step)| step.before.iter().chain(&step.after));
        let (ids, kept) =
            store.objects().store(&Vec::from_iter(contents.map(|it| it.bytes.as_slice())))?;
        let mut ids = ids.into_iter();
        let mut change = TreeChange { folders, since: Some(taken_at), ..TreeChange::default() };
        for (path, (owner, step)) in files {
            let [before, after] = [step.before, step.after]
                .map(|file| Some(Version { mode: file?.mode, id: ids.next()? }));
            change.files.push(FileChange { path, before, after, owner, ..FileChange::default() });
        }
        let mut row = SnapshotRow { session, occasion, top, taken_at, ..SnapshotRow::default() };
        row.change = Some(change);
        row.kept = Some(kept);
        row.is_unfinished = true;
        row.id = store.add_snapshot(&row, None)?;
        rows.push(row);
    }
    let mut left = Vec::new();
    for row in rows {
        left.extend(finish(context, row.id, &row.top, row.change.unwrap_or_default())?);
    }
    Ok(left)
}

/// Each file of a recorded rewrite, as it is to be before and after.
pub fn recorded_steps(context: &Context, change: &TreeChange) -> Result<Vec<(TreePath, Step)>> {
    let changes = change.files.iter().map(|file| (file.path.clone(), vec![file.clone()])).collect();
    let loaded = steps::load(&context.store.objects(), changes)?;
    Ok(loaded.into_iter().filter_map(|(path, mut steps)| Some((path, steps.pop()?))).collect())
}

/// Does what the row records, as far as that is not done yet. The contents come from the store,
/// which shows that they are there.
pub fn finish(
    context: &Context,
    row: i64,
    top: &str,
    mut change: TreeChange,
) -> Result<Vec<String>> {
    let top = Path::new(top);
    let (writes, removals): (Vec<_>, Vec<_>) =
        recorded_steps(context, &change)?.into_iter().partition(|(_, step)| step.after.is_some());
    let mut left = BTreeSet::new();
    let mut apply = |path: &TreePath, step: &Step| {
        let file = top.join(path.as_path());
        match (read(top, path, |_| false)?, &step.after) {
            (Found::File(now), after) if now == *after => Ok(()),
            (Found::File(now), Some(after)) if now == step.before => {
                write(&file, after).map_err(Error::file("write", &file))
            }
            (Found::File(now), None) if now == step.before => {
                fs::remove_file(&file).map_err(Error::file("remove", &file))
            }
            // A folder has taken its place, as this same rewrite wants.
            (Found::InTheWay, None) => Ok(()),
            _ => {
                left.insert(path.clone());
                Ok(())
            }
        }
    };
    // Removals come first, since a file may stand where a folder is to be.
    for (path, step) in &removals {
        apply(path, step)?;
    }
    let is_reachable =
        |folder: &&FileChange| folder.path.parents().all(|it| !top.join(it.as_path()).is_symlink());
    change.folders.sort_by(|a, b| a.path.cmp(&b.path));
    for folder in change.folders.iter().rev().filter(is_reachable).filter(|it| it.after.is_none()) {
        // It stays if anything is still in it.
        let _ = fs::remove_dir(top.join(folder.path.as_path()));
    }
    for (path, step) in &writes {
        apply(path, step)?;
    }
    for folder in change.folders.iter().rev().filter(is_reachable) {
        let path = top.join(folder.path.as_path());
        if let Some(after) = &folder.after
            && !path.is_symlink()
            && fs::create_dir_all(&path).is_ok()
        {
            fs::set_permissions(&path, fs::Permissions::from_mode(after.mode & PERMISSIONS))
                .map_err(Error::file("set the mode of", &path))?;
        }
    }
    change.files.retain(|file| !left.contains(&file.path));
    context.store.finish_rewrite(row, &change)?;
    Ok(left.iter().map(ToString::to_string).collect())
}

fn write(file: &Path, content: &Content) -> std::io::Result<()> {
    let folder = file.parent().unwrap_or(file);
    fs::create_dir_all(folder)?;
    if file.symlink_metadata().is_ok_and(|it| it.is_dir()) {
        // Only empty folders are left in it.
        for entry in walkdir::WalkDir::new(file).contents_first(true) {
            fs::remove_dir(entry?.path())?;
        }
    }
    let staged = folder.join(STAGING_NAME);
    let _ = fs::remove_file(&staged);
    if content.mode == LINK_MODE {
        std::os::unix::fs::symlink(OsStr::from_bytes(&content.bytes), &staged)?;
    } else {
        // It is private until it has its own mode, since it may be a key.
        let mut opened =
            fs::File::options().write(true).create_new(true).mode(0o600).open(&staged)?;
        let written = opened.write_all(&content.bytes).and_then(|()| {
            opened.set_permissions(fs::Permissions::from_mode(content.mode & PERMISSIONS))
        });
        if written.is_err() {
            let _ = fs::remove_file(&staged);
        }
        written?;
    }
    fs::rename(&staged, file)
}
