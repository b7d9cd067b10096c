//! Every state as a glyph, a word and a colour, so that colour is never the only sign.

use crate::app::door::RequestStatus;
use crate::app::inspect::ToolUse;
use crate::model::event::Status;
use crate::model::health::{Severity, Snapshot, Tone, TraceStatus};
use crate::ui::tui::panel::Piece;
use crate::ui::tui::theme::Ink;

const WIDTH: usize = 11;

pub fn session(health: &Snapshot) -> Piece {
    let (words, ink) = match (health.status, health.tone) {
        (Status::AwaitingApproval, _) if health.approvals.at_gate => ("◆ held", Ink::Waiting),
        (Status::AwaitingApproval, _) => ("◆ waiting", Ink::Waiting),
        (status, Tone::Bad) if status.is_active() => ("✗ stuck", Ink::Bad),
        (Status::Running, Tone::Warn) => ("▲ running", Ink::Warn),
        (Status::Running, _) => ("● running", Ink::Live),
        (Status::Queued, _) => ("◌ queued", Ink::Live),
        (Status::Recovering, _) => ("↻ retrying", Ink::Warn),
        (Status::Paused, _) if health.label == "Pausing" => ("‖ pausing", Ink::Warn),
        (Status::Paused, _) => ("‖ paused", Ink::Warn),
        (Status::Idle, _) => ("○ idle", Ink::Dim),
        (Status::Completed, _) => ("✓ done", Ink::Good),
        (Status::Failed, _) => ("✗ failed", Ink::Bad),
        (Status::Cancelled, _) if health.label == "Cancelling" => ("■ stopping", Ink::Warn),
        (Status::Cancelled, _) => ("■ stopped", Ink::Dim),
        (Status::Abandoned, _) => ("? gone", Ink::Warn),
    };
    ink.cell(words, WIDTH)
}

pub fn call(call: &ToolUse, health: &Snapshot) -> Piece {
    let is_active = health.status.is_active();
    let (words, ink) = match call.status {
        "ok" => ("✓ ok", Ink::Good),
        "requested" if health.approvals.at_gate && is_active => ("◆ waiting", Ink::Waiting),
        "requested" if is_active => ("● running", Ink::Live),
        "requested" if health.status == Status::Paused => ("‖ open", Ink::Warn),
        "requested" | "lost" => ("? lost", Ink::Warn),
        "denied" => ("■ denied", Ink::Warn),
        "timeout" => ("✗ timeout", Ink::Bad),
        _ => ("✗ error", Ink::Bad),
    };
    ink.cell(words, WIDTH - 1)
}

pub fn turn(status: TraceStatus) -> Piece {
    let (words, ink) = match status {
        TraceStatus::Running => ("● open", Ink::Live),
        TraceStatus::Completed => ("✓ done", Ink::Good),
        TraceStatus::Failed => ("✗ failed", Ink::Bad),
        TraceStatus::Blocked => ("‖ blocked", Ink::Warn),
        TraceStatus::Interrupted => ("■ stopped", Ink::Dim),
        TraceStatus::Unfinished => ("? cut off", Ink::Warn),
    };
    ink.cell(words, WIDTH - 1)
}

pub fn request(status: RequestStatus) -> Piece {
    let (glyph, ink) = match status {
        RequestStatus::Pending => ("◆", Ink::Waiting),
        RequestStatus::Approved => ("✓", Ink::Good),
        RequestStatus::Denied => ("■", Ink::Warn),
        RequestStatus::Expired | RequestStatus::Withdrawn => ("·", Ink::Dim),
    };
    ink.cell(format!("{glyph} {status}"), WIDTH + 1)
}

pub fn severity(severity: Severity) -> (&'static str, Ink) {
    match severity {
        Severity::Critical => ("✗", Ink::Bad),
        Severity::Warning => ("▲", Ink::Warn),
        _ => ("·", Ink::Dim),
    }
}

pub fn score(score: u8) -> Ink {
    match score {
        0..=50 => Ink::Bad,
        51..=85 => Ink::Warn,
        _ => Ink::Good,
    }
}
