//! `sb import` and `sb paths`: where history comes from and where it goes.

use std::path::PathBuf;

use color_eyre::Result;
use serde_json::json;

use super::{Exit, Globals, Output, run_aloud};
use crate::app::door::Import;
use crate::app::ingest;
use crate::model::text::figures::counted;

pub fn run(globals: &Globals, paths: &[PathBuf], output: &mut Output) -> Result<Exit> {
    let report = run_aloud(&globals.door()?, Import(paths.to_vec()))?;
    output.either(&report, |output| match report.files {
        0 if paths.is_empty() => {
            output.line("Found no logs. `sb paths` shows where sb looks; `sb import PATH` reads from elsewhere.")
        }
        0 => output.line("Found no logs there."),
        files => output.line(format!(
            "Read {} in {} from {}.",
            counted(report.events, "new event"),
            counted(report.sessions as u64, "session"),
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
    // The paths are told even when the config file is at fault.
    let folders = globals.setup().map(|setup| ingest::watched_folders(&setup)).unwrap_or_default();
    let mut json: serde_json::Value =
        own.iter().map(|(name, path)| (*name, path.to_string_lossy())).collect();
    json["sources"] = folders
        .iter()
        .map(|it| json!({"agent": it.source.name(), "path": it.path.to_string_lossy(), "exists": it.path.exists()}))
        .collect();
    output.either(&json, |output| {
        let sources = folders
            .iter()
            .map(|folder| (format!("{} logs", folder.source.name()), folder.path.clone()));
        let rows =
            own.into_iter().map(|(name, path)| (name.replace('_', " "), path)).chain(sources);
        rows.into_iter().try_for_each(|(name, path)| {
            output.line(format!(
                "{name:<17}{}{}",
                path.display(),
                if path.exists() { "" } else { "  (not there)" }
            ))
        })
    })
}
