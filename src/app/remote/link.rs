//! One connection to another machine, shared by every call to it. It is made on first use.

use std::collections::HashMap;
use std::io::{BufReader, Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender, SyncSender};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::value::RawValue;

use super::Remote;
use super::protocol::{Asked, GREETING, Told, VERSION, read_line};
use crate::error::{Error, Result};
use crate::model::event::{Timestamp, words};
use crate::model::text::{head, one_line};

/// Our `ssh` is killed when we are done, so it must not be the master that the user's own sessions share.
const SSH_OPTIONS: &[&str] =
    &["-T", "-o", "BatchMode=yes", "-o", "ConnectTimeout=10", "-o", "ControlMaster=no"];
const POLL: Duration = Duration::from_millis(10);
const SLOW_AFTER: Duration = Duration::from_secs(3);
/// A machine says that it is alive every second.
const SILENT_AFTER: Duration = Duration::from_secs(5);
const LOST_AFTER: Duration = Duration::from_secs(15);
/// A call fails when nothing has come for it in this long.
const LONGEST_CALL: Duration = Duration::from_secs(300);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);

words! {
    #[derive(Default)]
    Reach { #[default] Connecting = "connecting", Up = "up", Slow = "slow", Silent = "silent", Lost = "lost" }
}

pub struct Link {
    pub remote: Remote,
    fixed_now: Option<Timestamp>,
    longest_call: Duration,
    flowed_at: Arc<Mutex<Option<Instant>>>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    reach: Reach,
    /// Why it is silent or lost.
    cause: String,
    is_started: bool,
    is_closed: bool,
    child: Option<Child>,
    /// To the thread that writes, so that a full pipe keeps nobody waiting.
    lines: Option<Sender<String>>,
    calls: HashMap<u64, (SyncSender<Told>, Instant)>,
    last_id: u64,
    /// Rises with each change there, and with each change of `reach`.
    version: i64,
    watch: Option<(String, Arc<dyn Fn() + Send + Sync>)>,
}

/// Notes when part of a line comes, since a long answer on a slow link is no silence.
struct Flow {
    input: ChildStdout,
    flowed_at: Arc<Mutex<Option<Instant>>>,
}

impl Read for Flow {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        let length = self.input.read(buffer)?;
        if buffer[..length].last().is_some_and(|last| *last != b'\n') {
            *self.flowed_at.lock().unwrap_or_else(PoisonError::into_inner) = Some(Instant::now());
        }
        Ok(length)
    }
}

fn line(asked: &Asked) -> String {
    serde_json::to_string(asked).unwrap_or_default() + "\n"
}

