//! Removes a run's worktree, once all its work is kept elsewhere, and brings it back.
//!
//! Its commits and its uncommitted work go under a ref that is no branch. What git would leave out
//! goes into a snapshot, except for what can be built again.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::preview::Staged;
use super::status::Status;
use super::{claim, commit_named, git_in, home_of, record, tip_of};
use crate::app::context::Context;
use crate::app::review::{check_agreed, some_of};
use crate::error::{Error, Result};
use crate::model::changes::Pattern;
use crate::model::changes::git_state::WorktreeFate;
use crate::store::{AtRisk, LockName, Occasion, OwnWorktree, SessionRow, SnapshotRow};

/// What a discard would do, or did.
#[derive(Clone, Debug, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Discarding {
    pub session_id: String,
    pub path: String,
    pub branch: String,
    /// Its commits that the base lacks.
    pub unmerged_commits: u64,
    pub uncommitted: Vec<String>,
    /// The ref that keeps those. None if the base has all the work.
    pub kept_as: Option<String>,
    /// Differs once the plan does.
    pub fingerprint: String,
}

fn ref_of(own: &OwnWorktree) -> String {
    format!("refs/sb/discarded/{}", own.branch.trim_start_matches("sb/"))
}

struct DiscardPlan {
    shown: Discarding,
    status: Status,
    /// The worktree's HEAD and its branch, which are mostly one commit.
    tips: Vec<String>,
}

fn plan(root: &SessionRow, own: &OwnWorktree) -> Result<DiscardPlan> {
    let git = git_in(home_of(own));
    let mut status = Status::default();
    if Path::new(&own.path).exists() {
        status = Status::read(&git_in(&own.path), &own.path)?;
        status.set_aside(&own.copied);
    }
    let mut tips = Vec::from_iter(status.head.clone());
    tips.extend(tip_of(&git, &own.branch));
    tips.dedup();
    let mut range: String = tips.iter().map(|tip| format!("{tip}\n")).collect();
    let base = match &own.base {
        Some(base) => tip_of(&git, base),
        None => None,
    };
    range.extend(base.map(|tip| format!("^{tip}\n")));
    let count = git.run(&["rev-list", "--count", "--stdin"], range.as_bytes())?;
    let unmerged_commits = String::from_utf8_lossy(&count)
        .trim()
        .parse()
        .map_err(|_| Error::Invalid(format!("git did not count the commits of {}", own.branch)))?;
    let shown = Discarding {
        session_id: root.id.clone(),
        path: own.path.clone(),
        branch: own.branch.clone(),
        unmerged_commits,
        uncommitted: status.paths().map(ToString::to_string).collect(),
        kept_as: (unmerged_commits > 0 || status.is_dirty()).then(|| ref_of(own)),
        fingerprint: format!("{:x}-{}", status.fingerprint, tips.join("-")),
    };
    Ok(DiscardPlan { shown, status, tips })
}

pub fn plan_discard(context: &Context, root: &SessionRow) -> Result<Discarding> {
    let (own, _idle) = claim(context, root)?;
    Ok(plan(root, &own)?.shown)
}

/// Takes a snapshot with a copy of every file. Fails if it lacks one that cannot be built again.
fn keep_files(context: &Context, root: &SessionRow, own: &OwnWorktree) -> Result<()> {
    let store = &context.store;
    let refuse = |what: String| {
        Err(Error::Invalid(format!(
            "nothing was removed, since sb can keep no copy of {what}. Move or delete those in {}, and try again",
            own.path
        )))
    };
    if !context.setup.config.takes_snapshots() {
        let git = git_in(&own.path);
        let ignored = git.fields(&[
            "ls-files",
            "-z",
            "--others",
            "--ignored",
            "--exclude-standard",
            "--directory",
        ])?;
        let mut lacking: Vec<_> =
            ignored.iter().map(|it| String::from_utf8_lossy(it).into_owned()).collect();
        lacking.extend(
            Status::read(&git, &own.path)?.set_aside(&own.copied).iter().map(ToString::to_string),
        );
        return if lacking.is_empty() {
            Ok(())
        } else {
            refuse(format!("{} with snapshots off", some_of(lacking)))
        };
    }
    let _in_use = store.share(LockName::Snapshots)?;
    let everything = AtRisk { any: vec![Pattern::new(&own.path)], ..AtRisk::default() };
    let snapshot = store.take_snapshot(&own.path, &everything)?;
    let lacking = store.objects().irreplaceable(&own.path, &snapshot)?;
    if !lacking.is_empty() {
        return refuse(some_of(lacking));
    }
    let row = SnapshotRow {
        session: root.key,
        occasion: Occasion::Checkpoint,
        snapshot,
        top: own.path.clone(),
        taken_at: context.now(),
        ..SnapshotRow::default()
    };
    store.add_snapshot(&row, None)?;
    Ok(())
}

