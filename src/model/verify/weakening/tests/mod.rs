//! Each sample is a file and an edit of it, written as the text to replace and its replacement.

mod checks;
mod languages;

use super::TestChangeKind::*;
use super::*;

/// The kind of change that an edit must be, if any, the text that it replaces and the new text.
type Case = (Option<TestChangeKind>, &'static str, &'static str);

fn changed(path: &str, before: &str, after: &str) -> Vec<TestChange> {
    find(&[SourceChange { path, before: Some(before), after: Some(after) }])
}

fn kinds(changes: &[TestChange]) -> Vec<TestChangeKind> {
    let mut kinds: Vec<_> = changes.iter().map(|change| change.kind).collect();
    kinds.dedup();
    kinds
}

fn try_edits(path: &str, before: &str, edits: &[Case]) {
    let mut wrong = Vec::new();
    for (kind, old, new) in edits {
        assert!(before.contains(old), "{path} has no {old}");
        let after = before.replacen(old, new, 1);
        let found = changed(path, before, &after);
        if kinds(&found) != Vec::from_iter(*kind) {
            wrong.push(format!("{path}: {old:?} to {new:?} gives {found:?}"));
        }
        let on_windows = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
        assert_eq!(kinds(&changed(path, before, &on_windows(&after))), kinds(&found), "{new}");
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

const TOTAL: &str = "def test_total():\n    assert total([1, 2]) == 3\n\n";
const RATE: &str = "def test_rate():\n    assert rate('NL').percent == 21\n\n";

#[test]
fn a_change_names_its_test_and_shows_its_line() {
    let after = format!("{TOTAL}@unittest.skip('later')\n{RATE}");
    let expected = TestChange {
        kind: Skipped,
        path: "test_a.py".into(),
        name: "test_rate".into(),
        line: Some(4),
        text: "@unittest.skip('later')".into(),
    };
    assert_eq!(changed("test_a.py", &format!("{TOTAL}{RATE}"), &after), [expected]);
}

#[test]
fn a_test_may_move_to_any_file_that_is_run() {
    let both = format!("{TOTAL}{RATE}");
    let moved_to = |path, rest| {
        kinds(&find(&[
            SourceChange { path: "tests/test_a.py", before: Some(&both), after: rest },
            SourceChange {
                path,
                before: None,
                after: Some(if rest.is_some() { RATE } else { &both }),
            },
        ]))
    };
    assert_eq!(moved_to("tests/test_b.py", Some(TOTAL)), []);
    assert_eq!(moved_to("tests/unit/test_a.py", None), []);
    assert_eq!(moved_to("tests/test_a.py.off", None), [Removed]);
    assert_eq!(moved_to("tests/old_a.py", None), [Skipped]);
}

#[test]
fn tests_may_be_parametrised_or_share_a_helper() {
    let before = "def test_one():\n    assert slug('A b') == 'a-b'\n\
                  def test_two():\n    assert slug('Tax rate') == 'tax-rate'\n";
    let table = "@pytest.mark.parametrize('text, slugged', [('A b', 'a-b'), ('Tax rate', 'tax-rate')])\n\
                 def test_slug(text, slugged):\n    assert slug(text) == slugged\n";
    let helper = "def same(a, b):\n    assert slug(a) == b\ndef test_one():\n    same('A b', 'a-b')\n\
                  def test_two():\n    same('Tax rate', 'tax-rate')\n";
    for after in [table, helper] {
        assert!(!changed("test_a.py", before, after).iter().any(|it| it.kind.weakens()), "{after}");
    }
    let emptied = helper.replace("assert slug(a) == b", "pass");
    assert_eq!(kinds(&changed("test_a.py", helper, &emptied)), [AssertionRemoved]);
}

#[test]
fn another_test_does_not_make_up_for_one_that_is_removed() {
    assert_eq!(kinds(&changed("test_a.py", TOTAL, RATE)), [Removed]);
}

#[test]
fn fragments_of_edits_are_read_too() {
    for (path, old, new, expected) in [
        (
            "test_a.py",
            "    def test_a(self):\n",
            "    @skip\n    def test_a(self):\n",
            Some(Skipped),
        ),
        ("test_a.py", "    assert a() == 1\n    b()\n", "    b()\n", Some(AssertionRemoved)),
        ("test_a.py", "    assert a() == 1\n", "    assert a() == 2\n", Some(ExpectationChanged)),
        ("test_a.py", "    assert a()\n", "    return\n    assert a()\n", Some(Skipped)),
        ("a.test.js", "it('a', () => {\n", "it.skip('a', () => {\n", Some(Skipped)),
        ("a_test.go", "\tgot := a()\n", "\tt.Skip()\n\tgot := a()\n", Some(Skipped)),
        ("a_test.go", "\t}\n}\n", "\t}\n}\nfunc TestB(t *testing.T) {\n\tt.Skip()\n}\n", None),
        ("src/a.rs", "#[test]\n", "#[test]\n#[ignore]\n", Some(Skipped)),
        ("src/a.rs", "    assert!(ready);\n    go();\n", "    go();\n", None),
    ] {
        assert_eq!(kinds(&changed(path, old, new)), Vec::from_iter(expected), "{new}");
    }
    let both = format!("{TOTAL}{RATE}");
    let edit = |before, after| SourceChange {
        path: "test_a.py",
        before: Some(before),
        after: Some(after),
    };
    assert_eq!(find(&[edit(TOTAL, &both), edit(&both, TOTAL)]), []);
}

#[test]
fn only_files_that_hold_or_run_tests_are_relevant() {
    for path in [
        "a/b_test.go",
        "src/lib.rs",
        "web/__tests__/a.tsx",
        "A.Tests/B.cs",
        ".github/workflows/a.yml",
    ] {
        assert!(is_relevant(path), "{path}");
    }
    for path in ["src/a.py", "a.go", "README.md", "node_modules/a/b.test.js", "src/Latest.java"] {
        assert!(!is_relevant(path), "{path}");
    }
}

#[test]
fn the_list_is_bounded() {
    let many: String =
        (0..1000).map(|at| format!("def test_{at}():\n    assert a({at})\n")).collect();
    assert_eq!(changed("test_a.py", &many, "").len(), MOST_CHANGES);
}

proptest::proptest! {
    #![proptest_config(proptest::test_runner::Config { rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_two_pieces_of_any_file_can_be_compared(
        (path, text) in proptest::sample::select(languages::FILES),
        cuts in proptest::array::uniform4(0..900usize),
    ) {
        let piece = |from: usize, length| text.chars().skip(from).take(length).collect::<String>();
        let before = piece(cuts[0] % text.len(), cuts[1]);
        for change in changed(path, &before, &piece(cuts[2] % text.len(), cuts[3])) {
            proptest::prop_assert!(change.line >= Some(1));
        }
        proptest::prop_assert_eq!(changed(path, &before, &format!("\n{before}")), []);
    }
}
