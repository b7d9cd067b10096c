//! A snapshot as rows: the score, its reasons and the budgets.

use super::marks;
use crate::app::inspect::{Pace, Trend};
use crate::model::event::{Control, Status, Timestamp};
use crate::model::health::{RiskFlag, Snapshot};
use crate::model::text::figures::{age, counted};
use crate::ui::present::{self, Gauge};
use crate::ui::tui::panel::{Bar, Row, Target};
use crate::ui::tui::theme::Ink;

const NAME_WIDTH: usize = 8;
const FIGURE_WIDTH: usize = 18;

fn standing(health: &Snapshot) -> Row {
    Row::new([], marks::session(health))
        .tail([Ink::Dim.of(" score "), marks::score(health.score).of(health.score.to_string())])
}

fn flags(health: &Snapshot) -> impl Iterator<Item = Row> {
    // The state says that it waits, and the request says why.
    let is_news =
        |flag: &&RiskFlag| flag.penalty > 0 || health.approvals.pending_request_id.is_none();
    health.risk_flags.iter().filter(is_news).map(|flag: &RiskFlag| {
        let (glyph, ink) = marks::severity(flag.severity);
        // A request's reason is in the request, and in the flag that caused it.
        let is_said_elsewhere =
            flag.code == "awaiting_approval" && health.approvals.pending_request_id.is_some();
        let words = if is_said_elsewhere {
            "It waits for your decision.".to_owned()
        } else {
            format!("{}: {}", flag.label, flag.detail)
        };
        let evidence = flag.evidence.last().map_or(Target::Nothing, |seq| Target::Event(*seq));
        let points = if flag.penalty > 0 { format!("-{}", flag.penalty) } else { String::new() };
        Row::prose([ink.cell(format!("{glyph} {points}"), 6)], Ink::Text.of(words))
            .named(flag.code.as_str())
            .opens(evidence)
    })
}

/// The gauges, with the one that is nearest its limit first.
pub fn nearest_first(health: &Snapshot) -> Vec<Gauge> {
    let mut gauges = present::gauges(health);
    gauges.sort_by(|a, b| b.share.unwrap_or(-1.0).total_cmp(&a.share.unwrap_or(-1.0)));
    gauges
}

fn gauges(health: &Snapshot, pace: Option<Pace>) -> Vec<Row> {
    let gauges = nearest_first(health);
    let left = |gauge: &Gauge| {
        if health.status.is_working() {
            gauge.millis_left(pace).map(|millis| format!("~{} left", age(millis)))
        } else {
            None
        }
    };
    let width = if gauges.iter().any(|gauge| left(gauge).is_some()) { 10 } else { 0 };
    let row = |gauge: &Gauge| Row {
        bar: gauge.share.map(Bar::Gauge),
        ..Row::new(
            [Ink::Dim.cell(gauge.name, NAME_WIDTH), Ink::Text.cell(gauge.words(), FIGURE_WIDTH)],
            Ink::Text.of(""),
        )
        .tail([Ink::Dim.of(format!("{:>width$}", left(gauge).unwrap_or_default()))])
        .named(gauge.name)
    };
    gauges.iter().map(row).collect()
}

fn sparks(trend: &Trend, score: u8) -> impl Iterator<Item = Row> {
    let most = trend.spending.iter().copied().fold(0.0, f64::max);
    // The trend is read less often than the score.
    let earlier = &trend.scores[..trend.scores.len().saturating_sub(1)];
    let scores = Bar::Spark(
        earlier
            .iter()
            .chain([&score])
            .map(|score| (f64::from(*score) / 100.0, marks::score(*score)))
            .collect(),
    );
    let spending = (most > 0.0).then(|| {
        Bar::Spark(trend.spending.iter().map(|spent| (spent / most, Ink::Live)).collect())
    });
    let row = |(name, bar)| {
        Some(Row {
            bar: Some(bar?),
            ..Row::new([Ink::Dim.cell(name, NAME_WIDTH)], Ink::Text.of("")).named(name)
        })
    };
    [("score", Some(scores)), ("spend", spending)].into_iter().filter_map(row)
}

pub fn maker(health: &Snapshot) -> String {
    health
        .model
        .as_ref()
        .map_or(health.agent.clone(), |model| format!("{} · {model}", health.agent))
}

pub fn facts(health: &Snapshot) -> String {
    let reach = if health.control == Control::Observed {
        "only watched".to_owned()
    } else {
        health.control.to_string()
    };
    let subagents = present::subagents(health);
    let facts = [
        Some(present::short_id(&health.session_id).to_owned()),
        Some(reach),
        Some(counted(health.budget.tool_calls, "call")),
        subagents,
    ];
    facts.into_iter().flatten().collect::<Vec<_>>().join(" · ")
}

pub fn rows(health: &Snapshot, trend: Option<&Trend>, now: Timestamp) -> Vec<Row> {
    let mut rows = vec![standing(health)];
    rows.extend(flags(health));
    rows.extend(gauges(health, trend.and_then(|trend| trend.pace)));
    for risk in present::facts::risks_in_short(health) {
        let evidence = risk.seq.map_or(Target::Nothing, Target::Event);
        rows.push(Row::new([], marks::fact(&risk)).opens(evidence));
    }

    if health.status == Status::Idle
        && let Some(cache) = trend.and_then(|trend| trend.cache.as_ref())
    {
        rows.push(Row::prose(
            [Ink::Dim.cell("cache", NAME_WIDTH)],
            Ink::Text.of(present::warmth(cache, now)),
        ));
    }
    rows.extend(trend.into_iter().flat_map(|trend| sparks(trend, health.score)));
    let drift = health.warnings.iter().filter(|warning| warning.source != "health");
    rows.extend(
        drift.map(|warning| Row::prose([Ink::Warn.of("▲ ")], Ink::Warn.of(&warning.summary))),
    );
    let unpriced = &health.budget.unpriced_models;
    let unpriced = (!unpriced.is_empty()).then(|| format!("No price for {}.", unpriced.join(", ")));
    let needs_hint = !health.risk_flags.is_empty() && health.approvals.pending_request_id.is_none();
    let notes = [facts(health)]
        .into_iter()
        .chain(unpriced)
        .chain(needs_hint.then(|| health.recovery.hint.clone()));
    rows.extend(notes.map(|note| Row::prose([], Ink::Dim.of(note))));
    rows
}
