//! What `sb quality`, `sb eval` and `sb improve` have found.

use std::time::Duration;

use axum::http::StatusCode;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Listing, page};
use crate::app::door::{
    Door, Filed, GetSummary, ListEvals, ListFaults, ListVerdicts, PageRuns, Place,
};
use crate::app::inspect::Page;
use crate::app::quality::eval::SuiteResult;
use crate::app::quality::improve::{Fault, Stance};
use crate::app::quality::runs::{RunFilter, RunRecord};
use crate::model::policy::Group;
use crate::ui::server::refusal::{Refusal, Reply};
use crate::ui::server::table::{Nothing, RouteTable};

const USUAL_PERIOD: Duration = Duration::from_secs(7 * 86_400);

pub fn add(table: &mut RouteTable) {
    table.get(
        "/quality/summary",
        "A period by agent, model and project",
        |door, _, period: Period| Ok(door.ask(GetSummary { filter: period.filter()? })?),
    );
    table.get(
        "/quality/runs",
        "Runs with their outcomes, the latest first",
        |door, _, paging: Paging| {
            let Page { items, next } =
                door.ask(PageRuns { page: page(paging.limit, paging.cursor.as_deref())? })?;
            Ok(RunList { runs: items, next_cursor: next })
        },
    );
    table.get(
        "/quality/suites",
        "The results of eval suites, the newest first",
        |door, _, paging: Paging| {
            let request = page(paging.limit, paging.cursor.as_deref())?;
            let Page { items, next } =
                request.of_numbered(door.ask(ListEvals { most: u32::MAX })?, |filed| filed.id);
            Ok(SuiteList { suites: items, next_cursor: next })
        },
    );
    table.get(
        "/quality/improvement-issues",
        "Faults that recur, the worst first",
        |door, _, listing: Listing| {
            let Page { items, next } =
                faults(door, &listing, listing.status(Stance::from_word, Stance::choices())?)?;
            Ok(IssueList { improvement_issues: items, next_cursor: next })
        },
    );
    table.get(
        "/quality/replay-cases",
        "Accepted faults, which `sb eval run` replays",
        |door, _, paging: Paging| {
            let listing = Listing { status: None, limit: paging.limit, cursor: paging.cursor };
            let Page { items, next } = faults(door, &listing, Some(Stance::Accepted))?;
            Ok(CaseList { replay_cases: items, next_cursor: next })
        },
    );
    table.get("/quality/gates/latest", "The latest verdict of a gate", |door, _, Nothing {}| {
        let none = || {
            Refusal::new(
                StatusCode::NOT_FOUND,
                "there is no verdict yet; `sb quality gate` makes one",
            )
        };
        door.ask(ListVerdicts { most: 1 })?.pop().ok_or_else(none)
    });
}

#[derive(Deserialize, JsonSchema)]
struct Period {
    /// Like `24h`, or `all`. It is 7 days by default.
    period: Option<String>,
    agent: Option<String>,
    model: Option<String>,
    project: Option<String>,
}

impl Period {
    fn filter(self) -> Reply<RunFilter> {
        let Self { period, agent, model, project } = self;
        let period = match period.as_deref() {
            None => Some(USUAL_PERIOD),
            Some("all") => None,
            Some(typed) => Some(
                humantime::parse_duration(typed)
                    .map_err(|_| Refusal::bad("`period` is like 24h, or all"))?,
            ),
        };
        Ok(RunFilter { period, group: Group { agent, model, project } })
    }
}

#[derive(Deserialize, JsonSchema)]
struct Paging {
    /// At most 500.
    limit: Option<usize>,
    /// The `next_cursor` of the page before.
    cursor: Option<String>,
}

fn faults(door: &Door, listing: &Listing, status: Option<Stance>) -> Reply<Page<Fault>> {
    let mut faults = door.ask(ListFaults { filter: RunFilter::default() })?;
    faults.retain(|fault| status.is_none_or(|status| fault.status == status));
    Ok(listing.page()?.of_ranked(faults))
}

#[derive(Serialize, JsonSchema)]
struct RunList {
    runs: Vec<RunRecord>,
    next_cursor: Option<Place>,
}

#[derive(Serialize, JsonSchema)]
struct SuiteList {
    suites: Vec<Filed<SuiteResult>>,
    next_cursor: Option<Place>,
}

#[derive(Serialize, JsonSchema)]
struct IssueList {
    improvement_issues: Vec<Fault>,
    next_cursor: Option<Place>,
}

#[derive(Serialize, JsonSchema)]
struct CaseList {
    replay_cases: Vec<Fault>,
    next_cursor: Option<Place>,
}
