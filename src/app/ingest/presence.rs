//! Records what the agents' processes are doing, whenever that has changed.

use std::collections::HashMap;
use std::path::Path;

use super::{Log, Recorder};
use crate::app::context::Context;
use crate::error::{Error, Result};
use crate::model::event::payload::Process;
use crate::model::event::{Event, Kind, Origin, Presence};
use crate::model::health::Sighting;
use crate::os::process::ProcessId;
use crate::sources::{Entry, SeenProcess};
use crate::store::Write;

/// Returns whether anything changed. Processes say nothing about a time other than now.
pub fn probe_processes(context: &Context, folders: &[Log]) -> Result<bool> {
    if !context.may_enforce() {
        return Ok(false);
    }
    let mut seen: HashMap<String, SeenProcess> = HashMap::new();
    for process in folders.iter().flat_map(|folder| folder.source.processes(&folder.path)) {
        // A resumed session has a live process beside the file of a killed one.
        let rank = |it: &SeenProcess| {
            (it.process.presence != Some(Presence::Gone), it.since, it.process.pid)
        };
        if seen.get(&process.session_id).is_none_or(|known| rank(known) < rank(&process)) {
            seen.insert(process.session_id.clone(), process);
        }
    }
    let store = &context.store;
    if store.read(|| changes(context, &seen))?.is_empty() {
        return Ok(false);
    }
    store.write(Write::Prompt, || {
        let mut recorder = Recorder::new(context);
        for mut event in changes(context, &seen)? {
            event.redact();
            let is_attached = !recorder.state(&event.session_id)?.is_ours();
            recorder.record(Entry::new(
                event,
                if is_attached { Origin::Derived } else { Origin::Probe },
            ))?;
        }
        recorder.finish().map(|_| true)
    })
}

fn changes(context: &Context, seen: &HashMap<String, SeenProcess>) -> Result<Vec<Event>> {
    let store = &context.store;
    let mut events = Vec::new();
    context.caches.sightings.with(|known| {
        known.retain(|id, _| seen.contains_key(id));
        for (id, seen) in seen {
            let Some(row) = store.session(id)? else { continue };
            if known.get(id).is_none_or(|(seq, _)| *seq != row.family_seq) {
                known.insert(id.clone(), (row.family_seq, store.state(&row)?.life.sighting));
            }
            if is_news(known.get(id).and_then(|(_, sighting)| sighting.as_ref()), seen) {
                events.push(Event {
                    ts: seen.since,
                    ..Event::of(id, Kind::Process(seen.process.clone()))
                });
            }
        }
        Ok::<_, Error>(())
    })?;
    for (id, pid_file) in store.sessions_with_process()? {
        // A file that is there but names another session was taken over by `/clear` or `/resume`.
        let is_taken =
            seen.values().any(|other| other.process.pid_file.as_ref() == Some(&pid_file));
        let is_there = || {
            ProcessId::parse(&pid_file)
                .map_or_else(|| Path::new(&pid_file).exists(), |id| id.is_alive())
        };
        if !seen.contains_key(&id) && (is_taken || !is_there()) {
            events.push(Event::of(
                id,
                Kind::Process(Process { presence: Some(Presence::Gone), ..Process::default() }),
            ));
        }
    }
    Ok(events)
}

fn is_news(known: Option<&Sighting>, seen: &SeenProcess) -> bool {
    let process = &seen.process;
    known.is_none_or(|known| {
        let is_same_process = known.pid == process.pid;
        // The file outlives the hook that reported the exit, by a moment.
        let is_stale = known.presence == Presence::Gone
            && is_same_process
            && seen.since.is_some_and(|since| since <= known.at);
        let is_idle_again =
            known.presence == Presence::Idle && seen.since.is_some_and(|since| since > known.at);
        !is_stale
            && (!is_same_process
                || Some(known.presence) != process.presence
                || known.waiting_for != process.waiting_for
                || is_idle_again)
    })
}
