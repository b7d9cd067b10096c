//! The overview's five panes.

use super::{approvals, health, request, sessions};
use crate::model::event::Control;
use crate::ui::present::short_id;
use crate::ui::tui::model::Model;
use crate::ui::tui::panel::Panel;

pub fn panels(model: &Model) -> Vec<Panel> {
    let (details, session) = (model.details(), model.session());
    let hint = |words| if details.is_some() { words } else { "" };
    let budget = session.map(|health| &health.budget).filter(|budget| budget.tool_calls > 0);
    let calls = Panel::new(
        "Tool calls",
        details.iter().flat_map(|data| data.calls.clone()),
        hint("Each call shows here as it is made."),
    )
    .noted(
        budget.map(|budget| format!("{}, {} failed", budget.tool_calls, budget.failed_tool_calls)).unwrap_or_default(),
    );
    let turns = Panel::new("Traces", details.iter().flat_map(|data| data.turns.clone()), hint("Each turn shows here."));
    vec![sessions::panel(model), health(model), calls, turns, requests(model)]
}

fn health(model: &Model) -> Panel {
    let awaited = model.follow.as_ref().filter(|_| model.data.as_ref().is_some_and(|data| data.followed.is_none()));
    match (model.session(), awaited) {
        (Some(session), _) => {
            let trend = model.sheet().and_then(|sheet| sheet.trend.as_ref());
            Panel::new("Health", health::rows(session, trend), "").noted(short_id(&session.session_id))
        }
        (None, Some(awaited)) => Panel::new("Health", [], format!("Waiting for session {awaited} to start.")),
        (None, None) => Panel::new("Health", [], "A session's score, the reasons for it and its budgets show here."),
    }
}

/// The selected session's request in full, else the queue and the ledger.
fn requests(model: &Model) -> Panel {
    let can_be_hooked = |agent: &str| crate::sources::named(agent).is_some_and(|source| source.hooks().is_some());
    let hint = match model.root() {
        Some(health) if health.control == Control::Observed && can_be_hooked(&health.agent) => {
            format!("This session is only watched. To let sb hold it: sb hooks install {}", health.agent)
        }
        None => "To let sb hold an agent at a limit and ask you here: sb hooks install claude".to_owned(),
        Some(_) => "Nothing waits for approval.".to_owned(),
    };
    let panel = model.request().map_or_else(|| approvals::list(model, hint), |asked| request::panel(model, asked));
    Panel { title: "Approvals".into(), note: approvals::count(model), ..panel }
}
