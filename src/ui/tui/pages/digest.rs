//! The digest: what agents did while nobody watched.

use super::marks;
use super::review::verdict_ink;
use crate::app::inspect::Digest;
use crate::model::event::Timestamp;
use crate::model::health::Snapshot;
use crate::model::text::figures::age;
use crate::ui::present;
use crate::ui::tui::panel::{Panel, Row, Target};
use crate::ui::tui::theme::Ink;

pub fn digest(digest: &Digest, now: Timestamp) -> Panel {
    let summary = present::review::digest(digest, now).swap_remove(0);
    let mut lines = summary.lines.into_iter();
    let counts = lines.next().unwrap_or_default();
    let panel =
        Panel::new("Digest", digest.sessions.iter().map(|health| entry(health, now)), &*counts);
    let header = Some(Row::new([], Ink::Text.of(counts)));
    Panel { header, footnote: lines.collect(), ..panel.noted(summary.heading.to_lowercase()) }
}

fn entry(health: &Snapshot, now: Timestamp) -> Row {
    let mark = marks::session(health);
    let lead = [
        mark.ink.cell(mark.text, 13),
        Ink::Key.cell(present::project_on(&health.host, &health.project), 14),
    ];
    let figures = format!(
        " {:>8} {:>4}",
        present::session_cost(&health.budget),
        age(now.millis_since(health.last_active_at))
    );
    let task = Ink::Heading.of(present::task(&health.session_id, health.title.as_deref()));
    let has_verdict = health.verification.command.is_some();
    let warnings = present::review::warnings(health).len() + usize::from(has_verdict);
    let finding = |(at, words)| {
        let ink = match at {
            0 if has_verdict => verdict_ink(health.verification.status),
            _ if at < warnings => Ink::Warn,
            _ => Ink::Dim,
        };
        Row::new([Ink::Text.cell("", 4)], ink.of(words))
    };
    let id = crate::app::remote::qualify(health.host.as_deref(), &health.session_id);
    let row = Row::new(lead, task).tail([Ink::Dim.of(figures)]).named(&id);
    Row {
        under: present::review::findings(health).into_iter().enumerate().map(finding).collect(),
        ..row.opens(Target::Session(id))
    }
}
