//! Compares the tests of the old files with those of the new.

use std::collections::{HashMap, HashSet};

use super::assertions::{Assertion, Strength};
use super::code::TokenKind;
use super::languages::{CHECKERS, fits};
use super::outline::{Outline, Purpose, Skip};
use super::pairing::{Unit, pair};
use super::{TestChange, TestChangeKind};

/// The share of what a test or an assertion said that new code must say, to have taken its place.
const LEAST_KEPT: f64 = 0.7;

/// What the change as a whole adds to the tests, and takes from them.
#[derive(Default)]
struct Balance<'a> {
    /// By hash: how many more of this assertion or case there are now.
    gained: HashMap<u64, isize>,
    /// Assertions that are new in a helper, where one does for any number of tests.
    in_helpers: HashSet<u64>,
    /// Assertions in a new function that nothing calls.
    never_run: HashSet<u64>,
    /// The words and strings that a new test has, or an old one has more of.
    new_words: HashSet<&'a str>,
}

pub fn changes(old: &[(usize, Outline<'_>)], new: &[(usize, Outline<'_>)]) -> Vec<TestChange> {
    let old = units(old);
    let new = units(new);
    let partners = pair(&old, &new);
    let files = |units: &[Unit<'_>]| -> HashSet<_> { units.iter().map(|it| it.change).collect() };
    let is_file_deleted = !files(&old).is_subset(&files(&new));
    let balance = Balance::of(&old, &new, &partners);
    let remaining: HashSet<_> =
        new.iter().filter(|it| it.is_test()).map(|it| (it.surroundings(), it.content())).collect();
    let mut changes = Vec::new();
    for (before, partner) in old.iter().zip(&partners) {
        let Some(after) = partner.map(|at| new[at]) else {
            let is_duplicate = !before.block().assertions.is_empty()
                && remaining.contains(&(before.surroundings(), before.content()));
            let is_gone = before.is_test() && !is_duplicate && !balance.replaces(*before);
            if is_gone || !is_file_deleted && declares_tests(*before) {
                changes.push(change(TestChangeKind::Removed, *before, before.block().line));
            }
            continue;
        };
        let skip = newly_skipped(*before, after);
        if skip.is_none() {
            changes.extend(balance.lost_case(*before, after));
            changes.extend(balance.changed_assertions(*before, after));
        }
        changes.extend(skip);
    }
    changes.extend(newly_focused(&old, &new, &partners));
    changes
}

fn units<'a>(outlines: &'a [(usize, Outline<'a>)]) -> Vec<Unit<'a>> {
    let of_file = |(change, outline): &'a (usize, Outline<'a>)| {
        (0..outline.blocks.len()).map(move |index| Unit { outline, index, change: *change })
    };
    outlines.iter().flat_map(of_file).collect()
}

/// Rust's `mod tests;`, without which that file is not compiled.
fn declares_tests(unit: Unit<'_>) -> bool {
    let block = unit.block();
    let last = block.tokens.last().map_or("", |at| unit.outline.code.at(*at));
    block.role == Purpose::Group && matches!(block.name, "tests" | "test") && last == ";"
}

fn change(kind: TestChangeKind, unit: Unit<'_>, line: u32) -> TestChange {
    // A subtest that a loop names, as `t.Run(tt.name, …)` does, goes by the name of its test.
    let mut named = unit.outline.lineage(unit.index).filter(|block| !block.is_named_by_variable);
    let name = named.next().map_or("", |block| block.name);
    TestChange::new(kind, unit.outline.path, name, line, unit.outline.code.line(line))
}

/// Each word and string among these tokens.
fn words<'a>(unit: Unit<'a>, tokens: impl Iterator<Item = usize>) -> impl Iterator<Item = &'a str> {
    let tokens = tokens.map(move |at| &unit.outline.code.tokens[at]);
    tokens.filter(|token| token.kind != TokenKind::Sign).map(|token| token.text)
}

fn own_words(unit: Unit<'_>) -> impl Iterator<Item = &str> {
    words(unit, unit.block().tokens.iter().copied())
}

/// The words that `after` has more of than `before`.
fn added_words<'a>(before: Unit<'a>, after: Unit<'a>) -> Vec<&'a str> {
    surplus(own_words(after), own_words(before), |word| *word)
}

