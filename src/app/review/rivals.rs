//! Other sessions that may have written to the same files at the same time.
//!
//! This is worked out when it is asked for, and not when the snapshot is taken, since the log of
//! an agent with no hooks may be read only later.

use std::collections::HashSet;
use std::path::Path;

use super::calls;
use super::interval::Interval;
use crate::app::context::Context;
use crate::error::Result;
use crate::model::changes::{FileChange, OpenCall, Owner, Pattern};
use crate::model::event::{Envelope, Kind, Presence, Timestamp};
use crate::model::health::State;
use crate::store::{SessionKey, SessionRow};

/// A call of an agent with no hooks that has been silent for longer is taken to be over.
const LONGEST_SILENT_CALL_MS: u64 = 3_600_000;
/// A log may time a call a little before or after its write.
const LOG_MARGIN_MS: u64 = 2000;

/// One call of another session.
struct Rival {
    session_id: String,
    from: Timestamp,
    until: Timestamp,
    named: Vec<Pattern>,
    /// The folders in which it may write files that it does not name.
    roams_in: Vec<String>,
    /// Our own hooks saw it begin and end.
    is_seen: bool,
}

impl Rival {
    fn new(
        session_id: &str,
        call: &OpenCall,
        from: Timestamp,
        until: Timestamp,
        is_seen: bool,
    ) -> Self {
        Self {
            session_id: session_id.to_owned(),
            from,
            until,
            named: call.named.iter().map(|path| Pattern::new(path)).collect(),
            roams_in: if call.is_open_ended { call.tops.clone() } else { Vec::new() },
            is_seen,
        }
    }

    fn overlaps(&self, span: &Interval, margin_ms: u64) -> bool {
        self.from < span.until.plus_millis(margin_ms)
            && span.since < self.until.plus_millis(margin_ms)
    }

    /// Whose the change is in view of this call. None if that makes no difference.
    fn claim(&self, span: &Interval, file: &FileChange) -> Option<Owner> {
        let path = Path::new(&span.top).join(file.path.as_path());
        let is_surely_then = self.overlaps(span, 0);
        if self.named.iter().any(|named| named.covers(&path)) && (is_surely_then || !file.is_named)
        {
            return Some(if self.is_seen && !file.is_named {
                Owner::OtherSession
            } else {
                Owner::Unsure
            });
        }
        let is_near = self.roams_in.iter().any(|folder| path.starts_with(folder));
        (is_near && is_surely_then && !file.is_named).then_some(Owner::Unsure)
    }
}

/// Takes from the session each change that another may have made.
pub fn discount(context: &Context, root: &SessionRow, spans: &mut [Interval]) -> Result<()> {
    let mut spans: Vec<_> =
        spans.iter_mut().filter(|span| !span.occasion.rewrites_files()).collect();
    spans.retain(|span| !span.change.files.is_empty() || !span.change.folders.is_empty());
    let from = spans.iter().map(|span| span.since).min();
    let until = spans.iter().map(|span| span.until).max();
    let Some((from, until)) = from.zip(until) else { return Ok(()) };
    let mut rivals = hooked(context, root, from, until)?;
    let tops = HashSet::from_iter(spans.iter().map(|span| span.top.as_str()));
    rivals.extend(logged(context, root, &tops, from, until.plus_millis(LOG_MARGIN_MS))?);
    for span in spans {
        let mut files = std::mem::take(&mut span.change.files);
        let mut folders = std::mem::take(&mut span.change.folders);
        for rival in &rivals {
            if !rival.overlaps(span, if rival.is_seen { 0 } else { LOG_MARGIN_MS }) {
                continue;
            }
            for file in files.iter_mut().chain(&mut folders) {
                if !matches!(file.owner, Owner::Commits | Owner::OtherSession)
                    && let Some(owner) = rival.claim(span, file)
                {
                    file.owner = owner;
                    span.rivals.insert(rival.session_id.clone());
                }
            }
        }
        span.change.files = files;
        span.change.folders = folders;
    }
    Ok(())
}

