//! The session of one `sb run`: what is reported of it, and what its processes are to do.

use std::time::Instant;

use super::adoption::Adoption;
use super::case::{SessionView, act};
use super::checkpoint::continuation;
use super::freeze::Tree;
pub use super::freeze::{GRACE, SESSION_VARIABLE, STATE_VARIABLE, describe_survivors, end_all};
use super::pause::DEFAULT_PROMPT;
use super::plan_limit;
pub use super::plan_limit::PlanStop;
pub use super::run_check::RunCheck;
use super::unchecked::patience_with_lock;
use super::{Actor, PolicyEdit, apply_policy, enrol, freeze, keeping, let_go, set_policy, settle};
use crate::app::context::{Context, Setup};
use crate::app::review::{self, Moment};
use crate::error::{Error, Result};
use crate::model::event::payload::{GateVisit, SessionInfo};
use crate::model::event::{Control, Event, Kind, Outcome, Timestamp};
use crate::model::health::blindness::{Cause, unchecked_agent};
use crate::model::health::gate::{Fallback, Remains, RunMove, RunSituation};
use crate::model::health::{Breach, Rule};
use crate::model::policy::{Action, Layer};
use crate::model::text::{sentence, shell_word};
use crate::os::process::{ProcessId, Running};
use crate::sources::Continuation;
use crate::store::{ChangeWatch, Lock, LockName, Request, Scope, SessionRow, Write};

pub struct Run {
    context: Context,
    row: SessionRow,
    _only_one: Lock,
    adoption: Adoption,
    pub tree: Tree,
    /// Events that the store has not taken yet.
    unsaved: Vec<Event>,
    /// Some while it stands still, even between two attempts.
    frozen: Option<Vec<ProcessId>>,
    noted_processes: Vec<String>,
    began_at: Timestamp,
    changes: ChangeWatch,
    /// A limit or rule of the user's applied when it was last checked.
    is_guarded: bool,
    unchecked_since: Option<Instant>,
    /// As it was when the session was last read.
    deadline: Option<Timestamp>,
}

/// What the runner is to do or say.
pub enum Order {
    Nothing,
    /// The processes have just been frozen.
    Frozen(String),
    Cancel(String),
    /// Its policy ends it.
    Stop(String),
}

/// Why a run is no success, whatever its command's exit status. Each holds a sentence.
pub enum Shortfall {
    /// An agent made calls that the rules never saw.
    Unchecked(String),
    AllRefused(String),
}

/// Rises with each attempt that a run begins.
pub fn attempts_begun(setup: &Setup, id: &str) -> Result<i64> {
    let store = &setup.open()?.store;
    store.session(id)?.map_or(Ok(0), |row| store.state(&row).map(|state| state.about.seq))
}

fn is_call_held_briefly(request: &Request) -> bool {
    request.question.outlives_call && request.question.call_key.is_some()
}

impl Run {
    pub fn begin(
        setup: &Setup,
        id: &str,
        limits: &Layer,
        deadline: Option<Timestamp>,
    ) -> Result<Self> {
        let context = setup.open()?;
        let store = &context.store;
        let row = store.write(Write::Prompt, || {
            store.session(id)?.map_or_else(|| store.create_session(id), Ok)
        })?;
        let taken = || Error::Invalid(format!("{id} is running already; name another session"));
        let _only_one = store.claim(LockName::Runner(row.key))?.ok_or_else(taken)?;
        if !limits.is_empty() {
            let edit = PolicyEdit { layer: limits.clone(), ..PolicyEdit::default() };
            set_policy(
                &context,
                &Scope::Session(id.to_owned()),
                &edit,
                &Actor::operator(&context, "run"),
            )?;
        }
        let case = SessionView::read(&context, row.key)?;
        if let Some(pause) = &case.state().hold_state.pause {
            let fix = "Name another session, or `sb sessions resume` it";
            return Err(Error::Invalid(format!("{id} is stopped. {} {fix}", pause.reason)));
        }
        enrol(&context, &case, Control::Supervised)?;
        Ok(Self {
            adoption: Adoption::new(context.now()),
            began_at: context.now(),
            tree: Tree::of_this_process(setup, id),
            context,
            row,
            _only_one,
            unsaved: Vec::new(),
            frozen: None,
            noted_processes: Vec::new(),
            changes: ChangeWatch::default(),
            is_guarded: false,
            unchecked_since: None,
            deadline,
        })
    }

    /// Before the command can take the repository's policy file away.
    pub fn keep_policy(&self) -> Result<()> {
        let case = SessionView::read(&self.context, self.row.key)?;
        keeping::keep(&self.context, &case, None, None)?;
        Ok(())
    }

    pub fn setup(&self) -> &Setup {
        &self.context.setup
    }

    pub fn is_frozen(&self) -> bool {
        self.frozen.is_some()
    }

    pub fn has_expired(&self) -> bool {
        let is_past = self.deadline.is_some_and(|at| at <= self.context.now());
        is_past && !self.is_frozen() && !self.is_switched_off()
    }

