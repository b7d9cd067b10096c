//! The digest: what agents did while nobody watched, one block for each run, the worst first.

use super::marks;
use crate::app::inspect::Digest;
use crate::model::event::Timestamp;
use crate::model::health::Snapshot;
use crate::model::text::figures::age;
use crate::model::text::markdown::{plain, without_marks};
use crate::ui::present::facts::{self, Weight};
use crate::ui::present::{self, verdict};
use crate::ui::tui::page::Page;
use crate::ui::tui::panel::{Panel, Piece, Row, Target};
use crate::ui::tui::theme::Ink;

/// Of one run's risks and warnings. Its own pages have the rest.
const MOST_FACTS: usize = 3;

pub fn digest(digest: &Digest, now: Timestamp) -> Panel {
    let summary = present::review::digest_summary(digest, now);
    let mut lines = summary.lines.into_iter();
    let counts = lines.next().unwrap_or_default();
    let blocks = digest.sessions.iter().map(|health| block(health, now));
    let panel = Panel::new("Digest", blocks, &*counts).noted(summary.heading.to_lowercase());
    Panel { header: Some(Row::new([], Ink::Dim.of(counts))), footnote: lines.collect(), ..panel }
}

fn block(health: &Snapshot, now: Timestamp) -> Row {
    let mark = marks::session(health);
    let place = present::place(&health.host, &health.project, health.git_branch.as_deref());
    let task = Ink::Heading.of(present::task(&health.session_id, health.title.as_deref()));
    let cost = present::session_cost(&health.budget);
    let figures = format!(" {cost:>8} {:>3}", age(now.millis_since(health.last_active_at)));
    let has_changes = health.changes.is_some_and(|it| it.files > 0) || health.awaits_review();
    let page = match health.needs {
        _ if health.approvals.pending_request_id.is_some() => Page::Overview,
        _ if has_changes => Page::Review,
        Some(_) => Page::Chat,
        None => Page::Run,
    };
    let lead = [mark.ink.cell(mark.text, 12), Ink::Key.of(place + "  ")];
    let mut row = Row::new(lead, task).tail([Ink::Dim.of(figures)]).at(&health.address());
    row.target = Target::Page(health.address(), page);
    row.under = lines(health).into_iter().map(|it| Row::new([Ink::Text.of("  ")], it)).collect();
    row.under.push(Row::default());
    row
}

/// The verdict, the answer, and then what weighs most.
fn lines(health: &Snapshot) -> Vec<Piece> {
    let mut lines = Vec::new();
    if let Some(outcome) = verdict::outcome_in_short(health) {
        let ink = marks::verdict(health.verification.status);
        lines.push(match ink {
            Ink::Dim => Ink::Text.of(outcome),
            Ink::Good => ink.of(outcome),
            _ => ink.of(format!("{outcome} · {}", health.verification.reason)),
        });
    }
    if health.status.is_working() {
        lines.push(Ink::Dim.of(&health.activity));
    } else if let Some(answer) = &health.evidence.last_output {
        // It may be cut in the middle of some markup.
        lines.push(Ink::Text.of(format!("“{}”", without_marks(&plain(answer)))));
    }
    let mut found = facts::warnings(health);
    found.extend(facts::risks_in_short(health));
    let is_judged = health.verification.status.is_conclusive();
    found.extend(facts::own_check(health).filter(|it| it.weight != Weight::Plain && !is_judged));
    found.sort_by_key(|fact| std::cmp::Reverse(fact.weight));
    let more = found.len().saturating_sub(MOST_FACTS + 1);
    let shown = if more > 0 { MOST_FACTS } else { found.len() };
    lines.extend(found[..shown].iter().map(marks::fact));
    if more > 0 {
        lines.push(Ink::Dim.of(format!("  and {} more", more + 1)));
    }
    lines
}
