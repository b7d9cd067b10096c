//! Requests, with what approving each would do.

use serde::{Deserialize, Serialize};

use crate::app::context::Context;
use crate::app::control::{Grant, grants};
use crate::app::remote::Address;
use crate::error::Result;
use crate::model::call::questions::{self, Asking};
use crate::model::health::{Rule, verdict};
use crate::model::text::{markdown, one_line};
use crate::store::{Request, RequestKind, RequestStatus};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct RequestView {
    #[serde(flatten)]
    pub request: Request,
    /// The other machine that it is on.
    pub host: Option<String>,
    /// The limits that approving now would raise.
    pub would_grant: Vec<Grant>,
    /// The agent stands still at the gate.
    pub is_holding: bool,
    /// What its session is known by.
    pub project: Option<String>,
    pub git_branch: Option<String>,
    pub title: Option<String>,
}

impl RequestView {
    fn of(context: &Context, request: Request) -> Result<Self> {
        let listing = context.store.listing(request.session)?;
        let project = super::filter::project_of(context, listing.cwd.as_deref())?;
        let git_branch = listing.branch;
        let title = listing.title;
        if request.status != RequestStatus::Pending {
            return Ok(Self {
                request,
                host: None,
                would_grant: Vec::new(),
                is_holding: false,
                project,
                git_branch,
                title,
            });
        }
        let store = &context.store;
        let family = store.family(&store.session_by_key(request.session)?)?;
        let policy = context.policy(&family)?;
        let would_grant =
            grants(&policy, &request.question.breaches, &verdict(&family, &policy, context.now()));
        let is_holding = !request.question.kind.holds() || family.state.hold_state.is_reached();
        Ok(Self { request, host: None, would_grant, is_holding, project, git_branch, title })
    }

    pub fn address(&self) -> Address {
        Address::new(self.host.as_deref(), &self.request.request_id)
    }

    pub fn session_address(&self) -> Address {
        Address::new(self.host.as_deref(), &self.request.session_id)
    }

    /// What the agent asks, if that is what this request is.
    pub fn questions(&self) -> Vec<Asking> {
        if self.request.question.kind != RequestKind::Question {
            return Vec::new();
        }
        let call = self.request.question.tool_call.as_ref();
        call.map(|call| questions::read(&call.arguments)).unwrap_or_default()
    }

    /// The agent's plan as Markdown, if that is what this request is.
    pub fn plan(&self) -> Option<&str> {
        let question = &self.request.question;
        if question.kind != RequestKind::Plan {
            return None;
        }
        question.tool_call.as_ref()?.arguments["plan"].as_str()
    }

    /// The call that waits, in one line.
    pub fn call_line(&self) -> Option<String> {
        if let Some(first) = self.questions().first() {
            return Some(one_line(&first.text, 400));
        }
        if let Some(plan) = self.plan() {
            return Some(format!(
                "plan: {}",
                markdown::plain(plan.trim_start().lines().next().unwrap_or_default())
            ));
        }
        self.request.question.call_line()
    }

    /// What approving does, as a sentence that starts in lower case.
    pub fn effect_of_approval(&self) -> String {
        let breaches = &self.request.question.breaches;
        let raises = self.would_grant.iter().map(|grant| format!("raises {grant}"));
        let forgives =
            breaches.iter().any(|breach| !breach.code.is_budget() && breach.code != Rule::Score);
        let effects: Vec<_> = raises
            .chain(forgives.then(|| "forgives this episode and arms the rule again".to_owned()))
            .collect();
        match effects.is_empty() {
            true if self.request.question.kind == RequestKind::Plan => {
                "accepts the plan".to_owned()
            }
            true if breaches.is_empty() && self.request.question.tool_call.is_some() => {
                "lets this one call run".to_owned()
            }
            true => "lets it go on".to_owned(),
            false => effects.join(", "),
        }
    }

    pub fn effect_of_denial(&self) -> &'static str {
        match self.request.question.kind {
            RequestKind::AgentPrompt => "refuses this call, and the agent goes on",
            RequestKind::Question => "leaves it unanswered, and the agent goes on",
            RequestKind::Plan => "sends the plan back with your comment",
            RequestKind::Attached => "leaves the session paused",
            _ => "ends the turn and pauses the session",
        }
    }

    /// The waiting call's whole input, a line at a time. It is the agent's text, unescaped.
    pub fn input_lines(&self) -> Vec<String> {
        let Some(call) = &self.request.question.tool_call else { return Vec::new() };
        if let Some(plan) = self.plan() {
            return plan.lines().map(str::to_owned).collect();
        }
        if self.request.question.kind == RequestKind::Question {
            return self.questions().iter().flat_map(question_lines).collect();
        }
        let text = |value: &serde_json::Value| {
            value.as_str().map_or_else(|| value.to_string(), str::to_owned)
        };
        let fields: Vec<_> = match call.arguments.as_object() {
            Some(fields) => {
                fields.iter().map(|(name, value)| format!("{name}: {}", text(value))).collect()
            }
            None => vec![text(&call.arguments)],
        };
        let lines = |field: &String| {
            field
                .split('\n')
                .enumerate()
                .map(|(at, line)| format!("{}{line}", if at > 0 { "  " } else { "" }))
                .collect::<Vec<_>>()
        };
        fields.iter().flat_map(lines).collect()
    }
}

fn question_lines(asked: &Asking) -> Vec<String> {
    let mut lines =
        vec![format!("{}{}", asked.text, if asked.takes_several { " (one or more)" } else { "" })];
    for (label, description) in &asked.options {
        lines.push(format!(
            "  - {label}{}{description}",
            if description.is_empty() { "" } else { ": " }
        ));
    }
    lines
}

pub fn find_request(context: &Context, typed: &str) -> Result<RequestView> {
    context.store.read(|| RequestView::of(context, context.store.find_request(typed)?))
}

/// The pending requests, the longest waiting first, then up to `ended` others, the newest first.
pub fn requests(context: &Context, ended: Option<usize>) -> Result<Vec<RequestView>> {
    let store = &context.store;
    store.read(|| {
        let requests = [store.pending_requests()?, store.ended_requests(None, ended)?].concat();
        requests.into_iter().map(|request| RequestView::of(context, request)).collect()
    })
}