    pub fn is_switched_off(&self) -> bool {
        self.context.is_switched_off()
    }

    pub fn has_agent(&self) -> bool {
        self.adoption.has_agent()
    }

    pub fn unsaved(&self) -> usize {
        self.unsaved.len()
    }

    /// What the store does not take is kept for the next time.
    pub fn report(&mut self, kinds: impl IntoIterator<Item = Kind>) -> Result<()> {
        let now = self.context.now();
        self.unsaved.extend(kinds.into_iter().map(|kind| Event::of(&self.row.id, kind).at(now)));
        if !self.unsaved.is_empty() {
            crate::app::ingest::append_events(&self.context, self.unsaved.clone())?;
            self.unsaved.clear();
        }
        Ok(())
    }

    /// It holds a copy of whatever the command's `line` would destroy.
    pub fn take_first_snapshot(&self, folder: &str, line: &str) {
        review::follow(&self.context, self.row.key, Some(folder), Moment::CommandStart(line));
    }

    /// Takes the last snapshot.
    pub fn changed_files(&self, folder: &str) -> Result<Vec<String>> {
        review::follow(&self.context, self.row.key, Some(folder), Moment::CommandEnd);
        review::files_changed_since(&self.context, &self.row, self.began_at)
    }

    /// Takes in all that runs below the runner.
    pub fn look_over(&mut self, processes: &[Running]) -> Result<()> {
        self.adoption.notice(processes);
        let alive: Vec<_> =
            processes.iter().filter(|it| it.is_alive()).map(|it| it.id.to_string()).collect();
        if alive != self.noted_processes {
            self.context.store.note_processes(self.row.key, &alive)?;
            self.noted_processes = alive;
        }
        self.adoption.adopt(&self.context, &self.row)?;
        self.take_agents_title()
    }

    /// Lists and searches then show the run by the agent's task, and not by its command line.
    fn take_agents_title(&mut self) -> Result<()> {
        let family = self.context.store.family(&self.row)?;
        let Some(agent) = family.agents().next() else { return Ok(()) };
        let title = agent.about.best_title().cloned();
        if title.is_none() || title == family.state.about.title || !self.unsaved.is_empty() {
            return Ok(());
        }
        self.report([Kind::Session(Box::new(SessionInfo { title, ..SessionInfo::default() }))])
    }

    /// Reads the agent's last lines, and judges by them.
    pub fn shortfall(&mut self) -> Result<Option<Shortfall>> {
        self.adoption.finish(&self.context, &self.row)?;
        self.take_agents_title()?;
        let case = SessionView::read(&self.context, self.row.key)?;
        let is_unchecked = |breach: &Breach| {
            breach.code == Rule::Unmeasured
                && breach.episode().serial == Cause::Unhooked as u64
                && breach.action > Action::Warn
        };
        if case.breaches.iter().any(is_unchecked) && !self.is_switched_off() {
            return Ok(unchecked_agent(&case.family, &case.policy).map(Shortfall::Unchecked));
        }
        let has_agent = case.family.agents().next().is_some();
        let refusals = case.family.refusals().filter(|it| has_agent && it.is_every_call());
        Ok(refusals.map(|refusals| Shortfall::AllRefused(refusals.sentence())))
    }

    /// Some if the plan's limit has stopped its agent since then.
    pub fn plan_stop(&self, since: Timestamp) -> Result<Option<PlanStop>> {
        let family = self.context.store.family(&self.row)?;
        let Some(mut stop) = plan_limit::plan_stop(&self.context, &family, since)? else {
            return Ok(None);
        };
        if !family.state.is_interactive() {
            stop.resume =
                continuation(&self.context, &family, Continuation::Resume, Some(DEFAULT_PROMPT));
        }
        Ok(Some(stop))
    }

    pub fn deadline(&self) -> Option<Timestamp> {
        self.deadline
    }

    /// Reports the end.
    pub fn finish(&mut self, kinds: Vec<Kind>) -> Result<()> {
        self.report(kinds)?;
        self.context.store.note_processes(self.row.key, &[])?;
        if self.context.store.own_worktree(self.row.key)?.is_some()
            && let Err(fault) = crate::app::worktree::refresh(&self.context, &self.row)
        {
            tracing::warn!("no git state: {fault}");
        }
        if let Err(fault) = super::supervise::tell_of_end(&self.context, self.row.key) {
            tracing::warn!("alerts: {fault}");
        }
        settle(&self.context)
    }

    /// Why its policy has ended it, which a hook may have seen to before the runner could.
    pub fn stopped_because(&self) -> Option<String> {
        let pause =
            SessionView::read(&self.context, self.row.key).ok()?.family.state.hold_state.pause?;
        (pause.outcome == Outcome::Stopped).then_some(pause.reason)
    }

    pub fn has_changed(&mut self) -> bool {
        // A new fault is a change too, and a lasting one is not.
        self.changes.has_changed(&self.context.store).unwrap_or_else(|_| self.changes.forget())
    }

