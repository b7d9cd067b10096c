//! The use cases, and the table of what a front end can ask of them.

pub mod alerts;
mod caches;
pub mod context;
pub mod control;
pub mod door;
pub mod export;
pub mod ingest;
pub mod inspect;
pub mod install;
pub mod quality;
pub mod remote;
pub mod review;
pub mod upkeep;
pub mod verify;
pub mod worktree;

use serde_json::value::RawValue;

use self::door::*;
use self::inspect::{GetSpending, GetUsage};

use crate::error::{Error, Result};

macro_rules! table {
    (
        queries: $($query:ident),*;
        commands: $($command:ident),*;
        queries that travel: $($far_query:ident),*;
        commands that travel: $($far_command:ident),*;
    ) => {
        $(impl Listed for $query {})*
        $(impl Listed for $command {})*
        $(impl Listed for $far_query { const TRAVELS_AS: Option<&'static str> = Some(stringify!($far_query)); })*
        $(impl Listed for $far_command { const TRAVELS_AS: Option<&'static str> = Some(stringify!($far_command)); })*

        /// The words of every `sb` command that can lift a hold or a limit.
        pub fn loosening_commands() -> impl Iterator<Item = &'static str> {
            [$(<$command>::LOOSENS_CONTROL_AS,)* $(<$far_command>::LOOSENS_CONTROL_AS),*].into_iter().flatten().copied()
        }

        /// Answers a call that another machine has sent.
        pub fn answer_by_name(door: &Door, name: &str, body: &RawValue, listener: Listener<'_>) -> Result<Box<RawValue>> {
            match name {
                $(stringify!($far_query) => pack(&door.ask_with(unpack::<$far_query>(body)?, listener)?),)*
                $(stringify!($far_command) => pack(&door.run_with(unpack::<$far_command>(body)?, listener)?),)*
                _ => Err(Error::Invalid("this sb has no such call; install the same version on both machines".into())),
            }
        }
    };
}

// Those that travel can be sent to another machine. None of their answers names anything that is then run.
table! {
    queries:
        GetChanges, GetHealthNews, PageSessions, GetOverview, PageTraces, PageRequests,
        FindAgents, GetHookStatus, PlanHooks, GetDefaultBudget, PlanRemoval,
        GetSummary, ListRuns, PageRuns, ListFaults, GetFault, GetEval, GetTuning, GetAppliedTuning, ListVerdicts,
        ListEvals, ListSimulations, ListTunings, Compare, PlayScript, ListSecondBrainRecords,
        GetDaemonStatus, GetNamedCheck, PrepareTool, SuggestTopic;
    commands:
        Emit, Announce, PassGate, ReceiveTelemetry, CollectMessages, InitPolicy, TrustCheck,
        SendSpans, RewindExport,
        ChangeHooks, RemoveAll,
        RecordSimulation, Judge, Label, RunEvals, DecideFault, Tune, UseTuning,
        ReportFromLogs, Import, Examine, Prune, BackUp, UpdatePrices,
        StartDaemon, StopDaemon, TestAlerts, DeliverAlerts, AddRemote, RemoveRemote,
        NoteVisit, ReportStatus, ShowPane, Reopen;
    queries that travel:
        GetVersion, FindSession, GetHealth, ListSessions, GetOverviewNews, GetGlance,
        GetEvents, GetStory, ListCalls, ListTraces, GetTrace, GetLatestSteps, GetTrend, ListLandmarks,
        GetStretch, GetCost, GetDiff, PlanUndo, ListVersions, PlanRestore, GetDigest, ListRequests, GetRequest, GetPolicy, CheckLine,
        Search, GetUsage, GetSpending, GetSavings, GetLastUse, GetFingerprints, GetCaps, ExportEvents, ExportTrajectory, Simulate, ReadFile,
        GetReview, GetHunks, PlanMerge, PlanDiscard, GetBrief;
    commands that travel:
        Approve, Deny, DenyAndContinue, AnswerQuestion, SetPolicy, RemoveRules, AcceptPolicy,
        Pause, Cancel, Resume, PauseAll, ResumeAll, MakeCheckpoint, MakeBranch, SwitchOff, SwitchOn,
        SendMessage, TakeBackMessage, CatchUp, Index, Undo, Restore, Verify, Rename, Dismiss,
        MarkReview, SendComments, MergeWorktree, DiscardWorktree, HandOver;
}
