//! Use cases that bring events in: from logs, from files of history and from agents themselves.

mod accounts;
mod bodies;
mod chunk;
mod discover;
mod emit;
mod index;
mod lines;
mod log_reader;
mod outliner;
mod pass;
mod pipeline;
mod presence;
mod readers;
pub mod receive;
mod recorder;
mod sleep;
pub mod streams;
mod survey;
mod usage;
mod whole_reader;

use std::path::PathBuf;

use serde::Serialize;

pub use accounts::{account_of_call, environments, in_own_account, remember_account};
pub use discover::{Log, logs_at, logs_in, watched_folders};
pub use emit::{append_events, read_stream};
pub use index::{complete_index, forget_index, index_slice};
#[cfg(feature = "bench")]
pub use lines::Problems;
pub use pass::Pass;
pub use pipeline::{Progress, read_logs};
pub use presence::probe_processes;
pub use recorder::Recorder;
pub use sleep::notice_sleep;
pub use survey::Survey;
pub use usage::{earlier_outlines, may_run_ahead, read_usage, remove_abandoned_scratch};

use crate::app::context::Context;
use crate::error::Result;
use crate::model::event::Origin;
use crate::store::{Problem, Write};

/// What one reading brought.
#[derive(Debug, Default, Serialize)]
pub struct Report {
    /// Logs looked at, and how many of them had anything new.
    pub files: usize,
    pub files_read: usize,
    pub bytes_read: u64,
    pub events: u64,
    /// Top-level sessions that gained events.
    #[serde(serialize_with = "count")]
    pub sessions: std::collections::BTreeSet<crate::store::SessionKey>,
    pub problems: Vec<Problem>,
    /// Logs that may have more to say soon, even if they do not change.
    #[serde(skip)]
    pub unsettled: Vec<PathBuf>,
}

fn count<S: serde::Serializer, T>(
    set: &std::collections::BTreeSet<T>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.serialize_u64(set.len() as u64)
}

/// Reads what is new in every agent's logs, and looks at its processes.
pub fn catch_up(context: &Context, survey: &Survey, progress: Progress<'_>) -> Result<Report> {
    let logs = survey.changed(survey.stored(&context.store)?);
    let report = read_logs(context, &logs, Pass::Events, progress)?;
    probe_processes(context, &survey.folders)?;
    if context.store.is_behind() && progress(Pass::Events, report.bytes_read, report.bytes_read) {
        context.store.note_caught_up()?;
    }
    Ok(report)
}

/// Reads what is new in the logs whose usage cannot run ahead.
pub fn catch_up_unskimmed(
    context: &Context,
    survey: &Survey,
    progress: Progress<'_>,
) -> Result<Report> {
    let mut logs = survey.changed(survey.stored(&context.store)?);
    logs.retain(|log| !log.source.can_be_skimmed());
    read_logs(context, &logs, Pass::Events, progress)
}

/// Stores the long bodies that reading events left behind.
pub fn catch_up_bodies(context: &Context, survey: &Survey, progress: Progress<'_>) -> Result<()> {
    if !context.stores_bodies() {
        return Ok(());
    }
    let logs = survey.changed(&context.content()?.cursors().stamps()?);
    read_logs(context, &logs, Pass::Bodies, progress)?;
    Ok(())
}

/// How many bodies that events name are not stored, and are in no log that is yet to be read for them.
pub fn count_lost_bodies(context: &Context) -> Result<usize> {
    let store = &context.store;
    let content = context.content()?;
    let mut has_unread = false;
    for log in discover::logs_in(&watched_folders(&context.setup)) {
        let [events, bodies] = [store.cursors().get(&log.path)?, content.cursors().get(&log.path)?];
        has_unread |=
            bodies.is_none_or(|bodies| events.is_some_and(|events| events.stamp != bodies.stamp));
    }
    let mut named = std::collections::BTreeSet::new();
    // What a hook shows is only ever kept as a preview.
    store.each_cut_body(|hash, origin| match origin {
        Some(Origin::Hook) => {}
        Some(Origin::Log | Origin::Derived | Origin::Retold) if has_unread => {}
        _ => _ = named.insert(hash),
    })?;
    let mut lost = 0;
    for hash in named {
        lost += usize::from(content.body(hash)?.is_none());
    }
    Ok(lost)
}

/// Reads history, bodies included, from `paths` or else from wherever the agents keep it.
pub fn import(context: &Context, paths: &[PathBuf], progress: Progress<'_>) -> Result<Report> {
    let found = match paths {
        [] => discover::in_home(&context.setup),
        paths => discover::under(paths)?,
    };
    refresh_folds(context)?;
    let mut report = read_logs(context, &found.logs, Pass::Both, progress)?;
    probe_processes(context, &found.folders)?;
    read_logs(context, &found.logs, Pass::Bodies, progress)?;
    report.problems.extend(found.problems);
    // Spans may have stood under their trace's id until their session was named.
    report.sessions.retain(|key| context.store.session_by_key(*key).is_ok());
    Ok(report)
}

/// Folds again the sessions whose cache was made by other code or at other prices.
pub fn refresh_folds(context: &Context) -> Result<()> {
    for rows in context.store.sessions_with_stale_folds()?.chunks(16) {
        context.store.write(Write::Bulk, || {
            let mut recorder = Recorder::new(context);
            for row in rows {
                recorder.state(&row.id)?;
            }
            recorder.finish()?;
            Ok(())
        })?;
    }
    Ok(())
}
