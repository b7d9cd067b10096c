//! Reads only what was spent, into a throw-away store, so that a first report need not wait for every event.

use super::{Pass, Progress, logs_in, read_logs, watched_folders};
use crate::app::context::Context;
use crate::error::{Error, Result};
use crate::store::Problem;

/// Less than this is read whole about as soon.
const WORTH_A_PASS_BYTES: u64 = 16 << 20;

/// Has `answer` look at all spending, if the store is new and the logs are large. The store stays as it is.
pub fn with_spending_alone<T>(
    context: &Context,
    progress: Progress<'_>,
    answer: impl FnOnce(&Context, Vec<Problem>) -> Result<T>,
) -> Result<Option<T>> {
    let store = &context.store;
    if store.last_seq()? > 0 || store.is_behind() || !store.quotas()?.is_empty() {
        return Ok(None);
    }
    let logs = logs_in(&watched_folders(&context.setup));
    if logs.iter().filter_map(|log| log.path.metadata().ok()).map(|it| it.len()).sum::<u64>() < WORTH_A_PASS_BYTES {
        return Ok(None);
    }
    let state_dir = &context.setup.paths.state_dir;
    let folder = tempfile::tempdir_in(state_dir).map_err(Error::file("create a folder in", state_dir))?;
    let scratch = context.with_scratch_store(folder.path())?;
    let report = read_logs(&scratch, &logs, Pass::Spending, progress)?;
    store.note_behind(true)?;
    answer(&scratch, report.problems).map(Some)
}
