//! The snapshot of a checkpoint, and new worktrees made from one.

use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::app::context::Context;
use crate::app::review::is_covered;
use crate::error::{Error, Result};
use crate::model::event::payload::Checkpoint;
use crate::model::policy::Site;
use crate::model::text::paths::below;
use crate::os::git::Git;
use crate::os::repository::real_path;
use crate::os::system::create_private_dir;
use crate::store::{
    AtRisk, Chore, LockName, Occasion, SessionKey, SnapshotRow, TreeSnapshot, Write,
};

const LONGEST_CHECKOUT: Duration = Duration::from_secs(600);

/// None where snapshots are off, or the session has no such project.
pub fn take(
    context: &Context,
    session: SessionKey,
    site: Option<&Site>,
) -> Result<Option<TreeSnapshot>> {
    let Some(site) = site.filter(|site| is_covered(context, site)) else { return Ok(None) };
    let store = &context.store;
    let _in_use = store.share(LockName::Snapshots)?;
    let row = SnapshotRow {
        session,
        occasion: Occasion::Checkpoint,
        snapshot: store.take_snapshot(&site.top, &AtRisk::default())?,
        top: site.top.clone(),
        taken_at: context.now(),
        ..SnapshotRow::default()
    };
    store.add_snapshot(&row, None)?;
    Ok(Some(row.snapshot))
}

/// Makes a worktree at `target` with the files of the checkpoint, and with what was uncommitted then
/// uncommitted again. Returns the folder in it that stands for the session's.
pub fn check_out(
    context: &Context,
    site: Option<&Site>,
    checkpoint: &Checkpoint,
    target: &Path,
    caveats: &mut Vec<String>,
) -> Result<Option<PathBuf>> {
    let Some((site, id)) = site.zip(checkpoint.snapshot.as_deref()) else {
        return Ok(None);
    };
    let store = &context.store;
    let objects = context.store.objects();
    let _in_use = store.share(LockName::Snapshots)?;
    if !objects.has(id)? && Path::new(&site.folder).is_dir() {
        objects.move_from(Path::new(&site.folder), &store.snapshots_kept_in(&site.folder)?)?;
    }
    if !objects.has(id)? {
        return Err(Error::NotFound(
            "the checkpoint's snapshot is no longer stored; leave out --from to branch from now"
                .into(),
        ));
    }
    let repository =
        [&site.top, &site.project].into_iter().map(Path::new).find(|top| top.join(".git").exists());
    let head = checkpoint.snapshot_head.clone().or_else(|| objects.parent_of(id));
    let base = repository.map(|top| Git::new(top, LONGEST_CHECKOUT)).and_then(|git| {
        let exists = |commit: &str| {
            git.line(&[
                "rev-parse",
                "--quiet",
                "--verify",
                "--end-of-options",
                &format!("{commit}^{{commit}}"),
            ])
            .ok()
        };
        Some((head.as_deref().and_then(exists).or_else(|| exists("HEAD"))?, git))
    });
    if let Some((base, git)) = &base {
        git.run(
            &[
                "worktree",
                "add",
                "--no-checkout",
                "--detach",
                "--",
                &target.to_string_lossy(),
                base,
            ],
            &[],
        )?;
    }
    create_private_dir(target)?;
    objects.restore(id, target)?;
    match base {
        Some((base, _)) => {
            Git::new(target, LONGEST_CHECKOUT).run(&["reset", "--quiet"], &[])?;
            if head.is_some_and(|head| head != base) {
                caveats
                    .push("The commit that was checked out then is gone, so the files lie on top of today's.".into());
            }
        }
        None => caveats.push(
            "There is no commit to start from, so the branch has the files and no repository."
                .into(),
        ),
    }
    let left_out = checkpoint
        .left_out
        .iter()
        .filter_map(|list| list.as_array())
        .flatten()
        .filter_map(|it| it.as_str());
    caveats.extend(left_out.map(|path| format!("The snapshot left out {path}.")));
    store.write(Write::Prompt, || {
        store.note_working_tree(&real_path(target).to_string_lossy(), &site.project)
    })?;
    Ok(Some(target.join(below(&site.top, &site.real).unwrap_or_default()).components().collect()))
}

/// Does what a migration could not, since it takes a look at the user's projects.
pub fn finish_migration(context: &Context) -> Result<()> {
    let store = &context.store;
    let folders = store.chores(Chore::NoteFolder)?;
    if !folders.is_empty() {
        store.write(Write::Prompt, || {
            folders.iter().try_for_each(|folder| store.note_folder(folder))?;
            store.end_chores(Chore::NoteFolder)
        })?;
    }
    for folder in store.chores(Chore::MoveSnapshots)? {
        let _alone = store.own(LockName::Snapshots)?;
        // A deleted worktree's refs are its repository's. If this fails they stay, and a branch tries again.
        let place = [folder.clone(), store.site(&folder)?.project]
            .into_iter()
            .map(PathBuf::from)
            .find(|it| it.is_dir());
        if let Some(place) =
            place.filter(|place| place.ancestors().any(|top| top.join(".git").exists()))
            && let Err(error) =
                store.objects().move_from(&place, &store.snapshots_kept_in(&folder)?)
        {
            tracing::warn!("cannot move the snapshots of {folder}: {error}");
        }
        store.write(Write::Prompt, || store.end_chore(Chore::MoveSnapshots, &folder))?;
    }
    Ok(())
}
