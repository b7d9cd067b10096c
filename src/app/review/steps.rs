//! From recorded changes to the contents of files, and the paths that a person names.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::interval::Interval;
use crate::error::Result;
use crate::model::changes::content::{Content, Step};
use crate::model::changes::{FileChange, Owner, TreePath};
use crate::model::text::paths::join;
use crate::os::repository::real_path;
use crate::store::Objects;

/// A working tree, and a path in it.
pub type FileKey = (String, TreePath);

/// Paths as a person has typed them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Paths {
    pub typed: Vec<String>,
    /// The folder that they were typed in. A path that names nothing from there is read from the top.
    pub folder: Option<String>,
}

impl Paths {
    /// What one of them may mean in the working tree at `top`, the likelier first.
    pub fn readings(&self, typed: &str, top: &str) -> Vec<TreePath> {
        let typed = if typed.starts_with(['~', '$']) { &format!("./{typed}") } else { typed };
        let within = |folder: &str| {
            let whole = join(folder, typed);
            let whole = Path::new(&whole);
            // Its last part may be a link, which is meant itself.
            let real = whole.parent().map(real_path)?.join(whole.file_name()?);
            real.strip_prefix(top).ok().map(TreePath::from)
        };
        self.folder.as_deref().into_iter().chain([top]).filter_map(within).collect()
    }

    /// Those of `known` that one path names, each with whether it is named itself and not by its folder.
    pub fn select<'a>(&self, typed: &str, known: &[&'a FileKey]) -> Vec<(&'a FileKey, bool)> {
        let mut found = Vec::new();
        for in_tree in known.chunk_by(|a, b| a.0 == b.0) {
            for reading in self.readings(typed, &in_tree[0].0) {
                // A name that is no UTF-8 is typed as it is shown.
                let is_it =
                    |path: &TreePath| *path == reading || path.to_string() == reading.to_string();
                let before = found.len();
                let named =
                    in_tree.iter().filter(|(_, path)| path.is_within(&reading) || is_it(path));
                found.extend(named.map(|key| (*key, is_it(&key.1))));
                if found.len() > before {
                    break;
                }
            }
        }
        found
    }
}

/// Each file's changes by one owner, in order.
pub fn by_file<'a>(
    spans: impl IntoIterator<Item = &'a Interval>,
    owner: Owner,
) -> BTreeMap<FileKey, Vec<FileChange>> {
    let mut changes = BTreeMap::<_, Vec<_>>::new();
    for span in spans {
        for file in span.change.files.iter().filter(|file| file.owner == owner) {
            changes.entry((span.top.clone(), file.path.clone())).or_default().push(file.clone());
        }
    }
    changes
}

/// Changes that follow straight on from each other as one, so that the versions between need not be read.
pub fn collapse(changes: Vec<FileChange>) -> Vec<FileChange> {
    let mut collapsed = Vec::<FileChange>::new();
    for change in changes {
        match collapsed.last_mut() {
            Some(last) if last.after == change.before => last.after = change.after,
            _ => collapsed.push(change),
        }
        collapsed.pop_if(|last| last.before == last.after);
    }
    collapsed
}

/// The contents before and after each of these changes.
pub fn load<K: Ord>(
    objects: &Objects,
    changes: BTreeMap<K, Vec<FileChange>>,
) -> Result<BTreeMap<K, Vec<Step>>> {
    let changes: Vec<_> =
        changes.into_iter().map(|(key, changes)| (key, collapse(changes))).collect();
    let all = changes.iter().flat_map(|(_, changes)| changes);
    let versions = all.flat_map(|change| change.before.iter().chain(&change.after));
    let mut contents =
        objects.read(&Vec::from_iter(versions.map(|version| version.id.as_str())))?.into_iter();
    let mut step = |change: FileChange| {
        let [before, after] = [change.before, change.after]
            .map(|version| Some(Content { mode: version?.mode, bytes: contents.next()? }));
        Step { before, after }
    };
    Ok(changes
        .into_iter()
        .map(|(key, changes)| (key, changes.into_iter().map(&mut step).collect()))
        .collect())
}
