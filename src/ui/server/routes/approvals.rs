//! Requests for approval, their ledger, and deciding them.

use axum::http::Method;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Listing;
use crate::app::door::{
    AnswerQuestion, Approve, Deny, DenyAndContinue, Door, GetRequest, PageRequests, Place, Request,
    RequestStatus,
};
use crate::app::inspect::RequestView;
use crate::model::policy::Layer;
use crate::ui::present;
use crate::ui::server::refusal::{Refusal, Reply};
use crate::ui::server::table::{Nothing, RouteTable};

pub fn add(table: &mut RouteTable) {
    table.get(
        "/approvals",
        "Requests, the newest first; pending ones unless `status` is another or `all`",
        pending,
    );
    table.get("/approvals/ledger", "Every request and how it ended, the newest first", list);
    table.get(
        "/approvals/{id}",
        "One request, by its id or its session's",
        |door, id, Nothing {}| {
            Ok(OneApproval { approval: door.ask(GetRequest(id.into()))?.into() })
        },
    );
    table.send(Method::POST, "/approvals/{id}/approve", "Approve it; 409 if it has ended", approve);
    table.send(Method::POST, "/approvals/{id}/deny", "Deny it; 409 if it has ended", deny);
    table.send(
        Method::POST,
        "/approvals/{id}/answer",
        "Answer the agent's question; 409 if it has ended",
        answer,
    );
}

#[derive(Serialize, JsonSchema)]
struct ListedApproval {
    #[serde(flatten)]
    view: RequestView,
    /// The same as `status`.
    decision: RequestStatus,
    /// The same as `summary`.
    rationale: String,
    /// The same as `decided_by`.
    actor: Option<String>,
    tool_name: String,
}

impl From<RequestView> for ListedApproval {
    fn from(view: RequestView) -> Self {
        let Request { status, question, resolution, .. } = &view.request;
        let call = if question.breaches.is_empty() { question.tool_call.as_ref() } else { None };
        Self {
            decision: *status,
            rationale: question.summary.clone(),
            actor: resolution.decided_by.clone(),
            tool_name: call.map_or("health_policy", |call| &call.name).to_owned(),
            view,
        }
    }
}

#[derive(Serialize, JsonSchema)]
struct OneApproval {
    approval: ListedApproval,
}

#[derive(Serialize, JsonSchema)]
struct ApprovalList {
    count: usize,
    approvals: Vec<ListedApproval>,
    next_cursor: Option<Place>,
}

fn pending(door: &Door, id: &str, listing: Listing) -> Reply<ApprovalList> {
    list(
        door,
        id,
        Listing { status: listing.status.or(Some(RequestStatus::Pending.to_string())), ..listing },
    )
}

fn list(door: &Door, _: &str, listing: Listing) -> Reply<ApprovalList> {
    let status = listing.status(RequestStatus::from_word, RequestStatus::choices())?;
    let page = door.ask(PageRequests { page: listing.page()?, status })?;
    let approvals = Vec::from_iter(page.items.into_iter().map(ListedApproval::from));
    Ok(ApprovalList { count: approvals.len(), approvals, next_cursor: page.next })
}

#[derive(Deserialize, JsonSchema)]
struct Ruling {
    reason: Option<String>,
    /// For an approval: in place of the usual raise.
    limits: Option<Layer>,
    /// For an approval of a call that a tool rule asks about: do not ask again in this session.
    persist_rule: Option<bool>,
    /// For a denial: refuse only the one call, and let the agent go on.
    #[serde(rename = "continue")]
    continues: Option<bool>,
}

#[derive(Deserialize, JsonSchema)]
struct Answering {
    /// A label or free text for each question.
    answers: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
struct Decided {
    ok: bool,
    message: String,
    #[serde(flatten)]
    request: Request,
}

fn decided(outcome: crate::error::Result<Request>) -> Reply<Decided> {
    outcome
        .map(|request| Decided { ok: true, message: present::decided(&request), request })
        .map_err(Refusal::conflict)
}

fn approve(
    door: &Door,
    id: &str,
    Ruling { reason, limits, persist_rule, .. }: Ruling,
) -> Reply<Decided> {
    let request = door.ask(GetRequest(id.into()))?.request.request_id;
    let limits = limits.unwrap_or_default();
    decided(door.run(Approve {
        request,
        reason,
        limits,
        remembers: persist_rule == Some(true),
        is_false_alarm: false,
    }))
}

fn deny(door: &Door, id: &str, Ruling { reason, continues, .. }: Ruling) -> Reply<Decided> {
    let request = door.ask(GetRequest(id.into()))?.request.request_id;
    if continues != Some(true) {
        return decided(door.run(Deny { request, reason }));
    }
    let denied = decided(door.run(DenyAndContinue { request, reason }))?;
    Ok(Decided { message: present::goes_on_without(&denied.request), ..denied })
}

fn answer(door: &Door, id: &str, Answering { answers }: Answering) -> Reply<Decided> {
    decided(door.run(AnswerQuestion {
        request: door.ask(GetRequest(id.into()))?.request.request_id,
        answers,
    }))
}
