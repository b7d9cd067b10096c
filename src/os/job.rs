//! Runs one shell line with a time-out and bounded output, and leaves none of its processes behind.

use std::collections::VecDeque;
use std::io::Read;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::process::{self, Running, Signal};

const POLL: Duration = Duration::from_millis(10);
/// Runners name failures as they go, and give their totals at the end.
const KEPT_FROM_START: usize = 2 << 20;
const KEPT_FROM_END: usize = 2 << 20;
/// How long a process that was asked to end may take before it is killed.
const GRACE: Duration = Duration::from_millis(500);
const LONGEST_ENDING: Duration = Duration::from_secs(3);
/// Every process of a job inherits it, so that one which has left the process group is still found.
const MARK_VARIABLE: &str = "SB_COCKPIT_JOB";
/// A second process waits on our pipe, and kills the group if we die without doing so ourselves.
const WRAPPER: &str = r#"exec 3<&0 </dev/null
(read -r _ <&3; kill -KILL 0) >/dev/null 2>&1 &
exec 3<&- "$@" 2>&1"#;

pub enum Ending {
    Exited(i32),
    Signalled(i32),
    TimedOut,
    /// The caller no longer wanted it.
    Abandoned,
}

pub struct Finished {
    pub ending: Ending,
    /// Standard output and error together. Of a long one, its start and its end.
    pub output: Vec<u8>,
    pub duration: Duration,
}

#[derive(Default)]
struct Output {
    start: Vec<u8>,
    end: VecDeque<u8>,
    is_cut: bool,
}

impl Output {
    fn add(&mut self, bytes: &[u8]) {
        let (start, end) = bytes.split_at(bytes.len().min(KEPT_FROM_START - self.start.len()));
        self.start.extend(start);
        self.end.extend(end);
        let surplus = self.end.len().saturating_sub(KEPT_FROM_END);
        self.end.drain(..surplus);
        self.is_cut |= surplus > 0;
    }

    fn take(&mut self) -> Vec<u8> {
        let mut all = std::mem::take(&mut self.start);
        if self.is_cut {
            // A line that is cut could hold the rest of a secret whose name is gone.
            all.truncate(all.iter().rposition(|byte| *byte == b'\n').map_or(0, |at| at + 1));
            let line_end =
                self.end.iter().position(|byte| *byte == b'\n').unwrap_or(self.end.len());
            self.end.drain(..line_end);
        }
        all.extend(&self.end);
        all
    }
}

/// Has `shell` run `line` in `folder`, without the variables in `unset`, for as long as `is_wanted` says so.
pub fn run(
    shell: &[&str],
    line: &str,
    folder: &Path,
    unset: &[&str],
    timeout: Option<Duration>,
    is_wanted: &mut dyn FnMut() -> bool,
) -> std::io::Result<Finished> {
    let mark = format!("{:016x}", fastrand::u64(..));
    let mut command = Command::new("/bin/sh");
    command
        .args(["-c", WRAPPER, "sh"])
        .args(shell)
        .args(["-c", line])
        .current_dir(folder)
        .env("PWD", folder);
    for name in unset {
        command.env_remove(name);
    }
    command.env(MARK_VARIABLE, &mark).process_group(0);
    let started = Instant::now();
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
    let lifeline = child.stdin.take();
    let output = Arc::new(Mutex::new(Output::default()));
    let reader = child.stdout.take().map(|mut pipe| {
        let output = Arc::clone(&output);
        std::thread::spawn(move || {
            let mut buffer = [0; 1 << 14];
            while let (Ok(count @ 1..), Ok(mut output)) = (pipe.read(&mut buffer), output.lock()) {
                output.add(&buffer[..count]);
            }
        })
    });
    let ending = loop {
        match child.try_wait()? {
            Some(status) => {
                break status
                    .code()
                    .map_or(Ending::Signalled(status.signal().unwrap_or(0)), Ending::Exited);
            }
            None if timeout.is_some_and(|timeout| started.elapsed() >= timeout) => {
                break Ending::TimedOut;
            }
            None if !is_wanted() => break Ending::Abandoned,
            None => std::thread::sleep(POLL),
        }
    };
    let duration = started.elapsed();
    end_processes(&mut child, &format!("{MARK_VARIABLE}={mark}"));
    drop(lifeline);
    let deadline = Instant::now() + GRACE;
    while reader.as_ref().is_some_and(|reader| !reader.is_finished()) && Instant::now() < deadline {
        std::thread::sleep(Duration::from_millis(1));
    }
    let output = output.lock().map(|mut output| output.take()).unwrap_or_default();
    Ok(Finished { ending, output, duration })
}

fn end_processes(child: &mut Child, mark: &str) {
    let started = Instant::now();
    let group = rustix::process::Pid::from_child(child);
    // One that has cleared its environment is found only while its parent lives.
    let is_running = matches!(child.try_wait(), Ok(None));
    let mut known = if is_running { process::descendants(child.id()) } else { Vec::new() };
    let mut signal = Signal::TERM;
    loop {
        let marked =
            process::list().into_iter().filter(|it| it.variables().iter().any(|it| it == mark));
        for process in marked {
            if known.iter().all(|it| it.id != process.id) {
                known.extend(process::descendants(process.id.pid));
                known.push(process);
            }
        }
        let _ = child.try_wait();
        known.retain(|process: &Running| process.id.is_alive());
        if known.is_empty() || started.elapsed() > LONGEST_ENDING {
            break;
        }
        for process in &known {
            process.id.signal(signal);
        }
        let patience = Instant::now() + GRACE;
        while known.iter().any(|process| process.id.is_alive()) && Instant::now() < patience {
            let _ = child.try_wait();
            std::thread::sleep(Duration::from_millis(2));
        }
        signal = Signal::KILL;
    }
    // The group's id is not given out again while any member lives.
    let _ = rustix::process::kill_process_group(group, rustix::process::Signal::KILL);
    let _ = child.wait();
}
