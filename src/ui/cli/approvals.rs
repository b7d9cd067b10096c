//! `sb approvals`.

use clap::Subcommand;
use color_eyre::Result;

use super::limits::LimitFlags;
use super::options::Reason;
use super::{Exit, Globals, Output};
use crate::app::door::{
    AnswerQuestion, Approve, CatchUp, Deny, DenyAndContinue, Door, GetRequest, ListRequests,
    RequestKind, RequestStatus,
};
use crate::app::inspect::RequestView;
use crate::model::text::fit;
use crate::model::text::markdown::plain;
use crate::ui::present::{self, moment};

#[derive(Subcommand)]
pub enum ApprovalsCommand {
    /// List the pending requests (the default)
    #[command(after_help = "Example: sb approvals list --all")]
    List {
        /// Also those that have ended, with who decided, when and why
        #[arg(long)]
        all: bool,
    },
    /// Show a request with its whole input
    #[command(after_help = "Example: sb approvals show req_3f")]
    Show { request: String },
    /// Let the agent go on. A budget is raised by half its original size, unless you give a limit
    #[command(after_help = "Example: sb approvals approve req_3f --max-cost-usd 20")]
    Approve {
        /// A request, or the session that waits on it
        request: String,
        #[command(flatten)]
        reason: Reason,
        /// Do not ask again in this session about this very call
        #[arg(long)]
        remember: bool,
        /// It should not have been held; `sb autotune` learns from that
        #[arg(long)]
        false_alarm: bool,
        #[command(flatten)]
        limits: LimitFlags,
    },
    /// Answer the agent's own question
    #[command(after_help = "Example: sb approvals answer req_3f Green 'Red, Blue'")]
    Answer {
        /// A request, or the session that waits on it
        request: String,
        /// One for each question: a label, labels with commas between, or your own words
        #[arg(required = true, value_name = "ANSWER")]
        answers: Vec<String>,
    },
    /// End the agent's turn, tell it why, and pause the session
    #[command(after_help = "Example: sb approvals deny req_3f --reason 'try a smaller fix'")]
    Deny {
        /// A request, or the session that waits on it
        request: String,
        #[command(flatten)]
        reason: Reason,
        /// Refuse only this call, and let the agent go on
        #[arg(long = "continue")]
        continues: bool,
    },
}

pub fn run(
    globals: &Globals,
    command: Option<ApprovalsCommand>,
    output: &mut Output,
) -> Result<Exit> {
    let door = || globals.caught_up();
    match command.unwrap_or(ApprovalsCommand::List { all: false }) {
        ApprovalsCommand::List { all } => list(globals, all, output),
        ApprovalsCommand::Show { request } => {
            let door = door()?;
            let view = door.ask(GetRequest(request))?;
            output.either(&view, |output| show(&door, &view, output))
        }
        ApprovalsCommand::Approve { request, reason, remember, false_alarm, limits } => {
            let request = door()?.run(Approve {
                request,
                reason: reason.text,
                limits: limits.0,
                remembers: remember,
                is_false_alarm: false_alarm,
            })?;
            output.either(&request, |output| output.line(present::decided(&request)))
        }
        ApprovalsCommand::Answer { request, answers } => {
            let request = door()?.run(AnswerQuestion { request, answers })?;
            output.either(&request, |output| output.line(present::decided(&request)))
        }
        ApprovalsCommand::Deny { request, reason, continues: true } => {
            let request = door()?.run(DenyAndContinue { request, reason: reason.text })?;
            output.either(&request, |output| output.line(present::goes_on_without(&request)))
        }
        ApprovalsCommand::Deny { request, reason, continues: false } => {
            let request = door()?.run(Deny { request, reason: reason.text })?;
            output.either(&request, |output| output.line(present::decided(&request)))
        }
    }
}

fn list(globals: &Globals, all: bool, output: &mut Output) -> Result<Exit> {
    let views = globals.gather(
        &ListRequests { most_ended: (!all).then_some(0) },
        CatchUp::Events,
        output,
    )?;
    let now = globals.machines()?.setup.now();
    output.list("approvals", &views, |output| {
        if views.is_empty() {
            return output.line(if all {
                "Nothing has needed approval yet."
            } else {
                "Nothing waits for approval. --all shows past requests."
            });
        }
        let rows: Vec<_> = views
            .iter()
            .map(|view| {
                let request = &view.request;
                let end = &view.request.resolution;
                let why = end
                    .reason
                    .as_ref()
                    .map(|reason| format!(" Reason: {reason}"))
                    .unwrap_or_default();
                vec![
                    request.request_id.clone(),
                    output.id_on(&view.host, &request.session_id),
                    fit(present::project(&view.project), 16).into_owned(),
                    fit(&view.title.as_deref().map(plain).unwrap_or_default(), 24).into_owned(),
                    end.decided_by.as_ref().map_or(request.status.to_string(), |by| {
                        format!("{} by {by}", request.status)
                    }),
                    moment(end.resolved_at.unwrap_or(request.created_at), now),
                    fit(&view.call_line().unwrap_or_default(), 48).into_owned(),
                    format!("{}{why}", request.question.summary),
                ]
            })
            .collect();
        output.table(
            &["REQUEST", "SESSION", "PROJECT", "TASK", "STATUS", "TIME", "CALL", "WHY"],
            rows,
        )?;
        match views
            .first()
            .map(|view| &view.request)
            .filter(|request| request.status == RequestStatus::Pending)
        {
            Some(request) if request.question.kind == RequestKind::Question => {
                output.line(format!("Next: sb approvals show|answer {}", request.request_id))
            }
            Some(request) => {
                output.line(format!("Next: sb approvals show|approve|deny {}", request.request_id))
            }
            None => Ok(()),
        }
    })
}

fn show(door: &Door, view: &RequestView, output: &mut Output) -> Result<()> {
    let request = &view.request;
    let now = door.now();
    output.line(format!(
        "{}  {}  session {}",
        request.request_id, request.status, request.session_id
    ))?;
    let about = [
        present::project(&view.project),
        view.git_branch.as_deref().unwrap_or_default(),
        view.title.as_deref().unwrap_or_default(),
    ];
    output.line(Vec::from_iter(about.into_iter().filter(|part| !part.is_empty())).join(" · "))?;
    output.line(format!(
        "Asked {}: {}",
        moment(request.created_at, now),
        request.question.summary
    ))?;
    if let Some(call) = &request.question.tool_call {
        if !matches!(request.question.kind, RequestKind::Question | RequestKind::Plan) {
            output.line(format!("The call: {}", call.name))?;
        }
        view.input_lines().iter().try_for_each(|line| output.line(format!("  {line}")))?;
    }
    let end = &request.resolution;
    let Some(at) = end.resolved_at else {
        request
            .expires_at
            .iter()
            .try_for_each(|at| output.line(format!("It expires at {}.", moment(*at, now))))?;
        if request.question.kind == RequestKind::Question {
            return output
                .line(format!("To answer: sb approvals answer {} ANSWER...", request.request_id));
        }
        return output.line(format!(
            "Approving {}. Denying {}.",
            view.effect_of_approval(),
            view.effect_of_denial()
        ));
    };
    let [by, via] =
        [&end.decided_by, &end.decided_via].map(|words| words.as_deref().unwrap_or_default());
    output.line(format!(
        "{} by {by} ({via}) at {}: {}",
        request.status,
        moment(at, now),
        end.reason.as_deref().unwrap_or("no reason given")
    ))?;
    present::granted(request).iter().try_for_each(|change| output.line(format!("It set {change}.")))
}
