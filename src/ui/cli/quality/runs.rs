//! `sb quality`.

use std::path::PathBuf;
use std::time::Duration;

use clap::{ArgGroup, Args, Subcommand};
use color_eyre::Result;

use super::figures::{cost, outcome, percent, read_percent};
use super::gate::TurnArgs;
use crate::app::door::{Door, GetSummary, Judge, Label, ListRuns, ListVerdicts, project_name};
use crate::app::quality::Topic;
use crate::app::quality::gate::RunLimits;
use crate::app::quality::labels::Labelled;
use crate::app::quality::runs::{RunFilter, RunRecord};
use crate::app::quality::summary::{Percentiles, RunFigures, Summary, SummaryLine};
use crate::model::policy::Group;
use crate::model::text::figures::{counted, duration, grouped};
use crate::ui::cli::{Exit, Globals, Output, warn};
use crate::ui::present::{self, UNKNOWN};

/// Rows that name no session are warned of one by one up to here.
const MOST_WARNINGS: usize = 5;

#[derive(Subcommand)]
pub enum RunsCommand {
    /// Sum up a period by agent, model and project, beside the period before
    #[command(after_help = "Example: sb quality summary --period 30d --agent codex")]
    Summary(FilterArgs),
    /// List runs with their outcomes, the latest first
    #[command(after_help = "Example: sb quality runs --project .")]
    Runs {
        #[command(flatten)]
        filter: FilterArgs,
        /// List no more than this many
        #[arg(long, value_name = "N")]
        limit: Option<usize>,
    },
    /// Judge a period for CI, and record the verdict. Exits 3 for BLOCK, or for HITL when there is too little to go by
    #[command(after_help = "Example: sb quality gate --period 24h --min-solved-pct 80")]
    Gate {
        #[command(flatten)]
        filter: FilterArgs,
        #[command(flatten)]
        turns: TurnArgs,
        /// Block when a smaller share of the runs with an outcome was solved
        #[arg(long, value_name = "PCT", value_parser = read_percent)]
        min_solved_pct: Option<f64>,
        /// Block when a larger share of calls failed
        #[arg(long, value_name = "PCT", value_parser = read_percent)]
        max_tool_failure_pct: Option<f64>,
        /// Block when the mean run cost more
        #[arg(long, value_name = "USD", value_parser = read_dollars)]
        max_cost_per_run_usd: Option<f64>,
    },
    /// List the recorded verdicts of both gates
    #[command(after_help = "Example: sb quality verdicts --json")]
    Verdicts,
    /// Record whether sessions did what they were asked to
    #[command(after_help = "Example: sb quality label last --solved", group = ArgGroup::new("how").required(true))]
    Label {
        #[arg(required_unless_present = "csv", conflicts_with = "csv")]
        session: Option<String>,
        /// It did
        #[arg(long, group = "how")]
        solved: bool,
        /// It did not
        #[arg(long, group = "how")]
        unsolved: bool,
        /// Take its label away
        #[arg(long, group = "how")]
        clear: bool,
        /// A table with the columns `solved`, `session_id` or `file`, and if you like `task`
        #[arg(long, value_name = "FILE", group = "how")]
        csv: Option<PathBuf>,
    },
}

#[derive(Args)]
pub struct FilterArgs {
    /// How far back to look
    #[arg(long, value_name = "DURATION", default_value = "7d", value_parser = crate::ui::cli::options::duration)]
    period: Duration,
    /// All history
    #[arg(long, conflicts_with = "period")]
    all: bool,
    #[command(flatten)]
    group: GroupArgs,
}

#[derive(Args, Default)]
pub struct GroupArgs {
    /// Only this agent's runs
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// Only this model's
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
    /// Only those in this folder or below it
    #[arg(long, value_name = "DIR")]
    project: Option<PathBuf>,
}

impl GroupArgs {
    pub fn over(self, period: Option<Duration>) -> RunFilter {
        let project = self.project.as_deref().map(project_name);
        RunFilter { period, group: Group { agent: self.agent, model: self.model, project } }
    }
}

impl FilterArgs {
    fn filter(self) -> RunFilter {
        self.group.over((!self.all).then_some(self.period))
    }
}

fn read_dollars(typed: &str) -> Result<f64, String> {
    let usd = typed.trim().trim_start_matches('$').parse().ok();
    usd.filter(|usd| (0.0..f64::INFINITY).contains(usd))
        .ok_or_else(|| "expected dollars from 0, like 2.50".into())
}

