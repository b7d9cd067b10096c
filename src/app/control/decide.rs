//! How a request ends: approved, denied, expired or withdrawn.

use serde_json::json;

use super::case::{ControlTx, Ruling, SessionView, act};
use super::grants::{Grant, grants};
use super::{Actor, attached, freeze};
use crate::app::context::Context;
use crate::app::ingest;
use crate::error::{Error, Result};
use crate::model::call::questions::{self, Answers};
use crate::model::event::{Control, Outcome, Presence};
use crate::model::health::{Breach, Rule, verdict};
use crate::model::policy::{Cap, Layer, Source};
use crate::model::text::figures::counted;
use crate::model::text::secrets::redact;
use crate::os::process::ProcessId;
use crate::sources::Order;
use crate::store::{LockName, Request, RequestKind, RequestStatus, Scope};

const LONGEST_ANSWER: usize = 8000;

/// Raises the breached budgets, or sets the operator's own `limits`, in the session's layer.
/// Returns the changes as JSON and the breaches to forgive, as they stand now.
pub fn forgive(
    case: &SessionView,
    ledger: &ControlTx<'_>,
    asked: &[Breach],
    limits: &Layer,
    actor: &Actor,
) -> Result<(serde_json::Value, Vec<Breach>)> {
    let store = &ledger.context.store;
    let scope = Scope::Session(case.row.id.clone());
    super::check_layer(ledger.context, limits)?;
    let mut layer = store.layer(&scope)?;
    let own_values = layer.values.clone();
    let mut changes = grants(&case.policy, asked, &case.breaches);
    changes.retain(|grant| !limits.values.contains_key(&grant.setting));
    for Grant { setting, to, .. } in &changes {
        layer
            .raised_from
            .extend(case.policy.original(*setting).map(|original| (*setting, original)));
        layer.values.insert(*setting, *to);
    }
    layer.merge(limits);
    // Only what a decision has raised stays above a repository's own limit.
    for setting in
        limits.values.keys().filter(|setting| case.policy.source(**setting) == Source::Repository)
    {
        layer
            .raised_from
            .extend(case.policy.original(*setting).map(|original| (*setting, original)));
    }
    changes.extend(limits.values.iter().map(|(setting, to)| Grant {
        setting: *setting,
        from: case.policy.value(*setting),
        to: *to,
    }));

    let after =
        verdict(&case.family, &case.policy.clone().under(&layer, Source::Session), case.now);
    let is_given = |breach: &&Breach| {
        breach.code.is_budget() && limits.values.contains_key(&breach.code.setting())
    };
    if let Some(breach) = after.iter().find(is_given) {
        let flag = breach.code.setting().flag();
        return Err(Error::Invalid(format!(
            "that limit is already reached. {} Give a higher --{flag}, or leave it out",
            breach.detail
        )));
    }
    // A cap is raised for all sessions, and for its present period alone.
    for cap in changes.iter().filter_map(|grant| Cap::of(grant.setting)) {
        let setting = cap.setting();
        let mut raised = Layer::default();
        raised.values.extend(layer.values.remove_entry(&setting));
        raised.raised_from.extend(layer.raised_from.remove_entry(&setting));
        layer.values.extend(own_values.get(&setting).map(|value| (setting, *value)));
        store.save_layer(&ledger.context.period_of(cap), &raised, case.now, &actor.name)?;
    }
    if !changes.is_empty() || !limits.rules.is_empty() {
        store.save_layer(&scope, &layer, case.now, &actor.name)?;
    }
    // An approval that raises a limit must not be met at once by the early warning of the new one.
    let is_early_warning = |breach: &&Breach| {
        breach.code.is_forgiven_by_name()
            && breach.code != Rule::Unmeasured
            && asked.iter().any(|it| it.code.setting() == breach.code.setting())
    };
    let forgiven = asked.iter().chain(after.iter().filter(is_early_warning)).cloned().collect();
    let changed = changes
        .iter()
        .map(|grant| (grant.setting.name(), json!({"from": grant.from, "to": grant.to})));
    Ok((if changes.is_empty() { serde_json::Value::Null } else { changed.collect() }, forgiven))
}

