//! The overview's five panes.

use super::{approvals, health, request, sessions};
use crate::model::event::Control;
use crate::model::health::Need;
use crate::ui::present;
use crate::ui::tui::model::Model;
use crate::ui::tui::panel::Panel;

pub fn panels(model: &Model) -> Vec<Panel> {
    let details = model.details();
    let session = model.session();
    let hint = |words| if details.is_some() { words } else { "" };
    let budget = session.map(|health| &health.budget).filter(|budget| budget.tool_calls > 0);
    let calls = Panel::new(
        "Tool calls",
        details.iter().flat_map(|data| data.calls.clone()),
        hint("None yet."),
    )
    .noted(
        budget
            .map(|budget| format!("{}, {} failed", budget.tool_calls, budget.failed_tool_calls))
            .unwrap_or_default(),
    );
    let turns =
        Panel::new("Traces", details.iter().flat_map(|data| data.turns.clone()), hint("None yet."));
    vec![sessions::panel(model), health(model), calls, turns, requests(model)]
}

fn health(model: &Model) -> Panel {
    let is_missing = model.data.as_ref().is_some_and(|data| data.overview.followed.is_none());
    let awaited = if is_missing { model.follow.as_ref() } else { None };
    match (model.session(), awaited) {
        (Some(session), _) => {
            let trend = model.sheet().and_then(|sheet| sheet.trend.as_ref());
            Panel::new("Health", health::rows(session, trend, model.now), "")
                .noted(health::maker(session))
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

/// The selected session's request in full, or what it has said or asked, or else the queue and the ledger.
fn requests(model: &Model) -> Panel {
    let can_be_hooked =
        |agent: &str| crate::sources::named(agent).is_some_and(|source| source.hooks().is_some());
    let hint = match model.root() {
        Some(health) if health.control == Control::Observed && can_be_hooked(&health.agent) => {
            format!("To let sb hold this session: sb hooks install {}", health.agent)
        }
        None => "To let sb hold an agent at a limit: sb hooks install".to_owned(),
        Some(_) => "Nothing waits for approval.".to_owned(),
    };
    if let Some(asked) = model.request() {
        return Panel { title: "Approvals".into(), ..request::panel(model, asked) };
    }
    let said = model.details().map(|data| &data.said).filter(|said| !said.is_empty());
    if let Some((said, health)) = said.zip(model.session()) {
        let verb = match health.needs {
            Some(Need::Question) => "asks",
            Some(Need::Plan) => "has a plan",
            Some(_) => "replied",
            None => "finished",
        };
        let note =
            format!("none here · {} {verb}", present::name(&health.session_id, &health.project));
        let shows_end = !matches!(health.needs, Some(Need::Question | Need::Plan));
        return Panel {
            is_text: true,
            shows_end,
            ..Panel::new("Approvals", said.iter().cloned(), "").noted(note)
        };
    }
    Panel { title: "Approvals".into(), ..approvals::list(model, hint) }
}
