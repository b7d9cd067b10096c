//! The traces page: each turn's steps as bars on the turn's own time scale.

use super::{marks, steps};
use crate::app::inspect::{Step, StepKind, TraceLine, Turn};
use crate::model::event::Timestamp;
use crate::model::health::Snapshot;
use crate::model::text::figures::duration;
use crate::ui::present::{self, short_id};
use crate::ui::tui::panel::{Bar, Piece, Row, Target};
use crate::ui::tui::query::Groups;
use crate::ui::tui::theme::Ink;

const MARK_WIDTH: usize = 10;

/// A turn's time axis, in milliseconds from its start.
struct Scale {
    length: u64,
    /// They do not overlap.
    waits: Vec<(u64, u64)>,
    /// Waits for approval are drawn no longer than the work, or an hour's hold would leave it no room.
    squeeze: f64,
}

impl Scale {
    fn of(line: &TraceLine, steps: &[&Step]) -> Self {
        let offset = |at: Timestamp| at.millis_since(line.started_at);
        let length =
            steps.iter().map(|step| offset(step.to)).fold(line.latency_ms, u64::max).max(1);
        let mut waits = Vec::<(u64, u64)>::new();
        for step in steps.iter().filter(|step| matches!(step.kind, StepKind::Wait { .. })) {
            let from = offset(step.from).max(waits.last().map_or(0, |(_, to)| *to));
            waits.push((from, offset(step.to).max(from)));
        }
        let waited: u64 = waits.iter().map(|(from, to)| to - from).sum();
        let squeeze = (length.saturating_sub(waited).max(1) as f64 / waited.max(1) as f64).min(1.0);
        Self { length, waits, squeeze }
    }

    fn share(&self, millis: u64) -> f64 {
        let place = |millis: u64| {
            let waited: u64 =
                self.waits.iter().map(|(from, to)| millis.clamp(*from, *to) - from).sum();
            millis.saturating_sub(waited) as f64 + waited as f64 * self.squeeze
        };
        place(millis) / place(self.length)
    }
}

pub fn header() -> Row {
    let row =
        Row::new([Ink::Dim.cell("  STATE", MARK_WIDTH + 2)], Ink::Dim.of("TURN, AND ITS STEPS"));
    row.tail([Ink::Dim.of(format!(" {:>6} {:>9} {:>8}", "TOOK", "TOK+CACHE", "COST"))])
}

/// `lines` are all the turns, the newest first. Those among `turns` can be open, as the latest is at first.
pub fn rows(lines: &[TraceLine], turns: &[Turn], groups: &Groups, health: &Snapshot) -> Vec<Row> {
    let longest = lines.iter().map(|line| line.latency_ms).max().unwrap_or(0).max(1);
    let mut rows: Vec<Row> = Vec::new();
    for (at, line) in lines.iter().enumerate().rev() {
        let end = at
            .checked_sub(1)
            .map_or(i64::MAX, |next| lines[next].first_seq)
            .max(line.first_seq + 1);
        // A key that lands on a step marks that step, and so opens its turn.
        let is_marked =
            at == 0 || groups.range(line.first_seq + 1..end).any(|(_, is_open)| *is_open);
        let is_wanted = groups.get(&line.first_seq).copied().unwrap_or(is_marked);
        let parts = turns.iter().filter(|turn| is_wanted && turn.line.trace_id == line.trace_id);
        let steps: Vec<_> = parts.flat_map(|turn| &turn.steps).collect();
        let group = Some((line.first_seq, !steps.is_empty()));
        let scale = Scale::of(line, &steps);
        let share = if steps.is_empty() {
            line.latency_ms as f64 / longest as f64
        } else {
            scale.share(line.latency_ms)
        };
        let mut row = heading(line, share, health);
        row.lead.insert(0, Ink::Dim.of(if steps.is_empty() { "▸ " } else { "▾ " }));
        rows.push(Row { group, ..row });
        for step in steps {
            let share = |at: Timestamp| scale.share(at.millis_since(line.started_at));
            let mut row = Row { group, ..step_row(step, health) };
            row.bar = Some(Bar::Span(share(step.from), share(step.to), row.lead[0].ink));
            if scale.squeeze < 1.0 && matches!(step.kind, StepKind::Wait { .. }) {
                row.text.text.push_str(" (not to scale)");
            }
            row.lead.insert(0, Ink::Text.of("    "));
            add_step(&mut rows, row);
        }
    }
    rows
}

