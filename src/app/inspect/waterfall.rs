//! A stretch of events as turns of timed steps.

use serde::{Deserialize, Serialize};

use super::tools::{ToolUse, pair};
use super::traces::{TraceLine, trace_line};
use crate::app::context::Context;
use crate::error::Result;
use crate::model::event::{Envelope, Kind, Outcome, Timestamp};
use crate::model::health::{Share, Snapshot};
use crate::store::SessionRow;

#[derive(Serialize, Deserialize)]
pub struct Turn {
    pub line: TraceLine,
    /// Its first event in the stretch.
    pub first_seq: i64,
    pub steps: Vec<Step>,
}

#[derive(Serialize, Deserialize)]
pub struct Step {
    pub seq: i64,
    pub from: Timestamp,
    pub to: Timestamp,
    pub kind: StepKind,
}

#[derive(Serialize, Deserialize)]
pub enum StepKind {
    /// No source says when a response was asked for, so it starts where the step before ended.
    Model {
        name: String,
        share: Share,
    },
    Call(Box<ToolUse>),
    /// Its id.
    Subagent(String),
    /// Why it was asked, then why it was answered so.
    Wait {
        outcome: Option<String>,
        reasons: Vec<String>,
    },
    Decision {
        outcome: String,
        reason: String,
    },
    Incident {
        name: String,
        summary: String,
    },
}

pub fn waterfall(
    context: &Context,
    session: &SessionRow,
    health: &Snapshot,
    events: &[Envelope],
) -> Result<Vec<Turn>> {
    let prices = &context.store.prices;
    let now = context.now();
    let mut calls = pair(prices, events);
    let mut turns = Vec::<Turn>::new();
    let mut ready_at = Timestamp::default();
    for (at, Envelope { seq, ts, event, .. }) in events.iter().enumerate() {
        let is_new = |id: &&String| turns.last().is_none_or(|turn| turn.line.trace_id != **id);
        if let Some(line) = event
            .trace_id
            .as_ref()
            .filter(is_new)
            .map(|id| trace_line(context, session, health, id))
            .transpose()?
            .flatten()
        {
            ready_at = if line.first_seq == *seq { line.started_at } else { *ts };
            turns.push(Turn { line, first_seq: *seq, steps: Vec::new() });
        }
        let Some(turn) = turns.last_mut() else { continue };
        let (from, to, kind) = match &event.kind {
            Kind::Usage(usage) => {
                let name = usage.billed_model(turn.line.model.as_deref());
                let share = Share::of(usage, name, *ts, prices);
                let is_model = |step: &&mut Step| {
                    usage.continues == Some(true) && matches!(step.kind, StepKind::Model { .. })
                };
                if let Some(Step { kind: StepKind::Model { share: earlier, .. }, .. }) =
                    turn.steps.iter_mut().rfind(is_model)
                {
                    earlier.add(&share);
                    continue;
                }
                let from = std::mem::replace(&mut ready_at, *ts).min(*ts);
                (from, *ts, StepKind::Model { name: name.unwrap_or("unnamed").to_owned(), share })
            }
            Kind::ToolCall(_) => {
                let Some(call) =
                    calls.iter().position(|call| call.seq == *seq).map(|at| calls.swap_remove(at))
                else {
                    continue;
                };
                let answer = events[at..]
                    .iter()
                    .find(|it| call.answer_seqs.contains(&it.seq))
                    .map(|it| it.ts);
                let is_open = call.status == "requested" && health.status.is_active();
                (
                    *ts,
                    answer.unwrap_or(if is_open { now } else { *ts }),
                    StepKind::Call(Box::new(call)),
                )
            }
            Kind::ToolResult(_) | Kind::ToolOutcome(_) => {
                ready_at = *ts;
                continue;
            }
            Kind::PolicyDecision(made) => {
                let is_same_request = |it: &Envelope| matches!(&it.event.kind, Kind::PolicyDecision(other) if made.request_id.is_some() && other.request_id == made.request_id);
                if events[..at].iter().any(is_same_request) {
                    ready_at = *ts;
                    continue;
                }
                let is_pending = made.request_id.is_some()
                    && made.request_id == health.approvals.pending_request_id;
                let answer = events[at + 1..].iter().find(|it| is_same_request(it));
                (
                    *ts,
                    answer.map_or(if is_pending { now } else { *ts }, |it| it.ts),
                    decision(&events[at], answer),
                )
            }
            kind @ (Kind::Error(_)
            | Kind::TransportDiagnostic(_)
            | Kind::ContextCompacted(_)
            | Kind::LoopWarning(_)
            | Kind::ToolValidationError(_)) => (
                *ts,
                *ts,
                StepKind::Incident { name: kind.name().replace('_', " "), summary: kind.summary() },
            ),
            _ => continue,
        };
        turn.steps.push(Step { seq: *seq, from, to, kind });
    }
    for child in &health.subagents {
        add_subagent(&mut turns, child, now);
    }
    Ok(turns)
}

fn decision(asked: &Envelope, answer: Option<&Envelope>) -> StepKind {
    let terms = |envelope: &Envelope| match &envelope.event.kind {
        Kind::PolicyDecision(made) => (
            made.outcome.as_deref().unwrap_or_default().to_owned(),
            made.reason.clone().unwrap_or_default(),
        ),
        _ => Default::default(),
    };
    let (outcome, reason) = terms(asked);
    let (answer, why) = answer.map(terms).unzip();
    if Outcome::from_word(&outcome) == Some(Outcome::ApprovalRequired) {
        StepKind::Wait { outcome: answer, reasons: [reason].into_iter().chain(why).collect() }
    } else {
        StepKind::Decision { outcome: outcome.replace('_', " "), reason }
    }
}

/// Puts it after the last step that began before it did.
fn add_subagent(turns: &mut [Turn], child: &Snapshot, now: Timestamp) -> Option<()> {
    let from = child.started_at?;
    let turn = turns.iter_mut().rfind(|turn| {
        turn.line.started_at <= from && turn.line.ended_at.is_none_or(|end| from <= end)
    })?;
    let place = turn.steps.iter().rposition(|step| step.from <= from).map_or(0, |at| at + 1);
    let seq = place.checked_sub(1).map_or(turn.first_seq, |before| turn.steps[before].seq);
    let to = if child.status.is_active() { now } else { child.last_active_at };
    turn.steps
        .insert(place, Step { seq, from, to, kind: StepKind::Subagent(child.session_id.clone()) });
    Some(())
}
