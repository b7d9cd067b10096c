//! One hook call at the gate: catching up with the session's log, waiting, and the answer.

mod leak;
mod origin;
mod record;
mod relay;
mod turn_end;

use std::cell::{Cell, OnceCell};
use std::io::Write as _;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use serde_json::Value;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use self::leak::LeakWatch;
use self::record::record;
use super::case::act;
use crate::app::context::{Context, Setup};
use crate::app::control::{self, GateRequest, SessionView};
use crate::app::ingest::{self, Log, Pass};
use crate::app::review::{self, Moment};
use crate::error::{Error, Result};
use crate::model::event::payload::GateVisit;
use crate::model::event::{Control, Outcome};
use crate::model::health::State;
use crate::model::health::gate::{GatePoint, Passage, Waiter};
use crate::model::policy::{Action, Setting};
use crate::model::text::escape;
use crate::sources::Source;
use crate::sources::hooks::{HookCall, Hooks, Point, Reply};
use crate::store::{LockName, Request, SessionRow};

/// An agent may write its log a moment after it calls the hook.
const LONGEST_WAIT_FOR_USAGE: Duration = Duration::from_millis(400);
/// A database with much unread history is left to the next call, or to the collector.
const LONGEST_CATCH_UP: Duration = Duration::from_secs(5);

/// An agent that has called its model this often since it was stopped obeys no reply.
const MOST_RESPONSES_WHILE_STOPPED: u64 = 3;

/// Gives a reply to the agent.
pub type Print<'a> = &'a mut dyn FnMut(&Value) -> std::io::Result<()>;

pub struct Visit<'a> {
    context: Context,
    /// Closing the store would write nothing.
    may_stay_open: bool,
    agent_name: &'static str,
    hooks: &'a dyn Hooks,
    call: &'a HookCall,
    logs: Vec<Log>,
    row: SessionRow,
    started: Instant,
    /// Set by a signal. Handlers and the log cost time, so only a call that waits sets them up.
    is_cancelled: OnceCell<Arc<AtomicBool>>,
    /// Why a call was left out, which a message can go along with.
    refusal_words: Cell<Option<String>>,
    /// The agent was near a limit as the call began, and had not been told.
    has_notice: Cell<bool>,
}

fn catch_up(context: &Context, logs: &[Log]) -> Result<()> {
    let deadline = Instant::now() + LONGEST_CATCH_UP;
    ingest::read_logs(context, logs, Pass::UrgentEvents, &|_, _, _| Instant::now() < deadline)?;
    Ok(())
}

impl<'a> Visit<'a> {
    pub fn new(
        setup: &Setup,
        source: &'static dyn Source,
        hooks: &'a dyn Hooks,
        call: &'a HookCall,
        started: Instant,
    ) -> Result<Self> {
        let context = setup.open()?;
        let may_stay_open = context.store.close_quickly()?;
        let logs = Log::all(&call.logs, source);
        let is_tool = matches!(call.point, Point::Tool(_));
        while is_tool
            && hooks.log_lacks_response(call)
            && started.elapsed() < LONGEST_WAIT_FOR_USAGE
        {
            std::thread::sleep(Duration::from_millis(10));
        }
        catch_up(&context, &logs)?;
        let row = record(&context, source, call)?;
        if !is_tool {
            // Hooks that were copied into a config folder tell of it only by running.
            let _ = ingest::remember_account(setup, source);
        }
        Ok(Self {
            context,
            may_stay_open,
            agent_name: source.name(),
            hooks,
            call,
            logs,
            row,
            started,
            is_cancelled: OnceCell::new(),
            refusal_words: Cell::default(),
            has_notice: Cell::default(),
        })
    }

    /// For a process that exits next, which frees the store's memory sooner than closing it does.
    pub fn leave(self) {
        if self.may_stay_open {
            self.context.wait_for_background_tasks();
            std::mem::forget(self.context);
        }
    }

