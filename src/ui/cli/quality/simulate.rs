//! `sb simulate`.

use std::path::PathBuf;

use clap::Args;
use color_eyre::Result;

use super::figures::{cost, estimate, gain, outcome};
use crate::app::door::{Compare, Door, ListSimulations, PlayScript, RecordSimulation, Simulate};
use crate::app::quality::Candidate;
use crate::app::quality::script::Performance;
use crate::app::quality::simulate::{
    self, Comparison, ReplaySelection, Replayed, Simulation, Totals,
};
use crate::model::policy::{Layer, Preset};
use crate::model::text::figures::{counted, grouped};
use crate::ui::cli::limits::LimitFlags;
use crate::ui::cli::{Exit, Globals, Output, warn};
use crate::ui::present;

#[derive(Args)]
pub struct SimulateArgs {
    /// Only these sessions
    #[arg(value_name = "SESSION")]
    sessions: Vec<String>,
    /// Try this policy file, or the preset `default` or `secondbrain`, in place of the policy in force
    #[arg(long, value_name = "FILE", visible_alias = "preset")]
    policy: Option<PathBuf>,
    /// Compare with another file or preset, or with `current`
    #[arg(long, value_name = "FILE")]
    against: Option<PathBuf>,
    /// Only this many of the latest sessions
    #[arg(long, value_name = "N", conflicts_with = "sessions")]
    latest: Option<usize>,
    /// List every held session, not just those with the most steps left
    #[arg(long)]
    all: bool,
    /// Play this scripted conversation through the real gate, on a throw-away store
    #[arg(long, value_name = "FILE", conflicts_with_all = ["sessions", "against", "latest"])]
    script: Option<PathBuf>,
    /// List earlier simulations
    #[arg(long, conflicts_with_all = ["sessions", "policy", "against", "script"])]
    history: bool,
    #[command(flatten)]
    limits: LimitFlags,
}

fn candidate(named: Option<PathBuf>) -> Result<Candidate> {
    let Some(path) = named.filter(|path| path.is_file() || path.as_os_str() != "current") else {
        return Ok(Candidate::default());
    };
    match path.to_str().and_then(Preset::from_word) {
        Some(preset) if !path.is_file() => {
            let layer = Layer { preset: Some(preset), ..Layer::default() };
            Ok(Candidate {
                instead: Some((format!("the {preset} preset"), layer)),
                ..Candidate::default()
            })
        }
        _ => Ok(Candidate::from_file(&path)?),
    }
}

pub fn run(globals: &Globals, args: SimulateArgs, output: &mut Output) -> Result<Exit> {
    let tried = Candidate { limits: args.limits.0, ..candidate(args.policy)? };
    if let Some(path) = args.script {
        let played = [globals.open()?.ask(PlayScript { candidate: tried, script: path })?];
        return output.list("sessions", &played, |output| print_performance(&played[0], output));
    }
    if args.history {
        return history(&globals.open()?, output);
    }
    let other = args.against.map(|path| candidate(Some(path))).transpose()?;
    let door = globals.caught_up()?;
    let selection = ReplaySelection { sessions: args.sessions, latest: args.latest };
    let most = if args.all { usize::MAX } else { super::LISTED as usize };
    let Some(other) = other else {
        let simulation = door.ask(Simulate { candidate: tried, selection })?;
        file(&door, &simulation)?;
        return output.either(&simulation, |output| print_simulation(&simulation, most, output));
    };
    let comparison = door.ask(Compare { candidate: tried, against: other, selection })?;
    file(&door, &comparison.candidate)?;
    output.either(&comparison, |output| print_comparison(&comparison, most, output))
}

fn file(door: &Door, simulation: &Simulation) -> Result<()> {
    for group in &simulation.unused_sections {
        warn(&format!(
            "{}: none of these sessions has {}",
            simulation.totals.policy,
            group.describe()
        ));
    }
    Ok(door.run(RecordSimulation(simulation.totals.clone()))?)
}

