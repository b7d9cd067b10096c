//! Chooses limits that save the most steps within a false-alarm allowance. Pure.
//!
//! A limit set just above the solved runs of a sample holds more of the next sample. So a solved
//! run that came near a limit counts as part of an alarm, each new limit counts as half of one,
//! and only part of the allowance is spent.
//!
//! The guarantee is conformal risk control. A third of the solved tasks are kept back from the search,
//! whose steps only ever hold more. It is cut at the last step at which (alarms + 1) / (runs + 1) on
//! those runs is within the allowance, which bounds the expected rate on a new run like them.

use std::collections::BTreeMap;

use super::Detail;
use super::course::Course;
use crate::model::event::stable_hash;
use crate::model::health::Rule;
use crate::model::policy::{Group, Layer, Value};

/// A solved run's next peak is taken to vary by about this much, as a ratio.
const NEARNESS: f64 = 0.1;
const UNSEEN_ALARMS: f64 = 0.5;
/// A fresh sample of the same size is to stay within the allowance 19 times in 20.
const Z_MARGIN: f64 = 1.645;
/// Keeps a limit that seems to cost nothing from outranking every other.
const LEAST_COST: f64 = 0.25;
const FEWEST_SOLVED: usize = 3;
const LADDER_RATIO: f64 = 1.1;

/// One value of one rule, and what it does to each run.
struct Rung {
    rule: usize,
    limit: f64,
    /// For a solved run the chance of an alarm; for an unsolved one the steps saved.
    effects: Vec<f64>,
}

pub struct LimitSearch<'a> {
    pub courses: &'a [Course],
    pub rules: &'a [Rule],
    base: &'a Layer,
    allowance: f64,
    rungs: Vec<Rung>,
    /// Each group with its runs, a group before those inside it.
    groups: BTreeMap<Group, Vec<usize>>,
}

/// The rate that a sample of `solved` runs may be expected to have, for the next to stay under `allowance`.
fn spendable(allowance: f64, solved: usize) -> f64 {
    let half = Z_MARGIN / (solved as f64).sqrt() / 2.0;
    ((half * half + allowance).sqrt() - half).powi(2)
}

fn groups_of(run: &Group, detail: Detail) -> Vec<Group> {
    let agent = Group { agent: run.agent.clone(), ..Group::default() };
    let model = Group { model: run.model.clone(), ..agent.clone() };
    let mut groups = vec![Group::default(), agent, model, run.clone()];
    groups.truncate(detail as usize + 1);
    groups.dedup();
    groups
}

impl<'a> LimitSearch<'a> {
    /// `allowance` is a share from 0 to 1.
    pub fn new(
        courses: &'a [Course],
        rules: &'a [Rule],
        base: &'a Layer,
        allowance: f64,
        detail: Detail,
    ) -> Self {
        let mut rungs = Vec::new();
        for rule in 0..rules.len() {
            let highest = courses.iter().map(|course| course.peak(rule)).fold(0.0, f64::max);
            let ladder = std::iter::successors(Some(2.0_f64), |limit| {
                Some((limit * LADDER_RATIO).round().max(limit + 1.0))
            });
            rungs.extend(ladder.take_while(|limit| *limit <= highest).map(|limit| {
                let effect = |course: &Course| match course.solved {
                    true => {
                        1.0 / (1.0
                            + ((limit + 0.5) / (course.peak(rule) + 1.0)).powf(1.0 / NEARNESS))
                    }
                    false => course.scored(course.reaches(rule, limit)).steps_after,
                };
                Rung { rule, limit, effects: courses.iter().map(effect).collect() }
            }));
        }
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for (at, course) in courses.iter().enumerate() {
            for group in groups_of(&course.group, detail) {
                groups.entry(group).or_default().push(at);
            }
        }
        Self { courses, rules, base, allowance, rungs, groups }
    }

