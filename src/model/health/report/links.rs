//! The parts of a snapshot that point back into the record: evidence, memory and the audit trail.

use crate::model::health::flags;
use crate::model::health::recovery::safe_point;
use crate::model::health::snapshot::*;
use crate::model::health::state::State;
use crate::model::health::subject::Subject;
use crate::model::health::trail::{MEMORY_SPACES, Mark};

pub fn event(mark: &Mark, kind: &str) -> EventLink {
    EventLink { event_id: mark.seq, kind: kind.to_owned(), ts: mark.ts, summary: mark.text.clone() }
}

pub fn outcome(mark: &Mark, kind: &str) -> OutcomeLink {
    OutcomeLink {
        event: event(mark, kind),
        subject: mark.label.clone(),
        outcome: mark.status.clone(),
        reason: mark.text.clone(),
    }
}

pub fn last_tool(state: &State) -> Option<LastTool> {
    state.calls.recent.last().map(|call| LastTool {
        id: call.id.clone(),
        name: call.name.clone(),
        target: call.target.clone(),
        status: call.status().into(),
        latency_ms: call.latency_ms,
        created_at: call.at,
    })
}

/// `speaker` holds the conversation, which under `sb run` is the agent's session.
pub fn evidence(state: &State, speaker: &State) -> Evidence {
    let trail = &state.trail;
    let spoken = &speaker.trail;
    Evidence {
        latest_checkpoint: trail.checkpoints.latest.as_ref().map(safe_point),
        latest_artifact: trail.artifacts.latest.as_ref().map(|mark| ArtifactLink {
            artifact_id: mark.reference.clone(),
            artifact_type: mark.status.clone(),
            title: mark.label.clone(),
            uri: mark.text.clone(),
            role: trail.artifact_role.clone().unwrap_or("output".into()),
            created_at: mark.ts,
            source_event_id: mark.seq,
        }),
        recent_tool_outcome: spoken.outcome.as_ref().map(|mark| outcome(mark, "tool_outcome")),
        last_output_event_id: spoken.output.as_ref().map(|mark| mark.seq),
        last_output: spoken.output.as_ref().map(|mark| mark.text.clone()),
    }
}

pub fn memory(state: &State) -> Memory {
    let memory = &state.trail.memory;
    let latest = memory.proposals.latest.as_ref();
    let provenance = Provenance {
        source_run_id: state.id.clone(),
        store: latest.map(|mark| {
            if mark.label == "memory_proposal" {
                "memory_review_queue".into()
            } else {
                mark.text.clone()
            }
        }),
        timestamp: latest.map(|mark| mark.ts),
        confidence: (memory.confidence_count > 0)
            .then(|| memory.confidence_sum / memory.confidence_count as f64),
        rollback: latest.map(|mark| match mark.status == "applied" {
            true => "It is already applied: edit or revert it where it is stored.".into(),
            false => "It is only proposed: reject it in the agent's own review.".into(),
        }),
    };
    let owners = [&state.id, state.about.agent.as_deref().unwrap_or("native"), "shared", "user"];
    let space = |at: usize| {
        let used = if memory.items[at] > 0 { Some(&provenance) } else { None };
        MemorySpace {
            space: MEMORY_SPACES[at].into(),
            proposals: memory.items[at],
            owner: owners[at].to_owned(),
            source: state.id.clone(),
            events: if at == 0 { memory.recent.len() } else { 0 },
            timestamp: used.and_then(|it| it.timestamp),
            confidence: used.and_then(|it| it.confidence),
            rollback: used.and_then(|it| it.rollback.clone()),
        }
    };
    // Until another supervisor has reviewed a proposal, it reaches no further than its session.
    let widest =
        if state.is_ours() { memory.items.iter().rposition(|items| *items > 0) } else { None };
    Memory {
        scope: ["session", "agent", "shared", "long_term"][widest.unwrap_or(0)].into(),
        proposals: memory.proposals.count,
        recent_events: memory.recent.iter().map(|mark| event(mark, &mark.label)).collect(),
        spaces: (0..MEMORY_SPACES.len()).map(space).collect(),
        provenance,
    }
}

pub fn audit(state: &State) -> Audit {
    let trail = &state.trail;
    Audit {
        events: trail.events.count,
        tool_calls: state.calls.made,
        policy_decisions: trail.decisions.count,
        checkpoints: trail.checkpoints.count,
        artifacts: trail.artifacts.count,
        memory_proposals: trail.memory.proposals.count,
        outbound_messages: trail.outbound.count,
        warning_events: trail.loop_warnings + trail.context_warnings + trail.transport_diagnostics,
    }
}

/// The latest event of each kind, then the worst episode of each flag that has cleared.
pub fn audit_trail(subject: &Subject) -> Vec<AuditRow> {
    let trail = &subject.state.trail;
    let row = |kind: &'static str, mark: &Option<Mark>| {
        mark.as_ref().map(|mark| AuditRow {
            kind: kind.into(),
            label: mark.label.clone(),
            status: mark.status.clone(),
            ts: Some(mark.ts),
            event_id: Some(mark.seq),
            evidence: mark.text.clone(),
            reference: mark.reference.clone(),
            ..AuditRow::default()
        })
    };
    let decision = row("policy_decision", &trail.decisions.latest).map(|row| {
        let (policy, changed) = trail.decision_terms.clone();
        AuditRow { why: row.evidence.clone(), evidence: String::new(), policy, changed, ..row }
    });
    let call = subject.state.calls.recent.last().map(|call| Mark {
        seq: call.seq,
        ts: call.at,
        label: call.name.clone(),
        status: call.status().to_owned(),
        text: call.target.clone().unwrap_or_default(),
        reference: call.id.clone(),
    });
    let latest = [
        decision,
        row("tool_call", &call),
        row("tool_outcome", &trail.outcome),
        row("checkpoint", &trail.checkpoints.latest),
        row("artifact", &trail.artifacts.latest),
        row("memory_write", &trail.memory.proposals.latest),
        row("outbound_message", &trail.outbound.latest),
        row("final_output", &trail.output),
    ];
    let cleared = flags::cleared(subject).into_iter().map(|flag| AuditRow {
        kind: "risk_flag".into(),
        label: flag.code.to_string(),
        status: "cleared".to_owned(),
        event_id: flag.evidence.last().copied(),
        why: flag.detail,
        evidence: flag.evidence.iter().map(i64::to_string).collect::<Vec<_>>().join(", "),
        ..AuditRow::default()
    });
    latest.into_iter().flatten().chain(cleared).collect()
}