/// Runs `decide` on a request that is still pending. The first decision wins.
fn decide(
    context: &Context,
    typed: &str,
    decide: impl FnOnce(&SessionView, &mut ControlTx<'_>, &Request) -> Result<Request>,
) -> Result<Request> {
    ingest::notice_sleep(context)?;
    let asked = context.store.find_request(typed)?;
    let case = SessionView::read(context, asked.session)?;
    settle_request(context, &case, &asked)?;
    let decided = act(context, asked.session, |case, ledger| {
        let request = context.store.find_request(&asked.request_id)?;
        if request.status == RequestStatus::Pending {
            return decide(case, ledger, &request);
        }
        let end = &request.resolution;
        let why = end.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
        let by = end.decided_by.as_deref().unwrap_or("someone");
        let via = end.decided_via.as_deref().unwrap_or("policy");
        let at = end.resolved_at.unwrap_or(case.now).utc().format("%F %T UTC");
        Err(Error::Invalid(format!(
            "{} was already {} by {by} ({via}) at {at}{why}",
            request.request_id, request.status
        )))
    })?;
    if asked.question.kind == RequestKind::Attached {
        attached::read_back(context, &case)?;
    }
    super::policies::withdraw_answered(context, &Actor::policy())?;
    freeze::tend_orphans(context).map(|()| decided)
}

/// A reason with no words in it is no reason.
fn given(reason: Option<&str>) -> Option<&str> {
    reason
        .map(|reason| crate::model::text::head(reason.trim(), 4000))
        .filter(|reason| !reason.is_empty())
}

pub fn sentence(verb: &str, actor: &Actor, reason: Option<&str>) -> String {
    format!(
        "{verb} by {}{}",
        actor.name,
        given(reason).map_or(".".to_owned(), |reason| format!(": {reason}"))
    )
}

#[derive(Default)]
pub struct Approval<'a> {
    pub reason: Option<&'a str>,
    /// The operator's own limits, in place of the usual raise.
    pub limits: Layer,
    /// This very call needs no approval again in this session.
    pub remembers: bool,
    pub is_false_alarm: bool,
}

pub fn approve(
    context: &Context,
    request: &str,
    actor: &Actor,
    approval: &Approval<'_>,
) -> Result<Request> {
    let reason = given(approval.reason).or(approval.is_false_alarm.then_some("false alarm"));
    decide(context, request, |case, ledger, request| {
        let question = &request.question;
        let mut limits = approval.limits.clone();
        let mut ruling = Ruling::new(Outcome::Approved, actor, sentence("Approved", actor, reason));
        ruling.is_false_alarm = approval.is_false_alarm;
        if question.kind == RequestKind::Question {
            let id = &request.request_id;
            return Err(Error::Invalid(format!(
                "{id} is a question; answer it with `sb approvals answer {id} ANSWER`"
            )));
        }
        if approval.remembers {
            let key = if question.kind == RequestKind::ToolRule {
                question.call_key.as_deref()
            } else {
                None
            };
            let refusal = || {
                Error::Invalid("only a call that a tool rule asks about can be remembered".into())
            };
            limits
                .rules
                .remembered
                .push(super::screening::memory_in(key.ok_or_else(refusal)?).to_owned());
        }
        if question.kind == RequestKind::Attached {
            if !limits.is_empty() {
                let fix = "deny it, then give them to `sb sessions resume`";
                return Err(Error::Invalid(format!(
                    "its own supervisor takes no limits with an approval; {fix}"
                )));
            }
            attached::send(case, &Order::Approve(&request.request_id))?;
            return ledger.close(request, ruling, reason);
        }
        let (changed, forgiven) = forgive(case, ledger, &question.breaches, &limits, actor)?;
        ledger.close(request, Ruling { changed, ..ruling.about(&forgiven) }, reason)
    })
}

