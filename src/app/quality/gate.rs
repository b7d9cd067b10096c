//! A recorded verdict on recent work, for CI.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::eval::SuiteResult;
use super::percent;
use super::runs::{EndedTurn, RunFilter, runs};
use super::summary::{Percentiles, RunFigures};
use crate::app::context::Context;
use crate::error::Result;
use crate::model::event::words;
use crate::model::health::TraceStatus;
use crate::model::text::figures::{counted, dollars, duration};
use crate::store::quality::{Filed, Shelf};

const DEGRADE_FAILED_PCT: f64 = 8.0;
const DEGRADE_BLOCKED_PCT: f64 = 15.0;
const DEGRADE_COVERAGE_PCT: f64 = 80.0;
const BLOCK_COVERAGE_PCT: f64 = 50.0;

words! {
    /// From the best to the worst. `HITL`: there is too little to go by, so a person must decide.
    Gate { Allow = "ALLOW", Degrade = "DEGRADE", Ask = "HITL", Block = "BLOCK" }
}

#[derive(Serialize, Deserialize)]
pub struct TurnLimits {
    pub min_turns: u64,
    pub max_failed_pct: f64,
    pub max_p95: Option<Duration>,
    /// `DEGRADE` does not pass either.
    pub is_strict: bool,
}

#[derive(Serialize, Deserialize)]
pub struct RunLimits {
    pub min_solved_pct: Option<f64>,
    pub max_tool_failure_pct: Option<f64>,
    pub max_cost_per_run_usd: Option<f64>,
}

#[derive(Clone, Debug, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Verdict {
    /// `traces` or `quality`.
    pub subject: String,
    pub gate: Gate,
    pub passes: bool,
    pub turns: u64,
    pub reasons: Vec<String>,
}

#[derive(Default)]
struct Findings(Vec<(Gate, String)>);

impl Findings {
    fn of_turns(turns: &[EndedTurn], limits: &TurnLimits) -> Self {
        let mut findings = Self::default();
        let count = turns.len() as u64;
        let share = |status| {
            percent(turns.iter().filter(|turn| turn.status == status).count() as u64, count)
        };
        let mut add = |gate, reason| findings.0.push((gate, reason));
        if count < limits.min_turns {
            add(
                Gate::Ask,
                format!(
                    "Only {} ended; a verdict needs {}.",
                    counted(count, "turn"),
                    limits.min_turns
                ),
            );
        }
        if let Some(failed) = share(TraceStatus::Failed).filter(|failed| *failed > 0.0) {
            let levels =
                [(Gate::Block, limits.max_failed_pct), (Gate::Degrade, DEGRADE_FAILED_PCT)];
            if let Some((gate, limit)) = levels.into_iter().find(|(_, limit)| failed >= *limit) {
                add(gate, format!("{failed}% of turns failed (limit {limit}%)."));
            }
        }
        if let Some(blocked) =
            share(TraceStatus::Blocked).filter(|blocked| *blocked >= DEGRADE_BLOCKED_PCT)
        {
            add(
                Gate::Degrade,
                format!("{blocked}% of turns were stopped (limit {DEGRADE_BLOCKED_PCT}%)."),
            );
        }
        match (
            limits.max_p95.map(|limit| limit.as_millis() as u64),
            Percentiles::of_turns(turns.iter()),
        ) {
            (Some(limit), Some(Percentiles { p95, .. })) if p95 >= limit => {
                add(
                    Gate::Block,
                    format!(
                        "The slowest 5% of turns took {} or more (limit {}).",
                        duration(p95),
                        duration(limit)
                    ),
                );
            }
            (Some(_), None) => add(Gate::Ask, "No turn has a known length.".into()),
            _ => {}
        }
        findings
    }

