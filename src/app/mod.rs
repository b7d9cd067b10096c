//! The use cases, and the table of what a front end can ask of them.

pub mod context;
pub mod control;
pub mod door;
pub mod export;
pub mod ingest;
pub mod inspect;
pub mod quality;
pub mod upkeep;

use self::door::*;
use self::inspect::GetUsage;

macro_rules! table {
    (queries: $($query:ty),*; commands: $($command:ty),*;) => {
        $(impl Listed for $query {})*
        $(impl Listed for $command {})*

        /// The words of every `sb` command that can lift a hold or a limit.
        pub fn loosening_commands() -> impl Iterator<Item = &'static str> {
            [$(<$command>::LOOSENS_CONTROL_AS),*].into_iter().flatten().copied()
        }
    };
}

table! {
    queries:
        GetVersion, GetChanges, GetHealthNews,
        FindSession, GetHealth, ListSessions, PageSessions, GetOverview, GetGlance,
        GetEvents, GetStory, ListCalls, ListTraces, PageTraces, GetTrace, GetLatestSteps, GetTrend, ListLandmarks,
        GetStretch, GetCost, GetDiff, PlanUndo, GetDigest,
        ListRequests, PageRequests, GetRequest,
        GetPolicy, CheckLine,
        Search, GetUsage, ExportEvents, ExportTrajectory,
        FindAgents, GetHookStatus, PlanHooks, GetDefaultBudget,
        GetSummary, ListRuns, PageRuns, ListFaults, GetFault, GetEval, GetTuning, GetAppliedTuning, ListVerdicts,
        ListEvals, ListSimulations, ListTunings, Simulate, Compare, PlayScript, ListSecondBrainRecords,
        GetDaemonStatus,
        ReadFile;
    commands:
        Emit, Announce, PassGate, ReceiveTelemetry,
        Approve, Deny,
        SetPolicy, RemoveRules, InitPolicy,
        Pause, Cancel, Resume, PauseAll, ResumeAll, MakeCheckpoint, MakeBranch, SwitchOff, SwitchOn,
        SendMessage, TakeBackMessage, CollectMessages, DenyAndContinue,
        SendSpans, RewindExport,
        ChangeHooks,
        RecordSimulation, Judge, Label, RunEvals, DecideFault, Tune, UseTuning,
        CatchUp, Index, Import, Examine, Prune, BackUp, UpdatePrices,
        StartDaemon, StopDaemon,
        Undo, Rename, Dismiss, NoteVisit, ReportStatus,
        ShowPane, Reopen;
}
