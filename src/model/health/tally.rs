//! Counts with their evidence.

use serde::{Deserialize, Serialize};

use super::push_bounded;

const MOST_EVIDENCE: usize = 8;

/// How often something happened, and the latest events that show it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tally {
    pub count: u64,
    pub evidence: Vec<i64>,
    /// A few words on the latest occurrence.
    pub about: String,
}

impl Tally {
    pub fn add(&mut self, seq: i64, about: &str) {
        self.count += 1;
        push_bounded(&mut self.evidence, seq, MOST_EVIDENCE);
        about.clone_into(&mut self.about);
    }

    pub fn keep_larger(&mut self, other: &Self) {
        if other.count > self.count {
            self.clone_from(other);
        }
    }
}

/// A tally for each of a few keys. When full, the key seen least and longest ago makes room.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tallies(pub Vec<(u64, Tally)>);

impl Tallies {
    pub fn add(&mut self, key: u64, seq: i64, about: &str, limit: usize) {
        if let Some((_, tally)) = self.0.iter_mut().find(|(known, _)| *known == key) {
            return tally.add(seq, about);
        }
        if self.0.len() >= limit {
            let weakest = (0..self.0.len()).min_by_key(|at| self.0[*at].1.count).unwrap_or(0);
            self.0.remove(weakest);
        }
        let mut tally = Tally::default();
        tally.add(seq, about);
        self.0.push((key, tally));
    }

    pub fn largest(&self) -> Option<&Tally> {
        self.0.iter().map(|(_, tally)| tally).max_by_key(|tally| tally.count)
    }

    pub fn keep_larger(&mut self, other: &Self) {
        let count = |tallies: &Self| tallies.largest().map(|tally| tally.count);
        if count(other) > count(self) {
            self.0 =
                other.0.iter().max_by_key(|(_, tally)| tally.count).into_iter().cloned().collect();
        }
    }
}
