//! One hook call at the gate: catching up with the session's log, waiting, and the answer.

mod leak;
mod relay;

use std::cell::{Cell, OnceCell};
use std::io::Write as _;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use serde_json::Value;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use self::leak::LeakWatch;
use super::record::record;
use crate::app::context::{Context, Setup};
use crate::app::control::{self, GatePoint, GateRequest, Passage, SessionView};
use crate::app::ingest::{self, Log, Pass};
use crate::error::Result;
use crate::model::event::Control;
use crate::model::health::State;
use crate::model::policy::{Action, Setting};
use crate::model::text::escape;
use crate::sources::Source;
use crate::sources::hooks::{HookCall, Hooks, Point, Reply};
use crate::store::{Request, SessionRow};

/// An agent writes its log a moment after it calls the hook between two responses.
const LONGEST_WAIT_FOR_USAGE: Duration = Duration::from_millis(400);
/// A database with much unread history is left to the next call, or to the collector.
const LONGEST_CATCH_UP: Duration = Duration::from_secs(5);

pub struct Visitor<'a> {
    context: Context,
    hooks: &'a dyn Hooks,
    call: &'a HookCall,
    logs: Vec<Log>,
    row: SessionRow,
    started: Instant,
    /// Set by a signal. Handlers and the log cost time, so only a call that waits sets them up.
    is_cancelled: OnceCell<Arc<AtomicBool>>,
}

fn catch_up(context: &Context, logs: &[Log]) -> Result<()> {
    let deadline = Instant::now() + LONGEST_CATCH_UP;
    ingest::read_logs(context, logs, Pass::UrgentEvents, &|_, _, _| Instant::now() < deadline).map(drop)
}

impl<'a> Visitor<'a> {
    pub fn new(setup: &Setup, source: &'static dyn Source, hooks: &'a dyn Hooks, call: &'a HookCall) -> Result<Self> {
        let (started, context) = (Instant::now(), setup.open()?);
        let logs: Vec<_> = call.logs.iter().map(|path| Log::new(path, source)).collect();
        catch_up(&context, &logs)?;
        let row = record(&context, call)?;
        Ok(Self { context, hooks, call, logs, row, started, is_cancelled: OnceCell::new() })
    }

    pub fn answer(&self) -> Result<Option<Value>> {
        let arrival = match &self.call.point {
            Point::Tool(input) => GatePoint::Tool(input),
            Point::Step => GatePoint::Step,
            // What a subagent is told is no word from a person.
            Point::Prompt { is_from_person } => {
                let is_subagent = self.row.parent.is_some() && self.state()?.about.resume_command.is_none();
                GatePoint::Prompt { is_from_person: *is_from_person && !is_subagent }
            }
            Point::Permission { call, is_dialog_shown } => return self.relay(call, *is_dialog_shown),
            Point::Passing | Point::Exit => return self.pass_by().map(|()| None),
        };
        let may_lag = matches!(arrival, GatePoint::Step)
            || matches!(arrival, GatePoint::Tool(_)) && self.hooks.counts_after_calls();
        let has_log = self.logs.first().is_some_and(|log| log.path.exists());
        while may_lag && has_log && self.started.elapsed() < LONGEST_WAIT_FOR_USAGE && self.budget_awaits_usage()? {
            std::thread::sleep(Duration::from_millis(15));
            catch_up(&self.context, &self.logs)?;
        }
        loop {
            let (reason, is_stop) = match self.pass(arrival)? {
                Passage::Open => return Ok(None),
                Passage::Refused(reason) => (reason, false),
                Passage::Closed(reason) => (reason, true),
                Passage::TimedOut(_) => ("the wait for approval was interrupted.".into(), true),
            };
            let is_in_turn = is_stop && !matches!(arrival, GatePoint::Prompt { .. }) && !self.is_cancelled();
            if is_in_turn
                && !self.hooks.interrupt(self.call, &self.context.setup.environment)
                && self.sit_out_pause()?
            {
                continue;
            }
            let reason = format!("sb: {}", escape(&reason));
            return Ok(Some(
                self.hooks.reply(self.call, if is_stop { Reply::Stop(&reason) } else { Reply::Refuse(&reason) }),
            ));
        }
    }