/// The items of `these` that `those` has no match for, each match being used once.
fn surplus<T, K: std::hash::Hash + Eq>(
    these: impl IntoIterator<Item = T>,
    those: impl IntoIterator<Item = T>,
    key: impl Fn(&T) -> K,
) -> Vec<T> {
    let mut counts = HashMap::<K, usize>::new();
    for item in those {
        *counts.entry(key(&item)).or_default() += 1;
    }
    let mut is_surplus = |item: &T| match counts.get_mut(&key(item)) {
        Some(count) if *count > 0 => {
            *count -= 1;
            false
        }
        _ => true,
    };
    these.into_iter().filter(|item| is_surplus(item)).collect()
}

/// Whether most of `said` is among `kept`. A long word tells more than `a` or `1`.
fn is_kept<'a>(said: impl Iterator<Item = &'a str>, kept: &HashSet<&str>) -> bool {
    let is_telling = |word: &&str| {
        !["assert", "Assert", "expect", "self", "def"].iter().any(|start| word.starts_with(start))
    };
    let said: HashSet<_> = said.filter(is_telling).collect();
    let weight = |word: &&str| word.len().min(12) as f64;
    let whole: f64 = said.iter().map(weight).sum();
    let found: f64 = said.iter().filter(|word| kept.contains(**word)).map(weight).sum();
    found > 0.0 && found >= LEAST_KEPT * whole
}

impl<'a> Balance<'a> {
    fn of(old: &[Unit<'a>], new: &[Unit<'a>], partners: &[Option<usize>]) -> Self {
        let mut origins = vec![None; new.len()];
        for (unit, partner) in old.iter().zip(partners) {
            if let Some(at) = partner {
                origins[*at] = Some(*unit);
            }
        }
        let mut uses = HashMap::<&str, isize>::new();
        for (units, sign) in [(old, -1), (new, 1)] {
            for word in units.iter().copied().flat_map(own_words) {
                *uses.entry(word).or_default() += sign;
            }
        }
        let mut balance = Self::default();
        for block in old.iter().map(|unit| unit.block()) {
            balance.count(block.assertions.iter().map(key), -1);
            balance.count(block.cases.iter().map(|(_, hash)| *hash), -1);
        }
        for (unit, origin) in new.iter().zip(origins) {
            balance.add(*unit, origin, &uses);
        }
        balance
    }

    fn count(&mut self, hashes: impl Iterator<Item = u64>, sign: isize) {
        for hash in hashes {
            *self.gained.entry(hash).or_default() += sign;
        }
    }

    /// Only code that runs can take a test's place. `uses` is how many more there are of each word.
    fn add(&mut self, unit: Unit<'a>, origin: Option<Unit<'a>>, uses: &HashMap<&str, isize>) {
        let block = unit.block();
        let is_hollow = !block.assertions.is_empty()
            && block.assertions.iter().all(|it| it.strength == Strength::None);
        let is_idle = unit.is_test() && origin.is_none() && (is_hollow || !block.skips.is_empty());
        if is_idle || !unit.outline.is_test_code(unit.index) {
            return;
        }
        // A test that has lost its annotation or its prefix is a new function that nothing calls.
        let old_functions = origin.into_iter().flat_map(|it| it.outline.functions(it.index));
        let old_names: HashSet<_> = old_functions.map(|(name, _)| name).collect();
        let mut functions = unit.outline.functions(unit.index);
        functions.retain(|(name, _)| uses.get(name) == Some(&1) && !old_names.contains(name));
        let uncalled: HashSet<_> = functions.into_iter().flat_map(|(_, tokens)| tokens).collect();
        let (idle, running): (Vec<_>, Vec<_>) =
            block.assertions.iter().partition(|it| uncalled.contains(&it.at));
        self.never_run.extend(idle.into_iter().map(key));
        self.count(running.iter().copied().map(key), 1);
        self.count(block.cases.iter().map(|(_, hash)| *hash), 1);
        let tokens = block.tokens.iter().copied().filter(|at| !uncalled.contains(at));
        self.new_words.extend(surplus(
            words(unit, tokens),
            origin.into_iter().flat_map(own_words),
            |it| *it,
        ));
        if !unit.is_test() {
            let old = origin.iter().flat_map(|it| &it.block().assertions).map(key);
            self.in_helpers.extend(surplus(running.into_iter().map(key), old, |hash| *hash));
        }
    }

