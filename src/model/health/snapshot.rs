//! The shape of a health snapshot. Its keys are a contract: add to them, never rename.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::breach::Breach;
use super::flags::{RiskFlag, Severity};
use super::needs::{Need, Standing, Wait};
use crate::model::event::{Control, Status, Timestamp, words};
use crate::model::policy::Policy;

/// One of our own fixed words, which is only owned once it has come from another machine.
type Word = Cow<'static, str>;

words! {
    /// The overall impression, for choosing a colour.
    Tone { Bad = "bad", Warn = "warn", Live = "live", Good = "good", Neutral = "neutral" }
}

/// A session's health at one moment. It serializes to the JSON of `sb health --json`, which has
/// more than these fields.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[non_exhaustive]
pub struct Snapshot {
    /// The agent's own id for the session.
    pub session_id: String,
    /// The other machine that it is on.
    pub(crate) host: Option<String>,
    /// The last event that went into it.
    pub seq: i64,
    /// Where the session stands.
    pub status: Status,
    /// 100, less each flag's penalty.
    pub score: u8,
    /// The name of its state, wherever a person reads it.
    pub(crate) state: Standing,
    /// What it wants of a person.
    pub(crate) needs: Option<Need>,
    /// It ran by itself to an end that nobody has looked at.
    pub(crate) is_unseen: bool,
    /// Since when either has been so.
    pub(crate) waiting: Option<Wait>,
    pub(crate) tone: Tone,
    pub(crate) label: Word,
    /// The first flag's sentence, else the last event.
    pub summary: String,
    pub(crate) activity: String,
    pub(crate) agent: String,
    pub(crate) title: Option<String>,
    /// What a person called it.
    pub(crate) name: Option<String>,
    pub(crate) git_branch: Option<String>,
    pub(crate) model: Option<String>,
    pub(crate) provider: Option<String>,
    pub(crate) cwd: Option<String>,
    /// Its repository, with all worktrees, or else its folder.
    pub(crate) project: Option<String>,
    pub(crate) parent_session_id: Option<String>,
    pub(crate) forked_from: Option<String>,
    /// The session that has taken over its job.
    pub(crate) handed_over_to: Option<String>,
    /// Whether `sb` can hold it.
    pub control: Control,
    pub(crate) interactive: bool,
    pub(crate) end_reason: Option<String>,
    pub(crate) started_at: Option<Timestamp>,
    pub(crate) last_active_at: Timestamp,
    /// Why it is less than healthy.
    pub risk_flags: Vec<RiskFlag>,
    /// The limits that it has reached.
    pub breaches: Vec<Breach>,
    pub(crate) last_event: Option<EventLink>,
    pub(crate) last_tool: Option<LastTool>,
    /// What it and its subagents have changed in files, if that is known.
    pub(crate) changes: Option<super::work::Changes>,
    /// The verdict of the project's check, as `sb` ran it.
    pub(crate) verification: crate::model::verify::outcome::Verification,
    /// What it has changed in tests, those that weaken them first.
    pub(crate) test_changes: Vec<crate::model::verify::weakening::TestChange>,
    /// Those that it made and that a branch still has, the oldest first.
    pub(crate) commits: Vec<crate::model::changes::Commit>,
    /// How its working tree stood in git when `sb` last looked.
    pub(crate) worktree: Option<crate::model::changes::git_state::WorktreeState>,
    /// The latest test, build or lint that the agent itself ran.
    pub(crate) last_check: Option<super::work::Check>,
    /// They are information: none changes the score or holds anything. At most 50 of each session are kept.
    pub(crate) risky_actions: Vec<super::work::RiskyAction>,
    pub(crate) warnings: Vec<Warning>,
    pub(crate) approvals: Approvals,
    pub(crate) policy: PolicyState,
    pub(crate) evidence: Evidence,
    pub(crate) memory: Memory,
    /// What it has used, with its subagents.
    pub budget: Budget,
    pub(crate) audit: Audit,
    pub(crate) audit_trail: Vec<AuditRow>,
    pub(crate) recovery: Recovery,
    /// Its subagents' own snapshots.
    pub subagents: Vec<Snapshot>,
}

impl Standing {
    /// It is counted as working, wherever sessions are counted.
    pub fn is_working(self) -> bool {
        matches!(self, Self::Working | Self::Queued | Self::Retrying)
    }
}

impl Snapshot {
    /// It will not finish its job as things are.
    pub(crate) fn is_in_trouble(&self) -> bool {
        use Standing::*;
        let has_failed_its_check =
            self.verification.status == crate::model::verify::outcome::VerificationStatus::Failing;
        matches!(
            self.state,
            Held | Holding | Stuck | Paused | Queued | Failed | Abandoned | Cancelled
        ) || has_failed_its_check && !self.status.is_working()
    }

    /// It needs a person or has ended, and any check of its work is over.
    pub(crate) fn has_come_to_rest(&self) -> bool {
        let is_over =
            self.status.has_ended() || matches!(self.status, Status::Idle | Status::Paused);
        let is_being_checked =
            self.verification.status == crate::model::verify::outcome::VerificationStatus::Running;
        self.needs.is_some_and(|need| need != Need::Reply) || is_over && !is_being_checked
    }

    /// It has stopped, and has work in its own worktree or changes that nobody has looked at.
    pub(crate) fn awaits_review(&self) -> bool {
        match self.worktree.as_ref().filter(|tree| tree.fate.is_some()) {
            _ if self.status.is_working() => false,
            Some(tree) => tree.has_work_to_merge(),
            None => self.waiting.is_some() && self.changes.is_some_and(|changes| changes.files > 0),
        }
    }

