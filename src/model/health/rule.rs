//! The limits that can be breached.

use super::waste::Waste;
use crate::model::event::words;
use crate::model::policy::{Cap, Setting};

/// How a rule's figure behaves, which decides what approving its breach does.
#[derive(Clone, Copy, PartialEq)]
enum Nature {
    /// It only grows, so approving raises the limit.
    Budget,
    /// It falls only by itself, so the approved episode is remembered and passed over.
    Level,
    /// A level that comes before a limit.
    EarlyWarning,
    /// It counts what the agent keeps doing, so approving starts the count afresh.
    Behaviour,
    Other,
}

macro_rules! rules {
    ($($(#[$doc:meta])* $rule:ident = $code:literal, $label:literal, $setting:ident, $nature:ident;)*) => {
        words! {
            /// A limit that can be breached, in the order in which breaches are listed.
            Rule { $($(#[$doc])* $rule = $code),* }
        }

        impl Rule {
            pub(crate) fn label(self) -> &'static str {
                match self { $(Self::$rule => $label),* }
            }

            pub(crate) fn setting(self) -> Setting {
                match self { $(Self::$rule => Setting::$setting),* }
            }

            fn nature(self) -> Nature {
                match self { $(Self::$rule => Nature::$nature),* }
            }
        }
    };
}

rules! {
    /// Time spent working.
    Runtime = "runtime_budget", "Runtime limit", MaxRuntimeMinutes, Budget;
    /// Model responses.
    Steps = "step_budget", "Step limit", MaxSteps, Budget;
    /// Uncached input plus output tokens.
    Tokens = "token_budget", "Token limit", MaxTotalTokens, Budget;
    /// All tokens, cache included.
    ProcessedTokens = "processed_token_budget", "Processed-token limit", MaxProcessedTokens, Budget;
    /// Dollars spent.
    Cost = "cost_budget", "Cost limit", MaxCostUsd, Budget;
    /// Dollars spent today by all sessions together.
    DailyCost = "daily_cost_budget", "Daily cost limit", MaxDailyCostUsd, Budget;
    /// Dollars spent this week by all sessions together.
    WeeklyCost = "weekly_cost_budget", "Weekly cost limit", MaxWeeklyCostUsd, Budget;
    /// Share of the context window.
    Context = "context_budget", "Context limit", MaxContextUsagePct, Level;
    /// 80% of the token limit.
    TokensNear = "token_budget_warning", "Near the token limit", MaxTotalTokens, EarlyWarning;
    /// 80% of the cost limit.
    CostNear = "cost_budget_warning", "Near the cost limit", MaxCostUsd, EarlyWarning;
    /// 85% of the context window.
    CompactionDue = "context_compaction_recommended", "Compaction due", MaxContextUsagePct, EarlyWarning;
    /// 75% of the context window.
    ContextNear = "context_budget_warning", "Context filling", MaxContextUsagePct, EarlyWarning;
    /// Loops.
    Loop = "loop_budget", "Loop", MaxLoopWarnings, Behaviour;
    /// Failed tool calls.
    FailedTools = "failed_tool_budget", "Failed calls", MaxFailedToolCalls, Behaviour;
    /// Recent calls that failed or brought nothing new.
    Fruitless = "fruitless_call_budget", "Fruitless calls", MaxFruitlessCalls, Behaviour;
    /// Recent edits that failed.
    FailedEdits = "failed_edit_budget", "Failed edits", MaxFailedEdits, Behaviour;
    /// One text changed back and forth.
    UndoneEdits = "undone_edit_budget", "Undone edits", MaxUndoneEdits, Behaviour;
    /// Replies in a row with no call that could be run.
    Unparsable = "unparsable_reply_budget", "Unparsable replies", MaxUnparsableReplies, Behaviour;
    /// Pages of one thing read in a row.
    Pages = "paging_budget", "Endless paging", MaxPages, Behaviour;
    /// The slowest call.
    ToolLatency = "tool_latency_budget", "Slow call", MaxToolLatencyMs, Behaviour;
    /// One plan announced again and again.
    RepeatedPlan = "repeated_plan_budget", "Repeated plan", MaxRepeatedPlanEvents, Behaviour;
    /// Events with nothing to show for them.
    NoEvidence = "no_evidence_budget", "No progress", MaxEventsWithoutEvidence, Behaviour;
    /// Subagents started, at any depth.
    Subagents = "subagent_budget", "Subagent limit", MaxSubagents, Budget;
    /// Share of a plan's allowance.
    Quota = "quota_budget", "Allowance limit", MaxQuotaPct, Level;
    /// A limit that the user set cannot be measured.
    Unmeasured = "limit_blind", "Limit cannot act", MaxCostUsd, Level;
    /// In a replay, a call that a tool rule covers.
    ToolRule = "tool_rule", "Tool rule", Enabled, Other;
    /// Too many other breaches at once.
    Score = "health_score_budget", "Health score", MinScore, Other;
}

impl Rule {
    pub(super) fn waste(self) -> Option<Waste> {
        Some(match self {
            Self::Fruitless => Waste::Fruitless,
            Self::FailedEdits => Waste::FailedEdits,
            Self::UndoneEdits => Waste::UndoneEdits,
            Self::Unparsable => Waste::Unparsable,
            Self::Pages => Waste::Pages,
            _ => return None,
        })
    }

    /// The last subagent that is allowed may still do its work.
    pub(crate) fn is_breached(self, figure: f64, limit: f64) -> bool {
        if self == Self::Subagents { figure > limit } else { figure >= limit }
    }

    /// All sessions use it up together.
    pub(crate) fn is_shared(self) -> bool {
        Cap::of(self.setting()).is_some()
    }

    pub(crate) fn is_budget(self) -> bool {
        self.nature() == Nature::Budget
    }

    pub(crate) fn is_about_behaviour(self) -> bool {
        self.nature() == Nature::Behaviour
    }

    pub(super) fn is_about_context(self) -> bool {
        self.setting() == Setting::MaxContextUsagePct
    }

    pub(crate) fn is_early_warning(self) -> bool {
        self.nature() == Nature::EarlyWarning
    }

    pub(crate) fn is_forgiven_by_name(self) -> bool {
        matches!(self.nature(), Nature::Level | Nature::EarlyWarning)
    }
}
