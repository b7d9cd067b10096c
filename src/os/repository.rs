//! Which git repository a folder is in, told from its files alone: a hook has no time to start git.

use std::fs;
use std::path::{Path, PathBuf};

use crate::model::policy::Site;
use crate::model::text::paths::join;

fn text(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}

/// With links resolved, as far as it still exists.
pub fn real_path(path: &Path) -> PathBuf {
    let resolved = path
        .ancestors()
        .find_map(|part| Some(part.canonicalize().ok()?.join(path.strip_prefix(part).ok()?)));
    resolved.unwrap_or_else(|| path.to_owned()).components().collect()
}

/// The path that a one-line file of git's names.
fn pointer(file: &Path) -> Option<PathBuf> {
    let line = super::system::read_text(file).ok()??;
    let target = line.trim().trim_start_matches("gitdir:").trim_start();
    Some(join(&text(file.parent()?), target).into())
}

/// The folder that all worktrees of the repository at `top` share.
pub fn common_folder(top: &Path) -> Option<PathBuf> {
    let entry = top.join(".git");
    if entry.is_dir() {
        return Some(entry);
    }
    let own = pointer(&entry)?;
    // What git keeps for a worktree may have been pruned, and its name still tells.
    let holder = own
        .parent()
        .filter(|holder| holder.ends_with("worktrees"))
        .and_then(Path::parent)
        .map(Path::to_owned);
    Some(pointer(&own.join("commondir")).or(holder).unwrap_or(own))
}

/// The folder that git keeps for the working tree at `top` alone.
pub fn own_folder(top: &Path) -> Option<PathBuf> {
    let entry = top.join(".git");
    if entry.is_dir() { Some(entry) } else { pointer(&entry) }
}

/// A home folder that is a repository of dotfiles makes no project of what lies below it.
pub fn site(folder: &str, home: Option<&Path>) -> Site {
    let real = if folder.starts_with('/') { real_path(Path::new(folder)) } else { folder.into() };
    let home = home.map(real_path);
    let inside_home =
        real.ancestors().take_while(|top| top.is_absolute() && Some(*top) != home.as_deref());
    let found = inside_home.into_iter().find_map(|top| Some((top, common_folder(top)?)));
    let Some((top, common)) = found else {
        let (top, project) =
            named_like_a_worktree(&real, home.as_deref()).unwrap_or((&real, &real));
        let top = text(top);
        let project = text(project);
        return Site {
            folder: folder.to_owned(),
            top,
            project,
            real: text(&real),
            is_repository: false,
        };
    };
    let is_main = own_folder(top).is_some_and(|own| own == common);
    let is_hidden =
        common.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
    let project = match common.parent() {
        _ if is_main => top.to_owned(),
        Some(main) if is_hidden => real_path(main),
        _ => real_path(&common),
    };
    Site {
        folder: folder.to_owned(),
        real: text(&real),
        top: text(top),
        project: text(&project),
        is_repository: true,
    }
}

/// Worktrees are often kept in `PROJECT/.worktrees` or `PROJECT/.AGENT/worktrees`, which tells even when the
/// project is not on this disk.
fn named_like_a_worktree<'a>(
    folder: &'a Path,
    home: Option<&Path>,
) -> Option<(&'a Path, &'a Path)> {
    let is_hidden =
        |it: &&Path| it.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
    let project_of = |top: &'a Path| match top.parent()? {
        holder if holder.ends_with(".worktrees") => holder.parent(),
        holder if holder.ends_with("worktrees") => holder.parent().filter(is_hidden)?.parent(),
        _ => None,
    };
    let found = folder.ancestors().find_map(|top| Some((top, project_of(top)?)));
    found.filter(|(_, project)| Some(*project) != home && !project.exists())
}

/// Each record that the repository at `top` has of another working tree, with that tree's path.
fn records(top: &Path) -> impl Iterator<Item = (PathBuf, String)> {
    let listing = common_folder(top).and_then(|common| fs::read_dir(common.join("worktrees")).ok());
    listing.into_iter().flatten().flatten().filter_map(|record| {
        let entry = pointer(&record.path().join("gitdir"))?;
        Some((record.path(), text(&real_path(entry.parent()?))))
    })
}

/// The other working trees that the repository at `top` has a record of, deleted ones included.
pub fn worktrees(top: &Path) -> Vec<String> {
    records(top).map(|(_, worktree)| worktree).collect()
}

/// The folder that the repository at `top` keeps for `worktree`, which may have been deleted.
pub fn record_of(top: &Path, worktree: &str) -> Option<PathBuf> {
    let recorded = || records(top).find(|(_, path)| path == worktree).map(|(record, _)| record);
    own_folder(Path::new(worktree)).or_else(recorded)
}