    pub(crate) fn on(self, host: Option<&str>) -> Self {
        let subagents = self.subagents.into_iter().map(|child| child.on(host)).collect();
        Self { host: host.map(str::to_owned), subagents, ..self }
    }
}

/// What a session has used. A figure that its source does not give is None.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[non_exhaustive]
pub struct Budget {
    pub(crate) events: u64,
    pub(crate) model_responses: u64,
    /// Calls that the model asked for.
    pub tool_calls: u64,
    /// Calls that failed. One that a hook or a person refused did not.
    pub failed_tool_calls: u64,
    pub(crate) max_tool_latency_ms: Option<u64>,
    pub(crate) loop_warnings: u64,
    pub(crate) context_warnings: u64,
    pub(crate) compactions: u64,
    pub(crate) transport_diagnostics: u64,
    #[serde(flatten)]
    pub(crate) tokens: TokenCounts,
    /// Uncached input plus output.
    pub total_tokens: Option<u64>,
    pub(crate) processed_tokens: Option<u64>,
    /// US dollars, reported by the source or estimated at list prices.
    pub cost_usd: Option<f64>,
    /// The part of the cost that is known, when a model has no price.
    pub(crate) known_cost_usd: Option<f64>,
    pub(crate) cost_is_estimate: bool,
    /// Its log has a placeholder for some output counts, so the true cost is higher.
    pub(crate) cost_is_lower_bound: bool,
    /// What the agent's status line last gave as its cost, which counts requests that no log shows.
    pub(crate) own_cost_usd: Option<f64>,
    pub(crate) unpriced_models: Vec<String>,
    pub(crate) models: Vec<ModelUse>,
    pub(crate) runtime_minutes: f64,
    pub(crate) context_usage_pct: Option<f64>,
    pub(crate) context_tokens_used: Option<u64>,
    pub(crate) context_budget_tokens: Option<u64>,
    pub(crate) context_window_is_estimate: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct TokenCounts {
    pub input_tokens: Option<u64>,
    pub output_tokens: Option<u64>,
    pub cache_read_tokens: Option<u64>,
    pub cache_creation_tokens: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct ModelUse {
    pub model: String,
    pub model_responses: u64,
    #[serde(flatten)]
    pub tokens: TokenCounts,
    pub cost_usd: Option<f64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct EventLink {
    pub event_id: i64,
    #[serde(rename = "type")]
    pub kind: String,
    pub ts: Timestamp,
    pub summary: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct OutcomeLink {
    #[serde(flatten)]
    pub event: EventLink,
    pub subject: String,
    pub outcome: String,
    pub reason: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct LastTool {
    pub id: Option<String>,
    pub name: String,
    pub target: Option<String>,
    pub status: Word,
    pub latency_ms: Option<u64>,
    pub created_at: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Warning {
    pub code: Word,
    pub severity: Severity,
    pub summary: String,
    pub source: Word,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Approvals {
    pub waiting: bool,
    /// The agent has come to the gate and stands still there.
    pub at_gate: bool,
    pub pending_request_id: Option<String>,
    pub policy_decision_count: u64,
    pub last_policy_decision: Option<OutcomeLink>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct PolicyState {
    pub health: Policy,
    pub enforcement: serde_json::Value,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct SafePoint {
    pub kind: String,
    pub summary: String,
    pub created_at: Timestamp,
    pub resume_cursor: Option<String>,
    pub source_event_id: i64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct ArtifactLink {
    pub artifact_id: Option<String>,
    pub artifact_type: String,
    pub title: String,
    pub uri: String,
    pub role: String,
    pub created_at: Timestamp,
    pub source_event_id: i64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Evidence {
    pub latest_checkpoint: Option<SafePoint>,
    pub latest_artifact: Option<ArtifactLink>,
    pub recent_tool_outcome: Option<OutcomeLink>,
    pub last_output: Option<String>,
    pub last_output_event_id: Option<i64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Memory {
    pub scope: Word,
    pub proposals: u64,
    pub recent_events: Vec<EventLink>,
    pub spaces: Vec<MemorySpace>,
    pub provenance: Provenance,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct MemorySpace {
    pub space: Word,
    pub proposals: u64,
    /// Whose memory it is, and which run has added to it.
    pub owner: String,
    pub source: String,
    pub events: usize,
    pub timestamp: Option<Timestamp>,
    pub confidence: Option<f64>,
    pub rollback: Option<Word>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Provenance {
    pub source_run_id: String,
    pub store: Option<String>,
    pub timestamp: Option<Timestamp>,
    pub confidence: Option<f64>,
    pub rollback: Option<Word>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Audit {
    pub events: u64,
    pub tool_calls: u64,
    pub policy_decisions: u64,
    pub checkpoints: u64,
    pub artifacts: u64,
    pub memory_proposals: u64,
    pub outbound_messages: u64,
    pub warning_events: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct AuditRow {
    pub kind: Word,
    pub label: String,
    pub status: String,
    pub ts: Option<Timestamp>,
    pub event_id: Option<i64>,
    pub why: String,
    pub policy: String,
    pub evidence: String,
    pub changed: String,
    #[serde(rename = "ref")]
    pub reference: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Recovery {
    pub can_resume: bool,
    pub can_branch: bool,
    pub can_pause: bool,
    pub can_cancel: bool,
    pub hint: String,
    pub safe_point: Option<SafePoint>,
    pub approval_request_id: Option<String>,
    pub resume_command: Option<String>,
    pub branch_command: Option<String>,
}
