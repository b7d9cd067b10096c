//! The gate's answer, as the library's users see it.

/// The gate's answer. Only [`Passage::Open`] lets the announced call run, which [`Passage::run`] sees to.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use = "the call may run only if the passage is open"]
#[non_exhaustive]
pub enum Passage {
    /// Go on.
    Open,
    /// Stop: the session is paused, or its request was denied or expired. Holds the reason.
    Closed(String),
    /// Skip the announced call, which a tool rule forbids, and go on. Holds the reason.
    Refused(String),
    /// The wait was given up while this request was still pending.
    TimedOut(String),
}

/// What became of a call that was left to the gate. Each case needs handling, so there is no catch-all.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use = "the call may not have run"]
pub enum Attempt<T> {
    /// It ran, and returned this.
    Ran(T),
    /// It did not run, and the agent may go on without it. Holds the reason, for the model.
    Skipped(String),
    /// It did not run, and the agent is to stop. Holds the reason.
    Stopped(String),
}

impl Passage {
    /// Runs `call` if the gate allows it, and only then.
    pub fn run<T>(self, call: impl FnOnce() -> T) -> Attempt<T> {
        match self {
            Self::Open => Attempt::Ran(call()),
            Self::Refused(reason) => Attempt::Skipped(reason),
            stop => Attempt::Stopped(stop.explain().1.unwrap_or_default()),
        }
    }

    /// A word for it, and why the agent may not simply go on.
    pub(crate) fn explain(self) -> (&'static str, Option<String>) {
        match self {
            Self::Open => ("open", None),
            Self::Closed(reason) => ("closed", Some(reason)),
            Self::Refused(reason) => ("refused", Some(reason)),
            Self::TimedOut(request) => {
                ("timed_out", Some(format!("Gave up waiting; {request} is still pending.")))
            }
        }
    }
}
