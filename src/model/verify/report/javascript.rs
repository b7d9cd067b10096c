//! Jest, Vitest and `node --test`.

use super::{Counts, TestCounts, without_timing};

/// Names are cut to a few hundred bytes, so deeper suites would not show.
const DEEPEST_SUITE: usize = 16;

pub(super) fn jest(lines: &[&str], tally: &mut TestCounts) {
    let mut failed_file = None;
    for line in lines {
        let own = line.trim_start();
        if let Some(file) = own.strip_prefix("FAIL ") {
            let file = without_timing(file.trim());
            failed_file = Some(crate::model::text::head(file.trim_start_matches("./"), 300));
        } else if own.starts_with("PASS ") {
            failed_file = None;
        } else if let Some(counts) = own.strip_prefix("Tests:").filter(|it| it.ends_with(" total"))
        {
            tally.count(Counts::read(counts).unwrap_or_default());
            failed_file = None;
        } else if let (Some(file), Some(name)) = (failed_file, line.strip_prefix("  ● ")) {
            match name {
                "Console" => {}
                "Test suite failed to run" => tally.name(file),
                _ => tally.name(&format!("{file} › {name}")),
            }
        }
    }
}

pub(super) fn vitest(lines: &[&str], tally: &mut TestCounts) {
    let mut is_in_failures = false;
    for line in lines {
        let own = line.trim_start();
        if own.starts_with('⎯') && own.contains(" Failed ") {
            is_in_failures = true;
        } else if let Some(counts) = own.strip_prefix("Tests  ") {
            if counts.ends_with(')') || counts == "no tests" {
                tally.count(Counts::read(counts).unwrap_or_default());
                is_in_failures = false;
            }
        } else if is_in_failures && let Some(name) = own.strip_prefix("FAIL ") {
            // A file that could not be loaded is `a.js [ a.js ]`.
            let file = name.strip_suffix(" ]").and_then(|name| name.rsplit_once(" [ "));
            tally.name(file.map_or(name, |(file, _)| file));
        }
    }
}

/// A suite, or a test with subtests, that has begun.
struct Suite<'a> {
    indent: usize,
    name: &'a str,
    has_failure: bool,
}

/// Its spec and TAP reporters have the same outline, and so give the same names.
pub(super) fn node_test(lines: &[&str], tally: &mut TestCounts) {
    let mut suites = Vec::<Suite<'_>>::new();
    let mut failing = Vec::new();
    let mut counts = None::<Counts>;
    // The spec reporter ends with each failure again, without its suites.
    let mut is_in_recap = false;
    for line in lines {
        let own = line.trim_start();
        let indent = line.len() - own.len();
        is_in_recap = own == "✖ failing tests:"
            || is_in_recap && (indent > 0 || own.is_empty() || is_of_recap(own));
        if is_in_recap {
            continue;
        }
        let total = line.strip_prefix("ℹ ").or(line.strip_prefix("# "));
        if let Some(name) = own.strip_prefix("▶ ").or(own.strip_prefix("# Subtest: ")) {
            suites.retain(|suite| suite.indent < indent);
            // Node 18 ends a suite with its name again, and a timing.
            if suites.len() < DEEPEST_SUITE && without_timing(name) == name {
                suites.push(Suite { indent, name, has_failure: false });
            }
        } else if let Some(name) = failing_test(own) {
            let is_explained = suites.iter().any(|it| it.indent == indent && it.has_failure);
            suites.retain(|suite| suite.indent < indent);
            if !is_explained {
                let names = suites.iter().map(|suite| suite.name).chain([name]);
                let names: Vec<_> = names.map(|it| crate::model::text::head(it, 300)).collect();
                failing.push(names.join(" > "));
            }
            for suite in &mut suites {
                suite.has_failure = true;
            }
        } else if own.starts_with("✔ ") || own.starts_with("ok ") {
            suites.retain(|suite| suite.indent < indent);
        } else if let Some((outcome, count)) = total.and_then(|total| total.split_once(' ')) {
            if outcome == "tests" && count.parse::<u32>().is_ok() {
                counts = Some(Counts::default());
            } else if outcome == "duration_ms"
                && let Some(counts) = counts.take()
            {
                tally.count(counts);
                for name in failing.drain(..) {
                    tally.name(&name);
                }
            } else if let (Some(counts), Ok(count)) = (&mut counts, count.parse()) {
                counts.add(outcome, count);
            }
        }
    }
}

fn is_of_recap(line: &str) -> bool {
    ["test at ", "✖ ", "⚠ "].iter().any(|start| line.starts_with(start))
}

/// `✖ name (1.2ms)`, or `not ok 2 - name`. One that is still to do is allowed to fail.
fn failing_test(line: &str) -> Option<&str> {
    if let Some(rest) = line.strip_prefix("not ok ") {
        let (_, name) = rest.split_once(" - ")?;
        return (!name.contains(" # TODO")).then_some(name);
    }
    let timed = line.strip_prefix("✖ ")?;
    let name = without_timing(timed);
    (name != timed).then_some(name)
}