/// Answers the agent's own question, with a label or free text for each part of it.
pub fn answer(
    context: &Context,
    request: &str,
    actor: &Actor,
    typed: &[String],
) -> Result<Request> {
    decide(context, request, |_, ledger, request| {
        let id = &request.request_id;
        let question = &request.question;
        let call =
            if question.kind == RequestKind::Question { question.tool_call.as_ref() } else { None };
        let Some(call) = call else {
            return Err(Error::Invalid(format!(
                "{id} is no question; approve it, or deny it with --reason"
            )));
        };
        let asked = questions::read(&call.arguments);
        if typed.len() != asked.len()
            || typed.iter().any(|it| it.trim().is_empty() || it.len() > LONGEST_ANSWER)
        {
            return Err(Error::Invalid(format!(
                "{id} has {}; give one answer of 1 to {LONGEST_ANSWER} bytes for each, in quotes",
                counted(asked.len() as u64, "question")
            )));
        }
        let answers: Answers =
            asked.iter().zip(typed).map(|(it, typed)| it.understand(&redact(typed))).collect();
        let words = Vec::from_iter(answers.iter().map(|labels| labels.join(", "))).join("; ");
        let ruling =
            Ruling::new(Outcome::Approved, actor, sentence("Answered", actor, Some(&words)));
        let mut answered = ledger.close(request, ruling, given(Some(&words)))?;
        context.store.save_answers(request, &answers)?;
        answered.resolution.answers = Some(answers);
        Ok(answered)
    })
}

/// Ends the turn and pauses the session. The agent's own prompt is only answered no.
pub fn deny(
    context: &Context,
    request: &str,
    actor: &Actor,
    reason: Option<&str>,
) -> Result<Request> {
    decide(context, request, |case, ledger, request| {
        if request.question.kind == RequestKind::Attached {
            attached::send(case, &Order::Deny(&request.request_id))?;
        }
        let ruling = Ruling::new(Outcome::Denied, actor, sentence("Denied", actor, reason));
        // An agent that asks for itself would find the same call waiting after a resume.
        if let Some(call) = &request.question.tool_call
            && request.question.kind.holds()
            && case.state().hold_state.control == Control::Cooperative
        {
            super::screening::end_call(ledger, call, &ruling.reason)?;
        }
        ledger.close(request, ruling.about(&request.question.breaches), given(reason))
    })
}

/// Refuses the one call, and leaves the session running.
pub fn deny_and_continue(
    context: &Context,
    request: &str,
    actor: &Actor,
    reason: Option<&str>,
) -> Result<Request> {
    decide(context, request, |case, ledger, request| {
        refuse_and_continue(case, ledger, request, actor, reason)
    })
}

/// What was held for its behaviour is forgiven. A budget is not, and holds the next step again.
pub(super) fn refuse_and_continue(
    case: &SessionView,
    ledger: &mut ControlTx<'_>,
    request: &Request,
    actor: &Actor,
    reason: Option<&str>,
) -> Result<Request> {
    let question = &request.question;
    if question.kind == RequestKind::Attached {
        return Err(Error::Invalid(
            "its own supervisor takes only a plain denial; leave out --continue".into(),
        ));
    }
    let ruling = Ruling::new(Outcome::Denied, actor, sentence("Denied", actor, reason));
    if let Some(call) = &question.tool_call
        && question.kind.holds()
        && case.state().hold_state.control == Control::Cooperative
    {
        super::screening::end_call(ledger, call, &ruling.reason)?;
    }
    let denied = ledger.close(request, ruling.about(&question.breaches), given(reason))?;
    if question.kind.holds() && case.state().hold_state.pause.is_none() {
        let forgiven: Vec<_> =
            question.breaches.iter().filter(|breach| !breach.code.is_budget()).cloned().collect();
        ledger.rule(
            &Ruling::new(Outcome::Resumed, actor, "It goes on without that call.").about(&forgiven),
        )?;
    }
    Ok(denied)
}

