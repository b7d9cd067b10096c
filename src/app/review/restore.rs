//! Brings back a version of a file that one of a session's snapshots or undos holds.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::diff::{self, FileDiff};
use super::follow::{Moment, follow};
use super::rewrite::{self, Found, Rewrites};
use super::steps::{FileKey, Paths};
use super::timeline;
use crate::app::context::Context;
use crate::error::{Error, Result};
use crate::model::changes::content::{Content, File, PERMISSIONS, Step};
use crate::model::changes::{Owner, TreePath, Version};
use crate::model::event::Timestamp;
use crate::store::{AtRisk, HeldVersion, LockName, Occasion, SessionRow, SnapshotRow};

/// One version that can be brought back.
#[derive(Clone, Debug, Serialize, Deserialize, schemars::JsonSchema)]
pub struct FileVersion {
    /// From the top of `folder`.
    pub path: String,
    pub folder: String,
    /// What `--from` takes.
    pub seq: i64,
    pub taken_at: Timestamp,
    /// An undo or a restore replaced it, as opposed to a snapshot having seen it.
    pub was_replaced: bool,
    /// Its permissions, in octal.
    pub mode: String,
}

/// What a restore would do, or did.
#[derive(Clone, Debug, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Restoration {
    pub session_id: String,
    pub folders: Vec<String>,
    /// From the files as they are to the files as they will be.
    pub files: Vec<FileDiff>,
    /// Differs once the plan does.
    pub fingerprint: String,
}

/// The session's rows, by working tree.
fn rows_by_tree(
    context: &Context,
    root: &SessionRow,
) -> Result<BTreeMap<String, Vec<SnapshotRow>>> {
    if !timeline::is_at_work(context, &context.store.family(root)?)? {
        follow(context, root.key, None, Moment::Later);
    }
    let mut trees = BTreeMap::<_, Vec<_>>::new();
    for row in context.store.snapshots_of(root.key, 0)? {
        if !row.top.is_empty() {
            trees.entry(row.top.clone()).or_default().push(row);
        }
    }
    if trees.is_empty() {
        return Err(Error::NotFound(format!(
            "{} has no snapshots, so nothing can be restored",
            root.id
        )));
    }
    Ok(trees)
}

/// Every version that differs from what is there now, the newest of each file first.
/// With no `paths`, all files are meant.
pub fn list_versions(
    context: &Context,
    root: &SessionRow,
    paths: &Paths,
) -> Result<Vec<FileVersion>> {
    let store = &context.store;
    let _in_use = store.share(LockName::Snapshots)?;
    let mut listed = Vec::new();
    for (top, mut rows) in rows_by_tree(context, root)? {
        // A look at the tree as it is shows what has gone since the last snapshot.
        let snapshot = store.take_snapshot(&top, &AtRisk::default()).unwrap_or_default();
        let has_present = !snapshot.id.is_empty();
        rows.push(SnapshotRow { snapshot, after_seq: i64::MAX, ..SnapshotRow::default() });
        let readings: Vec<_> =
            paths.typed.iter().flat_map(|typed| paths.readings(typed, &top)).collect();
        let is_wanted = |path: &TreePath| {
            paths.typed.is_empty() || readings.iter().any(|it| path.is_within(it))
        };
        for (path, versions) in store.objects().versions(&rows, is_wanted)? {
            let in_trees = versions.iter().rfind(|held| held.is_in_tree);
            let present =
                if has_present { in_trees.and_then(|held| held.version.clone()) } else { None };
            let mut seen = Vec::from_iter(present);
            for held in versions.iter().rev().filter(|held| held.seq != i64::MAX) {
                let Some(version) = held.version.as_ref().filter(|it| !seen.contains(it)) else {
                    continue;
                };
                seen.push(version.clone());
                listed.push(FileVersion {
                    path: path.to_string(),
                    folder: top.clone(),
                    seq: held.seq,
                    taken_at: held.taken_at,
                    was_replaced: held.occasion.rewrites_files(),
                    mode: format!("{:o}", version.mode & PERMISSIONS),
                });
            }
        }
    }
    Ok(listed)
}

/// The versions to try for one file, the best first.
fn candidates(versions: &[HeldVersion], from: Option<i64>, is_named_itself: bool) -> Vec<&Version> {
    let newest_first = versions.iter().rev();
    if let Some(from) = from {
        // What an undo replaced was there only until that undo.
        let mut then = newest_first
            .filter(|it| it.seq == from || it.seq < from && !it.occasion.rewrites_files());
        return then.next().and_then(|held| held.version.as_ref()).into_iter().collect();
    }
    // Of a folder, only the latest state is meant, and not an earlier one of each file that has changed.
    let most = if is_named_itself { usize::MAX } else { 1 };
    newest_first.filter_map(|held| held.version.as_ref()).take(most).collect()
}

