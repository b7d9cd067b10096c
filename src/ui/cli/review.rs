//! `sb sessions diff`, `undo`, `restore` and `verify`, and `sb digest`.

use std::io::IsTerminal;

use clap::{Args, Subcommand, ValueEnum};
use color_eyre::Result;

use super::output::warn;
use super::{Exit, Globals, Output};
use crate::app::door::{
    CatchUp, GetDiff, GetDigest, ListVersions, PlanRestore, PlanUndo, Restore, Undo, Verify,
};
use crate::app::review::{FileDiff, FileVersion, Paths, UndoKind, Undoing};
use crate::config::{Calendar, End};
use crate::model::changes::Owner;
use crate::model::text::escape;
use crate::model::text::figures::counted;
use crate::model::verify::outcome::VerificationStatus;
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
        /// Also the changes that are not the agent's, or may not be
        #[arg(long)]
        all: bool,
    },
    /// Take back an agent's changes to files, and keep your own. Run it again to take back the undo
    #[command(after_help = "Example: sb sessions undo last --turn 2")]
    Undo {
        session: String,
        /// From the start of this turn on [default: the last]
        #[arg(long, value_name = "N")]
        turn: Option<usize>,
        /// Only this file or folder, even where it is unsure whose change that is. Can be repeated
        #[arg(long = "path", value_name = "PATH")]
        paths: Vec<String>,
        /// Do not ask
        #[arg(long, short)]
        yes: bool,
    },
    /// Run the project's check on a session's work now. Exit 3 unless that is verified
    #[command(after_help = "Example: sb sessions verify last")]
    Verify {
        #[arg(default_value = "last")]
        session: String,
        /// As a hook starts it in the background
        #[arg(long, hide = true)]
        after_turn: bool,
    },
    /// Bring back a file as a snapshot had it, or as it was before an undo
    #[command(after_help = "Example: sb sessions restore last .env")]
    Restore {
        session: String,
        /// Files or folders
        #[arg(value_name = "PATH", required_unless_present = "list")]
        paths: Vec<String>,
        /// Only list the versions that differ from what is there now
        #[arg(long, conflicts_with = "from")]
        list: bool,
        /// As of this number from --list, or this event [default: the latest version that differs]
        #[arg(long, value_name = "SEQ")]
        from: Option<i64>,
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
    let has_others = files.iter().any(|file| file.owner != Owner::Agent);
    let has_several_trees = files.iter().any(|file| file.folder != files[0].folder);
    let row = |file: &FileDiff| {
        let mut cells = vec![format!("+{}", file.added), format!("-{}", file.removed)];
        if has_others {
            cells.push(present::review::owner(file.owner).to_owned());
        }
        cells.push(if has_several_trees {
            format!("{}/{}", file.folder, file.path)
        } else {
            file.path.clone()
        });
        cells
    };
    let headings: &[&str] = if has_others {
        &["ADDED>", "REMOVED>", "WHOSE", "FILE"]
    } else {
        &["ADDED>", "REMOVED>", "FILE"]
    };
    output.table(headings, files.iter().map(row))
}

/// The same for files that `sb` has changed, whoever had changed them before.
fn print_rewritten(files: &[FileDiff], output: &mut Output) -> Result<()> {
    let plain = |file: &FileDiff| FileDiff { owner: Owner::Agent, ..file.clone() };
    print_files(&Vec::from_iter(files.iter().map(plain)), output)
}

fn typed_here(globals: &Globals, typed: Vec<String>) -> Paths {
    let folder = if globals.host.is_none() { std::env::current_dir().ok() } else { None };
    Paths { typed, folder: folder.map(|folder| folder.to_string_lossy().into_owned()) }
}

