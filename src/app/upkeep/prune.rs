//! Deletes old sessions for good, and gives their space back. Their usage totals stay.
//!
//! What is to go is written down first, so a run that is cut short is finished by the next.

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};

use crate::app::context::Context;
use crate::app::control::SessionView;
use crate::error::{Error, Result};
use crate::model::event::{BodyHash, Status, Timestamp};
use crate::store::{Chore, LockName, SessionRow, Write};

/// About what the databases take with no session in them.
const EMPTY_STORE_BYTES: u64 = 250_000;

/// The estimate errs toward deleting enough, since an index does not shrink quite in step.
const SURELY_FREED: f64 = 0.93;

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
    /// `--max-size` cannot be reached, since what is left is under way or is kept for good.
    #[serde(default)]
    pub is_still_too_large: bool,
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

/// Without its session, a run's worktree could no longer be merged or discarded.
fn has_worktree(context: &Context, row: &SessionRow) -> Result<bool> {
    let worktree = context.store.own_worktree(row.key)?;
    Ok(worktree.is_some_and(|own| std::path::Path::new(&own.path).exists()))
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
        if has_worktree(context, &row)? {
            let id = &row.id;
            return Err(Error::Invalid(format!(
                "{id} still has its worktree; run `sb sessions discard {id}` first"
            )));
        }
        rows.push(row);
    }
    Ok(rows)
}

pub fn prune(context: &Context, selection: &Selection, is_dry_run: bool) -> Result<Pruned> {
    let store = &context.store;
    let bytes_before = bytes_on_disk(context);
    let named = named(context, selection)?;
    let _alone = store.own(LockName::Prune)?;
    if !is_dry_run {
        finish(context)?;
    }
    if selection.most_bytes.is_some() {
        // The size to go by is the one that stays: with the whole index, and no write-ahead logs.
        crate::app::ingest::complete_index(context, &|_| true)?;
        context.content()?.empty_log()?;
        store.empty_log()?;
    }
    // One choice serves the dry run and the real one, so that they cannot differ.
    let (doomed, events, estimate) = choose(context, selection, &named, bytes_on_disk(context))?;
    let mut bytes_after = estimate;
    if !is_dry_run {
        if !doomed.is_empty() {
            store.write(Write::Durable, || {
                doomed.iter().try_for_each(|row| store.add_chore(Chore::DeleteSession, &row.id))?;
                store.add_chore(Chore::GiveSpaceBack, "")
            })?;
        }
        finish(context)?;
        crate::app::ingest::remove_abandoned_scratch(context);
        bytes_after = bytes_on_disk(context);
    }
    Ok(Pruned {
        dry_run: is_dry_run,
        sessions: doomed.into_iter().map(|row| row.id).collect(),
        events,
        bytes_before,
        bytes_after,
        is_still_too_large: selection.most_bytes.is_some_and(|most| bytes_after > most),
    })
}

/// The sessions to delete, how many events they have, and about how large the store will be then.
fn choose(
    context: &Context,
    selection: &Selection,
    named: &[SessionRow],
    bytes: u64,
) -> Result<(Vec<SessionRow>, u64, u64)> {
    let store = &context.store;
    let mut picked = Vec::new();
    let mut others = Vec::new();
    for row in store.recent_sessions(None)?.into_iter().rev() {
        let is_picked = named.iter().any(|named| named.key == row.key)
            || selection.last_active_before.is_some_and(|limit| row.active_at < limit);
        if (is_picked || selection.most_bytes.is_some())
            && !is_under_way(context, &row)?
            && !has_worktree(context, &row)?
        {
            if is_picked { picked.push(row) } else { others.push(row) }
        }
    }
    let least = picked.len();
    let mut candidates = picked;
    candidates.extend(others);
    let sizes = Sizes::of(context, &candidates, bytes)?;
    let mut count = least;
    if let Some(most) = selection.most_bytes {
        count = sizes.fewest_to_reach(most, least)?;
    }
    candidates.truncate(count);
    Ok((candidates, sizes.events[count], sizes.bytes_without(count)?))
}

/// What deleting the first so many of some sessions would free.
struct Sizes<'a> {
    context: &'a Context,
    bytes: u64,
    /// The part of that which events and their bodies take.
    database_bytes: u64,
    /// Running sums over the sessions, from 0.
    events: Vec<u64>,
    weights: Vec<u64>,
    all_weight: u64,
    /// Each snapshot's tree, with its session's place among them, or past the end if that stays.
    trees: Vec<(usize, String)>,
}

impl<'a> Sizes<'a> {
    fn of(context: &'a Context, sessions: &[SessionRow], bytes: u64) -> Result<Self> {
        let store = &context.store;
        let by_session = store.weigh_sessions(&context.content()?.body_sizes()?)?;
        let mut places = HashMap::new();
        let mut events = vec![0];
        let mut weights = vec![0];
        for (at, row) in sessions.iter().enumerate() {
            events.push(events[at]);
            weights.push(weights[at]);
            for member in store.family_rows(row.clone())? {
                let (count, weight) = by_session.get(&member.key).copied().unwrap_or_default();
                events[at + 1] += count;
                weights[at + 1] += weight;
                places.insert(member.key, at);
            }
        }
        let trees = store.snapshot_trees()?.into_iter();
        Ok(Self {
            context,
            bytes,
            database_bytes: bytes.saturating_sub(store.objects().bytes()),
            events,
            weights,
            all_weight: by_session.values().map(|(_, weight)| weight).sum::<u64>().max(1),
            trees: trees
                .map(|(session, tree)| (places.get(&session).copied().unwrap_or(usize::MAX), tree))
                .collect(),
        })
    }

    fn bytes_without(&self, count: usize) -> Result<u64> {
        let trees = |goes: bool| {
            Vec::from_iter(
                self.trees
                    .iter()
                    .filter(|(at, _)| (*at < count) == goes)
                    .map(|(_, tree)| tree.clone()),
            )
        };
        let snapshots = self.context.store.objects().bytes_only_in(&trees(true), &trees(false))?;
        let share = self.weights[count] as f64 / self.all_weight as f64;
        let events = (self.database_bytes.saturating_sub(EMPTY_STORE_BYTES) as f64
            * share
            * SURELY_FREED) as u64;
        Ok(self.bytes.saturating_sub(snapshots + events))
    }

    /// If no number of them reaches it, all go, unless that would give up history for next to nothing.
    fn fewest_to_reach(&self, most: u64, least: usize) -> Result<usize> {
        let all = self.events.len() - 1;
        let smallest = self.bytes_without(all)?;
        if smallest > most && self.bytes - smallest < self.bytes / 10 {
            return Ok(least);
        }
        let mut counts = least..all;
        while !counts.is_empty() {
            let middle = counts.start.midpoint(counts.end);
            if self.bytes_without(middle)? > most {
                counts.start = middle + 1
            } else {
                counts.end = middle
            }
        }
        Ok(counts.start)
    }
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
