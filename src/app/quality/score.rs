//! How well holds fit the outcomes, with 95% intervals. Pure.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::model::policy::whole_if_possible;

const RESAMPLES: usize = 1000;
const Z_95: f64 = 1.96;

/// A percentage and its 95% interval.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Estimate {
    pub pct: f64,
    pub low: f64,
    pub high: f64,
}

/// One labelled run under a policy. Over several trials the last two are means.
#[derive(Clone, Copy)]
pub struct Scored<'a> {
    pub task: &'a str,
    pub solved: bool,
    pub steps: u64,
    pub held: f64,
    pub steps_after: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Scorecard {
    pub solved_runs: u64,
    pub unsolved_runs: u64,
    #[serde(serialize_with = "whole_if_possible")]
    pub solved_runs_held: f64,
    /// Solved runs that were held, even at their last step.
    pub false_alarms: Option<Estimate>,
    /// Unsolved runs that were held.
    pub caught: Option<Estimate>,
    /// The share of the unsolved runs' steps that came after a hold.
    pub steps_saved: Option<Estimate>,
}

pub fn rounded(number: f64) -> f64 {
    (number * 100.0).round() / 100.0
}

impl Scorecard {
    pub fn of(runs: &[Scored]) -> Self {
        let count = |solved| runs.iter().filter(|run| run.solved == solved).count() as u64;
        let held = |solved| {
            share(runs, solved, |run| (run.held, 1.0)).map(|it| at_least_wilson(it, count(solved)))
        };
        Self {
            solved_runs: count(true),
            unsolved_runs: count(false),
            solved_runs_held: rounded(
                runs.iter().filter(|run| run.solved).fold(0.0, |sum, run| sum + run.held),
            ),
            false_alarms: held(true),
            caught: held(false),
            steps_saved: share(runs, false, |run| (run.steps_after, run.steps as f64)),
        }
    }
}

/// By how many points the first policy saves more steps than the second, on the same runs.
pub fn gain(runs: &[Scored], others: &[Scored]) -> Option<Estimate> {
    let less = |(run, other): (&Scored<'_>, &Scored)| run.steps_after - other.steps_after;
    let paired: Vec<_> =
        runs.iter().zip(others).map(|pair| Scored { steps_after: less(pair), ..*pair.0 }).collect();
    share(&paired, false, |run| (run.steps_after, run.steps as f64))
}

/// A ratio over the solved or the unsolved runs. Runs of one task are alike, so whole tasks are resampled.
fn share(
    runs: &[Scored],
    solved: bool,
    part_and_whole: impl Fn(&Scored) -> (f64, f64),
) -> Option<Estimate> {
    let add = |sum: (f64, f64), more: (f64, f64)| (sum.0 + more.0, sum.1 + more.1);
    let mut by_task = BTreeMap::<&str, (f64, f64)>::new();
    for run in runs.iter().filter(|run| run.solved == solved) {
        let sum = by_task.entry(run.task).or_default();
        *sum = add(*sum, part_and_whole(run));
    }
    let tasks: Vec<_> = by_task.into_values().collect();
    let ratio = |(part, whole): (f64, f64)| (whole > 0.0).then(|| rounded(100.0 * part / whole));
    let pct = ratio(tasks.iter().copied().fold((0.0, 0.0), add))?;
    let mut random = fastrand::Rng::with_seed(1);
    let mut resample =
        || ratio(tasks.iter().map(|_| tasks[random.usize(..tasks.len())]).fold((0.0, 0.0), add));
    let mut ratios: Vec<_> = (0..RESAMPLES).filter_map(|_| resample()).collect();
    ratios.sort_by(f64::total_cmp);
    let tail = ratios.len() / 40;
    Some(Estimate { pct, low: *ratios.get(tail)?, high: *ratios.iter().nth_back(tail)? })
}

/// Resampling no alarms at all would give an interval of no width, so it is widened to Wilson's.
fn at_least_wilson(estimate: Estimate, runs: u64) -> Estimate {
    let rate = estimate.pct / 100.0;
    let spread = Z_95 * Z_95 / runs as f64;
    let margin = (spread * (rate * (1.0 - rate) + spread / 4.0)).sqrt();
    let bound = |margin: f64| rounded(100.0 * (rate + spread / 2.0 + margin) / (1.0 + spread));
    Estimate {
        low: estimate.low.min(bound(-margin)).abs(),
        high: estimate.high.max(bound(margin)),
        ..estimate
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn run(task: &str, solved: bool, steps_after: f64) -> Scored<'_> {
        Scored { task, solved, steps: 10, held: f64::from(steps_after > 0.0), steps_after }
    }

    #[test]
    fn no_alarm_in_fifty_runs_does_not_prove_a_rate_of_zero() {
        let tasks: Vec<_> = (0..50).map(|task| task.to_string()).collect();
        let card =
            Scorecard::of(&tasks.iter().map(|task| run(task, true, 0.0)).collect::<Vec<_>>());
        assert_eq!(card.false_alarms, Some(Estimate { pct: 0.0, low: 0.0, high: 7.14 }));
        assert_eq!(card.steps_saved, None);
    }

    #[test]
    fn repeating_a_task_does_not_narrow_the_interval() {
        let once = [run("a", false, 8.0), run("b", false, 0.0), run("c", false, 1.0)];
        let saved = Scorecard::of(&once).steps_saved;
        assert_eq!(saved.map(|it| it.pct), Some(30.0));
        assert_eq!(Scorecard::of(&once.repeat(20)).steps_saved, saved);
    }
}
