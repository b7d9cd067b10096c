//! Traces. SecondBrain calls one a run too.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Listing;
use crate::app::door::{Door, GetTrace, PageTraces, Place};
use crate::app::inspect::{Page, ToolUse, Trace, TraceLine};
use crate::model::health::TraceStatus;
use crate::ui::server::refusal::Reply;
use crate::ui::server::table::{Nothing, RouteTable};

pub fn add(table: &mut RouteTable) {
    table.get("/traces", "Turns, the newest first", |door, _, query| {
        page(door, query).map(|page| TraceList { traces: page.items, next_cursor: page.next })
    });
    table.get("/traces/{id}", "One turn, or a session's latest", |door, id, Nothing {}| {
        let trace = door.ask(GetTrace(id.into()))?;
        Ok(OneTrace { tool_calls: trace.tool_calls.clone(), trace })
    });
    table.get("/runs", "The same turns, as runs", |door, _, query| {
        let Page { items, next } = page(door, query)?;
        let runs = items.into_iter().map(|turn| TurnRun { run_id: turn.trace_id.clone(), turn });
        Ok(TurnRunList { runs: runs.collect(), next_cursor: next })
    });
    table.get("/runs/{id}", "One turn, as a run", |door, id, Nothing {}| {
        let turn = door.ask(GetTrace(id.into()))?;
        Ok(TurnRun { run_id: turn.line.trace_id.clone(), turn })
    });
}

#[derive(Deserialize, JsonSchema)]
struct TraceQuery {
    session_id: Option<String>,
    status: Option<String>,
    /// At most 500.
    limit: Option<usize>,
    /// The `next_cursor` of the page before.
    cursor: Option<String>,
}

fn page(
    door: &Door,
    TraceQuery { session_id, status, limit, cursor }: TraceQuery,
) -> Reply<Page<TraceLine>> {
    let listing = Listing { status, limit, cursor };
    let status = listing.status(TraceStatus::from_word, TraceStatus::choices())?;
    Ok(door.ask(PageTraces { session: session_id, page: listing.page()?, status })?)
}

#[derive(Serialize, JsonSchema)]
struct TraceList {
    traces: Vec<TraceLine>,
    next_cursor: Option<Place>,
}

#[derive(Serialize, JsonSchema)]
struct OneTrace {
    trace: Trace,
    tool_calls: Vec<ToolUse>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "{T}AsRun")]
struct TurnRun<T> {
    run_id: String,
    #[serde(flatten)]
    turn: T,
}

#[derive(Serialize, JsonSchema)]
struct TurnRunList {
    runs: Vec<TurnRun<TraceLine>>,
    next_cursor: Option<Place>,
}
