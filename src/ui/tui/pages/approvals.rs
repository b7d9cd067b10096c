//! The approvals page: the queue and the ledger, one request in full, and the steps that led to it.

use super::{marks, request};
use crate::model::text::figures::age;
use crate::ui::present;
use crate::ui::tui::model::Model;
use crate::ui::tui::panel::{Column, Panel, Row, Target};
use crate::ui::tui::query::Asked;
use crate::ui::tui::theme::Ink;

const COLUMNS: &[Column] = &[
    Column::text("STATE", 11, 11, 0),
    Column::text("PROJECT", 9, 20, 1),
    Column::text("TASK", 16, 50, 2),
    Column::text("CALL", 24, 90, 0),
    Column::text("WHY", 24, 200, 4),
    Column::text("BY", 8, 12, 5),
    Column::figure("FOR", 3),
];

pub fn panels(model: &Model) -> Vec<Panel> {
    let list = list(
        model,
        "Nothing has needed approval yet. A session that sb can hold asks here when it reaches a limit.".into(),
    );
    let Some(asked) =
        model.requests().iter().find(|it| model.listed_request == Some(it.view.address()))
    else {
        return vec![list];
    };
    let calls = model.details().into_iter().flat_map(|data| data.calls.clone());
    let steps = Panel::new(
        "Last steps",
        calls,
        if model.details().is_some() { "It has made no call." } else { "" },
    );
    vec![list, request::panel(model, asked), steps.noted("newest first")]
}

fn count(model: &Model) -> String {
    Some(model.pending().count())
        .filter(|count| *count > 0)
        .map(|count| format!("{count} waiting"))
        .unwrap_or_default()
}

fn list(model: &Model, hint: String) -> Panel {
    let row = |Asked { view, call_line, .. }: &Asked| {
        let request = &view.request;
        let end = &view.request.resolution;
        let why = end.reason.as_ref().map(|reason| format!("“{reason}” ")).unwrap_or_default();
        let cells = [
            marks::request(view),
            Ink::Text.of(present::project_on(&view.host, &view.project)),
            Ink::Text.of(present::task(&request.session_id, view.title.as_deref())),
            Ink::Heading.of(call_line.as_deref().unwrap_or("its next step")),
            Ink::Dim.of(why + &request.question.summary),
            Ink::Dim.of(end.decided_by.as_deref().unwrap_or_default()),
            Ink::Dim.of(age(model.now.millis_since(end.resolved_at.unwrap_or(request.created_at)))),
        ];
        Row::of_cells(cells).at(&view.address()).opens(Target::Request(view.address()))
    };
    Panel {
        columns: COLUMNS,
        ..Panel::new("Queue and ledger", model.requests().iter().map(row), hint).noted(count(model))
    }
}