fn why(session: &Replayed) -> String {
    session.breaches.first().map(|breach| breach.detail.clone()).unwrap_or_default()
}

fn print_simulation(simulation: &Simulation, most: usize, output: &mut Output) -> Result<()> {
    if simulation.sessions.is_empty() {
        return output.line("No sessions to replay; `sb import` reads some.");
    }
    let mut held: Vec<_> =
        simulation.sessions.iter().filter_map(|it| Some((it, it.after_hold?))).collect();
    held.sort_by_key(|(_, after)| std::cmp::Reverse(after.steps));
    let row = |(session, after): &(&Replayed, simulate::Spending)| {
        let step = format!("{} of {}", session.held_after_step.unwrap_or(0), session.steps);
        let action = session.action.map(|action| action.to_string()).unwrap_or_default();
        vec![
            output.id(&session.session_id),
            outcome(session.solved),
            step,
            cost(after, false),
            action,
            why(session),
        ]
    };
    let rows: Vec<_> = held.iter().take(most).map(row).collect();
    print_sessions(
        &["SESSION", "OUTCOME", "AT STEP>", "COST AFTER>", "ACTION", "WHY"],
        rows,
        held.len(),
        output,
    )?;
    print_rule_matches(simulation, most, output)?;
    print_totals(&[&simulation.totals], output)
}

fn print_rule_matches(simulation: &Simulation, most: usize, output: &mut Output) -> Result<()> {
    let matches = || {
        simulation
            .sessions
            .iter()
            .flat_map(|it| it.rule_matches.iter().map(move |found| (it, found)))
    };
    let rows = matches().take(most).map(|(it, found)| {
        vec![
            output.id(&it.session_id),
            crate::model::text::fit(&found.call, 60).into_owned(),
            found.reason.clone(),
        ]
    });
    print_sessions(
        &["SESSION", "CALL THAT A RULE STOPS", "WHY"],
        rows.collect(),
        matches().count(),
        output,
    )?;
    match simulation.sessions.iter().map(|it| it.unchecked_calls).sum() {
        0 => Ok(()),
        count => output.line(format!(
            "Calls whose input is no longer stored, and that no rule was tried on: {}.",
            grouped(count)
        )),
    }
}

fn print_comparison(comparison: &Comparison, most: usize, output: &mut Output) -> Result<()> {
    let pairs = comparison.candidate.sessions.iter().zip(&comparison.against.sessions);
    let differing: Vec<_> = pairs.filter(|(a, b)| a.held_after_step != b.held_after_step).collect();
    let step =
        |session: &Replayed| session.held_after_step.map_or("-".into(), |step| step.to_string());
    let row = |(a, b): &(&Replayed, &Replayed)| {
        let first = if a.held_after_step.unwrap_or(u64::MAX) < b.held_after_step.unwrap_or(u64::MAX)
        {
            a
        } else {
            b
        };
        vec![
            output.id(&a.session_id),
            outcome(a.solved),
            a.steps.to_string(),
            step(a),
            step(b),
            why(first),
        ]
    };
    let rows: Vec<_> = differing.iter().take(most).map(row).collect();
    print_sessions(
        &["SESSION", "OUTCOME", "STEPS>", "HELD AT>", "AGAINST>", "WHY"],
        rows,
        differing.len(),
        output,
    )?;
    print_totals(&[&comparison.candidate.totals, &comparison.against.totals], output)?;
    match comparison.steps_saved_gain {
        Some(points) => output.line(format!("Difference in steps saved: {}.", gain(Some(points)))),
        None => Ok(()),
    }
}

fn print_sessions(
    headings: &[&str],
    rows: Vec<Vec<String>>,
    count: usize,
    output: &mut Output,
) -> Result<()> {
    if count == 0 {
        return Ok(());
    }
    let more = count - rows.len();
    output.table(headings, rows)?;
    if more > 0 {
        output.line(format!("… and {} more; --all lists them.", grouped(more as u64)))?;
    }
    output.line("")
}

