//! The time page: every event, beside the session's health as it was at one of them.

use super::chat::{ChatRole, part};
use super::health;
use crate::model::event::{Envelope, Kind, Timestamp};
use crate::model::health::Snapshot;
use crate::ui::present::moment;
use crate::ui::tui::panel::{Panel, Row, Target};
use crate::ui::tui::theme::Ink;

pub fn rows(events: &[Envelope]) -> Vec<Row> {
    let digits = events.last().map_or(0, |last| last.seq.to_string().len());
    let row = |envelope: &Envelope| {
        let event = &envelope.event;
        let kind = &envelope.event.kind;
        let ink = match part(kind) {
            _ if crate::app::inspect::is_failure(kind) => Ink::Bad,
            _ if matches!(kind, Kind::Checkpoint(_)) => Ink::Good,
            ChatRole::Speech(_, ink) | ChatRole::Notice(_, ink) => ink,
            ChatRole::Call | ChatRole::Answer => Ink::Text,
            ChatRole::Aside(_) | ChatRole::Bookkeeping => Ink::Dim,
            ChatRole::Drift => Ink::Warn,
        };
        let name = kind.name().trim_start_matches("session_").trim_start_matches("policy_");
        let lead = [
            Ink::Dim.of(format!("{:>digits$} ", envelope.seq)),
            ink.cell(name, name.len().clamp(11, 24)),
            Ink::Text.of(" "),
        ];
        let extra = Some(Ink::Dim.of(format!(" {}", time_of_day(envelope.ts))));
        Row {
            id: envelope.seq,
            extra,
            target: Target::Event(envelope.seq),
            ..Row::new(lead, Ink::Text.of(event.summary()))
        }
    };
    events.iter().map(row).collect()
}

fn time_of_day(ts: Timestamp) -> String {
    moment(ts, ts)
}

pub fn health(then: &Snapshot, at: &Envelope, now: Timestamp) -> Panel {
    let checkpoint = match &then.evidence.latest_checkpoint {
        Some(point) => Row::prose(
            [Ink::Good.of("⚑ ")],
            Ink::Text.of(format!(
                "Nearest checkpoint: event {}. {}",
                point.source_event_id, point.summary
            )),
        )
        .opens(Target::Event(point.source_event_id)),
        None => Row::prose(
            [],
            Ink::Dim.of("No checkpoint yet to branch from. Each hold and pause makes one."),
        ),
    };
    Panel::new(
        format!("Health at event {}", at.seq),
        health::rows(then, None, now).into_iter().chain([checkpoint]),
        "",
    )
    .noted(format!("· {}", moment(at.ts, now)))
}
