//! The process that called a hook.

use std::time::Duration;

use crate::model::event::payload::Process;
use crate::model::event::{Kind, Presence};
use crate::os::keyboard;
use crate::os::process::{self, ProcessId, Signal};

/// An agent that is interrupted ends its hook within this long.
const ENDS_WITHIN: Duration = Duration::from_secs(2);

/// The agent's process.
#[derive(Debug)]
pub struct Caller {
    pub id: ProcessId,
    pub words: Vec<String>,
}

/// An agent may start itself again by its package's own script, as in `node …/qwen-code/cli.js`.
fn runs(words: &[String], agent: &str) -> bool {
    let is_its_script = |word: &String| {
        let package = word.strip_suffix("/cli.js").and_then(|folder| folder.rsplit('/').next());
        package.is_some_and(|package| package.starts_with(agent))
    };
    match process::program_name(words) {
        "cli" => words.iter().any(is_its_script),
        name => name.starts_with(agent),
    }
}

impl Caller {
    /// The process that ran the hook, if it is this agent.
    pub fn named(agent: &str) -> Option<Self> {
        let (process, words) = process::caller()?;
        runs(&words, agent).then_some(Self { id: process.id, words })
    }

    /// None if that process is gone.
    pub fn of(id: &ProcessId) -> Option<Self> {
        let process = id.find()?;
        Some(Self { words: process.words(), id: process.id })
    }

    /// Every process of this agent, for one whose hooks are run by a server that its terminals share.
    pub fn all_named(agent: &str) -> Vec<Self> {
        let each = process::list().into_iter().map(|it| Self { words: it.words(), id: it.id });
        each.filter(|it| runs(&it.words, agent)).collect()
    }

    /// Its input is known to be no terminal, and it is no server for an editor, which has one of these flags.
    pub fn is_fed_by_script(&self, server_flags: &[&str]) -> bool {
        !self.has_any(server_flags) && self.id.is_known_to_lack_keyboard()
    }

    pub fn has_any(&self, wanted: &[&str]) -> bool {
        self.words.iter().any(|word| wanted.contains(&word.as_str()))
    }

    /// Whether it reads from a terminal.
    pub fn has_terminal(&self) -> bool {
        self.id.terminal().is_some()
    }

    /// Whether it takes each key as it is pressed, as a UI does. This tells its mode where it hides its arguments.
    pub fn takes_keys(&self) -> bool {
        self.id.keyboard().is_some_and(|terminal| keyboard::is_raw(&terminal))
    }

    /// Ends its turn as Ctrl-C does, and waits, since a reply before that would reach the model. False if it is gone.
    pub fn interrupt(&self) -> bool {
        self.end_by(Signal::INT)
    }

    /// The same with any signal.
    pub fn end_by(&self, signal: Signal) -> bool {
        let is_sent = self.id.signal(signal);
        if is_sent {
            std::thread::sleep(ENDS_WITHIN);
        }
        is_sent
    }

    pub fn seen(&self) -> Kind {
        let pid = Some(self.id.pid.into());
        let process = Some(self.id.to_string());
        Kind::Process(Process {
            presence: Some(Presence::Busy),
            pid,
            process,
            ..Process::default()
        })
    }
}
