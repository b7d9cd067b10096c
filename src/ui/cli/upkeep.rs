//! `sb prune`, `sb backup`, `sb completions` and `sb man`.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Subcommand};
use color_eyre::Result;

use super::{Exit, Globals, Output};
use crate::app::door::{BackUp, Prune};
use crate::model::text::figures::counted;

/// A dry run names this many sessions, and `--json` all.
const MOST_NAMED: usize = 40;

#[derive(Subcommand)]
#[command(defer = true)]
pub enum UpkeepCommand {
    /// Delete sessions for good and give the space back. Usage totals stay
    #[command(after_help = "Example: sb prune --older-than 90d --dry-run")]
    Prune {
        #[command(flatten)]
        which: PruneChoice,
        /// Say what would go, and delete nothing
        #[arg(long, short = 'n')]
        dry_run: bool,
    },
    /// Copy the store to a new folder, even while it is in use
    #[command(
        after_help = "Example: sb backup ~/sb-backup && sb --state-dir ~/sb-backup sessions list"
    )]
    Backup { folder: PathBuf },
    /// The price table
    #[command(subcommand, after_help = "Example: sb prices update")]
    Prices(PricesCommand),
    /// Print completions for a shell
    #[command(after_help = "Example: sb completions zsh > ~/.zfunc/_sb")]
    Completions { shell: clap_complete::Shell },
    /// Print the man page, or write one for every command
    #[command(after_help = "Example: sb man ~/.local/share/man/man1")]
    Man { folder: Option<PathBuf> },
}

#[derive(Subcommand)]
pub enum PricesCommand {
    /// Take a newer price table, and price every stored session again
    #[command(after_help = "Example: sb prices update prices.json")]
    Update {
        /// genai-prices' JSON, or a table in sb's CSV. By default, genai-prices' own address
        #[arg(value_name = "FILE|URL")]
        source: Option<String>,
    },
}

#[derive(Args)]
#[group(required = true)]
pub struct PruneChoice {
    /// Those last active longer ago than this, like 90d
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    older_than: Option<Duration>,
    /// The oldest, until the store is this size, like 500MB
    #[arg(long, value_name = "SIZE")]
    max_size: Option<bytesize::ByteSize>,
    /// This one, with its subagents
    #[arg(long, value_name = "SESSION")]
    session: Vec<String>,
}

/// `sb` gives the whole tree of commands.
pub fn run(
    globals: &Globals,
    command: UpkeepCommand,
    sb: fn() -> clap::Command,
    output: &mut Output,
) -> Result<Exit> {
    let mut printed = Vec::new();
    match command {
        UpkeepCommand::Prune { which, dry_run } => return prune(globals, which, dry_run, output),
        UpkeepCommand::Prices(PricesCommand::Update { source }) => {
            let update = globals.open()?.run(crate::app::door::UpdatePrices(source))?;
            return output.either(&update, |output| {
                let all = counted(update.models as u64, "model");
                let new = update.new_models.len();
                output.line(format!(
                    "Took the prices of {all} as of {}; {new} had none before.",
                    update.listed_on
                ))?;
                output.lines((!update.is_newest).then_some(
                    "The built-in table is newer, and still prices the models that it has.",
                ))
            });
        }
        UpkeepCommand::Backup { folder } => {
            let files = globals.caught_up_with_bodies()?.run(BackUp(folder.clone()))?;
            return output.list("files", &files, |output| {
                output.line(format!("Copied the store to {}.", folder.display()))
            });
        }
        UpkeepCommand::Completions { shell } => {
            clap_complete::generate(shell, &mut sb(), "sb", &mut printed)
        }
        UpkeepCommand::Man { folder: None } => clap_mangen::Man::new(sb()).render(&mut printed)?,
        UpkeepCommand::Man { folder: Some(folder) } => {
            let written = std::fs::create_dir_all(&folder)
                .and_then(|()| clap_mangen::generate_to(sb(), &folder));
            written.map_err(crate::Error::file("write to", &folder))?;
        }
    }
    output.own_text(&printed).map(|()| Exit::Success)
}

fn prune(
    globals: &Globals,
    which: PruneChoice,
    is_dry_run: bool,
    output: &mut Output,
) -> Result<Exit> {
    let most_bytes = which.max_size.map(|size| size.as_u64());
    let prune =
        Prune { older_than: which.older_than, most_bytes, sessions: which.session, is_dry_run };
    let pruned = globals.caught_up_with_bodies()?.run(prune)?;
    output.either(&pruned, |output| {
        let what = format!(
            "{} with {}",
            counted(pruned.sessions.len() as u64, "session"),
            counted(pruned.events, "event")
        );
        let [before, after] = [pruned.bytes_before, pruned.bytes_after]
            .map(|bytes| bytesize::ByteSize(bytes).display().si());
        if is_dry_run {
            pruned.sessions.iter().take(MOST_NAMED).try_for_each(|id| output.line(id))?;
            output.line(format!("This would delete {what}, and take the store from {before} to about {after}."))?;
        } else {
            output.line(format!("Deleted {what}. The store went from {before} to {after}."))?;
        }
        if pruned.is_still_too_large {
            output.line(
                "That size cannot be reached now. Sessions that are under way keep their events and snapshots, and usage totals always stay.",
            )?;
        }
        Ok(())
    })
}