/// One column for each policy.
fn print_totals(columns: &[&Totals], output: &mut Output) -> Result<()> {
    let row = |name: &str, cell: &dyn Fn(&Totals) -> String| {
        std::iter::once(name.to_owned())
            .chain(columns.iter().map(|totals| cell(totals)))
            .collect::<Vec<_>>()
    };
    let mut rows = vec![row("Sessions held", &|it| {
        format!("{} of {}", grouped(it.held as u64), grouped(it.replayed as u64))
    })];
    if columns.iter().any(|totals| totals.only_warned > 0) {
        rows.push(row("  only warned", &|it| it.only_warned.to_string()));
    }
    for rule in columns
        .iter()
        .flat_map(|totals| totals.by_breach.keys())
        .collect::<std::collections::BTreeSet<_>>()
    {
        rows.push(row(&format!("  {}", rule.setting().name()), &|it| {
            it.by_breach.get(rule).unwrap_or(&0).to_string()
        }));
    }
    if columns.iter().any(|totals| totals.held > 0) {
        let known = |it: &Totals, figure: String| if it.held == 0 { "-".into() } else { figure };
        rows.push(row("Steps after the hold", &|it| known(it, grouped(it.after_hold.steps))));
        rows.push(row("Tokens after the hold", &|it| {
            known(it, present::tokens(it.after_hold.total_tokens))
        }));
        rows.push(row("Cost after the hold", &|it| {
            known(it, cost(&it.after_hold, it.unpriced > 0))
        }));
    }
    let note = match &columns[0].score {
        Some(card) => {
            rows.push(row("Solved runs held", &|it| estimate(it.score.as_ref().and_then(|card| card.false_alarms))));
            rows.push(row("Unsolved runs held", &|it| estimate(it.score.as_ref().and_then(|card| card.caught))));
            rows.push(row("Their steps saved", &|it| estimate(it.score.as_ref().and_then(|card| card.steps_saved))));
            format!("{} solved and {} unsolved runs; 95% intervals in brackets.", card.solved_runs, card.unsolved_runs)
        }
        None => "No session has an outcome, so false alarms are unknown; `sb quality label` records them.".into(),
    };
    let headings: Vec<_> = std::iter::once("Policy")
        .chain(columns.iter().map(|totals| totals.policy.as_str()))
        .collect();
    output.table(&headings, rows)?;
    output.line(note)
}

fn print_performance(played: &Performance, output: &mut Output) -> Result<()> {
    let rows =
        played.calls.iter().enumerate().map(|(at, call)| vec![(at + 1).to_string(), call.clone()]);
    output.table(&["STEP>", "CALL"], rows)?;
    output.line(match played.held_after_step.zip(played.reason.as_ref()) {
        Some((step, reason)) => {
            format!("The gate stopped it at step {step} of {}. {reason}", played.steps)
        }
        None => format!("The gate let {} through.", counted(played.steps, "step")),
    })
}

fn history(door: &Door, output: &mut Output) -> Result<Exit> {
    let simulations = door.ask(ListSimulations { most: super::LISTED })?;
    output.list("simulations", &simulations, |output| {
        let rows = simulations.iter().map(|filed| {
            let totals = &filed.body;
            let card = filed.body.score.as_ref();
            vec![
                present::moment(filed.created_at, door.now()),
                format!("{} of {}", totals.held, totals.replayed),
                estimate(card.and_then(|card| card.false_alarms)),
                estimate(card.and_then(|card| card.steps_saved)),
                totals.policy.clone(),
            ]
        });
        output.table(&["WHEN", "HELD>", "SOLVED RUNS HELD>", "STEPS SAVED>", "POLICY"], rows)
    })
}
