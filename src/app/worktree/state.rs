//! Keeps each session's git state up to date. Past a `git status`, it works only when something has changed.

use std::collections::HashSet;
use std::path::Path;
use std::time::Duration;

use super::preview::preview;
use super::status::Status;
use super::{commit_named, commits_made, tip_of};
use crate::app::context::Context;
use crate::error::Result;
use crate::model::changes::Commit;
use crate::model::changes::git_state::{GitState, WorktreeFate, WorktreeState};
use crate::os::git::Git;
use crate::os::repository;
use crate::os::system::read_text;
use crate::store::{OwnWorktree, SessionRow, Write};

/// A person waits for this.
const LONGEST_LOOK: Duration = Duration::from_secs(10);
/// After so long, a folder says little of the session that once worked in it.
const FOLLOWED_FOR_MS: u64 = 3 * 86_400_000;
const MOST_REFRESHED: usize = 16;
const MOST_COMMITS: usize = 200;

/// For the latest runs whose worktrees are still there.
pub fn refresh_recent(context: &Context) -> Result<()> {
    for session in context.store.sessions_with_worktrees()?.into_iter().take(MOST_REFRESHED) {
        let root = context.store.session_by_key(session)?;
        if let Err(fault) = refresh(context, &root) {
            tracing::warn!("no git state for {}: {fault}", root.id);
        }
    }
    Ok(())
}

pub fn refresh(context: &Context, root: &SessionRow) -> Result<()> {
    let store = &context.store;
    let own = store.own_worktree(root.key)?;
    let is_recent = context.now().millis_since(root.active_at) < FOLLOWED_FOR_MS;
    if !context.may_enforce() || own.is_none() && !is_recent {
        return Ok(());
    }
    let top = match &own {
        Some(own) => own.path.clone(),
        None => match store.state(root)?.about.site {
            Some(site) if site.is_repository => site.top,
            _ => return Ok(()),
        },
    };
    let known = store.git_state(root.key)?;
    let fate = own.as_ref().map(|own| own.fate);
    let is_there = Path::new(&top).join(".git").exists();
    let state = if is_there && fate != Some(WorktreeFate::Discarded) {
        look(context, root, &top, own.as_ref(), known.as_ref())?
    } else if let Some(mut state) = known.clone() {
        state.worktree.fate = fate;
        state.worktree.was_merged = own.is_some_and(|own| own.was_merged);
        state.worktree.is_gone = true;
        state.fingerprint.clear();
        state
    } else {
        return Ok(());
    };
    if known.as_ref() == Some(&state) {
        return Ok(());
    }
    store.write(Write::Prompt, || store.save_git_state(root.key, &state))
}

/// For a worktree of the user's or the agent's own making: the branch of the main one.
fn branch_of_main_tree(top: &Path) -> Option<String> {
    let common = repository::common_folder(top)?;
    if repository::own_folder(top)? == common {
        return None;
    }
    let head = read_text(&common.join("HEAD")).ok()??;
    Some(head.trim().strip_prefix("ref: refs/heads/")?.to_owned())
}

fn look(
    context: &Context,
    root: &SessionRow,
    top: &str,
    own: Option<&OwnWorktree>,
    known: Option<&GitState>,
) -> Result<GitState> {
    let git = Git::new(Path::new(top), LONGEST_LOOK);
    let mut status = Status::read(&git, top)?;
    status.set_aside(own.map_or(&[], |own| &own.copied));
    let local_base = match own {
        Some(own) => own.base.clone(),
        None => branch_of_main_tree(Path::new(top)),
    };
    let (base, base_tip) = match (local_base, &status.upstream) {
        (Some(base), _) => (Some(base.clone()), tip_of(&git, &base)),
        (None, Some(upstream)) => (Some(upstream.clone()), commit_named(&git, "@{upstream}")),
        (None, None) => (None, None),
    };
    let fate = own.map(|own| own.fate);
    let last_snapshot = context.store.latest_snapshot(root.key)?.map(|row| row.id);
    let fingerprint = format!("{:x} {base_tip:?} {fate:?} {last_snapshot:?}", status.fingerprint);
    if let Some(known) = known.filter(|known| known.fingerprint == fingerprint) {
        return Ok(known.clone());
    }
    let mut worktree = WorktreeState {
        path: top.to_owned(),
        branch: status.branch.clone(),
        base,
        is_dirty: status.is_dirty(),
        fate,
        ..WorktreeState::default()
    };
    if let Some((head, base_tip)) = status.head.as_ref().zip(base_tip.as_ref()) {
        let range = format!("{head}...{base_tip}");
        let counts = git.line(&["rev-list", "--left-right", "--count", &range, "--"])?;
        let mut counts = counts.split_whitespace().map(|count| count.parse().ok());
        worktree.ahead = counts.next().flatten();
        worktree.behind = counts.next().flatten();
        worktree.conflicts = match worktree.behind {
            Some(0) => Some(Vec::new()),
            _ => preview(&git, top, &status, head, base_tip).ok().map(|tried| tried.conflicts),
        };
    }
    if worktree.has_work_to_merge() {
        worktree.fate = Some(WorktreeFate::Open);
    }
    Ok(GitState { worktree, commits: lasting_commits(context, root, &git)?, fingerprint })
}

/// Without those that an amend, a rebase or a reset has done away with.
fn lasting_commits(context: &Context, root: &SessionRow, git: &Git) -> Result<Vec<Commit>> {
    let mut commits = commits_made(context, root)?;
    if commits.is_empty() {
        return Ok(commits);
    }
    let ids: String = commits.iter().map(|commit| format!("{}\n", commit.id)).collect();
    let list = |more: &[&str]| -> Result<HashSet<String>> {
        let arguments = [&["rev-list", "--ignore-missing", "--stdin"], more].concat();
        let printed = git.run(&arguments, ids.as_bytes())?;
        Ok(String::from_utf8_lossy(&printed).lines().map(str::to_owned).collect())
    };
    let mut existing = list(&["--no-walk"])?;
    let unreachable = list(&["--not", "HEAD", "--branches", "--remotes"])?;
    commits.retain(|commit| existing.remove(&commit.id) && !unreachable.contains(&commit.id));
    commits.drain(..commits.len().saturating_sub(MOST_COMMITS));
    Ok(commits)
}
