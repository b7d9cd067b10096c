//! Finds the JUnit reports that a check has just written.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::model::verify::report::{TestReport, parse_junit};
use crate::os::system::decode;

/// Deep enough for `module/build/test-results/test/`.
const DEEPEST: usize = 6;
const MOST_ENTRIES: usize = 50_000;
const MOST_BYTES: u64 = 64 << 20;
/// Of the older files that are as long as a new one.
const MOST_COMPARED: usize = 16;
/// Large folders in which no runner puts its reports.
const PASSED_OVER: &[&str] = &[
    ".git",
    "node_modules",
    ".venv",
    "venv",
    "__pycache__",
    "debug",
    "release",
    "classes",
    "vendor",
];

/// The sum of those in `folder`, and of those that `command` names, that were written since `started`.
/// With `skips_copies`, a copy of an older file is taken for a fixture.
pub fn read(
    folder: &Path,
    command: &str,
    started: SystemTime,
    skips_copies: bool,
) -> Option<TestReport> {
    let is_xml = |path: &Path| path.extension().is_some_and(|it| it.eq_ignore_ascii_case("xml"));
    let words = command.split([' ', '=', '"', '\'', ';']).map(|word| folder.join(word));
    let walk = walkdir::WalkDir::new(folder).max_depth(DEEPEST).into_iter();
    let entries = walk.filter_entry(|it| {
        it.depth() == 0 || !PASSED_OVER.iter().any(|name| it.file_name() == *name)
    });
    let found = entries.take(MOST_ENTRIES).flatten().map(walkdir::DirEntry::into_path);
    let mut files: Vec<PathBuf> =
        words.chain(found).filter(|it| is_xml(it)).flat_map(|it| it.canonicalize()).collect();
    files.sort();
    files.dedup();
    let mut room = MOST_BYTES;
    let mut reports = Vec::new();
    let mut written = Vec::new();
    let mut older = HashMap::<u64, Vec<PathBuf>>::new();
    for file in files {
        let Ok(facts) = file.metadata() else { continue };
        if facts.is_file() && facts.modified().is_ok_and(|at| at >= started) {
            room = room.checked_sub(facts.len())?;
            written.push(file);
        } else if facts.is_file() && skips_copies {
            older.entry(facts.len()).or_default().push(file);
        }
    }
    for bytes in written.iter().flat_map(std::fs::read) {
        let as_long = older.get(&(bytes.len() as u64)).into_iter().flatten();
        if !as_long.take(MOST_COMPARED).flat_map(std::fs::read).any(|old| old == bytes) {
            reports.extend(parse_junit(&decode(&bytes)));
        }
    }
    reports.into_iter().reduce(|mut all, report| {
        let sum = |a: Option<u32>, b: Option<u32>| Some(a?.saturating_add(b?));
        all.passed = sum(all.passed, report.passed);
        all.failed = sum(all.failed, report.failed);
        all.skipped = sum(all.skipped, report.skipped);
        all.failing.extend(report.failing);
        all
    })
}
