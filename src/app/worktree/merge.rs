//! Brings a run's work into the branch that it started from.
//!
//! The merge is tried on a copy first, and then made in the run's own worktree. All that happens in
//! the user's checkout is a fast-forward, which git does whole or not at all.

use std::collections::HashSet;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::preview::{Incoming, Staged, preview};
use super::status::Status;
use super::{claim, commits_made, git_in, home_of, is_ancestor, record, tip_of};
use crate::app::context::Context;
use crate::app::review::{check_agreed, some_of, verdicts};
use crate::error::{Error, Result};
use crate::model::changes::git_state::WorktreeFate;
use crate::model::changes::{Commit, TreePath};
use crate::model::text::one_line;
use crate::model::text::secrets::redact;
use crate::model::verify::outcome::Verification;
use crate::os::git::Git;
use crate::os::repository;
use crate::store::{LockName, OwnWorktree, SessionRow};

/// What git keeps in a working tree's own folder while one of these is unfinished.
const UNFINISHED: [&str; 5] =
    ["MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-merge", "rebase-apply"];

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct MergeOptions {
    /// In place of the branch that the run started from.
    pub into: Option<String>,
    /// For the commits that the merge makes.
    pub message: Option<String>,
}

/// What a merge would do, or did.
#[derive(Clone, Debug, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Merging {
    pub session_id: String,
    pub branch: String,
    pub base: String,
    pub verification: Verification,
    /// The run's commits that the base lacks, the oldest first.
    pub commits: Vec<Commit>,
    /// The ids of those that the session is not known to have made.
    pub others_commits: Vec<String>,
    /// Commits of the base that the run lacks, and that its check has therefore not seen.
    pub behind: u64,
    /// Files that go in as one more commit.
    pub uncommitted: Vec<String>,
    /// Untracked files that stay out, since they may be secrets or are repositories.
    pub left_out: Vec<String>,
    /// Every file that changes in the base.
    pub files: Vec<String>,
    pub conflicts: Vec<String>,
    /// Uncommitted files of the user's that it would overwrite.
    pub in_the_way: Vec<String>,
    /// The base's new commit, once it is done.
    pub merged_as: Option<String>,
    /// Differs once the plan does.
    pub fingerprint: String,
}

impl Merging {
    pub fn is_blocked(&self) -> bool {
        !self.conflicts.is_empty() || !self.in_the_way.is_empty()
    }

    pub fn is_empty(&self) -> bool {
        self.commits.is_empty() && self.uncommitted.is_empty()
    }
}

struct MergePlan {
    shown: Merging,
    status: Status,
    base_tip: String,
    /// The working tree that has the base checked out.
    checkout: Option<String>,
    title: String,
    merge_message: String,
}

fn check_is_settled(top: &str) -> Result<()> {
    let own = repository::own_folder(Path::new(top)).unwrap_or_default();
    if UNFINISHED.iter().any(|name| own.join(name).exists()) {
        return Err(Error::Invalid(format!(
            "a merge or a rebase is under way in {top}; finish or abort that first"
        )));
    }
    Ok(())
}

fn checkout_of(git: &Git, branch: &str) -> Result<Option<String>> {
    let wanted = format!("branch refs/heads/{branch}");
    let mut top = None;
    for field in git.fields(&["worktree", "list", "--porcelain", "-z"])? {
        let field = String::from_utf8_lossy(&field);
        if let Some(path) = field.strip_prefix("worktree ") {
            top = Some(path.to_owned());
        } else if field == wanted {
            return Ok(top);
        }
    }
    Ok(None)
}

/// The user's uncommitted files, ignored ones too, at the paths that the merge writes.
fn in_the_way(checkout: &str, incoming: &[Incoming]) -> Result<Vec<String>> {
    let status = Status::read(&git_in(checkout), checkout)?;
    let dirty: HashSet<_> = status.paths().collect();
    let removed: HashSet<_> =
        incoming.iter().filter(|it| it.is_removed).map(|it| &it.path).collect();
    let holds_a_file = |path: &TreePath| {
        let facts = Path::new(checkout).join(path.as_path()).symlink_metadata();
        facts.is_ok_and(|facts| !facts.is_dir()) && !removed.contains(path)
    };
    let mut found = Vec::new();
    for file in incoming {
        if dirty.contains(&file.path) || file.is_new && holds_a_file(&file.path) {
            found.push(file.path.to_string());
        } else if file.is_new {
            found.extend(file.path.parents().find(holds_a_file).map(|path| path.to_string()));
        }
    }
    found.dedup();
    Ok(found)
}

