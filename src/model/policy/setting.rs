//! The one table of policy settings. Flags, files, JSON and the docs are all derived from it.

use super::value::{SettingUnit, Value};
use super::{Action, Preset};

macro_rules! settings {
    ($($variant:ident $name:literal $unit:expr, $ours:expr, $secondbrain:expr, $help:literal;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Setting { $($variant),* }

        impl Setting {
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            pub const fn name(self) -> &'static str {
                match self { $(Self::$variant => $name),* }
            }

            pub const fn unit(self) -> SettingUnit {
                use SettingUnit::*;
                match self { $(Self::$variant => $unit),* }
            }

            pub const fn help(self) -> &'static str {
                match self { $(Self::$variant => $help),* }
            }

            pub const fn value_in(self, preset: Preset) -> Value {
                use Value::{Action as Act, Number as N, Off, Switch};
                match (self, preset) {
                    $((Self::$variant, Preset::Default) => $ours, (Self::$variant, _) => $secondbrain,)*
                }
            }
        }
    };
}

// Name and unit; our default; SecondBrain's; what it means.
settings! {
    Enabled "enabled" OnOff, Switch(true), Switch(true),
        "Whether any limit applies";
    OnBreach "action" Choice, Act(Action::Approval), Act(Action::Approval),
        "What a breach does: approval, pause, stop or warn";
    EscalateOnWarning "escalate_on_warning" OnOff, Switch(false), Switch(false),
        "Also act at 80% of the token or cost limit, and at 75% and 85% of the context";
    LimitNotice "limit_notice" OnOff, Switch(true), Switch(false),
        "Tell an unattended agent at 80% of a budget or deadline of yours";
    ApprovalTimeout "approval_timeout" Duration, N(43_200.0), N(43_200.0),
        "How long a request waits before it expires and pauses the session";
    VerifyTimeout "verify_timeout" Duration, N(600.0), N(600.0),
        "How long the project's check may take";
    VerifyRetries "verify_retries" Times, N(2.0), N(2.0),
        "How often failing or weakened work goes back to the agent; with a person there, only if set";

    MaxRuntimeMinutes "max_runtime_minutes" Minutes, Off, N(120.0),
        "Minutes spent working: not idle, held or paused";
    MaxSteps "max_steps" Count, Off, Off,
        "Model responses, subagents included";
    MaxTotalTokens "max_total_tokens" Count, N(3_000_000.0), N(100_000.0),
        "Uncached input plus output tokens, subagents included";
    MaxProcessedTokens "max_processed_tokens" Count, Off, Off,
        "All tokens, cache reads and writes included";
    MaxCostUsd "max_cost_usd" Dollars, N(50.0), N(5.0),
        "Cost in US dollars, subagents included";
    MaxDailyCostUsd "max_daily_cost_usd" Dollars, Off, Off,
        "Cost of all sessions together since local midnight";
    MaxWeeklyCostUsd "max_weekly_cost_usd" Dollars, Off, Off,
        "Cost of all sessions together since Monday began, in local time";
    MaxSubagents "max_subagents" Count, N(100.0), Off,
        "Subagents started, at any depth";
    MaxQuotaPct "max_quota_pct" Percent, Off, Off,
        "Share of any allowance of its account's plan; the hold ends at its reset";
    MaxContextUsagePct "max_context_usage_pct" Percent, N(95.0), N(95.0),
        "Share of the context window in use";
    MaxLoopWarnings "max_loop_warnings" Count, N(1.0), N(1.0),
        "Loops detected or reported";
    MaxFailedToolCalls "max_failed_tool_calls" Count, N(10.0), N(3.0),
        "Failed calls since the last stretch of progress";
    MaxFruitlessCalls "max_fruitless_calls" Count, N(7.0), Off,
        "Calls among the last 10 that failed or brought nothing new";
    MaxFailedEdits "max_failed_edits" Count, N(7.0), Off,
        "Failed edits among the last 20 calls";
    MaxUndoneEdits "max_undone_edits" Count, N(4.0), Off,
        "Times that an edit turns the same text back";
    MaxUnparsableReplies "max_unparsable_replies" Count, N(10.0), Off,
        "Replies in a row with no call that could be run";
    MaxPages "max_pages" Count, N(100.0), Off,
        "Reads in a row that differ only in their numbers";
    MaxToolLatencyMs "max_tool_latency_ms" Count, Off, N(60_000.0),
        "Milliseconds that one call may take";
    MaxRepeatedPlanEvents "max_repeated_plan_events" Count, N(6.0), N(3.0),
        "Times that one plan is announced";
    MaxEventsWithoutEvidence "max_events_without_evidence" Count, N(200.0), N(40.0),
        "Events with no successful call, artifact or checkpoint";
    MinScore "min_score" Percent, N(35.0), N(35.0),
        "Adds a breach when 100 less 35 for each other critical breach is at or under this";

    LoopRepeats "loop_repeats" Repeats, N(3.0), N(3.0),
        "Rounds of one cycle of calls and results that make a loop";
    LoopSpreadRepeats "loop_spread_repeats" Repeats, N(5.0), N(5.0),
        "Repeats of one call and result among the last 20 that make a loop";
    LoopPollRepeats "loop_poll_repeats" Repeats, N(10.0), N(10.0),
        "The same, for a call that waits between tries";
    WarnTotalTokens "warn_total_tokens" Count, N(1_000_000.0), N(100_000.0),
        "Raises `token_burn`";
    WarnCostUsd "warn_cost_usd" Dollars, N(25.0), N(5.0),
        "Raises `cost_burn`";
    WarnContextUsagePct "warn_context_usage_pct" Percent, N(90.0), N(90.0),
        "Raises `context_budget_pressure`";
    WarnFailedToolCalls "warn_failed_tool_calls" Count, N(3.0), N(1.0),
        "Raises `tool_failures`; two more make it critical";
    WarnRepeatedFailures "warn_repeated_failures" Count, N(3.0), N(2.0),
        "Raises `repeated_failed_tool`; one more makes it critical";
    WarnToolLatencyMs "warn_tool_latency_ms" Count, N(120_000.0), N(30_000.0),
        "Raises `slow_tool_latency`";
    WarnRisingLatencyMs "warn_rising_latency_ms" Count, N(20_000.0), N(5_000.0),
        "Raises `escalating_tool_latency` when four rising calls reach it";
    WarnRepeatedPlans "warn_repeated_plans" Count, N(3.0), N(3.0),
        "Raises `repeated_plan`";
    WarnEventsWithoutEvidence "warn_events_without_evidence" Count, N(40.0), N(25.0),
        "Raises `no_evidence_progress`";
    StaleAfter "stale_after" Duration, N(600.0), N(600.0),
        "Silence that raises `stale_heartbeat` or `stalled`";
    WholeHistory "whole_history" OnOff, Switch(false), Switch(true),
        "Judge the whole history, so that progress clears no flag";
}

