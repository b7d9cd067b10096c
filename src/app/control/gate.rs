//! The gate: the one place where an agent waits for a decision. Hooks and `sb gate` both come here.

use std::path::Path;
use std::time::{Duration, Instant};

use super::case::{ControlTx, Ruling, SessionView, act, act_at_checkpoint};
use super::decide::{expire, settle_case};
use super::enforce::Due;
use super::pause::resume_by_prompt;
use super::screening::{self, Objection};
use super::switch::SWITCHED_OFF;
use super::{Actor, Alert};
use crate::app::context::Context;
use crate::app::ingest::notice_sleep;
use crate::error::Result;
use crate::model::event::payload::GateVisit;
use crate::model::event::{Control, Outcome, Status, ToolInput};
use crate::model::text::shell_word;
use crate::store::{Lock, LockName, Request, RequestStatus, SessionKey};

/// How often a waiting gate looks for a decision. One look costs a few microseconds.
pub const POLL: Duration = Duration::from_millis(5);

/// What the agent is about to do.
#[derive(Clone, Copy)]
pub enum GatePoint<'a> {
    Step,
    Tool(&'a ToolInput),
    Prompt { is_from_person: bool },
}

pub struct GateRequest<'a> {
    pub session: SessionKey,
    /// `Gated` for a hook, `Cooperative` for an agent that asks by itself.
    pub control: Control,
    pub arrival: GatePoint<'a>,
    /// Called when a wait begins. Returns how long the caller can wait, if not for ever.
    pub on_hold: &'a dyn Fn(&Request) -> Option<Duration>,
    /// Whether the caller has been told to stop waiting.
    pub is_cancelled: &'a dyn Fn() -> bool,
    pub terminal: Option<&'a Path>,
}

impl<'a> GateRequest<'a> {
    /// By an agent that asks for itself before a step.
    pub fn cooperative(session: SessionKey, on_hold: &'a dyn Fn(&Request) -> Option<Duration>) -> Self {
        let (control, arrival) = (Control::Cooperative, GatePoint::Step);
        Self { session, control, arrival, on_hold, is_cancelled: &|| false, terminal: None }
    }
}

/// The gate's answer.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Passage {
    /// Go on.
    Open,
    /// Stop: the session is paused, or its request was denied or expired. Holds the reason.
    Closed(String),
    /// Skip the announced call, which a tool rule forbids, and go on. Holds the reason.
    Refused(String),
    /// The wait was given up while this request was still pending.
    TimedOut(String),
}

impl Passage {
    /// A word for it, and why the agent may not simply go on.
    pub(crate) fn explain(self) -> (&'static str, Option<String>) {
        match self {
            Self::Open => ("open", None),
            Self::Closed(reason) => ("closed", Some(reason)),
            Self::Refused(reason) => ("refused", Some(reason)),
            Self::TimedOut(request) => ("timed_out", Some(format!("Gave up waiting; {request} is still pending."))),
        }
    }
}

/// Records that the session can now be held, if that is news.
pub fn enrol(context: &Context, session: SessionKey, control: Control) -> Result<()> {
    act(context, session, |case, ledger| match case.state().hold_state.control < control {
        true => ledger.note_gate(GateVisit { control: Some(control), ..GateVisit::default() }),
        false => Ok(()),
    })
}

struct Gate<'a> {
    context: &'a Context,
    visit: &'a GateRequest<'a>,
    /// Shows other processes that a hook really waits.
    waiting: Option<Lock>,
    /// The key of the call that was approved while this visit waited.
    approved_call: Option<String>,
    /// Unset until the first wait.
    deadline: Option<Option<Instant>>,
}

/// Evaluates the session, acts on its breaches, and waits for as long as it is held.
pub fn pass(context: &Context, visit: &GateRequest<'_>) -> Result<Passage> {
    let mut gate = Gate { context, visit, waiting: None, approved_call: None, deadline: None };
    loop {
        if let Some(passage) = gate.step()? {
            return Ok(passage);
        }
    }
}

