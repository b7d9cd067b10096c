//! The project itself: its layers, its manual and its package.

mod as_a_mac;
mod fold_layout;
mod install;
mod layers;
mod manual;

use std::path::{Path, PathBuf};

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// Each file with this extension at or under `path`, and its text.
fn files(path: &str, extension: &str) -> Vec<(PathBuf, String)> {
    let paths = walkdir::WalkDir::new(root().join(path))
        .into_iter()
        .flatten()
        .map(walkdir::DirEntry::into_path);
    let wanted = paths.filter(|path| path.extension().is_some_and(|it| it == extension));
    wanted.map(|path| (path.clone(), std::fs::read_to_string(path).unwrap())).collect()
}
