//! The gate: the one place where an agent waits for a decision. Hooks and `sb gate` both come here.

use std::path::Path;
use std::time::{Duration, Instant};

use super::case::{ControlTx, Ruling, SessionView, act, act_at_checkpoint};
use super::decide::{expire, settle_case};
use super::enforce::{Due, Waiter, end_run};
use super::pause::resume_by_prompt;
use super::switch::SWITCHED_OFF;
use super::{Actor, Alert};
use super::{keeping, screening};
use crate::app::context::Context;
use crate::app::ingest::notice_sleep;
use crate::app::review::{self, Moment};
use crate::error::{Error, Result};
use crate::model::event::payload::GateVisit;
use crate::model::event::prompt::PromptOrigin;
use crate::model::event::{Control, Outcome, Status, ToolInput};
use crate::model::text::shell_word;
use crate::store::{Lock, LockName, Objection, Request, RequestStatus, SessionKey};

const LOOK_AT_THE_TIME: Duration = Duration::from_secs(1);
const LOOK_FOR_THE_COURIER: Duration = Duration::from_secs(5);
/// How often a waiting gate looks for a decision. One look costs a few microseconds.
pub const POLL: Duration = Duration::from_millis(5);

/// What the agent is about to do.
#[derive(Clone, Copy)]
pub enum GatePoint<'a> {
    Step,
    Tool(&'a ToolInput),
    Prompt(PromptOrigin),
}

pub struct GateRequest<'a> {
    pub session: SessionKey,
    pub waiter: Waiter,
    /// Where the agent is now, if it says.
    pub cwd: Option<&'a str>,
    pub arrival: GatePoint<'a>,
    /// Called when a wait begins. Returns how long the caller can wait, if not for ever.
    pub on_hold: &'a dyn Fn(&Request) -> Option<Duration>,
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
            is_cancelled: &|| false,
            terminal: None,
        }
    }
}

/// The gate's answer. Only [`Passage::Open`] lets the announced call run, which [`Passage::run`] sees to.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use = "the call may run only if the passage is open"]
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

/// What became of a call that was left to the gate. Each case needs handling, so there is no catch-all.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use = "the call may not have run"]
pub enum Attempt<T> {
    /// It ran, and returned this.
    Ran(T),
    /// It did not run, and the agent may go on without it. Holds the reason, for the model.
    Skipped(String),
    /// It did not run, and the agent is to stop. Holds the reason.
    Stopped(String),
}

impl Passage {
    /// Runs `call` if the gate allows it, and only then.
    pub fn run<T>(self, call: impl FnOnce() -> T) -> Attempt<T> {
        match self {
            Self::Open => Attempt::Ran(call()),
            Self::Refused(reason) => Attempt::Skipped(reason),
            stop => Attempt::Stopped(stop.explain().1.unwrap_or_default()),
        }
    }

    /// A word for it, and why the agent may not simply go on.
    pub(crate) fn explain(self) -> (&'static str, Option<String>) {
        match self {
            Self::Open => ("open", None),
            Self::Closed(reason) => ("closed", Some(reason)),
            Self::Refused(reason) => ("refused", Some(reason)),
            Self::TimedOut(request) => {
                ("timed_out", Some(format!("Gave up waiting; {request} is still pending.")))
            }
        }
    }
}

/// Records that the session can now be held, and whether it runs in CI, if either is news.
pub fn enrol(context: &Context, case: &SessionView, control: Control) -> Result<bool> {
    let known = &case.state().hold_state;
    let is_in_ci = context.setup.environment.is_ci();
    if known.control > control
        || known.control == control && known.is_in_ci == is_in_ci
        || !context.may_enforce()
    {
        return Ok(false);
    }
    let visit = GateVisit {
        control: Some(control),
        ci: (is_in_ci || known.is_in_ci).then_some(is_in_ci),
        ..GateVisit::default()
    };
    act(context, case.row.key, |case, ledger| {
        let known = &case.state().hold_state;
        if known.control < control || known.is_in_ci != is_in_ci {
            ledger.note_gate(visit)
        } else {
            Ok(())
        }
    })?;
    Ok(true)
}