pub fn run(globals: &Globals, command: ReviewCommand, output: &mut Output) -> Result<Exit> {
    match command {
        ReviewCommand::Diff { session, turn, stat, all } => {
            let diff = globals.caught_up_with_bodies()?.ask(GetDiff { session, turn })?;
            output.either(&diff, |output| {
                let mut files = diff.files.clone();
                if stat || all {
                    files.extend(diff.others.iter().cloned());
                }
                match &files[..] {
                    [] if diff.caveats.is_empty() => warn("No changes to show."),
                    [] => warn("No change is known to be the agent's."),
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
        ReviewCommand::Undo { session, turn, paths, yes } => {
            let plan = PlanUndo { session, turn, paths: typed_here(globals, paths) };
            undo(globals, plan, yes, output)
        }
        ReviewCommand::Verify { session, after_turn } => {
            let door = if after_turn { globals.open()? } else { globals.caught_up()? };
            let done = door.run(Verify { session, is_automatic: after_turn })?;
            let verdict = &done.verification;
            output.either(&done, |output| {
                output.line(present::verdict::verdict(verdict))?;
                output.lines(present::review::test_changes(&done.test_changes))?;
                output.lines(
                    verdict
                        .output
                        .iter()
                        .flat_map(|text| text.lines())
                        .map(|line| format!("    {line}")),
                )
            })?;
            Ok(if verdict.status == VerificationStatus::Verified {
                Exit::Success
            } else {
                Exit::No
            })
        }
        ReviewCommand::Restore { session, paths, list: true, .. } => {
            let door = globals.caught_up()?;
            let versions = door.ask(ListVersions { session, paths: typed_here(globals, paths) })?;
            output.either(&serde_json::json!({"versions": versions}), |output| {
                if versions.is_empty() {
                    return output
                        .line("No snapshot holds a file that differs from what is there now.");
                }
                let has_several_trees = versions.iter().any(|it| it.folder != versions[0].folder);
                let row = |version: &FileVersion| {
                    vec![
                        version.seq.to_string(),
                        present::moment(version.taken_at, door.now()),
                        if version.was_replaced { "before an undo" } else { "snapshot" }.to_owned(),
                        if has_several_trees {
                            format!("{}/{}", version.folder, version.path)
                        } else {
                            version.path.clone()
                        },
                    ]
                };
                output.table(&["SEQ>", "WHEN", "FROM", "FILE"], versions.iter().map(row))
            })
        }
        ReviewCommand::Restore { session, paths, from, yes, .. } => restore(
            globals,
            PlanRestore { session, paths: typed_here(globals, paths), from },
            yes,
            output,
        ),
    }
}

/// Shows the change, and fails unless the person agrees.
fn confirm(
    files: &[FileDiff],
    notes: &[String],
    question: &str,
    output: &mut Output,
) -> Result<()> {
    if files.is_empty() {
        return Ok(());
    }
    if !output.is_json {
        print_diff(files, output)?;
    }
    agree(notes, question, output)
}

/// Fails unless the person answers yes.
pub(super) fn agree(notes: &[String], question: &str, output: &mut Output) -> Result<()> {
    if !output.is_json {
        output.lines(notes)?;
        let answer = super::hooks::ask(&format!("{question} [y/N]"), output)?;
        if answer.is_some_and(|answer| answer == "y" || answer == "yes") {
            return Ok(());
        }
    }
    Err(crate::Error::Invalid("nothing was changed; answer yes, or add --yes".into()).into())
}

/// `turn 2 of 1a2b ("Fix the cart") in /work/shop`.
fn what_is_undone(undoing: &Undoing, output: &Output) -> String {
    let what = match undoing.from_turn {
        Some(turn) => format!("the changes since the start of turn {turn}"),
        None if undoing.kind == UndoKind::Unfinished => {
            "the rest of the undo that was cut short".to_owned()
        }
        None => "the last undo".to_owned(),
    };
    let title = undoing
        .title
        .as_ref()
        .map(|title| format!(" (\"{}\")", crate::model::text::one_line(title, 50)));
    let id = output.id(&undoing.session_id);
    format!(
        "{what} of session {id}{} in {}",
        title.unwrap_or_default(),
        undoing.folders.join(" and ")
    )
}

fn undo(
    globals: &Globals,
    mut plan: PlanUndo,
    is_agreed: bool,
    output: &mut Output,
) -> Result<Exit> {
    let door = globals.caught_up()?;
    let mut fingerprint = None;
    if !is_agreed {
        let shown = door.ask(plan.clone())?;
        let verb = if shown.kind == UndoKind::Unfinished { "Finish" } else { "Take back" };
        let files = counted(shown.files.len() as u64, "file");
        let question = format!("{verb} {}? That changes {files}.", what_is_undone(&shown, output));
        confirm(&shown.files, &shown.stays, &question, output)?;
        plan.session = shown.session_id;
        fingerprint = Some(shown.fingerprint);
    }
    let is_partial = !plan.paths.typed.is_empty();
    let done = door.run(Undo { plan, fingerprint })?;
    output.either(&done, |output| {
        if !done.files.is_empty() && is_agreed {
            print_rewritten(&done.files, output)?;
        }
        if done.files.is_empty() || is_agreed {
            output.lines(&done.stays)?;
        }
        let what = what_is_undone(&done, output);
        let id = output.id(&done.session_id);
        output.line(match done.kind {
            UndoKind::Unfinished => {
                format!("Finished {what}. `sb sessions undo {id}` takes all of it back.")
            }
            UndoKind::Turns if done.files.is_empty() => {
                let hint = if done.from_turn > Some(1) { "; --turn goes further back" } else { "" };
                format!("Nothing is left to take back of {what}{hint}.")
            }
            UndoKind::Turns if is_partial => {
                format!("In the paths that you named, took back {what}. `sb sessions restore {id} PATH` puts one back.")
            }
            UndoKind::Turns => format!("Took back {what}. `sb sessions undo {id}` puts them back."),
            _ => format!("Took back {what}."),
        })
    })
}

fn restore(
    globals: &Globals,
    mut plan: PlanRestore,
    is_agreed: bool,
    output: &mut Output,
) -> Result<Exit> {
    let door = globals.caught_up()?;
    let mut fingerprint = None;
    if !is_agreed {
        let shown = door.ask(plan.clone())?;
        let question = format!(
            "Restore {} in {} from session {}?",
            counted(shown.files.len() as u64, "file"),
            shown.folders.join(" and "),
            output.id(&shown.session_id)
        );
        confirm(&shown.files, &[], &question, output)?;
        plan.session = shown.session_id;
        fingerprint = Some(shown.fingerprint);
    }
    let done = door.run(Restore { plan, fingerprint })?;
    output.either(&done, |output| {
        if done.files.is_empty() {
            return output
                .line("Nothing was changed, since no such version differs from what is there.");
        }
        if is_agreed {
            print_rewritten(&done.files, output)?;
        }
        let files = counted(done.files.len() as u64, "file");
        output.line(format!(
            "Restored {files} in {}. What was there can be restored too.",
            done.folders.join(" and ")
        ))
    })
}

pub fn digest(globals: &Globals, args: DigestArgs, output: &mut Output) -> Result<Exit> {
    let now = globals.machines()?.setup.now();
    let since = Calendar::Local.read(&args.since, End::Since, now);
    let since = since.unwrap_or_else(|error| super::options::misused(&error.to_string()));
    let digest =
        globals.gather(&GetDigest { since, adds_waiting: false }, CatchUp::Events, output)?;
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
