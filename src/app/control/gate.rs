//! Drives the gate, the one place where an agent waits for a decision. Hooks, `sb gate` and the API all come here.
//!
//! The rules are in `model/health/gate`. This file only carries out each move that they return, and tells them what
//! came of it.

use std::path::Path;
use std::time::{Duration, Instant};

use super::case::{ControlTx, Ruling, SessionView, act, act_at_checkpoint};
use super::decide::{ends_by_itself, expire, settle_case};
use super::enforce::{act_on, asked_by, end_run};
use super::pause::resume_by_prompt;
use super::switch::SWITCHED_OFF;
use super::{Actor, courier, keeping, screening};
use crate::app::alerts::Alert;
use crate::app::context::Context;
use crate::app::ingest::notice_sleep;
use crate::app::review::{self, Moment};
use crate::error::{Error, Result};
use crate::model::event::payload::GateVisit;
use crate::model::event::{Control, Outcome};
use crate::model::health::gate::{
    CallVerdict, Due, Gate, GatePoint, Input, Move, Passage, Pending, Situation, WaitEnd, Waiter,
    why_closed,
};
use crate::store::{
    ChangeWatch, Lock, LockName, Objection, Request, RequestStatus, SessionKey, Write,
};

const LOOK_AT_THE_TIME: Duration = Duration::from_secs(1);
const LOOK_FOR_THE_COURIER: Duration = Duration::from_secs(5);
/// How often a waiting gate looks for a decision. One look costs a few microseconds.
pub const POLL: Duration = Duration::from_millis(5);

pub struct GateRequest<'a> {
    pub session: SessionKey,
    pub waiter: Waiter,
    /// Where the agent is now, if it says.
    pub cwd: Option<&'a str>,
    pub arrival: GatePoint<'a>,
    /// Called when a wait begins. Returns how long the caller can wait, if not for ever.
    pub on_hold: &'a dyn Fn(&Request) -> Option<Duration>,
    /// Called again and again during a wait.
    pub while_held: &'a dyn Fn(),
    /// Whether the caller has been told to stop waiting.
    pub is_cancelled: &'a dyn Fn() -> bool,
    pub terminal: Option<&'a Path>,
}

impl<'a> GateRequest<'a> {
    /// By an agent that asks for itself before a step.
    pub fn cooperative(
        session: SessionKey,
        on_hold: &'a dyn Fn(&Request) -> Option<Duration>,
    ) -> Self {
        Self {
            session,
            waiter: Waiter::Agent,
            cwd: None,
            arrival: GatePoint::Step,
            on_hold,
            while_held: &|| {},
            is_cancelled: &|| false,
            terminal: None,
        }
    }
}

/// Evaluates the session, acts on its breaches, and waits for as long as it is held.
/// `seen` is a view that the caller has only just read.
pub fn drive_gate(
    context: &Context,
    gate_request: &GateRequest<'_>,
    seen: Option<SessionView>,
) -> Result<Passage> {
    let mut gate = Gate::new(gate_request.arrival, gate_request.waiter);
    let mut driver = Driver::new(context, gate_request, seen)?;
    let mut next = gate.next(driver.situation());
    loop {
        let outcome = match next {
            Move::Look => driver.look(),
            Move::Enrol => done(enrol(context, &driver.case, control_by(gate_request.waiter))),
            Move::LetGo => done(let_go(context, &driver.case)),
            Move::ResumeByPrompt => driver.resume_by_prompt(),
            Move::Screen => driver.screen(),
            Move::Enforce { stops, asks_about_call } => driver.enforce(stops, asks_about_call),
            Move::RecordRefusal => done(driver.record_refusal()),
            Move::RecordStop => done(driver.record_stop()),
            Move::Wait => driver.wait().map(Input::Waited),
            Move::Expire => done(driver.expire()),
            Move::StopWaiting => done(driver.stop_waiting()),
            Move::Answer(passage) => return driver.answer(passage),
            Move::FallBack => return Err(driver.fault.unwrap_or_else(|| lost("fault"))),
        };
        let input = outcome.unwrap_or_else(|fault| driver.fail(fault));
        next = gate.next(input);
    }
}

fn done(outcome: Result<()>) -> Result<Input> {
    outcome?;
    Ok(Input::Done)
}

/// For a move that comes before the one that it builds on, which the rules never return.
fn lost(what: &str) -> Error {
    Error::Invalid(format!("the gate has lost its {what}; please report it"))
}

