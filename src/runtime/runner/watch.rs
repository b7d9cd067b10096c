//! Stays beside the command: reports on it, freezes and thaws it, and ends it when told to.

use std::io::Write;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustix::process::{Pid, WaitOptions, waitpid};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGWINCH};
use signal_hook::iterator::Signals;

use super::HEARTBEAT;
use super::adoption::Adoption;
use super::child::{self, Child};
use super::output::Capture;
use crate::app::context::Context;
use crate::app::control::{self, SessionView};
use crate::error::{Error, Result};
use crate::model::event::payload::Note;
use crate::model::event::{Event, Kind, Status, Timestamp};
use crate::model::text::{escape, shell_word};
use crate::os::process::{self, Signal};
use crate::store::SessionRow;

const POLL: Duration = Duration::from_millis(10);
/// How often output is saved, the processes are looked over and time limits are checked.
const ROUND: Duration = Duration::from_millis(250);
/// How long a command that was asked to end may take before it is killed.
const GRACE: Duration = Duration::from_secs(5);
/// How long the last output is waited for, which something left running may keep open.
const LAST_OUTPUT: Duration = Duration::from_secs(2);
/// While the store takes nothing, output past this many events is left in its own bounded buffer.
const MOST_UNSAVED: usize = 256;

pub struct End {
    pub status: Status,
    pub reason: String,
    pub code: u8,
    pub may_retry: bool,
}

impl End {
    fn new(status: Status, reason: impl Into<String>, code: u8) -> Self {
        Self { status, reason: reason.into(), code, may_retry: false }
    }
}

pub struct Watch<'a> {
    context: &'a Context,
    row: &'a SessionRow,
    expires_at: Option<Timestamp>,
    signals: Signals,
    capture: Arc<Capture>,
    adoption: Adoption,
    /// Events that the store has not taken yet.
    unsaved: Vec<Event>,
    is_frozen: bool,
    /// Why the command is being ended, and since when.
    ending: Option<(Status, String, Instant)>,
    seen_version: Option<(i64, u64)>,
    last_beat: Option<Instant>,
    last_fault: String,
}

fn say(words: &str) {
    let _ = writeln!(std::io::stderr(), "sb: {}{}", escape(words), if child::is_interactive() { "\r" } else { "" });
}

fn signal_all(signal: Signal) {
    process::descendants(std::process::id()).iter().for_each(|process| _ = process.id.signal(signal));
}

impl<'a> Watch<'a> {
    pub fn new(context: &'a Context, row: &'a SessionRow, expires_at: Option<Timestamp>) -> Result<Self> {
        // Whatever the command leaves behind stays below this process, where a pause finds it.
        #[cfg(target_os = "linux")]
        let _ = rustix::process::set_child_subreaper(Some(rustix::process::getpid()));
        let signals = Signals::new([SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGWINCH]);
        Ok(Self {
            context,
            row,
            expires_at,
            signals: signals.map_err(Error::file("take signals in", Path::new("sb run")))?,
            capture: Arc::default(),
            adoption: Adoption::new(context.now()),
            unsaved: Vec::new(),
            is_frozen: false,
            ending: None,
            seen_version: None,
            last_beat: None,
            last_fault: String::new(),
        })
    }

    /// A fault in `sb` is shown once, and the command goes on.
    fn tolerate(&mut self, outcome: Result<()>) {
        if let Some(fault) = outcome.err().map(|error| error.to_string()).filter(|fault| *fault != self.last_fault) {
            say(&fault);
            self.last_fault = fault;
        }
    }

    pub fn report(&mut self, kinds: impl IntoIterator<Item = Kind>) {
        let beat = self.last_beat.is_none_or(|at| at.elapsed() >= HEARTBEAT) && !self.is_frozen;
        self.last_beat = beat.then(Instant::now).or(self.last_beat);
        let kinds = kinds.into_iter().chain(beat.then(|| Kind::Heartbeat(Note::default())));
        self.unsaved.extend(kinds.map(|kind| Event::of(&self.row.id, kind).at(self.context.now())));
        let outcome = self.save();
        self.tolerate(outcome);
    }

    fn save(&mut self) -> Result<()> {
        if !self.unsaved.is_empty() {
            crate::app::ingest::append_events(self.context, self.unsaved.clone())?;
            self.unsaved.clear();
        }
        Ok(())
    }

    fn report_output(&mut self, is_end: bool) {
        let text = (is_end || self.unsaved.len() < MOST_UNSAVED).then(|| self.capture.take(is_end)).flatten();
        self.report(text.map(|text| Kind::Token(Note::of(text))));
    }

    pub fn finish(&mut self, kinds: Vec<Kind>) -> Result<()> {
        let outcome = self.adoption.finish(self.context, self.row);
        self.tolerate(outcome);
        self.last_beat = Some(Instant::now());
        self.report(kinds);
        self.save().and_then(|()| control::settle(self.context))
    }