pub fn expire(ledger: &mut ControlTx<'_>, request: &Request, why: &str) -> Result<()> {
    let actor = Actor::policy();
    let question = &request.question;
    let ruling = Ruling::new(Outcome::Expired, &actor, format!("{why} {}", question.summary))
        .about(&question.breaches);
    ledger.close(request, ruling, Some(why))?;
    Ok(())
}

/// Time alone will answer it.
pub fn ends_by_itself(request: &Request) -> bool {
    let breaches = &request.question.breaches;
    !breaches.is_empty() && breaches.iter().all(|breach| breach.code == Rule::Quota)
}

enum Ending {
    Expire,
    Withdraw(&'static str),
}

fn ending(context: &Context, case: &SessionView, request: &Request) -> Result<Option<Ending>> {
    let state = case.state();
    let question = &request.question;
    Ok(if request.status != RequestStatus::Pending || question.kind == RequestKind::Attached {
        None
    } else if request.expires_at.is_some_and(|at| at <= case.now) {
        Some(Ending::Expire)
    } else if ends_by_itself(request)
        && !case.breaches.iter().any(|breach| breach.code == Rule::Quota)
    {
        Some(Ending::Withdraw("The plan's allowance was reset."))
    } else if question.outlives_call {
        None
    } else if question.is_held_by_hook {
        let is_waited_on = context.store.is_locked(LockName::Waiting(case.row.key))?;
        (!is_waited_on).then_some(Ending::Withdraw("The agent stopped waiting."))
    } else {
        let ended_since =
            |hold_seq| state.life.phase.has_ended() && hold_seq < state.life.phase_seq;
        let has_ended = state.hold_state.hold.as_ref().is_some_and(|hold| ended_since(hold.seq));
        // What a killed runner left frozen can still be let go on.
        let is_frozen = || {
            context
                .store
                .frozen(case.row.key)
                .iter()
                .filter_map(|id| ProcessId::parse(id))
                .any(|it| it.is_alive())
        };
        let is_gone = state.life.presence() == Some(Presence::Gone) && !is_frozen();
        (has_ended || is_gone).then_some(Ending::Withdraw("The session ended."))
    })
}

/// Ends a request that is overdue, or on which nothing waits.
fn settle_request(context: &Context, case: &SessionView, request: &Request) -> Result<()> {
    if !context.may_enforce() || ending(context, case, request)?.is_none() {
        return Ok(());
    }
    act(context, case.row.key, |case, ledger| {
        let request = context.store.find_request(&request.request_id)?;
        let actor = Actor::policy();
        match ending(context, case, &request)? {
            Some(Ending::Expire) => expire(ledger, &request, "Nobody answered in time."),
            Some(Ending::Withdraw(why)) => {
                ledger.close(&request, Ruling::new(Outcome::Withdrawn, &actor, why), Some(why))?;
                Ok(())
            }
            None => Ok(()),
        }
    })
}

pub fn settle_case(context: &Context, case: &SessionView) -> Result<()> {
    case.pending.iter().try_for_each(|request| settle_request(context, case, request))
}

/// Settles every pending request, and thaws what a killed runner can no longer.
pub fn settle(context: &Context) -> Result<()> {
    ingest::notice_sleep(context)?;
    let pending = context.store.pending_requests()?;
    let each = |request: &Request| {
        settle_request(context, &SessionView::read(context, request.session)?, request)
    };
    let outcomes: Vec<_> = pending.iter().map(each).collect();
    if context.may_enforce() {
        super::policies::withdraw_answered(context, &Actor::policy())?;
        freeze::tend_orphans(context)?;
        // It is tried again next time, and reading must work on a disk that takes nothing.
        let _ = super::case::complete_guards(context);
        super::snapshots::finish_migration(context)?;
    }
    outcomes.into_iter().collect()
}
