//! Runs git, with a deadline and none of this process's git variables. Unless it is given the user's
//! hooks, it runs none and has no network.

use std::ffi::OsString;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use crate::error::{Error, Result};

/// A hook may leave a process behind that keeps git's error output open.
const LAST_WORDS: Duration = Duration::from_secs(5);

const VARIABLES: &[&str] = &[
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_NAMESPACE",
];

#[derive(Clone)]
pub struct Git {
    folder: PathBuf,
    /// What goes before the subcommand.
    options: Vec<OsString>,
    variables: Vec<(&'static str, PathBuf)>,
    has_hooks: bool,
    deadline: Instant,
}

impl Git {
    /// The time is for all the commands that it runs.
    pub fn new(folder: &Path, time: Duration) -> Self {
        Self {
            folder: folder.to_owned(),
            options: Vec::new(),
            variables: Vec::new(),
            has_hooks: false,
            deadline: Instant::now() + time,
        }
    }

    #[must_use]
    pub fn with(mut self, option: &str, value: impl Into<OsString>) -> Self {
        self.options.extend([option.into(), value.into()]);
        self
    }

    #[must_use]
    pub fn with_index(self, index: PathBuf) -> Self {
        self.with_variable("GIT_INDEX_FILE", index)
    }

    #[must_use]
    pub fn with_variable(mut self, name: &'static str, path: PathBuf) -> Self {
        self.variables.push((name, path));
        self
    }

    /// With the repository's hooks and filters, and the network that those may need.
    #[must_use]
    pub fn with_hooks(self) -> Self {
        Self { has_hooks: true, ..self }
    }

    /// The first line that it prints.
    pub fn line(&self, arguments: &[&str]) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.run(arguments, &[])?)
            .lines()
            .next()
            .unwrap_or_default()
            .to_owned())
    }

    /// What it prints between zero bytes.
    pub fn fields(&self, arguments: &[&str]) -> Result<Vec<Vec<u8>>> {
        Ok(fields(&self.run(arguments, &[])?).map(<[u8]>::to_vec).collect())
    }

    /// The content of each of these objects, or None for one that the repository lacks.
    pub fn contents(&self, names: &[&str]) -> Result<Vec<Option<Vec<u8>>>> {
        if names.is_empty() {
            return Ok(Vec::new());
        }
        let input = names.join("\n") + "\n";
        let printed = self.run(&["cat-file", "--batch=%(objectsize)"], input.as_bytes())?;
        let mut rest = &printed[..];
        let mut next = || {
            let (size, after) = rest.split_at(memchr::memchr(b'\n', rest)? + 1);
            rest = after;
            let size = str::from_utf8(size).ok()?.trim().parse().ok()?;
            let (content, after) = after.split_at_checked(size)?;
            rest = after.get(1..)?;
            Some(content.to_vec())
        };
        Ok(names.iter().map(|_| next()).collect())
    }

    /// For a caller that talks to git while it runs. No deadline applies.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new("git");
        command.args(&self.options);
        command.current_dir(&self.folder).env("GIT_TERMINAL_PROMPT", "0");
        for name in VARIABLES {
            command.env_remove(name);
        }
        command.envs(self.variables.iter().cloned());
        if !self.has_hooks {
            // A partial clone would ask its origin for what it lacks.
            for setting in
                ["core.fsmonitor=false", "core.hooksPath=/dev/null", "protocol.allow=never"]
            {
                command.args(["-c", setting]);
            }
            command.envs([("GIT_OPTIONAL_LOCKS", "0"), ("GIT_NO_LAZY_FETCH", "1")]);
            // This one refuses the setting, and takes no patterns anyway.
            let is_literal = arguments.first() != Some(&"check-ignore");
            command.env("GIT_LITERAL_PATHSPECS", if is_literal { "1" } else { "0" });
        }
        command.args(arguments);
        command
    }

    pub fn run(&self, arguments: &[&str], input: &[u8]) -> Result<Vec<u8>> {
        self.run_allowing(arguments, input, 0)
    }

    /// For a command whose exit status `also_fine` is an answer, and no failure.
    pub fn run_allowing(
        &self,
        arguments: &[&str],
        input: &[u8],
        also_fine: i32,
    ) -> Result<Vec<u8>> {
        let failed = |cause: &str| {
            Error::Invalid(format!("git {} in {}: {cause}", arguments[0], self.folder.display()))
        };
        let mut command = self.command(arguments);
        let spawned =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
        let mut child = spawned.map_err(|error| failed(&error.to_string()))?;
        if let Some(mut stdin) = child.stdin.take()
            && !input.is_empty()
        {
            let input = input.to_vec();
            std::thread::spawn(move || stdin.write_all(&input));
        }
        let printed = read_aside(child.stdout.take());
        let said = read_aside(child.stderr.take());
        let Ok(printed) =
            printed.recv_timeout(self.deadline.saturating_duration_since(Instant::now()))
        else {
            let _ = child.kill().and_then(|()| child.wait());
            return Err(failed("it took too long"));
        };
        match child.wait() {
            Ok(status) if status.success() || status.code() == Some(also_fine) => Ok(printed),
            _ => {
                let said = said.recv_timeout(LAST_WORDS).unwrap_or_default();
                match String::from_utf8_lossy(&said).trim() {
                    "" if self.has_hooks => Err(failed("it failed, or a git hook refused")),
                    cause => Err(failed(cause)),
                }
            }
        }
    }
}

/// What stands between zero bytes.
pub fn fields(printed: &[u8]) -> impl Iterator<Item = &[u8]> {
    printed.split(|byte| *byte == 0).filter(|field| !field.is_empty())
}

fn read_aside(pipe: Option<impl Read + Send + 'static>) -> mpsc::Receiver<Vec<u8>> {
    let (done, all) = mpsc::channel();
    std::thread::spawn(move || {
        let mut bytes = Vec::new();
        let _ = pipe.map(|mut pipe| pipe.read_to_end(&mut bytes));
        done.send(bytes)
    });
    all
}
