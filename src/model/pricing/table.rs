//! A price table, in the form of `data/prices.csv`.

use std::borrow::Cow;

use chrono::{NaiveTime, Timelike};

use super::rates::Rates;
use crate::model::event::Timestamp;

pub const STANDARD: &str = "";
pub const FAST: &str = "fast";
pub const COLUMNS: &str = "names,window,from,above,input,output,cache_read,cache_write,cache_write_1h,web_search,tier,regional";

/// Rates that apply to one tier, from a date, to prompts above a size.
#[derive(Debug, Default)]
pub struct RateRow {
    pub tier: String,
    pub from: Timestamp,
    /// For a price at some hours of the day: its first minute in UTC, and the first after it.
    pub hours: Option<[u32; 2]>,
    pub above: u64,
    pub rates: Rates,
    /// What a cloud's regional endpoint multiplies the rates by.
    pub regional_premium: Option<f64>,
}

impl RateRow {
    pub fn applies_at(&self, at: Timestamp) -> bool {
        let Some([start, end]) = self.hours else { return self.from <= at };
        let minute = at.utc().num_seconds_from_midnight() / 60;
        if start <= end { (start..end).contains(&minute) } else { !(end..start).contains(&minute) }
    }
}

#[derive(Debug)]
pub struct Table(Cow<'static, str>);

/// One name for each tier, whatever its provider calls it.
pub fn tier_name(given: &str) -> String {
    match given.trim().to_lowercase().as_str() {
        "standard" | "default" | "auto" => STANDARD.into(),
        "priority" => FAST.into(),
        other => other.into(),
    }
}

impl From<String> for Table {
    fn from(text: String) -> Self {
        Self(text.into())
    }
}

impl Table {
    pub const BUILT_IN: Self = Self(Cow::Borrowed(include_str!("../../../data/prices.csv")));

    /// A table that a person may have edited, dated `today` unless it says otherwise. Fails with a line and its fault.
    pub fn read(text: &str, today: Timestamp) -> Result<Self, (usize, String)> {
        let mut clean = String::new();
        // Where each of our columns stands, which a header can change.
        let mut places: Vec<_> = (0..COLUMNS.split(',').count()).map(Some).collect();
        let mut width = places.len();
        for (at, line) in text.lines().enumerate() {
            let given = cells_of(line);
            let place =
                |column: &str| given.iter().position(|cell| cell.eq_ignore_ascii_case(column));
            if line.trim_start().starts_with('#') {
                clean += &format!("{}\n", line.trim());
            } else if given.first().is_some_and(|cell| cell.starts_with('#')) {
                // A spreadsheet has split the comment at its commas, and quoted the parts.
                clean += &format!("{}\n", given.join(", ").trim_end_matches([',', ' ']));
            } else if place("names").is_some() {
                places = COLUMNS.split(',').map(place).collect();
                width = given.len();
            } else if given.iter().any(|cell| !cell.is_empty()) {
                let cell = |place: &Option<usize>| {
                    place.and_then(|at| given.get(at)).map_or("", String::as_str)
                };
                let ours: Vec<_> = places.iter().map(cell).collect();
                let names = ours[0];
                let cells = ours[1..].join(",");
                let has_stray_comma = given.iter().skip(width).any(|cell| !cell.is_empty())
                    || ours.iter().any(|cell| cell.contains(','));
                if names.is_empty() || has_stray_comma || row(&cells).is_none() {
                    return Err((
                        at + 1,
                        format!("expected {COLUMNS}, with prices from 0 up, written like 1.25"),
                    ));
                }
                clean += &format!("{},{cells}\n", names.to_lowercase().replace('.', "-"));
            }
        }
        let table = Self::from(clean);
        if table.listed_on() == Timestamp::default() {
            return Ok(format!(
                "# List prices in US dollars, as of {}.\n{}",
                today.utc().date_naive(),
                table.0
            )
            .into());
        }
        Ok(table)
    }

    pub fn text(&self) -> &str {
        &self.0
    }

    fn lines(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.lines().filter(|line| !line.starts_with('#')).filter_map(|line| line.split_once(','))
    }

    /// The day on which the figures were taken, which the first line states.
    pub fn listed_on(&self) -> Timestamp {
        let day = self.0.split_once("as of ").and_then(|(_, rest)| rest.get(.."2026-01-01".len()));
        format!("{}T00:00:00Z", day.unwrap_or_default()).parse().unwrap_or_default()
    }

    /// The first name on each row that is not for one provider only.
    pub fn models(&self) -> impl Iterator<Item = &str> {
        self.lines()
            .filter_map(|(names, _)| names.split(' ').next())
            .filter(|name| !name.contains('/'))
    }

    /// The rows that have this name, each with the provider that it is for, as in `groq/name`.
    pub(super) fn rows(&self, model: &str) -> Vec<(Option<&str>, RateRow)> {
        let text = self.text();
        let mut rows = Vec::new();
        let mut line_end = 0;
        // A hook has no time to split every line.
        for at in memchr::memmem::find_iter(text.as_bytes(), model) {
            if at < line_end || model.is_empty() {
                continue;
            }
            let start = text[..at].rfind('\n').map_or(0, |newline| newline + 1);
            line_end = text[at..].find('\n').map_or(text.len(), |length| at + length);
            let line = text[start..line_end].split_once(',');
            let Some((names, cells)) = line.filter(|(names, _)| !names.starts_with('#')) else {
                continue;
            };
            for name in names.split(' ') {
                let (provider, name) = name
                    .split_once('/')
                    .map_or((None, name), |(provider, name)| (Some(provider), name));
                if name == model {
                    rows.extend(row(cells).map(|row| (provider, row)));
                }
            }
        }
        rows
    }
}

/// `00:30-16:30` as minutes of the day.
fn hours(cell: &str) -> Option<[u32; 2]> {
    let minute = |time| {
        Some(NaiveTime::parse_from_str(time, "%H:%M").ok()?.num_seconds_from_midnight() / 60)
    };
    let (start, end) = cell.split_once('-')?;
    Some([minute(start)?, minute(end)?])
}

/// A line's cells, as a spreadsheet may have saved them.
fn cells_of(line: &str) -> Vec<String> {
    let delimiter =
        [b';', b'\t'].into_iter().find(|it| line.as_bytes().contains(it)).unwrap_or(b',');
    let mut reader = csv::ReaderBuilder::new();
    let reader = reader
        .delimiter(delimiter)
        .has_headers(false)
        .trim(csv::Trim::All)
        .from_reader(line.as_bytes());
    let record = reader.into_records().flatten().next().unwrap_or_default();
    record.iter().map(str::to_owned).collect()
}

fn row(cells: &str) -> Option<RateRow> {
    let mut cells: Vec<_> = cells.split(',').map(str::trim).collect();
    cells.resize(cells.len().max(11), "");
    let [window, from, above, input, output, read, write, write_1h, search, tier, regional] =
        cells[..]
    else {
        return None;
    };
    // The outer None is a fault, and the inner an empty cell.
    let number = |cell: &str| match cell {
        "" => Some(None),
        _ => cell.parse::<f64>().ok().filter(|number| (0.0..1e9).contains(number)).map(Some),
    };
    let hours = hours(from);
    Some(RateRow {
        tier: tier_name(tier),
        hours,
        from: if from.is_empty() || hours.is_some() {
            Timestamp::default()
        } else {
            format!("{from}T00:00:00Z").parse().ok()?
        },
        above: number(above)?.unwrap_or(0.0) as u64,
        regional_premium: number(regional)?,
        rates: Rates {
            input: number(input)??,
            output: number(output)??,
            cache_read: number(read)?,
            cache_write: number(write)?,
            cache_write_1h: number(write_1h)?,
            web_search: number(search)?,
            context_window: number(window)?.map(|tokens| tokens as u64),
        },
    })
}
