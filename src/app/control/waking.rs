//! Waits beside an idle agent, and wakes it when a message comes.
//!
//! Most agents are only told to start a turn. The hook at its start then delivers the message, so that happens once.

use std::os::unix::process::parent_id;
use std::time::{Duration, Instant};

use super::case::SessionView;
use super::messages;
use super::visit::Print;
use crate::app::context::Context;
use crate::error::{Error, Result};
use crate::model::event::Presence;
use crate::os::process::ProcessId;
use crate::sources::hooks::{HookCall, Hooks, Woken};
use crate::store::{ChangeWatch, LockName, SessionKey, SessionRow};

const POLL: Duration = Duration::from_millis(250);
const LOOK_AT_THE_AGENT: Duration = Duration::from_secs(2);
/// The call that makes the session runs beside this one.
const LONGEST_WAIT_FOR_SESSION: Duration = Duration::from_secs(20);
/// Until then, the hook at the turn's end may still deliver the message itself.
const AFTER_TURN_MS: u64 = 2000;
const LONGEST_WAIT: Duration = Duration::from_secs(7 * 86_400);

/// Returns once the agent has been woken, or is gone, or has another call that listens for it.
pub fn listen(
    context: &Context,
    hooks: &dyn Hooks,
    call: &HookCall,
    print: Print<'_>,
) -> Result<Option<Woken>> {
    let store = &context.store;
    let started = Instant::now();
    let parent = parent_id();
    let Some((row, session)) = find_mailbox(context, call)? else { return Ok(None) };
    let Some(_only_one) = store.claim(LockName::Listener(session))? else { return Ok(None) };
    let mut changes = ChangeWatch::default();
    let mut has_mail = false;
    let mut looked_at = Instant::now();
    while started.elapsed() < LONGEST_WAIT {
        std::thread::sleep(POLL);
        if changes.has_changed(store)? {
            has_mail = !store.queued_messages(session)?.is_empty();
        }
        if !has_mail && looked_at.elapsed() < LOOK_AT_THE_AGENT {
            continue;
        }
        looked_at = Instant::now();
        let life = store.state(&row)?.life;
        let seen =
            life.sighting.as_ref().and_then(|seen| ProcessId::parse(seen.process.as_deref()?));
        let agent = call.agent.as_ref().map(|agent| agent.id.clone()).or(seen).map(|id| id.find());
        let is_gone = agent.as_ref().map_or(parent_id() != parent, Option::is_none);
        if is_gone || life.presence() == Some(Presence::Gone) {
            break;
        }
        if has_mail && is_ready(&SessionView::read(context, session)?) {
            let words = agent.flatten().map(|process| process.words()).unwrap_or_default();
            return wake(context, session, hooks, call, &words, print);
        }
    }
    Ok(None)
}

fn find_mailbox(context: &Context, call: &HookCall) -> Result<Option<(SessionRow, SessionKey)>> {
    let deadline = Instant::now() + LONGEST_WAIT_FOR_SESSION;
    while Instant::now() < deadline {
        if let Some(row) = context.store.session(&call.session_id)? {
            return Ok(messages::mailbox(context, &row)?.map(|session| (row, session)));
        }
        std::thread::sleep(POLL);
    }
    Ok(None)
}

/// A stopped session is never woken: its agent would take the new turn for a person's.
fn is_ready(case: &SessionView) -> bool {
    let life = &case.family.conversation().life;
    let is_settled = life.turn_ended_at.is_none_or(|at| case.now.millis_since(at) >= AFTER_TURN_MS);
    !life.phase.is_active() && is_settled && !case.state().hold_state.is_stopped()
}

fn wake(
    context: &Context,
    session: SessionKey,
    hooks: &dyn Hooks,
    call: &HookCall,
    agent: &[String],
    print: Print<'_>,
) -> Result<Option<Woken>> {
    let woken = hooks.wake(call, agent).map_err(Error::Invalid)?;
    if woken == Woken::ByTheMessage {
        messages::deliver(context, session, messages::ROOM_IN_REPLY, |messages| {
            let Some(reply) = hooks.message(call, &messages::in_words(&messages)) else {
                return Ok(false);
            };
            print(&reply).map(|()| true).map_err(Error::file("write to", "the agent".as_ref()))
        })?;
    }
    Ok(Some(woken))
}