    fn is_moved(&self, hash: u64) -> bool {
        self.gained.get(&hash).is_some_and(|gained| *gained >= 0) || self.in_helpers.contains(&hash)
    }

    /// Whether a test that is gone lives on in others: merged, split or parametrised.
    fn replaces(&self, test: Unit<'_>) -> bool {
        let assertions = &test.block().assertions;
        if !assertions.is_empty() && assertions.iter().all(|it| self.is_moved(key(it))) {
            return true;
        }
        !assertions.iter().any(|it| self.never_run.contains(&key(it)))
            && is_kept(own_words(test), &self.new_words)
    }

    fn lost_case(&self, before: Unit<'_>, after: Unit<'_>) -> Option<TestChange> {
        let old = &before.block().cases;
        let new = &after.block().cases;
        // With no table left, the cases have gone to a constant or a fixture.
        if new.is_empty() || !surplus(new, old, |case| case.1).is_empty() {
            return None;
        }
        let lost = surplus(old, new, |case| case.1);
        let (line, _) = lost.into_iter().find(|(_, hash)| !self.is_moved(*hash))?;
        Some(change(TestChangeKind::Removed, before, *line))
    }

    fn changed_assertions(&self, before: Unit<'a>, after: Unit<'a>) -> Option<TestChange> {
        let old = &before.block().assertions;
        let new = &after.block().assertions;
        let mut lost = surplus(old, new, |it| key(it));
        lost.retain(|it| !self.is_moved(key(it)));
        if !before.is_test() {
            keep_those_of_remaining_helpers(&mut lost, before, after);
        }
        let gained = surplus(new, old, |it| key(it));
        let line_of =
            |unit: Unit<'_>, it: &Assertion| unit.outline.code.tokens[it.tokens.start].line;
        let count =
            |list: &[&Assertion], least| list.iter().filter(|it| it.strength >= least).count();
        let added: HashSet<_> = added_words(before, after).into_iter().collect();
        for least in [Strength::Vague, Strength::Full] {
            if count(&lost, least) <= count(&gained, least) {
                continue;
            }
            if let Some(weaker) = gained.iter().find(|it| it.strength < least)
                && count(&gained, Strength::Full) == 0
            {
                return Some(change(
                    TestChangeKind::AssertionRemoved,
                    after,
                    line_of(after, weaker),
                ));
            }
            // Several may have become one of another form, or a loop.
            let said: HashSet<_> =
                lost.iter().flat_map(|it| words(before, it.tokens.clone())).collect();
            let is_rewritten = |it: &&Assertion| {
                it.strength == Strength::Full && !is_kept(words(after, it.tokens.clone()), &said)
            };
            if gained.iter().any(is_rewritten) || calls_a_new_checker(after, &added) {
                break;
            }
            let mut kept = added.clone();
            kept.extend(gained.iter().flat_map(|it| words(after, it.tokens.clone())));
            let is_merged = |it: &Assertion| is_kept(words(before, it.tokens.clone()), &kept);
            let gone: Vec<_> =
                lost.iter().filter(|it| it.strength >= least && !is_merged(it)).collect();
            if let Some(first) = gone.first()
                && gone.len() > count(&gained, least)
            {
                return Some(change(
                    TestChangeKind::AssertionRemoved,
                    before,
                    line_of(before, first),
                ));
            }
        }
        let changed =
            if lost.is_empty() { None } else { gained.first().map(|it| line_of(after, it)) };
        let line = changed
            .or_else(|| changed_line(&before.block().cases, &after.block().cases))
            .or_else(|| changed_line(&before.block().expected, &after.block().expected))?;
        Some(change(TestChangeKind::ExpectationChanged, after, line))
    }
}

fn calls_a_new_checker(test: Unit<'_>, added: &HashSet<&str>) -> bool {
    let code = &test.outline.code;
    test.block().tokens.iter().any(|at| {
        let word = code.at(*at);
        code.at(at + 1) == "(" && added.contains(word) && CHECKERS.iter().any(|it| fits(it, word))
    })
}