impl Setting {
    /// Takes a name as people type it: any case, with dashes or underscores.
    pub fn named(typed: &str) -> Result<Self, String> {
        let name = typed.trim().to_lowercase().replace('-', "_");
        Self::ALL.iter().copied().find(|setting| setting.name() == name).ok_or_else(|| {
            let hint = crate::model::text::suggestion(
                &name,
                Self::ALL.iter().map(|setting| setting.name()),
            );
            format!("`{}` is not a policy setting{hint}", crate::model::text::head(typed, 60))
        })
    }

    pub fn flag(self) -> String {
        self.name().replace('_', "-")
    }

    /// It limits something that only grows.
    pub fn is_budget(self) -> bool {
        (Self::MaxRuntimeMinutes..=Self::MaxSubagents).contains(&self)
    }

    /// It is measured from what the agent says that it has used.
    pub fn needs_usage(self) -> bool {
        (Self::MaxSteps..=Self::MaxWeeklyCostUsd).contains(&self)
    }

    pub fn is_limit(self) -> bool {
        (Self::MaxRuntimeMinutes..Self::MinScore).contains(&self)
    }

    /// It tunes when a flag is raised, as opposed to a limit or how limits are enforced.
    pub fn is_threshold(self) -> bool {
        self >= Self::LoopRepeats
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_manual_has_every_setting_as_it_is() {
        let row = |setting: &Setting| {
            let [ours, theirs] = [Preset::Default, Preset::SecondBrain]
                .map(|it| setting.unit().show(setting.value_in(it)));
            format!("| `{}` | {ours} | {theirs} | {} |\n", setting.name(), setting.help())
        };
        let table: String = Setting::ALL.iter().map(row).collect();
        assert!(
            include_str!("../../../docs/policies.md").ends_with(&format!("---|\n{table}")),
            "it should end:\n{table}"
        );
    }
}
