//! The rules of docs/architecture.md.

use std::path::{Path, PathBuf};

use super::{files, root};

/// Each source file's top-level module, its path, and its code without its tests.
fn sources() -> Vec<(String, PathBuf, String)> {
    let each = |(path, text): (PathBuf, String)| {
        let path = path.strip_prefix(root()).unwrap().to_owned();
        let module = Path::new(path.iter().nth(1).unwrap()).file_stem().unwrap().display().to_string();
        let is_test = path.with_extension("").iter().any(|part| part == "tests");
        let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap().to_owned();
        (!is_test && !["lib", "main"].contains(&&*module)).then_some((module, path, code))
    };
    files("src", "rs").into_iter().filter_map(each).collect()
}

/// The first name of each path that starts at `crate`.
fn imports(code: &str) -> impl Iterator<Item = &str> {
    let name = |path: &str| path.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(path.len());
    let paths = code.split("crate::").skip(1).flat_map(|rest| match rest.strip_prefix('{') {
        Some(list) => list.split('}').next().unwrap().split(',').map(str::trim).collect(),
        None => vec![rest],
    });
    paths.map(move |path| &path[..name(path)])
}

#[test]
fn imports_point_down() {
    let manual = &files("docs/architecture.md", "md")[0].1;
    let table = manual.split("\n## ").find(|section| section.starts_with("Layers")).unwrap();
    let cells = table.lines().filter_map(|row| row.strip_prefix('|')?.split('|').next());
    let order: Vec<_> = cells.flat_map(|cell| cell.split('`').skip(1).step_by(2)).collect();
    for (module, path, code) in sources() {
        let own = order.iter().position(|it| *it == module).unwrap_or_else(|| panic!("{module} is in no layer"));
        for import in imports(&code) {
            assert!(!order[..own].contains(&import), "{} imports {import}", path.display());
        }
    }
}

#[test]
fn the_core_has_no_io_and_no_clock() {
    let effects =
        ["::now()", ".elapsed()", "std::fs", "std::io", "std::env", "std::net", "std::process", "std::thread"];
    for (_, path, code) in sources().iter().filter(|it| it.0 == "model") {
        assert_eq!(effects.iter().find(|effect| code.contains(*effect)), None, "{}", path.display());
    }
}

#[test]
fn only_the_store_and_readers_of_other_stores_use_sqlite() {
    for (module, path, code) in sources() {
        assert!(["store", "sources"].contains(&&*module) || !code.contains("rusqlite"), "{}", path.display());
    }
}
