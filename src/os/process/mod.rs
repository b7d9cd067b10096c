//! Other processes: whether one is still the same, its relatives, and signals that cannot go astray.

mod elsewhere;
mod linux;

use std::collections::HashMap;
use std::fmt;
use std::fs;
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};

pub use rustix::process::Signal;
use rustix::process::{Pid, kill_process};

use super::platform::Platform;
use crate::error::{Error, Result};
use crate::model::text::paths::file_name;

/// Asks `/proc` on Linux, and the kernel elsewhere.
macro_rules! ask_system {
    ($question:ident($($argument:expr)?)) => {
        match Platform::own() {
            Platform::Linux => linux::$question($($argument)?),
            Platform::Mac => elsewhere::$question($($argument)?),
        }
    };
}

const SHELLS: &[&str] = &["sh", "bash", "zsh", "dash", "fish", "ksh"];
const INTERPRETERS: &[&str] = &["node", "bun", "deno"];

/// Names one process for good: a pid alone is used again.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ProcessId {
    pub pid: u32,
    /// Its start time in the system's own terms. Empty if whoever named it did not say.
    start: String,
    /// `pid:[inode]` on Linux, where a container has pids of its own.
    namespace: String,
}

#[derive(Clone, Debug)]
pub struct Running {
    pub id: ProcessId,
    pub parent: u32,
    state: char,
}

/// An agent spells a start time as `/proc` does or, on macOS, as `ps` does in UTC.
fn comparable(start: &str) -> String {
    let printed = Vec::from_iter(start.split_whitespace()).join(" ");
    let time = chrono::NaiveDateTime::parse_from_str(&printed, "%a %b %d %H:%M:%S %Y");
    time.map_or(printed, |time| time.and_utc().timestamp().to_string())
}

impl ProcessId {
    pub fn new(pid: u32, start: Option<&str>, namespace: Option<&str>) -> Self {
        let start = start.map(comparable).unwrap_or_default();
        Self { pid, start, namespace: namespace.map_or_else(own_namespace, str::to_owned) }
    }

    pub fn of(pid: u32) -> Option<Self> {
        look_up(pid).filter(Running::is_alive).map(|process| process.id)
    }

    /// Reads what `Display` wrote.
    pub fn parse(text: &str) -> Option<Self> {
        let mut parts = text.strip_prefix("process ")?.splitn(3, '/');
        Some(Self {
            pid: parts.next()?.parse().ok()?,
            start: comparable(parts.next()?),
            namespace: parts.next()?.into(),
        })
    }

    pub fn is_alive(&self) -> bool {
        self.find().is_some()
    }

    /// The process as this one sees it, which in a container is under another pid.
    pub fn find(&self) -> Option<Running> {
        let is_it =
            |it: &Running| it.is_alive() && (self.start.is_empty() || self.start == it.id.start);
        if self.namespace == own_namespace() {
            return look_up(self.pid).filter(is_it);
        }
        let has_its_pid = |pid: u32| {
            let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap_or_default();
            let pids = status.lines().find(|line| line.starts_with("NSpid:")).unwrap_or_default();
            pids.split_ascii_whitespace().next_back() == Some(&self.pid.to_string())
        };
        let is_there =
            |pid: u32| namespace_of(&pid.to_string()) == self.namespace && has_its_pid(pid);
        list().into_iter().find(|it| is_it(it) && is_there(it.id.pid))
    }

    /// The terminal that it was started in.
    pub fn terminal(&self) -> Option<PathBuf> {
        ask_system!(terminal(self.find()?.id.pid))
    }

    /// The terminal that is its standard input. It may take a moment to find.
    pub fn keyboard(&self) -> Option<PathBuf> {
        ask_system!(keyboard(self.find()?.id.pid))
    }

    /// The same where that is quick to tell, and else false.
    pub fn is_known_to_lack_keyboard(&self) -> bool {
        Platform::own() == Platform::Linux && self.keyboard().is_none()
    }

    /// Returns whether it was sent. It never is to a process whose start time is unknown.
    pub fn signal(&self, signal: Signal) -> bool {
        if self.start.is_empty() {
            return false;
        }
        let found = self.find();
        let pid = found.and_then(|it| Pid::from_raw(it.id.pid.try_into().ok()?));
        pid.is_some_and(|pid| kill_process(pid, signal).is_ok())
    }
}

impl fmt::Display for ProcessId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "process {}/{}/{}", self.pid, self.start, self.namespace)
    }
}

impl Running {
    /// False once it has exited, though its parent may not have been told.
    pub fn is_alive(&self) -> bool {
        !matches!(self.state, 'Z' | 'X')
    }

    pub fn is_stopped(&self) -> bool {
        matches!(self.state, 'T' | 't')
    }

    /// Its environment as it was started, as `NAME=value`. Empty where that cannot be read.
    pub fn variables(&self) -> Vec<String> {
        ask_system!(variables(self.id.pid))
    }

    pub fn words(&self) -> Vec<String> {
        ask_system!(words(self.id.pid))
    }

    /// Whether it runs this very program, by whatever name it was started.
    pub fn runs_own_program(&self) -> bool {
        let own = ask_system!(program(std::process::id()));
        own.is_some() && own == ask_system!(program(self.id.pid))
    }
}

/// The name of what a command line runs: the script's, where the program is an interpreter.
pub fn program_name(words: &[String]) -> &str {
    let mut names = words.iter().filter(|word| !word.starts_with('-')).map(|word| file_name(word));
    let name = names.find(|name| !INTERPRETERS.contains(name)).unwrap_or_default();
    name.trim_start_matches('.').split('.').next().unwrap_or_default()
}

