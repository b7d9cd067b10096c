//! `sb autotune`.

use std::path::PathBuf;

use clap::Subcommand;
use color_eyre::Result;
use serde_json::json;

use super::figures::{SCORE_HEADINGS, gain, read_percent, scores};
use crate::app::door::{Door, Filed, GetAppliedTuning, GetTuning, ListTunings, Tune, UseTuning};
use crate::app::quality::Topic;
use crate::app::quality::autotune::{self, Conclusion, Detail, Request, TunedLimit, Tuning};
use crate::model::health::Rule;
use crate::ui::cli::{Exit, Globals, Output};
use crate::ui::present;

#[derive(Subcommand)]
pub enum AutotuneCommand {
    /// Search for the limits that save the most steps. Nothing changes until `apply`
    #[command(after_help = "Example: sb autotune run --max-false-alarms 2 --out tuned.toml")]
    Run {
        /// The share of solved runs that may be held
        #[arg(long, value_name = "PCT", default_value_t = 2.0, value_parser = read_allowance)]
        max_false_alarms: f64,
        /// Write the tuned policy to this file
        #[arg(long, value_name = "FILE")]
        out: Option<PathBuf>,
        /// The narrowest groups that get limits of their own: none, agent, model or project
        #[arg(long, value_name = "GROUP", default_value = "project", value_parser = read_detail)]
        by: Detail,
        /// Tune these limits in place of the usual four
        #[arg(long, value_name = "SETTING,...", value_delimiter = ',', value_parser = autotune::tunable)]
        tune: Vec<Rule>,
        /// Start with the tuned limits off, not at their present values
        #[arg(long)]
        from_scratch: bool,
    },
    /// List tunings, and say which is in force
    #[command(after_help = "Example: sb autotune status")]
    Status,
    /// Show one tuning, or the latest
    #[command(after_help = "Example: sb autotune report --json")]
    Report { id: Option<i64> },
    /// Put one tuning, or the latest, into the default policy
    #[command(after_help = "Example: sb autotune apply")]
    Apply {
        id: Option<i64>,
        /// Even if it went past the allowance on runs that it did not see
        #[arg(long)]
        force: bool,
    },
    /// Take the tuning in force out of the default policy
    #[command(after_help = "Example: sb autotune revert")]
    Revert,
}

fn read_allowance(typed: &str) -> Result<f64, String> {
    Some(read_percent(typed)?)
        .filter(|pct| *pct > 0.0)
        .ok_or_else(|| "no history can show a rate of 0; try 1".into())
}

fn read_detail(typed: &str) -> Result<Detail, String> {
    Detail::from_word(typed).ok_or_else(|| format!("expected one of {}", Detail::choices()))
}

pub fn run(globals: &Globals, command: AutotuneCommand, output: &mut Output) -> Result<Exit> {
    let door = &globals.caught_up()?;
    let (change, words) = match command {
        AutotuneCommand::Run { max_false_alarms, out, by, tune, from_scratch } => {
            let request = Request {
                max_false_alarms_pct: max_false_alarms,
                detail: by,
                rules: tune,
                from_scratch,
            };
            let tuning = door.run(Tune(request))?;
            let file = format!("# {}\n{}", tuning.body.summary, tuning.body.policy);
            out.iter().try_for_each(|path| super::write_file(path, &file))?;
            return output.either(&tuning, |output| print(&tuning, output));
        }
        AutotuneCommand::Report { id } => {
            let tuning = door.ask(GetTuning { id })?;
            return output.either(&tuning, |output| print(&tuning, output));
        }
        AutotuneCommand::Status => return status(door, output),
        AutotuneCommand::Apply { id, force } => (
            door.run(UseTuning::Apply { id, is_forced: force })?,
            "is in the default policy; `sb autotune revert` takes it out",
        ),
        AutotuneCommand::Revert => (door.run(UseTuning::Revert)?, "is out of the default policy"),
    };
    output
        .either(&change, |output| output.line(format!("Tuning {} {words}.", change.body.tuning_id)))
}

fn print(filed: &Filed<Tuning>, output: &mut Output) -> Result<()> {
    let tuning = &filed.body;
    if !tuning.changes.is_empty() {
        let row = |it: &TunedLimit| {
            let held = format!("{} of {}", it.score.solved_runs_held, it.score.solved_runs);
            vec![it.group.describe(), it.setting.clone(), it.limit.clone(), held]
        };
        output.table(
            &["FOR", "SETTING", "LIMIT>", "GOOD RUNS HELD>"],
            tuning.changes.iter().map(row),
        )?;
        output.line("")?;
    }
    let apply =
        format!("`sb autotune apply {}` puts these limits into the default policy.", filed.id);
    let can_apply = matches!(tuning.status, Conclusion::Tuned | Conclusion::Proposed);
    let ending = [Some(&tuning.summary), if can_apply { Some(&apply) } else { None }];
    let Some(cards) = &tuning.scores else { return output.lines(ending.into_iter().flatten()) };
    let rows = [
        ("Before", &cards.before),
        ("Tuned, same runs", &cards.tuned_on),
        ("Tuned, unseen tasks", &cards.held_out),
    ];
    let rows =
        rows.map(|(name, card)| std::iter::once(name.to_owned()).chain(scores(card)).collect());
    output.table(&[&[""], &SCORE_HEADINGS[..]].concat(), rows)?;
    let solved = cards.before.solved_runs;
    let unsolved = cards.before.unsolved_runs;
    output.line(format!(
        "{solved} solved and {unsolved} unsolved runs; 95% intervals in brackets."
    ))?;
    output.line(format!("Gain in steps saved on unseen tasks: {}.", gain(cards.held_out_gain)))?;
    output.lines(ending.into_iter().flatten())
}

fn status(door: &Door, output: &mut Output) -> Result<Exit> {
    let tunings = door.ask(ListTunings { most: super::LISTED })?;
    let applied = door.ask(GetAppliedTuning {})?;
    super::secondbrain::print(
        door,
        Topic::Tunings,
        json!({"applied": applied, "tunings": tunings}),
        output,
        |output| {
            if tunings.is_empty() {
                return output.line("No tunings yet; `sb autotune run` makes one.");
            }
            let rows = tunings.iter().map(|filed| {
                let when = present::moment(filed.created_at, door.now());
                let tuning = &filed.body;
                vec![filed.id.to_string(), when, tuning.status.to_string(), tuning.summary.clone()]
            });
            output.table(&["ID>", "WHEN", "STATUS", "SUMMARY"], rows)?;
            output.line(applied.as_ref().map_or("No tuning is in force.".into(), |it| {
                format!("Tuning {} is in force.", it.body.tuning_id)
            }))
        },
    )
}
