//! `go test`: plain, with `-v`, or with `-json`.

use std::collections::HashSet;

use super::{Counts, TestCounts, without_timing};

pub(super) fn go_test(lines: &[&str], tally: &mut TestCounts) {
    let printed = printed_by_events(lines);
    let mut results = Vec::new();
    let mut is_verbose = false;
    for line in lines.iter().copied().chain(printed.iter().flat_map(|text| text.lines())) {
        is_verbose |= line.starts_with("=== RUN") || line.contains("no tests to run");
        let result = line.trim_start().strip_prefix("--- ").and_then(|it| it.split_once(": "));
        if let Some((outcome @ ("PASS" | "FAIL" | "SKIP"), name)) = result {
            results.push((outcome, without_timing(name)));
        } else if let Some((package, has_failed)) = package_result(line) {
            let counts = count_package(package, &results, tally);
            if has_failed && counts.failed == 0 {
                tally.name(package);
            }
            tally.count(counts);
            tally.lacks_passes |= !is_verbose;
            results.clear();
            is_verbose = false;
        }
    }
}

/// `ok  example.test/a  0.1s`, or `FAIL example.test/a [build failed]`.
fn package_result(line: &str) -> Option<(&str, bool)> {
    if !line.starts_with("ok ") && !line.starts_with("FAIL") {
        return None;
    }
    let mut words = line.split_whitespace();
    let outcome = words.next()?;
    let package = words.next()?;
    let note = words.next()?;
    let is_timing = note.strip_suffix('s').is_some_and(|it| it.parse::<f64>().is_ok());
    let is_note = is_timing || matches!(note, "(cached)" | "[build" | "[setup");
    (is_note && matches!(outcome, "ok" | "FAIL")).then_some((package, outcome == "FAIL"))
}

/// A test that has subtests is counted through them, unless it failed by itself.
fn count_package(package: &str, results: &[(&str, &str)], tally: &mut TestCounts) -> Counts {
    let mut parents = HashSet::new();
    for (outcome, name) in results {
        for (at, _) in name.match_indices('/').take(16) {
            parents.insert((false, &name[..at]));
            parents.insert((*outcome == "FAIL", &name[..at]));
        }
    }
    let mut counts = Counts::default();
    for (outcome, name) in results {
        match *outcome {
            _ if parents.contains(&(*outcome == "FAIL", *name)) => {}
            "PASS" => counts.passed += 1,
            "SKIP" => counts.skipped += 1,
            _ => {
                counts.failed += 1;
                tally.name(&format!("{package}.{name}"));
            }
        }
    }
    counts
}

/// The text that each package's events hold. Those of several packages are interleaved.
fn printed_by_events(lines: &[&str]) -> Vec<String> {
    #[derive(serde::Deserialize)]
    #[serde(rename_all = "PascalCase")]
    struct GoEvent {
        package: String,
        output: String,
    }
    let mut printed = std::collections::BTreeMap::<String, String>::new();
    for line in lines.iter().filter(|line| line.starts_with("{\"Time\"")) {
        if let Ok(event) = serde_json::from_str::<GoEvent>(line) {
            printed.entry(event.package).or_default().push_str(&event.output);
        }
    }
    printed.into_values().collect()
}
