//! The part of the fold that leaves marks in the trail.

use super::State;
use crate::model::event::payload::Decision;
use crate::model::event::{Envelope, Kind};
use crate::model::health::trail::Mark;
use crate::model::text::one_line;

impl State {
    pub(super) fn note(&mut self, envelope: &Envelope, kind: &Kind) {
        let mark = |label: &str, status: &str| Mark::new(envelope, label, status, &kind.summary());
        match kind {
            Kind::PolicyDecision(decision) => self.note_decision(envelope, decision),
            Kind::Checkpoint(checkpoint) => {
                // These mark a start or a stop, and show no progress.
                const BOOKKEEPING: &[&str] = &[
                    "queued",
                    "start",
                    "approval",
                    "policy_pause",
                    "health_policy",
                    "paused",
                    "retry_scheduled",
                ];
                if !BOOKKEEPING.contains(&checkpoint.checkpoint_type.as_deref().unwrap_or_default())
                {
                    self.signs.see_evidence();
                }
                self.note_checkpoint(envelope);
            }
            Kind::Artifact(artifact) => {
                let title =
                    artifact.title.as_deref().or(artifact.uri.as_deref()).unwrap_or_default();
                let sort = artifact.artifact_type.as_deref();
                let uri = artifact.uri.as_deref();
                let made =
                    Mark::new(envelope, title, sort.unwrap_or("artifact"), uri.unwrap_or_default());
                self.trail.artifact_role.clone_from(&artifact.role);
                self.trail.artifacts.add(made.referring_to(artifact.artifact_id.as_deref()));
                self.signs.see_evidence();
            }
            Kind::MemoryProposal(proposal) => {
                let made = mark(kind.name(), proposal.status.as_deref().unwrap_or("proposed"));
                self.trail
                    .memory
                    .propose(proposal, made.referring_to(proposal.proposal_id.as_deref()));
            }
            Kind::Rewind(_) => self.trail.rewinds += 1,
            Kind::BackgroundWork(_) => self.trail.background_work = Some(mark(kind.name(), "")),
            Kind::Retrieval(_) => self.trail.memory.touch(mark(kind.name(), "read")),
            Kind::OutboundMessage(_) => self.trail.outbound.add(mark(kind.name(), "sent")),
            Kind::Error(failure) => {
                self.about.attempt_count =
                    failure.attempt_count.unwrap_or(self.about.attempt_count);
                self.about.max_retries = failure.max_retries.unwrap_or(self.about.max_retries);
                self.trail.error = Some(mark(kind.name(), "error"));
            }
            Kind::Unknown(name, _) => {
                if name.contains("memory") {
                    self.trail.memory.touch(mark(name, "read"));
                }
                self.trail.unknown_types.add(mark(name, ""));
            }
            _ => {}
        }
    }

    pub(super) fn note_output(&mut self, envelope: &Envelope, text: Option<&str>) {
        if !self.is_terse
            && let Some(text) = text
        {
            self.trail.output = Some(Mark::new(envelope, "Final output", "completed", text));
        }
    }

    pub(super) fn note_decision(&mut self, envelope: &Envelope, decision: &Decision) {
        let line = |json: &Option<serde_json::Value>| match json {
            Some(serde_json::Value::String(text)) => one_line(text, 200),
            other => {
                other.as_ref().map(|json| one_line(&json.to_string(), 200)).unwrap_or_default()
            }
        };
        let mark = Mark::new(
            envelope,
            decision.subject.as_deref().unwrap_or_default(),
            decision.outcome.as_deref().unwrap_or_default(),
            decision.reason.as_deref().unwrap_or_default(),
        );
        self.trail.decisions.add(mark.referring_to(decision.request_id.as_deref()));
        self.trail.decision_terms = (line(&decision.policy), line(&decision.changed));
    }

    /// Only for a decision of `sb`'s own.
    pub(super) fn note_own_terms(&mut self, decision: &Decision) {
        const MOST_TOLD: usize = 32;
        let Some(changed) = &decision.changed else { return };
        for key in changed["told"].as_array().into_iter().flatten().filter_map(|key| key.as_str()) {
            crate::model::health::push_bounded(&mut self.trail.told, key.to_owned(), MOST_TOLD);
        }
        if let Some(successor) = changed["handed_over_to"].as_str() {
            self.trail.handed_over_to = Some(successor.to_owned());
        }
    }

    pub(super) fn note_checkpoint(&mut self, envelope: &Envelope) {
        let Kind::Checkpoint(checkpoint) = &envelope.event.kind else { return };
        let sort = checkpoint.checkpoint_type.as_deref().unwrap_or("checkpoint");
        let mark = Mark::new(
            envelope,
            sort,
            "recoverable",
            checkpoint.summary_text.as_deref().unwrap_or_default(),
        );
        self.trail.checkpoints.add(mark.referring_to(checkpoint.resume_cursor.as_deref()));
    }
}