/// `expected` is the fingerprint of the plan that a person has agreed to.
pub fn discard(
    context: &Context,
    root: &SessionRow,
    by: &str,
    expected: Option<&str>,
) -> Result<Discarding> {
    let (mut own, _idle) = claim(context, root)?;
    let _only_one = context.store.own(LockName::Rewrite)?;
    let DiscardPlan { shown, status, tips } = plan(root, &own)?;
    check_agreed(&shown.fingerprint, expected)?;
    let git = git_in(home_of(&own));
    let mut kept = tips.first().cloned();
    if Path::new(&own.path).exists() {
        // Git can make no commit of an index that has conflicts.
        if status.has_staged_versions && !status.unmerged.is_empty() {
            return Err(Error::Invalid(format!(
                "nothing was removed, since sb cannot keep staged versions during a conflict. Resolve or abort it in {}, and try again",
                own.path
            )));
        }
        keep_files(context, root, &own)?;
        if status.is_dirty() || tips.len() > 1 {
            let staged = Staged::for_real(&git_in(&own.path), &own.path, &status)?;
            let mut parents = Vec::from_iter(tips.iter().map(String::as_str));
            // As in a stash, the index is a further parent.
            let index;
            if status.has_staged_versions {
                let as_is = Staged::for_real(&git_in(&own.path), &own.path, &Status::default())?;
                index = as_is.commit(&parents, &format!("Staged work of {}", own.branch))?;
                parents.push(&index);
            }
            kept = Some(staged.commit(&parents, &format!("Uncommitted work of {}", own.branch))?);
        }
    }
    if let Some((name, commit)) = shown.kept_as.as_ref().zip(kept.as_ref()) {
        // An earlier run of the same name stays in the ref's log.
        git.run(&["update-ref", "--create-reflog", name, commit], &[])?;
    }
    let removed = git.run(&["worktree", "remove", "--force", "--", &own.path], &[]);
    if Path::new(&own.path).exists() {
        removed?;
    }
    // Git refuses if the user has checked the branch out elsewhere, and then it is theirs.
    let _ = git.run(&["branch", "--delete", "--force", "--", &own.branch], &[]);
    own.was_merged = own.fate == WorktreeFate::Merged && shown.kept_as.is_none();
    own.fate = WorktreeFate::Discarded;
    own.last_head = tips.first().cloned();
    own.last_work = kept;
    record(context, root, &own, format!("Discarded by {by}"))?;
    Ok(shown)
}

/// Makes a discarded worktree again, with its commits and its uncommitted work. Returns whether there was one.
pub fn revive(context: &Context, root: &SessionRow, by: &str) -> Result<bool> {
    let discarded = context.store.own_worktree(root.key)?;
    let Some(mut own) = discarded.filter(|own| own.fate == WorktreeFate::Discarded) else {
        return Ok(false);
    };
    let git = git_in(home_of(&own));
    let head = own.last_head.as_deref().and_then(|head| commit_named(&git, head));
    // With no commit left, the snapshots still give the files.
    let Some(head) = head else { return Ok(false) };
    if Path::new(&own.path).exists() {
        return Ok(false);
    }
    let work = own.last_work.as_deref().and_then(|work| commit_named(&git, work));
    while tip_of(&git, &own.branch).is_some() {
        own.branch += "-restored";
    }
    let start = work.as_ref().unwrap_or(&head);
    git.run(
        &["worktree", "add", "--quiet", "--no-track", "-b", &own.branch, "--", &own.path, start],
        &[],
    )?;
    git_in(&own.path).run(&["reset", "--quiet", &head, "--"], &[])?;
    own.fate = WorktreeFate::Open;
    record(context, root, &own, format!("Brought back by {by}"))?;
    Ok(true)
}
