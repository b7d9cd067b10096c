//! The spending page: one period beside the last, the caps and allowances, and what could have been saved.

use crate::app::inspect::{Figures, Grouping, Period, PeriodReport, Saving, Span, UsageReport};
use crate::app::remote::Address;
use crate::model::event::Timestamp;
use crate::model::text::figures::counted;
use crate::model::text::paths::file_name;
use crate::ui::present::{self, period as words};
use crate::ui::tui::page::{Page, SpendingAsk};
use crate::ui::tui::panel::{Bar, Panel, Row, Target};
use crate::ui::tui::theme::Ink;

/// The last of its panels are this many breakdowns.
pub const BREAKDOWNS: usize = 3;
/// Of a period longer than a day.
const DEAREST_SESSIONS: usize = 10;
const NAME_WIDTH: usize = 20;
const NOTHING: &str = "Nothing was spent.";

/// `savings` is None while they are being summed.
pub fn panels(
    span: Span,
    report: &PeriodReport,
    savings: Option<&[Saving]>,
    now: Timestamp,
) -> Vec<Panel> {
    let title = words::comparison(span, &report.this.total, &report.last.total, now);
    let mut panels = vec![limits(report, now), saved(savings)];
    if span.period == Period::Day {
        panels.insert(0, Panel::new(title, sessions(&report.by_session, usize::MAX), NOTHING));
    } else {
        panels.insert(0, Panel { title, ..parts(span, report, now) });
        let dearest = sessions(&report.by_session, DEAREST_SESSIONS);
        panels.push(Panel::new("Dearest sessions", dearest, "none"));
    }
    panels.extend([&report.by_project, &report.by_model, &report.by_agent].map(breakdown));
    panels
}

/// Its cost, or its tokens where nothing in the report has a price.
fn size(report: &UsageReport, it: &Figures) -> f64 {
    match report.total.known_cost_usd {
        Some(_) => it.known_cost_usd.unwrap_or(0.0),
        None => it.processed_tokens.unwrap_or(0) as f64,
    }
}

/// Its share of the report's largest row.
fn bar(report: &UsageReport, it: &Figures) -> Option<Bar> {
    let most = report.rows.iter().map(|row| size(report, &row.figures)).fold(0.0, f64::max);
    let own = size(report, it);
    (own > 0.0).then(|| Bar::Span(0.0, own / most, Ink::Live))
}

/// The days or months, the latest first.
fn parts(span: Span, report: &PeriodReport, now: Timestamp) -> Panel {
    let cost = |figures: Option<&Figures>| figures.map_or("-".into(), words::spent);
    let row = |part: &words::Part| {
        let is_past = part.span.since <= now;
        let sessions = part.this.map(|it| counted(it.sessions as u64, "session"));
        let label = if is_past { Ink::Text } else { Ink::Dim }.cell(&part.label, 12);
        let mut row = Row::new([label], Ink::Text.of("")).named(&part.label).tail([
            Ink::Text.of(format!(" {:>10}", if is_past { cost(part.this) } else { String::new() })),
            Ink::Dim.of(format!(" {:>12}", cost(part.last))),
        ]);
        row.extra = Some(Ink::Dim.of(format!(" {:>12}", sessions.unwrap_or_default())));
        row.bar = part.this.and_then(|it| bar(&report.this, it));
        if part.this.is_some() {
            row.target =
                Target::Period(SpendingAsk { period: part.span.period, at: Some(part.span.since) });
        }
        row
    };
    let parts = words::parts(span, report, now);
    let rows = parts.iter().rev().filter(|part| part.span.since <= now).map(row);
    let before = format!("{} BEFORE", span.period.as_str().to_uppercase());
    let header =
        Row::new([], Ink::Dim.of(if span.period == Period::Year { "MONTH" } else { "DAY" }))
            .tail([Ink::Dim.of(format!(" {:>10} {before:>12}", "COST"))]);
    Panel { header: Some(header), ..Panel::new("", rows, NOTHING) }
}