    /// Runs the command once.
    pub fn attempt(&mut self, command: Command) -> End {
        let program = command.get_program().display().to_string();
        let child = match Child::start(command, &self.capture) {
            Ok(child) => child,
            Err(error) => {
                let reason =
                    format!("cannot start {program}: {}", crate::model::text::one_line(&error.to_string(), 120));
                say(&reason);
                return End::new(
                    Status::Failed,
                    reason,
                    if error.kind() == std::io::ErrorKind::NotFound { 127 } else { 126 },
                );
            }
        };
        let (pid, mut next_round) = (Pid::from_raw(child.pid as i32), Instant::now());
        let status = loop {
            match waitpid(pid, WaitOptions::NOHANG) {
                Ok(None) => {}
                ended => break ended.ok().flatten().map(|(_, status)| status),
            }
            let is_round = Instant::now() >= next_round;
            if is_round {
                next_round = Instant::now() + ROUND;
                self.look_over(child.pid);
            }
            self.take_signals(Some(&child));
            let outcome = self.obey(is_round);
            self.tolerate(outcome);
            std::thread::sleep(POLL);
        };
        let outcome = control::thaw(self.context, self.row.key);
        self.tolerate(outcome);
        self.is_frozen = false;
        if self.ending.is_some() {
            signal_all(Signal::TERM);
        }
        // A slow reader of our output is waited for, and a background process that holds it is not.
        let deadline = Instant::now() + LAST_OUTPUT;
        let has_left_any = || process::descendants(std::process::id()).iter().any(process::Running::is_alive);
        while !child.is_drained() && (Instant::now() < deadline || !has_left_any()) {
            std::thread::sleep(Duration::from_millis(2));
        }
        self.take_signals(None);
        self.report_output(true);
        let signal = status.and_then(|status| status.terminating_signal());
        let code =
            status.and_then(|status| status.exit_status()).or(signal.map(|signal| 128 + signal)).unwrap_or(1) as u8;
        match (self.ending.take(), signal) {
            (Some((status, reason, _)), _) => End::new(status, reason, code.max(1)),
            (None, Some(SIGINT)) => End::new(Status::Cancelled, "it was interrupted", code),
            (None, Some(signal)) => {
                End { may_retry: true, ..End::new(Status::Failed, format!("it was ended by signal {signal}"), code) }
            }
            (None, None) if code == 0 => End::new(Status::Completed, "it exited with status 0", 0),
            (None, None) => {
                End { may_retry: true, ..End::new(Status::Failed, format!("it exited with status {code}"), code) }
            }
        }
    }

    /// Waits between two attempts, and for as long as the session is stopped. Some if it is to end.
    pub fn rest(&mut self, pause: Duration) -> Option<End> {
        let until = Instant::now() + pause;
        while self.ending.is_none() && (Instant::now() < until || self.is_frozen) {
            self.take_signals(None);
            let outcome = self.obey(false);
            self.tolerate(outcome);
            self.report([]);
            std::thread::sleep(POLL);
        }
        self.ending.take().map(|(status, reason, _)| End::new(status, reason, 1))
    }

    fn look_over(&mut self, child: u32) {
        let processes = process::descendants(std::process::id());
        for orphan in
            processes.iter().filter(|it| !it.is_alive() && it.parent == std::process::id() && it.id.pid != child)
        {
            let _ = waitpid(Pid::from_raw(orphan.id.pid as i32), WaitOptions::NOHANG);
        }
        self.adoption.notice(self.context, &processes);
        let outcome = self.adoption.adopt(self.context, self.row);
        self.tolerate(outcome);
        self.report_output(false);
    }

    fn take_signals(&mut self, child: Option<&Child>) {
        // A program that runs can make of Ctrl-C what it likes. One that is frozen cannot.
        if child::take_ctrl_c() && self.is_frozen {
            self.end(Status::Cancelled, "it was interrupted while held", Some(Signal::TERM));
        }
        for number in self.signals.pending().collect::<Vec<_>>() {
            if number == SIGWINCH {
                child.inspect(|child| child.resize());
                continue;
            }
            let came_to_both = matches!(number, SIGINT | SIGQUIT) && child::shares_terminal();
            let signal = Signal::from_named_raw(number).filter(|_| !came_to_both);
            self.end(Status::Cancelled, &format!("sb run got signal {number}"), signal);
        }
    }

    fn end(&mut self, status: Status, reason: &str, signal: Option<Signal>) {
        signal.into_iter().for_each(signal_all);
        let outcome = control::thaw(self.context, self.row.key);
        self.tolerate(outcome);
        self.is_frozen = false;
        self.ending.get_or_insert((status, reason.to_owned(), Instant::now()));
    }

    /// Brings the processes into line with the session's state.
    fn obey(&mut self, is_round: bool) -> Result<()> {
        let (context, key) = (self.context, self.row.key);
        if let Some((.., since)) = &self.ending {
            if since.elapsed() >= GRACE && is_round {
                signal_all(Signal::KILL);
            }
            return Ok(());
        }
        let is_off = is_round && context.is_switched_off();
        if self.expires_at.is_some_and(|at| at <= context.now()) && !context.is_switched_off() {
            self.end(Status::Failed, "it expired", Some(Signal::TERM));
            return Ok(());
        }
        if is_off && std::mem::take(&mut self.is_frozen) {
            control::thaw(context, key)?;
        }
        let version = Some((context.store.data_version()?, context.store.own_changes()));
        if std::mem::replace(&mut self.seen_version, version) == version && !is_round {
            return Ok(());
        }
        control::apply_policy(context, key)?;
        let case = SessionView::read(context, key)?;
        let hold_state = &case.state().hold_state;
        let stop = hold_state.hold.as_ref().or(hold_state.pause.as_ref());
        match stop {
            Some(stop) if hold_state.is_cancelled => self.end(Status::Cancelled, &stop.reason, Some(Signal::TERM)),
            Some(_) if context.is_switched_off() => control::let_go(context, &case)?,
            Some(stop) if !self.is_frozen || !stop.is_reached => {
                self.is_frozen = true;
                control::freeze(context, key)?;
                let way_out = stop
                    .request_id
                    .as_ref()
                    .filter(|_| hold_state.hold.is_some())
                    .map(|id| format!("sb approvals approve {id}"));
                let way_out = way_out.unwrap_or_else(|| format!("sb sessions resume {}", shell_word(&self.row.id)));
                say(&format!("frozen. {} To go on: {way_out}", stop.reason));
            }
            None if std::mem::take(&mut self.is_frozen) => control::thaw(context, key)?,
            _ => {}
        }
        Ok(())
    }
}
