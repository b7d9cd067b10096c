//! The closed vocabularies that events and snapshots share.

/// Declares an enum whose variants are stored, printed and parsed as fixed words.
macro_rules! words {
    ($(#[$meta:meta])* $name:ident { $($(#[$doc:meta])* $variant:ident = $word:literal),* $(,)? }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        #[non_exhaustive]
        pub enum $name {
            $($(#[$doc])* #[serde(rename = $word)] $variant),*
        }

        #[allow(dead_code, reason = "not every vocabulary is listed or parsed")]
        impl $name {
            pub(crate) const ALL: &[Self] = &[$(Self::$variant),*];

            /// The word used in JSON and on screen.
            pub const fn as_str(self) -> &'static str {
                match self { $(Self::$variant => $word),* }
            }

            pub(crate) fn from_word(word: &str) -> Option<Self> {
                let word = word.trim();
                Self::ALL.iter().copied().find(|known| known.as_str().eq_ignore_ascii_case(word))
            }

            pub(crate) fn choices() -> String {
                [$($word),*].join(", ")
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.as_str())
            }
        }
    };
}
pub(crate) use words;

words! {
    /// Where a session stands.
    Status {
        /// Waiting to start.
        Queued = "queued",
        /// Working on a turn.
        Running = "running",
        /// Waiting for a person to decide.
        AwaitingApproval = "awaiting_approval",
        /// Stopped until it is resumed.
        Paused = "paused",
        /// Retrying after a failure.
        Recovering = "recovering",
        /// Ended normally.
        Completed = "completed",
        /// Ended by an error.
        Failed = "failed",
        /// Ended by a person.
        Cancelled = "cancelled",
        /// The turn is over and the user is next.
        Idle = "idle",
        /// It vanished in the middle of a turn.
        Abandoned = "abandoned",
    }
}

impl Status {
    /// Expected to make progress without anyone's help.
    pub(crate) fn is_working(self) -> bool {
        matches!(self, Self::Queued | Self::Running | Self::Recovering)
    }

    pub(crate) fn is_active(self) -> bool {
        self.is_working() || self == Self::AwaitingApproval
    }

    pub(crate) fn has_ended(self) -> bool {
        matches!(self, Self::Completed | Self::Failed | Self::Cancelled | Self::Abandoned)
    }
}

words! {
    /// What `sb` can do to a session.
    #[derive(Default)]
    Control {
        /// Watched only: nothing can hold it.
        #[default]
        Observed = "observed",
        /// It asks `sb gate` before it acts.
        Cooperative = "cooperative",
        /// The agent's hook has fired.
        Gated = "gated",
        /// It runs under `sb run`.
        Supervised = "supervised",
    }
}

words! {
    /// How an event reached the store.
    Origin {
        /// Sent live by the agent.
        Emit = "emit",
        /// Read from a file of finished history.
        Import = "import",
        /// Read from the agent's own log.
        Log = "log",
        /// Taken from the agent's hook call.
        Hook = "hook",
        /// Seen by looking at the agent's process.
        Probe = "probe",
        /// Read from the event log of another supervisor.
        Attached = "attached",
        /// Worked out from that supervisor's other tables.
        Derived = "derived",
        /// From one of its decision traces, which retell what the events have told.
        Retold = "retold",
        /// Written by `sb` as it acted. Only these events hold or release a session.
        Control = "control",
    }
}

words! {
    /// What an agent's process is doing.
    Presence { Busy = "busy", Idle = "idle", Waiting = "waiting", Gone = "gone" }
}

words! {
    /// The outcomes of the policy decisions that `sb` itself records.
    Outcome {
        ApprovalRequired = "approval_required",
        Approved = "approved",
        Denied = "denied",
        Expired = "expired",
        Withdrawn = "withdrawn",
        Paused = "paused",
        Resumed = "resumed",
        Warned = "warned",
        Configured = "configured",
        Cancelled = "cancelled",
        Refused = "refused",
    }
}

words! {
    /// What a tool call does, whichever agent makes it.
    Effect {
        Context = "context",
        Artifact = "artifact",
        MemoryRead = "memory_read",
        MemoryWrite = "memory_write",
        Outbound = "outbound",
        /// It hands over to a subagent or a person, so its duration is not the tool's.
        Delegation = "delegation",
        /// It only lets time pass.
        Sleep = "sleep",
        /// It waits for something and then looks at it.
        Poll = "poll",
    }
}
