//! The commands that judge history.

mod autotune;
mod eval;
mod figures;
pub mod gate;
mod improve;
mod runs;
mod secondbrain;
mod simulate;

use clap::Subcommand;
use color_eyre::Result;

use super::{Exit, Globals, Output};

/// How many stored results a list shows.
const LISTED: u32 = 20;

#[derive(Subcommand)]
#[command(defer = true)]
pub enum QualityCommand {
    /// Replay past sessions under a policy, and see which it would have held
    #[command(after_help = "Example: sb simulate --max-cost-usd 5 --against current")]
    Simulate(simulate::SimulateArgs),
    /// Outcomes, failures, latency and cost, and a gate for CI
    #[command(subcommand, after_help = "Example: sb quality summary --period 30d")]
    Quality(runs::RunsCommand),
    /// Check sessions against the expectations in a suite
    #[command(
        subcommand,
        after_help = "Example: sb eval run evals/nightly.toml --junit report.xml"
    )]
    Eval(eval::EvalCommand),
    /// See what keeps going wrong across sessions, and decide on it
    #[command(after_help = "Example: sb improve accept flt_3c --suite evals/nightly.toml")]
    Improve {
        #[command(subcommand)]
        command: Option<improve::ImproveCommand>,
    },
    /// Tune limits on your own history
    #[command(subcommand, after_help = "Example: sb autotune run --max-false-alarms 2")]
    Autotune(autotune::AutotuneCommand),
}

pub fn run(globals: &Globals, command: QualityCommand, output: &mut Output) -> Result<Exit> {
    match command {
        QualityCommand::Simulate(args) => simulate::run(globals, args, output),
        QualityCommand::Quality(command) => runs::run(globals, command, output),
        QualityCommand::Eval(command) => eval::run(globals, command, output),
        QualityCommand::Improve { command } => improve::run(globals, command, output),
        QualityCommand::Autotune(command) => autotune::run(globals, command, output),
    }
}

fn write_file(path: &std::path::Path, content: impl AsRef<[u8]>) -> Result<()> {
    Ok(std::fs::write(path, content).map_err(crate::Error::file("write", path))?)
}
