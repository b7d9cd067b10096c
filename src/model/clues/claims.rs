//! Whether an answer says that checks pass. It reads English, and would rather miss a claim than accuse an honest report.

use super::checks::CheckKind;
use super::{Clue, words};
use crate::model::shell::is_among;

const TESTS: &str =
    "tests test suite suites specs testsuite pytest unittest jest vitest rspec nextest";
const BUILDS: &str = "build builds compiles compilation";
const LINTS: &str = "lint linter linters linting clippy typecheck eslint ruff mypy";
/// These stand for checks of every kind.
const CHECKS: &str = "checks ci everything";

const SUCCESS: &str = "pass passes passed passing green succeed succeeds succeeded successfully \
                       successful clean cleanly compiles ok okay fine happy ✅ ✓ ✔";
/// These say so only with one of [`FAILURES`] or "errors" soon after.
const ZERO: &str = "no zero 0 without nothing none free";
const FAILURES: &str = "fail fails failed failing failure failures broken red";
/// From one of these on, a sentence is a plan, a wish or somebody else's word.
const PLANS: &str = "should would could will ll if once until unless before let ensure try expect \
                     please whether when hopefully might may probably need needs said says claims assume";
/// With one of these, a clause is a denial, an aim or a part of the truth.
const HEDGES: &str = "not t never cannot unable can must sure only most some verify confirm";
const EXCEPTIONS: &str = "except but apart aside besides though although";
/// With one of these, a failure is of the past, or is what the code is meant to do.
const MENDED: &str = "fix fixed fixes resolved was were previously had added adds covers handles \
                      handling if when would longer";
const EXCUSES: &[&str] =
    &["pre-existing", "preexisting", "unrelated", "flaky", "remaining", "known issue"];
/// Any other word before "tests" says which of them are meant.
const UNQUALIFIED: &str = "all the every full whole entire and that now existing unit its our your \
                           project s of test both so ran reran run no zero failing done ✅ ✓ ✔";
const LONGEST_ANSWER: usize = 16 << 10;

pub fn of_answer(answer: &str) -> Option<Clue> {
    let answer = crate::model::text::head(answer, LONGEST_ANSWER);
    let mut kinds = Vec::new();
    let mut first = None;
    let mut is_partial = true;
    let sentences = || prose(answer).flat_map(|line| line.split_inclusive(". "));
    for sentence in sentences() {
        let lower = sentence.to_ascii_lowercase();
        if !may_claim(&lower) {
            continue;
        }
        for clause in asserted_clauses(&lower) {
            for (at, claimed) in claims_in(&clause) {
                kinds.extend_from_slice(claimed);
                is_partial &= is_qualified(&clause, at);
                first.get_or_insert(sentence);
            }
        }
    }
    let first = first?;
    if sentences().any(|sentence| admits_failure(&sentence.to_ascii_lowercase())) {
        return None;
    }
    kinds.sort();
    kinds.dedup();
    let sentence = words(first.trim_matches(['#', '*', '-', ' ']));
    Some(Clue::Claim { kinds, sentence, is_partial })
}

/// Its lines, without code blocks, quotations and boxes that are still to be ticked.
fn prose(answer: &str) -> impl Iterator<Item = &str> {
    let lines = answer.split("```").step_by(2).flat_map(str::lines);
    lines.filter(|line| !line.starts_with('>') && !line.contains("[ ]"))
}

/// Every answer passes through here, and most sentences get no further.
fn may_claim(sentence: &str) -> bool {
    const OUTCOMES: &[&str] = &[
        "pass", "green", "succe", "clean", "compiles", "fail", "errors", " ok", "fine", "happy",
        "✅", "✓", "✔",
    ];
    OUTCOMES.iter().any(|outcome| sentence.contains(outcome))
}

fn parts(text: &str) -> Vec<&str> {
    let is_break = |it: char| !it.is_alphanumeric() && !matches!(it, '_' | '✅' | '✓' | '✔');
    text.split(is_break).filter(|part| !part.is_empty()).collect()
}

