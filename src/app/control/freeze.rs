//! Freezes, thaws and ends the processes under `sb run`, also after their runner is gone.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use super::case::SessionView;
use crate::app::context::{Context, Setup};
use crate::error::{Error, Result};
use crate::os::platform::Platform;
use crate::os::process::{self, ProcessId, Running, Signal};
use crate::os::system::is_own_name;
use crate::store::{LockName, SessionKey, SessionRow};

/// A process that waits on a disk takes a signal only afterwards.
const LONGEST_WAIT: Duration = Duration::from_millis(500);
/// How long a command that was asked to end may take before it is killed.
pub const GRACE: Duration = Duration::from_secs(5);
pub const SESSION_VARIABLE: &str = "SB_SESSION_ID";
pub const STATE_VARIABLE: &str = "SB_COCKPIT_DIR";

/// All that a runner has started.
#[derive(Clone)]
pub struct Tree {
    /// Where orphans do not come back to the runner: what finds them by the variables that they inherited.
    orphans: Option<(Setup, String)>,
}

impl Tree {
    pub fn of_this_process(setup: &Setup, session_id: &str) -> Self {
        Self {
            orphans: (!Platform::own().adopt_orphans())
                .then(|| (setup.clone(), session_id.to_owned())),
        }
    }

    /// Parents come before their children.
    pub fn processes(&self) -> Vec<Running> {
        let mut found = process::descendants(std::process::id());
        let Some((setup, session_id)) = &self.orphans else { return found };
        for orphan in marked(setup, Some(session_id)) {
            if orphan.id.pid != std::process::id()
                && found.iter().all(|known| known.id != orphan.id)
            {
                let mut family =
                    [vec![orphan.clone()], process::descendants(orphan.id.pid)].concat();
                family.retain(|it| found.iter().all(|known| known.id != it.id));
                found.extend(family);
            }
        }
        found
    }
}

/// Stops the whole tree. `note` is told of each before it is stopped.
pub fn freeze(tree: &Tree, mut note: impl FnMut(&ProcessId)) {
    let mut stopped = HashSet::new();
    let deadline = Instant::now() + LONGEST_WAIT;
    // A process may have forked just before it was stopped, so look until there is no news.
    loop {
        let mut moving = tree.processes();
        moving.retain(|process| process.is_alive() && !process.is_stopped() && !is_sb(process));
        let mut has_news = false;
        for process in moving.iter().filter(|process| stopped.insert(process.id.clone())) {
            note(&process.id);
            has_news |= process.id.signal(Signal::STOP);
        }
        if moving.is_empty() || !has_news && Instant::now() >= deadline {
            return;
        }
        std::thread::sleep(Duration::from_millis(1));
    }
}

/// A hook, `sb emit`, `sb gate` or the courier of alerts, which may hold one of the store's other locks.
fn is_sb(process: &Running) -> bool {
    let words = process.words();
    words.iter().any(|word| ["hook", "emit", "gate", "alerts"].contains(&word.as_str()))
        && (is_own_name(process::program_name(&words)) || process.runs_own_program())
}

/// Children go first, so that no parent wakes to find one stopped.
pub fn thaw(frozen: &[ProcessId]) {
    for process in frozen.iter().rev() {
        process.signal(Signal::CONT);
    }
}

fn parsed(ids: Vec<String>) -> Vec<ProcessId> {
    ids.iter().filter_map(|id| ProcessId::parse(id)).collect()
}

/// Whatever was started under a run of this state folder, by the variables that it inherited.
fn marked(setup: &Setup, session_id: Option<&str>) -> Vec<Running> {
    let is_marked = |process: &Running| {
        let variables = process.variables();
        let value = |name: &str| {
            variables.iter().find_map(|variable| variable.strip_prefix(name)?.strip_prefix('='))
        };
        value(STATE_VARIABLE) == setup.paths.state_dir.to_str()
            && value(SESSION_VARIABLE)
                .is_some_and(|id| session_id.is_none_or(|wanted| wanted == id))
    };
    process::list().into_iter().filter(is_marked).collect()
}

/// For `sb off`, which must work when no record of what was frozen is left.
pub fn thaw_all(setup: &Setup) {
    let marked = marked(setup, None)
        .into_iter()
        .flat_map(|it| [process::descendants(it.id.pid), vec![it]])
        .flatten();
    thaw(&Vec::from_iter(marked.filter(Running::is_stopped).map(|process| process.id)));
}

/// Asks all that `find` gives to end, and kills what has not by `kill_at`. Returns what survives.
pub fn end_all(find: impl Fn() -> Vec<Running>, kill_at: Instant) -> Vec<Running> {
    let mut asked = HashSet::new();
    let give_up_at = kill_at.max(Instant::now()) + 2 * LONGEST_WAIT;
    loop {
        let mut alive = find();
        alive.retain(|process| process.is_alive() && process.id.pid != std::process::id());
        if alive.is_empty() || Instant::now() >= give_up_at {
            return alive;
        }
        for Running { id, .. } in alive {
            if Instant::now() >= kill_at {
                id.signal(Signal::KILL);
            } else if asked.insert(id.clone()) {
                id.signal(Signal::TERM);
                id.signal(Signal::CONT);
            }
        }
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// `2 processes survive: 41 (sleep), 42 (make)`.
pub fn describe_survivors(survivors: &[Running]) -> String {
    let name = |process: &Running| {
        format!("{} ({})", process.id.pid, process::program_name(&process.words()))
    };
    format!(
        "these processes could not be ended: {}",
        Vec::from_iter(survivors.iter().map(name)).join(", ")
    )
}

/// Ends all that a cancelled run started. Its runner does that if it can, and is given the time.
pub fn end_run(context: &Context, run: &SessionRow) -> Result<()> {
    let store = &context.store;
    let deadline = Instant::now() + 2 * GRACE;
    let recorded = [parsed(store.frozen(run.key)), parsed(store.processes_of(run.key))].concat();
    while store.is_locked(LockName::Runner(run.key))? && Instant::now() < deadline {
        std::thread::sleep(Duration::from_millis(10));
    }
    let find = || {
        let known = recorded
            .iter()
            .filter_map(ProcessId::find)
            .chain(marked(&context.setup, Some(&run.id)));
        known
            .flat_map(|process| [process::descendants(process.id.pid), vec![process]])
            .flatten()
            .collect::<Vec<_>>()
    };
    // What loses its parent on the way must still be found.
    let first: Vec<_> = find().into_iter().map(|process| process.id).collect();
    let survivors = end_all(
        || find().into_iter().chain(first.iter().filter_map(ProcessId::find)).collect(),
        Instant::now() + GRACE,
    );
    store.forget_frozen(run.key)?;
    if survivors.is_empty() {
        return store.note_processes(run.key, &[]);
    }
    Err(Error::Invalid(format!("{} is cancelled, but {}", run.id, describe_survivors(&survivors))))
}

/// Thaws what a runner froze before it was killed, once nothing stops the session any more.
pub fn tend_orphans(context: &Context) -> Result<()> {
    let store = &context.store;
    for session in store.frozen_sessions() {
        let Some(_runners_place) = store.try_own(LockName::Runner(session))? else { continue };
        if !is_stopped(context, session)? || context.is_switched_off() {
            thaw(&parsed(store.frozen(session)));
            store.forget_frozen(session)?;
        }
    }
    Ok(())
}

fn is_stopped(context: &Context, session: SessionKey) -> Result<bool> {
    match SessionView::read(context, session) {
        Err(Error::NotFound(_)) => Ok(false),
        case => Ok(case?.state().hold_state.is_stopped()),
    }
}