struct Gate<'a> {
    context: &'a Context,
    visit: &'a GateRequest<'a>,
    /// Shows other processes that a hook really waits.
    waiting: Option<Lock>,
    /// The key of the call that was approved while this visit waited.
    approved_call: std::cell::RefCell<Option<String>>,
    /// Unset until the first wait.
    deadline: Option<Option<Instant>>,
    /// Why the session stands still, once that is known. No later fault lets it go.
    stop: Option<String>,
}

/// Evaluates the session, acts on its breaches, and waits for as long as it is held.
pub fn pass(context: &Context, visit: &GateRequest<'_>) -> Result<Passage> {
    let mut gate = Gate {
        context,
        visit,
        waiting: None,
        approved_call: None.into(),
        deadline: None,
        stop: None,
    };
    loop {
        match (gate.step(), &gate.stop) {
            (Ok(None), _) => {}
            (Ok(Some(Passage::Open)), _) if !gate.is_hook() => {
                let case = SessionView::read(context, visit.session)?;
                if case.state().life.is_working() {
                    let announced = screening::open_calls(context, &case)?;
                    let calls: Vec<_> = announced.into_iter().map(|(_, call)| call).collect();
                    review::follow(context, visit.session, None, Moment::Gate(&calls));
                }
                return Ok(Passage::Open);
            }
            (Ok(Some(passage)), _) => return Ok(passage),
            (Err(fault), Some(stop)) if !context.is_switched_off() => {
                return Ok(Passage::Closed(format!("{stop} (sb has a fault too: {fault})")));
            }
            (Err(fault), _) => return Err(fault),
        }
    }
}