fn control_by(waiter: Waiter) -> Control {
    if waiter.is_hook() { Control::Gated } else { Control::Cooperative }
}

fn pending(request: &Request) -> Pending {
    Pending { request_id: request.request_id.clone(), summary: request.question.summary.clone() }
}

struct Driver<'a> {
    context: &'a Context,
    gate_request: &'a GateRequest<'a>,
    /// As it was at the last look.
    case: SessionView,
    /// What the last screening found.
    objection: Option<Objection>,
    /// The last request that the caller was told of, and until when it can wait.
    told: Option<(String, Option<Instant>)>,
    /// Shows other processes that a hook really waits.
    waiting: Option<Lock>,
    fault: Option<Error>,
}

impl<'a> Driver<'a> {
    fn new(
        context: &'a Context,
        gate_request: &'a GateRequest<'a>,
        seen: Option<SessionView>,
    ) -> Result<Self> {
        if seen.is_none() {
            notice_sleep(context)?;
        }
        let case = seen.map_or_else(|| SessionView::for_gate(context, gate_request.session), Ok)?;
        Ok(Self {
            context,
            gate_request,
            case,
            objection: None,
            told: None,
            waiting: None,
            fault: None,
        })
    }

    fn read(&self) -> Result<SessionView> {
        SessionView::for_gate(self.context, self.gate_request.session)
    }

    fn look(&mut self) -> Result<Input> {
        notice_sleep(self.context)?;
        self.case = self.read()?;
        Ok(self.situation())
    }

    fn situation(&self) -> Input {
        let state = self.case.state();
        Input::Looked(Situation {
            is_only_watched: !self.context.may_enforce() || !state.is_ours(),
            is_switched_off: self.context.is_switched_off(),
            needs_enrolling: needs_enrolling(
                self.context,
                &self.case,
                control_by(self.gate_request.waiter),
            ),
            stop: state.hold_state.stop().map(|stop| stop.reason.clone()),
            is_paused: state.hold_state.pause.is_some(),
            pending: self.case.pending.as_ref().map(pending),
            closed: why_closed(state, self.case.now),
        })
    }

    fn fail(&mut self, fault: Error) -> Input {
        let input = Input::Failed {
            fault: fault.to_string(),
            is_switched_off: self.context.is_switched_off(),
        };
        self.fault = Some(fault);
        input
    }

    fn answer(&self, passage: Passage) -> Result<Passage> {
        if passage == Passage::Open && !self.gate_request.waiter.is_hook() {
            let case = self.read()?;
            if case.state().life.is_working() {
                let announced = screening::open_calls(self.context, &case)?;
                let calls: Vec<_> = announced.into_iter().map(|(_, call)| call).collect();
                review::follow(self.context, self.gate_request.session, None, Moment::Gate(&calls));
            }
        }
        Ok(passage)
    }

    fn resume_by_prompt(&self) -> Result<Input> {
        let refusal = act(self.context, self.gate_request.session, resume_by_prompt)?;
        Ok(refusal.map_or(Input::Done, Input::PromptRefused))
    }

    fn due(&self, case: &SessionView) -> Due {
        let judges_behaviour = self.gate_request.arrival.judges_behaviour();
        let breaches =
            case.breaches.iter().filter(|breach| judges_behaviour || breach.code.is_budget());
        Due::of(breaches, &case.state().hold_state, true)
    }

    fn screen(&mut self) -> Result<Input> {
        let context = self.context;
        let case = &self.case;
        let call = self.gate_request.arrival.call();
        let has_new_policy = keeping::keep(context, case, self.gate_request.cwd, call)?;
        if has_new_policy {
            return Ok(Input::Done);
        }
        if let Some(fault) = &case.policy.fault {
            return Err(Error::Invalid(fault.clone()));
        }
        self.objection = match call {
            Some(call) => {
                let occasion = call.tool_call_id.as_deref().unwrap_or_default();
                screening::objection(context, case, call, self.gate_request.cwd, occasion)?
            }
            None if self.gate_request.waiter.is_hook() => None,
            None => screening::objection_to_open_calls(context, case)?,
        };
        let call = match &self.objection {
            None => CallVerdict::Allowed,
            Some(Objection { asks: None, reason, .. }) => {
                CallVerdict::Forbidden { reason: reason.clone() }
            }
            Some(Objection { key, .. }) => CallVerdict::NeedsApproval {
                key: key.clone(),
                was_approved_late: self.spend_late_approval(key)?,
            },
        };
        let due = self.due(case);
        Ok(Input::Screened { warns: !due.warnings.is_empty(), stops: due.stops(), call })
    }

