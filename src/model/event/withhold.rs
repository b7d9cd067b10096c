//! Takes the words out of an event, for a user who stores no message bodies.

use serde_json::Value;

use super::field::Slot;
use super::payload::SessionInfo;
use super::{Event, Kind, stable_hash};

const WITHHELD: &str = "[not stored]";
/// Fields that name or classify, and never quote.
const KEPT: &[&str] = &[
    "agent",
    "artifact_type",
    "branch_command",
    "checkpoint_type",
    "cwd",
    "denied_by",
    "error_code",
    "forked_from",
    "model",
    "name",
    "outcome",
    "parent_session_id",
    "permission_flags",
    "pid_file",
    "process",
    "provider",
    "request_id",
    "resume_cursor",
    "scope",
    "status",
    "subject",
    "supervisor_enforcement",
    "supervisor_policy",
    "supervisor_store",
    "tool_call_id",
    "tool_name",
    "waiting_for",
];

impl Event {
    /// False for a call whose input was withheld, or cut and not restored.
    pub(crate) fn has_whole_input(&self) -> bool {
        let is_withheld = self
            .kind
            .call()
            .is_some_and(|call| call.arguments.as_ref().is_some_and(|it| it == WITHHELD));
        !is_withheld && self.digest.bodies.iter().all(|(field, _)| field != "arguments")
    }

    /// To be called once it is sealed: the fingerprints stay, so loops are still found.
    pub(crate) fn withhold(&mut self) {
        self.digest.target = None;
        self.digest.bodies = Vec::new();
        for words in self.digest.clues.iter_mut().flat_map(crate::model::clues::Clue::words_mut) {
            *words = WITHHELD.into();
        }
        let is_plan = matches!(
            self.kind,
            Kind::PlanArtifact(_) | Kind::PlanApplied(_) | Kind::StepProgress(_)
        );
        let is_own_reason =
            matches!(self.kind, Kind::TurnEnd(_) | Kind::Session(_) | Kind::SessionState(_));
        let is_run = matches!(&self.kind, Kind::Session(info) if info.agent.as_deref() == Some(SessionInfo::RUNNER));
        // A plan that is announced again must still be known for the same.
        let stand_in = |text: &str| {
            if is_plan { format!("[plan {:016x}]", stable_hash(&[text])) } else { WITHHELD.into() }
        };
        self.kind.each_slot(&mut |name, slot| match slot {
            _ if KEPT.contains(&name)
                || name == "reason" && is_own_reason
                || name == "resume_command" && !is_run => {}
            Slot::Text(text) | Slot::Json(Value::String(text)) if !text.is_empty() => {
                *text = stand_in(text)
            }
            Slot::Json(value @ (Value::Array(_) | Value::Object(_))) => *value = WITHHELD.into(),
            _ => {}
        });
    }
}
