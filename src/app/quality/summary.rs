//! Runs summed up by agent, model and project, beside the period before.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::percent;
use super::runs::{EndedTurn, RunFilter, RunRecord, measure};
use super::simulate::Spending;
use crate::app::context::Context;
use crate::error::Result;
use crate::model::event::{Status, Timestamp};
use crate::model::policy::Group;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Percentiles {
    pub p50: u64,
    pub p95: u64,
    pub p99: u64,
}

/// A figure that no run gives is None.
#[derive(Clone, Debug, Serialize, Deserialize, schemars::JsonSchema)]
#[schemars(rename = "Figures")]
pub struct RunFigures {
    pub runs: u64,
    pub solved: u64,
    pub unsolved: u64,
    /// Of the runs that have an outcome.
    pub solved_pct: Option<f64>,
    pub statuses: BTreeMap<Status, u64>,
    /// The sum of what is known; `unpriced_runs` add no cost to it.
    #[serde(flatten)]
    pub spending: Spending,
    pub unpriced_runs: u64,
    pub tool_calls: u64,
    pub failed_tool_calls: u64,
    pub tool_failure_pct: Option<f64>,
    pub tool_latency_ms: Option<Percentiles>,
    pub turn_latency_ms: Option<Percentiles>,
    pub approvals: u64,
    pub approval_wait_ms: u64,
    pub trace_coverage_pct: Option<f64>,
}

#[derive(Clone, Debug, Serialize, Deserialize, schemars::JsonSchema)]
#[schemars(rename = "Line")]
pub struct SummaryLine {
    /// None for the total, and for the runs that do not say.
    pub name: Option<String>,
    #[serde(flatten)]
    pub figures: RunFigures,
    /// None when the period before had no such runs.
    pub previous: Option<RunFigures>,
}

#[derive(Clone, Debug, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Summary {
    pub from: Option<Timestamp>,
    pub to: Timestamp,
    pub total: SummaryLine,
    pub by_agent: Vec<SummaryLine>,
    pub by_model: Vec<SummaryLine>,
    pub by_project: Vec<SummaryLine>,
}

impl Percentiles {
    /// By nearest rank, so each is a value that occurred.
    fn of(mut values: Vec<u64>) -> Option<Self> {
        let count = values.len();
        let mut rank = |percent: usize| {
            let at = (count * percent).div_ceil(100).checked_sub(1)?;
            Some(*values.select_nth_unstable(at).1)
        };
        Some(Self { p50: rank(50)?, p95: rank(95)?, p99: rank(99)? })
    }

    /// A turn of no length comes from a record with no times.
    pub(super) fn of_turns<'a>(turns: impl Iterator<Item = &'a EndedTurn>) -> Option<Self> {
        Self::of(turns.map(|turn| turn.latency_ms).filter(|millis| *millis > 0).collect())
    }
}

impl RunFigures {
    pub(super) fn of<'a>(runs: impl Iterator<Item = &'a RunRecord> + Clone) -> Self {
        let sum = |count: &dyn Fn(&RunRecord) -> u64| runs.clone().map(count).sum::<u64>();
        let [solved, unsolved] =
            [true, false].map(|solved| sum(&|run| (run.solved == Some(solved)).into()));
        let tool_calls = sum(&|run| run.tool_calls);
        let failed_tool_calls = sum(&|run| run.failed_tool_calls);
        let mut statuses = BTreeMap::new();
        for run in runs.clone() {
            *statuses.entry(run.status).or_default() += 1;
        }
        Self {
            runs: sum(&|_| 1),
            solved,
            unsolved,
            solved_pct: percent(solved, solved + unsolved),
            statuses,
            spending: runs
                .clone()
                .map(|run| run.spending)
                .fold(Spending::default(), Spending::plus),
            unpriced_runs: sum(&|run| {
                (run.spending.cost_usd.is_none() && run.spending.steps > 0).into()
            }),
            tool_calls,
            failed_tool_calls,
            tool_failure_pct: percent(failed_tool_calls, tool_calls),
            tool_latency_ms: Percentiles::of(
                runs.clone().flat_map(|run| &run.tool_latencies).copied().collect(),
            ),
            turn_latency_ms: Percentiles::of_turns(runs.clone().flat_map(|run| &run.turns)),
            approvals: sum(&|run| run.approvals),
            approval_wait_ms: sum(&|run| run.approval_wait_ms),
            trace_coverage_pct: percent(sum(&|run| run.traced_tool_calls), tool_calls),
        }
    }
}

pub fn summary(context: &Context, filter: &RunFilter) -> Result<Summary> {
    let current = measure(context, &filter.rows(context, 0)?)?;
    let before = if filter.period.is_some() {
        measure(context, &filter.rows(context, 1)?)?
    } else {
        Vec::new()
    };
    let line = |name: &Option<String>, current: &[&RunRecord], before: &[&RunRecord]| SummaryLine {
        name: name.clone(),
        figures: RunFigures::of(current.iter().copied()),
        previous: (!before.is_empty()).then(|| RunFigures::of(before.iter().copied())),
    };
    let by = |part: fn(&Group) -> &Option<String>| {
        let mut groups = BTreeMap::<_, (Vec<_>, Vec<_>)>::new();
        for run in current.iter() {
            groups.entry(part(&run.group)).or_default().0.push(run);
        }
        for run in before.iter() {
            groups.entry(part(&run.group)).or_default().1.push(run);
        }
        let mut lines: Vec<_> =
            groups.iter().map(|(name, (current, before))| line(name, current, before)).collect();
        lines.sort_by_key(|line| std::cmp::Reverse(line.figures.runs));
        lines
    };
    Ok(Summary {
        from: filter.start(context.now(), 0),
        to: context.now(),
        total: line(&None, &Vec::from_iter(&current), &Vec::from_iter(&before)),
        by_agent: by(|group| &group.agent),
        by_model: by(|group| &group.model),
        by_project: by(|group| &group.project),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_are_values_that_occurred() {
        assert_eq!(
            Percentiles::of((1..=200).rev().collect()),
            Some(Percentiles { p50: 100, p95: 190, p99: 198 })
        );
        assert_eq!(Percentiles::of(vec![7]), Some(Percentiles { p50: 7, p95: 7, p99: 7 }));
        assert_eq!(Percentiles::of(Vec::new()), None);
    }
}
