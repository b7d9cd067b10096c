//! Deletes old sessions for good, and gives their space back. Their usage totals stay.
//!
//! What is to go is written down first, so a run that is cut short is finished by the next.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use crate::app::context::Context;
use crate::app::control::SessionView;
use crate::error::{Error, Result};
use crate::model::event::{BodyHash, Status, Timestamp};
use crate::store::{Chore, LockName, SessionRow, Write};

/// A session goes if any of these picks it.
pub struct Selection {
    pub last_active_before: Option<Timestamp>,
    /// The oldest go until the store is about this size.
    pub most_bytes: Option<u64>,
    /// As a person names them.
    pub sessions: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Pruned {
    pub dry_run: bool,
    pub sessions: Vec<String>,
    pub events: u64,
    pub bytes_before: u64,
    /// An estimate in a dry run.
    pub bytes_after: u64,
}

fn bytes_on_disk(context: &Context) -> u64 {
    let databases = [context.setup.paths.sessions_db(), context.setup.paths.content_db()];
    let files = databases.iter().flat_map(|file| [file.clone(), file.with_extension("db-wal")]);
    files.flat_map(|file| file.metadata()).map(|file| file.len()).sum::<u64>()
        + context.store.objects().bytes()
}

/// It works, waits for a decision or a resume, or has processes that are frozen.
fn is_under_way(context: &Context, row: &SessionRow) -> Result<bool> {
    let case = SessionView::read(context, row.key)?;
    let status = case.snapshot().status;
    let hold_state = &case.state().hold_state;
    let is_stopped = hold_state.is_stopped() && !hold_state.is_cancelled && !status.has_ended();
    let has_processes = !context.store.frozen(row.key).is_empty()
        || hold_state.control == crate::Control::Supervised
            && context.store.is_locked(LockName::Runner(row.key))?;
    Ok(status.is_active() || status == Status::Paused || is_stopped || has_processes)
}

fn named(context: &Context, selection: &Selection) -> Result<Vec<SessionRow>> {
    let store = &context.store;
    let mut rows = Vec::new();
    for typed in &selection.sessions {
        let row = match store.find_session(typed) {
            Err(Error::NotFound(_)) if store.was_pruned_under(typed)? => continue,
            found => store.root_of(found?)?,
        };
        if is_under_way(context, &row)? {
            let id = &row.id;
            return Err(Error::Invalid(format!(
                "{id} is still under way; let it end, or run `sb sessions cancel {id}`"
            )));
        }
        rows.push(row);
    }
    Ok(rows)
}

pub fn prune(context: &Context, selection: &Selection, is_dry_run: bool) -> Result<Pruned> {
    let store = &context.store;
    let bytes_before = bytes_on_disk(context);
    let mut pruned = Pruned {
        dry_run: is_dry_run,
        sessions: Vec::new(),
        events: 0,
        bytes_before,
        bytes_after: bytes_before,
    };
    let mut named = named(context, selection)?;
    let _alone = store.own(LockName::Prune)?;
    if !is_dry_run {
        finish(context)?;
    }
    // Sessions differ in size for each event, so an estimate may fall short and call for another round.
    loop {
        let doomed = choose(context, selection, &std::mem::take(&mut named), &mut pruned)?;
        if is_dry_run || doomed.is_empty() {
            return Ok(pruned);
        }
        store.write(Write::Durable, || {
            doomed.iter().try_for_each(|row| store.add_chore(Chore::DeleteSession, &row.id))?;
            store.add_chore(Chore::GiveSpaceBack, "")
        })?;
        finish(context)?;
    }
}

/// Adds them to `pruned` too.
fn choose(
    context: &Context,
    selection: &Selection,
    named: &[SessionRow],
    pruned: &mut Pruned,
) -> Result<Vec<SessionRow>> {
    let store = &context.store;
    let bytes = bytes_on_disk(context);
    let all_events = store.count_events(None)?.max(1);
    let mut events = 0;
    let mut doomed = Vec::new();
    pruned.bytes_after = bytes;
    for row in store.recent_sessions(None)?.into_iter().rev() {
        let is_picked = named.iter().any(|named| named.key == row.key)
            || selection.last_active_before.is_some_and(|limit| row.active_at < limit)
            || selection.most_bytes.is_some_and(|most| pruned.bytes_after > most);
        if !is_picked || is_under_way(context, &row)? {
            continue;
        }
        for member in store.family_rows(row.clone())? {
            events += store.count_events(Some(member.key))?;
        }
        pruned.bytes_after = (bytes as f64 * (1.0 - events as f64 / all_events as f64)) as u64;
        pruned.sessions.push(row.id.clone());
        doomed.push(row);
    }
    pruned.events += events;
    Ok(doomed)
}

/// Does all that is written down. Each step can be done twice.
fn finish(context: &Context) -> Result<()> {
    let store = &context.store;
    if store.chores(Chore::GiveSpaceBack)?.is_empty() {
        return Ok(());
    }
    for ids in store.chores(Chore::DeleteSession)?.chunks(32) {
        store.write(Write::Bulk, || ids.iter().try_for_each(|id| delete(context, id)))?;
    }
    let written = store.chores(Chore::DeleteBody)?;
    let mut bodies: HashSet<_> =
        written.iter().filter_map(|hash| BodyHash::from_str_radix(hash, 16).ok()).collect();
    store.each_body_in_use(|hash| _ = bodies.remove(&hash))?;
    let content = context.content()?;
    content.write(|| {
        bodies
            .iter()
            .try_for_each(|hash| content.remove(*hash))
            .and_then(|()| content.clear_index())
    })?;
    store.write(Write::Prompt, || store.end_chores(Chore::DeleteBody))?;
    store.drop_unused_snapshots()?;
    // It is made again now, so that the size that is reported is the size that stays.
    crate::app::ingest::complete_index(context, &|_| true)?;
    content.compact()?;
    store.compact()?;
    store.write(Write::Prompt, || store.end_chores(Chore::GiveSpaceBack))?;
    store.empty_log()
}

/// One that has been taken up again since it was chosen stays.
fn delete(context: &Context, id: &str) -> Result<()> {
    let store = &context.store;
    if let Some(row) = store.session(id)?
        && !is_under_way(context, &row)?
    {
        for member in store.family_rows(row)?.iter().rev() {
            store.delete_session(member, context.now())?;
        }
    }
    store.end_chore(Chore::DeleteSession, id)
}
