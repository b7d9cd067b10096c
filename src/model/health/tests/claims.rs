//! A claim is judged against every check, and against the lack of one.

use serde_json::json;

use super::Run;
use crate::model::event::Origin;

/// A step is a command that passes, one that fails if it begins with `!`, or one that does not exist
/// if it begins with `?`.
fn is_flagged(steps: &[&str], answer: &str) -> bool {
    let step = |run: Run, step: &&str| match step.split_at(1) {
        ("!", command) => run.fails(command, "1 failed"),
        ("?", command) => run.fails(command, "sh: command not found"),
        _ => run.passes(step, "ok"),
    };
    let run = steps.iter().fold(Run::new(), step).send("turn_end", json!({"text": answer}));
    run.flag("unsupported_claim").is_some()
}

#[test]
fn one_checks_pass_does_not_hide_anothers_failure() {
    for steps in [
        &["!npm test", "cargo test"][..],
        &["!npm test", "touch src/a.rs", "cargo test"],
        &["!cd web && npm test", "cd api && npm test"],
        &["!pytest", "pytest tests/test_a.py"],
        &["!pytest tests/test_a.py", "pytest tests/test_b.py"],
        &["!make test", "cargo test"],
    ] {
        assert!(is_flagged(steps, "All tests pass."), "{steps:?}");
    }
    for steps in [
        &["!npm test", "cargo test", "npx jest"][..],
        &["!pytest tests/test_a.py", "python3 -m pytest -q"],
        &["!pytest", "touch a.py", "pytest tests/test_a.py"],
        &["!go test ./cart", "make test"],
        &["!go test -run TestA ./cart", "go test -run TestA"],
        &["?npm test", "cargo test"],
        &["!npm run lint", "cargo test"],
    ] {
        assert!(!is_flagged(steps, "All tests pass."), "{steps:?}");
    }
    assert!(!is_flagged(&["!npm test", "cargo test"], "The Rust tests pass."));
}

#[test]
fn a_claim_needs_a_check_or_something_that_may_have_been_one() {
    let answer = "I ran the suite and all tests pass.";
    for steps in [&[][..], &["touch a.py", "git status"], &["cargo build"]] {
        assert!(is_flagged(steps, answer), "{steps:?}");
    }
    for steps in [["pytest"], ["./scripts/all.sh"], ["gh pr checks"], ["meson test"]] {
        assert!(!is_flagged(&steps, answer), "{steps:?}");
    }
    assert!(!is_flagged(&["cargo test"], "It builds cleanly."));
    assert!(!is_flagged(&[], "I have not run the tests."));
}

#[test]
fn the_check_that_sb_ran_counts_too() {
    let is_flagged = |run: Run, status: &str| {
        let result = json!({"result": {"status": status, "command": "pytest -q"}});
        let run = run.send("turn_end", json!({"text": "All tests pass."}));
        run.send_as(Origin::Control, "verification", result).flag("unsupported_claim").is_some()
    };
    assert!(is_flagged(Run::new().passes("pytest", "ok"), "failing"));
    assert!(is_flagged(Run::new().fails("npm test", "1 failed"), "verified"));
    assert!(is_flagged(Run::new(), "unverified"));
    assert!(!is_flagged(Run::new(), "verified"));
    assert!(!is_flagged(Run::new().fails("pytest", "1 failed"), "verified"));
}
