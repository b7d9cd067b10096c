//! The closed vocabularies that events and snapshots share.

use crate::model::words::words;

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
        /// The agent was told that it is near a limit.
        Notified = "notified",
        Stopped = "stopped",
    }
}
