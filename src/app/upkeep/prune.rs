//! Deletes old sessions for good, and gives their space back. Their usage totals stay.

use std::collections::HashSet;
use std::path::Path;

use serde::Serialize;

use crate::app::context::Context;
use crate::app::control::{SessionView, worktree};
use crate::error::{Error, Result};
use crate::model::event::{Kind, Timestamp};
use crate::store::{EventFilter, SessionRow, Write};

/// A session goes if any of these picks it.
pub struct Selection {
    pub last_active_before: Option<Timestamp>,
    /// The oldest go until the store is about this size.
    pub most_bytes: Option<u64>,
    pub sessions: Vec<SessionRow>,
}

#[derive(Debug, Serialize)]
pub struct Pruned {
    pub dry_run: bool,
    pub sessions: Vec<String>,
    pub events: u64,
    pub bytes_before: u64,
    /// An estimate in a dry run.
    pub bytes_after: u64,
}

fn bytes_on_disk(context: &Context) -> u64 {
    let files = [context.setup.paths.sessions_db(), context.setup.paths.content_db()];
    files
        .iter()
        .flat_map(|file| [file.clone(), file.with_extension("db-wal")])
        .flat_map(|file| file.metadata())
        .map(|it| it.len())
        .sum()
}

pub fn prune(context: &Context, selection: &Selection, is_dry_run: bool) -> Result<Pruned> {
    let (store, bytes_before) = (&context.store, bytes_on_disk(context));
    let is_under_way =
        |row: &SessionRow| SessionView::read(context, row.key).map(|case| case.snapshot().status.is_active());
    for row in &selection.sessions {
        if is_under_way(row)? {
            return Err(Error::Invalid(format!(
                "{0} is still under way; let it end, or run `sb sessions cancel {0}`",
                row.id
            )));
        }
    }
    let (mut oldest_first, all_events) = (store.recent_sessions(None)?, store.count_events(None)?.max(1));
    oldest_first.reverse();
    let left_without = |events: u64| (bytes_before as f64 * (1.0 - events as f64 / all_events as f64)) as u64;
    let mut pruned =
        Pruned { dry_run: is_dry_run, sessions: Vec::new(), events: 0, bytes_before, bytes_after: bytes_before };
    let (mut doomed, mut spared) = (Vec::new(), Vec::new());
    for row in oldest_first {
        let is_picked = selection.sessions.iter().any(|named| named.key == row.key)
            || selection.last_active_before.is_some_and(|limit| row.active_at < limit)
            || selection.most_bytes.is_some_and(|most| pruned.bytes_after > most);
        if !is_picked || is_under_way(&row)? {
            spared.push(row);
            continue;
        }
        pruned.sessions.push(row.id.clone());
        for member in store.family_rows(row)? {
            pruned.events += store.count_events(Some(member.key))?;
            doomed.push(member);
        }
        pruned.bytes_after = left_without(pruned.events);
    }
    if is_dry_run || doomed.is_empty() {
        return Ok(pruned);
    }
    delete(context, &doomed)?;
    pruned.bytes_after = bytes_on_disk(context);
    // Sessions differ in size for each event, so the estimate may have fallen short.
    if selection.most_bytes.is_some_and(|most| pruned.bytes_after > most) && !spared.is_empty() {
        let more = prune(context, &Selection { sessions: Vec::new(), ..*selection }, false)?;
        pruned.sessions.extend(more.sessions);
        (pruned.events, pruned.bytes_after) = (pruned.events + more.events, more.bytes_after);
    }
    Ok(pruned)
}

fn delete(context: &Context, doomed: &[SessionRow]) -> Result<()> {
    let (store, mut bodies) = (&context.store, HashSet::new());
    for row in doomed {
        let (folder, mut snapshots) = (store.state(row)?.about.cwd, Vec::new());
        store.each_event(row.key, &EventFilter::default(), |envelope, _| {
            bodies.extend(envelope.event.digest.bodies.iter().map(|(_, hash)| *hash));
            if let Kind::Checkpoint(checkpoint) = envelope.event.kind {
                snapshots.extend(checkpoint.snapshot);
            }
        })?;
        folder
            .iter()
            .for_each(|folder| snapshots.iter().for_each(|commit| worktree::release(Path::new(folder), commit)));
    }
    // A subagent goes before its parent, so that an interrupted run leaves none without one.
    for rows in doomed.rchunks(32) {
        store.write(Write::Bulk, || rows.iter().try_for_each(|row| store.delete_session(row, context.now())))?;
    }
    store.each_body_in_use(|hash| _ = bodies.remove(&hash))?;
    let content = context.content()?;
    let had_index = content.indexed()?.seq > 0;
    content.write(|| bodies.iter().try_for_each(|hash| content.remove(*hash)).and_then(|()| content.clear_index()))?;
    // It is made again now, so that the size that is reported is the size that stays.
    if had_index {
        crate::app::ingest::complete_index(context, &|_| true)?;
    }
    content.compact().and_then(|()| store.compact())
}