    fn state(&self) -> Result<State> {
        self.context.store.state(&self.row)
    }

    fn pass_by(&self) -> Result<()> {
        let (context, store) = (&self.context, &self.context.store);
        if store.state(&store.root_of(self.row.clone())?)?.hold_state.control < Control::Gated {
            control::enrol(context, self.row.key, Control::Gated)?;
        }
        if self.call.point == Point::Exit {
            // Someone who never opens the cockpit still keeps whole history.
            ingest::read_logs(context, &self.logs, Pass::Bodies, &|_, _, _| true)?;
        }
        Ok(())
    }

    /// The latest response is not counted yet, and a budget could stop the next step.
    fn budget_awaits_usage(&self) -> Result<bool> {
        let case = SessionView::read(&self.context, self.row.key)?;
        let has_uncounted_call = |it: &State| it.calls.recent.last().is_some_and(|call| call.seq > it.spend().seq);
        let awaits = |it: &&State| {
            it.is_working() && if self.hooks.counts_after_calls() { has_uncounted_call(it) } else { it.awaits_usage }
        };
        let can_stop = |limit: &Setting| {
            let is_spending = limit.is_budget() && *limit != Setting::MaxRuntimeMinutes;
            is_spending
                && case.policy.limit(*limit).is_some()
                && case.policy.action(*limit, case.state().is_interactive()) > Action::Warn
        };
        Ok(case.family.members().iter().any(awaits) && Setting::ALL.iter().any(can_stop))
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
        timeout.saturating_sub((timeout / 4).min(Duration::from_secs(30))).saturating_sub(self.started.elapsed())
    }

    fn pass(&self, arrival: GatePoint<'_>) -> Result<Passage> {
        let watch = Cell::new(None);
        let on_hold = |request: &Request| {
            self.start_waiting();
            let Request { request_id, question, .. } = request;
            tracing::info!(session = self.call.session_id, request_id, "holding at {}", escape(&self.call.event_name));
            let _ = writeln!(
                std::io::stderr(),
                "sb: held. {} Decide {request_id} with `sb approvals`.",
                escape(&question.summary)
            );
            watch.set(self.responses().ok().filter(|_| self.hooks.continues_while_held()).map(LeakWatch::new));
            Some(self.time_left())
        };
        let is_cancelled = || {
            watch.set(watch.take().and_then(|watch| self.look_for_leak(watch).unwrap_or(Some(watch))));
            self.is_cancelled()
        };
        let terminal = self.call.agent.as_ref().map(|agent| PathBuf::from(format!("/proc/{}/fd/2", agent.id.pid)));
        let (session, control, terminal) = (self.row.key, Control::Gated, terminal.as_deref());
        control::pass(
            &self.context,
            &GateRequest { session, control, arrival, on_hold: &on_hold, is_cancelled: &is_cancelled, terminal },
        )
    }

    /// Keeps an agent whose turn cannot be ended from spending more. True once it is resumed.
    fn sit_out_pause(&self) -> Result<bool> {
        self.start_waiting();
        let deadline = Instant::now().checked_add(self.time_left());
        let is_paused =
            || SessionView::read(&self.context, self.row.key).map(|case| case.state().hold_state.is_paused());
        let was_paused = is_paused()?;
        while was_paused && !self.is_cancelled() && deadline.is_none_or(|deadline| Instant::now() < deadline) {
            if !is_paused()? || self.context.is_switched_off() {
                return Ok(true);
            }
            std::thread::sleep(Duration::from_millis(100));
        }
        Ok(false)
    }
}
