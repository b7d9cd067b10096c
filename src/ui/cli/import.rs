//! `sb import` and `sb paths`: where history comes from and where it goes.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use color_eyre::Result;
use indicatif::{ProgressBar, ProgressStyle};
use serde_json::json;

use super::{Exit, Globals, Output, warn};
use crate::app::context::Context;
use crate::app::ingest::{self, Pass, Progress};
use crate::model::text::figures::counted;
use crate::store::Problem;

/// A reading that is over sooner shows no bar.
const BAR_AFTER: Duration = Duration::from_millis(300);

/// Shows a bar on stderr, if that is a terminal, while `read` takes long.
pub fn with_progress<T>(read: impl FnOnce(Progress<'_>) -> T) -> T {
    let (started, bar) = (Instant::now(), std::cell::OnceCell::new());
    let outcome = read(&|pass, done, total| {
        if started.elapsed() > BAR_AFTER {
            let style = ProgressStyle::with_template("{msg} {bar:30} {bytes}/{total_bytes}")
                .unwrap_or(ProgressStyle::default_bar());
            let bar = bar.get_or_init(|| ProgressBar::new(total).with_style(style));
            bar.set_message(if pass == Pass::Bodies { "Storing bodies" } else { "Reading events" });
            bar.set_length(total);
            bar.set_position(done);
        }
        true
    });
    bar.get().inspect(|bar| bar.finish_and_clear());
    outcome
}

/// With a bar, if there is more than one slice to index.
pub fn complete_index(context: &Context) -> Result<()> {
    let bar = ProgressBar::new(100).with_style(ProgressStyle::with_template("Indexing {bar:30} {pos}%")?);
    ingest::complete_index(context, &|percent| {
        bar.set_position(percent.into());
        true
    })?;
    bar.finish_and_clear();
    Ok(())
}

pub fn report_problems<'a>(problems: impl Iterator<Item = &'a Problem>, most: usize) {
    let problems: Vec<_> = problems.collect();
    problems.iter().take(most).for_each(|problem| warn(&problem.to_string()));
    if problems.len() > most {
        warn(&format!("{}; `sb doctor` lists them", counted((problems.len() - most) as u64, "more problem")));
    }
}

pub fn run(globals: &Globals, paths: &[PathBuf], output: &mut Output) -> Result<Exit> {
    let context = globals.open()?;
    let report = with_progress(|progress| ingest::import(&context, paths, progress))?;
    report_problems(report.problems.iter(), 50);
    complete_index(&context)?;
    output.either(&report, |output| match report.files {
        0 if paths.is_empty() => {
            output.line("Found no logs. `sb paths` shows where sb looks; `sb import PATH` reads from elsewhere.")
        }
        0 => output.line("Found no logs there."),
        files => output.line(format!(
            "Read {} in {} from {}.",
            counted(report.events, "new event"),
            counted(report.sessions.len() as u64, "session"),
            counted(files as u64, "file")
        )),
    })
}

pub fn paths(globals: &Globals, output: &mut Output) -> Result<Exit> {
    let paths = globals.paths()?;
    let own = [
        ("state_dir", paths.state_dir.clone()),
        ("sessions_db", paths.sessions_db()),
        ("content_db", paths.content_db()),
        ("log_dir", paths.log_dir()),
        ("config_file", paths.config_file.clone()),
        ("theme_dir", paths.theme_dir()),
        ("keys_file", paths.keys_file()),
    ];
    let folders = ingest::log_folders(&crate::os::system::Environment::of_process());
    let mut json: serde_json::Value = own.iter().map(|(name, path)| (*name, path.to_string_lossy())).collect();
    json["sources"] = folders
        .iter()
        .map(|it| json!({"agent": it.source.name(), "path": it.path.to_string_lossy(), "exists": it.path.exists()}))
        .collect();
    output.either(&json, |output| {
        let sources = folders.iter().map(|folder| (format!("{} logs", folder.source.name()), folder.path.clone()));
        let rows = own.into_iter().map(|(name, path)| (name.replace('_', " "), path)).chain(sources);
        rows.into_iter().try_for_each(|(name, path)| {
            output.line(format!("{name:<17}{}{}", path.display(), if path.exists() { "" } else { "  (not there)" }))
        })
    })
}
