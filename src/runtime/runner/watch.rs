//! Stays beside the command: reports on it, passes signals on, and ends it when told to.

use std::io::Write;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustix::process::{Pid, WaitOptions, WaitStatus, waitpid};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGWINCH};
use signal_hook::iterator::Signals;

use super::HEARTBEAT;
use super::child::{self, Child};
use super::output::Capture;
use crate::app::control::run::{self, GRACE, Order, Run, Shortfall};
use crate::error::{Error, Result};
use crate::model::event::payload::{Note, SessionInfo};
use crate::model::event::{Kind, Status, Timestamp};
use crate::model::text::{escape, one_line};
use crate::os::process::{Running, Signal};
use crate::runtime::collector::{Collector, Role};

const POLL: Duration = Duration::from_millis(10);
/// How often output is saved, the processes are looked over and time limits are checked.
const ROUND: Duration = Duration::from_millis(250);
/// How long the last output is waited for, which something left running may keep open.
const LAST_OUTPUT: Duration = Duration::from_secs(2);
/// While the store takes nothing, output past this many events is left in its own bounded buffer.
const MOST_UNSAVED: usize = 256;
/// The exit status of a run that its policy ended, or whose work is not verified.
pub const STOPPED: u8 = 3;

pub struct End {
    pub status: Status,
    pub reason: String,
    pub code: u8,
    pub may_retry: bool,
    /// Its policy ended it, which decides the exit status. The reason is the last line that it prints.
    pub is_by_policy: bool,
    /// The reason is printed though the status is the command's own.
    pub is_announced: bool,
    /// The command could not be started, so there is no work to check.
    pub never_started: bool,
}

impl End {
    pub fn new(status: Status, reason: impl Into<String>, code: u8) -> Self {
        Self {
            status,
            reason: reason.into(),
            code,
            may_retry: false,
            is_by_policy: false,
            is_announced: false,
            never_started: false,
        }
    }

    fn by_policy(reason: String) -> Self {
        Self { is_by_policy: true, ..Self::new(Status::Cancelled, reason, STOPPED) }
    }

    fn of(status: Option<WaitStatus>) -> Self {
        let signal = status.and_then(|status| status.terminating_signal());
        let code = status
            .and_then(|status| status.exit_status())
            .or(signal.map(|signal| 128 + signal))
            .unwrap_or(1) as u8;
        let failure = |reason| Self { may_retry: true, ..Self::new(Status::Failed, reason, code) };
        match signal {
            Some(SIGINT) => Self::new(Status::Cancelled, "it was interrupted", code),
            Some(signal) => failure(format!("it was ended by signal {signal}")),
            None if code == 0 => Self::new(Status::Completed, "it exited with status 0", 0),
            None => failure(format!("it exited with status {code}")),
        }
    }
}

pub struct Watch {
    pub run: Run,
    signals: Signals,
    capture: Arc<Capture>,
    /// Logs are followed only once there is an agent to write any.
    collector: Option<Collector>,
    /// Why the command is being ended, and when it is killed.
    ending: Option<(End, Instant)>,
    last_beat: Option<Instant>,
    last_fault: String,
}

pub fn state(status: Status, reason: &str) -> Kind {
    Kind::SessionState(Box::new(SessionInfo {
        status: Some(status.to_string()),
        reason: Some(reason.into()),
        ..SessionInfo::default()
    }))
}

pub fn say(words: &str) {
    let _ = writeln!(
        std::io::stderr(),
        "sb: {}{}",
        escape(words),
        if child::is_interactive() { "\r" } else { "" }
    );
}

impl Watch {
    pub fn new(run: Run) -> Result<Self> {
        let signals = Signals::new([SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGWINCH]);
        Ok(Self {
            run,
            signals: signals.map_err(Error::file("take signals in", Path::new("sb run")))?,
            capture: Arc::default(),
            collector: None,
            ending: None,
            last_beat: None,
            last_fault: String::new(),
        })
    }

    fn signal_all(&self, signal: Signal) {
        for process in self.run.tree.processes() {
            process.id.signal(signal);
        }
    }

    /// A fault in `sb` is shown once.
    pub fn tolerate(&mut self, outcome: Result<()>) {
        if let Some(fault) =
            outcome.err().map(|error| error.to_string()).filter(|fault| *fault != self.last_fault)
        {
            say(&fault);
            self.last_fault = fault;
        }
    }

