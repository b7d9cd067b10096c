//! `sb usage`: tokens and cost as a table, JSON or CSV.

use clap::Args;
use color_eyre::Result;

use super::options::{Narrowing, misused};
use super::{Exit, Globals, Output, run_aloud};
use crate::app::door::{CatchUp, Door, GetCaps, ReportFromLogs};
use crate::app::inspect::{Figures, GetUsage, Grouping, Period, Span, UsageQuery, UsageReport};
use crate::config::Calendar;
use crate::model::event::Timestamp;
use crate::model::text::figures::{compact, grouped};
use crate::model::text::fit;
use crate::model::text::markdown::plain;
use crate::ui::present;

#[derive(Args)]
pub struct UsageArgs {
    /// Group by session, day, week, month, model, project, branch, tool, agent or host; or by two, as in week,project
    #[arg(long, value_name = "GROUP", default_value = "day", value_parser = grouping, value_delimiter = ',')]
    by: Vec<Grouping>,
    /// Show one day, week, month or year beside the one before, with its sessions, the caps and what could have been saved. --since picks an earlier one
    #[arg(long, value_name = "PERIOD", value_parser = period, conflicts_with_all = ["by", "csv", "sort", "until"])]
    period: Option<Period>,
    /// Put the dearest first, even among times and sessions
    #[arg(long, value_name = "ORDER", value_parser = ["cost"])]
    sort: Option<String>,
    /// Count days in this time zone, like Asia/Tokyo or +05:30, instead of the local one
    #[arg(long, visible_alias = "tz", value_name = "ZONE", allow_hyphen_values = true)]
    timezone: Option<String>,
    /// Print CSV
    #[arg(long, conflicts_with = "json")]
    csv: bool,
    #[command(flatten)]
    narrowing: Narrowing,
}

fn grouping(typed: &str) -> Result<Grouping, String> {
    Grouping::from_word(typed).ok_or_else(|| format!("expected one of {}", Grouping::choices()))
}

fn period(typed: &str) -> Result<Period, String> {
    Period::from_word(typed).ok_or_else(|| format!("expected one of {}", Period::choices()))
}

pub fn run(globals: &Globals, args: UsageArgs, output: &mut Output) -> Result<Exit> {
    let calendar =
        Calendar::new(args.timezone.as_deref()).unwrap_or_else(|error| misused(&error.to_string()));
    let now = globals.machines()?.setup.now();
    let filter = args.narrowing.filter(calendar, now);
    if let Some(period) = args.period {
        return super::period::run(globals, period, calendar, filter, output);
    }
    let (by, then_by) = match args.by[..] {
        [by] => (by, None),
        [by, then_by] if by != then_by => (by, Some(then_by)),
        _ => misused("--by takes one group, or two different ones"),
    };
    let query = UsageQuery { by, since: filter.since, until: filter.until, calendar };
    let is_narrowed = !filter.is_empty();
    let asked = GetUsage { query, then_by, filter, dearest_first: args.sort.is_some() };
    let is_only_here = globals.host.is_none()
        && globals.machines()?.links.is_empty()
        && asked.filter.hosts.is_empty();
    let door = globals.door()?;
    let report = if is_only_here && !globals.no_sync {
        run_aloud(&door, ReportFromLogs(asked))?
    } else {
        globals.gather(
            &asked,
            if asked.is_by_tool() { CatchUp::Bodies } else { CatchUp::Events },
            output,
        )?
    };
    output.either(&report, |output| {
        if args.csv {
            return csv(&report, output);
        }
        match report.rows.is_empty() {
            false => table(&report, output)?,
            true if is_narrowed && report.since.or(report.until).is_some() => {
                output.line("Nothing was spent in that time.")?
            }
            true if is_narrowed => output.line("Nothing that was spent fits.")?,
            true => output
                .line("Nothing has been spent yet. `sb doctor` shows where sb looks for logs.")?,
        }
        let mut notes = notes(&report, now);
        if by == Grouping::Day && !is_narrowed {
            notes.splice(..0, latest_week(&door, &report, calendar, now)?);
        }
        output.lines(notes.first().map(|_| String::new()).into_iter().chain(notes))
    })
}

fn groupings(report: &UsageReport) -> Vec<Grouping> {
    [report.by].into_iter().chain(report.then_by).collect()
}

/// The latest week that has anything beside the one before, from the rows of all days, and the caps.
fn latest_week(
    door: &Door,
    report: &UsageReport,
    calendar: Calendar,
    now: Timestamp,
) -> Result<Vec<String>> {
    let Some(last_use) = report.total.last_used_at else { return Ok(Vec::new()) };
    let week = Span::holding(Period::Week, last_use, calendar);
    let [this, last] = [week, week.before()].map(|span| {
        let mut sum = Figures::default();
        for row in &report.rows {
            if row.figures.last_used_at.is_some_and(|at| span.holds(at)) {
                sum.add(&row.figures);
            }
        }
        sum
    });
    let comparison = present::period::comparison(week, &this, &last, now);
    let mut lines = vec![format!(
        "{comparison}. For its sessions and what could have been saved: sb usage --period week"
    )];
    let caps = door.ask(GetCaps)?;
    lines.extend(caps.iter().map(|it| format!("Cap: {}", present::period::cap_in_full(it))));
    Ok(lines)
}