pub fn run(globals: &Globals, command: RunsCommand, output: &mut Output) -> Result<Exit> {
    let door = &globals.caught_up()?;
    match command {
        RunsCommand::Summary(filter) => {
            let summary = door.ask(GetSummary { filter: filter.filter() })?;
            output.either(&summary, |output| print_summary(&summary, output))
        }
        RunsCommand::Runs { filter, limit } => {
            let runs = door.ask(ListRuns { filter: filter.filter(), most: limit })?;
            super::secondbrain::list(door, Topic::Runs, ("runs", &runs), output, |output| {
                print_runs(door, &runs, output)
            })
        }
        RunsCommand::Gate {
            filter,
            turns,
            min_solved_pct,
            max_tool_failure_pct,
            max_cost_per_run_usd,
        } => {
            let limits = RunLimits { min_solved_pct, max_tool_failure_pct, max_cost_per_run_usd };
            super::gate::print(
                &door.run(Judge::Runs {
                    filter: filter.filter(),
                    turn_limits: turns.limits(),
                    limits,
                })?,
                output,
            )
        }
        RunsCommand::Verdicts => {
            let verdicts = door.ask(ListVerdicts { most: super::LISTED })?;
            let rows = verdicts.iter().map(|filed| {
                let when = present::moment(filed.created_at, door.now());
                let verdict = &filed.body;
                vec![
                    when,
                    verdict.subject.clone(),
                    verdict.gate.to_string(),
                    verdict.reasons.join(" "),
                ]
            });
            super::secondbrain::list(
                door,
                Topic::Gates,
                ("verdicts", &verdicts),
                output,
                |output| output.table(&["WHEN", "GATE", "VERDICT", "REASONS"], rows),
            )
        }
        RunsCommand::Label { csv: Some(path), .. } => {
            print_labelled(&door.run(Label::Csv(path))?, output)
        }
        RunsCommand::Label { session, solved, clear, .. } => {
            let label = Label::Session {
                session: session.unwrap_or_default(),
                solved: (!clear).then_some(solved),
            };
            print_labelled(&door.run(label)?, output)
        }
    }
}

fn print_labelled(report: &Labelled, output: &mut Output) -> Result<Exit> {
    let Labelled { solved, unsolved, cleared, unmatched, problems } = report;
    for problem in problems.iter().chain(unmatched.iter().take(MOST_WARNINGS)) {
        warn(problem);
    }
    if unmatched.len() > MOST_WARNINGS {
        warn(&format!(
            "{} in all name no session; --json lists them",
            counted(unmatched.len() as u64, "row")
        ));
    }
    output.either(report, |output| match cleared {
        0 => output.line(format!("Labelled {solved} solved and {unsolved} unsolved.")),
        _ => output.line("Took the label away."),
    })?;
    let is_in_vain = solved + unsolved == 0 && !unmatched.is_empty();
    Ok(if problems.is_empty() && !is_in_vain { Exit::Success } else { Exit::Error })
}

const NO_RUNS: &str = "No runs in this period; --all looks at all history.";

fn waited(approvals: u64, millis: u64) -> String {
    if approvals == 0 { "-".into() } else { duration(millis) }
}

fn print_summary(summary: &Summary, output: &mut Output) -> Result<()> {
    if summary.total.figures.runs == 0 && summary.total.previous.is_none() {
        return output.line(NO_RUNS);
    }
    let latency = |it: Option<Percentiles>| {
        it.map_or(UNKNOWN.into(), |it| format!("{}/{}", duration(it.p50), duration(it.p95)))
    };
    let row = |name: String, it: &RunFigures| {
        vec![
            name,
            grouped(it.runs),
            percent(it.solved_pct),
            percent(it.tool_failure_pct),
            latency(it.tool_latency_ms),
            latency(it.turn_latency_ms),
            cost(&it.spending, it.unpriced_runs > 0),
            waited(it.approvals, it.approval_wait_ms),
            percent(it.trace_coverage_pct),
        ]
    };
    let with_previous = |name: String, line: &SummaryLine| {
        std::iter::once(row(name, &line.figures))
            .chain(line.previous.as_ref().map(|before| row("    before".into(), before)))
    };
    let mut rows: Vec<_> = with_previous("All".into(), &summary.total).collect();
    for (kind, lines) in [
        ("Agent", &summary.by_agent),
        ("Model", &summary.by_model),
        ("Project", &summary.by_project),
    ] {
        if lines.iter().any(|line| line.name.is_some()) {
            rows.push(vec![kind.into()]);
            let name =
                |line: &SummaryLine| format!("  {}", line.name.as_deref().unwrap_or(UNKNOWN));
            rows.extend(lines.iter().flat_map(|line| with_previous(name(line), line)));
        }
    }
    let since = summary.from.map(|from| format!("Since {}", present::moment(from, summary.to)));
    output.line(since.unwrap_or("All history".into()))?;
    output.table(
        &[
            "",
            "RUNS>",
            "SOLVED>",
            "FAILED CALLS>",
            "CALL P50/95>",
            "TURN P50/95>",
            "COST>",
            "WAITED>",
            "TRACED>",
        ],
        rows,
    )
}

fn print_runs(door: &Door, runs: &[RunRecord], output: &mut Output) -> Result<()> {
    if runs.is_empty() {
        return output.line(NO_RUNS);
    }
    let row = |run: &RunRecord| {
        vec![
            output.id(&run.session_id),
            run.group.agent.clone().unwrap_or_default(),
            present::moment(run.last_active_at, door.now()),
            run.state.to_string(),
            outcome(run.solved),
            grouped(run.spending.steps),
            format!("{} of {}", run.failed_tool_calls, run.tool_calls),
            cost(&run.spending, false),
            waited(run.approvals, run.approval_wait_ms),
        ]
    };
    let rows: Vec<_> = runs.iter().map(row).collect();
    output.table(
        &[
            "SESSION",
            "AGENT",
            "LAST ACTIVE",
            "STATE",
            "OUTCOME",
            "STEPS>",
            "FAILED CALLS>",
            "COST>",
            "WAITED>",
        ],
        rows,
    )
}
