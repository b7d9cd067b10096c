//! An agent's own permission prompt, question or plan, shown in the queue so that it can be answered there too.

use std::time::Duration;

use super::case::{Ruling, SessionView, act};
use super::gate::POLL;
use super::{Actor, courier};
use crate::app::alerts::Alert;
use crate::app::context::Context;
use crate::error::Result;
use crate::model::call::{CallKind, questions};
use crate::model::event::{Outcome, ToolInput};
use crate::model::text::one_line;
use crate::store::{LockName, Question, Request, RequestKind, RequestStatus, SessionKey};

/// How often the agent is looked at, to see whether its own terminal has had the answer.
const LOOK_EVERY: Duration = Duration::from_millis(250);

/// Waits until the request ends, or until `is_over` gives a reason to withdraw it.
pub fn relay(
    context: &Context,
    session: SessionKey,
    call: &ToolInput,
    mut is_over: impl FnMut() -> Result<Option<&'static str>>,
) -> Result<Request> {
    let _waiting =
        context.store.share(LockName::Waiting(SessionView::read(context, session)?.row.key))?;
    let first_question = questions::read(&call.arguments).into_iter().next();
    let (kind, summary) = match (crate::sources::vocabulary().kind_of(&call.name), first_question) {
        (CallKind::Question, Some(asked)) => {
            (RequestKind::Question, format!("It asks: {}", one_line(&asked.text, 300)))
        }
        (CallKind::Plan, _) => (RequestKind::Plan, "It has a plan for you.".to_owned()),
        _ => (
            RequestKind::AgentPrompt,
            format!("The agent asks for permission to use {}.", call.name),
        ),
    };
    let question = Question {
        tool_call: Some(call.clone()),
        is_held_by_hook: true,
        ..Question::new(kind, &summary)
    };
    let (request, family) =
        act(context, session, |case, ledger| Ok((ledger.ask(question)?, case.family.clone())))?;
    courier::alert(context, &Alert::asking(&request), &family, None);
    let latest = || context.store.find_request(&request.request_id);
    for look in (0..LOOK_EVERY.as_millis() / POLL.as_millis()).rev().cycle() {
        if latest()?.status != RequestStatus::Pending {
            break;
        }
        if let Some(why) = (look == 0).then(&mut is_over).transpose()?.flatten() {
            act(context, session, |_, ledger| {
                if latest()?.status == RequestStatus::Pending {
                    let actor = Actor::policy();
                    let ruling = Ruling::new(Outcome::Withdrawn, &actor, why);
                    ledger.close(&request, ruling, Some(why))?;
                }
                Ok(())
            })?;
        }
        std::thread::sleep(POLL);
    }
    latest()
}
