//! What the policy says of one tool call, before it runs.

use super::case::{ControlTx, Ruling, SessionView};
use super::{Actor, self_service};
use crate::app::context::Context;
use crate::error::Result;
use crate::model::event::payload::ToolAnswer;
use crate::model::event::{Kind, Outcome, ToolInput, stable_hash};
use crate::model::policy::{Place, ReadCall, Setting, Verdict};
use crate::sources::vocabulary;
use crate::store::{Question, RequestKind, RequestStatus};

/// More approvals than an agent can have between announcing a call and running it.
const RECENT_REQUESTS: usize = 128;

/// A call that may not simply run.
#[derive(Clone)]
pub struct Objection {
    pub call: ToolInput,
    /// Tells this call from any other, so that an approval of it covers nothing else.
    pub key: String,
    /// None if it is refused without asking.
    pub asks: Option<RequestKind>,
    pub reason: String,
}

pub fn objection(context: &Context, case: &SessionView, call: &ToolInput, occasion: &str) -> Option<Objection> {
    let home = context.setup.environment.home.as_deref().and_then(|home| home.to_str());
    let place = Place { cwd: case.state().about.cwd.as_deref(), top: None, home };
    let read = ReadCall::new(call, place, vocabulary());
    let verdict = case.policy.rules.verdict(&read).filter(|_| case.policy.is_on(Setting::Enabled));
    let (asks, reason) = match (verdict, self_service::command_in(&read)) {
        (Some(verdict @ Verdict::Deny(_)), _) => (None, verdict.to_string()),
        (_, Some(command)) => {
            let reason = format!("The agent wants to run `{command}`, which could lift its own limits.");
            (Some(RequestKind::SelfService), reason)
        }
        (Some(verdict), None) => (Some(RequestKind::ToolRule), verdict.to_string()),
        (None, None) => return None,
    };
    let key = format!("{}-{:08x}", read.memory(), stable_hash(&[occasion]) >> 32);
    Some(Objection { call: call.clone(), key, asks, reason })
}

/// The part of a call's key that is the same whenever that call is made.
pub fn memory_in(key: &str) -> &str {
    key.split_once('-').map_or(key, |(memory, _)| memory)
}

/// The calls that a cooperative agent has announced and not yet run, each with its `seq`.
pub fn open_calls(context: &Context, case: &SessionView) -> Result<Vec<(i64, ToolInput)>> {
    let announced = case.state().calls.open().filter_map(|call| context.store.event(call.seq).transpose());
    let mut envelopes = announced.collect::<Result<Vec<_>>>()?;
    context.restore(&mut envelopes)?;
    let input = |envelope: crate::Envelope| {
        let Kind::ToolCall(call) = envelope.event.kind else { return None };
        let name = call.tool().to_owned();
        Some((
            envelope.seq,
            ToolInput { name, tool_call_id: call.tool_call_id, arguments: call.arguments.unwrap_or_default() },
        ))
    };
    Ok(envelopes.into_iter().filter_map(input).collect())
}

/// The first objection to those calls that no approval has met.
pub fn objection_to_open_calls(context: &Context, case: &SessionView) -> Result<Option<Objection>> {
    let calls = open_calls(context, case)?;
    let mut objections =
        calls.iter().filter_map(|(seq, call)| objection(context, case, call, &seq.to_string())).peekable();
    if objections.peek().is_none() {
        return Ok(None);
    }
    let mut approved = context.store.ended_requests(Some(case.row.key), Some(RECENT_REQUESTS))?;
    approved.retain(|request| request.status == RequestStatus::Approved);
    Ok(objections.find(|it| !approved.iter().any(|request| request.question.call_key.as_ref() == Some(&it.key))))
}

impl Objection {
    pub fn question(&self, kind: RequestKind, is_held_by_hook: bool) -> Question {
        let (tool_call, call_key) = (Some(self.call.clone()), Some(self.key.clone()));
        Question { tool_call, call_key, is_held_by_hook, ..Question::new(kind, &self.reason) }
    }

    /// Records the refusal. An agent with a hook reports the call's end itself.
    pub fn refuse(&self, ledger: &mut ControlTx<'_>, ends_call: bool) -> Result<()> {
        ledger.rule(&Ruling::new(Outcome::Refused, &Actor::policy(), &self.reason))?;
        let answer = ToolAnswer {
            tool_call_id: self.call.tool_call_id.clone(),
            name: Some(self.call.name.clone()),
            denied_by: Some("sb".into()),
            result: Some(self.reason.clone().into()),
            ..ToolAnswer::default()
        };
        if ends_call { ledger.observe(Kind::ToolResult(answer)) } else { Ok(()) }
    }
}
