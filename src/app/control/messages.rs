//! The operator's messages to an agent: queued, and then delivered at its next step or taken back.

use super::Actor;
use super::case::{ControlTx, SessionView, act};
use super::decide::{refuse_and_continue, settle_case};
use crate::app::context::Context;
use crate::error::{Error, Result};
use crate::model::event::MessageState;
use crate::model::event::payload::OperatorMessage;
use crate::model::event::stable_hash;
use crate::model::policy::Action;
use crate::sources;
use crate::store::{LockName, SessionKey, SessionRow};

/// Agents cut a hook's text at about 10,000 characters.
const LONGEST_MESSAGE: usize = 8000;
/// So this is the most that one reply carries, with our own words around it.
pub const ROOM_IN_REPLY: usize = 9000;

const SEPARATOR: &str = "\n\n";

/// What a queued message waits for.
pub enum Outlook {
    NextStep,
    Waking,
    NextTurn,
    Resume,
    Budget,
}

pub(super) fn queue(
    case: &SessionView,
    ledger: &mut ControlTx<'_>,
    actor: &Actor,
    text: &str,
) -> Result<String> {
    let text = text.trim().replace("\r\n", "\n");
    if text.is_empty() || text.len() > LONGEST_MESSAGE {
        return Err(Error::Invalid(format!(
            "a message is 1 to {LONGEST_MESSAGE} bytes; put a longer one in a file, and name that"
        )));
    }
    let id = format!(
        "msg_{:012x}",
        stable_hash(&[&case.row.id, &case.row.family_seq.to_string(), &text]) >> 16
    );
    let message_id = Some(id.clone());
    let sent_by = Some(actor.name.clone());
    let message =
        OperatorMessage { message_id, sent_by, text: Some(text), ..OperatorMessage::default() };
    ledger.note_message(message.with_state(MessageState::Queued)).map(|()| id)
}

/// Queues it. A held agent goes on with it in place of its waiting call, unless a budget is exceeded.
pub fn send(
    context: &Context,
    session: SessionKey,
    actor: &Actor,
    text: &str,
) -> Result<(String, Outlook)> {
    settle_case(context, &SessionView::read(context, session)?)?;
    let (id, is_over_budget) = act(context, session, |case, ledger| {
        let about = &case.family.conversation().about;
        let hooks =
            about.agent.as_deref().and_then(sources::named).and_then(|source| source.hooks());
        if !case.state().is_ours()
            || hooks.is_some_and(|hooks| !hooks.capabilities().takes_messages)
        {
            return Err(Error::Invalid(format!(
                "the agent of {} takes no messages from sb; type in its own terminal",
                case.row.id
            )));
        }
        let id = queue(case, ledger, actor, text)?;
        let is_over_budget = case
            .breaches
            .iter()
            .any(|breach| breach.code.is_budget() && breach.action > Action::Warn);
        if !is_over_budget && let Some(request) = case.pending.as_ref() {
            refuse_and_continue(case, ledger, request, actor, Some("a message came in its place"))?;
        }
        Ok((id, is_over_budget))
    })?;
    let case = SessionView::read(context, session)?;
    let outlook = if is_over_budget {
        Outlook::Budget
    } else if case.state().hold_state.is_paused() {
        Outlook::Resume
    } else if case.family.conversation().life.is_working() {
        Outlook::NextStep
    } else if context.store.is_locked(LockName::Listener(session))? {
        Outlook::Waking
    } else {
        Outlook::NextTurn
    };
    Ok((id, outlook))
}

/// Takes back the latest message that is still queued, and returns its text.
pub fn take_back(context: &Context, session: SessionKey) -> Result<String> {
    act(context, session, |case, ledger| {
        let nothing = || Error::Invalid(format!("no message waits for {}", case.row.id));
        let latest = context.store.queued_messages(case.row.key)?.pop().ok_or_else(nothing)?;
        let text = latest.text.clone().unwrap_or_default();
        ledger.note_message(latest.with_state(MessageState::Withdrawn)).map(|()| text)
    })
}

/// Hands to `give`, in order, as many queued messages as fit whole in `room` bytes, and records them as
/// delivered if it returns true. The rest wait for the next step. The write lock is held meanwhile, so that two
/// calls at once never both get one.
pub fn deliver(
    context: &Context,
    session: SessionKey,
    room: usize,
    give: impl FnOnce(Vec<String>) -> Result<bool>,
) -> Result<bool> {
    if !context.may_enforce() || context.store.queued_messages(session)?.is_empty() {
        return Ok(false);
    }
    act(context, session, |_, ledger| {
        let mut batch = Vec::new();
        let mut length = 0;
        for message in context.store.queued_messages(session)? {
            // Redaction may have made it longer than was allowed, and it must still go.
            length +=
                message.text.as_ref().map_or(0, String::len).min(LONGEST_MESSAGE) + SEPARATOR.len();
            if length > room {
                break;
            }
            batch.push(message);
        }
        if batch.is_empty() || !give(batch.iter().filter_map(|it| it.text.clone()).collect())? {
            return Ok(false);
        }
        for message in batch {
            ledger.note_message(message.with_state(MessageState::Delivered))?;
        }
        Ok(true)
    })
}

/// The session at which an agent's messages are queued: its own, or the `sb run` that started it. A subagent has none.
pub fn mailbox(context: &Context, row: &SessionRow) -> Result<Option<SessionKey>> {
    if row.parent.is_none() {
        return Ok(Some(row.key));
    }
    let root = context.store.root_of(row.clone())?;
    let family = context.store.family_for_gate(&root, context.now())?;
    Ok((family.conversation().id == row.id).then_some(root.key))
}

/// The same as [`deliver`], for the session that a hook names.
pub fn deliver_to(
    context: &Context,
    row: &SessionRow,
    room: usize,
    give: impl FnOnce(Vec<String>) -> Result<bool>,
) -> Result<bool> {
    mailbox(context, row)?.map_or(Ok(false), |session| deliver(context, session, room, give))
}

/// What the model reads.
pub fn in_words(messages: &[String]) -> String {
    format!("Message from the operator, sent through sb:\n{}", messages.join(SEPARATOR))
}