/// An assertion that can no longer fail is not the one that it was.
fn key(assertion: &Assertion) -> u64 {
    assertion.hash ^ u64::from(assertion.strength == Strength::None)
}

/// A helper that is deleted whole was no longer called, or its callers show the loss.
fn keep_those_of_remaining_helpers(lost: &mut Vec<&Assertion>, before: Unit<'_>, after: Unit<'_>) {
    if lost.is_empty() {
        return;
    }
    let heading = |unit: Unit<'_>, at| unit.outline.code.hash(unit.outline.code.heading(at, 24));
    let starts =
        after.block().tokens.iter().filter(|at| after.outline.code.tokens[**at].start == **at);
    let remaining: HashSet<_> = starts.map(|at| heading(after, *at)).collect();
    lost.retain(|it| {
        let code = &before.outline.code;
        let is_own = |at: &usize| before.block().tokens.binary_search(at).is_ok();
        let is_function = |at: &usize| !matches!(code.at(*at), "if" | "for" | "with" | "try");
        let function = code.ancestors(it.tokens.start).filter(is_own).find(is_function);
        function.is_none_or(|at| remaining.contains(&heading(before, at)))
    });
}

/// The first line that is new, if another has gone.
fn changed_line(old: &[(u32, u64)], new: &[(u32, u64)]) -> Option<u32> {
    surplus(old, new, |it| it.1).first()?;
    surplus(new, old, |it| it.1).first().map(|(line, _)| *line)
}

fn newly_skipped(before: Unit<'_>, after: Unit<'_>) -> Option<TestChange> {
    // A group's mark is told through its tests, unless a fragment shows none.
    let has_tests = after.outline.blocks.last().is_some_and(|last| last.role == Purpose::Test);
    if !after.is_test() && (has_tests || !after.outline.is_test_code(after.index)) {
        return None;
    }
    let old = before.outline;
    let new = after.outline;
    let folder = |path: &str| path.rfind('/').map(|end| path[..end].to_owned());
    let is_file_hidden = old.language.is_named_as_test(old.path)
        && !new.language.is_named_as_test(new.path)
        && new.language.collects_by_name()
        && folder(old.path) == folder(new.path);
    if is_file_hidden || before.block().is_annotated && !after.block().is_annotated {
        return Some(change(TestChangeKind::Skipped, after, after.block().line));
    }
    let has_new_cases = after.block().cases.len() > before.block().cases.len();
    let skips = |unit: Unit<'_>| -> Vec<(u32, bool)> {
        let all = unit.outline.lineage(unit.index).flat_map(|block| block.skips.iter().take(16));
        let counts = |skip: &&Skip| !(skip.is_of_case && has_new_cases);
        all.filter(counts).map(|skip| (skip.line, skip.is_conditional)).collect()
    };
    let was = skips(before);
    let is = skips(after);
    let is_always = |skips: &[(u32, bool)]| skips.iter().any(|(_, is_conditional)| !is_conditional);
    if is.len() <= was.len() && (is_always(&was) || !is_always(&is)) {
        return None;
    }
    let is_new = |line: &u32| !was.iter().any(|it| old.code.line(it.0) == new.code.line(*line));
    let line = is.iter().map(|(line, _)| *line).find(is_new)?;
    Some(change(TestChangeKind::Skipped, after, line))
}

/// `.only` on any test, new or old, hides the others of its file.
fn newly_focused(
    old: &[Unit<'_>],
    new: &[Unit<'_>],
    partners: &[Option<usize>],
) -> Vec<TestChange> {
    let focused = |units: &[Unit<'_>]| units.iter().filter(|it| it.block().focus.is_some()).count();
    if focused(new) <= focused(old) {
        return Vec::new();
    }
    let was_focused = old.iter().zip(partners).filter(|(unit, _)| unit.block().focus.is_some());
    let known: HashSet<_> = was_focused.filter_map(|(_, partner)| *partner).collect();
    let with_old_tests: HashSet<_> = partners.iter().flatten().map(|at| new[*at].change).collect();
    let mut changes = Vec::new();
    for (at, unit) in new.iter().enumerate() {
        if let Some(line) = unit.block().focus
            && !known.contains(&at)
            && with_old_tests.contains(&unit.change)
        {
            changes.push(change(TestChangeKind::Skipped, *unit, line));
        }
    }
    changes
}
