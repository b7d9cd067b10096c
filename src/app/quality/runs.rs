//! How each run went: its outcome, failures, latencies, cost and waits.

use std::collections::HashMap;
use std::ops::ControlFlow;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::labels::Labels;
use super::replay::play;
use super::simulate::Spending;
use crate::app::context::Context;
use crate::app::inspect::{Memo, Page, PageRequest, each_changed_session, project_of};
use crate::error::Result;
use crate::model::event::{Effect, Kind, Status, Timestamp};
use crate::model::health::{RECENT_MS, Standing, TraceStatus};
use crate::model::policy::Group;
use crate::store::quality::LabelSource;
use crate::store::{MemoKind, SessionRow};

/// Which runs to look at. A run belongs to the period in which it was last active.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct RunFilter {
    /// Up to now; None for all history.
    pub period: Option<Duration>,
    pub group: Group,
}

#[derive(Clone, Debug, Serialize, Deserialize, schemars::JsonSchema)]
#[schemars(rename = "Run")]
pub struct RunRecord {
    pub session_id: String,
    #[serde(flatten)]
    pub group: Group,
    pub status: Status,
    pub state: Standing,
    pub solved: Option<bool>,
    pub outcome_source: Option<LabelSource>,
    pub last_active_at: Timestamp,
    #[serde(flatten)]
    pub spending: Spending,
    pub tool_calls: u64,
    pub failed_tool_calls: u64,
    /// Calls that belong to a turn whose request is on record.
    pub traced_tool_calls: u64,
    pub approvals: u64,
    pub approval_wait_ms: u64,
    #[serde(skip)]
    pub(super) tool_latencies: Vec<u64>,
    #[serde(skip)]
    pub(super) turns: Vec<EndedTurn>,
}

/// All of a run's record that comes from its events.
#[derive(Serialize, Deserialize)]
struct Measured {
    agent: String,
    model: Option<String>,
    cwd: Option<String>,
    status: Status,
    state: Standing,
    /// Its outcome, unless it has a label.
    outcome: Option<(bool, LabelSource)>,
    spending: Spending,
    tool_calls: u64,
    failed_tool_calls: u64,
    traced_tool_calls: u64,
    approvals: u64,
    approval_wait_ms: u64,
    tool_latencies: Vec<u64>,
    turns: Vec<EndedTurn>,
}

/// A turn that has ended.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct EndedTurn {
    pub status: TraceStatus,
    pub latency_ms: u64,
}

impl RunFilter {
    /// When the period began that lies `back` periods before the latest.
    pub(super) fn start(&self, now: Timestamp, back: u32) -> Option<Timestamp> {
        let micros =
            i64::try_from(self.period?.saturating_mul(back + 1).as_micros()).unwrap_or(i64::MAX);
        Some(Timestamp::from_micros(now.micros().saturating_sub(micros).max(0)))
    }

    /// The top-level sessions of that period, the latest first.
    pub(super) fn rows(&self, context: &Context, back: u32) -> Result<Vec<SessionRow>> {
        let now = context.now();
        // A source's clock may run ahead of ours, so the latest period ends only at `--now`.
        let end =
            back.checked_sub(1).map_or(context.setup.fixed_now, |later| self.start(now, later));
        let is_within = |row: &SessionRow| {
            Some(row.active_at) > self.start(now, back)
                && end.is_none_or(|end| row.active_at <= end)
        };
        let mut rows = Vec::new();
        for row in context.store.recent_sessions(None)?.into_iter().filter(is_within) {
            if self.group == Group::default()
                || self.group.includes(&context.store.state(&row)?.about.group())
            {
                rows.push(row);
            }
        }
        Ok(rows)
    }
}

/// The latest first.
pub fn runs(context: &Context, filter: &RunFilter, most: Option<usize>) -> Result<Vec<RunRecord>> {
    let mut rows = filter.rows(context, 0)?;
    rows.truncate(most.unwrap_or(usize::MAX));
    measure(context, &rows)
}

