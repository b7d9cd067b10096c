//! Each file in `tests/runners` is what a real runner printed for a project of five or so tests.

use super::*;

fn recorded(name: &str) -> String {
    let path = format!("{}/tests/runners/{name}", env!("CARGO_MANIFEST_DIR"));
    std::fs::read_to_string(&path).expect(&path)
}

fn report([passed, failed, skipped]: [u32; 3], failing: &[&str]) -> Option<TestReport> {
    Some(TestReport {
        passed: Some(passed),
        failed: Some(failed),
        skipped: Some(skipped),
        failing: failing.iter().map(|name| (*name).to_owned()).collect(),
    })
}

const PYTEST: &[&str] = &["test_cart.py::TestTax::test_rate", "test_cart.py::test_total[a - b]"];
const GO: &[&str] =
    &["example.test/shop/cart.TestTotal/two_items", "example.test/shop/tax.TestRate"];
const NEXTEST: &[&str] = &["shop tests::total", "shop::tax rate"];
const JEST: &[&str] = &["cart.test.js › cart › has a total", "tax.test.js › has a rate"];
const VITEST: &[&str] = &["cart.test.mjs > cart > has a total", "tax.test.mjs > has a rate"];
const NODE: &[&str] = &["cart > has a total", "has a rate"];

/// A runner, how many tests it has, and those that fail when they are made to.
const RUNS: &[(&str, u32, &[&str])] = &[
    ("pytest", 5, PYTEST),
    ("unittest", 5, &["unit_cart.Cart.test_rate", "unit_cart.Cart.test_total"]),
    ("cargo", 6, &["rate", "src/lib.rs - total", "tests::total"]),
    ("nextest", 5, NEXTEST),
    ("go", 4, GO),
    ("jest", 5, JEST),
    ("vitest", 5, VITEST),
    ("node-spec", 5, NODE),
    ("node-tap", 5, NODE),
];

#[test]
fn each_runner_is_read_passing_failing_and_skipping() {
    for (runner, tests, failing) in RUNS {
        let failed = failing.len() as u32;
        for (outcome, expected) in [
            ("passing", report([*tests, 0, 0], &[])),
            ("failing", report([tests - failed, failed, 0], failing)),
            ("skipping", report([tests - 1, 0, 1], &[])),
        ] {
            let output = recorded(&format!("{runner}-{outcome}.txt"));
            assert_eq!(parse(&output), expected, "{runner} {outcome}");
            assert_eq!(parse(&output.replace('\n', "\r\n")), expected, "{runner} with CRLF");
            for label in ["web:test: ", "apps/web test: ", "[web] ", "web-1  | "] {
                let labelled: String = output.lines().map(|it| format!("{label}{it}\n")).collect();
                assert_eq!(parse(&labelled), expected, "{runner} {outcome} after {label}");
            }
        }
    }
}

#[test]
fn colour_retries_and_other_reporters_change_no_name() {
    for (file, expected) in [
        ("pytest-colour.txt", report([2, 2, 1], PYTEST)),
        ("nextest-colour.txt", report([3, 2, 0], NEXTEST)),
        ("jest-colour.txt", report([3, 2, 0], JEST)),
        ("vitest-colour.txt", report([3, 2, 0], VITEST)),
        ("node-spec-20.txt", report([3, 2, 0], NODE)),
        ("cargo-quiet.txt", report([2, 1, 0], &["tests::total"])),
        ("go-json.txt", report([2, 1, 0], &GO[..1])),
    ] {
        assert_eq!(parse(&recorded(file)), expected, "{file}");
    }
}

#[test]
fn what_cannot_be_loaded_is_named() {
    for (file, name) in [
        ("pytest-broken.txt", "test_bad.py"),
        ("jest-broken.txt", "bad.test.js"),
        ("vitest-broken.txt", "bad.test.mjs"),
        ("go-broken.txt", "example.test/shop/none"),
    ] {
        assert_eq!(parse(&recorded(file)).unwrap().failing, [name]);
    }
}

#[test]
fn a_count_that_is_not_printed_is_unknown() {
    let failing = parse(&recorded("go-plain.txt")).unwrap();
    assert_eq!((failing.passed, failing.failed, failing.skipped), (None, Some(2), None));
    assert_eq!(failing.failing, GO);
    let passing = parse(&recorded("go-plain-passing.txt")).unwrap();
    assert_eq!((passing.passed, passing.failed), (None, Some(0)));
    assert_eq!(parse("make: Nothing to be done.\n3 errors in 2 files\nok\n"), None);
}

#[test]
fn several_runners_in_one_output_are_summed() {
    let output: String =
        RUNS.iter().map(|run| recorded(&format!("{}-failing.txt", run.0))).collect();
    let failing: BTreeSet<_> = RUNS.iter().flat_map(|run| run.2).copied().collect();
    assert_eq!(parse(&output), report([26, 19, 0], &Vec::from_iter(failing)));
}

#[test]
fn names_are_bounded() {
    let output: String = (0..2000).map(|at| format!("FAILED a.py::test_{at}\n")).collect();
    assert_eq!(parse(&output).unwrap().failing.len(), MOST_FAILING);
}

#[test]
fn junit_is_read_from_each_writer_and_only_when_whole() {
    for (file, counts, failing) in [
        ("pytest.xml", [2, 2, 1], ["test_cart.TestTax.test_rate", "test_cart.test_total[a - b]"]),
        ("nextest.xml", [3, 2, 0], ["shop.tests::total", "shop::tax.rate"]),
        ("vitest.xml", [3, 2, 0], ["cart.test.mjs.cart > has a total", "tax.test.mjs.has a rate"]),
        ("node.xml", [2, 2, 1], ["cart.has a total", "test.has a rate"]),
    ] {
        let xml = recorded(file);
        assert_eq!(parse_junit(&xml), report(counts, &failing), "{file}");
        assert_eq!(parse_junit(&xml[..xml.rfind("</testsuites").unwrap()]), None, "{file}");
    }
    assert_eq!(parse_junit("<html><p>No</p></html>"), None);
}
