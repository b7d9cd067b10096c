//! A limit that has been reached.

use serde::{Deserialize, Serialize};

use super::hold_state::Episode;
use super::rule::Rule;
use super::severity::Severity;
use crate::model::policy::{Action, whole_if_possible};

/// A limit that has been reached.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[non_exhaustive]
pub struct Breach {
    /// Which limit.
    pub code: Rule,
    /// Its name for people.
    pub label: String,
    /// Critical, or a warning for the early limits of `escalate_on_warning`.
    pub severity: Severity,
    /// One sentence with the numbers.
    pub detail: String,
    /// What was measured.
    #[serde(serialize_with = "whole_if_possible")]
    pub value: f64,
    /// The limit.
    #[serde(serialize_with = "whole_if_possible")]
    pub threshold: f64,
    /// What it does to a session that can be held.
    pub action: Action,
    /// The events that show it.
    pub evidence: Vec<i64>,
    /// The session that caused it, which may be a subagent.
    pub session_id: String,
    #[serde(rename = "episode")]
    pub(super) serial: u64,
}

impl Breach {
    pub(crate) fn of_tool_rule(detail: String, seq: i64, session_id: &str) -> Self {
        Self {
            code: Rule::ToolRule,
            label: Rule::ToolRule.label().to_owned(),
            severity: Severity::Critical,
            detail,
            value: 1.0,
            threshold: 1.0,
            action: Action::Approval,
            evidence: vec![seq],
            session_id: session_id.to_owned(),
            serial: 0,
        }
    }

    pub(crate) fn episode(&self) -> Episode {
        Episode {
            rule: self.code,
            threshold: self.threshold,
            serial: self.serial,
            session_id: self.session_id.clone(),
        }
    }
}