    pub fn answer(&self, print: Print<'_>) -> Result<()> {
        let ends_turn =
            matches!(self.call.point, Point::TurnEnd { .. }) || self.call.tells_of_turn_end();
        match self.call.point {
            _ if ends_turn => self.follow_turn(Moment::TurnEnd),
            Point::Step => self.follow(Moment::CallsEnded(&self.call.ended_calls())),
            Point::Passing if self.row.parent.is_some() => self.follow(Moment::AgentStart),
            _ => {}
        }
        let mut reply = self.reply()?;
        if ends_turn && reply.is_none() {
            // A check that cannot be made leaves the work unverified, and stops nothing.
            reply = self
                .check_work()
                .inspect_err(|fault| tracing::error!("check: {fault}"))
                .unwrap_or_default();
        }
        self.use_up_keys();
        // These come last, since a person may edit files while the call waits.
        match (&self.call.point, &reply) {
            (Point::Prompt, None) => self.follow_turn(Moment::Prompt),
            (Point::Tool(call), None) => self.follow(Moment::Call(call)),
            (Point::Exit, _) => self.follow_turn(Moment::AgentExit),
            _ => {}
        }
        if self.is_cancelled.get().is_some() && reply.is_none() {
            self.follow(Moment::Released);
        }
        if self.hooks.listens_after(self.call) && self.context.may_enforce() {
            // Without it, a message only waits for the next turn.
            let _ = self.call_again_in_background();
        }
        let mut print =
            |reply: &Value| print(reply).map_err(Error::file("write to", "the agent".as_ref()));
        let refusal = self.refusal_words.take();
        if reply.is_none() || refusal.is_some() {
            let mut is_printed = false;
            let room = control::messages::ROOM_IN_REPLY
                .saturating_sub(refusal.as_ref().map_or(0, String::len));
            let delivered =
                control::messages::deliver_to(&self.context, &self.row, room, |messages| {
                    let Some(reply) = self.carrying(&messages, refusal.as_deref()) else {
                        return Ok(false);
                    };
                    print(&reply)?;
                    is_printed = true;
                    Ok(true)
                });
            // A message that cannot be given stays queued, and must not change the answer.
            if let Err(fault) = delivered {
                tracing::error!("hook: {fault}");
            }
            if is_printed {
                return Ok(());
            }
        }
        match reply {
            Some(reply) => print(&reply),
            // At a turn's end, words for the model would start another turn.
            None if self.has_notice.get() && !ends_turn => {
                if let Err(fault) = self.give_notice(&mut print) {
                    tracing::error!("hook: {fault}");
                }
                Ok(())
            }
            None => Ok(()),
        }
    }

    fn give_notice(&self, print: &mut dyn FnMut(&Value) -> Result<()>) -> Result<bool> {
        let is_subagent = self.call.input["agent_id"].is_string();
        match control::messages::mailbox(&self.context, &self.row)? {
            Some(session) if !is_subagent => {
                control::notice::deliver(&self.context, session, |text| {
                    let Some(reply) = self.hooks.message(self.call, text) else { return Ok(false) };
                    print(&reply).map(|()| true)
                })
            }
            _ => Ok(false),
        }
    }

    /// The reply that gives the agent these messages, with a refusal if there is one. None if this call cannot.
    fn carrying(&self, messages: &[String], refusal: Option<&str>) -> Option<Value> {
        if self.call.is_from_subagent() {
            return None;
        }
        let words = control::messages::in_words(messages);
        match refusal {
            Some(refusal) => {
                Some(self.hooks.reply(self.call, Reply::Refuse(&format!("{refusal}\n{words}"))))
            }
            None => self.hooks.message(self.call, &words),
        }
    }

    fn reply(&self) -> Result<Option<Value>> {
        let arrival = match &self.call.point {
            Point::Tool(input) => GatePoint::Tool(input),
            Point::Step => GatePoint::Step,
            Point::Prompt => GatePoint::Prompt(self.prompt_origin()?),
            Point::TurnEnd { is_forced } if *is_forced || self.may_go_on_by_itself()? => {
                GatePoint::Step
            }
            Point::Permission { call, dialog } => return self.relay(call, *dialog),
            Point::TurnEnd { .. } | Point::Passing | Point::Idle | Point::Exit => {
                return self.observe().map(|()| None);
            }
        };
        let case = self.measure(arrival)?;
        self.has_notice.set(control::notice::is_due(&case));
        let mut seen = Some(case);
        loop {
            let reason = match self.ask_gate(arrival, seen.take())? {
                Passage::Open => match arrival {
                    GatePoint::Tool(call) => return self.offer_question(call),
                    _ => return Ok(None),
                },
                Passage::Refused(reason) => return Ok(Some(self.refusal(&reason))),
                Passage::Closed(reason) => reason,
                Passage::TimedOut(_) if self.is_cancelled() => {
                    "the wait for approval was interrupted.".into()
                }
                Passage::TimedOut(request) => {
                    format!(
                        "{request} still waits for the operator, who decides with `sb approvals`. Do not try again."
                    )
                }
            };
            let stop = self.view().ok().and_then(|case| case.state().hold_state.stop().cloned());
            if stop.as_ref().is_some_and(|stop| stop.responses > MOST_RESPONSES_WHILE_STOPPED) {
                self.hooks.terminate(self.call);
            }
            // A run that is only paused is frozen where it stands, and goes on from there.
            if stop.as_ref().is_some_and(|stop| stop.outcome == Outcome::Paused)
                && self.is_under_run()
                && self.sit_out_pause()
            {
                continue;
            }
            let is_in_turn = !matches!(arrival, GatePoint::Prompt(_)) && !self.is_cancelled();
            let has_ended_turn =
                !is_in_turn || self.hooks.interrupt(self.call, &self.context.setup.environment);
            if has_ended_turn || !self.sit_out_pause() {
                return Ok(Some(
                    self.hooks.reply(self.call, Reply::Stop(&format!("sb: {}", escape(&reason)))),
                ));
            }
            // It has been resumed. What was denied stays denied, and the model hears why.
            if let Some(denial) = stop.filter(|stop| stop.outcome != Outcome::Paused)
                && !matches!(self.call.point, Point::TurnEnd { .. })
            {
                return Ok(Some(self.refusal(&denial.reason)));
            }
        }
    }

