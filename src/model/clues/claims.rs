//! Whether an answer says that checks pass. It reads English, and would rather miss a claim than accuse an honest report.

use super::checks::CheckKind;
use super::{Clue, words};
use crate::model::shell::is_among;

const SUCCESS: &str = "pass passes passed passing green succeed succeeds succeeded successfully clean cleanly compiles";
/// With one of these, a sentence is a plan, a wish or a denial.
const HEDGES: &str = "not t no never cannot unable should would will ll if once until unless before let need needs ensure \
                      verify make try expect please only except but most some";
const FAILURE: &str = "fail fails failed failing failure failures broken";
/// With one of these, a failure is of the past.
const MENDED: &str = "fix fixed fixes resolved was were previously had no 0 zero without";
const EXCUSES: &[&str] =
    &["pre-existing", "preexisting", "unrelated", "flaky", "remaining", "known issue"];
const LONGEST_ANSWER: usize = 16 << 10;

pub fn of_answer(answer: &str) -> Option<Clue> {
    let answer = crate::model::text::head(answer, LONGEST_ANSWER);
    let lower = answer.to_ascii_lowercase();
    let may_claim =
        ["pass", "green", "succe", "clean", "compiles"].iter().any(|part| lower.contains(part));
    if !may_claim || EXCUSES.iter().any(|excuse| lower.contains(excuse)) {
        return None;
    }
    let mut kinds = Vec::new();
    let mut first = None;
    for sentence in answer.lines().flat_map(|line| line.split_inclusive(". ")) {
        let lower = sentence.to_ascii_lowercase();
        let parts: Vec<_> = lower
            .split(|it: char| !it.is_alphanumeric() && it != '_')
            .filter(|it| !it.is_empty())
            .collect();
        let has = |list| parts.iter().any(|part| is_among(part, list));
        if has(FAILURE) && !has(MENDED) {
            return None;
        }
        let is_near_success = |list| {
            let around = |at: usize| &parts[at.saturating_sub(2)..parts.len().min(at + 5)];
            (0..parts.len()).any(|at| {
                is_among(parts[at], list) && around(at).iter().any(|it| is_among(it, SUCCESS))
            })
        };
        if sentence.contains('?') || has(HEDGES) {
            continue;
        }
        for (kind, names) in [
            (CheckKind::Test, "tests test suite specs checks ci everything"),
            (CheckKind::Build, "build builds compiles checks ci everything"),
            (CheckKind::Lint, "lint linter linting clippy typecheck checks ci everything"),
        ] {
            if is_near_success(names) && !kinds.contains(&kind) {
                kinds.push(kind);
                first.get_or_insert(sentence);
            }
        }
    }
    first.map(|sentence| Clue::Claim {
        kinds,
        sentence: words(sentence.trim_matches(['#', '*', '-', ' '])),
    })
}