fn sessions(report: &UsageReport, most: usize) -> Vec<Row> {
    let mut rows = Vec::new();
    for row in report.rows.iter().take(most) {
        let Some(it) = &row.session else { continue };
        let address = Address::new(it.host.as_deref(), &it.session_id);
        let lead = [
            Ink::Text.of(format!("{:>8}  ", words::spent(&row.figures))),
            Ink::Key.of(present::project_on(&it.host, &it.project) + " "),
        ];
        let mut line =
            Row::new(lead, Ink::Text.of(present::task(&it.session_id, it.title.as_deref())));
        line.extra = it.agent.as_ref().map(|agent| Ink::Dim.of(format!(" {agent}")));
        rows.push(line.at(&address).opens(Target::Page(address, Page::Cost)));
    }
    rows
}

fn limits(report: &PeriodReport, now: Timestamp) -> Panel {
    let gauge = |words: String, share: f64| Row {
        bar: Some(Bar::Gauge(share)),
        ..Row::new([Ink::Text.cell(words, 28)], Ink::Text.of(""))
    };
    let mut rows = Vec::new();
    for it in &report.caps {
        let mut row = gauge(words::cap(it), it.share());
        row.under.extend(words::guess(it).map(|it| Row::new([], Ink::Dim.of(format!("  {it}")))));
        rows.push(row);
    }
    for it in &report.this.quotas {
        let words = format!("{} {}", it.quota.agent, present::allowance(it, now));
        let (used, end) = words.split_once(", ").unwrap_or((&words, ""));
        let mut row = gauge(used.to_owned(), it.quota.used_percent / 100.0);
        if !end.is_empty() {
            row.under.push(Row::new([], Ink::Dim.of(format!("  {end}"))));
        }
        rows.push(row);
    }
    if report.caps.is_empty() {
        rows.push(Row::new([], Ink::Dim.of("No cap is set. Policy sets one.")));
    }
    Panel::new("Caps and allowances", rows, "")
}

fn saved(savings: Option<&[Saving]>) -> Panel {
    const TITLE: &str = "Could have been saved";
    let Some(savings) = savings else { return Panel::new(TITLE, [], "summing…") };
    let row = |it: &Saving| {
        let cost = Ink::Warn.of(format!("{:>8}  ", words::saving_cost(it)));
        Row::prose([cost], Ink::Text.of(words::saving(it)))
    };
    let total = if savings.len() > 1 { words::savings_cost(savings) } else { String::new() };
    Panel::new(TITLE, savings.iter().map(row), "no cache misses").noted(total)
}

/// A model's name without the date of its release.
fn undated(model: &str) -> &str {
    match model.rsplit_once('-') {
        Some((name, date)) if date.len() == 8 && date.bytes().all(|it| it.is_ascii_digit()) => name,
        _ => model,
    }
}

fn breakdown(report: &UsageReport) -> Panel {
    // Projects of one name are told apart by the folders that they are in.
    let name = |key: &str| {
        let namesakes = || report.rows.iter().filter(|row| file_name(&row.key) == file_name(key));
        match report.by {
            Grouping::Project if namesakes().count() == 1 => file_name(key).to_owned(),
            Grouping::Project => {
                key[key.rmatch_indices('/').nth(1).map_or(0, |(at, _)| at + 1)..].to_owned()
            }
            Grouping::Model
                if report.rows.iter().filter(|it| undated(&it.key) == undated(key)).count()
                    == 1 =>
            {
                undated(key).to_owned()
            }
            _ => key.to_owned(),
        }
    };
    let rows = report.rows.iter().map(|row| {
        let cost = Ink::Text.of(format!(" {:>9}", words::spent(&row.figures)));
        let line = Row::new(
            [Ink::Text.cell(name(&row.key), NAME_WIDTH), Ink::Text.of(" ")],
            Ink::Text.of(""),
        );
        Row { bar: bar(report, &row.figures), ..line.tail([cost]).named(&row.key) }
    });
    Panel::new(format!("By {}", report.by), rows, "none")
}
