//! Traces. One is a turn: its request, context, model, calls, decisions, output and end.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::story::Account;
use super::tools::{Pairing, ToolUse};
use crate::app::context::Context;
use crate::error::{Error, Result};
use crate::model::event::{Kind, Status, Timestamp};
use crate::model::health::{Share, Snapshot, Spend, Tokens, TraceStatus, TraceSummary};
use crate::store::{EventFilter, SessionKey, SessionRow, TakenBack, TraceRow};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct TraceLine {
    pub trace_id: String,
    pub session_id: String,
    pub turn_id: Option<String>,
    pub parent_trace_id: Option<String>,
    pub first_seq: i64,
    pub status: TraceStatus,
    pub request: Option<String>,
    pub model: Option<String>,
    pub started_at: Timestamp,
    pub ended_at: Option<Timestamp>,
    pub latency_ms: u64,
    pub tool_call_count: u64,
    pub failed_tool_call_count: u64,
    pub policy_decision_count: u64,
    pub total_tokens: Option<u64>,
    /// With the cache.
    pub processed_tokens: Option<u64>,
    pub cost_usd: Option<f64>,
    pub cost_is_estimate: bool,
    pub end_reason: Option<String>,
    /// A later rewind took it out of the conversation. Only a list of traces tells this.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub rewound: bool,
}

#[derive(Debug, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Trace {
    #[serde(flatten)]
    pub line: TraceLine,
    pub tool_calls: Vec<ToolUse>,
    /// Provider errors, compactions and other things that befell the turn.
    pub incidents: Vec<super::story::Item>,
    #[serde(flatten)]
    pub account: Account,
}

/// The summary, made afresh if the cached one is stale.
fn summary(context: &Context, session: &SessionRow, trace: &TraceRow) -> Result<TraceSummary> {
    if context.store.has_current_fold(session.key)? {
        return Ok(trace.summary.clone());
    }
    Ok(context.store.replay(session, i64::MAX)?.traces.remove(&trace.key).unwrap_or_default())
}

/// A turn with no recorded end is running only while it is the latest of a working session.
fn line(
    trace: TraceRow,
    summary: TraceSummary,
    session: &SessionRow,
    health: &Snapshot,
    now: Timestamp,
) -> TraceLine {
    let is_latest = session.trace == Some(trace.key);
    let (status, end_reason) = match summary.status {
        TraceStatus::Running
            if is_latest && (health.status.is_active() || health.status == Status::Paused) =>
        {
            (summary.status, None)
        }
        TraceStatus::Running if summary.has_replied => {
            (TraceStatus::Completed, Some("the model answered".to_owned()))
        }
        TraceStatus::Running if is_latest => (
            TraceStatus::Unfinished,
            health.end_reason.clone().or(Some("the record stops here".into())),
        ),
        TraceStatus::Running => (TraceStatus::Unfinished, Some("another turn began".to_owned())),
        ended => (ended, summary.end_reason),
    };
    let ended_at = (status != TraceStatus::Running).then_some(summary.last_at);
    TraceLine {
        trace_id: trace.trace_id,
        session_id: session.id.clone(),
        turn_id: trace.turn_id,
        parent_trace_id: trace.parent_trace_id,
        first_seq: summary.first_seq,
        status,
        request: summary.request,
        model: summary.model,
        started_at: summary.started_at,
        ended_at,
        latency_ms: ended_at.unwrap_or(now).millis_since(summary.started_at),
        tool_call_count: summary.tool_calls,
        failed_tool_call_count: summary.failed_tool_calls,
        policy_decision_count: summary.policy_decisions,
        total_tokens: summary.usage.tokens.map(Tokens::total),
        processed_tokens: summary.usage.tokens.map(Tokens::processed),
        cost_usd: summary.usage.cost_usd(),
        cost_is_estimate: summary.usage.is_estimated,
        end_reason,
        rewound: false,
    }
}