fn commits_between(git: &Git, base: &str, head: &str) -> Result<Vec<Commit>> {
    let range = format!("{base}..{head}");
    let arguments =
        ["log", "--reverse", "--no-show-signature", "--format=%H %s", "-z", &range, "--"];
    let commit = |line: Vec<u8>| {
        let line = String::from_utf8_lossy(&line);
        let (id, subject) = line.split_once(' ').unwrap_or((&line, ""));
        Commit { id: id.to_owned(), subject: one_line(&redact(subject), 160) }
    };
    Ok(git.fields(&arguments)?.into_iter().map(commit).collect())
}

fn plan(
    context: &Context,
    root: &SessionRow,
    own: &OwnWorktree,
    options: &MergeOptions,
) -> Result<MergePlan> {
    let invalid = |words: String| Err(Error::Invalid(words));
    let OwnWorktree { path, branch, .. } = own;
    let Some(base) = options.into.as_ref().or(own.base.as_ref()) else {
        return invalid("it started from no branch; name one with --into".into());
    };
    if !Path::new(path).exists() {
        return invalid(format!("its worktree {path} is gone; use `git merge {branch}`"));
    }
    let git = git_in(path);
    let Some(base_tip) = tip_of(&git, base) else {
        return invalid(format!("there is no branch {base}; name one with --into"));
    };
    check_is_settled(path)?;
    let mut status = Status::read(&git, path)?;
    let left_out = status.set_aside(&own.copied);
    if !status.unmerged.is_empty() {
        let paths = some_of(status.unmerged.iter().map(ToString::to_string));
        return invalid(format!("{path} has conflicts of its own in {paths}; resolve those first"));
    }
    let head = status.head.clone().unwrap_or_default();
    let has_left_its_branch =
        tip_of(&git, branch).is_some_and(|tip| !is_ancestor(&git, &tip, &head));
    if has_left_its_branch || head.is_empty() || status.branch.as_ref() == Some(base) {
        return invalid(format!("{path} has left the branch {branch}; switch back to that there"));
    }
    let tried = preview(&git, path, &status, &head, &base_tip)?;
    let checkout = checkout_of(&git, base)?;
    let mut blocking = Vec::new();
    if let Some(checkout) = &checkout {
        check_is_settled(checkout)?;
        blocking = in_the_way(checkout, &tried.incoming)?;
    }
    verdicts::look_for_changes(context, Some(root.key))?;
    let family = context.store.family(root)?;
    let names =
        |paths: &mut dyn Iterator<Item = &TreePath>| paths.map(ToString::to_string).collect();
    let commits = commits_between(&git, &base_tip, &head)?;
    let made: HashSet<_> =
        commits_made(context, root)?.into_iter().map(|commit| commit.id).collect();
    let shown = Merging {
        others_commits: commits
            .iter()
            .map(|commit| commit.id.clone())
            .filter(|id| !made.contains(id))
            .collect(),
        behind: commits_between(&git, &head, &base_tip)?.len() as u64,
        session_id: root.id.clone(),
        branch: status.branch.clone().unwrap_or(branch.clone()),
        base: base.clone(),
        verification: family.verification(&context.policy(&family)?),
        commits,
        uncommitted: names(&mut status.paths()),
        left_out: names(&mut left_out.iter()),
        files: names(&mut tried.incoming.iter().map(|file| &file.path)),
        conflicts: tried.conflicts,
        in_the_way: blocking,
        merged_as: None,
        fingerprint: format!("{:x}-{base_tip}", status.fingerprint),
    };
    let title =
        family.state.about.best_title().map_or("Work of a run".into(), |it| one_line(it, 72));
    let usual = format!("Merge branch '{}' into {base}", shown.branch);
    let merge_message = options.message.clone().unwrap_or(usual);
    let title = options.message.clone().unwrap_or(title);
    Ok(MergePlan { shown, status, base_tip, checkout, title, merge_message })
}

pub fn plan_merge(context: &Context, root: &SessionRow, options: &MergeOptions) -> Result<Merging> {
    let (own, _idle) = claim(context, root)?;
    Ok(plan(context, root, &own, options)?.shown)
}

