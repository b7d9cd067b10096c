//! Requests for approval, and deciding them.

use serde::{Deserialize, Serialize};

use super::{Call, Command, Query, Request, RequestStatus};
use crate::app::control::{self, Approval};
use crate::app::inspect::{self, Page, PageRequest, RequestView};
use crate::error::Result;
use crate::model::policy::Layer;

/// The pending requests, the longest waiting first, then those that have ended, the newest first.
#[derive(Clone, Serialize, Deserialize)]
pub struct ListRequests {
    /// None for all of them.
    pub most_ended: Option<usize>,
}

impl Query for ListRequests {
    type Answer = Vec<RequestView>;

    fn answer(self, call: &Call<'_>) -> Result<Self::Answer> {
        inspect::requests(call.context()?, self.most_ended)
    }
}

/// The newest first.
#[derive(Serialize, Deserialize)]
pub struct PageRequests {
    pub page: PageRequest,
    pub status: Option<RequestStatus>,
}

impl Query for PageRequests {
    type Answer = Page<RequestView>;

    fn answer(self, call: &Call<'_>) -> Result<Self::Answer> {
        call.read(|context| {
            let ids = |from, most| context.store.requests_below(self.status, from, most);
            self.page.fill(ids, |id| inspect::find_request(context, &id).map(Some))
        })
    }
}

/// By its id, a unique prefix of it, or the session that waits on it.
#[derive(Serialize, Deserialize)]
pub struct GetRequest(pub String);

impl Query for GetRequest {
    type Answer = RequestView;

    fn answer(self, call: &Call<'_>) -> Result<RequestView> {
        inspect::find_request(call.context()?, &self.0)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Approve {
    pub request: String,
    pub reason: Option<String>,
    /// The operator's own limits, in place of the usual raise.
    pub limits: Layer,
    /// This very call needs no approval again in this session.
    pub remembers: bool,
    /// It should not have been held.
    pub is_false_alarm: bool,
}

impl Command for Approve {
    type Answer = Request;
    const LOOSENS_CONTROL_AS: &'static [&'static str] = &["approvals approve", "remote serve"];

    fn carry_out(self, call: &Call<'_>) -> Result<Request> {
        let approval = Approval {
            reason: self.reason.as_deref(),
            limits: self.limits,
            remembers: self.remembers,
            is_false_alarm: self.is_false_alarm,
        };
        control::approve(call.context()?, &self.request, &call.actor(), &approval)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Deny {
    pub request: String,
    pub reason: Option<String>,
}

impl Command for Deny {
    type Answer = Request;
    /// It ends a request that was a person's to decide.
    const LOOSENS_CONTROL_AS: &'static [&'static str] = &["approvals deny"];

    fn carry_out(self, call: &Call<'_>) -> Result<Request> {
        control::deny(call.context()?, &self.request, &call.actor(), self.reason.as_deref())
    }
}

/// Answers an agent's own question.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct AnswerQuestion {
    pub request: String,
    /// A label or free text for each part of it.
    pub answers: Vec<String>,
}

impl Command for AnswerQuestion {
    type Answer = Request;
    /// The agent takes it for its user's word.
    const LOOSENS_CONTROL_AS: &'static [&'static str] = &["approvals answer"];

    fn carry_out(self, call: &Call<'_>) -> Result<Request> {
        control::answer(call.context()?, &self.request, &call.actor(), &self.answers)
    }
}
