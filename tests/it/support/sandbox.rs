//! A scratch home folder, and `sb` run inside it.

use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};

use serde_json::Value;

use super::{SB, wait_for};

pub struct Sandbox {
    _folder: tempfile::TempDir,
    pub home: PathBuf,
    is_as_a_mac: bool,
}

/// How a command came out.
#[derive(Debug)]
pub struct Run {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

/// A command that is still running. It is killed when dropped.
pub struct Background(Option<Child>);

impl Sandbox {
    pub fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let home = folder.path().canonicalize().unwrap().join("home");
        std::fs::create_dir(&home).unwrap();
        Self { _folder: folder, home, is_as_a_mac: false }
    }

    /// In this one, `sb` takes the ways that it takes on macOS.
    pub fn as_a_mac() -> Self {
        Self { is_as_a_mac: true, ..Self::new() }
    }

    pub fn path(&self, in_home: &str) -> PathBuf {
        self.home.join(in_home)
    }

    pub fn state_dir(&self) -> PathBuf {
        self.path(".local/state/sb-cockpit")
    }

    pub fn write(&self, in_home: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let _ = std::fs::remove_file(self.path(in_home));
        self.append(in_home, content)
    }

    pub fn append(&self, in_home: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(in_home);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::File::options()
            .create(true)
            .append(true)
            .open(&path)
            .unwrap()
            .write_all(content.as_ref())
            .unwrap();
        path
    }

    pub fn read(&self, in_home: &str) -> String {
        std::fs::read_to_string(self.path(in_home)).unwrap()
    }

    /// Copies a file or a folder from elsewhere.
    pub fn copy(&self, from: &Path, in_home: &str) {
        if from.is_file() {
            self.write(in_home, std::fs::read(from).unwrap());
            return;
        }
        for entry in std::fs::read_dir(from).unwrap().map(Result::unwrap) {
            self.copy(&entry.path(), &format!("{in_home}/{}", entry.file_name().display()));
        }
    }

    /// All that a program run here sees of the environment.
    pub fn variables(&self) -> Vec<(&'static str, String)> {
        let tools = format!(
            "{}:{}",
            Path::new(SB).parent().unwrap().display(),
            std::env::var("PATH").unwrap()
        );
        let mut variables = vec![
            ("HOME", self.home.display().to_string()),
            ("PATH", tools),
            ("USER", "tester".into()),
            ("TZ", "UTC".into()),
            ("TERM", "xterm-256color".into()),
        ];
        variables.extend(self.is_as_a_mac.then(|| ("SB_TEST_AS_MAC", "1".into())));
        variables
    }

    pub fn program(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(self.variables()).current_dir(&self.home);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    /// `sb` with the arguments in `line`, split as a shell would.
    pub fn command(&self, line: &str) -> Command {
        let mut command = self.program(SB);
        command.args(shlex::split(line).unwrap());
        command
    }

    pub fn start(&self, line: &str, stdin: impl AsRef<[u8]>) -> Background {
        Background::start(&mut self.command(line), stdin)
    }

    pub fn feed(&self, line: &str, stdin: impl AsRef<[u8]>) -> Run {
        self.start(line, stdin).finish()
    }

    pub fn run(&self, line: &str) -> Run {
        self.feed(line, "")
    }

    /// What a command prints, which must succeed.
    #[track_caller]
    pub fn ok(&self, line: &str) -> String {
        self.run(line).ok().stdout
    }

    #[track_caller]
    pub fn json(&self, line: &str) -> Value {
        self.run(&format!("--json {line}")).ok().json()
    }

    /// Sends events, each a type and a payload, for one session.
    #[track_caller]
    pub fn emit<'a>(&self, session: &str, events: impl IntoIterator<Item = (&'a str, Value)>) {
        let line = |(kind, payload)| serde_json::json!({"session_id": session, "type": kind, "payload": payload});
        self.feed(
            "emit",
            events.into_iter().map(|event| format!("{}\n", line(event))).collect::<String>(),
        )
        .ok();
    }

    /// The first pending request, once there is one.
    #[track_caller]
    pub fn request(&self) -> Value {
        wait_for("a request", || self.json("approvals list")["approvals"].get(0).cloned())
    }
}

impl Run {
    #[track_caller]
    pub fn ok(self) -> Self {
        assert_eq!(self.code, 0, "{self:?}");
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }

    /// Checks the exit code, and that stderr says `words`.
    #[track_caller]
    pub fn fails(&self, code: i32, words: &str) {
        assert!(
            self.code == code && self.stderr.contains(words),
            "expected {code} and {words:?}: {self:?}"
        );
    }
}

impl Background {
    pub fn start(command: &mut Command, stdin: impl AsRef<[u8]>) -> Self {
        let mut child = command.spawn().unwrap();
        let mut pipe = child.stdin.take().unwrap();
        let input = stdin.as_ref().to_vec();
        std::thread::spawn(move || pipe.write_all(&input));
        Self(Some(child))
    }

    pub fn child(&mut self) -> &mut Child {
        self.0.as_mut().unwrap()
    }

    /// The next line that it prints, or what is left when it ends.
    pub fn line(&mut self) -> String {
        let stdout = self.child().stdout.as_mut().unwrap();
        let mut line = Vec::new();
        let mut byte = [0];
        while stdout.read_exact(&mut byte).is_ok() && byte != *b"\n" {
            line.extend(byte);
        }
        String::from_utf8(line).unwrap()
    }

    pub fn is_running(&mut self) -> bool {
        self.child().try_wait().unwrap().is_none()
    }

    pub fn signal(&mut self, signal: rustix::process::Signal) {
        rustix::process::kill_process(rustix::process::Pid::from_child(self.child()), signal)
            .unwrap();
    }

    pub fn finish(mut self) -> Run {
        let pid = rustix::process::Pid::from_child(self.child());
        let (done, is_done) = std::sync::mpsc::channel::<()>();
        // A command that hangs fails its test, not the whole run.
        std::thread::spawn(move || {
            if is_done.recv_timeout(2 * super::PATIENCE)
                == Err(std::sync::mpsc::RecvTimeoutError::Timeout)
            {
                let _ = rustix::process::kill_process(pid, rustix::process::Signal::KILL);
            }
        });
        let Output { status, stdout, stderr } = self.0.take().unwrap().wait_with_output().unwrap();
        drop(done);
        let [stdout, stderr] =
            [stdout, stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        Run { code: status.code().unwrap_or(-1), stdout, stderr }
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        if let Some(mut child) = self.0.take() {
            let _ = child.kill();
            let _ = child.wait();
        }
    }
}
