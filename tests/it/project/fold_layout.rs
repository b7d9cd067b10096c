//! A stored fold has no field names, so one of another layout would be misread rather than refused.

use std::collections::{BTreeMap, BTreeSet};

use super::files;

/// `FOLD_VERSION`, and the hash of the layout that it stands for.
const RECORDED: (u64, u64) = (10, 11968956686705257154);

/// The types that the store keeps under that version.
const ROOTS: [&str; 2] = ["State", "TraceSummary"];

fn names(code: &str) -> impl Iterator<Item = &str> {
    code.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|name| !name.is_empty())
}

/// `code` up to the end of the item that it begins with.
fn first_item(code: &str) -> &str {
    let mut depth = 0;
    for (at, character) in code.char_indices() {
        match character {
            '{' | '(' | '[' => depth += 1,
            ')' | ']' => depth -= 1,
            '}' if depth > 1 => depth -= 1,
            '}' => return &code[..at],
            ';' if depth == 0 => return &code[..at],
            _ => {}
        }
    }
    code
}

/// Each type in `code` that can be stored, as its name and the words of its definition.
fn definitions(code: &str) -> Vec<(String, Vec<String>)> {
    let lines = code.lines().map(|line| line.split("//").next().unwrap());
    let code = Vec::from_iter(lines).join("\n");
    let mut items = Vec::new();
    for rest in code.split("#[derive(").skip(1) {
        let (traits, rest) = rest.split_once(")]").unwrap();
        let start = ["struct ", "enum "]
            .iter()
            .filter_map(|word| Some(rest.find(word)? + word.len()))
            .min();
        if let Some(start) = start
            && traits.contains("Deserialize")
        {
            items.push(first_item(&rest[start..]));
        }
    }
    // These macros declare enums, whose variants are stored by their place.
    for rest in code.split("words! {").skip(1) {
        items.push(first_item(rest));
    }
    let define = |item: &str| {
        let words = Vec::from_iter(
            names(item).filter(|word| !["pub", "super", "crate"].contains(word)).map(str::to_owned),
        );
        let head = item.split('{').next()?.rsplit(")]").next()?;
        let name = names(head).next()?;
        Some((name.to_owned(), words))
    };
    items.into_iter().filter_map(define).collect()
}

/// The definitions of the roots and of every type that they name, at any depth.
fn layout(sources: &[String]) -> BTreeSet<String> {
    let mut by_name = BTreeMap::<_, Vec<_>>::new();
    for (name, words) in sources.iter().flat_map(|code| definitions(code)) {
        by_name.entry(name).or_default().push(words);
    }
    let mut wanted = Vec::from(ROOTS.map(str::to_owned));
    let mut layout = BTreeSet::new();
    while let Some(name) = wanted.pop() {
        for words in by_name.remove(&name).unwrap_or_default() {
            layout.insert(words.join(" "));
            wanted.extend(words);
        }
    }
    layout
}

#[test]
fn the_folds_layout_changes_only_with_its_version() {
    let sources = Vec::from_iter(files("src/model", "rs").into_iter().map(|(_, code)| code));
    let declaration = sources.iter().find_map(|code| code.split_once("const FOLD_VERSION: u64 = "));
    let version: u64 = names(declaration.unwrap().1).next().unwrap().parse().unwrap();
    let mut layout = layout(&sources);
    // The rules are a table, and each is stored by its place there.
    let rules = &files("src/model/health/rule.rs", "rs")[0].1;
    let rows = rules.lines().filter(|line| line.contains(" = \"") && line.ends_with(';'));
    layout.insert(rows.filter_map(|row| names(row).next()).collect());
    let hash = xxhash_rust::xxh3::xxh3_64(Vec::from_iter(layout).join("\n").as_bytes());
    assert_eq!(
        (version, hash),
        RECORDED,
        "if the layout has changed, raise FOLD_VERSION unless that was done since the last release; then set RECORDED to the left side"
    );
}

#[test]
fn a_change_at_any_depth_counts_and_a_comment_or_another_type_does_not() {
    let code = "#[derive(Deserialize)]\npub struct State {\n    pub life: Option<Life>,\n}\n\
                #[derive(Deserialize)]\nenum Life { Born, Gone(Why) }\n\
                words! { #[derive(Default)] Why { Old = \"old\" } }\n\
                #[derive(Deserialize)]\nstruct Other(u8);";
    let changes = |from, to| layout(&[code.replace(from, to)]) != layout(&[code.to_owned()]);
    assert!(changes("Option<Life>", "Life"));
    assert!(changes("Born, Gone(Why)", "Gone(Why), Born"));
    assert!(changes("Old =", "Young = \"young\", Old ="));
    assert!(!changes("    pub life", "    /// Its life.\n    life"));
    assert!(!changes("u8", "u16"));
}