/// With a conflict it changes nothing. `expected` is the fingerprint of the plan that a person has agreed to.
pub fn merge(
    context: &Context,
    root: &SessionRow,
    options: &MergeOptions,
    by: &str,
    expected: Option<&str>,
) -> Result<Merging> {
    let (mut own, _idle) = claim(context, root)?;
    let _only_one = context.store.own(LockName::Rewrite)?;
    let mut plan = plan(context, root, &own, options)?;
    check_agreed(&plan.shown.fingerprint, expected)?;
    if plan.shown.is_blocked() || plan.shown.is_empty() {
        return Ok(plan.shown);
    }
    let base = plan.shown.base.clone();
    let merged = carry_out(&own, &plan)
        .map_err(|fault| Error::Invalid(format!("{base} was not changed. {fault}")))?;
    own.fate = WorktreeFate::Merged;
    own.base = Some(base.clone());
    record(context, root, &own, format!("Merged into {base} by {by}, as {merged:.10}"))?;
    plan.shown.merged_as = Some(merged);
    Ok(plan.shown)
}

fn carry_out(own: &OwnWorktree, plan: &MergePlan) -> Result<String> {
    let base = &plan.shown.base;
    let plain = git_in(&own.path);
    // The user's checkout has the hooks. The worktree may lack them, or have the agent's edits of them.
    let home = git_in(plan.checkout.as_deref().unwrap_or(home_of(own))).with_hooks();
    let hooks = home.line(&["rev-parse", "--path-format=absolute", "--git-path", "hooks"])?;
    let hooked = plain.clone().with_hooks().with("-c", format!("core.hooksPath={hooks}"));
    if plan.status.is_dirty() {
        let staged = Staged::for_real(&hooked, &own.path, &plan.status)?;
        let is_any =
            staged.git.run(&["diff-index", "--cached", "--quiet", "HEAD", "--"], &[]).is_err();
        if is_any {
            let arguments = ["commit", "--quiet", "--cleanup=whitespace", "-m", &plan.title];
            staged.git.run(&arguments, &[]).map_err(|fault| {
                Error::Invalid(format!(
                    "{fault}\nIf the commit's message is at fault, give one with --message."
                ))
            })?;
        }
        plain.run(&["reset", "--quiet"], &[])?;
    }
    let mut target = plain.line(&["rev-parse", "HEAD"])?;
    if !is_ancestor(&plain, &plan.base_tip, &target) {
        target = make_merge_commit(&plain, &hooked, plan, &target)?;
    }
    if plan.checkout.is_some() {
        if home.line(&["symbolic-ref", "HEAD"])? != format!("refs/heads/{base}") {
            return Err(Error::Invalid(
                "Another branch was checked out meanwhile; try again".into(),
            ));
        }
        // Left to itself, git overwrites ignored files, and may stash or squash as its settings say.
        let arguments =
            ["merge", "--quiet", "--ff-only", "--no-overwrite-ignore", "--no-autostash", &target];
        home.with("-c", format!("branch.{base}.mergeOptions=")).run(&arguments, &[])?;
    } else {
        if tip_of(&plain, base).as_ref() != Some(&plan.base_tip) {
            return Err(Error::Invalid("It has moved meanwhile; try again".into()));
        }
        // Unlike `update-ref`, this refuses a branch that is being rebased or bisected.
        home.run(&["branch", "--force", "--", base, &target], &[])?;
    }
    Ok(target)
}

/// It is made in the run's worktree, which is then put back on its branch.
fn make_merge_commit(plain: &Git, hooked: &Git, plan: &MergePlan, head: &str) -> Result<String> {
    let switch = |to: &[&str]| {
        plain.run(&[&["checkout", "--quiet", "--no-overwrite-ignore"], to, &["--"]].concat(), &[])
    };
    switch(&["--detach", &plan.base_tip])?;
    let arguments = [
        "merge",
        "--quiet",
        "--no-ff",
        "--no-edit",
        "--no-autostash",
        "-m",
        &plan.merge_message,
        head,
    ];
    let made = hooked.run(&arguments, &[]).and_then(|_| plain.line(&["rev-parse", "HEAD"]));
    if made.is_err() {
        let _ = plain.run(&["merge", "--abort"], &[]);
    }
    let back = switch(&[plan.status.branch.as_deref().unwrap_or(head)]);
    made.and_then(|commit| back.map(|_| commit))
}