    pub fn report(&mut self, kinds: impl IntoIterator<Item = Kind>) {
        let mut kinds = Vec::from_iter(kinds);
        if self.last_beat.is_none_or(|at| at.elapsed() >= HEARTBEAT) && !self.run.is_frozen() {
            self.last_beat = Some(Instant::now());
            kinds.push(Kind::Heartbeat(Note::default()));
        }
        let outcome = self.run.report(kinds);
        self.tolerate(outcome);
    }

    fn report_output(&mut self, text: Option<String>) {
        self.report(text.map(|text| Kind::Token(Note::of(text))));
    }

    /// How the run has ended, once the agent's last lines are read. Its exit status alone does not say.
    pub fn conclude(&mut self, end: End) -> End {
        self.collector = None;
        match self.run.shortfall() {
            Ok(_) if end.is_by_policy || end.status == Status::Cancelled => end,
            Ok(Some(Shortfall::Unchecked(why))) => End::by_policy(why),
            Ok(Some(Shortfall::AllRefused(why))) if end.status == Status::Completed => {
                End { is_announced: true, ..End::new(Status::Failed, why, end.code) }
            }
            Ok(_) => end,
            Err(fault) => {
                self.tolerate(Err(fault));
                end
            }
        }
    }

    pub fn finish(mut self, kinds: Vec<Kind>) -> Result<()> {
        self.run.finish(kinds)
    }

    /// Runs the command once.
    pub fn attempt(&mut self, command: Command) -> End {
        let program = command.get_program().display().to_string();
        let child = match Child::start(command, &self.capture) {
            Ok(child) => child,
            Err(error) => {
                let reason =
                    format!("cannot start {program}: {}", one_line(&error.to_string(), 120));
                say(&reason);
                let code = super::code_for_start(&error);
                return End { never_started: true, ..End::new(Status::Failed, reason, code) };
            }
        };
        let own_end = End::of(self.stay_beside(&child));
        self.run.thaw();
        if let Some(reason) = self.run.stopped_because()
            && self.ending.is_none()
        {
            self.end(End::by_policy(reason), None);
        }
        if let Some((end, kill_at)) = &mut self.ending {
            let survivors = run::end_all(|| self.run.tree.processes(), *kill_at);
            if !survivors.is_empty() {
                end.reason = format!(
                    "{}; {}",
                    end.reason.trim_end_matches('.'),
                    run::describe_survivors(&survivors)
                );
                say(&end.reason);
            }
        }
        // A slow reader of our output is waited for, and a background process that holds it is not.
        let deadline = Instant::now() + LAST_OUTPUT;
        while !child.is_drained()
            && (Instant::now() < deadline
                || !self.run.tree.processes().iter().any(Running::is_alive))
        {
            std::thread::sleep(Duration::from_millis(2));
        }
        self.take_signals(None);
        self.report_output(self.capture.take_all());
        match self.ending.take() {
            Some((end, _)) if end.is_by_policy => end,
            Some((end, _)) => End { code: own_end.code.max(1), ..end },
            None => own_end,
        }
    }

    fn stay_beside(&mut self, child: &Child) -> Option<WaitStatus> {
        let pid = Pid::from_raw(child.pid as i32);
        let mut next_round = Instant::now();
        loop {
            match waitpid(pid, WaitOptions::NOHANG) {
                Ok(None) => {}
                ended => return ended.ok().flatten().map(|(_, status)| status),
            }
            let is_round = Instant::now() >= next_round;
            if is_round {
                self.look_over(child);
                next_round = Instant::now() + ROUND;
            }
            self.take_signals(Some(child));
            match &self.ending {
                Some((_, kill_at)) if is_round && Instant::now() >= *kill_at => {
                    self.signal_all(Signal::KILL)
                }
                Some(_) => {}
                None if self.run.has_changed() || is_round => self.obey(),
                None => {}
            }
            std::thread::sleep(POLL);
        }
    }

    /// Waits between two attempts, and for as long as the session is stopped. Some if it is to end.
    pub fn rest(&mut self, pause: Duration) -> Option<End> {
        let until = Instant::now() + pause;
        self.rest_while(|_| Instant::now() < until)
    }