impl Gate<'_> {
    fn is_hook(&self) -> bool {
        self.visit.control == Control::Gated
    }

    /// Makes one change or waits for one decision. None: look again.
    fn step(&mut self) -> Result<Option<Passage>> {
        let (context, session) = (self.context, self.visit.session);
        notice_sleep(context)?;
        let case = SessionView::read(context, session)?;
        let hold_state = &case.state().hold_state;
        if !context.may_enforce() || case.state().about.attachment.is_some() {
            let pending = case.pending.as_ref().map(|request| Passage::TimedOut(request.request_id.clone()));
            return Ok(Some(pending.or(closed(&case)).unwrap_or(Passage::Open)));
        }
        if hold_state.control < self.visit.control {
            return enrol(context, session, self.visit.control).map(|()| None);
        }
        if context.is_switched_off() {
            return let_go(context, &case).map(|()| Some(Passage::Open));
        }
        if matches!(self.visit.arrival, GatePoint::Prompt { is_from_person: true }) && hold_state.pause.is_some() {
            return act(context, session, resume_by_prompt).map(|refusal| refusal.map(Passage::Closed));
        }
        if let Some(request) = &case.pending {
            return self.wait(request);
        }
        if let Some(closed) = closed(&case) {
            return self.stand_still().map(|()| Some(closed));
        }
        let (due, objection) = (self.due(&case), self.objection(&case)?);
        if let Some(refused) = objection.as_ref().filter(|it| it.asks.is_none() && !due.stops()) {
            act(context, session, |_, ledger| refused.refuse(ledger, !self.is_hook()))?;
            return Ok(Some(Passage::Refused(refused.reason.clone())));
        }
        if due.is_nothing() && objection.is_none() {
            return Ok(Some(Passage::Open));
        }
        self.show_waiting(case.row.key)?;
        let enforce = |case: &SessionView, ledger: &mut ControlTx<'_>| {
            Ok((self.enforce(case, ledger, objection.as_ref())?, context.store.pending_request(case.row.key)?))
        };
        let (alert, request) = match due.stops() || objection.is_some() {
            true => act_at_checkpoint(context, &case, enforce),
            false => act(context, session, enforce),
        }?;
        alert.iter().for_each(|alert| alert.send(context, case.state(), self.visit.terminal));
        // It may be decided before the next look, and a denial must not be missed.
        request.map_or(Ok(None), |request| self.wait(&request))
    }

    /// A new prompt clears what is known of behaviour, and must be able to ask for a compaction.
    fn due(&self, case: &SessionView) -> Due {
        let is_prompt = matches!(self.visit.arrival, GatePoint::Prompt { .. });
        Due::of(case, true, |breach| !is_prompt || breach.code.is_budget())
    }

    fn objection(&self, case: &SessionView) -> Result<Option<Objection>> {
        Ok(match self.visit.arrival {
            GatePoint::Tool(call) => {
                screening::objection(self.context, case, call, call.tool_call_id.as_deref().unwrap_or_default())
                    .filter(|objection| self.approved_call.as_ref() != Some(&objection.key))
            }
            _ if self.is_hook() || case.policy.rules.is_empty() => None,
            _ => screening::objection_to_open_calls(self.context, case)?,
        })
    }

    fn enforce(
        &self,
        case: &SessionView,
        ledger: &mut ControlTx<'_>,
        objection: Option<&Objection>,
    ) -> Result<Option<Alert>> {
        let due = self.due(case);
        let question = objection.and_then(|objection| Some(objection.question(objection.asks?, self.is_hook())));
        if let Some(question) = question.filter(|_| due.is_nothing() && !case.state().hold_state.is_stopped()) {
            return ledger.ask(question).map(|request| Some(Alert::asking(&request)));
        }
        let call = match self.visit.arrival {
            GatePoint::Tool(call) => Some(call.clone()),
            _ if self.is_hook() => None,
            _ => screening::open_calls(self.context, case)?.pop().map(|(_, call)| call),
        };
        due.carry_out(ledger, call, self.is_hook())
    }

    fn show_waiting(&mut self, root: SessionKey) -> Result<()> {
        if self.is_hook() && self.waiting.is_none() {
            self.waiting = Some(self.context.store.share(LockName::Waiting(root))?);
        }
        Ok(())
    }

    /// Records that a hold or a pause has really stopped the agent, if that is news.
    fn stand_still(&self) -> Result<()> {
        let is_news = |case: &SessionView| !case.state().hold_state.is_reached();
        if !is_news(&SessionView::read(self.context, self.visit.session)?) {
            return Ok(());
        }
        let stopped = GateVisit { stopped: Some(true), ..GateVisit::default() };
        act(
            self.context,
            self.visit.session,
            |case, ledger| if is_news(case) { ledger.note_gate(stopped) } else { Ok(()) },
        )
    }

    fn wait(&mut self, request: &Request) -> Result<Option<Passage>> {
        let (context, session) = (self.context, request.session);
        self.show_waiting(session)?;
        let timeout = (self.visit.on_hold)(request);
        let deadline = *self.deadline.get_or_insert_with(|| timeout.and_then(|it| Instant::now().checked_add(it)));
        self.stand_still()?;
        let (mut seen_version, mut expires_at) = (None, request.expires_at);
        loop {
            let is_overdue = expires_at.is_some_and(|at| at <= context.now());
            if is_overdue {
                notice_sleep(context)?;
                settle_case(context, &SessionView::read(context, session)?)?;
            }
            // This connection's own writes do not change its version.
            let version = Some((context.store.data_version()?, context.store.own_changes()));
            if std::mem::replace(&mut seen_version, version) != version {
                let latest = context.store.find_request(&request.request_id)?;
                expires_at = latest.expires_at;
                if latest.status != RequestStatus::Pending {
                    return self.obey(latest);
                }
            }
            if context.is_switched_off() {
                return Ok(None);
            }
            let is_late = deadline.is_some_and(|deadline| Instant::now() >= deadline);
            if (self.visit.is_cancelled)() || is_late && !self.is_hook() {
                self.waiting = None;
                settle_case(context, &SessionView::read(context, session)?)?;
                return Ok(Some(Passage::TimedOut(request.request_id.clone())));
            }
            if is_late {
                // An agent that gives up on its hook runs the tool, so the hook answers first.
                let why = "Nobody answered before the agent's hook would have timed out.";
                act(context, session, |case, ledger| case.pending.iter().try_for_each(|it| expire(ledger, it, why)))?;
            }
            std::thread::sleep(POLL);
        }
    }

    fn obey(&mut self, request: Request) -> Result<Option<Passage>> {
        if matches!(request.status, RequestStatus::Denied | RequestStatus::Expired) {
            let still_closed = closed(&SessionView::read(self.context, request.session)?);
            return Ok(still_closed.or(Some(Passage::Closed(format!("The request was {}.", request.status)))));
        }
        if request.status == RequestStatus::Approved {
            self.approved_call = request.question.call_key.or(self.approved_call.take());
        }
        Ok(None)
    }
}

