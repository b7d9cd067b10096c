//! What happened in session `s`, in no agent's format.

use crate::support::Sandbox;

/// Writes a story where one agent would, in place of what was there.
pub type Format = fn(&Sandbox, &Story);

/// Steps are further apart than any reader's allowance for clocks.
pub const STEP_SECONDS: u64 = 20;

/// Each response has 100 output tokens.
#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Step {
    Prompt(&'static str),
    /// A response with a call, and the call's result.
    Call,
    /// A response that ends the turn.
    Answer,
    /// Words that were typed while the call ran.
    Typed(&'static str),
    /// Its request has 100 output tokens too, if the agent logs them.
    Compaction,
    Interruption,
    /// The provider refuses for good.
    Failure,
    /// It takes back the two steps before it.
    Rewind,
    /// What came before was copied from session `origin`.
    Fork,
    /// The agent's own count has 50 output tokens, or $1, that no response shows.
    Total,
}

pub struct Story<'a>(pub &'a [Step]);

impl Story<'_> {
    /// Each step with its second.
    pub fn steps(&self) -> Vec<(u64, Step)> {
        (1..).map(|place| place * STEP_SECONDS).zip(self.0.iter().copied()).collect()
    }

    /// The same for an agent that deletes what it takes back.
    pub fn kept_steps(&self) -> Vec<(u64, Step)> {
        let mut steps = self.steps();
        if let Some(at) = self.0.iter().position(|step| *step == Step::Rewind) {
            steps.drain(at - 2..at);
        }
        steps
    }

    pub fn has(&self, step: Step) -> bool {
        self.0.contains(&step)
    }

    /// The second at which the session was made.
    pub fn start(&self) -> u64 {
        self.steps().iter().find(|(_, step)| *step == Step::Fork).map_or(0, |(second, _)| *second)
    }

    pub fn origin(&self) -> Option<&'static str> {
        self.has(Step::Fork).then_some("origin")
    }

    /// The session that first wrote the step at this second.
    pub fn author(&self, second: u64) -> &'static str {
        if second < self.start() { "origin" } else { "s" }
    }
}
