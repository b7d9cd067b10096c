//! What the policy says of one tool call, before it runs.

use super::case::{ControlTx, Ruling, SessionView};
use super::keeping::{self, place};
use super::{Actor, self_service};
use crate::app::context::Context;
use crate::error::Result;
use crate::model::event::payload::ToolAnswer;
use crate::model::event::{Kind, Outcome, ToolInput, stable_hash};
use crate::model::policy::{ReadCall, RuleVerdict, Setting};
use crate::sources::vocabulary;
use crate::store::{Objection, Question, RequestKind, RequestStatus, Write};

/// More approvals than an agent can have between announcing a call and running it.
const RECENT_REQUESTS: usize = 128;

/// `occasion` tells this call from another with the same input.
pub fn objection(
    context: &Context,
    case: &SessionView,
    call: &ToolInput,
    cwd: Option<&str>,
    occasion: &str,
) -> Result<Option<Objection>> {
    let environment = &context.setup.environment;
    let here = place(case.state().about.site.as_ref(), cwd, environment);
    let read = ReadCall::new(call, here, vocabulary());
    let by_place = keeping::rules_by_place(context, case, &read)?.unwrap_or_default();
    let elsewhere: Vec<_> = by_place
        .iter()
        .map(|(site, rules)| {
            (ReadCall::new(call, place(site.as_ref(), here.cwd, environment), vocabulary()), rules)
        })
        .collect();
    let verdict = match &elsewhere[..] {
        _ if !case.policy.is_on(Setting::Enabled) => None,
        [] => case.policy.rules.verdict(&read),
        placed => {
            let verdicts = placed.iter().filter_map(|(read, rules)| rules.verdict(read));
            verdicts.max_by_key(|verdict| matches!(verdict, RuleVerdict::Deny(_)))
        }
    };
    let (asks, reason, rule) = match (verdict, self_service::reason(&read, &context.setup.paths)) {
        (Some(verdict @ RuleVerdict::Deny(rule)), _) => (None, verdict.to_string(), Some(rule)),
        (_, Some(reason)) => (Some(RequestKind::SelfService), reason, None),
        (Some(verdict @ RuleVerdict::Ask(rule)), None) => {
            (Some(RequestKind::ToolRule), verdict.to_string(), Some(rule))
        }
        (Some(verdict), None) => (Some(RequestKind::ToolRule), verdict.to_string(), None),
        (None, None) => return Ok(None),
    };
    let key = format!("{}-{:08x}", read.memory(), stable_hash(&[occasion]) >> 32);
    Ok(Some(Objection {
        call: call.clone(),
        key,
        asks,
        reason,
        rule: rule.map(ToString::to_string),
    }))
}

/// The part of a call's key that is the same whenever that call is made.
pub fn memory_in(key: &str) -> &str {
    key.split_once('-').map_or(key, |(memory, _)| memory)
}

/// Tries the rules on calls that have just been stored, while they are still whole: what is
/// stored of a call may be redacted, or nothing.
pub fn screen_announced(
    context: &Context,
    session_id: &str,
    calls: &[(i64, ToolInput)],
) -> Result<()> {
    let store = &context.store;
    let case = SessionView::read(context, store.find_session(session_id)?.key)?;
    let mut objections = Vec::new();
    for (seq, call) in calls {
        objections.extend(
            objection(context, &case, call, None, &seq.to_string())?
                .map(|objection| (*seq, objection)),
        );
    }
    let mut outdated = store.objections(case.row.key)?;
    outdated.retain(|(seq, _, is_over)| !is_waiting(&case, *seq).unwrap_or(!is_over));
    if objections.is_empty() && outdated.is_empty() {
        return Ok(());
    }
    store.write(Write::Prompt, || {
        for (seq, ..) in outdated {
            store.drop_objection(seq)?;
        }
        for (seq, mut objection) in objections {
            let ToolInput { name, arguments, .. } = &mut objection.call;
            vocabulary().redact_call(name, arguments);
            if objection.asks.is_none() {
                arguments.take();
            }
            store.save_objection(case.row.key, seq, &objection)?;
        }
        Ok(())
    })
}

/// Whether a call is yet to run. None if the fold no longer has it.
fn is_waiting(case: &SessionView, seq: i64) -> Option<bool> {
    let mut calls = case.family.members().into_iter().flat_map(|member| &member.calls.recent);
    calls.find(|call| call.seq == seq).map(|call| call.is_open())
}

/// The calls that a cooperative agent has announced and not yet run, as they are stored.
pub fn open_calls(context: &Context, case: &SessionView) -> Result<Vec<(i64, ToolInput)>> {
    let announced =
        case.state().calls.open().filter_map(|call| context.store.event(call.seq).transpose());
    let mut envelopes = announced.collect::<Result<Vec<_>>>()?;
    context.restore(&mut envelopes)?;
    Ok(envelopes
        .iter()
        .filter_map(|envelope| Some((envelope.seq, envelope.event.kind.call()?.input())))
        .collect())
}

/// The first objection to the announced calls that no approval has met.
pub fn objection_to_open_calls(context: &Context, case: &SessionView) -> Result<Option<Objection>> {
    let is_in_force = |rule: &String| {
        case.policy.has_rules() && case.policy.rules.all().any(|it| it.to_string() == *rule)
    };
    let mut objections = Vec::new();
    for (seq, objection, is_over) in context.store.objections(case.row.key)? {
        if is_waiting(case, seq).unwrap_or(!is_over)
            && objection.rule.as_ref().is_none_or(is_in_force)
        {
            objections.push((seq, objection));
        }
    }
    // A rule may have been set since a call was announced.
    let stored = if case.policy.has_rules() { open_calls(context, case)? } else { Vec::new() };
    for (seq, call) in stored {
        let Some(late) = objection(context, case, &call, None, &seq.to_string())? else { continue };
        if late.rule.is_some()
            && (late.asks.is_none() || objections.iter().all(|(known, _)| *known != seq))
        {
            objections.push((seq, late));
        }
    }
    if objections.is_empty() {
        return Ok(None);
    }
    objections.sort_by_key(|(seq, objection)| (*seq, objection.asks.is_some()));
    let mut approved = context.store.ended_requests(Some(case.row.key), Some(RECENT_REQUESTS))?;
    approved.retain(|request| request.status == RequestStatus::Approved);
    let is_approved = |it: &Objection| {
        it.asks.is_some()
            && approved.iter().any(|request| request.question.call_key.as_ref() == Some(&it.key))
    };
    Ok(objections
        .into_iter()
        .map(|(_, objection)| objection)
        .find(|objection| !is_approved(objection)))
}

pub fn question(objection: &Objection, kind: RequestKind) -> Question {
    let tool_call = Some(objection.call.clone());
    let call_key = Some(objection.key.clone());
    Question { tool_call, call_key, ..Question::new(kind, &objection.reason) }
}

pub fn refuse(ledger: &mut ControlTx<'_>, objection: &Objection) -> Result<()> {
    ledger.rule(&Ruling::new(Outcome::Refused, &Actor::policy(), &objection.reason))
}

/// Ends a call that is not to run. An agent with a hook reports that itself.
pub fn end_call(ledger: &mut ControlTx<'_>, call: &ToolInput, reason: &str) -> Result<()> {
    ledger.observe(Kind::ToolResult(ToolAnswer {
        tool_call_id: call.tool_call_id.clone(),
        name: Some(call.name.clone()),
        denied_by: Some("sb".into()),
        result: Some(reason.into()),
        ..ToolAnswer::default()
    }))
}