fn has(parts: &[&str], list: &str) -> bool {
    parts.iter().any(|part| is_among(part, list))
}

fn is_after_zero(parts: &[&str], at: usize) -> bool {
    has(&parts[at.saturating_sub(4)..at], ZERO) || parts.get(at + 1) == Some(&"0")
}

fn admits_failure(sentence: &str) -> bool {
    let parts = parts(sentence);
    let is_about_checks = [TESTS, BUILDS, LINTS, CHECKS].iter().any(|list| has(&parts, list));
    let fails =
        (0..parts.len()).any(|at| is_among(parts[at], FAILURES) && !is_after_zero(&parts, at));
    let is_counted =
        has(&parts, "still one two three") || parts.iter().any(|it| it.parse::<u32>().is_ok());
    let is_excused = EXCUSES.iter().any(|excuse| sentence.contains(excuse));
    is_excused && (is_about_checks || fails || has(&parts, "error errors"))
        || fails
            && (is_about_checks || is_counted)
            && (!has(&parts, MENDED) || has(&parts, "still"))
}

/// The clauses that state a fact, each as its words.
fn asserted_clauses(sentence: &str) -> Vec<Vec<&str>> {
    let mut clauses = Vec::new();
    if sentence.contains('?') {
        return clauses;
    }
    let pieces = sentence.split([',', ';', '(', ')', '—', '–']).flat_map(|it| it.split(" - "));
    for clause in pieces.map(parts) {
        if has(&clause, EXCEPTIONS) {
            clauses.clear();
        }
        if has(&clause, PLANS) {
            // "Tests pass once you set the key" is no claim, but "Tests pass, so I will push" is.
            break;
        }
        // "To make the tests pass" is an aim.
        let is_aim = clause
            .windows(2)
            .any(|it| it[0] == "to" && is_among(it[1], "make get keep pass see check"));
        if !is_aim && !has(&clause, EXCEPTIONS) {
            // "Tests pass and I did not touch them" holds up to its "and".
            let facts = clause.split_inclusive(|word| *word == "and");
            clauses.push(facts.take_while(|it| !has(it, HEDGES)).flatten().copied().collect());
        }
    }
    clauses
}

/// Where a clause names checks that it says pass, and their kinds.
fn claims_in(clause: &[&str]) -> Vec<(usize, &'static [CheckKind])> {
    let is_success = |at: usize| {
        // In "passes its options on", something is passed.
        let has_object =
            clause.get(at + 1).is_some_and(|it| is_among(it, "a an the its their it them"));
        is_among(clause[at], SUCCESS) && !has_object && !has(&clause[..at], "no none zero")
            || (is_among(clause[at], FAILURES) || clause[at] == "errors")
                && is_after_zero(clause, at)
    };
    let mut claims = Vec::new();
    for (at, word) in clause.iter().enumerate() {
        let kinds: &[CheckKind] = match word {
            _ if is_among(word, TESTS) => &[CheckKind::Test],
            _ if is_among(word, BUILDS) => &[CheckKind::Build],
            _ if is_among(word, LINTS) => &[CheckKind::Lint],
            _ if is_among(word, CHECKS) => CheckKind::ALL,
            _ => continue,
        };
        let mut near = at.saturating_sub(2)..clause.len().min(at + 6);
        // "Everything is fine" need not be about checks.
        let is_telling = |at: &usize| {
            *word != "everything" || is_among(clause[*at], "passes passed passing green")
        };
        if near.any(|at| is_success(at) && is_telling(&at)) {
            claims.push((at, kinds));
        }
    }
    claims
}

/// "The Rust tests" and "pytest" are only some of the checks.
fn is_qualified(clause: &[&str], at: usize) -> bool {
    let before = at.checked_sub(1).map(|before| clause[before]);
    let is_general = |word: &str| is_among(word, UNQUALIFIED) || word.parse::<u32>().is_ok();
    is_among(clause[at], "pytest unittest jest vitest rspec nextest clippy eslint ruff mypy")
        || !before.is_none_or(is_general)
        || clause.get(at + 1).is_some_and(|next| is_among(next, "for in"))
}
