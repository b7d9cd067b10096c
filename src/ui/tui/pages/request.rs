//! One request in full: the breach, what each answer does, and the call's whole input.

use super::{markdown, marks};
use crate::app::door::{RequestKind, RequestStatus};
use crate::app::inspect::RequestView;
use crate::model::call::questions::Asking;
use crate::model::text::figures::age;
use crate::model::text::markdown::plain;
use crate::ui::present::{self, Input, Mark, moment};
use crate::ui::tui::bindings::Action;
use crate::ui::tui::model::Model;
use crate::ui::tui::panel::{Panel, Row};
use crate::ui::tui::query::Asked;
use crate::ui::tui::theme::Ink;

/// Input past this is left to the pager, and the pane says so.
const MOST_INPUT_BYTES: usize = 32 << 10;
const MOST_INPUT_LINES: usize = 1000;

pub fn input_row((mark, line): &(Mark, String)) -> Row {
    let ink = match mark {
        Mark::Field => Ink::Text,
        Mark::Same => Ink::Dim,
        Mark::Added => Ink::Added,
        Mark::Removed => Ink::Removed,
    };
    Row::prose([Ink::Border.of("  │ ")], ink.of(line))
}

fn question_rows(asked: &Asking) -> Vec<Row> {
    let mut rows = vec![Row::prose([Ink::Text.of("  ")], Ink::Heading.of(&asked.text))];
    for ((label, description), number) in asked.options.iter().zip(1..) {
        let words =
            format!("{label}{}{description}", if description.is_empty() { "" } else { ": " });
        rows.push(Row::prose([Ink::Key.of(format!("  {number:>2}. "))], Ink::Text.of(words)));
    }
    rows
}

pub fn input_rows(view: &RequestView) -> Vec<Row> {
    let Some(call) = &view.request.question.tool_call else { return Vec::new() };
    if let Some(plan) = view.plan().filter(|plan| plan.len() <= MOST_INPUT_BYTES) {
        let mut rows = markdown::rows(plan, Ink::Text);
        for row in &mut rows {
            row.lead.insert(0, Ink::Border.of("  │ "));
        }
        return rows;
    }
    if view.request.question.kind == RequestKind::Question {
        return view.questions().iter().flat_map(question_rows).take(MOST_INPUT_LINES).collect();
    }
    let input = Input::of(&call.arguments, MOST_INPUT_BYTES);
    let is_cut = input.is_cut || input.lines.len() > MOST_INPUT_LINES;
    let warning = is_cut.then(|| {
        Row::prose(
            [Ink::Warn.of("  ▲ ")],
            Ink::Warn.of("The input is too long to show here. The pager has all of it."),
        )
    });
    warning.into_iter().chain(input.lines.iter().take(MOST_INPUT_LINES).map(input_row)).collect()
}

pub fn panel(model: &Model, Asked { view, input, .. }: &Asked) -> Panel {
    let request = &view.request;
    let end = &view.request.resolution;
    let id = present::name(&request.session_id, &view.project, view.git_branch.as_deref())
        + &present::on(view.host.as_deref());
    let is_pending = request.status == RequestStatus::Pending;
    let kind = request.question.kind;
    let heading = match (view.is_holding, &request.question.tool_call) {
        _ if !is_pending => {
            let mark = marks::request(view);
            mark.ink.of(format!("{}: {id}", mark.text))
        }
        _ if kind == RequestKind::Question => Ink::Waiting.of(format!("◆ {id} asks")),
        _ if kind == RequestKind::Plan => Ink::Waiting.of(format!("◆ {id} has a plan")),
        (true, Some(call)) => Ink::Waiting.of(format!("◆ {id} is held before {}", call.name)),
        (true, None) => Ink::Waiting.of(format!("◆ {id} is held before its next step")),
        (false, _) => Ink::Waiting.of(format!("◆ {id} will stop at its next gate")),
    };
    let since = Ink::Dim.of(format!(" {}", age(model.now.millis_since(request.created_at))));
    let said = |words: String| Row::prose([Ink::Text.of("  ")], Ink::Text.of(words));
    let mut rows = vec![Row::new([], heading).tail([since])];
    rows[0].extra = Some(Ink::Dim.of(format!(" {} ·", view.address())));
    if is_pending && let Some(trouble) = model.trouble(&view.host) {
        let words = format!(
            "{} is {}, so this is as it last was. {}",
            trouble.host, trouble.word, trouble.cause
        );
        rows.push(Row::prose([Ink::Warn.of("  ▲ ")], Ink::Warn.of(words)));
    }
    if !matches!(kind, RequestKind::Question | RequestKind::Plan) {
        rows.push(said(request.question.summary.clone()));
    }
    let mut answers = Vec::new();
    if let Some(at) = end.resolved_at {
        let by = end.decided_by.as_ref().map(|by| format!(" by {by}")).unwrap_or_default();
        let via = end.decided_via.as_ref().map(|via| format!(" ({via})")).unwrap_or_default();
        rows.push(said(format!(
            "Decided{by}{via} at {}: {}",
            moment(at, model.now),
            end.reason.as_deref().unwrap_or("no reason given")
        )));
        rows.extend(
            present::granted(request).iter().map(|change| said(format!("It set {change}."))),
        );
    } else if !model.is_read_only {
        let answer = |action, words| {
            Row::prose([Ink::Key.of(format!("  {} ", model.keys.key(action)))], Ink::Text.of(words))
        };
        answers.push(answer(
            Action::Approve,
            match kind {
                RequestKind::Question => "answer it".into(),
                _ => format!("approve: {}", view.effect_of_approval()),
            },
        ));
        answers.push(answer(Action::Deny, format!("deny: {}", view.effect_of_denial())));
    }
    let task = view.title.as_deref().map(plain).unwrap_or_default();
    let mut about = vec![
        present::project(&view.project),
        view.git_branch.as_deref().unwrap_or_default(),
        &task,
    ];
    about.retain(|part| !part.is_empty());
    let panel = Panel::new("Request", rows.into_iter().chain(input.iter().cloned()), "")
        .noted(about.join(" · "));
    Panel { request: is_pending.then(|| view.address()), pinned: answers, is_text: true, ..panel }
}
