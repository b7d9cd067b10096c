//! An alert as it is sent, or kept through an outage: all that a person needs in order to decide.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Alert;
use crate::model::call::questions::{self, Asking};
use crate::model::event::{Timestamp, words};
use crate::model::health::Family;
use crate::model::text::markdown::plain;
use crate::model::text::paths::file_name;
use crate::model::text::{escape, head, one_line};
use crate::store::{Request, RequestKind};

/// With the rest, this fits what a phone's push service carries.
const LONGEST_CALL: usize = 1500;
const LONGEST_TASK: usize = 100;
const LONGEST_NAME: usize = 60;

words! {
    Button {
        Approve = "Approve",
        Deny = "Deny",
        /// The options of a question. ntfy shows no more than three buttons.
        First = "1",
        Second = "2",
        Third = "3",
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Letter {
    pub(super) event: String,
    pub at: Timestamp,
    pub(super) session_id: String,
    pub(super) agent: Option<String>,
    pub(super) cwd: Option<String>,
    pub(super) git_branch: Option<String>,
    pub(super) task: Option<String>,
    pub(super) title: String,
    pub(super) message: String,
    pub request_id: Option<String>,
    /// The redacted call that waits, or the options of a question.
    pub(super) call: Option<String>,
    /// Each with its label. They are the request's, and are not kept.
    #[serde(skip)]
    pub buttons: Vec<(Button, String)>,
}

fn questions_of(request: &Request) -> Vec<Asking> {
    match &request.question.tool_call {
        Some(call) if request.question.kind == RequestKind::Question => {
            questions::read(&call.arguments)
        }
        _ => Vec::new(),
    }
}

/// Each with its whole label. A question has some only where one press can give any answer that it offers.
pub fn buttons(request: &Request) -> Vec<(Button, String)> {
    let choices = [Button::First, Button::Second, Button::Third];
    match (request.question.kind, &questions_of(request)[..]) {
        (RequestKind::Question, [only])
            if only.options.len() <= choices.len() && !only.takes_several =>
        {
            choices.into_iter().zip(only.options.iter().map(|(label, _)| label.clone())).collect()
        }
        (RequestKind::Question | RequestKind::Attached, _) => Vec::new(),
        _ => [Button::Approve, Button::Deny].map(|button| (button, button.to_string())).into(),
    }
}

/// Whoever decides must be told if there is more of it than they see.
fn call_in_full(request: &Request) -> Option<String> {
    let call = request.question.tool_call.as_ref()?;
    let text = match questions_of(request).first() {
        Some(asked) => {
            let line = |(label, more): &(String, String)| match more.is_empty() {
                true => format!("- {label}"),
                false => format!("- {label}: {more}"),
            };
            Vec::from_iter(asked.options.iter().map(line)).join("\n")
        }
        None => {
            let line = crate::sources::vocabulary().describe(&call.name, &call.arguments).line;
            line.unwrap_or_else(|| format!("{} {}", call.name, call.arguments))
        }
    };
    let text = Vec::from_iter(text.split('\n').map(escape)).join("\n");
    let kept = head(&text, LONGEST_CALL);
    if kept.len() < text.len() {
        return Some(format!("{kept}\n(Cut short: `sb approvals show` has the rest.)"));
    }
    (!text.is_empty()).then_some(text)
}

/// People know a session by its project, its branch and its task. Its id stands in for a task that is not known.
fn title(family: &Family, branch: Option<&str>, task: Option<&str>) -> String {
    let session = &family.state;
    let about = &session.about;
    let agent = family.conversation().about.agent.as_ref().or(about.agent.as_ref());
    let mut title = format!("sb: {}", head(agent.map_or("session", String::as_str), 40));
    if task.is_none() {
        title += &format!(" {}", head(&session.id, 16));
    }
    if let Some(project) = about.project() {
        title += &format!(" in {}", head(file_name(project), LONGEST_NAME));
    }
    if let Some(branch) = branch {
        title += &format!(" on {}", head(branch, LONGEST_NAME));
    }
    if let Some(task) = task {
        title += &format!(" · {task}");
    }
    title
}

impl Letter {
    pub(super) fn new(alert: &Alert, family: &Family, at: Timestamp) -> Self {
        let session = &family.state;
        let conversation = family.conversation();
        let about = &session.about;
        let request = alert.request.as_deref();
        let task = about.name().or(conversation.about.best_title()).or(about.best_title());
        let task = task.map(|task| one_line(&plain(task), LONGEST_TASK));
        let git_branch = about.git_branch.clone().or(conversation.about.git_branch.clone());
        let mut letter = Self {
            event: alert.event.into(),
            at,
            session_id: session.id.clone(),
            agent: about.agent.clone(),
            cwd: about.cwd.clone(),
            title: title(family, git_branch.as_deref(), task.as_deref()),
            git_branch,
            task,
            message: alert.message.clone(),
            request_id: request.map(|request| request.request_id.clone()),
            call: request.and_then(call_in_full),
            buttons: Vec::new(),
        };
        letter.offer(request);
        letter
    }

    pub(super) fn offer(&mut self, request: Option<&Request>) {
        let short = |(button, label): (Button, String)| (button, one_line(&label, LONGEST_NAME));
        self.buttons = request.into_iter().flat_map(buttons).map(short).collect();
    }

    pub(super) fn to_json(&self) -> Value {
        json!({
            "type": self.event,
            "at": self.at,
            "session_id": self.session_id,
            "agent": self.agent,
            "cwd": self.cwd,
            "git_branch": self.git_branch,
            "task": self.task,
            "request_id": self.request_id,
            "message": self.message,
            "text": format!("{}: {}", self.title, self.message),
        })
    }
}
