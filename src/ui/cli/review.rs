//! `sb sessions diff`, `sb sessions undo` and `sb digest`.

use std::io::IsTerminal;

use clap::{Args, Subcommand, ValueEnum};
use color_eyre::Result;

use super::output::warn;
use super::{Exit, Globals, Output};
use crate::app::control::review::FileDiff;
use crate::app::door::{CatchUp, GetDiff, GetDigest, PlanUndo, Undo};
use crate::config::{Calendar, End};
use crate::model::text::escape;
use crate::model::text::figures::counted;
use crate::ui::present;

#[derive(Subcommand)]
pub enum ReviewCommand {
    /// Show what a session changed in files, its shell commands included
    #[command(after_help = "Example: sb sessions diff last --turn 2")]
    Diff {
        #[arg(default_value = "last")]
        session: String,
        /// Only this turn, counted from 1
        #[arg(long, value_name = "N")]
        turn: Option<usize>,
        /// Only the files, with their lines added and removed
        #[arg(long)]
        stat: bool,
    },
    /// Take back an agent's changes to files, and keep your own. Run it again to take back the undo
    #[command(after_help = "Example: sb sessions undo last --turn 2")]
    Undo {
        session: String,
        /// From the start of this turn on [default: the last]
        #[arg(long, value_name = "N")]
        turn: Option<usize>,
        /// Do not ask
        #[arg(long, short)]
        yes: bool,
    },
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    Text,
    Markdown,
    Json,
}

#[derive(Args)]
pub struct DigestArgs {
    /// From this date or time: 2026-05-12, 2026-05-12T18:00, today, or 12h for twelve hours ago
    #[arg(long, value_name = "WHEN", default_value = "24h")]
    since: String,
    /// How to print it
    #[arg(long, value_enum, default_value = "text", ignore_case = true)]
    format: Format,
}

/// Tabs and line ends stay as they are, so that `git apply` takes it.
fn print_diff(files: &[FileDiff], output: &mut Output) -> Result<()> {
    let is_coloured = std::io::stdout().is_terminal()
        && std::env::var_os("NO_COLOR").is_none_or(|it| it.is_empty());
    for line in files.iter().flat_map(|file| file.diff.split_inclusive('\n')) {
        let text = line.strip_suffix("\r\n").or(line.strip_suffix('\n')).unwrap_or(line);
        let safe = Vec::from_iter(text.split('\t').map(escape)).join("\t");
        let colour = match text.as_bytes() {
            _ if !is_coloured => None,
            [b'd', ..] => Some(1),
            [b'+', ..] => Some(32),
            [b'-', ..] => Some(31),
            [b'@', ..] => Some(36),
            _ => None,
        };
        let shown =
            colour.map_or(safe.clone(), |colour| format!("\u{1b}[{colour}m{safe}\u{1b}[0m"));
        output.own_text((shown + &line[text.len()..]).as_bytes())?;
    }
    Ok(())
}

fn print_files(files: &[FileDiff], output: &mut Output) -> Result<()> {
    let row = |file: &FileDiff| {
        vec![format!("+{}", file.added), format!("-{}", file.removed), file.path.clone()]
    };
    output.table(&["ADDED>", "REMOVED>", "FILE"], files.iter().map(row))
}

pub fn run(globals: &Globals, command: ReviewCommand, output: &mut Output) -> Result<Exit> {
    match command {
        ReviewCommand::Diff { session, turn, stat } => {
            let diff = globals.caught_up_with_bodies()?.ask(GetDiff { session, turn })?;
            output.either(&diff, |output| {
                match &diff.files[..] {
                    [] => warn("No changes to show."),
                    files if stat => print_files(files, output)?,
                    files => print_diff(files, output)?,
                }
                output.flush()?;
                for caveat in &diff.caveats {
                    warn(caveat);
                }
                Ok(())
            })
        }
        ReviewCommand::Undo { session, turn, yes: true } => {
            undo(globals, Undo { plan: PlanUndo { session, turn }, fingerprint: None }, output)
        }
        ReviewCommand::Undo { session, turn, yes: false } => {
            let shown = globals.caught_up()?.ask(PlanUndo { session, turn })?;
            let mut is_agreed = shown.files.is_empty();
            if !is_agreed && !output.is_json {
                print_diff(&shown.files, output)?;
                output.lines(&shown.stays)?;
                let question = format!(
                    "Make these changes to {}? [y/N]",
                    counted(shown.files.len() as u64, "file")
                );
                is_agreed = super::hooks::ask(&question, output)?
                    .is_some_and(|answer| answer == "y" || answer == "yes");
            }
            if !is_agreed {
                return Err(crate::Error::Invalid(
                    "nothing was changed; answer yes, or add --yes".into(),
                )
                .into());
            }
            undo(
                globals,
                Undo {
                    plan: PlanUndo { session: shown.session_id, turn },
                    fingerprint: Some(shown.fingerprint),
                },
                output,
            )
        }
    }
}

fn undo(globals: &Globals, undo: Undo, output: &mut Output) -> Result<Exit> {
    let was_shown = undo.fingerprint.is_some();
    let done = globals.caught_up()?.run(undo)?;
    output.either(&done, |output| {
        if !done.files.is_empty() && !was_shown {
            print_files(&done.files, output)?;
        }
        if done.files.is_empty() || !was_shown {
            output.lines(&done.stays)?;
        }
        output.line(match done.from_turn {
            _ if done.files.is_empty() => {
                "No change to a file is left to take back; --turn goes further back.".to_owned()
            }
            Some(turn) => format!(
                "Took back the changes from turn {turn} on. `sb sessions undo {}` puts them back.",
                output.id(&done.session_id)
            ),
            None => "Took back the last undo.".to_owned(),
        })
    })
}

pub fn digest(globals: &Globals, args: DigestArgs, output: &mut Output) -> Result<Exit> {
    let now = globals.machines()?.setup.now();
    let since = Calendar::Local.read(&args.since, End::Since, now);
    let since = since.unwrap_or_else(|error| super::options::misused(&error.to_string()));
    let digest = globals.gather(&GetDigest { since }, CatchUp::Events, output)?;
    output.is_json |= args.format == Format::Json;
    output.either(&digest, |output| {
        let mut sections = present::review::digest(&digest, now);
        sections[0].lines.extend(output.shortfall().map(|without| format!("This is {without}.")));
        if args.format == Format::Markdown {
            output.lines(present::of_sections(&sections))
        } else {
            output.sections(&sections)
        }
    })
}
