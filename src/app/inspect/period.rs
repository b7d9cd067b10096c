//! One period's spending beside that of the period before, and what cache misses cost in it.

use chrono::{Datelike, Days, Months, NaiveDate};
use serde::{Deserialize, Serialize};

use super::caps::{CapUse, caps};
use super::cost::{Cause, cache_misses};
use super::each_session::{Memo, each_changed_session};
use super::filter::Filter;
use super::glance::sum_known;
use super::usage::{GetUsage, Grouping, UsageQuery, UsageReport, report};
use super::usage_sum::merge_usage;
use crate::app::context::Context;
use crate::config::Calendar;
use crate::error::Result;
use crate::model::event::{Timestamp, words};
use crate::model::policy::Cap;
use crate::store::MemoKind;

/// Savings that are no longer wanted are given up after this many more.
const SESSIONS_AT_ONCE: usize = 500;

words! {
    #[derive(Default)]
    Period { Day = "day", #[default] Week = "week", Month = "month", Year = "year" }
}

/// One day, week, month or year of a calendar.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Span {
    pub period: Period,
    pub since: Timestamp,
    pub until: Timestamp,
    pub calendar: Calendar,
}

impl Span {
    /// The one that holds `at`.
    pub fn holding(period: Period, at: Timestamp, calendar: Calendar) -> Self {
        let day = calendar.day_of(at);
        let first = match period {
            Period::Day => day,
            Period::Week => Cap::Weekly.first_day(day),
            Period::Month => day.with_day(1).unwrap_or(day),
            Period::Year => day.with_ordinal(1).unwrap_or(day),
        };
        let next = match period {
            Period::Day => first.succ_opt(),
            Period::Week => first.checked_add_days(Days::new(7)),
            Period::Month => first.checked_add_months(Months::new(1)),
            Period::Year => first.checked_add_months(Months::new(12)),
        };
        let start = |day: NaiveDate| calendar.moment_of(day.into()).unwrap_or(at);
        Self { period, since: start(first), until: start(next.unwrap_or(first)), calendar }
    }

    pub fn before(self) -> Self {
        Self::holding(self.period, self.since.minus_millis(1), self.calendar)
    }

    pub fn first_day(self) -> NaiveDate {
        self.calendar.day_of(self.since)
    }

    pub fn holds(self, at: Timestamp) -> bool {
        (self.since..self.until).contains(&at)
    }

    /// A year's months, or another period's days.
    pub fn parts(self) -> Vec<Self> {
        let period = if self.period == Period::Year { Period::Month } else { Period::Day };
        let first = Self::holding(period, self.since, self.calendar);
        let next = |part: &Self| {
            Some(Self::holding(period, part.until, self.calendar))
                .filter(|it| it.until > part.until)
        };
        std::iter::successors(Some(first), next).take_while(|it| it.since < self.until).collect()
    }

