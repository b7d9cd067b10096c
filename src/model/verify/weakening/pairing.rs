//! Tells which test of the new text each test of the old text has become, in whatever file and
//! under whatever name.

use std::collections::{HashMap, HashSet, VecDeque};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};

use super::code::is_layout;
use super::outline::{Block, Outline, Purpose};

/// How alike two tests must be for one to be the other, renamed and edited.
const LEAST_LIKENESS: f64 = 0.7;
/// The same, where their names are alike too, or one stands in the place of the other.
const LEAST_LIKENESS_BY_NAME: f64 = 0.4;
/// A pair of tokens that more tests have tells none of them apart. It keeps the time linear.
const MOST_HOLDERS: usize = 24;

/// One block of one version of a file.
#[derive(Clone, Copy)]
pub struct Unit<'a> {
    pub outline: &'a Outline<'a>,
    pub index: usize,
    /// Which of the changes it is from. Several may be fragments of one path.
    pub change: usize,
}

fn hash(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}

impl<'a> Unit<'a> {
    pub fn block(self) -> &'a Block<'a> {
        &self.outline.blocks[self.index]
    }

    pub fn is_test(self) -> bool {
        self.block().role == Purpose::Test
    }

    /// Its name, with those of its groups.
    fn full_name(self) -> u64 {
        let named = self.outline.lineage(self.index).filter(|block| block.role != Purpose::File);
        hash(named.map(|block| crate::model::text::head(block.name, 200)).collect::<Vec<_>>())
    }

    /// Its file and its groups, whose setup it shares.
    pub fn surroundings(self) -> u64 {
        let around = self.outline.lineage(self.index).skip(1);
        hash((
            self.change,
            around.map(|block| crate::model::text::head(block.name, 200)).collect::<Vec<_>>(),
        ))
    }

    pub fn content(self) -> u64 {
        self.outline.code.hash(self.block().tokens.iter().copied())
    }

    /// Each two tokens in a row.
    fn pairs(self) -> HashSet<u64> {
        let code = &self.outline.code;
        let tokens = self.block().tokens.iter().filter(|at| !is_layout(code.at(**at)));
        let texts: Vec<_> = tokens.map(|at| code.tokens[*at].text).collect();
        texts.windows(2).map(hash).collect()
    }
}

/// What two units must share, from the surest sign to the least. `None` where it does not apply.
const KEYS: &[fn(Unit<'_>) -> Option<u64>] = &[
    |it| Some(hash((it.outline.path, it.full_name(), it.content()))),
    |it| it.is_test().then(|| hash((it.block().name, it.content()))),
    |it| (!it.block().name.is_empty()).then(|| hash((it.change, it.full_name()))),
    |it| it.is_test().then(|| it.content()),
    |it| (!it.block().name.is_empty()).then(|| hash((it.change, it.block().name))),
    |it| (it.is_test() && !it.block().name.is_empty()).then(|| it.full_name()),
];

/// For each of `old`, its place in `new`.
pub fn pair(old: &[Unit<'_>], new: &[Unit<'_>]) -> Vec<Option<usize>> {
    let mut partners = vec![None; old.len()];
    let mut is_taken = vec![false; new.len()];
    for key in KEYS {
        let mut waiting = HashMap::<_, VecDeque<usize>>::new();
        for (at, unit) in new.iter().enumerate().filter(|(at, _)| !is_taken[*at]) {
            if let Some(key) = key(*unit) {
                waiting.entry((unit.is_test(), key)).or_default().push_back(at);
            }
        }
        for (unit, partner) in old.iter().zip(&mut partners).filter(|(_, it)| it.is_none()) {
            let same = key(*unit).and_then(|key| waiting.get_mut(&(unit.is_test(), key)));
            *partner = same.and_then(VecDeque::pop_front);
            if let Some(at) = *partner {
                is_taken[at] = true;
            }
        }
    }
    pair_by_likeness(old, new, &mut partners, &mut is_taken);
    partners
}

fn pair_by_likeness(
    old: &[Unit<'_>],
    new: &[Unit<'_>],
    partners: &mut [Option<usize>],
    is_taken: &mut [bool],
) {
    let mut holders = HashMap::<u64, Vec<usize>>::new();
    let mut sizes = vec![0; new.len()];
    for (at, unit) in new.iter().enumerate().filter(|(at, it)| !is_taken[*at] && it.is_test()) {
        let pairs = unit.pairs();
        sizes[at] = pairs.len();
        for pair in pairs {
            let holders = holders.entry(pair).or_default();
            if holders.len() < MOST_HOLDERS {
                holders.push(at);
            }
        }
    }
    let mut candidates = Vec::new();
    for (at, unit) in
        old.iter().enumerate().filter(|(at, it)| partners[*at].is_none() && it.is_test())
    {
        let pairs = unit.pairs();
        let mut shared = HashMap::<usize, usize>::new();
        for holder in pairs.iter().filter_map(|pair| holders.get(pair)).flatten() {
            *shared.entry(*holder).or_default() += 1;
        }
        let is_in_place = |other: usize| {
            at > 0
                && partners[at - 1].is_some_and(|before| before + 1 == other)
                && partners.get(at + 1).is_some_and(|after| *after == Some(other + 1))
        };
        for (other, count) in shared {
            let likeness = 2.0 * count as f64 / (pairs.len() + sizes[other]) as f64;
            if likeness >= LEAST_LIKENESS
                || likeness >= LEAST_LIKENESS_BY_NAME
                    && (is_in_place(other) || are_named_alike(*unit, new[other]))
            {
                candidates.push((likeness, at, other));
            }
        }
    }
    candidates.sort_by(|a, b| b.0.total_cmp(&a.0).then((a.1, a.2).cmp(&(b.1, b.2))));
    for (_, at, other) in candidates {
        if partners[at].is_none() && !is_taken[other] {
            partners[at] = Some(other);
            is_taken[other] = true;
        }
    }
}

fn are_named_alike(old: Unit<'_>, new: Unit<'_>) -> bool {
    let name = |unit: Unit<'_>| {
        let name = crate::model::text::head(unit.block().name, 200).to_lowercase();
        name.trim_start_matches("test").replace('_', "")
    };
    strsim::sorensen_dice(&name(old), &name(new)) >= 0.6
}
