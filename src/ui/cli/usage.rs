//! `sb usage`: tokens and cost as a table, JSON or CSV.

use clap::Args;
use color_eyre::Result;

use super::{Exit, Globals, Output};
use crate::app::inspect::{Figures, Grouping, UsageQuery, UsageReport};
use crate::config::{Calendar, End};
use crate::model::event::{Quota, Timestamp};
use crate::model::text::figures::{age, compact, dollars, grouped};
use crate::model::text::fit;

#[derive(Args)]
pub struct UsageArgs {
    /// Group by session, day, model, project or agent
    #[arg(long, value_name = "GROUP", default_value = "day", value_parser = grouping)]
    by: Grouping,
    /// From this date or time: 2026-05-12, 2026-05-12T13:48, today, or 7d for a week ago
    #[arg(long, value_name = "WHEN")]
    since: Option<String>,
    /// Through this date, or up to this time
    #[arg(long, value_name = "WHEN")]
    until: Option<String>,
    /// Count days in this time zone, like Asia/Tokyo or +05:30, instead of the local one
    #[arg(long, visible_alias = "tz", value_name = "ZONE", allow_hyphen_values = true)]
    timezone: Option<String>,
    /// Print CSV
    #[arg(long, conflicts_with = "json")]
    csv: bool,
}

fn grouping(typed: &str) -> Result<Grouping, String> {
    Grouping::from_word(typed).ok_or_else(|| format!("expected one of {}", Grouping::choices()))
}

impl UsageArgs {
    fn query(&self, now: Timestamp) -> crate::error::Result<UsageQuery> {
        let calendar = Calendar::new(self.timezone.as_deref())?;
        let read = |typed: &Option<String>, end| typed.as_deref().map(|it| calendar.read(it, end, now)).transpose();
        let (since, until) = (read(&self.since, End::Since)?, read(&self.until, End::Until)?);
        if since.zip(until).is_some_and(|(since, until)| since >= until) {
            return Err(crate::Error::Invalid("--since is not before --until; swap them".into()));
        }
        Ok(UsageQuery { by: self.by, since, until, calendar })
    }
}

pub fn run(globals: &Globals, args: &UsageArgs, output: &mut Output) -> Result<Exit> {
    let now = globals.setup()?.now();
    let query = args.query(now).unwrap_or_else(|error| super::options::misused(&error.to_string()));
    let door = globals.caught_up()?;
    let report = door.ask(query)?;
    output.either(&report, |output| if args.csv { csv(&report, output) } else { table(&report, door.now(), output) })
}

fn cost(figures: &Figures) -> String {
    let mark = if figures.cost_is_estimate { "~" } else { "" };
    match (figures.cost_usd, figures.known_cost_usd) {
        (Some(usd), _) => format!("{mark}{}", dollars(usd)),
        (None, Some(usd)) => format!("{mark}{} + unknown", dollars(usd)),
        (None, None) => "unknown".into(),
    }
}

fn token_counts(figures: &Figures) -> [Option<u64>; 4] {
    [figures.input_tokens, figures.output_tokens, figures.cache_read_tokens, figures.cache_creation_tokens]
}

fn table(report: &UsageReport, now: Timestamp, output: &mut Output) -> Result<()> {
    if report.rows.is_empty() {
        return output.line(match report.since.or(report.until) {
            Some(_) => "Nothing was spent in that time.",
            None => "Nothing has been spent yet. `sb doctor` shows where sb looks for logs.",
        });
    }
    let is_by_session = report.by == Grouping::Session;
    let cells = |key: String, second: String, figures: &Figures| {
        let tokens = token_counts(figures).map(|count| count.map_or("?".into(), compact));
        [key, second, grouped(figures.model_responses)]
            .into_iter()
            .chain(tokens)
            .chain([cost(figures)])
            .collect::<Vec<_>>()
    };
    let sessions = |figures: &Figures| if is_by_session { String::new() } else { grouped(figures.sessions as u64) };
    let rows = report.rows.iter().map(|row| match &row.session {
        Some(session) => {
            let title = fit(session.title.as_deref().unwrap_or_default(), 60).into_owned();
            [cells(output.id(&row.key), session.agent.clone().unwrap_or_default(), &row.figures), vec![title]].concat()
        }
        None => cells(row.key.clone(), sessions(&row.figures), &row.figures),
    });
    let rows: Vec<_> = rows.chain([cells("Total".into(), sessions(&report.total), &report.total)]).collect();
    let first = report.by.as_str().to_uppercase();
    let second = if is_by_session { "AGENT" } else { "SESSIONS>" };
    let mut headings = vec![&first, second, "RESPONSES>", "INPUT>", "OUTPUT>", "CACHE READ>", "CACHE WRITE>", "COST>"];
    headings.extend(is_by_session.then_some("TITLE"));
    output.table(&headings, rows)?;

    let unpriced: Vec<_> = report.total.unpriced_models.iter().map(String::as_str).collect();
    let notes = [
        (report.by == Grouping::Day).then(|| format!("Days are in {}.", report.time_zone)),
        report.total.cost_is_estimate.then(|| "~ is an estimate at list prices.".into()),
        (!unpriced.is_empty())
            .then(|| format!("No price for {}; `sb doctor` shows how to set one.", unpriced.join(", "))),
    ];
    let notes: Vec<_> = notes.into_iter().flatten().chain(report.quotas.iter().map(|it| quota(it, now))).collect();
    notes.first().map(|_| "").into_iter().chain(notes.iter().map(String::as_str)).try_for_each(|note| output.line(note))
}

fn quota(quota: &Quota, now: Timestamp) -> String {
    let window = quota.window_minutes.map(|minutes| format!(" of {}", age(u64::from(minutes) * 60_000)));
    let reset = quota.resets_at.map(|at| format!(", resets in {}", age(at.millis_since(now))));
    format!(
        "{} {} quota{}: {:.0}% used {} ago{}.",
        quota.agent,
        quota.name,
        window.unwrap_or_default(),
        quota.used_percent,
        age(now.millis_since(quota.seen_at)),
        reset.unwrap_or_default()
    )
}

/// An unknown figure is an empty cell.
fn csv(report: &UsageReport, output: &mut Output) -> Result<()> {
    const FIGURES: &str = "sessions model_responses input_tokens output_tokens cache_read_tokens cache_creation_tokens \
                           cost_usd known_cost_usd cost_is_estimate unpriced_models";
    let facts = if report.by == Grouping::Session { "agent project title" } else { "" };
    let headings = [report.by.as_str(), facts, FIGURES].into_iter().flat_map(str::split_whitespace);
    let rows = report.rows.iter().map(|row| {
        let figures = &row.figures;
        let facts = row.session.iter().flat_map(|it| [it.agent.clone(), it.project.clone(), it.title.clone()]);
        let counts =
            [Some(figures.sessions as u64), Some(figures.model_responses)].into_iter().chain(token_counts(figures));
        let unpriced: Vec<_> = figures.unpriced_models.iter().map(String::as_str).collect();
        (std::iter::once(Some(row.key.clone())).chain(facts))
            .chain(counts.map(|count| count.map(|count| count.to_string())))
            .chain([figures.cost_usd, figures.known_cost_usd].map(|usd| usd.map(|usd| usd.to_string())))
            .chain([Some(figures.cost_is_estimate.to_string()), Some(unpriced.join(" "))])
            .map(Option::unwrap_or_default)
            .collect()
    });
    output.csv(std::iter::once(headings.map(str::to_owned).collect()).chain(rows))
}
