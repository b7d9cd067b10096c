//! One line for a call, a decision or a turn.

use super::marks;
use crate::app::inspect::{ToolUse, TraceLine};
use crate::model::health::Snapshot;
use crate::model::text::figures::{counted, duration};
use crate::model::text::markdown::plain;
use crate::ui::present;
use crate::ui::tui::panel::{Row, Target};
use crate::ui::tui::theme::Ink;

/// A path in the session's folder, without that folder, so that a narrow pane shows the file's name.
pub fn nearby<'a>(target: &'a str, health: &Snapshot) -> &'a str {
    let inside =
        health.cwd.as_deref().and_then(|folder| target.strip_prefix(folder)?.strip_prefix('/'));
    inside.filter(|rest| !rest.is_empty()).unwrap_or(target)
}

/// The outcome, unless the reason begins with it, and the reason.
pub fn decision(outcome: &str, reason: &str) -> String {
    let outcome = outcome.replace('_', " ");
    match reason {
        "" => outcome,
        _ if reason.to_lowercase().starts_with(&outcome) => reason.to_owned(),
        _ => format!("{outcome}: {reason}"),
    }
}

pub fn call(call: &ToolUse, health: &Snapshot) -> Row {
    let twig = if call.session_id == health.session_id { "" } else { "└ " };
    let name = Ink::Heading.cell(&call.name, call.name.len().clamp(5, 22));
    let took = call.latency_ms.map(|millis| format!(" {:>5}", duration(millis)));
    let row = Row::new(
        [marks::call(call, health), Ink::Dim.of(twig), name, Ink::Text.of(" ")],
        Ink::Text.of(nearby(call.target.as_deref().unwrap_or_default(), health)),
    )
    .tail([
        Ink::Warn.of(if call.is_repeat { " repeat" } else { "" }),
        Ink::Dim.of(took.unwrap_or_default()),
    ]);
    Row { id: call.seq, covers: call.answer_seqs.clone(), target: Target::Event(call.seq), ..row }
}

/// It is marked as its session's cost is, which it may be all of.
pub fn turn_cost(turn: &TraceLine, health: &Snapshot) -> String {
    let is_lower_bound = turn.cost_is_estimate && health.budget.cost_is_lower_bound;
    present::amount(turn.cost_usd, turn.cost_is_estimate, is_lower_bound)
}

pub fn turn(turn: &TraceLine, health: &Snapshot) -> Row {
    let cost = turn_cost(turn, health);
    let row = Row::new(
        [marks::turn(turn.status)],
        Ink::Text.of(turn.request.as_deref().map_or("(no request)".into(), plain)),
    )
    .tail([Ink::Dim.of(format!(" {:>6}", duration(turn.latency_ms)))]);
    let extra =
        Some(Ink::Dim.of(format!(" {:>9} {cost:>7}", counted(turn.tool_call_count, "call"))));
    Row { id: turn.first_seq, extra, target: Target::Turn(turn.first_seq), ..row }
}
