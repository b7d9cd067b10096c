//! Freezes and thaws the processes under `sb run`.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use super::case::{SessionView, act};
use crate::app::context::Context;
use crate::error::Result;
use crate::model::event::payload::GateVisit;
use crate::os::process::{self, ProcessId, Running, Signal};
use crate::store::{LockName, SessionKey};

/// A process that waits on a disk takes a signal only afterwards.
const LONGEST_WAIT: Duration = Duration::from_millis(500);

/// Stops everything below this process. It is done under the write lock, so that nothing is
/// frozen while it holds that.
pub fn freeze(context: &Context, session: SessionKey) -> Result<()> {
    act(context, session, |_, ledger| {
        let (mut stopped, deadline) = (HashSet::new(), Instant::now() + LONGEST_WAIT);
        // A process may have forked just before it was stopped, so look until there is no news.
        loop {
            let mut moving = process::descendants(std::process::id());
            moving.retain(|process| process.is_alive() && !process.is_stopped() && !is_sb(process));
            let mut has_news = false;
            for process in moving.iter().filter(|process| stopped.insert(process.id.clone())) {
                context.store.note_frozen(session, &process.id.to_string())?;
                has_news |= process.id.signal(Signal::STOP);
            }
            if moving.is_empty() || !has_news && Instant::now() >= deadline {
                return ledger.note_gate(GateVisit { stopped: Some(true), ..GateVisit::default() });
            }
            std::thread::sleep(Duration::from_millis(1));
        }
    })
}

/// A hook, `sb emit` or `sb gate`, which may hold one of the store's other locks.
fn is_sb(process: &Running) -> bool {
    let words = process.words();
    process::program_name(&words) == "sb" && words.iter().any(|word| ["hook", "emit", "gate"].contains(&word.as_str()))
}

/// Children go first, so that no parent wakes to find one stopped.
pub fn thaw(context: &Context, session: SessionKey) -> Result<()> {
    for process in context.store.frozen(session).iter().rev().filter_map(|id| ProcessId::parse(id)) {
        process.signal(Signal::CONT);
    }
    context.store.forget_frozen(session)
}

/// Does for a runner that was killed what it would have done with the processes that it froze.
pub fn tend_orphans(context: &Context) -> Result<()> {
    let store = &context.store;
    for session in store.frozen_sessions() {
        let Some(_runners_place) = store.try_own(LockName::Runner(session))? else { continue };
        let hold_state =
            SessionView::read(context, session).map(|case| case.family.state.hold_state).unwrap_or_default();
        if hold_state.is_cancelled {
            for process in store.frozen(session).iter().filter_map(|id| ProcessId::parse(id)) {
                process.signal(Signal::TERM);
            }
        }
        if hold_state.is_cancelled || !hold_state.is_stopped() || context.is_switched_off() {
            thaw(context, session)?;
        }
    }
    Ok(())
}