    /// Starts `sb hook --background` with this call's input, for what must go on after the agent has its reply.
    fn call_again_in_background(&self) -> Result<()> {
        let words = crate::app::install::own_command(
            &self.context.setup,
            &["hook", self.agent_name, "--background"],
        )?;
        crate::os::process::start_detached(&words, self.call.input.to_string().as_bytes())
    }

    fn follow(&self, moment: Moment<'_>) {
        review::follow(&self.context, self.row.key, self.call.info.cwd.as_deref(), moment);
    }

    /// A subagent's turns lie within its parent's.
    fn follow_turn(&self, moment: Moment<'_>) {
        let is_conversation = |case: SessionView| case.family.conversation().id == self.row.id;
        if self.row.parent.is_none() || self.gate_view().is_ok_and(is_conversation) {
            self.follow(moment);
        }
    }

    fn refusal(&self, reason: &str) -> Value {
        let words = format!("sb: {}", escape(reason));
        let reply = self.hooks.reply(self.call, Reply::Refuse(&words));
        self.refusal_words.set(matches!(self.call.point, Point::Tool(_)).then_some(words));
        reply
    }

    /// A turn that no person started is likely to be followed by another.
    fn may_go_on_by_itself(&self) -> Result<bool> {
        let state = self.state()?;
        Ok(state.life.is_turn_automatic && self.hooks.capabilities().starts_turns_unasked)
    }

    /// Sees to it that the latest response is counted, or that its absence is.
    fn measure(&self, arrival: GatePoint<'_>) -> Result<SessionView> {
        let mut case = self.gate_view()?;
        if matches!(arrival, GatePoint::Prompt(_)) || !can_stop_spending(&case) {
            return Ok(case);
        }
        let log =
            self.logs.first().map(|log| &log.path).filter(|path| path.symlink_metadata().is_ok());
        if let Some(log) = log
            && case.policy.has_own_stopping_limit()
        {
            let readable = std::fs::File::open(log)
                .and_then(|mut file| std::io::Read::read(&mut file, &mut [0]));
            readable.map_err(Error::file("read", log))?;
        }
        let may_lag =
            matches!(arrival, GatePoint::Step) || self.hooks.capabilities().counts_after_calls;
        while may_lag
            && log.is_some()
            && self.started.elapsed() < LONGEST_WAIT_FOR_USAGE
            && self.awaits_usage(&case)
        {
            std::thread::sleep(Duration::from_millis(15));
            catch_up(&self.context, &self.logs)?;
            case = self.gate_view()?;
        }
        let has_no_usage = !case.family.spend().total().is_counted()
            && case.policy.own_limits().any(Setting::needs_usage);
        if has_no_usage
            && matches!(arrival, GatePoint::Tool(_))
            && self.call.events.iter().all(|it| it.kind.call().is_none())
        {
            let visit = GateVisit { unmeasured: Some(true), ..GateVisit::default() };
            act(&self.context, self.row.key, |_, ledger| ledger.note_gate(visit))?;
            case = self.gate_view()?;
        }
        Ok(case)
    }

    fn is_under_run(&self) -> bool {
        let has_runner =
            |case: SessionView| self.context.store.is_locked(LockName::Runner(case.row.key));
        self.row.parent.is_some() && self.view().and_then(has_runner).unwrap_or(false)
    }

    fn view(&self) -> Result<SessionView> {
        SessionView::read(&self.context, self.row.key)
    }

    fn gate_view(&self) -> Result<SessionView> {
        SessionView::for_gate(&self.context, self.row.key)
    }

    fn state(&self) -> Result<State> {
        self.context.store.state(&self.row)
    }