impl Gate<'_> {
    fn is_hook(&self) -> bool {
        self.visit.waiter != Waiter::Agent
    }

    fn call(&self) -> Option<&ToolInput> {
        match self.visit.arrival {
            GatePoint::Tool(call) => Some(call),
            GatePoint::Step | GatePoint::Prompt(_) => None,
        }
    }

    /// Makes one change or waits for one decision. None: look again.
    fn step(&mut self) -> Result<Option<Passage>> {
        let context = self.context;
        let session = self.visit.session;
        notice_sleep(context)?;
        let case = SessionView::read(context, session)?;
        let hold_state = &case.state().hold_state;
        if !context.may_enforce() || !case.state().is_ours() {
            let pending =
                case.pending.as_ref().map(|request| Passage::TimedOut(request.request_id.clone()));
            return Ok(Some(pending.or(closed(&case)).unwrap_or(Passage::Open)));
        }
        self.stop = hold_state.stop().map(|stop| stop.reason.clone());
        if enrol(
            context,
            &case,
            if self.is_hook() { Control::Gated } else { Control::Cooperative },
        )? {
            return Ok(None);
        }
        if context.is_switched_off() {
            return let_go(context, &case).map(|()| Some(Passage::Open));
        }
        if self.stop.is_none() && keeping::keep(context, &case, self.visit.cwd, self.call())? {
            return Ok(None);
        }
        if matches!(self.visit.arrival, GatePoint::Prompt(origin) if origin.lifts_stop())
            && hold_state.pause.is_some()
        {
            return act(context, session, resume_by_prompt)
                .map(|refusal| refusal.map(Passage::Closed));
        }
        if let Some(request) = &case.pending {
            return self.wait(request);
        }
        if let Some(closed) = closed(&case) {
            return self.stand_still().map(|()| Some(closed));
        }
        if let Some(fault) = &case.policy.fault {
            return Err(Error::Invalid(fault.clone()));
        }
        let due = self.due(&case);
        let objection = self.objection(&case)?;
        if let Some(refused) = objection.as_ref().filter(|it| it.asks.is_none() && !due.stops()) {
            return Ok(Some(self.refuse(refused)));
        }
        if due.is_nothing() && objection.is_none() {
            return Ok(Some(Passage::Open));
        }
        self.show_waiting(case.row.key)?;
        if due.stops() || objection.is_some() {
            // Before anybody is told, since what they then write is theirs.
            review::follow(context, session, self.visit.cwd, Moment::Held);
        }
        let enforce = |case: &SessionView, ledger: &mut ControlTx<'_>| {
            Ok((
                self.enforce(case, ledger, objection.as_ref())?,
                context.store.pending_request(case.row.key)?,
            ))
        };
        let (alert, request) = if due.stops() || objection.is_some() {
            act_at_checkpoint(context, &case, enforce)?
        } else {
            act(context, session, enforce)?
        };
        if let Some(alert) = alert {
            alert.send(context, case.state(), self.visit.terminal);
        }
        // It may be decided before the next look, and a denial must not be missed.
        request.map_or(Ok(None), |request| self.wait(&request))
    }

    /// The call is refused even if that cannot be recorded.
    fn refuse(&self, objection: &Objection) -> Passage {
        let recorded = act(self.context, self.visit.session, |_, ledger| {
            screening::refuse(ledger, objection)?;
            if self.is_hook() {
                Ok(())
            } else {
                screening::end_call(ledger, &objection.call, &objection.reason)
            }
        });
        match recorded {
            Ok(()) => Passage::Refused(objection.reason.clone()),
            Err(fault) => {
                Passage::Refused(format!("{} (sb has a fault too: {fault})", objection.reason))
            }
        }
    }

    fn due(&self, case: &SessionView) -> Due {
        let judges_behaviour = match self.visit.arrival {
            GatePoint::Prompt(origin) => origin.answers_for_behaviour(),
            GatePoint::Step | GatePoint::Tool(_) => true,
        };
        Due::of(case, true, |breach| judges_behaviour || breach.code.is_budget())
    }

    fn objection(&self, case: &SessionView) -> Result<Option<Objection>> {
        let GatePoint::Tool(call) = self.visit.arrival else {
            return if self.is_hook() {
                Ok(None)
            } else {
                screening::objection_to_open_calls(self.context, case)
            };
        };
        let occasion = call.tool_call_id.as_deref().unwrap_or_default();
        let Some(objection) =
            screening::objection(self.context, case, call, self.visit.cwd, occasion)?
        else {
            return Ok(None);
        };
        if objection.asks.is_none() {
            return Ok(Some(objection));
        }
        let store = &self.context.store;
        let is_approved = if self.visit.waiter == Waiter::BriefHook {
            store.write(crate::store::Write::Durable, || {
                store.spend_late_approval(case.row.key, screening::memory_in(&objection.key))
            })?
        } else {
            false
        };
        if is_approved {
            self.approved_call.replace(Some(objection.key.clone()));
        }
        let is_approved = self.approved_call.borrow().as_ref() == Some(&objection.key);
        Ok(Some(objection).filter(|_| !is_approved))
    }

    fn enforce(
        &self,
        case: &SessionView,
        ledger: &mut ControlTx<'_>,
        objection: Option<&Objection>,
    ) -> Result<Option<Alert>> {
        let due = self.due(case);
        if let Some((objection, kind)) =
            objection.and_then(|objection| Some((objection, objection.asks?)))
            && due.is_nothing()
            && !case.state().hold_state.is_stopped()
        {
            if case.policy.has_nobody_to_ask() {
                return end_run(
                    ledger,
                    &format!("{} In CI, nobody can approve it.", objection.reason),
                    &[],
                )
                .map(Some);
            }
            let request =
                ledger.ask(self.visit.waiter.asks(screening::question(objection, kind)))?;
            return Ok(Some(Alert::asking(&request)));
        }
        let call = match self.visit.arrival {
            GatePoint::Tool(call) => Some(call.clone()),
            _ if self.is_hook() => None,
            _ => screening::open_calls(self.context, case)?.pop().map(|(_, call)| call),
        };
        due.carry_out(ledger, call, self.visit.waiter)
    }

    fn show_waiting(&mut self, root: SessionKey) -> Result<()> {
        if self.is_hook() && self.waiting.is_none() {
            self.waiting = Some(self.context.store.share(LockName::Waiting(root))?);
        }
        Ok(())
    }

    /// Records that a hold or a pause has really stopped the agent, if that is news.
    fn stand_still(&self) -> Result<()> {
        review::follow(self.context, self.visit.session, self.visit.cwd, Moment::Held);
        let is_news = |case: &SessionView| !case.state().hold_state.is_reached();
        if !is_news(&SessionView::read(self.context, self.visit.session)?) {
            return Ok(());
        }
        let stopped = GateVisit { stopped: Some(true), ..GateVisit::default() };
        act(self.context, self.visit.session, |case, ledger| {
            if is_news(case) { ledger.note_gate(stopped) } else { Ok(()) }
        })
    }

    fn wait(&mut self, request: &Request) -> Result<Option<Passage>> {
        let context = self.context;
        let session = request.session;
        self.stop = Some(request.question.summary.clone());
        self.show_waiting(session)?;
        let timeout = (self.visit.on_hold)(request);
        let deadline = *self
            .deadline
            .get_or_insert_with(|| timeout.and_then(|it| Instant::now().checked_add(it)));
        self.stand_still()?;
        let mut seen_version = None;
        let mut expires_at = request.expires_at;
        let mut looked_at = Instant::now();
        let mut summoned_at = Instant::now();
        loop {
            let is_overdue = expires_at.is_some_and(|at| at <= context.now());
            let is_worth_a_look =
                super::decide::ends_by_itself(request) && looked_at.elapsed() > LOOK_AT_THE_TIME;
            if is_overdue || is_worth_a_look {
                looked_at = Instant::now();
                notice_sleep(context)?;
                settle_case(context, &SessionView::read(context, session)?)?;
            }
            // A courier that was killed must not leave the phone's buttons dead.
            if summoned_at.elapsed() > LOOK_FOR_THE_COURIER {
                summoned_at = Instant::now();
                let _ = super::alert::courier::summon(context);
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
                self.stop = None;
                return Ok(None);
            }
            let is_late = deadline.is_some_and(|deadline| Instant::now() >= deadline);
            if (self.visit.is_cancelled)() || is_late && self.visit.waiter != Waiter::Hook {
                self.waiting = None;
                settle_case(context, &SessionView::read(context, session)?)?;
                return Ok(Some(Passage::TimedOut(request.request_id.clone())));
            }
            if is_late {
                // An agent that gives up on its hook runs the tool, so the hook answers first.
                let why = "Nobody answered before the agent's hook would have timed out.";
                act(context, session, |case, ledger| {
                    case.pending.iter().try_for_each(|it| expire(ledger, it, why))
                })?;
            }
            std::thread::sleep(POLL);
        }
    }

    fn obey(&mut self, request: Request) -> Result<Option<Passage>> {
        if matches!(request.status, RequestStatus::Denied | RequestStatus::Expired) {
            let still_closed = closed(&SessionView::read(self.context, request.session)?);
            if still_closed.is_some() || request.status == RequestStatus::Expired {
                return Ok(still_closed
                    .or(Some(Passage::Closed(format!("The request was {}.", request.status)))));
            }
            // The session may go on, but not with the call that was denied.
            self.stop = None;
            let has_call = matches!(self.visit.arrival, GatePoint::Tool(_))
                || !self.is_hook() && request.question.tool_call.is_some();
            let why =
                request.resolution.reason.map(|reason| format!(": {reason}")).unwrap_or(".".into());
            return Ok(
                has_call.then(|| Passage::Refused(format!("The operator denied this call{why}")))
            );
        }
        self.stop = None;
        if request.status == RequestStatus::Approved && request.question.call_key.is_some() {
            self.approved_call.replace(request.question.call_key);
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
        (Some(pause), _) if state.hold_state.is_cancelled => {
            return Some(Passage::Closed(pause.reason.clone()));
        }
        (Some(pause), _) => pause.reason.trim_end_matches('.'),
        (None, Status::Paused) => "The session has paused itself",
        (None, Status::Cancelled) => {
            return Some(Passage::Closed("The session is cancelled.".into()));
        }
        _ if state.about.expires_at.is_some_and(|at| at <= case.now) => {
            return Some(Passage::Closed("The session has expired.".into()));
        }
        _ => return None,
    };
    let id = shell_word(&state.id);
    Some(Passage::Closed(format!(
        "{reason}. The operator can resume it with `sb sessions resume {id}`."
    )))
}
