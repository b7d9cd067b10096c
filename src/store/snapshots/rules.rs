//! Asks one repository which paths it ignores and which it tracks.
//!
//! Git's own answers are exact, and starting it is slow. So they are cached in the manifest, and
//! this knows whether the files that they depend on have changed.

use std::cell::OnceCell;
use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::Objects;
use super::entry::Stamp;
use super::manifest::RepositoryStamp;
use crate::error::Result;
use crate::model::changes::TreePath;
use crate::os::git::{Git, fields};
use crate::os::repository::{common_folder, own_folder};

const LONGEST_ANSWER: Duration = Duration::from_secs(10);

pub struct Rules {
    pub stamp: RepositoryStamp,
    /// Cached answers about ignoring no longer hold.
    pub has_new_rules: bool,
    pub has_new_index: bool,
    git: Git,
    is_repository: bool,
    /// Sorted, from the repository's own top.
    tracked: OnceCell<Vec<Vec<u8>>>,
}

fn user_files() -> (Vec<PathBuf>, PathBuf) {
    let home = etcetera::home_dir().unwrap_or_default();
    let folder = std::env::var_os("XDG_CONFIG_HOME").map_or(home.join(".config"), PathBuf::from);
    (vec![home.join(".gitconfig"), folder.join("git/config")], folder.join("git/ignore"))
}

impl Rules {
    /// Of the repository at `root` within `top`. Outside a repository, only `.gitignore` files count.
    pub fn of(objects: &Objects, top: &Path, root: &TreePath, known: &[RepositoryStamp]) -> Self {
        let folder = top.join(root.as_path());
        let known = known.iter().find(|stamp| stamp.root == *root);
        let plain = Git::new(&folder, LONGEST_ANSWER);
        let own = own_folder(&folder).filter(|own| own.join("HEAD").exists());
        let Some((own, common)) = own.zip(common_folder(&folder)) else {
            // What was ignored or tracked stays so when the repository is deleted.
            return Self {
                stamp: known
                    .cloned()
                    .unwrap_or(RepositoryStamp { root: root.clone(), ..Default::default() }),
                has_new_rules: false,
                has_new_index: false,
                git: objects.git_with(plain).with("--work-tree", &folder),
                is_repository: false,
                tracked: OnceCell::new(),
            };
        };
        let (mut settings_files, usual_excludes) = user_files();
        settings_files.push(common.join("config"));
        let settings = Stamp::of_all(&settings_files);
        let excludes_file = match known {
            Some(known) if known.settings == settings => known.excludes_file.clone(),
            _ => plain.line(&["config", "--path", "core.excludesFile"]).unwrap_or_default(),
        };
        let mut rule_files = vec![usual_excludes, common.join("info/exclude")];
        if !excludes_file.is_empty() {
            rule_files.push(folder.join(&excludes_file));
        }
        let stamp = RepositoryStamp {
            root: root.clone(),
            settings,
            excludes_file,
            rules: Stamp::of_all(&rule_files),
            index: Stamp::of_all([own.join("index")]),
        };
        Self {
            has_new_rules: known.is_none_or(|known| known.rules != stamp.rules),
            has_new_index: known.is_none_or(|known| known.index != stamp.index),
            stamp,
            git: plain,
            is_repository: true,
            tracked: OnceCell::new(),
        }
    }

    fn inner<'a>(&self, path: &'a TreePath) -> &'a [u8] {
        let root = self.stamp.root.0.len();
        &path.0[if root == 0 { 0 } else { root + 1 }..]
    }

    /// For each path, whether an ignore rule matches it.
    pub fn matches(&self, paths: &[&TreePath]) -> Result<Vec<bool>> {
        if paths.is_empty() {
            return Ok(Vec::new());
        }
        // The dot keeps a name that starts with a colon from being read as a pathspec's magic.
        let input: Vec<u8> =
            paths.iter().flat_map(|path| [b"./", self.inner(path), b"\0"].concat()).collect();
        let printed =
            self.git.run_allowing(&["check-ignore", "--no-index", "-z", "--stdin"], &input, 1)?;
        let ignored: HashSet<_> =
            fields(&printed).map(|path| path.strip_prefix(b"./").unwrap_or(path)).collect();
        Ok(paths.iter().map(|path| ignored.contains(self.inner(path))).collect())
    }

    /// Whether the index has this file, or anything in this folder.
    pub fn tracks(&self, path: &TreePath) -> Result<bool> {
        if !self.is_repository {
            return Ok(false);
        }
        let tracked = match self.tracked.get() {
            Some(tracked) => tracked,
            None => {
                let listed = self.git.fields(&["ls-files", "-z"])?;
                self.tracked.get_or_init(|| listed)
            }
        };
        let first_from = |start: &[u8]| tracked.get(tracked.partition_point(|it| **it < *start));
        let file = self.inner(path);
        let folder = [file, b"/"].concat();
        Ok(first_from(file).is_some_and(|it| it == file)
            || first_from(&folder).is_some_and(|it| it.starts_with(&folder)))
    }
}
