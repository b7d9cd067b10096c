//! A path that a call names, which the shell may expand, and which stands for all below it too.

use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobMatcher};

const WILDCARDS: [char; 4] = ['*', '?', '[', '{'];

pub struct Pattern {
    /// As it was written. A file may really be named `[id].tsx`.
    whole: PathBuf,
    /// The parts before the first wildcard.
    start: PathBuf,
    glob: Option<GlobMatcher>,
    /// The shell's `*` passes over names that start with a dot.
    skips_hidden: bool,
}

impl Pattern {
    pub fn new(text: &str) -> Self {
        let Some(wildcard) = text.find(WILDCARDS) else {
            return Self {
                whole: text.into(),
                start: text.into(),
                glob: None,
                skips_hidden: false,
            };
        };
        let start = text[..wildcard].rsplit_once('/').map_or("", |(start, _)| start);
        let glob = GlobBuilder::new(text).literal_separator(true).build();
        let last_part = text.rsplit('/').next().unwrap_or_default();
        Self {
            whole: text.into(),
            start: start.into(),
            glob: glob.ok().map(|glob| glob.compile_matcher()),
            skips_hidden: last_part.starts_with(['*', '?']) && !text.contains("**"),
        }
    }

    /// Whether it names `path`, or a folder that holds that.
    pub fn covers(&self, path: &Path) -> bool {
        if path.starts_with(&self.whole) {
            return true;
        }
        let Some(glob) = &self.glob else { return false };
        path.starts_with(&self.start)
            && path.ancestors().any(|part| {
                let name = part.file_name().unwrap_or_default().as_encoded_bytes();
                let is_passed_over = self.skips_hidden && name.starts_with(b".");
                !is_passed_over && glob.is_match(part)
            })
    }

    /// Whether it may name anything in `folder`.
    pub fn reaches(&self, folder: &Path) -> bool {
        self.start.starts_with(folder)
            || self.covers(folder)
            || self.whole.iter().any(|part| part == "**") && folder.starts_with(&self.start)
    }

    /// Whether `folder` is on the way to what it names.
    pub fn lies_in(&self, folder: &Path) -> bool {
        self.start.starts_with(folder) || self.whole.starts_with(folder)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_covers_what_the_shell_would_expand_it_to() {
        for (pattern, path, is_covered) in [
            ("/p/data", "/p/data/a/b", true),
            ("/p/data", "/p/database", false),
            ("/p/*", "/p/data/.env", true),
            ("/p/*", "/p/.env", false),
            ("/p/.env*", "/p/.env.local", true),
            ("/p/{a,b}.csv", "/p/b.csv", true),
            ("/p/**/*.csv", "/p/x/y/b.csv", true),
            ("/p/[id].tsx", "/p/[id].tsx", true),
            ("/p/*.csv", "/p/x/b.csv", false),
        ] {
            assert_eq!(
                Pattern::new(pattern).covers(Path::new(path)),
                is_covered,
                "{pattern} {path}"
            );
        }
    }
}
