//! Patterns for paths, such as `*.env`, `secrets/**` and `~/.ssh`.

use super::glob::{Glob, WILDCARDS};
use crate::model::shell::{Access, FileUse, expand_braces, is_among};
use crate::model::text::head;
use crate::model::text::paths::{below, from_home, join};

/// The pattern for any path that is neither in the project nor temporary.
const OUTSIDE: &str = "<outside>";
const TEMPORARY: &[&str] =
    &["/tmp", "/var/tmp", "/private/tmp", "/var/folders", "/private/var/folders"];
/// What a Python virtual environment holds. Some are named `.env`, like the file of secrets.
const IN_VIRTUAL_ENVIRONMENT: &str = "bin lib lib64 include share Scripts Lib pyvenv.cfg";
/// No system takes a longer path, and each of a path's folders is tried.
const LONGEST_PATH: usize = 4096;

/// Where a call is made. Any part may be unknown.
#[derive(Clone, Copy, Debug, Default)]
pub struct Place<'a> {
    pub cwd: Option<&'a str>,
    /// The top of the working tree, or else the session's folder.
    pub top: Option<&'a str>,
    pub home: Option<&'a str>,
}

impl Place<'_> {
    pub fn whole_path(&self, path: &str) -> String {
        join(self.cwd.unwrap_or_default(), &from_home(path, self.home))
    }

    /// A path in the project from its top. None for any other.
    fn in_project<'p>(&self, path: &'p str) -> Option<&'p str> {
        if path.starts_with('/') {
            return below(self.top.or(self.cwd)?, path);
        }
        Some(path).filter(|path| !path.starts_with(['~', '$']) && below("..", path).is_none())
    }

    fn is_outside(&self, path: &str) -> bool {
        let is_temporary =
            TEMPORARY.iter().any(|folder| below(folder, path).is_some_and(|rest| !rest.is_empty()));
        // A home folder or a project may itself lie in a temporary one.
        let is_near = |folder: &str| {
            below(path, folder).is_some()
                || self.home == Some(folder) && below(folder, path).is_some()
        };
        let is_scratch = is_temporary && !self.top.into_iter().chain(self.home).any(is_near);
        self.in_project(path).is_none() && !is_scratch && !path.starts_with('$')
    }
}

/// A rule's pattern, read as git reads a line of `.gitignore`, except that one with a slash in its
/// middle also fits at any depth.
pub struct PathPattern<'a> {
    place: Place<'a>,
    pub is_outside: bool,
    globs: Vec<(Start, Glob)>,
}

/// Where a glob begins.
#[derive(Clone, Copy, PartialEq)]
enum Start {
    Root,
    Project,
    AnyFolder,
}

impl<'a> PathPattern<'a> {
    pub fn new(pattern: &str, place: Place<'a>) -> Self {
        let mut globs = Vec::new();
        for pattern in alternatives(pattern) {
            let pattern = pattern.trim_end_matches('/').trim_start_matches("**/");
            let mut add = |start, text: &str| globs.push((start, Glob::new(text.to_owned())));
            if let Some(rest) = pattern.strip_prefix("./") {
                add(Start::Project, rest);
            } else if pattern.starts_with(['/', '~']) || pattern.starts_with("$HOME/") {
                let whole = from_home(&pattern.replacen("$HOME", "~", 1), place.home);
                add(Start::Root, &join("", &whole));
                // One slash may also mean the project's top, as it does to git.
                if let Some(rest) = pattern.strip_prefix('/') {
                    add(Start::Project, rest);
                }
            } else {
                add(Start::AnyFolder, pattern);
            }
        }
        // `secrets/**` covers that folder too.
        let folder = |(start, glob): &(Start, Glob)| {
            let folder = glob.text.strip_suffix("/**").or(glob.text.strip_suffix("/*"))?;
            Some((*start, Glob::new(folder.to_owned())))
        };
        globs.extend(globs.iter().filter_map(folder).collect::<Vec<_>>());
        Self { place, is_outside: pattern.eq_ignore_ascii_case(OUTSIDE), globs }
    }