/// Until when a call can have run whose end is not on record.
fn last_sign(context: &Context, row: &SessionRow, state: &State) -> Timestamp {
    let is_alive = state.is_working() && state.life.presence() != Some(Presence::Gone);
    if is_alive { context.now() } else { row.active_at }
}

/// Those of sessions that have snapshots of their own.
fn hooked(
    context: &Context,
    root: &SessionRow,
    from: Timestamp,
    until: Timestamp,
) -> Result<Vec<Rival>> {
    let store = &context.store;
    let mut rivals = Vec::new();
    for row in store.busy_snapshots(root.key, from, until)? {
        let session = store.root_of(store.session_by_key(row.session)?)?;
        if session.key == root.key {
            continue;
        }
        let end = match row.runs_until {
            Some(end) => end,
            None => {
                let end = last_sign(context, &session, &store.state(&session)?);
                end.min(session.active_at.plus_millis(LONGEST_SILENT_CALL_MS))
            }
        };
        let calls = row.activity.calls_in(&row.top);
        rivals.extend(calls.map(|call| Rival::new(&session.id, call, row.taken_at, end, true)));
    }
    Ok(rivals)
}

/// Those of sessions that are known only from their events.
fn logged(
    context: &Context,
    root: &SessionRow,
    tops: &HashSet<&str>,
    from: Timestamp,
    until: Timestamp,
) -> Result<Vec<Rival>> {
    let store = &context.store;
    let earliest = from.minus_millis(LONGEST_SILENT_CALL_MS);
    let mut rivals = Vec::new();
    for session in store.live_sessions(Some(earliest))? {
        let is_then = session.active_at >= earliest
            && store.began_at(session.key)?.is_some_and(|at| at <= until);
        if session.key == root.key || !is_then || is_followed_in(context, session.key, tops)? {
            continue;
        }
        for member in
            store.family_rows(session.clone())?.iter().filter(|it| it.active_at >= earliest)
        {
            let state = store.state(member)?;
            let Some(site) = &state.about.site else { continue };
            let events = store.call_events(member.key, 0, until)?;
            let open_until = last_sign(context, member, &state);
            for (at, call) in
                events.iter().enumerate().filter(|(_, it)| it.event.kind.call().is_some())
            {
                let end = end_of(call, &events[at + 1..]).unwrap_or(open_until).max(call.ts);
                if end.plus_millis(LOG_MARGIN_MS) < from {
                    continue;
                }
                let mut call = [call.clone()];
                context.restore(&mut call)?;
                let Some(writes) = calls::writes_of_stored(&call[0]) else { continue };
                let mut open = calls::locate(context, &writes, &site.real);
                // From a folder of a tree it can reach all of that.
                for folder in &mut open.tops {
                    *folder = store.site(folder)?.top;
                }
                open.tops
                    .retain(|folder| tops.iter().any(|top| Path::new(folder).starts_with(top)));
                rivals.push(Rival::new(&session.id, &open, call[0].ts, end, false));
            }
        }
    }
    Ok(rivals)
}

fn is_followed_in(context: &Context, session: SessionKey, tops: &HashSet<&str>) -> Result<bool> {
    for top in tops {
        let latest = context.store.latest_snapshot_in(session, top, false)?;
        if latest.is_none_or(|row| row.snapshot.notes.is_empty()) {
            return Ok(false);
        }
    }
    Ok(true)
}

/// The time of a call's result, or else of its turn's end.
fn end_of(call: &Envelope, later: &[Envelope]) -> Option<Timestamp> {
    let id = &call.event.kind.call()?.tool_call_id;
    let ends_it = |envelope: &&Envelope| match &envelope.event.kind {
        Kind::ToolResult(answer) | Kind::ToolOutcome(answer) => {
            id.is_none() || answer.tool_call_id == *id
        }
        Kind::TurnEnd(_) => true,
        _ => false,
    };
    later.iter().find(ends_it).map(|envelope| envelope.ts)
}