    fn spend_late_approval(&self, call_key: &str) -> Result<bool> {
        if self.gate_request.waiter != Waiter::BriefHook {
            return Ok(false);
        }
        let store = &self.context.store;
        store.write(Write::Durable, || {
            store.spend_late_approval(self.case.row.key, screening::memory_in(call_key))
        })
    }

    fn record_refusal(&self) -> Result<()> {
        let objection = self.objection.as_ref().ok_or_else(|| lost("objection"))?;
        act(self.context, self.gate_request.session, |_, tx| {
            screening::refuse(tx, objection)?;
            if !self.gate_request.waiter.is_hook() {
                screening::end_call(tx, &objection.call, &objection.reason)?;
            }
            Ok(())
        })
    }

    fn enforce(&mut self, stops: bool, asks_about_call: bool) -> Result<Input> {
        let context = self.context;
        self.show_waiting()?;
        let enforce = |case: &SessionView, tx: &mut ControlTx<'_>| {
            let alert = self.warn_or_stop(case, tx, asks_about_call)?;
            Ok((alert, context.store.pending_request(case.row.key)?))
        };
        let (alert, request) = if stops {
            // Before anybody is told, since what they then write is theirs.
            review::follow(context, self.gate_request.session, self.gate_request.cwd, Moment::Held);
            act_at_checkpoint(context, &self.case, enforce)?
        } else {
            act(context, self.gate_request.session, enforce)?
        };
        if let Some(alert) = alert {
            courier::alert(context, &alert, &self.case.family, self.gate_request.terminal);
        }
        self.case.pending = request;
        Ok(self.case.pending.as_ref().map(pending).map_or(Input::Done, Input::Asked))
    }

    /// `case` is read under the write lock, since another process may have acted since the last look.
    fn warn_or_stop(
        &self,
        case: &SessionView,
        tx: &mut ControlTx<'_>,
        asks_about_call: bool,
    ) -> Result<Option<Alert>> {
        let waiter = self.gate_request.waiter;
        let due = self.due(case);
        if asks_about_call
            && let Some(objection) = &self.objection
            && let Some(kind) = objection.asks
            && due.is_nothing()
            && !case.state().hold_state.is_stopped()
        {
            if case.policy.has_nobody_to_ask() {
                let why = format!("{} In CI, nobody can approve it.", objection.reason);
                return end_run(tx, &why, &[]).map(Some);
            }
            let request = tx.ask(asked_by(waiter, screening::question(objection, kind)))?;
            return Ok(Some(Alert::asking(&request)));
        }
        let call = match self.gate_request.arrival.call() {
            Some(call) => Some(call.clone()),
            None if waiter.is_hook() => None,
            None => screening::open_calls(self.context, case)?.pop().map(|(_, call)| call),
        };
        act_on(due, tx, call, waiter)
    }

    fn show_waiting(&mut self) -> Result<()> {
        if self.gate_request.waiter.is_hook() && self.waiting.is_none() {
            self.waiting = Some(self.context.store.share(LockName::Waiting(self.case.row.key))?);
        }
        Ok(())
    }

    /// Records that a hold or a pause has really stopped the agent, if that is news.
    fn record_stop(&self) -> Result<()> {
        review::follow(
            self.context,
            self.gate_request.session,
            self.gate_request.cwd,
            Moment::Held,
        );
        let is_news = |case: &SessionView| !case.state().hold_state.is_reached();
        if !is_news(&self.read()?) {
            return Ok(());
        }
        let stopped = GateVisit { stopped: Some(true), ..GateVisit::default() };
        act(self.context, self.gate_request.session, |case, tx| {
            if is_news(case) { tx.note_gate(stopped) } else { Ok(()) }
        })
    }

    /// Tells the caller of a request, once. Returns the time until which it can wait, which its first wait fixes.
    fn begin_wait(&mut self, request: &Request) -> Result<Option<Instant>> {
        if let Some((request_id, deadline)) = &self.told
            && *request_id == request.request_id
        {
            return Ok(*deadline);
        }
        self.show_waiting()?;
        let timeout = (self.gate_request.on_hold)(request);
        let deadline = match &self.told {
            Some((_, deadline)) => *deadline,
            None => timeout.and_then(|timeout| Instant::now().checked_add(timeout)),
        };
        self.told = Some((request.request_id.clone(), deadline));
        self.record_stop()?;
        Ok(deadline)
    }

    fn wait(&mut self) -> Result<WaitEnd> {
        let context = self.context;
        let mut request = self.case.pending.clone().ok_or_else(|| lost("request"))?;
        let deadline = self.begin_wait(&request)?;
        let mut changes = ChangeWatch::default();
        let mut looked_at = Instant::now();
        let mut summoned_at = Instant::now();
        loop {
            let is_overdue = request.expires_at.is_some_and(|at| at <= context.now());
            if is_overdue || ends_by_itself(&request) && looked_at.elapsed() > LOOK_AT_THE_TIME {
                looked_at = Instant::now();
                notice_sleep(context)?;
                settle_case(context, &self.read()?)?;
            }
            // A courier that was killed must not leave the phone's buttons dead.
            if summoned_at.elapsed() > LOOK_FOR_THE_COURIER {
                summoned_at = Instant::now();
                let _ = courier::summon(context);
            }
            if changes.has_changed(&context.store)? {
                request = context.store.find_request(&request.request_id)?;
                if let Some(end) = self.end_of(&request)? {
                    return Ok(end);
                }
            }
            if context.is_switched_off() {
                return Ok(WaitEnd::SwitchedOff);
            }
            (self.gate_request.while_held)();
            if (self.gate_request.is_cancelled)() {
                return Ok(WaitEnd::Interrupted);
            }
            if deadline.is_some_and(|deadline| Instant::now() >= deadline) {
                return Ok(WaitEnd::OutOfTime);
            }
            std::thread::sleep(POLL);
        }
    }

    fn end_of(&self, request: &Request) -> Result<Option<WaitEnd>> {
        let closed = || self.read().map(|case| why_closed(case.state(), case.now));
        Ok(Some(match request.status {
            RequestStatus::Pending => return Ok(None),
            RequestStatus::Approved => {
                WaitEnd::Approved { call_key: request.question.call_key.clone() }
            }
            RequestStatus::Denied => WaitEnd::Denied {
                reason: request.resolution.reason.clone(),
                is_about_call: request.question.tool_call.is_some(),
                closed: closed()?,
            },
            RequestStatus::Expired => WaitEnd::Expired { closed: closed()? },
            RequestStatus::Withdrawn => WaitEnd::Withdrawn,
        }))
    }

    fn expire(&self) -> Result<()> {
        let why = "Nobody answered before the agent's hook would have timed out.";
        act(self.context, self.gate_request.session, |case, tx| match &case.pending {
            Some(request) => expire(tx, request, why),
            None => Ok(()),
        })
    }

    fn stop_waiting(&mut self) -> Result<()> {
        self.waiting = None;
        settle_case(self.context, &self.read()?)
    }
}

