//! `sb usage --period`: what the cockpit's Spending page shows.

use color_eyre::Result;
use serde_json::json;

use super::{Exit, Globals, Output};
use crate::app::door::{CatchUp, GetLastUse, GetSavings};
use crate::app::inspect::{Filter, GetSpending, Period, PeriodReport, Span, UsageReport};
use crate::config::Calendar;
use crate::model::event::Timestamp;
use crate::model::text::fit;
use crate::ui::present::{self, period as words};

/// Of projects and of a long period's sessions. `--json` has them all.
const MOST_ROWS: usize = 10;

/// The period is that of the filter's first moment, or else the latest that has anything.
pub fn run(
    globals: &Globals,
    period: Period,
    calendar: Calendar,
    filter: Filter,
    output: &mut Output,
) -> Result<Exit> {
    let now = globals.machines()?.setup.now();
    let last_use = globals.gather(&GetLastUse, CatchUp::Events, output)?;
    let span = Span::holding(period, filter.since.or(last_use).unwrap_or(now), calendar);
    let asked = GetSpending { span, filter };
    let report = globals.gather(&asked, CatchUp::Clock, output)?;
    let savings = globals.gather(&GetSavings(asked), CatchUp::Clock, output)?;
    let mut json = json!(report);
    json["period"] = json!(period);
    json["savings"] = json!(savings);
    output.either(&json, |output| {
        let comparison = words::comparison(span, &report.this.total, &report.last.total, now);
        output
            .line(Vec::from_iter([comparison].into_iter().chain(output.shortfall())).join(" "))?;
        output.lines(report.caps.iter().map(|it| format!("Cap: {}", words::cap_in_full(it))))?;
        output.lines(report.this.quotas.iter().map(|it| words::allowance(it, now)))?;
        if report.this.rows.is_empty() {
            return Ok(());
        }
        if period != Period::Day {
            print_parts(span, &report, now, output)?;
        }
        let most = if period == Period::Day { usize::MAX } else { MOST_ROWS };
        print_sessions(&report.by_session, most, output)?;
        for groups in [&report.by_project, &report.by_model, &report.by_agent] {
            let rows = groups.rows.iter().take(MOST_ROWS);
            let rows = rows.map(|row| vec![row.key.clone(), words::spent(&row.figures)]);
            output.line("")?;
            output.table(&[&groups.by.as_str().to_uppercase(), "COST>"], rows)?;
        }
        output.line("")?;
        output.lines(words::cost_notes(&report.this.total))?;
        if savings.is_empty() {
            return output.line("No cache misses.");
        }
        let rows = savings.iter().map(|it| vec![words::saving(it), words::saving_cost(it)]);
        output.table(&["COULD HAVE BEEN SAVED", "COST>"], rows)
    })
}

fn print_parts(
    span: Span,
    report: &PeriodReport,
    now: Timestamp,
    output: &mut Output,
) -> Result<()> {
    let row = |it: &words::Part| {
        let cost = |figures: Option<_>| figures.map_or("-".into(), words::spent);
        vec![it.label.clone(), cost(it.this), cost(it.last)]
    };
    let heading = if span.period == Period::Year { "MONTH" } else { "DAY" };
    let before = format!("{} BEFORE>", span.period.as_str().to_uppercase());
    output.line("")?;
    output.table(&[heading, "COST>", &before], words::parts(span, report, now).iter().map(row))
}

fn print_sessions(report: &UsageReport, most: usize, output: &mut Output) -> Result<()> {
    let mut rows = Vec::new();
    for row in report.rows.iter().take(most) {
        let Some(it) = &row.session else { continue };
        rows.push(vec![
            output.id_on(&it.host, &it.session_id),
            present::project(&it.project).to_owned(),
            words::spent(&row.figures),
            fit(&present::task(&it.session_id, it.title.as_deref()), 60).into_owned(),
        ]);
    }
    output.line("")?;
    output.table(&["SESSION", "PROJECT", "COST>", "TASK"], rows)
}