    /// A limit that was asked for and cannot be checked does not pass.
    fn check(
        &mut self,
        what: &str,
        figure: Option<f64>,
        limit: Option<f64>,
        is_bad: fn(&f64, &f64) -> bool,
        show: fn(f64) -> String,
    ) {
        match (figure, limit) {
            (None, Some(_)) => self.0.push((Gate::Ask, format!("{what} is not known."))),
            (Some(figure), Some(limit)) if is_bad(&figure, &limit) => {
                self.0.push((
                    Gate::Block,
                    format!("{what} is {} (limit {}).", show(figure), show(limit)),
                ));
            }
            _ => {}
        }
    }

    fn file(
        mut self,
        context: &Context,
        subject: &str,
        turns: usize,
        limits: &TurnLimits,
    ) -> Result<Filed<Verdict>> {
        self.0.sort_by_key(|(gate, _)| std::cmp::Reverse(*gate));
        let gate = self.0.first().map_or(Gate::Allow, |(gate, _)| *gate);
        let verdict = Verdict {
            subject: subject.to_owned(),
            gate,
            passes: gate == Gate::Allow || gate == Gate::Degrade && !limits.is_strict,
            turns: turns as u64,
            reasons: self.0.into_iter().map(|(_, reason)| reason).collect(),
        };
        super::archive(context)?.file(Shelf::Gates, subject, context.now(), verdict)
    }
}

/// Judges the latest turns.
pub fn traces_gate(
    context: &Context,
    latest: usize,
    limits: &TurnLimits,
) -> Result<Filed<Verdict>> {
    let turns: Vec<_> = crate::app::inspect::traces(context, None, Some(latest))?
        .iter()
        .filter_map(EndedTurn::of)
        .collect();
    Findings::of_turns(&turns, limits).file(context, "traces", turns.len(), limits)
}

/// Judges the runs of a period, their turns, and the latest result of each eval suite in that period.
pub fn quality_gate(
    context: &Context,
    filter: &RunFilter,
    turn_limits: &TurnLimits,
    limits: &RunLimits,
) -> Result<Filed<Verdict>> {
    let runs = runs(context, filter, None)?;
    let turns: Vec<_> = runs.iter().flat_map(|run| run.turns.iter().copied()).collect();
    let mut findings = Findings::of_turns(&turns, turn_limits);
    let figures = RunFigures::of(runs.iter());
    let pct = |pct| format!("{pct}%");
    findings.check(
        "The share of runs solved",
        figures.solved_pct,
        limits.min_solved_pct,
        f64::lt,
        pct,
    );
    findings.check(
        "The share of calls that failed",
        figures.tool_failure_pct,
        limits.max_tool_failure_pct,
        f64::gt,
        pct,
    );
    let mean_cost = if figures.unpriced_runs == 0 {
        figures.spending.cost_usd.map(|usd| usd / figures.runs as f64)
    } else {
        None
    };
    findings.check(
        "The mean cost of a run",
        mean_cost,
        limits.max_cost_per_run_usd,
        f64::gt,
        dollars,
    );
    if let Some(coverage) =
        figures.trace_coverage_pct.filter(|coverage| *coverage < DEGRADE_COVERAGE_PCT)
    {
        let (gate, limit) = if coverage < BLOCK_COVERAGE_PCT {
            (Gate::Block, BLOCK_COVERAGE_PCT)
        } else {
            (Gate::Degrade, DEGRADE_COVERAGE_PCT)
        };
        findings.0.push((
            gate,
            format!("Only {coverage}% of calls belong to a turn with a request (limit {limit}%)."),
        ));
    }
    let suites = super::archive(context)?.standing::<SuiteResult>(Shelf::Evals)?;
    for suite in suites
        .iter()
        .filter(|it| it.body.failed > 0 && Some(it.created_at) > filter.start(context.now(), 0))
    {
        let failed = counted(suite.body.failed as u64, "case");
        findings
            .0
            .push((Gate::Block, format!("The eval suite {} failed {failed}.", suite.body.suite)));
    }
    findings.file(context, "quality", turns.len(), turn_limits)
}

/// The newest first.
pub fn history(context: &Context, most: u32) -> Result<Vec<Filed<Verdict>>> {
    super::archive(context)?.newest(Shelf::Gates, None, most)
}
