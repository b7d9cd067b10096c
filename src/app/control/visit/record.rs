//! Stores what a hook call shows that is not known yet. Often that is nothing, and no write is made.

use crate::app::context::Context;
use crate::app::ingest::{self, Recorder};
use crate::error::Result;
use crate::model::event::payload::SessionInfo;
use crate::model::event::{Event, Kind, Origin, Presence, Status};
use crate::model::health::State;
use crate::sources::hooks::{HookCall, Point};
use crate::sources::{Entry, Source};
use crate::store::{LockName, SessionRow, Write};

/// Returns the row of the call's own session.
pub fn record(context: &Context, source: &dyn Source, call: &HookCall) -> Result<SessionRow> {
    let store = &context.store;
    let state_of = |id: &str| store.session(id)?.map(|row| store.state(&row)).transpose();
    let known = state_of(&call.session_id)?;
    let mut events = Vec::from_iter(introduction(context, source, known.as_ref(), call)?);
    for event in &call.events {
        let is_news = if event.session_id == call.session_id {
            known.as_ref().is_none_or(|state| is_news(state, event))
        } else {
            // A helper that keeps no log would never be seen to finish its calls.
            state_of(&event.session_id)?.is_some_and(|state| is_news(&state, event))
        };
        if is_news {
            events.push(event.clone());
        }
    }
    if let Some(state) = &known
        && events
            .iter()
            .all(|event| event.session_id != call.session_id || event.kind.call().is_some())
        && owes_trace(context, state)?
    {
        events.push(Event::of(&call.session_id, Kind::Process(Default::default())));
    }
    if !events.is_empty() {
        store.write(Write::Prompt, || {
            let mut recorder = Recorder::new(context);
            for mut event in events {
                event.seal(crate::sources::vocabulary());
                recorder.record(Entry::new(event, Origin::Hook))?;
            }
            recorder.finish()
        })?;
    }
    store.find_session(&call.session_id)
}

/// Whether the record could take the session for one that no hook reaches.
fn owes_trace(context: &Context, state: &State) -> Result<bool> {
    if state.sight.awaits_trace_of_hook() {
        return Ok(true);
    }
    let store = &context.store;
    let run = context.setup.environment.get("SB_SESSION_ID").or(state.about.parent.as_deref());
    let Some(run) = run.map(|id| store.session(id)).transpose()?.flatten() else {
        return Ok(false);
    };
    Ok(state.sight.hooked_at < store.state(&run)?.life.turn_started_at)
}

fn introduction(
    context: &Context,
    source: &dyn Source,
    known: Option<&State>,
    call: &HookCall,
) -> Result<Option<Event>> {
    let given = &call.info;
    let mut info = match known.filter(|state| state.about.cwd.is_some() || given.cwd.is_none()) {
        None => given.clone(),
        Some(state) => SessionInfo {
            interactive: given.interactive.filter(|given| Some(*given) != state.about.interactive),
            context_window: given
                .context_window
                .filter(|given| Some(*given) != state.stated_context_window()),
            ..SessionInfo::default()
        },
    };
    let known_account = known.and_then(|state| state.about.account.as_ref());
    if known_account.is_none() || call.point == Point::Prompt {
        let log = call.logs.first().map(AsRef::as_ref);
        let account = ingest::account_of_call(source, &context.setup.environment, log);
        info.account = account.filter(|account| Some(account) != known_account);
    }
    let from_words = call
        .agent
        .as_ref()
        .map(|agent| source.permission_flags(&agent.words))
        .filter(|it| !it.is_empty());
    let flags = given.permission_flags.clone().or(from_words.map(Into::into));
    info.permission_flags = flags.filter(|flags| {
        known.is_none_or(|state| *flags != serde_json::json!(state.about.permission_flags))
    });
    // Under `sb run`, the agent's session is part of the run's.
    let lacks_parent = known.is_none_or(|it| it.about.parent.is_none());
    let run = if lacks_parent { context.setup.environment.get("SB_SESSION_ID") } else { None };
    if let Some(run) = run
        .filter(|run| *run != call.session_id)
        .map(|run| context.store.session(run))
        .transpose()?
        .flatten()
    {
        info.parent_session_id =
            context.store.is_locked(LockName::Runner(run.key))?.then_some(run.id);
    }
    Ok((info != SessionInfo::default())
        .then(|| Event::of(&call.session_id, Kind::Session(Box::new(info)))))
}

fn is_news(state: &State, event: &Event) -> bool {
    match &event.kind {
        Kind::ToolCall(call) => {
            state.calls.recent.iter().all(|known| known.id != call.tool_call_id)
        }
        Kind::SessionState(_) => state.life.phase != Status::Running,
        Kind::TurnEnd(_) => state.life.phase == Status::Running,
        Kind::Process(process) if process.presence == Some(Presence::Busy) => {
            let known = state.life.sighting.as_ref().and_then(|seen| seen.process.as_ref());
            let is_another = process.process.as_ref().is_some_and(|id| Some(id) != known);
            is_another || state.life.presence() == Some(Presence::Gone)
        }
        _ => true,
    }
}
