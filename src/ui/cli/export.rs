//! `sb export`.

use std::cell::RefCell;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::{ArgGroup, Args, ValueEnum};
use color_eyre::Result;

use super::{Exit, Globals, Output, run_aloud};
use crate::app::door::{
    Door, ExportEvents, ExportTrajectory, FindSession, GetStory, ListCalls, ListTraces, Listener,
    Notice, RewindExport, SendSpans,
};
use crate::error::Error;
use crate::model::text::escape_json;
use crate::model::text::figures::counted;
use crate::ui::present;

#[derive(Args)]
#[command(group = ArgGroup::new("what").required(true))]
pub struct ExportArgs {
    /// A session, with its subagents
    #[arg(group = "what")]
    pub session: Option<String>,
    /// Every session, as JSONL
    #[arg(long, group = "what")]
    all: bool,
    /// Send what is waiting to the back end in `exporter.endpoint`
    #[arg(long, group = "what", conflicts_with_all = ["format", "out"])]
    otlp: bool,
    /// By default it follows from the name after --out (.json or .md), and is otherwise jsonl
    #[arg(long, ignore_case = true)]
    format: Option<ExportFormat>,
    /// Write this file, private to you, instead of printing
    #[arg(long, short, value_name = "FILE")]
    out: Option<PathBuf>,
    /// With --otlp: send again what has been sent
    #[arg(long, requires = "otlp")]
    resend: bool,
    /// With --otlp: give up after an outage this long
    #[arg(long, value_name = "DURATION", default_value = "20s", value_parser = super::options::duration)]
    timeout: Duration,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum ExportFormat {
    /// Native events, which `sb import` reads back
    Jsonl,
    /// An ATIF trajectory
    Atif,
    /// A report for people
    Markdown,
}

pub fn run(globals: &Globals, args: ExportArgs, output: &mut Output) -> Result<Exit> {
    let door = &globals.caught_up_with_bodies()?;
    if args.otlp {
        if args.resend {
            door.run(RewindExport)?;
        }
        let tally = run_aloud(door, SendSpans { timeout: args.timeout })?;
        output.either(&tally, |output| {
            output.line(format!("Sent {}.", counted(tally.sent_spans, "span")))
        })?;
        return Ok(if tally.rejected_spans > 0 { Exit::Error } else { Exit::Success });
    }
    let session = args
        .session
        .map(|typed| door.ask(FindSession(typed)))
        .transpose()?
        .map(|found| found.session_id);
    let format = args.format.unwrap_or(match args.out.as_deref().and_then(Path::extension) {
        Some(extension) if extension == "json" && !args.all => ExportFormat::Atif,
        Some(extension) if extension == "md" => ExportFormat::Markdown,
        _ => ExportFormat::Jsonl,
    });
    match args.out.filter(|path| path.as_os_str() != "-") {
        Some(path) => save(&path, |write| each_line(door, session, format, write))?,
        None if output.is_json && format == ExportFormat::Markdown => {
            let mut page = String::new();
            each_line(door, session, format, &mut |line| {
                page.extend([line, "\n"]);
                Ok(())
            })?;
            return output.either(&serde_json::json!({"markdown": page}), |_| Ok(()));
        }
        None => each_line(door, session, format, &mut |line| {
            output.own_text(&[line.as_bytes(), b"\n"].concat())
        })?,
    }
    Ok(Exit::Success)
}

/// It takes lines that are safe for a terminal.
type LineSink<'a> = &'a mut dyn FnMut(&str) -> Result<()>;

fn each_line(
    door: &Door,
    session: Option<String>,
    format: ExportFormat,
    write: LineSink<'_>,
) -> Result<()> {
    match (format, session) {
        (ExportFormat::Jsonl, session) => {
            let write = RefCell::new(write);
            let written = RefCell::new(Ok(()));
            let hear = |notice| {
                if let Notice::Line(json) = notice {
                    *written.borrow_mut() = write.borrow_mut()(&escape_json(&json));
                }
            };
            let listener = Listener { hear: &hear, is_waiting: &|| written.borrow().is_ok() };
            let exported = door.ask_with(ExportEvents(session), listener);
            written.into_inner()?;
            Ok(exported?)
        }
        (ExportFormat::Atif, Some(id)) => {
            write(&escape_json(&format!("{:#}", door.ask(ExportTrajectory(id))?)))
        }
        (ExportFormat::Markdown, Some(id)) => {
            let story = door.ask(GetStory(id.clone()))?;
            let calls = door.ask(ListCalls(id.clone()))?;
            let turns = door.ask(ListTraces { session: Some(id), limit: None })?;
            present::report(&story, turns, calls).iter().try_for_each(|line| write(line))
        }
        (_, None) => {
            Err(Error::Invalid("that format holds one run; name a session, or use jsonl".into())
                .into())
        }
    }
}

/// A file is replaced only once all of the new one is written. A device or a pipe is just written to.
fn save(path: &Path, fill: impl FnOnce(LineSink<'_>) -> Result<()>) -> Result<()> {
    let failed = |cause| Error::file("write", path)(cause);
    let write_to = |file: &std::fs::File| {
        let mut file = BufWriter::new(file);
        fill(&mut |line| Ok(writeln!(file, "{line}").map_err(failed)?))?;
        Ok(file.flush().map_err(failed)?)
    };
    // A link stays a link, and the file behind it is replaced.
    let target = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    if target.symlink_metadata().is_ok_and(|metadata| !metadata.is_file()) {
        return write_to(&std::fs::File::create(path).map_err(failed)?);
    }
    let folder = target.parent().unwrap_or(Path::new("."));
    let staged = tempfile::Builder::new()
        .prefix(".sb-export-")
        .suffix(".partial")
        .tempfile_in(folder)
        .map_err(failed)?;
    write_to(staged.as_file())?;
    staged.as_file().sync_all().map_err(failed)?;
    staged.persist(&target).map_err(|error| failed(error.error))?;
    Ok(())
}
