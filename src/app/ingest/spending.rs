//! Reads only what was spent, into a throw-away store, so that a first report need not wait for every event.

use std::ops::Deref;

use super::{Pass, Progress, Survey, read_logs};
use crate::app::context::Context;
use crate::error::{Error, Result};
use crate::store::Problem;

/// Less than this is read whole about as soon.
const WORTH_A_PASS_BYTES: u64 = 16 << 20;

/// Has `answer` look at all spending, if the store is new and the logs are large. The store stays as it is.
pub fn with_spending_alone<T>(
    context: &Context,
    survey: &impl Deref<Target = Survey>,
    progress: Progress<'_>,
    answer: impl FnOnce(&Context, Vec<Problem>) -> Result<T>,
) -> Result<Option<T>> {
    let store = &context.store;
    if store.last_seq()? > 0 || store.is_behind() || !store.quotas()?.is_empty() {
        return Ok(None);
    }
    if survey.bytes() < WORTH_A_PASS_BYTES {
        return Ok(None);
    }
    let state_dir = &context.setup.paths.state_dir;
    let folder =
        tempfile::tempdir_in(state_dir).map_err(Error::file("create a folder in", state_dir))?;
    let locks =
        tempfile::tempdir().map_err(Error::file("create a folder in", &std::env::temp_dir()))?;
    let scratch = context.with_scratch_store(folder.path(), locks.path())?;
    let report = read_logs(&scratch, &survey.changed(&scratch)?, Pass::Spending, progress)?;
    store.note_behind(true)?;
    answer(&scratch, report.problems).map(Some)
}

/// Removes the throw-away stores that format 2 left behind when it was interrupted. They hold prompts.
pub fn remove_abandoned_scratch(context: &Context) {
    for entry in std::fs::read_dir(&context.setup.paths.state_dir).into_iter().flatten().flatten() {
        let is_scratch = entry.file_name().to_string_lossy().starts_with(".tmp");
        let size = entry.path().join("sessions.db").metadata().map_or(0, |it| it.len());
        if is_scratch && size > 0 {
            let _ = std::fs::remove_dir_all(entry.path());
        }
    }
}
