//! A glob that is compiled only when a path comes close to it.
//!
//! A hook is a new process for each call, and compiling one glob costs more than all its rules do.

use std::cell::OnceCell;

use globset::{GlobBuilder, GlobMatcher};

pub const WILDCARDS: [char; 3] = ['*', '?', '['];

/// Its braces are already expanded.
pub struct Glob {
    pub text: String,
    matcher: OnceCell<Option<GlobMatcher>>,
}

impl Glob {
    pub fn new(text: String) -> Self {
        Self { text, matcher: OnceCell::new() }
    }

    pub fn matches(&self, path: &str) -> bool {
        // A name may have brackets of its own, as `app/[id]` has.
        if path == self.text {
            return true;
        }
        if !self.text.contains(WILDCARDS) || !self.may_match(path) {
            return false;
        }
        let matcher = self.matcher.get_or_init(|| {
            let escaped = self.text.replace('{', "[{]").replace('}', "[}]");
            let glob = GlobBuilder::new(&escaped).literal_separator(true).build().ok()?;
            Some(glob.compile_matcher())
        });
        matcher.as_ref().is_some_and(|matcher| matcher.is_match(path))
            || self.text.contains('[') && self.matches_with_plain_brackets(path)
    }

    fn matches_with_plain_brackets(&self, path: &str) -> bool {
        wildmatch::WildMatch::new(&self.text).matches(path)
    }

    /// Whether `path` has the glob's fixed start and end, and the fixed parts between them.
    fn may_match(&self, path: &str) -> bool {
        let is_special = |letter: char| matches!(letter, '*' | '?' | '[' | ']' | '\\');
        let start = self.text.split(is_special).next().unwrap_or_default();
        let end = self.text.rsplit(is_special).next().unwrap_or_default();
        // `**/` may stand for nothing, slash and all.
        path.starts_with(start)
            && path.ends_with(end.trim_start_matches('/'))
            && self.may_be_in(path)
    }

    /// False if no part of `path` can fit, since it lacks one of the glob's fixed parts.
    pub fn may_be_in(&self, path: &str) -> bool {
        let plain = self.text.split(['[', '\\']).next().unwrap_or_default();
        plain.split(['*', '?', '/']).all(|part| path.contains(part))
    }

    /// The plainest path that fits it.
    pub fn example(&self) -> String {
        let part = |part: &str| {
            let mut name = String::new();
            let mut letters = part.chars();
            while let Some(letter) = letters.next() {
                match letter {
                    '*' => {}
                    '?' => name.push('x'),
                    '[' => {
                        name.extend(letters.next());
                        letters.find(|letter| *letter == ']');
                    }
                    _ => name.push(letter),
                }
            }
            if name.is_empty() && !part.is_empty() { "x".to_owned() } else { name }
        };
        self.text.replace("/**/", "/").split('/').map(part).collect::<Vec<_>>().join("/")
    }
}