fn needs_enrolling(context: &Context, case: &SessionView, control: Control) -> bool {
    let known = &case.state().hold_state;
    let is_ci_news = known.is_in_ci != context.setup.environment.is_ci();
    context.may_enforce() && (known.control < control || known.control == control && is_ci_news)
}

/// Records that the session can now be held, and whether it runs in CI, if either is news.
pub fn enrol(context: &Context, case: &SessionView, control: Control) -> Result<()> {
    if !needs_enrolling(context, case, control) {
        return Ok(());
    }
    let is_in_ci = context.setup.environment.is_ci();
    let gate_request = GateVisit {
        control: Some(control),
        ci: (is_in_ci || case.state().hold_state.is_in_ci).then_some(is_in_ci),
        ..GateVisit::default()
    };
    act(context, case.row.key, |case, tx| {
        let known = &case.state().hold_state;
        if known.control < control || known.is_in_ci != is_in_ci {
            tx.note_gate(gate_request)
        } else {
            Ok(())
        }
    })
}

/// While `sb` is off a session goes on, and must not be shown as held or paused.
pub fn let_go(context: &Context, case: &SessionView) -> Result<()> {
    if !case.state().hold_state.is_stopped() {
        return Ok(());
    }
    act(context, case.row.key, |_, tx| {
        tx.withdraw(&Actor::policy(), SWITCHED_OFF)?;
        tx.rule(&Ruling::new(Outcome::Resumed, &Actor::policy(), SWITCHED_OFF))
    })
}