fn token_counts(figures: &Figures) -> [Option<u64>; 4] {
    [
        figures.input_tokens,
        figures.output_tokens,
        figures.cache_read_tokens,
        figures.cache_creation_tokens,
    ]
}

fn table(report: &UsageReport, output: &mut Output) -> Result<()> {
    let groupings = groupings(report);
    let is_by_session = groupings.contains(&Grouping::Session);
    let cells = |mut cells: Vec<String>, agent: &str, figures: &Figures| {
        cells.resize(groupings.len(), String::new());
        cells.push(if is_by_session { agent.into() } else { grouped(figures.sessions as u64) });
        cells.push(grouped(figures.model_responses));
        cells.extend(token_counts(figures).map(|count| count.map_or("?".into(), compact)));
        cells.push(present::figures_cost(figures));
        cells
    };
    let mut rows = Vec::new();
    for row in &report.rows {
        let keys = [&row.key].into_iter().chain(&row.subkey).zip(&groupings);
        let session = row.session.as_ref();
        let host = session.and_then(|it| it.host.clone());
        let keys =
            keys.map(
                |(key, by)| {
                    if *by == Grouping::Session { output.id_on(&host, key) } else { key.clone() }
                },
            );
        let mut line = cells(
            keys.collect(),
            session.and_then(|it| it.agent.as_deref()).unwrap_or_default(),
            &row.figures,
        );
        line.extend(
            session.map(|it| fit(&plain(it.title.as_deref().unwrap_or_default()), 60).into_owned()),
        );
        rows.push(line);
    }
    rows.push(cells(
        vec![output.shortfall().map_or("Total".into(), |without| format!("Total {without}"))],
        "",
        &report.total,
    ));
    let names: Vec<_> = groupings.iter().map(|by| by.as_str().to_uppercase()).collect();
    let mut headings: Vec<_> = names.iter().map(String::as_str).collect();
    headings.push(if is_by_session { "AGENT" } else { "SESSIONS>" });
    headings.extend(["RESPONSES>", "INPUT>", "OUTPUT>", "CACHE READ>", "CACHE WRITE>", "COST>"]);
    headings.extend(is_by_session.then_some("TITLE"));
    output.table(&headings, rows)
}

fn notes(report: &UsageReport, now: Timestamp) -> Vec<String> {
    let groupings = if report.rows.is_empty() { Vec::new() } else { groupings(report) };
    let notes = [
        groupings.iter().any(|by| by.is_time()).then(|| format!("Days are in {}.", report.time_zone)),
        groupings.contains(&Grouping::Week).then(|| "A week goes by its Monday.".into()),
        groupings
            .contains(&Grouping::Tool)
            .then(|| "A tool is charged, by estimate, for each response that carried its calls and results.".into()),
    ];
    notes
        .into_iter()
        .flatten()
        .chain(present::period::cost_notes(&report.total))
        .chain(report.quotas.iter().map(|it| present::period::allowance(it, now)))
        .collect()
}

/// An unknown figure is an empty cell.
fn csv(report: &UsageReport, output: &mut Output) -> Result<()> {
    const FIGURES: &str = "sessions model_responses input_tokens output_tokens cache_read_tokens cache_creation_tokens \
                           cost_usd known_cost_usd cost_is_estimate unpriced_models cost_is_lower_bound";
    let facts =
        if groupings(report).contains(&Grouping::Session) { "agent project title" } else { "" };
    let has_hosts =
        report.rows.iter().any(|row| row.session.as_ref().is_some_and(|it| it.host.is_some()));
    let headings = [
        report.by.as_str(),
        report.then_by.map_or("", Grouping::as_str),
        facts,
        FIGURES,
        if has_hosts { "host" } else { "" },
    ]
    .into_iter()
    .flat_map(str::split_whitespace);
    let rows = report.rows.iter().map(|row| {
        let figures = &row.figures;
        let facts = row
            .session
            .iter()
            .flat_map(|it| [it.agent.clone(), it.project.clone(), it.title.clone()]);
        let counts = [Some(figures.sessions as u64), Some(figures.model_responses)]
            .into_iter()
            .chain(token_counts(figures));
        let unpriced: Vec<_> = figures.unpriced_models.iter().map(String::as_str).collect();
        (std::iter::once(Some(row.key.clone())).chain(row.subkey.clone().map(Some)).chain(facts))
            .chain(counts.map(|count| count.map(|count| count.to_string())))
            .chain(
                [figures.cost_usd, figures.known_cost_usd]
                    .map(|usd| usd.map(|usd| usd.to_string())),
            )
            .chain([
                Some(figures.cost_is_estimate.to_string()),
                Some(unpriced.join(" ")),
                Some(figures.cost_is_lower_bound.to_string()),
            ])
            .chain(if has_hosts { row.session.as_ref().map(|it| it.host.clone()) } else { None })
            .map(Option::unwrap_or_default)
            .collect()
    });
    output.csv(std::iter::once(headings.map(str::to_owned).collect()).chain(rows))
}
