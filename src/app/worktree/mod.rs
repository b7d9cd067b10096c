//! A run's own worktree, from `sb run --worktree` to its merge or removal, and the git state of any session.
//!
//! `status` and `preview` only read the user's repository. `create`, `merge` and `discard` change it,
//! and only for a worktree that the store says `sb` made.

mod create;
mod discard;
mod merge;
mod preview;
mod state;
mod status;

use std::path::Path;
use std::time::Duration;

pub use create::create;
pub use discard::{Discarding, discard, plan_discard, revive};
pub use merge::{MergeOptions, Merging, merge, plan_merge};
pub use state::{refresh, refresh_recent};

use super::context::Context;
use super::ingest::Recorder;
use super::review;
use crate::error::{Error, Result};
use crate::model::changes::Commit;
use crate::model::changes::git_state::WorktreeFate;
use crate::model::event::payload::Artifact;
use crate::model::event::{Event, Kind, Origin};
use crate::os::git::Git;
use crate::os::repository;
use crate::sources::Entry;
use crate::store::{Lock, LockName, OwnWorktree, SessionRow, Write};

/// A checkout may be large, and a repository's hooks may run its tests.
const LONGEST_JOB: Duration = Duration::from_secs(3600);

fn git_in(folder: &str) -> Git {
    Git::new(Path::new(folder), LONGEST_JOB)
}

/// The commit that `name` stands for, if there is one.
fn commit_named(git: &Git, name: &str) -> Option<String> {
    let commit = format!("{name}^{{commit}}");
    git.line(&["rev-parse", "--quiet", "--verify", "--end-of-options", &commit]).ok()
}

fn tip_of(git: &Git, branch: &str) -> Option<String> {
    commit_named(git, &format!("refs/heads/{branch}"))
}

fn is_ancestor(git: &Git, older: &str, newer: &str) -> bool {
    git.run(&["merge-base", "--is-ancestor", older, newer], &[]).is_ok()
}

/// A working tree of the repository that outlives the run's own.
fn home_of(own: &OwnWorktree) -> &str {
    if Path::new(&own.origin).join(".git").exists() { &own.origin } else { &own.project }
}

/// The commits that the session made, the oldest first.
fn commits_made(context: &Context, root: &SessionRow) -> Result<Vec<Commit>> {
    let rows = context.store.snapshots_of(root.key, 0)?;
    Ok(rows.into_iter().filter_map(|row| row.change).flat_map(|change| change.commits).collect())
}

/// The session's worktree, once nothing works in it. No run can start there while the lock is kept.
fn claim(context: &Context, root: &SessionRow) -> Result<(OwnWorktree, Lock)> {
    let store = &context.store;
    let id = &root.id;
    let Some(own) = store.own_worktree(root.key)? else {
        if let Some(successor) = store.state(root)?.trail.handed_over_to {
            return Err(Error::Invalid(format!(
                "{id} has been handed over to {successor}; name that"
            )));
        }
        return Err(Error::Invalid(format!(
            "{id} has no worktree that sb made, so use git for it; `sb run --worktree` makes one"
        )));
    };
    if own.fate == WorktreeFate::Discarded {
        return Err(Error::Invalid(format!(
            "the worktree of {id} was discarded; `sb sessions restore {id} .` brings it back"
        )));
    }
    let busy = |id: &str| {
        Error::Invalid(format!(
            "{id} is still at work in {}; let it end, or `sb sessions cancel` it",
            own.path
        ))
    };
    let lock = store.claim(LockName::Runner(root.key))?.ok_or_else(|| busy(id))?;
    let recently = context.now().minus_millis(crate::model::health::RECENT_MS);
    for other in store.live_sessions(Some(recently))? {
        let is_there = store.state(&other)?.about.site.is_some_and(|site| site.top == own.path);
        if is_there && review::is_at_work(context, &store.family(&other)?)? {
            return Err(busy(&other.id));
        }
    }
    // Something else may have been put where it was.
    let common =
        |top: &str| repository::common_folder(Path::new(top)).map(|it| repository::real_path(&it));
    let is_linked = Path::new(&own.path).join(".git").is_file();
    if Path::new(&own.path).exists() && (!is_linked || common(&own.path) != common(home_of(&own))) {
        return Err(Error::Invalid(format!(
            "{} is no longer a worktree of {}, so sb leaves it alone; use `git worktree repair` and git's own commands",
            own.path, own.project
        )));
    }
    check_submodules(&own)?;
    Ok((own, lock))
}

/// Git keeps a worktree's submodules with that worktree, so their commits would go with it.
fn check_submodules(own: &OwnWorktree) -> Result<()> {
    // Git's record of the worktree outlives a folder that was deleted by hand.
    let Some(folder) = repository::record_of(Path::new(home_of(own)), &own.path) else {
        return Ok(());
    };
    let heads = walkdir::WalkDir::new(folder.join("modules")).into_iter();
    let heads = heads.filter_entry(|entry| {
        !["objects", "refs", "logs"].iter().any(|it| entry.file_name() == *it)
    });
    for head in heads.flatten().filter(|entry| entry.file_name() == "HEAD") {
        let store = head.path().parent().unwrap_or(&folder);
        let git = git_in(home_of(own)).with("--git-dir", store).with("--work-tree", ".");
        if !git
            .line(&["rev-list", "--max-count=1", "--all", "--not", "--remotes", "--tags"])?
            .is_empty()
        {
            return Err(Error::Invalid(format!(
                "nothing was changed: the submodule {} has commits that only {} holds. Push them first",
                store.file_name().unwrap_or_default().display(),
                if Path::new(&own.path).exists() { Path::new(&own.path) } else { store }.display()
            )));
        }
    }
    Ok(())
}

/// Stores what has become of the worktree, with an event that says so.
fn record(context: &Context, root: &SessionRow, own: &OwnWorktree, words: String) -> Result<()> {
    let artifact = Artifact {
        artifact_type: Some("worktree".into()),
        uri: Some(words),
        ..Artifact::default()
    };
    context.store.write(Write::Prompt, || {
        context.store.save_own_worktree(root.key, own)?;
        let mut recorder = Recorder::new(context);
        let event = Event::of(&root.id, Kind::Artifact(artifact.clone()));
        recorder.record(Entry::new(event, Origin::Control))?;
        recorder.finish()?;
        Ok(())
    })?;
    refresh(context, root)
}