/// The same for all history, a page at a time.
pub fn page(context: &Context, request: &PageRequest) -> Result<Page<RunRecord>> {
    let store = &context.store;
    let rows = |from, most| store.sessions_below(from, most);
    let Page { items, next } =
        store.read(|| request.fill(rows, |key| store.session_by_key(key).map(Some)))?;
    Ok(Page { items: measure(context, &items)?, next })
}

pub(super) fn measure(context: &Context, rows: &[SessionRow]) -> Result<Vec<RunRecord>> {
    let labels = Labels::load(context)?;
    let measured = each_changed_session(context, MemoKind::Run, rows, measure_one)?;
    let record = |(row, run): (&SessionRow, Measured)| {
        let outcome = labels.given_to(&row.id).or(run.outcome);
        let project = project_of(context, run.cwd.as_deref())?;
        Ok(RunRecord {
            session_id: row.id.clone(),
            group: Group { agent: Some(run.agent), model: run.model, project },
            status: run.status,
            state: run.state,
            solved: outcome.map(|(solved, _)| solved),
            outcome_source: outcome.map(|(_, source)| source),
            last_active_at: row.active_at,
            spending: run.spending,
            tool_calls: run.tool_calls,
            failed_tool_calls: run.failed_tool_calls,
            traced_tool_calls: run.traced_tool_calls,
            approvals: run.approvals,
            approval_wait_ms: run.approval_wait_ms,
            tool_latencies: run.tool_latencies,
            turns: run.turns,
        })
    };
    rows.iter().zip(measured).map(record).collect()
}

fn measure_one(context: &Context, row: &SessionRow) -> Result<Memo<Measured>> {
    let store = &context.store;
    let health = crate::app::inspect::health(context, row.key)?;
    let mut latencies = HashMap::new();
    let played = play(store, row, |moment| {
        if matches!(moment.envelope.event.kind, Kind::ToolResult(_) | Kind::ToolOutcome(_)) {
            let answered = moment
                .state
                .calls
                .recent
                .iter()
                .rfind(|call| call.answer_seq == moment.envelope.seq);
            let own = answered.filter(|it| {
                !matches!(
                    it.effect,
                    Some(Effect::Delegation | Effect::Sleep | Effect::Poll | Effect::Wait)
                )
            });
            latencies.extend(own.and_then(|call| Some((call.seq, call.latency_ms?))));
        }
        ControlFlow::Continue(())
    })?;
    let mut traced_tool_calls = 0;
    for member in store.family_rows(row.clone())? {
        let turns = store.traces(Some(member.key), None)?.into_iter().map(|trace| trace.summary);
        traced_tool_calls +=
            turns.filter(|turn| turn.has_start).map(|turn| turn.tool_calls).sum::<u64>();
    }
    let turns = crate::app::inspect::traces(context, Some(row.key), None)?;
    let mut requests = store.ended_requests(Some(row.key), None)?;
    requests.extend(store.pending_request(row.key)?);
    let waits = requests
        .iter()
        .map(|it| it.resolution.resolved_at.unwrap_or(context.now()).millis_since(it.created_at));
    let outcome = Labels::default().of(&played.family);
    // Until then the time alone may change its state.
    let is_at_rest = context.now().millis_since(row.active_at) > 2 * RECENT_MS
        && !health.status.is_active()
        && requests.iter().all(|request| request.resolution.resolved_at.is_some());
    let about = &played.family.state.about;
    let value = Measured {
        agent: health.agent,
        model: about.model.clone(),
        cwd: about.cwd.clone(),
        status: health.status,
        state: health.state,
        outcome: outcome.map(|outcome| (outcome.solved, outcome.source)),
        spending: Spending::of(&played.family.spend().total()),
        tool_calls: health.budget.tool_calls,
        failed_tool_calls: health.budget.failed_tool_calls,
        traced_tool_calls,
        approvals: requests.len() as u64,
        approval_wait_ms: waits.sum(),
        tool_latencies: latencies.into_values().collect(),
        turns: turns.iter().filter_map(EndedTurn::of).collect(),
    };
    Ok(Memo { value, is_lasting: is_at_rest })
}

impl EndedTurn {
    pub(super) fn of(line: &crate::app::inspect::TraceLine) -> Option<Self> {
        line.ended_at.map(|_| Self { status: line.status, latency_ms: line.latency_ms })
    }
}
