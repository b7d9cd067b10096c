//! Sends alerts over the network, again after an outage, and carries out what is decided on the phone.
//!
//! The courier is a process of its own that lives while it has work, so none of this needs the daemon or a waiting hook.

use std::collections::VecDeque;
use std::path::Path;
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use super::Actor;
use super::decide::{Approval, answer, approve, deny, settle};
use crate::app::alerts::{self, Alert, Button, NtfyTopic, outbox};
use crate::app::context::Context;
use crate::app::install::own_command;
use crate::error::{Error, Result};
use crate::model::health::Family;
use crate::model::text::escape;
use crate::os::process;
use crate::store::{LockName, Request};

const ROUND: Duration = Duration::from_millis(250);
const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);

/// Sends the alert, and leaves what remains to the courier.
pub fn alert(context: &Context, alert: &Alert, family: &Family, terminal: Option<&Path>) {
    alert.send(context, family, terminal, summon);
}

fn has_buttons(request: &Request) -> bool {
    !alerts::buttons(request).is_empty()
}

fn awaits_phone(context: &Context) -> Result<bool> {
    Ok(context.setup.config.alerts.ntfy.is_some()
        && context.store.pending_requests()?.iter().any(has_buttons))
}

/// On iOS only the newest notification's buttons work. So once that is decided, the one before is sent again.
#[derive(Default)]
struct NewestRequest {
    newest: Option<String>,
    /// All that were pending at the last look.
    known: Vec<String>,
    /// The newest that had ended then.
    ended: Option<String>,
}

impl NewestRequest {
    fn keep_on_top(&mut self, context: &Context) -> Result<()> {
        let store = &context.store;
        let ids = || {
            Ok::<_, Error>(Vec::from_iter(
                store.pending_requests()?.into_iter().map(|it| it.request_id),
            ))
        };
        let mut pending = ids()?;
        if self.newest.as_ref().is_some_and(|newest| !pending.contains(newest)) {
            // Raising a cap ends the other requests about it.
            settle(context)?;
            pending = ids()?;
        }
        let request = alerts::requests_to_show(context)?.into_iter().rfind(has_buttons);
        let newest = request.as_ref().map(|request| request.request_id.clone());
        let ended = store.ended_requests(None, Some(1))?.pop();
        if let Some(request) = request {
            let has_moved_up = newest != self.newest && self.known.contains(&request.request_id);
            if has_moved_up || ended.as_ref().is_some_and(|it| self.has_passed(it, &request)) {
                let family = store.family(&store.session_by_key(request.session)?)?;
                Alert::asking(&request).send_to_phone(context, &family)?;
            }
        }
        *self = Self { newest, known: pending, ended: ended.map(|it| it.request_id) };
        Ok(())
    }

    /// Whether `ended` has come after `waiting` and gone again, all between two looks.
    fn has_passed(&self, ended: &Request, waiting: &Request) -> bool {
        let id = &ended.request_id;
        let is_unseen = self.ended.as_ref() != Some(id) && !self.known.contains(id);
        is_unseen && has_buttons(ended) && ended.created_at > waiting.created_at
    }
}

fn has_work(context: &Context) -> Result<bool> {
    Ok(awaits_phone(context)? || context.store.has_unsent_alerts()?)
}

/// Starts the courier, if it has work and is not running.
pub fn summon(context: &Context) -> Result<()> {
    if !alerts::has_channel(&context.setup)
        || !context.may_enforce()
        || !has_work(context)?
        || context.store.is_locked(LockName::Courier)?
    {
        return Ok(());
    }
    if process::is_sb_command() {
        return process::start_detached(&own_command(&context.setup, &["alerts", "deliver"])?, &[]);
    }
    // A program that uses the library is no `sb` that could be started again.
    let setup = context.setup.clone();
    std::thread::spawn(move || setup.open().and_then(|context| run(&context)));
    Ok(())
}

/// Returns when nothing is left to send or to be decided.
pub fn run(context: &Context) -> Result<()> {
    // Work that comes as the lock is let go is seen here, or else by whoever brought it.
    while has_work(context)? {
        let Some(_only_one) = context.store.claim(LockName::Courier)? else { break };
        let mut presses = None;
        let mut undecided = VecDeque::new();
        let mut newest = NewestRequest::default();
        let mut next_try = Instant::now();
        let mut pause = FIRST_PAUSE;
        while has_work(context)? {
            if presses.is_none() && awaits_phone(context)? {
                presses = Some(listen(NtfyTopic::of(&context.setup).map_err(Error::Invalid)?));
            }
            if presses.is_some()
                && let Err(fault) = newest.keep_on_top(context)
                && !fault.may_pass()
            {
                tracing::error!("alerts: {fault}");
            }
            match &presses {
                Some(presses) => undecided.extend(presses.recv_timeout(ROUND)),
                None => std::thread::sleep(ROUND),
            }
            context.check_in_place()?;
            // A press that must be tried again keeps the later ones waiting.
            while let Some((button, request)) = undecided.front()
                && decide(context, *button, request).unwrap_or_else(|fault| !fault.may_pass())
            {
                undecided.pop_front();
            }
            if Instant::now() >= next_try {
                match settle(context).and_then(|()| outbox::send_late(context)) {
                    Err(fault) if !fault.may_pass() => tracing::error!("alerts: {fault}"),
                    _ => {}
                }
                next_try = Instant::now() + pause;
                pause = LONGEST_PAUSE.min(2 * pause);
            }
        }
    }
    Ok(())
}

/// It reads from the start of what the server has kept, since a button may have been pressed already.
fn listen(topic: NtfyTopic) -> Receiver<(Button, String)> {
    let (presses, pressed) = mpsc::channel();
    std::thread::spawn(move || {
        let mut since = "all".to_owned();
        let mut pause = FIRST_PAUSE;
        // An empty id names no request, and only shows whether anyone still listens.
        while presses.send((Button::Deny, String::new())).is_ok() {
            match topic.listen(&mut since, |button, request| drop(presses.send((button, request))))
            {
                Ok(()) => pause = FIRST_PAUSE,
                Err(cause) if pause == FIRST_PAUSE => {
                    tracing::warn!("ntfy cannot be read: {}", escape(&cause))
                }
                Err(_) => {}
            }
            std::thread::sleep(pause);
            pause = LONGEST_PAUSE.min(2 * pause);
        }
    });
    pressed
}

/// Returns false if it must be tried again.
fn decide(context: &Context, button: Button, request_id: &str) -> Result<bool> {
    let pending = context.store.pending_requests()?;
    let Some(request) = pending.iter().find(|request| request.request_id == request_id) else {
        return Ok(true);
    };
    let mut first = button;
    if button != Button::Deny {
        // A denial that was pressed before it may still be on its way here.
        let topic = NtfyTopic::of(&context.setup).map_err(Error::Invalid)?;
        let Ok(stored) = topic.first_press(request_id) else {
            std::thread::sleep(FIRST_PAUSE);
            return Ok(false);
        };
        first = stored.unwrap_or(button);
    }
    let actor = Actor { name: "phone".into(), via: "phone" };
    let label = alerts::buttons(request).into_iter().find(|(offered, _)| *offered == first);
    match (first, label) {
        (_, None) => return Ok(true),
        (Button::Approve, _) => approve(context, request_id, &actor, &Approval::default())?,
        (Button::Deny, _) => deny(context, request_id, &actor, None)?,
        (_, Some((_, label))) => answer(context, request_id, &actor, &[label])?,
    };
    Ok(true)
}