    pub fn covers(&self, file: &FileUse) -> bool {
        if self.is_outside {
            return self.place.is_outside(&file.path);
        }
        let path = head(&file.path, LONGEST_PATH);
        // A search tool's own glob may have braces, which no shell has expanded.
        if path.contains('{') {
            return alternatives(path).iter().any(|path| self.covers_path(path, file.access));
        }
        self.covers_path(path, file.access)
    }

    fn covers_path(&self, path: &str, access: Access) -> bool {
        let in_project = self.place.in_project(path);
        let is_glob = path.contains(WILDCARDS);
        self.globs.iter().any(|(start, glob)| {
            // The folders above the project are no part of what a relative pattern means.
            let own = match (start, in_project) {
                (Start::Project, None) => return false,
                (Start::Root, _) | (Start::AnyFolder, None) => path,
                (_, Some(in_project)) => in_project,
            };
            if (*start == Start::Root || in_project.is_some()) && holds(own, glob, access) {
                return true;
            }
            if in_project == Some("*")
                && access != Access::Read
                && shell_expands(own, &glob.example())
            {
                return true;
            }
            if !is_glob && !glob.may_be_in(own) {
                return false;
            }
            let mut deeper = own.match_indices('/').map(|(at, _)| &own[at + 1..]);
            covers(glob, own, access)
                || *start == Start::AnyFolder && deeper.any(|rest| covers(glob, rest, access))
        })
    }
}

fn alternatives(pattern: &str) -> Vec<String> {
    let expanded = if pattern.contains('{') { expand_braces(pattern) } else { None };
    expanded.unwrap_or_else(|| vec![pattern.to_owned()])
}

/// Whether `path` fits `glob`, or lies in a folder that does.
fn covers(glob: &Glob, path: &str, access: Access) -> bool {
    let fits = |path: &str| glob.matches(path) || expands_to(path, glob, access);
    let in_folder = |(at, _): (usize, &str)| {
        let inner = path[at + 1..].split('/').next().unwrap_or_default();
        let is_virtual_environment = access == Access::Read
            && path[..at].ends_with(".env")
            && is_among(inner, IN_VIRTUAL_ENVIRONMENT);
        !is_virtual_environment && fits(&path[..at])
    };
    let deepest = if glob.text.contains("**") { usize::MAX } else { glob.text.split('/').count() };
    fits(path) || path.match_indices('/').take(deepest).any(in_folder)
}

/// Whether `folder`, which is searched or deleted whole, holds what `glob` names.
fn holds(folder: &str, glob: &Glob, access: Access) -> bool {
    // A search of the whole project is not refused for one file in it.
    let is_whole = access == Access::DeleteTree || access == Access::Read && !folder.is_empty();
    if !is_whole {
        return false;
    }
    let fixed = glob.text.split(WILDCARDS).next().unwrap_or_default();
    if !fixed.contains('/') {
        return false;
    }
    if folder.is_empty() || below(folder, fixed).is_some() {
        return true;
    }
    let mut folders = fixed.match_indices('/').map(|(at, _)| &fixed[..at]);
    folder.contains(WILDCARDS) && folders.any(|above| shell_expands(folder, above))
}

/// Whether a glob in a command, such as `.env*`, takes in the plainest file that fits `glob`.
fn expands_to(typed: &str, glob: &Glob, access: Access) -> bool {
    if !typed.contains(WILDCARDS) {
        return false;
    }
    // `cat *` does not name every file that a rule is about, but `cat ~/.ssh/*` says where.
    let is_particular = !typed.starts_with(['*', '?']) || glob.text.contains('/');
    // A change cannot be taken back, so `rm *.json` is particular enough.
    let changes_a_kind = access != Access::Read && typed.contains(char::is_alphanumeric);
    (is_particular || changes_a_kind) && shell_expands(typed, &glob.example())
}

/// In a shell, a wildcard at the start of a name does not fit a dot.
fn shell_expands(typed: &str, path: &str) -> bool {
    let mut names = typed.split('/').zip(path.split('/'));
    let is_as_deep = typed.contains("**") || typed.split('/').count() == path.split('/').count();
    is_as_deep
        && !names.any(|(typed, name)| typed.starts_with(WILDCARDS) && name.starts_with('.'))
        && Glob::new(typed.to_owned()).matches(path)
}
