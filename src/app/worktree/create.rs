//! Gives a run a worktree and a branch of its own.

use std::fs;
use std::path::{Path, PathBuf};

use super::status::Status;
use super::{git_in, tip_of};
use crate::app::context::{Context, Setup};
use crate::app::review::some_of;
use crate::error::{Error, Result};
use crate::model::changes::TreePath;
use crate::model::changes::git_state::WorktreeFate;
use crate::model::text::figures::counted;
use crate::model::text::paths::below;
use crate::os::git::{Git, fields};
use crate::os::repository::real_path;
use crate::os::system::{create_private_dir, read_text};
use crate::store::{LockName, OwnWorktree, Write};

/// In the syntax of `.gitignore`, the ignored files that each worktree gets a copy of.
const INCLUDE_FILE: &str = ".worktreeinclude";
const LONGEST_NAME: usize = 60;

pub struct Workspace {
    /// The folder in it that stands for the one that the run was started in.
    pub folder: PathBuf,
    pub branch: String,
    /// What the user should know, in sentences.
    pub notes: Vec<String>,
}

/// A session that has a worktree already goes on in that.
pub fn create(setup: &Setup, session_id: &str, folder: &Path) -> Result<Workspace> {
    let context = &setup.open()?;
    let store = &context.store;
    let site = store.site(&folder.to_string_lossy())?;
    if !site.is_repository {
        return Err(Error::Invalid(format!(
            "--worktree needs a git repository, and {} is in no working tree of one",
            folder.display()
        )));
    }
    let _only_one = store.own(LockName::Rewrite)?;
    let mut notes = Vec::new();
    let earlier = store.session(session_id)?.map(|row| store.own_worktree(row.key)).transpose()?;
    let own = match earlier.flatten() {
        Some(own) if own.project != site.project || own.fate == WorktreeFate::Discarded => {
            return Err(Error::Invalid(format!(
                "the worktree of {session_id}, in the project {}, cannot be used again; name another session",
                own.project
            )));
        }
        Some(own) => own,
        None => {
            let own = check_out(context, session_id, &site.top, &site.project, &mut notes)?;
            store.write(Write::Prompt, || {
                let known = store.session(session_id)?;
                let row = known.map_or_else(|| store.create_session(session_id), Ok)?;
                store.note_working_tree(&own.path, &own.project)?;
                store.save_own_worktree(row.key, &own)
            })?;
            own
        }
    };
    if !Path::new(&own.path).join(".git").exists() {
        return Err(Error::NotFound(format!(
            "the worktree of {session_id}, {}, is gone; name another session",
            own.path
        )));
    }
    notes.insert(0, format!("It works on the branch {} in {}.", own.branch, own.path));
    let inner = below(&site.top, &site.real).unwrap_or_default();
    let folder: PathBuf = Path::new(&own.path).join(inner).components().collect();
    fs::create_dir_all(&folder).map_err(Error::file("create", &folder))?;
    Ok(Workspace { folder, branch: own.branch, notes })
}

fn check_out(
    context: &Context,
    session_id: &str,
    origin: &str,
    project: &str,
    notes: &mut Vec<String>,
) -> Result<OwnWorktree> {
    let git = git_in(origin);
    let status = Status::read(&git, origin)?;
    let Some(head) = &status.head else {
        return Err(Error::Invalid(format!(
            "{origin} has no commit for a worktree to start from; commit first"
        )));
    };
    let holder = context.setup.paths.state_dir.join("worktrees");
    create_private_dir(&holder)?;
    let holder = real_path(&holder);
    // Git allows no branch below the name of another.
    let prefix = if tip_of(&git, "sb").is_some() { "sb-" } else { "sb/" };
    let plain = |letter: char| if letter.is_ascii_alphanumeric() { letter } else { '-' };
    let stem: String = session_id.chars().map(plain).take(LONGEST_NAME).collect();
    let stem = Some(stem.trim_matches('-')).filter(|stem| !stem.is_empty()).unwrap_or("run");
    let mut name = stem.to_owned();
    let mut number = 1;
    while holder.join(&name).exists() || tip_of(&git, &format!("{prefix}{name}")).is_some() {
        number += 1;
        name = format!("{stem}-{number}");
    }
    let path = holder.join(&name).to_string_lossy().into_owned();
    let branch = format!("{prefix}{name}");
    let arguments = ["worktree", "add", "--quiet", "--no-track", "-b", &branch, "--", &path, head];
    git.clone().with_hooks().run(&arguments, &[])?;
    if status.is_dirty() {
        notes.push(format!(
            "It starts from the last commit, without your uncommitted work in {}: {}.",
            counted(status.paths().count() as u64, "file"),
            some_of(status.paths().map(ToString::to_string))
        ));
    }
    if status.branch.is_none() {
        notes.push(
            "No branch is checked out here, so `sb sessions merge` has none to merge into.".into(),
        );
    }
    let copied = copy_included(&git, Path::new(origin), Path::new(&path), notes);
    Ok(OwnWorktree {
        path,
        origin: origin.to_owned(),
        project: project.to_owned(),
        branch,
        base: status.branch,
        copied,
        ..OwnWorktree::default()
    })
}

/// The files that the include file names and that git ignores.
fn included(git: &Git, origin: &Path) -> Result<Vec<TreePath>> {
    let Some(text) = read_text(&origin.join(INCLUDE_FILE))? else { return Ok(Vec::new()) };
    let arguments = ["ls-files", "--others", "--ignored", "-z", "--exclude-from"];
    let patterns = tempfile::NamedTempFile::new()
        .and_then(|file| fs::write(&file, &text).map(|()| file))
        .map_err(Error::file("create a file in", &std::env::temp_dir()))?;
    let named = git.run(&[&arguments[..], &[&patterns.path().to_string_lossy()]].concat(), &[])?;
    let ignored = git.run_allowing(&["check-ignore", "-z", "--stdin"], &named, 1)?;
    Ok(fields(&ignored).map(|path| TreePath(path.to_vec())).collect())
}

fn copy_included(
    git: &Git,
    origin: &Path,
    target: &Path,
    notes: &mut Vec<String>,
) -> Vec<TreePath> {
    let mut paths = included(git, origin).unwrap_or_else(|fault| {
        notes.push(format!("Nothing that {INCLUDE_FILE} lists was copied: {fault}."));
        Vec::new()
    });
    let mut failed = Vec::new();
    paths.retain(|path| {
        let is_copied = copy(origin, target, path).is_ok();
        if !is_copied {
            failed.push(path.to_string());
        }
        is_copied
    });
    if !failed.is_empty() {
        notes.push(format!(
            "These files of {INCLUDE_FILE} could not be copied: {}.",
            some_of(failed)
        ));
    }
    paths
}

/// It writes over nothing and through no link. A link still leads to the same file.
fn copy(origin: &Path, target: &Path, path: &TreePath) -> std::io::Result<()> {
    let from = origin.join(path.as_path());
    let to = target.join(path.as_path());
    let is_taken = to.symlink_metadata().is_ok();
    if is_taken || path.parents().any(|folder| target.join(folder.as_path()).is_symlink()) {
        return Err(std::io::ErrorKind::AlreadyExists.into());
    }
    fs::create_dir_all(to.parent().unwrap_or(target))?;
    if from.is_symlink() {
        return std::os::unix::fs::symlink(from.canonicalize()?, to);
    }
    fs::copy(from, to)?;
    Ok(())
}
