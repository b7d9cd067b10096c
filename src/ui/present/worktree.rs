//! A run's branch in words: how it stands, and what a merge or a discard does.

use super::verdict::verdict;
use crate::app::review::some_of;
use crate::app::worktree::{Discarding, Merging};
use crate::model::changes::git_state::{WorktreeFate, WorktreeState};
use crate::model::text::figures::counted;

/// Of a merge's commits, so many are named.
const MOST_COMMITS: usize = 10;

/// `2 commits ahead of main, uncommitted work, no conflict`. None if there is nothing to say.
pub fn standing(tree: &WorktreeState) -> Option<String> {
    let base = tree.base.as_deref().unwrap_or_default();
    let has_work = tree.is_dirty || tree.ahead.is_some_and(|ahead| ahead > 0);
    match tree.fate {
        Some(WorktreeFate::Discarded) if tree.was_merged => {
            return Some(format!("merged into {base}, and removed"));
        }
        Some(WorktreeFate::Discarded) => return Some("discarded".into()),
        Some(WorktreeFate::Merged) if !has_work => return Some(format!("merged into {base}")),
        _ if tree.is_gone => return Some("its worktree is gone".into()),
        _ => {}
    }
    let mut parts = Vec::new();
    if let Some(ahead @ 1..) = tree.ahead {
        parts.push(format!("{} ahead of {base}", counted(ahead, "commit")));
    }
    if let Some(behind @ 1..) = tree.behind {
        let whom = if parts.is_empty() { format!(" {base}") } else { String::new() };
        parts.push(format!("{behind} behind{whom}"));
    }
    if tree.is_dirty {
        parts.push("uncommitted work".into());
    }
    match &tree.conflicts {
        Some(paths) if !paths.is_empty() => {
            parts.push(format!("conflicts in {}", some_of(paths.clone())))
        }
        Some(_) if has_work => parts.push("no conflict".into()),
        _ => {}
    }
    (!parts.is_empty()).then(|| parts.join(", "))
}

/// Why nothing can be merged. None if something can.
pub fn obstacle(merging: &Merging) -> Option<String> {
    let Merging { branch, base, .. } = merging;
    if !merging.conflicts.is_empty() {
        return Some(format!(
            "Nothing was changed: {branch} conflicts with {base} in {}. Merge {base} into it in its worktree, or ask the agent to.",
            some_of(merging.conflicts.clone())
        ));
    }
    if !merging.in_the_way.is_empty() {
        return Some(format!(
            "Nothing was changed: the merge would overwrite your uncommitted {}. Commit, stash or move that first.",
            some_of(merging.in_the_way.clone())
        ));
    }
    merging
        .is_empty()
        .then(|| format!("There is nothing to merge: {base} has all the work of {branch}."))
}

/// The verdict, and what goes in.
pub fn merge_plan(merging: &Merging) -> Vec<String> {
    let mut lines = vec![verdict(&merging.verification)];
    let (named, more) = merging.commits.split_at(merging.commits.len().min(MOST_COMMITS));
    if merging.behind > 0 && merging.verification.command.is_some() {
        let commits = counted(merging.behind, "commit");
        lines.push(format!(
            "The check has not seen the merged files: {} has {commits} that the run lacks.",
            merging.base
        ));
    }
    for commit in named {
        let whose = if merging.others_commits.contains(&commit.id) {
            " (not seen to be this session's)"
        } else {
            ""
        };
        lines.push(format!("  {:.8} {}{whose}", commit.id, commit.subject));
    }
    if !more.is_empty() {
        lines.push(format!("  and {}", counted(more.len() as u64, "more commit")));
    }
    if !merging.uncommitted.is_empty() {
        lines.push(format!(
            "Uncommitted work goes in as one commit: {}.",
            some_of(merging.uncommitted.clone())
        ));
    }
    if !merging.left_out.is_empty() {
        lines.push(format!(
            "These stay in the worktree, as each may be a secret or is a repository: {}.",
            some_of(merging.left_out.clone())
        ));
    }
    lines
}

pub fn merge_question(merging: &Merging) -> String {
    let files = counted(merging.files.len() as u64, "file");
    format!("Merge {} into {}? That changes {files}.", merging.branch, merging.base)
}

pub fn merged(merging: &Merging) -> String {
    let commit = merging.merged_as.as_deref().unwrap_or_default();
    obstacle(merging).unwrap_or_else(|| {
        format!(
            "Merged {} into {} as {commit:.8}. Nothing was pushed.",
            merging.branch, merging.base
        )
    })
}

pub fn discard_question(discarding: &Discarding) -> String {
    format!("Remove the branch {} and its worktree?", discarding.branch)
}

pub fn discard_plan(discarding: &Discarding) -> String {
    if discarding.kept_as.is_none() {
        return "It has no work that is not merged.".into();
    }
    format!(
        "It has {} and {}, which can be restored.",
        counted(discarding.unmerged_commits, "unmerged commit"),
        counted(discarding.uncommitted.len() as u64, "uncommitted file")
    )
}

pub fn discarded(discarding: &Discarding) -> String {
    let mut words = format!("Removed {} and its worktree.", discarding.branch);
    if let Some(name) = &discarding.kept_as {
        let id = crate::model::text::shell_word(&discarding.session_id);
        words += &format!(
            " Its work is kept as {name}, and `sb sessions restore {id} .` brings it back."
        );
    }
    words
}
