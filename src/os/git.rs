//! Runs git, with a deadline, and with none of the user's hooks or of this process's git variables.

use std::ffi::OsString;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use crate::error::{Error, Result};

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
    index: Option<PathBuf>,
    deadline: Instant,
}

impl Git {
    /// The time is for all the commands that it runs.
    pub fn new(folder: &Path, time: Duration) -> Self {
        Self {
            folder: folder.to_owned(),
            options: Vec::new(),
            index: None,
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
        Self { index: Some(index), ..self }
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
        let printed = self.run(arguments, &[])?;
        Ok(printed
            .split(|byte| *byte == 0)
            .filter(|field| !field.is_empty())
            .map(<[u8]>::to_vec)
            .collect())
    }

    pub fn run(&self, arguments: &[&str], input: &[u8]) -> Result<Vec<u8>> {
        let failed = |cause: &str| {
            Error::Invalid(format!("git {} in {}: {cause}", arguments[0], self.folder.display()))
        };
        let mut command = Command::new("git");
        command.args(&self.options).args([
            "-c",
            "core.fsmonitor=false",
            "-c",
            "core.hooksPath=/dev/null",
        ]);
        command.args(arguments).current_dir(&self.folder);
        for name in VARIABLES {
            command.env_remove(name);
        }
        command.envs([
            ("GIT_OPTIONAL_LOCKS", "0"),
            ("GIT_LITERAL_PATHSPECS", "1"),
            ("GIT_TERMINAL_PROMPT", "0"),
        ]);
        command.envs(self.index.as_ref().map(|index| ("GIT_INDEX_FILE", index)));
        let spawned =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
        let mut child = spawned.map_err(|error| failed(&error.to_string()))?;
        if let Some(mut stdin) = child.stdin.take().filter(|_| !input.is_empty()) {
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
            Ok(status) if status.success() => Ok(printed),
            _ => Err(failed(String::from_utf8_lossy(&said.recv().unwrap_or_default()).trim())),
        }
    }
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
