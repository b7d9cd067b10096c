//! Lets usage run ahead of the events, so that a report on a large new history need not wait for them.
//!
//! It has the same readers, fold and ledger as an import, but stores only what each session adds up to.

use std::collections::HashSet;
use std::time::Duration;

use super::outliner::Outliner;
use super::readers::{self, MOST_ROUNDS};
use super::{Log, Pass, Progress, Survey};
use crate::app::context::Context;
use crate::error::{Error, Result};
use crate::store::{Outlines, Problem};

/// Less than this is read whole about as soon.
const WORTH_A_PASS_BYTES: u64 = 16 << 20;
/// Agents delete their old logs, so the events must not wait for longer.
const LONGEST_LEAD: Duration = Duration::from_secs(3600);

/// The outlines that earlier reports have left, if they may still be used.
pub fn earlier_outlines(context: &Context) -> Result<Option<Outlines>> {
    match context.store.behind_for() {
        Some(lead) if lead < LONGEST_LEAD => context.store.outlines(),
        _ => Ok(None),
    }
}

/// Whether most of a large history is unread, and its logs can tell all that the store knows of it.
pub fn may_run_ahead(context: &Context, survey: &Survey) -> Result<bool> {
    let store = &context.store;
    if store.behind_for().is_some_and(|lead| lead >= LONGEST_LEAD) {
        return Ok(false);
    }
    let stamps = survey.stored(store)?;
    let mut all_bytes = 0;
    let mut unread_bytes = 0;
    let mut logs_with_cursors = 0;
    for (log, stamp) in &survey.logs {
        let is_begun = stamps.get(&log.path).is_some();
        logs_with_cursors += usize::from(is_begun);
        if log.source.can_be_skimmed() {
            all_bytes += stamp.size.unsigned_abs();
            unread_bytes += if is_begun { 0 } else { stamp.size.unsigned_abs() };
        }
    }
    let is_worth_it = unread_bytes >= WORTH_A_PASS_BYTES.max(all_bytes / 2);
    // A fork's copies would count again if their origin were known only to the store.
    Ok(is_worth_it && logs_with_cursors == stamps.len() && !store.has_closed_accounts()?)
}

/// Brings the outlines up to date with the logs. Returns None if they hold nothing new, and else what is wrong in them.
pub fn read_usage(
    context: &Context,
    outlines: &Outlines,
    survey: &Survey,
    progress: Progress<'_>,
) -> Result<Option<Vec<Problem>>> {
    let mut logs = survey.changed(&outlines.cursors().stamps()?);
    logs.retain(|log| log.source.can_be_skimmed());
    if logs.is_empty() {
        return Ok(None);
    }
    if !context.store.is_behind() {
        context.store.note_behind()?;
    }
    let mut problems = Vec::new();
    outlines.write(|| {
        let mut outliner = Outliner::new(context, outlines)?;
        for round in 0..MOST_ROUNDS {
            let met = read_round(&mut outliner, outlines, &logs, progress)?;
            if round == 0 {
                problems = met;
            }
            let again: HashSet<_> = outliner.reset_copiers()?.into_iter().collect();
            if again.is_empty() {
                return outliner.finish();
            }
            let all = survey.logs.iter().map(|(log, _)| log);
            logs = all.filter(|log| again.contains(&log.path)).cloned().collect();
        }
        Err(Error::Invalid("the logs keep claiming each other's responses".into()))
    })?;
    Ok(Some(problems))
}

fn read_round(
    outliner: &mut Outliner<'_>,
    outlines: &Outlines,
    logs: &[Log],
    progress: Progress<'_>,
) -> Result<Vec<Problem>> {
    let (mut jobs, total_bytes) = readers::changed(logs, &outlines.cursors())?;
    // The oldest first, so that most origins come before their forks.
    jobs.reverse();
    let mut problems = Vec::new();
    let mut bytes_read = 0;
    readers::read(jobs, total_bytes, Pass::Usage, &|| None, |bundles| {
        for bundle in bundles {
            for delivery in bundle {
                match delivery {
                    Ok(mut chunk) => {
                        bytes_read += chunk.bytes;
                        problems.append(&mut chunk.problems);
                        outliner.take(chunk)?;
                    }
                    Err(problem) => problems.push(problem),
                }
            }
            progress(Pass::Usage, bytes_read, total_bytes);
        }
        Ok(problems)
    })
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
