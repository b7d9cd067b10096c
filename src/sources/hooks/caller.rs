//! The process that called a hook.

use std::time::Duration;

use crate::model::event::payload::Process;
use crate::model::event::{Kind, Presence};
use crate::os::process::{self, ProcessId, Signal};

/// An agent that is interrupted ends its hook within this long.
const ENDS_WITHIN: Duration = Duration::from_secs(2);

/// The agent's process.
#[derive(Debug)]
pub struct Caller {
    pub id: ProcessId,
    pub words: Vec<String>,
}

impl Caller {
    /// The process that ran the hook, if it is this agent.
    pub fn named(agent: &str) -> Option<Self> {
        let (process, words) = process::caller()?;
        process::program_name(&words).starts_with(agent).then_some(Self { id: process.id, words })
    }

    pub fn has_any(&self, wanted: &[&str]) -> bool {
        self.words.iter().any(|word| wanted.contains(&word.as_str()))
    }

    /// Whether it reads from a terminal.
    pub fn has_terminal(&self) -> bool {
        self.id.terminal().is_some()
    }

    /// Ends its turn as Ctrl-C does, and waits, since a reply before that would reach the model. False if it is gone.
    pub fn interrupt(&self) -> bool {
        let is_sent = self.id.signal(Signal::INT);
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