pub fn trace_line(
    context: &Context,
    session: &SessionRow,
    health: &Snapshot,
    trace_id: &str,
) -> Result<Option<TraceLine>> {
    let Some(trace) = context.store.trace_named(session.key, trace_id)? else { return Ok(None) };
    let summary = summary(context, session, &trace)?;
    Ok(Some(line(trace, summary, session, health, context.now())))
}

pub fn line_of(context: &Context, trace: TraceRow) -> Result<TraceLine> {
    let session = context.store.session_by_key(trace.session)?;
    let summary = summary(context, &session, &trace)?;
    Ok(line(trace, summary, &session, &super::health(context, session.key)?, context.now()))
}

/// The newest first: of one session, or of all.
pub fn traces(
    context: &Context,
    session: Option<SessionKey>,
    limit: Option<usize>,
) -> Result<Vec<TraceLine>> {
    let store = &context.store;
    store.read(|| {
        let mut sessions: HashMap<SessionKey, (SessionRow, Snapshot)> = HashMap::new();
        let mut taken_back = TakenBack::default();
        let each = |trace: TraceRow| {
            let (row, health) = match sessions.entry(trace.session) {
                std::collections::hash_map::Entry::Occupied(known) => known.into_mut(),
                std::collections::hash_map::Entry::Vacant(new) => new.insert((
                    store.session_by_key(trace.session)?,
                    super::health(context, trace.session)?,
                )),
            };
            let summary = summary(context, row, &trace)?;
            let rewound = taken_back.has(store, &row.id, summary.first_seq)?;
            Ok(TraceLine { rewound, ..line(trace, summary, row, health, context.now()) })
        };
        store.traces(session, limit)?.into_iter().map(each).collect()
    })
}

/// A trace by its id, or the latest of a session.
pub fn find_trace(context: &Context, typed: &str) -> Result<Trace> {
    let store = &context.store;
    store.read(|| {
        let of_session = |error| match store.find_session(typed) {
            Ok(session) => store.traces(Some(session.key), Some(1))?.pop().ok_or(error),
            Err(_) => Err(error),
        };
        // A whole session id is surer than a prefix of something else.
        let trace = match store.session(typed)? {
            Some(_) => store.trace_by_id(typed)?.map_or_else(
                || of_session(Error::NotFound(format!("{typed} has had no turn yet"))),
                Ok,
            )?,
            None => store.find_trace(typed).or_else(of_session)?,
        };
        let session = store.session_by_key(trace.session)?;
        let summary = summary(context, &session, &trace)?;
        let filter = EventFilter {
            after_seq: summary.first_seq - 1,
            through_seq: summary.last_seq,
            trace: Some(trace.key),
            limit: None,
        };
        let mut events = store.latest_events(session.key, &filter)?;
        context.restore(&mut events)?;

        let mut account = Account::default();
        let mut pairing = Pairing::new(&store.prices);
        let mut spend = Spend::default();
        let mut incidents = Vec::new();
        for envelope in &events {
            account.take(envelope, false);
            pairing.take(envelope);
            match &envelope.event.kind {
                Kind::Usage(usage) => {
                    let model = usage.billed_model(summary.model.as_deref());
                    spend.add(
                        model,
                        &Share::of(usage, model, envelope.ts, &store.prices),
                        envelope.seq,
                    );
                }
                kind @ (Kind::TransportDiagnostic(_)
                | Kind::Error(_)
                | Kind::ContextCompacted(_)
                | Kind::ToolSelected(_)
                | Kind::StepProgress(_)
                | Kind::LoopWarning(_)) => {
                    incidents.push(super::story::Item {
                        seq: envelope.seq,
                        kind: kind.name().to_owned(),
                        text: kind.summary(),
                        times: 1,
                        path: None,
                    });
                }
                _ => {}
            }
        }
        account.finish(context, &pairing.calls, &spend)?;
        let mut line =
            line(trace, summary, &session, &super::health(context, session.key)?, context.now());
        line.request =
            account.requests.first().map(|request| request.text.clone()).or(line.request);
        Ok(Trace { line, tool_calls: pairing.calls, incidents, account })
    })
}