    /// Its row's key in a report by days or months.
    pub fn key(self) -> String {
        let by = if self.period == Period::Month { Grouping::Month } else { Grouping::Day };
        by.key_of_day(self.first_day())
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct GetSpending {
    pub span: Span,
    /// Its agents, projects and branches count.
    pub filter: Filter,
}

#[derive(Serialize, Deserialize)]
pub struct PeriodReport {
    /// By day, or for a year by month.
    pub this: UsageReport,
    pub last: UsageReport,
    /// The dearest first, as the next three are.
    pub by_session: UsageReport,
    pub by_project: UsageReport,
    pub by_model: UsageReport,
    pub by_agent: UsageReport,
    /// This machine's, as they stand now.
    pub caps: Vec<CapUse>,
}

impl GetSpending {
    fn usage(&self, span: Span, by: Grouping) -> GetUsage {
        let Span { since, until, calendar, .. } = span;
        GetUsage {
            query: UsageQuery { by, since: Some(since), until: Some(until), calendar },
            then_by: None,
            filter: self.filter.clone(),
            dearest_first: !by.is_time(),
        }
    }

    /// In the order of the fields of [`PeriodReport`].
    fn queries(&self) -> [GetUsage; 6] {
        let span = self.span;
        let by_time = if span.period == Period::Year { Grouping::Month } else { Grouping::Day };
        [
            self.usage(span, by_time),
            self.usage(span.before(), by_time),
            self.usage(span, Grouping::Session),
            self.usage(span, Grouping::Project),
            self.usage(span, Grouping::Model),
            self.usage(span, Grouping::Agent),
        ]
    }

    pub fn read(&self, context: &Context) -> Result<PeriodReport> {
        let [this, last, by_session, by_project, by_model, by_agent] =
            self.queries().map(|query| report(context, &query));
        Ok(PeriodReport {
            this: this?,
            last: last?,
            by_session: by_session?,
            by_project: by_project?,
            by_model: by_model?,
            by_agent: by_agent?,
            caps: caps(context)?,
        })
    }

    pub fn merge_parts(&self, parts: Vec<(Option<String>, PeriodReport)>) -> PeriodReport {
        let mut lists: [Vec<_>; 6] = Default::default();
        let mut caps = None;
        for (host, it) in parts {
            caps.get_or_insert(it.caps);
            let reports =
                [it.this, it.last, it.by_session, it.by_project, it.by_model, it.by_agent];
            for (list, report) in lists.iter_mut().zip(reports) {
                list.push((host.clone(), report));
            }
        }
        let mut lists = lists.into_iter();
        let [this, last, by_session, by_project, by_model, by_agent] =
            self.queries().map(|query| merge_usage(&query, lists.next().unwrap_or_default()));
        let caps = caps.unwrap_or_default();
        PeriodReport { this, last, by_session, by_project, by_model, by_agent, caps }
    }
}

/// A period's cache misses of one cause.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Saving {
    pub cause: Cause,
    pub misses: u64,
    pub tokens: u64,
    /// What they cost beyond a read from the cache, as far as that is known.
    pub known_cost_usd: Option<f64>,
    pub has_unpriced: bool,
}

/// Adds `more` to the sum of its cause, and keeps the dearest first.
pub fn add_saving(savings: &mut Vec<Saving>, more: Saving) {
    match savings.iter_mut().find(|it| it.cause == more.cause) {
        Some(sum) => {
            sum.misses = sum.misses.saturating_add(more.misses);
            sum.tokens = sum.tokens.saturating_add(more.tokens);
            sum.known_cost_usd = sum_known(sum.known_cost_usd, more.known_cost_usd);
            sum.has_unpriced |= more.has_unpriced;
        }
        None => savings.push(more),
    }
    let usd = |it: &Saving| it.known_cost_usd.unwrap_or(0.0);
    savings.sort_by(|a, b| usd(b).total_cmp(&usd(a)));
}

/// It reads only the usage events of the sessions that wrote to a cache within the span.
pub fn savings(
    context: &Context,
    asked: &GetSpending,
    is_wanted: &dyn Fn() -> bool,
) -> Result<Vec<Saving>> {
    let store = &context.store;
    let mut members = Vec::new();
    for row in report(context, &asked.usage(asked.span, Grouping::Session))?.rows {
        if row.figures.cache_creation_tokens.unwrap_or(0) == 0 {
            continue;
        }
        let Some(root) = store.session(&row.key)? else { continue };
        members.extend(store.family_rows(root)?);
    }
    let mut savings = Vec::new();
    for rows in members.chunks(SESSIONS_AT_ONCE) {
        if !is_wanted() {
            break;
        }
        let misses = each_changed_session(context, MemoKind::CacheMisses, rows, |context, row| {
            Ok(Memo { value: cache_misses(context, row)?, is_lasting: true })
        })?;
        for miss in misses.into_iter().flatten() {
            if asked.span.holds(miss.ts) && miss.ts <= context.now() {
                let saving = Saving {
                    cause: miss.cause,
                    misses: 1,
                    tokens: miss.tokens,
                    known_cost_usd: miss.cost_usd,
                    has_unpriced: miss.cost_usd.is_none(),
                };
                add_saving(&mut savings, saving);
            }
        }
    }
    Ok(savings)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_period_follows_the_calendar_of_its_zone_through_a_change_of_the_clocks() {
        let paris = Calendar::new(Some("Europe/Paris")).unwrap();
        // It is Monday in Paris already, and the clocks went forward the day before.
        let week = Span::holding(Period::Week, "2026-03-29T22:30:00Z".parse().unwrap(), paris);
        assert_eq!(week.key(), "2026-03-30");
        let last = week.before();
        assert_eq!(last.until.millis_since(last.since), (7 * 24 - 1) * 3_600_000);
        assert_eq!(last.parts().len(), 7);
        let months = Span::holding(Period::Year, week.since, paris).parts();
        assert_eq!([months[0].key(), months[11].key()], ["2026-01", "2026-12"]);
    }
}