fn plan(
    context: &Context,
    root: &SessionRow,
    paths: &Paths,
    from: Option<i64>,
) -> Result<Rewrites> {
    let objects = context.store.objects();
    let mut history = BTreeMap::<FileKey, _>::new();
    for (top, rows) in rows_by_tree(context, root)? {
        let readings: Vec<_> =
            paths.typed.iter().flat_map(|typed| paths.readings(typed, &top)).collect();
        let is_wanted = |path: &TreePath| {
            readings.iter().any(|it| {
                path.is_within(it)
                    || path.0.len() < it.0.len() && path.to_string() == it.to_string()
            })
        };
        let versions = objects.versions(&rows, is_wanted)?;
        history
            .extend(versions.into_iter().map(|(path, versions)| ((top.clone(), path), versions)));
    }
    let known = Vec::from_iter(history.keys());
    let mut wanted = BTreeMap::new();
    for typed in &paths.typed {
        let mut named = paths.select(typed, &known);
        named.retain(|(key, is_itself)| !candidates(&history[*key], from, *is_itself).is_empty());
        let tops = BTreeSet::from_iter(named.iter().map(|((top, _), _)| top));
        let here = paths.folder.as_deref().map(Path::new);
        let holders = tops.iter().filter(|top| here.is_some_and(|here| here.starts_with(top)));
        let top = match holders.max_by_key(|top| top.len()).or(tops.first()) {
            Some(top) if tops.len() == 1 || here.is_some_and(|here| here.starts_with(top)) => {
                (*top).clone()
            }
            Some(_) => {
                return Err(Error::Invalid(format!(
                    "{typed} is in several of its working trees; give the whole path"
                )));
            }
            None => {
                let when = from.map(|seq| format!(" as of {seq}")).unwrap_or_default();
                return Err(Error::NotFound(format!(
                    "no snapshot of {} holds {typed}{when}; `sb sessions restore --list` shows what can be restored",
                    root.id
                )));
            }
        };
        let is_gone = !Path::new(&top).exists();
        for (key, is_itself) in named.into_iter().filter(|(key, _)| key.0 == top) {
            // A whole tree comes back as it last was, without the files that it had lost by then.
            let was_deleted = history[key].last().is_some_and(|held| held.version.is_none());
            if is_gone && !is_itself && from.is_none() && was_deleted {
                continue;
            }
            wanted.insert(key, candidates(&history[key], from, is_itself));
        }
    }
    // The first is mostly the one, so those are read together.
    let first_ids: Vec<_> = wanted.values().map(|versions| versions[0].id.as_str()).collect();
    let mut firsts = objects.read(&first_ids)?.into_iter();
    let mut rewrites = Rewrites::new();
    for ((top, path), versions) in wanted {
        let Found::File(now) = rewrite::read(Path::new(top), path, |_| false)? else {
            return Err(Error::Invalid(format!(
                "something else stands where {path} was. Nothing was changed; move that away"
            )));
        };
        let mut first = firsts.next();
        for version in versions {
            let bytes = match first.take() {
                Some(bytes) => bytes,
                None => objects.read(&[&version.id])?.concat(),
            };
            let after: File = Some(Content { mode: version.mode, bytes });
            if after != now {
                let files = &mut rewrites.entry(top.clone()).or_default().files;
                files.insert(path.clone(), (Owner::User, Step { before: now, after }));
                break;
            }
        }
    }
    Ok(rewrites)
}

fn describe(root: &SessionRow, rewrites: &Rewrites) -> Restoration {
    Restoration {
        session_id: root.id.clone(),
        folders: rewrites.keys().cloned().collect(),
        files: diff::show_rewrites(rewrites),
        fingerprint: rewrite::fingerprint(rewrites),
    }
}

pub fn plan_restore(
    context: &Context,
    root: &SessionRow,
    paths: &Paths,
    from: Option<i64>,
) -> Result<Restoration> {
    let _in_use = context.store.share(LockName::Snapshots)?;
    Ok(describe(root, &plan(context, root, paths, from)?))
}

/// `expected` is the fingerprint of the plan that a person has agreed to.
pub fn restore(
    context: &Context,
    root: &SessionRow,
    paths: &Paths,
    from: Option<i64>,
    expected: Option<&str>,
    revive_worktree: &dyn Fn() -> Result<bool>,
) -> Result<Restoration> {
    let store = &context.store;
    let _only_one = store.own(LockName::Rewrite)?;
    let _in_use = store.share(LockName::Snapshots)?;
    let mut rewrites = plan(context, root, paths, from)?;
    rewrite::check_agreed(&rewrite::fingerprint(&rewrites), expected)?;
    if timeline::is_at_work(context, &store.family(root)?)?
        && store
            .latest_snapshot(root.key)?
            .is_some_and(|row| !row.activity.is_held && !row.activity.calls.is_empty())
    {
        return Err(Error::Invalid(format!(
            "a call of {} is running, and may write the same files; let it end, or pause the session",
            root.id
        )));
    }
    let mut restoration = describe(root, &rewrites);
    if revive_worktree()? {
        // That has brought back most of them.
        for (top, rewrite) in &mut rewrites {
            for (path, (_, step)) in &mut rewrite.files {
                if let Found::File(now) = rewrite::read(Path::new(top), path, |_| false)? {
                    step.before = now;
                }
            }
            rewrite.files.retain(|_, (_, step)| step.before != step.after);
        }
    }
    let left = rewrite::carry_out(context, root.key, Occasion::Restore, rewrites)?;
    restoration.files.retain(|file| !left.contains(&file.path));
    Ok(restoration)
}