/// The process that started this one, through a shell or not, and its command line.
pub fn caller() -> Option<(Running, Vec<String>)> {
    let parents = std::iter::successors(look_up(std::os::unix::process::parent_id()), |it| {
        look_up(it.parent)
    });
    let with_words = |process: Running| (process.clone(), process.words());
    parents.take(3).map(with_words).find(|(_, words)| !SHELLS.contains(&program_name(words)))
}

/// Everything below `pid`, parents before their children.
pub fn descendants(pid: u32) -> Vec<Running> {
    let mut children: HashMap<u32, Vec<Running>> = HashMap::new();
    for process in list() {
        children.entry(process.parent).or_default().push(process);
    }
    let mut found = children.remove(&pid).unwrap_or_default();
    let mut next = 0;
    while let Some(process) = found.get(next) {
        found.extend(children.remove(&process.id.pid).unwrap_or_default());
        next += 1;
    }
    found
}

/// Starts a program that outlives this one, and that holds none of its streams open.
pub fn start_detached(words: &[String], input: &[u8]) -> Result<()> {
    let [program, arguments @ ..] = words else { return Ok(()) };
    let start = || {
        let mut command = Command::new(program);
        command.args(arguments).current_dir("/").process_group(0);
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
        let written = child.stdin.take().map_or(Ok(()), |mut stdin| stdin.write_all(input));
        std::thread::Builder::new().spawn(move || child.wait())?;
        written
    };
    start().map_err(Error::file("start", Path::new(program)))
}

/// What a program prints, if it has finished by then. One that has not is killed.
pub fn output_within(command: &mut Command, patience: std::time::Duration) -> Option<String> {
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut child = command.spawn().ok()?;
    let output = child.stdout.take()?;
    let (sender, printed) = std::sync::mpsc::channel();
    std::thread::spawn(move || sender.send(std::io::read_to_string(output)));
    let text = printed.recv_timeout(patience);
    let _ = child.kill();
    let _ = child.wait();
    text.ok()?.ok()
}

fn is_terminal(file: &Path) -> bool {
    file.starts_with("/dev/pts") || file.to_string_lossy().starts_with("/dev/tty")
}

fn namespace_of(process: &str) -> String {
    let link = fs::read_link(Path::new("/proc").join(process).join("ns/pid"));
    link.map(|link| link.display().to_string()).unwrap_or_default()
}

fn own_namespace() -> String {
    static OWN: std::sync::OnceLock<String> = std::sync::OnceLock::new();
    OWN.get_or_init(|| {
        if Platform::own() == Platform::Linux { namespace_of("self") } else { String::new() }
    })
    .clone()
}

pub fn list() -> Vec<Running> {
    ask_system!(list())
}

fn look_up(pid: u32) -> Option<Running> {
    ask_system!(look_up(pid))
}

static IS_SB_COMMAND: AtomicBool = AtomicBool::new(false);

/// This program is `sb` itself, and not another that uses its library.
pub fn declare_sb_command() {
    IS_SB_COMMAND.store(true, Ordering::Relaxed);
}

pub fn is_sb_command() -> bool {
    IS_SB_COMMAND.load(Ordering::Relaxed)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pid_that_started_at_another_time_gets_no_signal() {
        let mut child = std::process::Command::new("sleep").arg("600").spawn().unwrap();
        let id = ProcessId::parse(&ProcessId::of(child.id()).unwrap().to_string()).unwrap();
        assert!(descendants(std::process::id()).iter().any(|process| process.id == id));
        assert!(!ProcessId { start: "1".into(), ..id.clone() }.signal(Signal::KILL));
        assert!(!ProcessId::new(child.id(), None, None).signal(Signal::KILL));
        assert!(id.signal(Signal::KILL));
        child.wait().unwrap();
        assert!(!id.is_alive());
    }

    #[test]
    fn a_script_is_named_instead_of_its_interpreter() {
        let name = |line: &str| program_name(&shlex::split(line).unwrap()).to_owned();
        assert_eq!(name("/usr/bin/node --no-warnings /lib/bin/gemini.js -p hi"), "gemini");
        assert_eq!(name("/opt/bin/.opencode run hi"), "opencode");
    }

    #[test]
    fn the_way_for_other_systems_sees_what_proc_does() {
        let mut child = std::process::Command::new("sh");
        child.args(["-c", "echo; read line", "a b"]).env("MARK", "1");
        let mut child = child
            .stdin(std::process::Stdio::piped())
            .stdout(std::process::Stdio::piped())
            .spawn()
            .unwrap();
        std::io::Read::read_exact(child.stdout.as_mut().unwrap(), &mut [0]).unwrap();
        let seen = elsewhere::list().into_iter().find(|it| it.id.pid == child.id()).unwrap();
        assert_eq!((seen.parent, seen.is_alive()), (std::process::id(), true));
        assert_eq!(elsewhere::look_up(child.id()).unwrap().id, seen.id);
        assert_eq!(elsewhere::words(child.id()), ["sh", "-c", "echo; read line", "a b"]);
        assert!(elsewhere::variables(child.id()).contains(&"MARK=1".to_owned()));
        child.kill().unwrap();
        child.wait().unwrap();
        assert!(
            elsewhere::look_up(child.id()).is_none() && elsewhere::terminal(child.id()).is_none()
        );
    }

    #[test]
    fn a_start_time_as_ps_prints_it_is_compared_in_seconds() {
        assert_eq!(ProcessId::new(1, Some("Tue May  5 13:48:27 2026"), None).start, "1777988907");
        assert_eq!(
            ProcessId::parse("process 1/Tue May 5 13:48:27 2026/").unwrap().start,
            "1777988907"
        );
    }
}