    /// What to lay over the base, going only by the runs that `is_seen` lets through.
    pub fn choose(&self, is_seen: impl Fn(usize) -> bool, from_scratch: bool) -> Layer {
        let kept_back = self.kept_back(&is_seen);
        let is_seen = |at: usize| is_seen(at) && kept_back.binary_search(&at).is_err();
        let solved: Vec<_> =
            (0..self.courses.len()).filter(|at| is_seen(*at) && self.courses[*at].solved).collect();
        let alarms = |effects: &[f64]| solved.iter().map(|at| effects[*at]).sum::<f64>();
        let mut chosen = Layer::default();
        // Limits are only ever lowered, so a base that is already past the allowance is no start.
        if from_scratch || alarms(&self.effects(&chosen)) > self.allowance * solved.len() as f64 {
            chosen.values.extend(self.rules.iter().map(|rule| (rule.setting(), Value::Off)));
        }
        let mut effects = self.effects(&chosen);
        let mut left =
            spendable(self.allowance, solved.len()) * solved.len() as f64 - alarms(&effects);
        let seen = |members: &[usize]| {
            members.iter().copied().filter(|at| is_seen(*at)).collect::<Vec<_>>()
        };
        let groups: Vec<_> =
            self.groups.iter().map(|(group, members)| (group, seen(members))).collect();
        let mut picks: Vec<(&Group, &Rung)> = Vec::new();
        loop {
            let offers = groups.iter().flat_map(|(group, members)| {
                self.rungs.iter().map(move |rung| (*group, members, rung))
            });
            let weighed = offers.filter_map(|(group, members, rung)| {
                let (gain, risk) = self.weigh(rung, members, &effects)?;
                let is_new = !picks
                    .iter()
                    .any(|(known, picked)| *known == group && picked.rule == rung.rule);
                let cost = risk + if is_new { UNSEEN_ALARMS } else { 0.0 };
                (cost <= left).then_some((gain / (cost + LEAST_COST), cost, group, members, rung))
            });
            // Of equal offers the last wins: the narrowest group, and the highest limit.
            let Some((_, cost, group, members, rung)) = weighed.max_by(|a, b| a.0.total_cmp(&b.0))
            else {
                break;
            };
            let mut next = picks.clone();
            next.retain(|(known, picked)| {
                !(group.includes(known) && picked.rule == rung.rule && picked.limit >= rung.limit)
            });
            next.push((group, rung));
            if !self.is_confirmed_by(&kept_back, &self.with(&chosen, &next)) {
                break;
            }
            picks = next;
            left -= cost;
            for at in members {
                effects[*at] = effects[*at].max(rung.effects[*at]);
            }
        }
        self.with(&chosen, &picks)
    }

    fn with(&self, start: &Layer, picks: &[(&Group, &Rung)]) -> Layer {
        let mut layer = start.clone();
        let mut picks = picks.to_vec();
        picks.sort_by_key(|(group, _)| *group);
        for (group, rung) in picks {
            layer
                .values_for(group)
                .insert(self.rules[rung.rule].setting(), Value::Number(rung.limit));
        }
        layer
    }

    /// The solved runs of a third of the tasks. None, if that is too few to confirm anything.
    pub fn kept_back(&self, is_seen: &impl Fn(usize) -> bool) -> Vec<usize> {
        let is_kept =
            |course: &Course| course.solved && stable_hash(&[&course.task]).is_multiple_of(3);
        let kept: Vec<_> = (0..self.courses.len())
            .filter(|at| is_seen(*at) && is_kept(&self.courses[*at]))
            .collect();
        if self.allowance * (kept.len() + 1) as f64 >= 2.0 { kept } else { Vec::new() }
    }

    fn is_confirmed_by(&self, kept_back: &[usize], chosen: &Layer) -> bool {
        let layer = self.over_base(chosen);
        let alarms = kept_back
            .iter()
            .filter(|at| self.courses[**at].hold(&layer, self.rules).is_some())
            .count();
        kept_back.is_empty() || (alarms + 1) as f64 <= self.allowance * (kept_back.len() + 1) as f64
    }

    /// The steps that a rung saves and the alarms that it adds. None if it is not worth a look.
    fn weigh(&self, rung: &Rung, members: &[usize], effects: &[f64]) -> Option<(f64, f64)> {
        let mut gain = 0.0;
        let mut largest = 0.0_f64;
        let mut risk = 0.0;
        let mut solved = 0;
        let mut held = 0;
        for at in members {
            let more = (rung.effects[*at] - effects[*at]).max(0.0);
            if self.courses[*at].solved {
                risk += more;
                solved += 1;
                held += usize::from(rung.effects[*at] >= 0.5);
            } else {
                gain += more;
                largest = largest.max(more);
            }
        }
        // One run alone proves nothing, and a limit that holds most good runs of a group is a ban.
        (gain > largest && solved >= FEWEST_SOLVED && 2 * held <= solved)
            .then_some((gain - largest, risk))
    }

    pub fn over_base(&self, chosen: &Layer) -> Layer {
        let mut layer = self.base.clone();
        layer.merge(chosen);
        layer
    }

    fn effects(&self, chosen: &Layer) -> Vec<f64> {
        let layer = self.over_base(chosen);
        let scored =
            self.courses.iter().map(|course| course.scored(course.hold(&layer, self.rules)));
        scored.map(|run| if run.solved { run.held } else { run.steps_after }).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_small_history_may_spend_less_of_the_allowance() {
        let [few, many] = [50, 5000].map(|solved| spendable(0.02, solved));
        assert!((few - 0.0045).abs() < 1e-4 && (many - 0.017).abs() < 1e-4, "{few} {many}");
    }
}
