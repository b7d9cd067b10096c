//! Every state as a glyph, a word and a colour, so that colour is never the only sign.

use crate::app::door::{RequestKind, RequestStatus};
use crate::app::inspect::{RequestView, ToolUse};
use crate::model::event::Status;
use crate::model::health::{Severity, Snapshot, Standing, Tone, TraceStatus};
use crate::model::verify::outcome::VerificationStatus;
use crate::ui::present;
use crate::ui::present::facts::{Fact, Weight};
use crate::ui::tui::panel::Piece;
use crate::ui::tui::theme::Ink;

const WIDTH: usize = 11;

pub fn session(health: &Snapshot) -> Piece {
    use Standing::*;
    let has_warning = health.tone == Tone::Warn;
    let (glyph, ink) = match health.state {
        Failed if health.is_unseen => ("★", Ink::Bad),
        _ if health.is_unseen => ("★", Ink::Good),
        Working if has_warning => ("▲", Ink::Warn),
        state => (
            present::glyph(state),
            match state {
                Held | Holding | Asks | Replied => Ink::Waiting,
                Stuck | Failed => Ink::Bad,
                Pausing | Paused | Cancelling | Retrying => Ink::Warn,
                Working | Queued => Ink::Live,
                Done => Ink::Good,
                Idle | Cancelled | Abandoned => Ink::Dim,
            },
        ),
    };
    ink.of(format!("{glyph} {}", health.state))
}

pub fn call(call: &ToolUse, health: &Snapshot) -> Piece {
    let is_active = health.status.is_active();
    let (words, ink) = match call.status {
        "ok" => ("✓ ok", Ink::Good),
        "requested" if health.approvals.at_gate && is_active => ("◆ held", Ink::Waiting),
        "requested" if health.state == Standing::Asks => ("◆ asks", Ink::Waiting),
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
        TraceStatus::Running => ("● working", Ink::Live),
        TraceStatus::Completed => ("✓ done", Ink::Good),
        TraceStatus::Failed => ("✗ failed", Ink::Bad),
        TraceStatus::Blocked => ("‖ blocked", Ink::Warn),
        TraceStatus::Interrupted => ("■ stopped", Ink::Dim),
        TraceStatus::Unfinished => ("? cut off", Ink::Warn),
    };
    ink.cell(words, WIDTH - 1)
}

/// A pending one goes by the state of its session.
pub fn request(view: &RequestView) -> Piece {
    let status = view.request.status;
    let kind = view.request.question.kind;
    let (glyph, ink) = match status {
        RequestStatus::Pending if kind.is_agents_own() => return Ink::Waiting.of("◆ asks"),
        RequestStatus::Pending => {
            return Ink::Waiting.of(if view.is_holding { "◆ held" } else { "◆ holding" });
        }
        RequestStatus::Approved if kind == RequestKind::Question => {
            return Ink::Good.of("✓ answered");
        }
        RequestStatus::Approved => ("✓", Ink::Good),
        RequestStatus::Denied => ("■", Ink::Warn),
        RequestStatus::Expired | RequestStatus::Withdrawn => ("·", Ink::Dim),
    };
    ink.of(format!("{glyph} {status}"))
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

pub fn verdict(status: VerificationStatus) -> Ink {
    match status {
        VerificationStatus::Verified => Ink::Good,
        VerificationStatus::Failing => Ink::Bad,
        VerificationStatus::Weakened | VerificationStatus::Stale => Ink::Warn,
        _ => Ink::Dim,
    }
}

pub fn fact(fact: &Fact) -> Piece {
    let (glyph, ink) = match fact.weight {
        Weight::Good => ("✓ ", Ink::Good),
        Weight::Plain => ("", Ink::Text),
        Weight::Warning => ("▲ ", Ink::Warn),
        Weight::Grave => ("✗ ", Ink::Bad),
    };
    ink.of(format!("{glyph}{}", fact.text))
}