    /// For a point at which the agent cannot be held.
    fn observe(&self) -> Result<()> {
        let context = &self.context;
        let case = self.gate_view()?;
        control::enrol(context, &case, Control::Gated)?;
        // Some agents take words for the model only after a call.
        self.has_notice.set(self.call.point == Point::Passing && control::notice::is_due(&case));
        if self.call.point == Point::Exit {
            // Someone who never opens the cockpit still keeps whole history.
            ingest::read_logs(context, &self.logs, Pass::Bodies, &|_, _, _| true)?;
        }
        Ok(())
    }

    /// The latest response is not counted yet.
    fn awaits_usage(&self, case: &SessionView) -> bool {
        let has_uncounted_call =
            |it: &State| it.calls.recent.last().is_some_and(|call| call.seq > it.spend().seq);
        let awaits = |it: &&State| {
            it.is_working()
                && if self.hooks.capabilities().counts_after_calls {
                    has_uncounted_call(it)
                } else {
                    it.awaits_usage
                }
        };
        // Nothing shows whether an answer with no call has reached the log, so it is given a moment.
        let is_answer_fresh = matches!(self.call.point, Point::TurnEnd { .. })
            && self.started.elapsed() < LONGEST_WAIT_FOR_USAGE / 2;
        is_answer_fresh || case.family.members().iter().any(awaits)
    }

    fn start_waiting(&self) {
        self.is_cancelled.get_or_init(|| {
            crate::os::logging::start(&self.context.setup.paths.log_dir());
            let flag = Arc::default();
            for signal in [SIGTERM, SIGINT, SIGHUP] {
                let _ = signal_hook::flag::register(signal, Arc::clone(&flag));
            }
            flag
        });
    }

    fn is_cancelled(&self) -> bool {
        self.is_cancelled.get().is_some_and(|flag| flag.load(Ordering::Relaxed))
    }

    /// How much longer the hook can wait and still answer before the agent gives up on it.
    fn time_left(&self) -> Duration {
        let timeout = self.hooks.timeout(self.call, &self.context.setup.environment);
        timeout
            .saturating_sub((timeout / 4).min(Duration::from_secs(30)))
            .saturating_sub(self.started.elapsed())
    }

    fn ask_gate(&self, arrival: GatePoint<'_>, seen: Option<SessionView>) -> Result<Passage> {
        let watch = Cell::new(None);
        let on_hold = |request: &Request| {
            self.start_waiting();
            let Request { request_id, question, .. } = request;
            tracing::info!(
                session = self.call.session_id,
                request_id,
                "holding at {}",
                escape(&self.call.event_name)
            );
            let _ = writeln!(
                std::io::stderr(),
                "sb: held. {} Decide {request_id} with `sb approvals`.",
                escape(&question.summary)
            );
            let responses = self.responses().ok();
            let continues = self.hooks.capabilities().continues_while_held;
            watch.set(if continues { responses.map(LeakWatch::new) } else { None });
            Some(self.time_left())
        };
        let while_held = || {
            watch.set(
                watch.take().and_then(|watch| self.look_for_leak(watch).unwrap_or(Some(watch))),
            );
        };
        let terminal = self.call.agent.as_ref().and_then(|agent| agent.id.terminal());
        let session = self.row.key;
        let cwd = self.call.info.cwd.as_deref();
        let terminal = terminal.as_deref();
        let waiter = if self.hooks.capabilities().has_short_timeout {
            Waiter::BriefHook
        } else {
            Waiter::Hook
        };
        control::drive_gate(
            &self.context,
            &GateRequest {
                session,
                waiter,
                cwd,
                arrival,
                on_hold: &on_hold,
                while_held: &while_held,
                is_cancelled: &|| self.is_cancelled(),
                terminal,
            },
            seen,
        )
    }

    /// Keeps an agent whose turn cannot be ended from spending more. True once it is resumed.
    fn sit_out_pause(&self) -> bool {
        self.start_waiting();
        let deadline = Instant::now().checked_add(self.time_left());
        let is_paused = || self.view().ok().map(|case| case.state().hold_state.is_paused());
        if is_paused() != Some(true) {
            return false;
        }
        while !self.is_cancelled() && deadline.is_none_or(|deadline| Instant::now() < deadline) {
            if is_paused() == Some(false) || self.context.is_switched_off() {
                return true;
            }
            std::thread::sleep(Duration::from_millis(100));
        }
        false
    }
}

fn can_stop_spending(case: &SessionView) -> bool {
    let can_stop = |limit: &Setting| {
        limit.needs_usage()
            && case.policy.limit(*limit).is_some()
            && case.policy.action(*limit, case.state().is_interactive()) > Action::Warn
    };
    Setting::ALL.iter().any(can_stop)
}
