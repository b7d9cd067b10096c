//! Patterns for paths, such as `*.env`, `secrets/**` and `~/.ssh`.

use wildmatch::WildMatch;

use crate::model::shell::{Access, FileUse};
use crate::model::text::paths::{below, file_name, from_home, join};

/// The pattern for any path that is neither in the project nor temporary.
const OUTSIDE: &str = "<outside>";
const TEMPORARY: &[&str] =
    &["/tmp", "/var/tmp", "/private/tmp", "/var/folders", "/private/var/folders"];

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

pub fn fits(pattern: &str, file: &FileUse, place: &Place<'_>) -> bool {
    if pattern.eq_ignore_ascii_case(OUTSIDE) {
        return place.is_outside(&file.path);
    }
    let path = file.path.as_str();
    let in_project = place.in_project(&file.path);
    let pattern = pattern
        .trim_end_matches('/')
        .trim_start_matches("**/")
        .replace("/**/", "/*")
        .replace("**", "*");
    let from_top =
        |pattern: &str| in_project.is_some_and(|path| covers(pattern, path, file.access));
    if let Some(rest) = pattern.strip_prefix("./") {
        return from_top(rest);
    }
    if pattern.starts_with(['/', '~']) || pattern.starts_with("$HOME/") {
        let whole = join("", &from_home(&pattern.replacen("$HOME", "~", 1), place.home));
        // One slash may also mean the project's top, as it does to git.
        return covers(&whole, path, file.access)
            || pattern.strip_prefix('/').is_some_and(from_top);
    }
    // The folders above the project are no part of what a relative pattern means.
    let mut rest = in_project.unwrap_or(path);
    if from_top(&pattern) {
        return true;
    }
    while let Some((_, deeper)) = rest.split_once('/') {
        rest = deeper;
        if covers(&pattern, rest, Access::Read) {
            return true;
        }
    }
    in_project.is_none() && covers(&pattern, path, Access::Read)
}

/// Whether `path` fits `pattern`, lies in a folder that does, or takes such a path with it.
fn covers(pattern: &str, path: &str, access: Access) -> bool {
    let wildcards = WildMatch::new(pattern);
    let folders = path.match_indices('/').map(|(at, _)| &path[..at]);
    let fixed = pattern.split(['*', '?']).next().unwrap_or_default();
    folders.chain([path]).any(|path| wildcards.matches(path))
        || pattern.strip_suffix("/*").is_some_and(|folder| WildMatch::new(folder).matches(path))
        || access == Access::DeleteTree
            && fixed.contains('/')
            && !path.is_empty()
            && below(path, fixed).is_some()
        || expands_to(path, pattern)
}

/// Whether a glob in a command, such as `.env*`, takes in the plainest file that fits `pattern`.
fn expands_to(glob: &str, pattern: &str) -> bool {
    let is_glob = glob.contains(['*', '?']);
    let is_particular = !file_name(glob).starts_with(['*', '?']) || pattern.contains('/');
    is_glob && is_particular && WildMatch::new(glob).matches(&pattern.replace('*', ""))
}