impl Link {
    pub fn new(remote: Remote, fixed_now: Option<Timestamp>) -> Arc<Self> {
        Arc::new(Self {
            remote,
            fixed_now,
            longest_call: LONGEST_CALL,
            flowed_at: Arc::default(),
            state: Mutex::default(),
        })
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// How it stands, and why if it is silent or lost.
    pub fn reach(&self) -> (Reach, String) {
        let state = self.state();
        let is_slow = state.reach == Reach::Up
            && state.calls.values().any(|(_, since)| since.elapsed() > SLOW_AFTER);
        (if is_slow { Reach::Slow } else { state.reach }, state.cause.clone())
    }

    pub fn version(&self) -> i64 {
        self.state().version
    }

    /// Connects, and again whenever the link is lost. `on_news` is called when the version has risen.
    pub fn watch(self: &Arc<Self>, watch: &Asked, on_news: impl Fn() + Send + Sync + 'static) {
        let mut state = self.state();
        state.lines.iter().for_each(|lines| drop(lines.send(line(watch))));
        state.watch = Some((line(watch), Arc::new(on_news)));
        drop(state);
        self.start();
    }

    pub fn close(&self) {
        self.state().is_closed = true;
        self.hang_up();
    }

    /// It is never sent twice: after a cut, only the owner knows whether a command was carried out.
    pub fn call(
        self: &Arc<Self>,
        name: &str,
        body: Box<RawValue>,
        hear: &dyn Fn(&RawValue),
        is_waiting: &dyn Fn() -> bool,
    ) -> Result<Box<RawValue>> {
        let host = &self.remote.name;
        self.start();
        while self.reach().0 == Reach::Connecting && is_waiting() {
            std::thread::sleep(POLL / 5);
        }
        let (id, replies) = self.send(name, body)?;
        let mut heard_at = Instant::now();
        let outcome = loop {
            match replies.recv_timeout(POLL) {
                Ok(Told::Answer { body, .. }) => break Ok(body),
                Ok(Told::Failure { kind, message, .. }) => {
                    break Err(kind.error(format!("{host}: {}", head(&message, 2000))));
                }
                Ok(Told::Notice { body, .. }) => {
                    hear(&body);
                    heard_at = Instant::now();
                }
                Err(RecvTimeoutError::Disconnected) => {
                    let (reach, cause) = self.reach();
                    break Err(Error::Remote(format!(
                        "{host} went {reach} before it answered, so look there at what was done: {cause}"
                    )));
                }
                Ok(_) | Err(RecvTimeoutError::Timeout) => {}
            }
            heard_at = self.last_flow(heard_at);
            if !is_waiting() || heard_at.elapsed() > self.longest_call {
                self.state()
                    .lines
                    .iter()
                    .for_each(|lines| drop(lines.send(line(&Asked::Forget { id }))));
                break Err(Error::Remote(format!("{host} is slow: it did not answer in time")));
            }
        };
        self.state().calls.remove(&id);
        outcome
    }

    /// `since`, or the later time at which part of a long line last came.
    fn last_flow(&self, since: Instant) -> Instant {
        self.flowed_at
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .map_or(since, |at| at.max(since))
    }

    fn send(&self, name: &str, body: Box<RawValue>) -> Result<(u64, Receiver<Told>)> {
        let mut state = self.state();
        let lines = if state.reach == Reach::Up { state.lines.clone() } else { None };
        let Some(lines) = lines else {
            let cause =
                if state.cause.is_empty() { String::new() } else { format!(": {}", state.cause) };
            return Err(Error::Remote(format!("{} is {}{cause}", self.remote.name, state.reach)));
        };
        state.last_id += 1;
        let id = state.last_id;
        let (sender, replies) = mpsc::sync_channel(64);
        state.calls.insert(id, (sender, Instant::now()));
        let _ = lines.send(line(&Asked::Call { id, name: name.into(), body }));
        Ok((id, replies))
    }

    fn start(self: &Arc<Self>) {
        if std::mem::replace(&mut self.state().is_started, true) {
            return;
        }
        let link = Arc::clone(self);
        std::thread::spawn(move || {
            let mut pause = Duration::from_millis(500);
            loop {
                let began = Instant::now();
                let cause = link.converse();
                // In this order, so that a call never finds it closed with no cause.
                link.set_reach(Reach::Lost, &cause);
                link.hang_up();
                pause = if began.elapsed() > LOST_AFTER * 2 {
                    Duration::from_secs(1)
                } else {
                    LONGEST_PAUSE.min(2 * pause)
                };
                std::thread::sleep(pause);
                let state = link.state();
                if state.is_closed || state.watch.is_none() {
                    return;
                }
            }
        });
    }

    fn set_reach(&self, reach: Reach, cause: &str) {
        let mut state = self.state();
        if (state.reach, state.cause.as_str()) == (reach, cause) {
            return;
        }
        state.reach = reach;
        state.cause = cause.to_owned();
        if reach != Reach::Up {
            state.calls.clear();
        }
        drop(state);
        self.tell_of_news();
    }

    fn tell_of_news(&self) {
        let mut state = self.state();
        state.version += 1;
        let on_news = state.watch.as_ref().map(|(_, on_news)| Arc::clone(on_news));
        drop(state);
        on_news.inspect(|on_news| on_news());
    }

    fn hang_up(&self) {
        let mut state = self.state();
        let _ = state.lines.take();
        let child = state.child.take();
        drop(state);
        if let Some(mut child) = child {
            // It has not been waited for, so its group is still its own.
            let _ = kill_process_group(Pid::from_child(&child), Signal::KILL);
            let _ = child.wait();
        }
    }

    /// Returns what it prints, and the end of its complaints once it has ended.
    fn dial(&self) -> Result<(ChildStdout, Receiver<String>), String> {
        let now = self.fixed_now.map(|now| format!("--now={now}"));
        let words = self.remote.words(
            SSH_OPTIONS,
            &Vec::from_iter(["remote", "serve"].into_iter().chain(now.as_deref())),
        );
        let mut command = Command::new(&words[0]);
        // A command on this machine must not come back to this store.
        command
            .args(&words[1..])
            .env_remove("SB_COCKPIT_DIR")
            .env_remove("SB_COCKPIT_CONFIG")
            .process_group(0);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut state = self.state();
        if state.is_closed {
            return Err("it was closed".into());
        }
        let child = state
            .child
            .insert(command.spawn().map_err(|error| format!("cannot run {}: {error}", words[0]))?);
        let (Some(mut stdin), Some(stdout), Some(mut stderr)) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            return Err("its streams could not be opened".into());
        };
        let (lines, to_write) = mpsc::channel::<String>();
        let (complain, complaint) = mpsc::channel();
        state.watch.iter().for_each(|(watch, _)| drop(lines.send(watch.clone())));
        state.lines = Some(lines);
        std::thread::spawn(move || {
            to_write.into_iter().try_for_each(|line| stdin.write_all(line.as_bytes()))
        });
        std::thread::spawn(move || {
            let mut start = Vec::new();
            let _ = stderr.by_ref().take(64 << 10).read_to_end(&mut start);
            let _ = complain.send(String::from_utf8_lossy(&start).into_owned());
            std::io::copy(&mut stderr, &mut std::io::sink())
        });
        Ok((stdout, complaint))
    }