/// While `sb` is off a session goes on, and must not be shown as held or paused.
pub fn let_go(context: &Context, case: &SessionView) -> Result<()> {
    if !case.state().hold_state.is_stopped() {
        return Ok(());
    }
    act(context, case.row.key, |_, ledger| {
        ledger.withdraw(&Actor::policy(), SWITCHED_OFF)?;
        ledger.rule(&Ruling::new(Outcome::Resumed, &Actor::policy(), SWITCHED_OFF))
    })
}

fn closed(case: &SessionView) -> Option<Passage> {
    let state = case.state();
    let reason = match (&state.hold_state.pause, state.life.phase) {
        (Some(pause), _) if state.hold_state.is_cancelled => return Some(Passage::Closed(pause.reason.clone())),
        (Some(pause), _) => pause.reason.trim_end_matches('.'),
        (None, Status::Paused) => "The session has paused itself",
        (None, Status::Cancelled) => return Some(Passage::Closed("The session is cancelled.".into())),
        _ if state.about.expires_at.is_some_and(|at| at <= case.now) => {
            return Some(Passage::Closed("The session has expired.".into()));
        }
        _ => return None,
    };
    let id = shell_word(&state.id);
    Some(Passage::Closed(format!("{reason}. The operator can resume it with `sb sessions resume {id}`.")))
}
