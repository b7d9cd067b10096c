//! The overview's five panes.

use super::{health, marks, request, sessions};
use crate::model::health::{Need, Snapshot};
use crate::model::text::markdown::plain;
use crate::ui::present::{self, verdict};
use crate::ui::tui::model::Model;
use crate::ui::tui::panel::{Panel, Row};
use crate::ui::tui::query::Data;
use crate::ui::tui::theme::Ink;

const EXCHANGE: &str = "Latest exchange";

pub fn panels(model: &Model) -> Vec<Panel> {
    let details = model.details();
    let hint = if details.is_some() { "None yet." } else { "" };
    let count = match model.session().map(|health| &health.budget) {
        Some(budget) if budget.failed_tool_calls > 0 => {
            format!("{}, {} failed", budget.tool_calls, budget.failed_tool_calls)
        }
        Some(budget) if budget.tool_calls > 0 => budget.tool_calls.to_string(),
        _ => String::new(),
    };
    let calls = details.iter().flat_map(|data| data.calls.clone());
    let turns = details.iter().flat_map(|data| data.turns.clone());
    let fifth = match (model.request(), model.session()) {
        (Some(asked), _) => Panel { title: "Approvals".into(), ..request::panel(model, asked) },
        (None, Some(health)) => exchange(health, details),
        (None, None) => {
            Panel::new(EXCHANGE, [], "A request for approval, or the latest exchange, shows here.")
        }
    };
    vec![
        sessions::panel(model),
        health(model),
        Panel::new("Tool calls", calls, hint).noted(count),
        Panel::new("Traces", turns, hint),
        fifth,
    ]
}

fn health(model: &Model) -> Panel {
    let is_missing = model.data.as_ref().is_some_and(|data| data.overview.followed.is_none());
    let awaited = if is_missing { model.follow.as_ref() } else { None };
    match (model.session(), awaited) {
        (Some(session), _) => {
            let trend = model.sheet().and_then(|sheet| sheet.trend.as_ref());
            let mut rows = health::rows(session, trend, model.now);
            if model.lacks_hooks() {
                let hint = format!("To let sb hold it: sb hooks install {}", session.agent);
                rows.push(Row::prose([], Ink::Dim.of(hint)));
            }
            Panel::new("Health", rows, "").noted(health::maker(session))
        }
        (None, Some(awaited)) => {
            Panel::new("Health", [], format!("Waiting for session {awaited} to start."))
        }
        (None, None) => Panel::new(
            "Health",
            [],
            "A session's score, the reasons for it and its budgets show here.",
        ),
    }
}

/// The latest prompt on top, what the agent said to it, and under that what it has changed.
fn exchange(health: &Snapshot, details: Option<&Data>) -> Panel {
    let mut rows = details.map(|data| data.said.clone()).unwrap_or_default();
    if health.status.is_working() && health.needs.is_none() {
        rows.push(Row::new([Ink::Live.of("● ")], Ink::Dim.of(&health.activity)));
    } else if rows.is_empty() {
        let words =
            if health.activity.is_empty() { "No answer is on record." } else { &health.activity };
        rows.push(Row::prose([], Ink::Dim.of(plain(words))));
    }
    // The turn of an unattended run is its command line.
    let latest = details.and_then(|data| data.prompt.as_ref());
    let prompt = match &health.title {
        Some(task) if !health.interactive && health.name.is_none() => Some(task),
        title => latest.or(title.as_ref()),
    };
    let header = prompt.map(|it| Row::new([Ink::Key.of("› ")], Ink::Heading.of(plain(it))));
    let ink = marks::verdict(health.verification.status);
    let outcome = verdict::outcome_in_short(health).map(|words| Row::new([], ink.of(words)));
    let title = match health.needs {
        Some(Need::Question) => "Question",
        Some(Need::Plan) => "Plan",
        _ => EXCHANGE,
    };
    let place = present::place(&health.host, &health.project, health.git_branch.as_deref());
    Panel {
        header,
        pinned: outcome.into_iter().collect(),
        is_text: true,
        shows_end: title == EXCHANGE,
        ..Panel::new(title, rows, "").noted(place)
    }
}
