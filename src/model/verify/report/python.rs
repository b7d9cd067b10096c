//! pytest and unittest.

use super::{Counts, TestCounts};

pub(super) fn pytest(lines: &[&str], tally: &mut TestCounts) {
    // The headings of the failures name them too, for a run with no short summary.
    let mut headings = Vec::new();
    let mut has_names = false;
    for line in lines {
        if let Some(name) = failing_in_summary(line) {
            tally.name(name);
            has_names = true;
        } else if let Some(heading) = line.strip_prefix("__").filter(|it| it.ends_with("__")) {
            headings.push(heading.trim_matches('_').trim());
        } else if let Some(counts) = pytest_totals(line) {
            tally.count(counts);
            if !has_names && counts.failed > 0 {
                for heading in headings.iter().filter(|heading| heading.contains("test")) {
                    tally.name(heading.strip_prefix("ERROR at setup of ").unwrap_or(heading));
                }
            }
            headings.clear();
            has_names = false;
        }
    }
}

/// `FAILED a.py::test_b[c - d] - why`.
fn failing_in_summary(line: &str) -> Option<&str> {
    let (outcome, rest) = line.split_once(' ')?;
    let rest = match outcome {
        "FAILED" | "ERROR" => rest,
        _ if outcome.starts_with("SUBFAIL") => line.split_once(") ").or(line.split_once("] "))?.1,
        _ => return None,
    };
    let first = rest.split(' ').next()?;
    if !first.contains("::") && !first.ends_with(".py") {
        return None;
    }
    let end = match first.contains('[') {
        true => rest.find("] - ").map(|at| at + 1),
        false => rest.find(" - "),
    };
    Some(&rest[..end.unwrap_or(rest.len())])
}

/// `== 1 failed, 3 passed in 0.02s ==`, with or without its rule.
fn pytest_totals(line: &str) -> Option<Counts> {
    let (totals, time) = line.trim_matches(['=', ' ']).rsplit_once(" in ")?;
    let seconds = time.strip_suffix(" seconds").or(time.split(' ').next()?.strip_suffix('s'))?;
    seconds.parse::<f64>().ok()?;
    if totals == "no tests ran" {
        return Some(Counts::default());
    }
    let is_count = |part: &str| part.starts_with(|it: char| it.is_ascii_digit());
    if totals.split(", ").all(is_count) { Counts::read(totals) } else { None }
}

pub(super) fn unittest(lines: &[&str], tally: &mut TestCounts) {
    let mut ran = None;
    // It counts each subtest that fails, but runs are counted by test.
    let mut failing = std::collections::HashSet::new();
    let mut previous = "";
    for line in lines {
        if previous.starts_with("======")
            && let Some(name) = failing_in_heading(line)
        {
            tally.name(&name);
            failing.insert(name);
        } else if let Some(rest) = line.strip_prefix("Ran ").filter(|it| it.contains(" in ")) {
            ran = rest.split(' ').next().and_then(|count| count.parse::<u32>().ok());
        } else if ["OK", "FAILED", "NO TESTS RAN"].iter().any(|start| line.starts_with(start))
            && let Some(ran) = ran.take()
        {
            let mut counts = unittest_outcomes(line);
            if !failing.is_empty() {
                counts.failed = counts.failed.min(failing.len() as u32);
            }
            counts.passed = ran.saturating_sub(counts.failed).saturating_sub(counts.skipped);
            tally.count(counts);
            failing.clear();
        }
        if !line.is_empty() {
            previous = line;
        }
    }
}

/// `FAIL: test_a (module.Class.test_a) (n=1)`. Before Python 3.11 the brackets lack the method.
fn failing_in_heading(line: &str) -> Option<String> {
    let (outcome, rest) = line.split_once(": ")?;
    if !matches!(outcome, "FAIL" | "ERROR" | "UNEXPECTED SUCCESS") {
        return None;
    }
    let (method, rest) = rest.split_once(" (")?;
    let (place, _) = rest.split_once(')')?;
    let has_method = place.strip_suffix(method).is_some_and(|class| class.ends_with('.'));
    Some(if has_method { place.to_owned() } else { format!("{place}.{method}") })
}

/// `FAILED (failures=2, skipped=1)`.
fn unittest_outcomes(line: &str) -> Counts {
    let mut counts = Counts::default();
    for (outcome, count) in line.split(['(', ',', ')']).filter_map(|it| it.trim().split_once('=')) {
        let is_skip = matches!(outcome, "skipped" | "expected failures");
        counts.add(if is_skip { "skipped" } else { "failed" }, count.parse().unwrap_or(0));
    }
    counts
}