    /// Applies the policy, and freezes or thaws the processes to match.
    pub fn obey(&mut self) -> Result<Order> {
        if self.is_switched_off() {
            self.thaw();
        }
        let applied = apply_policy(&self.context, self.row.key);
        self.context.store.check_in_place()?;
        let case = SessionView::read(&self.context, self.row.key)?;
        let hold_state = &case.state().hold_state;
        self.is_guarded = case.policy.has_own_stopping_limit() || case.policy.fault.is_some();
        if self.deadline.is_some() && self.unsaved.is_empty() {
            // While the run waits for a person, no time is too late.
            self.deadline =
                Some(case.state().deadline().unwrap_or(Timestamp::from_micros(i64::MAX)));
        }
        let stop = hold_state.stop();
        let situation = RunSituation {
            is_switched_off: self.is_switched_off(),
            stop: stop.map(|stop| stop.outcome),
            is_call_held_briefly: case.pending.as_ref().is_some_and(is_call_held_briefly),
            is_standing_still: self.is_frozen() && hold_state.is_reached(),
        };
        let reason = stop.map(|stop| stop.reason.clone()).unwrap_or_default();
        match situation.next() {
            RunMove::End => Ok(Order::Stop(reason)),
            RunMove::Cancel => Ok(Order::Cancel(reason)),
            RunMove::LetGo => let_go(&self.context, &case).map(|()| Order::Nothing),
            RunMove::Stay => Ok(Order::Nothing),
            RunMove::Freeze => {
                let was_frozen = self.is_frozen();
                self.freeze();
                if was_frozen {
                    return Ok(Order::Nothing);
                }
                let way_out = match hold_state.hold.as_ref().and_then(|it| it.request_id.as_ref()) {
                    Some(request) => format!("sb approvals approve {request}"),
                    None => format!("sb sessions resume {}", shell_word(&self.row.id)),
                };
                Ok(Order::Frozen(format!("{reason} To go on: {way_out}")))
            }
            RunMove::GoOn => {
                applied?;
                if let Some(fault) = &case.policy.fault
                    && !self.is_switched_off()
                {
                    return Err(Error::Invalid(fault.clone()));
                }
                self.report([])?;
                keeping::keep(&self.context, &case, None, None)?;
                self.unchecked_since = None;
                self.thaw();
                Ok(Order::Nothing)
            }
        }
    }

    /// For when `obey` has failed. A run under the user's own limit does not go on unchecked for long.
    pub fn outlast(&mut self, fault: &Error) -> Order {
        let since = *self.unchecked_since.get_or_insert_with(Instant::now);
        let remains = Remains {
            is_switched_off: self.is_switched_off(),
            is_guarded: self.is_guarded,
            on_error: self.setup().config.on_error,
            ..Remains::default()
        };
        if remains.fallback(&fault.to_string()) == Fallback::GoOn
            || self.is_frozen()
            || fault.may_pass() && since.elapsed() < patience_with_lock()
        {
            return Order::Nothing;
        }
        let why = sentence(&format!("Its limits cannot be checked: {fault}"));
        if self.setup().environment.is_ci() {
            return Order::Stop(why);
        }
        self.freeze();
        Order::Frozen(format!("{why} Mend that, or run `sb off` to go on unchecked"))
    }

    /// It is done under the write lock if that can be had, so that nothing is frozen while it holds that.
    fn freeze(&mut self) {
        let context = &self.context;
        let key = self.row.key;
        let frozen = self.frozen.get_or_insert_default();
        // A hook's git must not be frozen in the middle of a snapshot.
        let between_snapshots = context.store.own(LockName::Turn(key));
        let frozen_at = std::cell::Cell::new(context.now());
        let mut freeze = || {
            freeze::freeze(&self.tree, |process| {
                let _ = context.store.note_frozen(key, &process.to_string());
                frozen.push(process.clone());
            });
            frozen_at.set(context.now());
        };
        let recorded = act(context, key, |case, ledger| {
            freeze();
            let stopped = GateVisit { stopped: Some(true), ..GateVisit::default() };
            if case.state().hold_state.is_stopped() { ledger.note_gate(stopped) } else { Ok(()) }
        });
        if recorded.is_err() {
            freeze();
        }
        drop(between_snapshots);
        review::follow(context, key, None, Moment::Frozen(frozen_at.get()));
    }

    /// Keeps every process stopped for as long as `wait` takes, and then lets them all go on.
    pub fn stand_still_while(&mut self, wait: impl FnOnce()) {
        let stopped = crate::os::process::descendants(std::process::id())
            .into_iter()
            .filter(Running::is_stopped);
        self.frozen = Some(stopped.map(|process| process.id).collect());
        self.freeze();
        wait();
        self.thaw();
    }

    pub fn thaw(&mut self) {
        if let Some(frozen) = self.frozen.take() {
            review::follow(&self.context, self.row.key, None, Moment::Released);
            freeze::thaw(&frozen);
            let _ = self.context.store.forget_frozen(self.row.key);
        }
    }
}