/// A subagent has no event of its own here, and goes with the step that started it.
fn add_step(rows: &mut Vec<Row>, mut row: Row) {
    let Some(last) = rows.last_mut().filter(|last| last.id >= row.id) else {
        return rows.push(row);
    };
    if matches!(row.target, Target::Session(_)) {
        last.target = row.target.clone();
    }
    last.covers.append(&mut row.covers);
    last.under.push(row);
}

fn figures(row: Row, millis: Option<u64>, tokens: &str, cost: &str) -> Row {
    let took = Ink::Text.of(format!(" {:>6}", millis.map(duration).unwrap_or_default()));
    Row { extra: None, ..row.tail([took, Ink::Dim.of(format!(" {tokens:>9} {cost:>8}"))]) }
}

fn heading(line: &TraceLine, share: f64, health: &Snapshot) -> Row {
    let mut row = steps::turn(line, health).opens(Target::Group);
    row.text.ink = Ink::Heading;
    row.bar = Some(Bar::Span(0.0, share, Ink::Dim));
    figures(
        row,
        Some(line.latency_ms),
        &present::tokens(line.processed_tokens),
        &steps::turn_cost(line, health),
    )
}

fn step_row(step: &Step, health: &Snapshot) -> Row {
    let millis = Some(step.to.millis_since(step.from));
    let row = |mark: Piece, text: Piece| Row {
        id: step.seq,
        target: Target::Event(step.seq),
        ..Row::new([Piece { width: Some(MARK_WIDTH), ..mark }], text)
    };
    let explained =
        |mut row: Row, reasons: &[String]| {
            row.under.extend(reasons.iter().map(|reason| {
                Row::prose([Ink::Text.cell("", MARK_WIDTH + 4)], Ink::Dim.of(reason))
            }));
            row
        };
    match &step.kind {
        StepKind::Model { name, share } => {
            let tokens = share.tokens.map(|tokens| tokens.processed());
            let cost = present::cost(share.cost_usd(), share.is_estimated);
            figures(
                row(Ink::Live.of("· model"), Ink::Dim.of(name)),
                millis,
                &present::tokens(tokens),
                &cost,
            )
        }
        StepKind::Call(call) => figures(
            steps::call(call, health),
            call.latency_ms.or(millis.filter(|millis| *millis > 0)),
            "",
            "",
        ),
        StepKind::Subagent(id) => {
            let child =
                health.subagents.iter().find(|child| child.session_id == *id).unwrap_or(health);
            let name =
                format!("└ {}", child.title.as_deref().unwrap_or(short_id(&child.session_id)));
            let row = row(marks::session(child), Ink::Text.of(name))
                .opens(Target::Session(child.address()));
            figures(
                row,
                millis,
                &present::tokens(child.budget.processed_tokens),
                &present::session_cost(&child.budget),
            )
        }
        StepKind::Wait { outcome, reasons } => {
            let words = outcome
                .as_ref()
                .map_or("for approval".into(), |outcome| format!("for approval: {outcome}"));
            explained(
                figures(row(Ink::Waiting.of("◆ held"), Ink::Text.of(words)), millis, "", ""),
                reasons,
            )
        }
        StepKind::Decision { outcome, reason } => explained(
            figures(row(Ink::Waiting.of("◆ policy"), Ink::Text.of(outcome)), None, "", ""),
            std::slice::from_ref(reason),
        ),
        StepKind::Incident { name, summary } => figures(
            row(Ink::Warn.of("▲ event"), Ink::Text.of(format!("{name} {summary}"))),
            None,
            "",
            "",
        ),
    }
}
