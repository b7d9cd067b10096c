//! The rules of docs/architecture.md.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::{files, root};

/// Each source file's top-level module, its path, and its code without its tests.
fn sources() -> Vec<(String, PathBuf, String)> {
    let each = |(path, text): (PathBuf, String)| {
        let path = path.strip_prefix(root()).unwrap().to_owned();
        let module =
            Path::new(path.iter().nth(1).unwrap()).file_stem().unwrap().display().to_string();
        let is_test = path.with_extension("").iter().any(|part| part == "tests");
        let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap().to_owned();
        (!is_test && !["lib", "main"].contains(&&*module)).then_some((module, path, code))
    };
    files("src", "rs").into_iter().filter_map(each).collect()
}

/// The first name of each path that starts at `crate`.
fn imports(code: &str) -> impl Iterator<Item = &str> {
    let name =
        |path: &str| path.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(path.len());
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
        let own = order
            .iter()
            .position(|it| *it == module)
            .unwrap_or_else(|| panic!("{module} is in no layer"));
        for import in imports(&code) {
            assert!(!order[..own].contains(&import), "{} imports {import}", path.display());
        }
    }
}

#[test]
fn the_core_has_no_io_and_no_clock() {
    let effects = [
        "::now()",
        ".elapsed()",
        "std::fs",
        "std::io",
        "std::env",
        "std::net",
        "std::process",
        "std::thread",
    ];
    for (_, path, code) in sources().iter().filter(|it| it.0 == "model") {
        assert_eq!(
            effects.iter().find(|effect| code.contains(*effect)),
            None,
            "{}",
            path.display()
        );
    }
}

#[test]
fn only_the_store_and_readers_of_other_stores_use_sqlite() {
    for (module, path, code) in sources() {
        assert!(
            ["store", "sources"].contains(&&*module) || !code.contains("rusqlite"),
            "{}",
            path.display()
        );
    }
}

/// Every use case needs a `Context`, so a front end that has none can only go through the door.
#[test]
fn front_ends_reach_the_use_cases_only_through_the_door() {
    for (_, path, code) in sources().iter().filter(|it| it.0 == "ui") {
        let has_context = named_by(&Module::new(), code)
            .iter()
            .any(|it| it.last().is_some_and(|it| it == "Context"));
        let opens_one = code.contains("setup.open()") || code.contains("setup().open()");
        assert!(!has_context && !opens_one, "{} has a Context", path.display());
        assert!(!imports(code).any(|it| it == "store"), "{} imports the store", path.display());
    }
}

type Module = Vec<String>;

/// `a::{b, c::{self, d}}` as the paths that it names.
fn expand(tree: &str) -> Vec<Module> {
    let Some((start, list)) = tree.split_once('{') else {
        let path =
            tree.split(" as ").next().unwrap().split("::").map(|part| part.trim().to_owned());
        return vec![path.filter(|part| !part.is_empty()).collect()];
    };
    let mut depth = 0;
    let is_next = |c| {
        depth += i32::from(c == '{') - i32::from(c == '}');
        c == ',' && depth == 0
    };
    let items = list
        .trim_end()
        .strip_suffix('}')
        .unwrap()
        .split(is_next)
        .filter(|item| !item.trim().is_empty());
    items.flat_map(|item| expand(&format!("{start}{}", item.trim()))).collect()
}

/// The whole path of everything that a module's file names.
fn named_by(module: &Module, code: &str) -> Vec<Module> {
    let mut paths = Vec::new();
    for statement in code.split("\nuse ").skip(1).chain(code.split("\npub use ").skip(1)) {
        paths.extend(expand(statement.split(';').next().unwrap()));
    }
    let words = code.split(|c: char| !c.is_alphanumeric() && c != '_' && c != ':');
    paths.extend(
        words.filter(|it| it.starts_with("crate::") || it.starts_with("super::")).flat_map(expand),
    );
    let whole = |path: Module| {
        let mut whole = module.clone();
        for part in path {
            match part.as_str() {
                "crate" => whole.clear(),
                "super" => drop(whole.pop()),
                "self" => {}
                _ => whole.push(part),
            }
        }
        whole
    };
    paths.into_iter().map(whole).collect()
}

/// A module and its parts may use each other. Its parts, which are files or folders, must have an order.
#[test]
fn the_parts_of_a_module_import_each_other_in_no_circle() {
    let mut named = BTreeMap::new();
    for (_, path, code) in sources() {
        let stem = path.with_extension("");
        let module: Module = stem
            .iter()
            .skip(1)
            .map(|it| it.display().to_string())
            .filter(|it| it != "mod")
            .collect();
        named.insert(module.clone(), named_by(&module, &code));
    }
    let mut edges = BTreeSet::new();
    for (from, paths) in &named {
        for path in paths {
            // A name that a parent has taken from one of its parts is that part's.
            let passed_on = path.split_last().and_then(|(name, parent)| {
                let is_source = |it: &&Module| {
                    it.last() == Some(name) && it.len() > path.len() && it.starts_with(parent)
                };
                named.get(parent)?.iter().find(is_source)
            });
            let to = if named.contains_key(path) { path } else { passed_on.unwrap_or(path) };
            let shared = from.iter().zip(to).take_while(|(a, b)| a == b).count();
            if shared < from.len() && shared < to.len() && named.contains_key(&to[..=shared]) {
                edges.insert((from[..=shared].join("::"), to[..=shared].join("::")));
            }
        }
    }
    assert!(edges.contains(&("ui::cli::args".into(), "ui::cli::globals".into())));
    // Taking away whatever nothing leads to or from leaves only circles.
    loop {
        let before = edges.clone();
        edges.retain(|(from, to)| {
            before.iter().any(|it| it.0 == *to) && before.iter().any(|it| it.1 == *from)
        });
        if edges == before {
            break;
        }
    }
    let circles: Vec<_> = edges.iter().map(|(from, to)| format!("{from} -> {to}")).collect();
    assert!(circles.is_empty(), "{}", circles.join("\n"));
}
