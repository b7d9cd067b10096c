//! `cargo test` and nextest.

use super::{Counts, TestCounts};

/// nextest indents the output of each test, so none of that is read here.
pub(super) fn cargo_test(lines: &[&str], tally: &mut TestCounts) {
    let mut is_in_list = false;
    let mut listed = Vec::new();
    let mut is_in_nextest = false;
    for line in lines {
        let own = line.trim_start();
        // Older versions of nextest do not indent it.
        if own.starts_with("Starting ") && own.contains(" across ") {
            is_in_nextest = true;
        } else if own.starts_with("Summary [") {
            is_in_nextest = false;
        }
        if is_in_nextest || line.is_empty() {
            continue;
        }
        if let Some(counts) = line.strip_prefix("test result: ").and_then(Counts::read) {
            tally.count(counts);
            for name in listed.drain(..) {
                tally.name(name);
            }
        }
        if let Some(name) = line.strip_prefix("test ").and_then(|it| it.strip_suffix(" ... FAILED"))
        {
            tally.name(stable_name(name));
        }
        // Only the list that comes just before the result holds nothing but names.
        if is_in_list && line.starts_with("    ") {
            listed.push(stable_name(own));
        } else {
            is_in_list = *line == "failures:";
            listed.clear();
        }
    }
}

/// A doctest's name has its line, which any edit above it changes.
fn stable_name(name: &str) -> &str {
    let name = name.trim_end_matches(" - should panic");
    name.rsplit_once(" (line ").map_or(name, |(own, _)| own)
}

/// The tests that failed in the end are listed again after the summary.
pub(super) fn nextest(lines: &[&str], tally: &mut TestCounts) {
    let mut is_after_summary = false;
    for line in lines {
        let Some((status, rest)) = line.trim_start().split_once(" [") else {
            is_after_summary &= !line.trim_start().starts_with("Starting ");
            continue;
        };
        let Some((_, rest)) = rest.split_once("s] ") else { continue };
        let outcome = status.rsplit(' ').next().unwrap_or_default();
        let has_failed = ["FAIL", "SIG", "ABORT", "TIMEOUT", "TMT", "LEAK-FAIL", "XFAIL"]
            .iter()
            .any(|start| outcome.starts_with(start));
        if status == "Summary" {
            tally.count(Counts::read(rest).unwrap_or_default());
            is_after_summary = true;
        } else if has_failed && (is_after_summary || status == outcome) {
            // `(4/5)` is its place in this run.
            let name = rest.strip_prefix('(').and_then(|rest| rest.split_once(") "));
            tally.name(name.map_or(rest, |(_, name)| name));
        }
    }
}