    /// By the wall clock, which goes on while the machine sleeps.
    pub fn rest_until(&mut self, until: Timestamp) -> Option<End> {
        self.rest_while(|run| run.setup().now() < until)
    }

    fn rest_while(&mut self, is_early: impl Fn(&Run) -> bool) -> Option<End> {
        let mut next_round = Instant::now();
        loop {
            self.take_signals(None);
            let is_over = !is_early(&self.run);
            if is_over || self.run.has_changed() || Instant::now() >= next_round {
                self.obey();
                self.report([]);
                next_round = Instant::now() + 4 * ROUND;
            }
            if self.ending.is_some() || is_over && !self.run.is_frozen() {
                return self.take_ending();
            }
            std::thread::sleep(5 * POLL);
        }
    }

    /// Keeps up the watch while a check runs in place of the command.
    pub fn is_told_to_end(&mut self) -> bool {
        self.take_signals(None);
        if self.ending.is_none() && (self.run.has_changed() || self.run.has_expired()) {
            self.obey();
        }
        self.report([]);
        self.ending.is_some()
    }

    /// Why the run is to end, if it was told to while no command ran.
    pub fn take_ending(&mut self) -> Option<End> {
        self.ending.take().map(|(end, _)| end)
    }

    fn look_over(&mut self, child: &Child) {
        let processes = self.run.tree.processes();
        for orphan in processes.iter().filter(|it| {
            !it.is_alive() && it.parent == std::process::id() && it.id.pid != child.pid
        }) {
            let _ = waitpid(Pid::from_raw(orphan.id.pid as i32), WaitOptions::NOHANG);
        }
        let outcome = self.run.look_over(&processes);
        self.tolerate(outcome);
        if self.run.has_agent() && self.collector.is_none() {
            self.collector =
                Some(Collector::start_as(self.run.setup().clone(), Role::StandIn, drop));
        }
        if self.run.unsaved() < MOST_UNSAVED {
            self.report_output(self.capture.take_lines());
        }
        let has_suspended_itself =
            processes.iter().any(|it| it.parent == child.pid && it.is_stopped());
        if child.has_terminal() && has_suspended_itself && !self.run.is_frozen() {
            // Nothing may work on while nothing watches it.
            self.collector = None;
            self.run.stand_still_while(|| child.suspend());
        }
    }

    fn take_signals(&mut self, child: Option<&Child>) {
        // A program that runs can make of Ctrl-C what it likes. One that is frozen cannot.
        if child::take_ctrl_c() && self.run.is_frozen() {
            self.end(
                End::new(Status::Cancelled, "it was interrupted while held", 1),
                Some(Signal::TERM),
            );
        }
        for number in self.signals.pending().collect::<Vec<_>>() {
            match (number, child) {
                (SIGWINCH, Some(child)) => child.resize(),
                (SIGWINCH, None) => {}
                _ => {
                    let came_to_both =
                        matches!(number, SIGINT | SIGQUIT) && child::shares_terminal();
                    let signal = if came_to_both { None } else { Signal::from_named_raw(number) };
                    self.end(
                        End::new(Status::Cancelled, format!("sb run got signal {number}"), 1),
                        signal,
                    );
                }
            }
        }
    }

    fn end(&mut self, end: End, signal: Option<Signal>) {
        if let Some(signal) = signal {
            self.signal_all(signal);
        }
        self.run.thaw();
        self.ending.get_or_insert((end, Instant::now() + GRACE));
    }

    /// Brings the processes into line with the session's state.
    fn obey(&mut self) {
        let order = self.run.obey().unwrap_or_else(|fault| {
            let order = self.run.outlast(&fault);
            self.tolerate(Err(fault));
            order
        });
        match order {
            Order::Nothing if self.run.has_expired() => {
                let end = End { is_announced: true, ..End::new(Status::Failed, "it expired", 1) };
                self.end(end, Some(Signal::TERM))
            }
            Order::Nothing => {}
            Order::Frozen(why) => say(&format!("frozen. {why}")),
            Order::Cancel(reason) => {
                self.end(End::new(Status::Cancelled, reason, 1), Some(Signal::TERM))
            }
            Order::Stop(reason) => self.end(End::by_policy(reason), Some(Signal::TERM)),
        }
    }
}
