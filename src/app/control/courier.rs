//! Sends alerts over the network, again after an outage, and carries out what is decided on the phone.
//!
//! The courier is a process of its own that lives while it has work, so none of this needs the daemon or a waiting hook.

use std::collections::VecDeque;
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use super::ntfy::{Button, NtfyTopic};
use super::{Channel, DeliveryFailure, Letter};
use crate::app::context::{Context, Setup};
use crate::app::control::Actor;
use crate::app::control::decide::{Approval, approve, deny, settle};
use crate::app::install::own_command;
use crate::error::{Error, Result};
use crate::model::text::escape;
use crate::os::process;
use crate::store::{LockName, RequestKind, RequestStatus, Write};

const ROUND: Duration = Duration::from_millis(250);
const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
/// An alert that is older is no longer news.
const KEPT_MS: u64 = 24 * 3_600_000;

/// Tries once, and leaves the rest to the courier.
pub(super) fn send(setup: &Setup, channel: Channel, letter: &Letter) {
    let is_late = !is_done(channel, channel.post(setup, letter));
    let hand_over = || {
        let context = setup.open()?;
        if is_late {
            context
                .store
                .write(Write::Durable, || context.store.post_later(channel.as_str(), letter))?;
        }
        summon(&context)
    };
    if (is_late || channel == Channel::Ntfy && letter.can_be_decided)
        && let Err(fault) = hand_over()
    {
        tracing::error!("alerts: {fault}");
    }
}

fn is_done(channel: Channel, outcome: Result<(), DeliveryFailure>) -> bool {
    match outcome {
        Ok(()) => {}
        Err(DeliveryFailure::Refusal(cause)) => {
            tracing::error!("{channel} refused an alert: {}", escape(&cause))
        }
        Err(DeliveryFailure::Outage(cause)) => {
            tracing::warn!("an alert waits for {channel}: {}", escape(&cause));
            return false;
        }
    }
    true
}

fn awaits_phone(context: &Context) -> Result<bool> {
    let has_buttons = |kind| !matches!(kind, RequestKind::Question | RequestKind::Attached);
    Ok(context.setup.config.alerts.ntfy.is_some()
        && context
            .store
            .pending_requests()?
            .iter()
            .any(|request| has_buttons(request.question.kind)))
}

fn has_work(context: &Context) -> Result<bool> {
    Ok(awaits_phone(context)? || context.store.has_unsent_alerts()?)
}

/// Starts the courier, if it has work and is not running.
pub fn summon(context: &Context) -> Result<()> {
    let is_wanted = Channel::ALL.iter().any(|channel| channel.address(&context.setup).is_some());
    if !is_wanted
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
        let mut next_try = Instant::now();
        let mut pause = FIRST_PAUSE;
        while has_work(context)? {
            if presses.is_none() && awaits_phone(context)? {
                presses = Some(listen(NtfyTopic::of(&context.setup).map_err(Error::Invalid)?));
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
                match settle(context).and_then(|()| send_late(context)) {
                    Err(fault) if !fault.may_pass() => tracing::error!("alerts: {fault}"),
                    _ => {}
                }
                (next_try, pause) = (Instant::now() + pause, LONGEST_PAUSE.min(2 * pause));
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

fn is_pending(context: &Context, request_id: &str) -> Result<bool> {
    match context.store.find_request(request_id) {
        Err(Error::NotFound(_)) => Ok(false),
        found => found.map(|it| it.request_id == request_id && it.status == RequestStatus::Pending),
    }
}

/// Returns false if it must be tried again.
fn decide(context: &Context, button: Button, request_id: &str) -> Result<bool> {
    if request_id.is_empty() || !is_pending(context, request_id)? {
        return Ok(true);
    }
    let mut first = button;
    if button == Button::Approve {
        // A denial that was pressed before it may still be on its way here.
        let topic = NtfyTopic::of(&context.setup).map_err(Error::Invalid)?;
        let Ok(stored) = topic.first_press(request_id) else {
            std::thread::sleep(FIRST_PAUSE);
            return Ok(false);
        };
        first = stored.unwrap_or(button);
    }
    let actor = Actor { name: "phone".into(), via: "phone" };
    match first {
        Button::Approve => approve(context, request_id, &actor, &Approval::default())?,
        Button::Deny => deny(context, request_id, &actor, None)?,
    };
    Ok(true)
}

/// In order. A channel that is still out keeps the rest of its own.
fn send_late(context: &Context) -> Result<()> {
    let mut still_out = Vec::new();
    for (id, channel, letter) in context.store.unsent_alerts::<Letter>()? {
        let is_over = letter
            .request_id
            .as_ref()
            .map_or(Ok(false), |it| is_pending(context, it).map(|is| !is))?;
        let is_news = !is_over && context.now().millis_since(letter.at) < KEPT_MS;
        let due = if is_news { Channel::from_word(&channel) } else { None };
        match due {
            Some(channel) if still_out.contains(&channel) => {}
            Some(channel) if !is_done(channel, channel.post(&context.setup, &letter)) => {
                still_out.push(channel)
            }
            _ => context.store.write(Write::Prompt, || context.store.forget_unsent(id))?,
        }
    }
    Ok(())
}