    /// Returns why it ended.
    fn converse(&self) -> String {
        let (stdout, complaint) = match self.dial() {
            Ok(streams) => streams,
            Err(cause) => return cause,
        };
        let (sender, lines) = mpsc::sync_channel(4);
        let stdout = Flow { input: stdout, flowed_at: Arc::clone(&self.flowed_at) };
        std::thread::spawn(move || {
            let mut stdout = BufReader::with_capacity(64 << 10, stdout);
            while read_line(&mut stdout).transpose().is_some_and(|line| sender.send(line).is_ok()) {
            }
        });
        let mut is_greeted = false;
        let mut heard_at = Instant::now();
        while heard_at.elapsed() < LOST_AFTER {
            match lines.recv_timeout(Duration::from_millis(500)) {
                Ok(Ok(line)) if is_greeted => {
                    let Ok(told) = serde_json::from_str(&line) else {
                        return "it sent what is not sb's".into();
                    };
                    self.set_reach(Reach::Up, "");
                    self.take(told);
                    heard_at = Instant::now();
                }
                // A shell's profile may print first.
                Ok(Ok(line)) => match line.trim_end().rsplit_once(GREETING) {
                    Some((_, VERSION)) => {
                        is_greeted = true;
                        heard_at = Instant::now();
                        self.set_reach(Reach::Up, "");
                    }
                    Some((_, theirs)) => {
                        return format!(
                            "it has sb {} and this is {VERSION}; install the same version on both",
                            one_line(theirs, 40)
                        );
                    }
                    None => {}
                },
                Ok(Err(cause)) => return cause,
                Err(RecvTimeoutError::Disconnected) => {
                    return explain_end(
                        &complaint.recv_timeout(Duration::from_millis(200)).unwrap_or_default(),
                    );
                }
                Err(RecvTimeoutError::Timeout) if is_greeted => heard_at = self.last_flow(heard_at),
                Err(RecvTimeoutError::Timeout) => {}
            }
            if heard_at.elapsed() > SILENT_AFTER && self.reach().0 != Reach::Lost {
                self.set_reach(Reach::Silent, "it has said nothing for 5 seconds");
            }
        }
        "it has said nothing for 15 seconds".into()
    }

    fn take(&self, told: Told) {
        match &told {
            Told::Alive => {}
            Told::Changed => self.tell_of_news(),
            Told::Notice { id, .. } | Told::Answer { id, .. } | Told::Failure { id, .. } => {
                let caller = self.state().calls.get(id).map(|(caller, _)| caller.clone());
                let _ = caller.map(|caller| caller.send(told));
            }
        }
    }
}

fn explain_end(complaint: &str) -> String {
    // A program that fails often says more after its error, such as how it is used.
    let error = complaint.lines().find(|line| line.starts_with("error:"));
    let last = error.or(complaint.lines().rfind(|line| !line.trim().is_empty()));
    last.map_or("the connection was closed".into(), |line| one_line(line, 200))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::app::remote::Way;

    /// Calls a machine that greets and then runs `script`, with two seconds in place of five minutes.
    fn call(script: &str) -> Result<String> {
        let script = format!("echo '{GREETING}{VERSION}'; read -r call; {script}; sleep 600");
        let way = Way::Command(["sh", "-c", &script].map(str::to_owned).into());
        let link = Arc::into_inner(Link::new(Remote { name: "box".into(), way }, None)).unwrap();
        let link = Arc::new(Link { longest_call: Duration::from_secs(2), ..link });
        let answer = link.call("Any", RawValue::NULL.to_owned(), &|_| {}, &|| true);
        link.close();
        answer.map(|body| body.get().to_owned())
    }

    #[test]
    fn a_call_goes_on_for_as_long_as_data_flows_for_it() {
        let slowly = |command: &str| format!("for _ in $(seq 30); do {command}; sleep 0.1; done");
        let notices = slowly(r#"echo '{"Notice":{"id":1,"body":0}}'"#);
        assert_eq!(
            call(&format!(r#"{notices}; echo '{{"Answer":{{"id":1,"body":7}}}}'"#)).unwrap(),
            "7"
        );
        let long_line = format!(
            r#"printf '{{"Answer":{{"id":1,"body":'; {}; echo '7}}}}'"#,
            slowly("printf ' '")
        );
        assert_eq!(call(&long_line).unwrap(), "7");
        let only_alive = call(&slowly(r#"echo '"Alive"'"#));
        assert!(only_alive.unwrap_err().to_string().contains("is slow"));
    }
}
