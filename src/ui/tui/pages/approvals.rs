//! The approvals page: the queue and the ledger, one request in full, and the steps that led to it.

use super::{marks, request};
use crate::model::text::figures::age;
use crate::ui::present::short_id;
use crate::ui::tui::model::Model;
use crate::ui::tui::panel::{Panel, Row, Target};
use crate::ui::tui::query::Asked;
use crate::ui::tui::theme::Ink;

pub fn panels(model: &Model) -> Vec<Panel> {
    let list = list(
        model,
        "Nothing has needed approval yet. A session that sb can hold asks here when it reaches a limit.".into(),
    );
    let Some(asked) = model.requests().iter().find(|it| model.request_id.as_ref() == Some(&it.view.request.request_id))
    else {
        return vec![list];
    };
    let calls = model.details().into_iter().flat_map(|data| data.calls.clone());
    let steps = Panel::new("Last steps", calls, if model.details().is_some() { "It has made no call." } else { "" });
    vec![
        list,
        request::panel(model, asked),
        steps.noted(format!("of {}, newest first", short_id(&asked.view.request.session_id))),
    ]
}

pub fn count(model: &Model) -> String {
    Some(model.pending().count()).filter(|count| *count > 0).map(|count| format!("{count} pending")).unwrap_or_default()
}

pub fn list(model: &Model, hint: String) -> Panel {
    let widest_id =
        model.requests().iter().map(|asked| short_id(&asked.view.request.session_id).len()).max().unwrap_or(0);
    let row = |Asked { view, .. }: &Asked| {
        let (request, end) = (&view.request, &view.request.resolution);
        let why = end.reason.as_ref().map(|reason| format!("“{reason}” ")).unwrap_or_default();
        let by = end.decided_by.as_ref().map(|by| format!(" by {by}")).unwrap_or_default();
        let ago = age(model.now.millis_since(end.resolved_at.unwrap_or(request.created_at)));
        let lead = [
            marks::request(request.status),
            Ink::Heading.cell(short_id(&request.session_id), widest_id.min(16)),
            Ink::Text.of("  "),
        ];
        Row::new(lead, Ink::Text.of(why + &request.question.summary))
            .tail([Ink::Dim.of(format!("{by} {ago:>3}"))])
            .named(&request.request_id)
            .opens(Target::Request(request.request_id.clone()))
    };
    Panel::new("Queue and ledger", model.requests().iter().map(row), hint).noted(count(model))
}
